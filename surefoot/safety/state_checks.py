"""Checks on every raw state. None of them depends on the estimator."""

import math
from functools import partial

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import LOWER, MAX_SPEED, UPPER
from surefoot.go2.rotations import downward
from surefoot.go2.state import JOINT_DQ, JOINT_Q, RobotState, ticks_between
from surefoot.safety.binding import Bind
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Fault
from surefoot.safety.timing import Debounce, Heartbeat

STATE_TIMEOUT = 0.06  # s without a new tick: three policy periods
MAX_LAG = 0.1  # s by which the robot's clock may fall behind ours, as when states queue up
LAG_FORGIVEN = 0.1  # s per s, so that clock drift and a simulator's hiccups do not add up
JOINT_MARGIN = 0.15  # rad past the range: a lying robot's weight presses its calves beyond it
SPEED_MARGIN = 1.2  # times a motor's no-load speed
# An impact on a stair takes a joint past those for up to 0.03 s, and damping then causes a fall.
JOINT_GRACE = 0.06  # s
GROSS_MARGIN, GROSS_SPEED = 0.35, 1.9  # no impact reaches these,
GROSS_HASTE = 6.0  # so beyond them the grace runs out so many times sooner
QUATERNION_TOLERANCE = 0.1  # of the squared norm
# rad, to stand up, walk or re-arm. A robot that lies head-uphill on 15 degrees pitches by 0.36,
# and one that sank onto a leg rolls by up to 0.5.
UPRIGHT_TILT = 0.55
LEVEL_TILT = 0.12  # rad. A walk that ends with more may be in mid-stumble, and is not frozen.

# No working sensor reports more. A gyro's range of 2000 deg/s is 35 rad/s.
POSSIBLE = {"gyro": 40.0, "accelerometer": 1000.0, "q": 2 * math.pi, "dq": 100.0, "tau": 100.0}
_POSSIBLE = np.repeat([1.1, *POSSIBLE.values()], [4, 3, 3, 12, 12, 12])  # the quaternion is first
_MIDDLE, _HALF_RANGE = (UPPER + LOWER) / 2, (UPPER - LOWER) / 2
_COS_UPRIGHT, _COS_LEVEL = math.cos(UPRIGHT_TILT), math.cos(LEVEL_TILT)


class StateChecks:
    """The judge of each state's clock and values. Its attributes describe the last one."""

    def __init__(self, config: SafetyConfig, bind: Bind = partial) -> None:
        self._values, self._beyond = np.zeros(len(_POSSIBLE)), np.zeros(2)
        self._judge = bind(judge_motion, self._values, self._beyond)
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
        # Bounded, so that it clears when all is well.
        self._lag = min(lag, 2 * MAX_LAG) if lag > 0 else 0.0
        faults = 1 << Fault.TICK_BACKWARD if advance < 0 else 0
        if self._ticking.lost(tick, dt) or self._lag > MAX_LAG:
            faults |= 1 << Fault.STATE_STALE
        return faults

    def _motion(self, state: RobotState, dt: float) -> int:
        self._values[...] = state.motion
        cos_tilt = self._judge()
        self.valid = not math.isnan(cos_tilt)
        self.upright, self.level = cos_tilt > _COS_UPRIGHT, cos_tilt > _COS_LEVEL
        if not self.valid:
            return 1 << Fault.INVALID_STATE
        out_of_range, too_fast = self._beyond.tolist()
        faults = 1 << Fault.TILT if cos_tilt < self._min_cos_tilt else 0
        if self._out_of_range.exceeded(out_of_range > 0, out_of_range * dt):
            faults |= 1 << Fault.JOINT_POSITION
        if self._too_fast.exceeded(too_fast > 0, too_fast * dt):
            faults |= 1 << Fault.JOINT_SPEED
        return faults


def judge_motion(motion: Array, beyond: Array) -> float:
    """The cosine of the tilt, or NaN if a value is impossible.

    `beyond` is told how fast the grace runs out: for a joint out of range, and for one too fast.
    """
    for index, value in enumerate(motion):
        if not abs(value) <= _POSSIBLE[index]:  # as for NaN
            return math.nan
    w, x, y, z = motion[0], motion[1], motion[2], motion[3]
    norm = math.sqrt(w * w + x * x + y * y + z * z)
    if abs(norm * norm - 1) >= QUATERNION_TOLERANCE:
        return math.nan
    out = speed = 0.0
    for joint in range(12):
        out = max(out, abs(motion[JOINT_Q][joint] - _MIDDLE[joint]) - _HALF_RANGE[joint])
        speed = max(speed, abs(motion[JOINT_DQ][joint]) / MAX_SPEED[joint])
    beyond[0] = GROSS_HASTE if out > GROSS_MARGIN else 1.0 * (out > JOINT_MARGIN)
    beyond[1] = GROSS_HASTE if speed > GROSS_SPEED else 1.0 * (speed > SPEED_MARGIN)
    return float(-downward(w / norm, x / norm, y / norm, z / norm)[2])
