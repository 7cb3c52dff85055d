"""Damping that keeps a stopped robot from rolling over as it sinks.

Under equal damping the trunk travels on sideways, and pivots over legs that have not folded yet.
So those legs are eased. Only damping gains change: whatever the sensors say, no motor drives.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import SIDE
from surefoot.go2.command import MotorCommand, position_command
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault, mask_of

DAMPING_KD = 3.0  # N m s/rad. More than this holds the legs out stiffly and tips the robot.
DAMPING = position_command(0.0, 0.0, DAMPING_KD)
FOLDING_KD, SWAYING_KD, SPREADING_KD = 0.1, 0.3, 1.0  # of an eased knee, and of eased hips
SINK_TIME = 1.2  # s. Equal damping follows, as the command that the motors are left holding.
# s of rate added to an angle, since a roll is easiest to stop as it begins.
ROLL_LOOK_AHEAD, LEAN_LOOK_AHEAD = 0.3, 0.2
# Easing fades in over these ranges.
ROLLING = 0.03, 0.1  # rad of roll
TUCKED = 0.15, 0.4  # rad by which a leg leans in under the trunk
SPREADING = 0.3, 1.0  # rad/s at which a hip opens
# With no attitude to go by, a robot in mid-stride is let down before it has travelled far.
BLIND_DAMPING, BLIND_TIME = position_command(0.0, 0.0, SWAYING_KD), 0.5  # s

_BLIND = mask_of(
    Fault.GUARD_LOST,  # another process is already damping, and must not be contradicted
    Fault.INVALID_STATE,
    Fault.STATE_STALE,
    Fault.TICK_BACKWARD,
    Fault.IMU_FROZEN,
    Fault.IMU_INCONSISTENT,
)


def blind_damping(since_stop: float, mid_stride: bool) -> MotorCommand:
    """The command of whoever cannot see the robot's attitude."""
    return BLIND_DAMPING if mid_stride and since_stop < BLIND_TIME else DAMPING


def levelling_damping(
    state: RobotState, faults: int, since_stop: float, mid_stride: bool
) -> MotorCommand:
    """The command `since_stop` seconds into a damped stop. `faults` are those seen since."""
    if faults & mask_of(Fault.LIFTED) or since_stop >= SINK_TIME:  # there is nowhere to sink to
        return DAMPING
    if faults & _BLIND:
        return blind_damping(since_stop, mid_stride)
    roll, rate = -projected_gravity(state.quaternion)[1], state.gyro[0]  # left side up
    hips, hip_speeds = state.q[::3], state.dq[::3]
    rising = SIDE * (roll + ROLL_LOOK_AHEAD * rate)
    tucked = -SIDE * (hips + roll + LEAN_LOOK_AHEAD * (hip_speeds + rate))
    knee = np.minimum(_eased(rising, ROLLING, FOLDING_KD), _eased(tucked, TUCKED, FOLDING_KD))
    hip = np.minimum(
        _eased(-rising, ROLLING, SWAYING_KD), _eased(SIDE * hip_speeds, SPREADING, SPREADING_KD)
    )
    return position_command(0.0, 0.0, np.column_stack([hip, knee, knee]).ravel())


def _eased(value: Array, fade: tuple[float, float], least: float) -> Array:
    kd: Array = np.interp(value, fade, (DAMPING_KD, least))
    return kd
