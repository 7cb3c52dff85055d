"""A rough operator: any stick on any axes, released or reversed at any phase of the gait."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.script import Step
from surefoot.safety.envelope import Envelope

HOLD = 0.2, 1.5  # s that the sticks stay put, once the ramp has had time to get there
RELEASE, REVERSE = 0.25, 0.25  # shares of the moves; the others go to any corner or edge
PARTWAY = 0.25  # of those others stop short of it: some policies are least steady when slow
STRIDE = 0.5  # s, over which a repeated move is shifted to meet every phase of the gait


def slammed_sticks(random: np.random.Generator, shape: int | tuple[int, ...] = 3) -> Array:
    """Each stick thrown to an end or let go: -1, 0 or 1."""
    return (random.integers(3, size=shape) - 1).astype(np.float64)


def command_for(sticks: Array, low: Array, high: Array) -> Array:
    """What sticks from -1 to 1 ask for, within these ranges."""
    command: Array = np.abs(sticks) * np.where(sticks > 0, high, low)
    return command


def slams(
    random: np.random.Generator, envelope: Envelope, ramp: float, seconds: float
) -> list[Step]:
    """`ramp` is the time that the command takes from rest to full stick."""
    steps: list[Step] = []
    sticks: Array = np.zeros(3)
    while sum(step.duration for step in steps) < seconds:
        move = random.random() if sticks.any() else 1.0
        if move < RELEASE:
            sticks = np.zeros(3)
        elif move < RELEASE + REVERSE:
            sticks = -sticks
        else:
            partway = random.random() < PARTWAY
            sticks = random.uniform(-1, 1, 3) if partway else slammed_sticks(random)
        command = command_for(sticks, envelope.low, envelope.high)
        steps.append(_step(ramp + random.uniform(*HOLD), command, envelope))
    return steps


def repeats(
    random: np.random.Generator, moves: Sequence[Step], envelope: Envelope, seconds: float
) -> list[Step]:
    """`moves` again and again, each time at another phase."""
    steps: list[Step] = []
    while sum(step.duration for step in steps) < seconds:
        for move in moves:
            duration = max(move.duration + STRIDE * random.uniform(-0.5, 0.5), HOLD[0])
            steps.append(_step(duration, np.array([move.vx, move.vy, move.wz]), envelope))
    return steps


def _step(duration: float, command: Array, envelope: Envelope) -> Step:
    vx, vy, wz = (np.trunc(999.9 * envelope.cap(command)) / 1000 + 0.0).tolist()  # just inside
    return Step(duration=round(duration, 2), vx=vx, vy=vy, wz=wz)
