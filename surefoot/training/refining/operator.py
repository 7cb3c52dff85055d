"""Who drives while a policy is refined: one who slams the sticks, stops dead, and creeps."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array, Rows
from surefoot.policy_export.description import PolicyDescription
from surefoot.safety.config import SafetyConfig
from surefoot.sim2real.rough_operator import command_for, slammed_sticks
from surefoot.training.task import Flags

# Shares of the moves. The others throw the sticks to a corner or an edge.
_STOP, _REVERSE, _SLOW, _PARTWAY = 0.17, 0.15, 0.22, 0.18
_ONE_STICK, _ONE_STICK_SLOWLY = 0.25, 0.7  # shares of the thrown moves, and of the slow ones
_SLOWEST, _SLOW_UP_TO = np.array([0.08, 0.08, 0.15]), np.array([0.3, 0.25, 0.5])  # m/s and rad/s
_HOLD = 0.5, 3.5  # s of a move. A slow one lasts twice as long, so that its gait must last.
_FAR = 0.12  # share of the robots that are driven over the whole trained range, past the limits
_HEADROOM = 1.0, 1.25  # times the speed cap, for the others
_RAMP = 0.8, 2.0  # times the config's accelerations
_AHEAD_ON_STAIRS = 0.92  # share of the moves there
# A supervisor never holds a command still. In this share of the moves, it wanders by about 0.04.
_STEERED, _WANDER, _RETURN = 0.3, 0.015, 0.06
_FULLY_STEERED = 0.3  # m/s or rad/s of command. At zero it does not wander.


class Allowed(NamedTuple):
    """The commands that a real robot may be given."""

    low: Array
    high: Array
    max_speed: float  # m/s
    safety: SafetyConfig


class Operator:
    """The commands of a batch, with a row for each robot."""

    def __init__(
        self,
        allowed: Allowed,
        description: PolicyDescription,
        on_stairs: Flags,
        rng: np.random.Generator,
    ) -> None:
        self._allowed, self._on_stairs, self._rng = allowed, on_stairs, rng
        self._trained = description.command_low, description.command_high
        self._period, robots = description.period, len(on_stairs)
        self.goal, self._ramped, self._wander = np.zeros((3, robots, 3))
        self._hold, self._ramp, self._steered = np.ones((3, robots))
        self.far = np.zeros(robots, bool)

    @property
    def command(self) -> Array:
        moving = np.minimum(np.abs(self._ramped).max(1) / _FULLY_STEERED, 1)
        command: Array = self._ramped + (self._steered * moving)[:, None] * self._wander
        return command

    def reset(self, rows: Rows) -> None:
        self.goal[rows] = self._ramped[rows] = 0
        self._hold[rows] = self._rng.uniform(0, _HOLD[0], len(rows))
        self.far[rows] = self._rng.random(len(rows)) < _FAR

    def step(self) -> None:
        safety = self._allowed.safety
        self._hold -= self._period
        if len(rows := np.flatnonzero(self._hold < 0)):
            self._move(rows)
        # As the guard's `Ramp`: all axes arrive together.
        change = self.goal - self._ramped
        linear = np.hypot(*change[:, :2].T) / safety.max_acceleration
        needed = np.maximum(linear, np.abs(change[:, 2]) / safety.max_yaw_acceleration) / self._ramp
        self._ramped = self.goal - change * (1 - self._period / needed.clip(self._period))[:, None]
        self._wander += _WANDER * self._rng.standard_normal(change.shape) - _RETURN * self._wander

    def _move(self, rows: Rows) -> None:
        rng, count, allowed, far = self._rng, len(rows), self._allowed, self.far[rows, None]
        headroom = rng.uniform(*_HEADROOM, (count, 1))
        low = np.where(far, self._trained[0], headroom * allowed.low)
        high = np.where(far, self._trained[1], headroom * allowed.high)
        kind = np.searchsorted(np.cumsum([_STOP, _REVERSE, _SLOW, _PARTWAY]), rng.random(count))
        stops, reverses, slow, partway = kind == np.arange(4)[:, None]
        sticks = slammed_sticks(rng, (count, 3))
        one_stick = np.eye(3)[rng.integers(3, size=count)] * rng.choice([-1, 1], (count, 1))
        single = (rng.random(count) < _ONE_STICK) | ~sticks.any(1)
        single |= slow & (rng.random(count) < _ONE_STICK_SLOWLY)
        sticks = np.where(single[:, None], one_stick, sticks)

        goal = command_for(sticks, low, high)
        goal[partway] = rng.uniform(low, high)[partway]
        goal[slow] = (sticks * rng.uniform(_SLOWEST, _SLOW_UP_TO, (count, 3)))[slow]
        reverses &= self.goal[rows].any(1)
        goal[reverses], goal[stops] = -self.goal[rows[reverses]], 0
        ahead = self._on_stairs[rows] & (rng.random(count) < _AHEAD_ON_STAIRS)
        goal[ahead] = (high * [1, 0, 0] * rng.uniform(0.7, 1, (count, 1)))[ahead]
        speed = np.hypot(*goal[:, :2].T)[:, None] + 1e-9
        goal[:, :2] *= np.where(far, 1, np.minimum(headroom * allowed.max_speed / speed, 1))

        self.goal[rows] = np.clip(goal, *self._trained)
        self._hold[rows] = rng.uniform(*_HOLD, count) * (1 + (slow | ahead))
        self._ramp[rows] = rng.uniform(*_RAMP, count)
        self._steered[rows] = rng.random(count) < _STEERED
