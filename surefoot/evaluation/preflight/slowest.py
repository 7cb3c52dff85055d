"""The slowest that a policy goes by itself. Most stand still under some command."""

from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.deploy.script import Step
from surefoot.evaluation.batches import walk_batch
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.slams import Population, on_field_robot, robot_seeds
from surefoot.workers import Workers

# Each is an axis of the command, and what the levels are multiplied by.
WAYS = {"forward": (0, 1.0), "backward": (0, -1.0), "sideways": (1, 1.0), "turning": (2, 2.0)}
_LEVELS = np.array([0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5])  # m/s
_ROBOTS = 5
_SECONDS, _SETTLING = 6.0, 2.0  # s of each walk from rest, and at its start that do not count
MOVES = 1 / 3  # of its command, on the median robot


class Slowest(NamedTuple):
    """In m/s or rad/s. It also moves at every faster command that was tried."""

    command: float
    made: float


def slowest_speeds(candidate: Candidate, workers: Workers) -> dict[str, Slowest | None]:
    jobs = [partial(slowest, candidate, way) for way in WAYS]
    return dict(zip(WAYS, workers.in_order(jobs, "Slow commands"), strict=True))


def slowest(candidate: Candidate, way: str) -> Slowest | None:
    """None if it does not move that way at the fastest command either."""
    (axis, factor), envelope = WAYS[way], candidate.envelope
    reach = envelope.high[axis] if factor > 0 else -envelope.low[axis]
    commands = np.unique(np.minimum(abs(factor) * _LEVELS, reach))
    if not commands.any():
        return None
    steps = [
        Step.model_validate(
            {"duration": _SECONDS, ("vx", "vy", "wz")[axis]: np.sign(factor) * each}
        )
        for each in commands
    ]
    walks = [
        on_field_robot(way, candidate, Population(), seed, [step])
        for step in steps
        for seed in robot_seeds(candidate, 0, _ROBOTS)
    ]
    speeds = [
        0.0
        if trace.fault
        else np.sign(factor) * trace.velocity[trace.time > _SETTLING, axis].mean()
        for trace in walk_batch(walks)
    ]
    made = np.median(np.reshape(speeds, (-1, _ROBOTS)), axis=1)
    first = 1 + np.flatnonzero(made < MOVES * commands).max(initial=-1)
    if first == len(commands):
        return None
    return Slowest(round(float(commands[first]), 3), round(float(made[first]), 3))


def slowest_text(found: dict[str, Slowest | None]) -> str:
    parts = []
    for way, each in found.items():
        unit = "rad/s" if way == "turning" else "m/s"
        figure = (
            f"{each.made:.2f} {unit} when told {each.command:g}"
            if each
            else "at no command that was tried"
        )
        parts.append(f"{way} {figure}")
    return "from rest, by itself, on field robots: " + "; ".join(parts)
