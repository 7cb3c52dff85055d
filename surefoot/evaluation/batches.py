"""Scenarios walked in batches, without the stack around the policy: many times faster.

A scenario's robot, ground, shoves and ramped commands are the same as in `scenario.walk`, and so
are the limits on its targets. Left out are the stand-up, the estimator, the supervisor, the catch,
the hold at zero command, and most of the guard. The model is always our own Go2.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, Score
from surefoot.go2.joints import MAX_TORQUE
from surefoot.go2.rotations import tilt
from surefoot.safety.envelope import Ramp
from surefoot.safety.faults import Fault
from surefoot.sim2real.batch.fleet import Fleet
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.endings import FALLEN_TILT
from surefoot.workers import Workers

Key = TypeVar("Key")

BATCH = 45  # robots. With fewer, Python's share of a tick grows. With more, cores go unshared.


class Trace(NamedTuple):
    """One walk in a batch. Arrays have a row for each tick, up to its end."""

    scenario: Scenario
    fault: Fault  # NONE, or what cut it short: a fall, or targets for which the guard would damp
    time: Array  # s into the walk
    command: Array  # vx, vy and wz after the ramp
    velocity: Array  # the true ones
    position: Array
    tilt: Array  # rad
    power: Array  # W that the motors draw
    load: float  # RMS torque of the hardest-worked motor, as a share of its limit
    scrapes: int  # times that the trunk touched the ground, and the robot walked on

    @property
    def seconds(self) -> float:
        return float(self.time[-1])


def walk_batch(scenarios: Sequence[Scenario], max_tilt: float = FALLEN_TILT) -> list[Trace]:
    """All have one policy, a script, and no scene. The sensors' noise follows the first's seed."""
    first, robots = scenarios[0], len(scenarios)
    sims = [each.config.virtual_robot() for each in scenarios]
    fleet = Fleet(first.policy, sims, max_tilt, level_scan=first.config.outside.level)
    world, watch, period, rows = fleet.world, fleet.watch, fleet.period, np.arange(robots)

    lengths = np.array([math.ceil(_script(each).duration / period - 1e-6) for each in scenarios])
    time = period * np.arange(lengths.max())
    commands = np.stack([ramped(each, time) for each in scenarios], 1)
    pushes = _pushes(scenarios, period)
    velocity, pose = np.zeros((len(time), robots, 3)), np.zeros((len(time), robots, 7))
    power, effort = np.zeros((len(time), robots)), np.zeros((robots, 12))
    for tick in range(len(time)):
        for row, force in pushes.get(tick, ()):
            world.push(rows[[row]], force[None], world.model.body("base").ipos[None])
        fleet.decide(commands[tick])
        velocity[tick] = fleet.velocity
        pose[tick], power[tick] = world.qpos[:, :7], world.power
        world.moving &= tick + 1 < lengths
        if not world.moving.any():
            break
        fleet.move()
        effort += world.torque_squared
    return [
        Trace(
            scenarios[row],
            Fault(watch.faults[row]),
            time[:end] + period,
            commands[:end, row],
            velocity[:end, row],
            pose[:end, row, :3],
            tilt(pose[:end, row, 3:]),
            power[:end, row],
            float(np.max(np.sqrt(effort[row] / end) / MAX_TORQUE)),
            int(watch.scrapes[row]),
        )
        for row, end in enumerate(watch.ticks)
    ]


def walk_in_batches(
    make: Callable[[Key], Scenario],
    keys: Sequence[Key],
    score: Callable[[Trace], Score],
    workers: Workers,
    label: str,
    max_tilt: float = FALLEN_TILT,
) -> Iterator[list[Score]]:
    """The scores of each key's scenario, in order, a batch at a time.

    The workers make the scenarios, and keep the traces. Their number does not change the result.
    """
    batches = [keys[start : start + BATCH] for start in range(0, len(keys), BATCH)]
    jobs = [partial(_scored, make, batch, score, max_tilt) for batch in batches]
    return workers.in_order(jobs, label)


def _scored(
    make: Callable[[Key], Scenario],
    keys: Sequence[Key],
    score: Callable[[Trace], Score],
    max_tilt: float,
) -> list[Score]:
    return list(map(score, walk_batch(list(map(make, keys)), max_tilt)))


def ramped(scenario: Scenario, time: Array) -> Array:
    """(len(time), 3): the scenario's commands as they leave the guard's ramp."""
    ramp, began, command = Ramp(scenario.config.safety), 0.0, np.zeros(3)
    knots = [(began, *command)]
    for step in _script(scenario).steps:
        change = np.array([step.vx, step.vy, step.wz]) - command
        needed = max(ramp.seconds_for(change), 1e-6)
        command = command + change * min(step.duration / needed, 1.0)
        knots += [(began + min(needed, step.duration), *command), (began + step.duration, *command)]
        began += step.duration
    times, *axes = np.transpose(knots)
    return np.column_stack([np.interp(time, times, axis) for axis in axes])


def _script(scenario: Scenario) -> Script:
    assert isinstance(scenario.plan, Script)
    return scenario.plan


def _pushes(scenarios: Sequence[Scenario], period: float) -> dict[int, list[tuple[int, Array]]]:
    """By tick: the rows whose force changes then. Whole ticks give each push its impulse."""
    changes = defaultdict(list)
    for row, scenario in enumerate(scenarios):
        for push in scenario.config.sim.pushes:
            start, ticks = (
                round((push.time - WALK_BEGINS) / period),
                math.ceil(push.duration / period),
            )
            changes[start].append((row, np.multiply(push.force, push.duration / (ticks * period))))
            changes[start + ticks].append((row, np.zeros(3)))
    return changes
