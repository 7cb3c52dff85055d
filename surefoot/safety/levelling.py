"""Damping that keeps the trunk level while a stopped robot sinks.

Under equal damping, legs that happen to stand straighter fold more slowly, and the robot pivots
over the others. So the legs on the side that is rising are eased. Only damping gains change:
whatever the IMU says, no motor is ever asked to drive.
"""

import numpy as np

from surefoot.go2.body import SIDE
from surefoot.go2.command import MotorCommand, position_command
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault, mask_of
from surefoot.safety.motions import DAMPING, DAMPING_KD

SINK_TIME = 1.2  # s. Equal damping follows, as the command that the motors are left holding.
LOOK_AHEAD = 0.3  # s of roll rate added to the roll: a roll is easiest to stop as it begins
LEVEL, LEANING = 0.03, 0.1  # rad of that roll, between which the legs are eased
EASED_KD = 0.3  # N m s/rad

# The state cannot be trusted, or another process is already damping.
_PLAIN = mask_of(Fault.INVALID_STATE, Fault.STATE_STALE, Fault.TICK_BACKWARD, Fault.GUARD_LOST)
_FOLDING = np.array([0.0, 1.0, 1.0])  # hip, thigh, calf: the joints that lower the trunk


def levelling_damping(state: RobotState, faults: int, since_stop: float) -> MotorCommand:
    """The command `since_stop` seconds into a damped stop. `faults` are the present ones."""
    if faults & _PLAIN or since_stop >= SINK_TIME:
        return DAMPING
    roll = LOOK_AHEAD * state.gyro[0] - projected_gravity(state.quaternion)[1]  # left side up
    eased = np.clip((SIDE * roll - LEVEL) / (LEANING - LEVEL), 0.0, 1.0)
    kd = DAMPING_KD + (EASED_KD - DAMPING_KD) * np.outer(eased, _FOLDING).ravel()
    return position_command(0.0, 0.0, kd)
