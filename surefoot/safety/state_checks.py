"""Checks on every raw state. None of them depends on the estimator."""

import math

import numpy as np

from surefoot.go2.joints import LOWER, MAX_SPEED, UPPER
from surefoot.go2.rotations import downward
from surefoot.go2.state import JOINT_DQ, JOINT_Q, RobotState, ticks_between
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Fault
from surefoot.safety.timing import Debounce, Heartbeat

STATE_TIMEOUT = 0.06  # s without a new tick: three policy periods
MAX_LAG = 0.1  # s by which the robot's clock may fall behind ours, as when states queue up
LAG_FORGIVEN = 0.1  # s per s, so that clock drift and a simulator's hiccups do not add up
JOINT_GRACE = 0.01  # s, to ride out one impact
JOINT_MARGIN = 0.15  # rad past the range: a lying robot's weight presses its calves beyond it
SPEED_MARGIN = 1.2  # times a motor's no-load speed
QUATERNION_TOLERANCE = 0.1  # of the squared norm
# rad, to stand up, walk or re-arm. A robot that lies head-uphill on 15 degrees pitches by 0.36,
# and one that sank onto a leg rolls by up to 0.5.
UPRIGHT_TILT = 0.55
LEVEL_TILT = 0.12  # rad. A walk that ends with more may be in mid-stumble, and is not frozen.

# No working sensor reports more: quaternion, gyro (2000 deg/s is 35 rad/s), accelerometer,
# then joint position, speed and torque.
_POSSIBLE = np.repeat([1.1, 40.0, 1000.0, 2 * math.pi, 100.0, 100.0], [4, 3, 3, 12, 12, 12])
# Healthy values as centre and half-width, so that the common case is one comparison.
_CENTRE, _HEALTHY = np.zeros_like(_POSSIBLE), _POSSIBLE.copy()
_CENTRE[JOINT_Q] = (UPPER + LOWER) / 2
_HEALTHY[JOINT_Q] = (UPPER - LOWER) / 2 + JOINT_MARGIN
_HEALTHY[JOINT_DQ] = MAX_SPEED * SPEED_MARGIN


class StateChecks:
    """The judge of each state's clock and values. Its attributes describe the last one."""

    def __init__(self, config: SafetyConfig) -> None:
        self._min_cos_tilt = math.cos(config.max_tilt)
        self._ticking = Heartbeat(STATE_TIMEOUT)
        self._last_tick: int | None = None
        self._lag = 0.0
        self._out_of_range = Debounce(JOINT_GRACE)
        self._too_fast = Debounce(JOINT_GRACE)
        self.valid = self.upright = self.level = False

    def step(self, state: RobotState, dt: float) -> int:
        """The faults, as bits, in the newest state. `dt` is running time since the last step."""
        return self._clock(state.tick, dt) | self._motion(state, dt)

    def _clock(self, tick: int, dt: float) -> int:
        advance = 0 if self._last_tick is None else ticks_between(self._last_tick, tick)
        self._last_tick = tick
        lag = self._lag + dt * (1 - LAG_FORGIVEN) - max(advance, 0) / 1000
        self._lag = min(max(lag, 0.0), 2 * MAX_LAG)  # bounded, so that it clears when all is well
        stale = self._ticking.lost(tick, dt) or self._lag > MAX_LAG
        return stale << Fault.STATE_STALE | (advance < 0) << Fault.TICK_BACKWARD

    def _motion(self, state: RobotState, dt: float) -> int:
        healthy = np.abs(state.motion - _CENTRE) <= _HEALTHY  # false for NaN
        suspect = int(np.count_nonzero(healthy)) < healthy.size
        w, x, y, z = state.quaternion.tolist()
        norm = math.hypot(w, x, y, z)
        self.valid = abs(norm * norm - 1) < QUATERNION_TOLERANCE and (
            not suspect or bool((np.abs(state.motion) <= _POSSIBLE).all())
        )
        if not self.valid:
            self.upright = self.level = False
            return 1 << Fault.INVALID_STATE
        cos_tilt = -downward(w / norm, x / norm, y / norm, z / norm)[2]
        self.upright = cos_tilt > math.cos(UPRIGHT_TILT)
        self.level = cos_tilt > math.cos(LEVEL_TILT)
        out_of_range = self._out_of_range.exceeded(suspect and not healthy[JOINT_Q].all(), dt)
        too_fast = self._too_fast.exceeded(suspect and not healthy[JOINT_DQ].all(), dt)
        return (
            (cos_tilt < self._min_cos_tilt) << Fault.TILT
            | out_of_range << Fault.JOINT_POSITION
            | too_fast << Fault.JOINT_SPEED
        )
