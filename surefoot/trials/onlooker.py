"""What can be told of a run from the robot's messages alone, in the form of guard ticks."""

import math
from collections.abc import Sequence

import numpy as np

from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.estimate import Estimate
from surefoot.estimation.estimator import Estimator
from surefoot.estimation.odometer import Odometer
from surefoot.estimation.odometry import PlanarPose
from surefoot.go2.state import JOINT_DQ, RobotState
from surefoot.safety.modes import DAMPED, IDLE, STANDING, WALKING, Mode
from surefoot.trials.tables import Table

_STANDS, _LIES = 0.2, 0.17  # m of the base above the feet
_SWING = 2.0  # rad/s of some joint of a leg in the air
_LONGEST_STANCE = 0.6  # s with no step, after which a walk is over
_ABSURD = 1e4  # no value of a state's motion comes near
_FIELDS = (
    *("mode", "velocity", "contacts", "height", "estimate_health"),
    *("pose", "pose_covariance", "gyro_bias"),
)


class Onlooker:
    """A stand-in for the guard that a recording lacks: its estimator, and a mode by the legs.

    The operator's command is unknown, and so NaN.
    """

    def __init__(self) -> None:
        self._estimator, self._odometer = Estimator(EstimatorConfig()), Odometer()
        self._estimate = Estimate(np.zeros(3), np.zeros(4), 0.0, 0.0)
        self._pose = PlanarPose(np.zeros(3), np.zeros(6), np.zeros(3))
        self._mode, self._stepped, self._limp = IDLE, -math.inf, False

    def fill(self, guard: Table, messages: Sequence[bytes], states: Table, sent: Table) -> None:
        """A tick for each of the next states, given as `messages` too, into a table of zeros."""
        limp = np.r_[self._limp, ~sent["motor_cmd"][:, :12]["kp"].any(axis=1)]
        limp[1:] &= ~sent["motor_cmd"][:, :12]["tau"].any(axis=1)
        self._limp = limp[-1]
        limp = limp[np.searchsorted(sent["time"], states["time"], "right")]
        ticks = []
        for data, now, slack in zip(messages, states["time"].tolist(), limp.tolist(), strict=True):
            state = RobotState(data)
            if np.abs(state.motion).max() < _ABSURD:  # false for a NaN
                self._estimate = estimate = self._estimator.step(state, now)
                self._pose = self._odometer.step(state, estimate, self._estimator.gyro_offset, now)
                self._mode = self._next_mode(state, now, slack)
            ticks.append((self._mode, *self._estimate, *self._pose))
        for name, column in zip(_FIELDS, zip(*ticks, strict=True), strict=False):
            guard[name] = column
        for name in guard.dtype.names or ():
            if name.endswith(("_seq", "_joint")):
                guard[name] = -1
        guard["time"], guard["sequence"] = states["time"], states["sequence"]
        guard["wanted"] = math.nan

    def _next_mode(self, state: RobotState, now: float, limp: bool) -> Mode:
        mode, height = self._mode, self._estimate.height
        aloft = self._estimate.contacts < 0.5
        if limp:
            return IDLE if mode == IDLE else DAMPED
        if mode in (IDLE, DAMPED):
            return STANDING if height > _STANDS and not aloft.all() else mode
        swinging = np.abs(state.motion[JOINT_DQ]).reshape(4, 3)[aloft].max(initial=0) > _SWING
        if swinging and height > _LIES:
            self._stepped = now
        # A robot that goes down in mid-walk is still walking for a moment: that is a collapse.
        if now - self._stepped < _LONGEST_STANCE:
            return WALKING
        return STANDING if height > _LIES else IDLE
