"""What each loop publishes. The same records cross between processes and fill the log.

`time` is seconds on the run's clock. A record's sequence number is its position in its channel,
from 0; a `*_seq` field names the record that a tick consumed, or is -1 if there was none yet.
Vectors are in the base frame and in motor order unless they say otherwise.
"""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from surefoot.arrays import Array

TRUTH_PERIOD = 0.01  # s
CATCHER = -1  # as a `driver`

Vector3 = Annotated[Array, 3]
Quaternion = Annotated[Array, 4]  # wxyz
PerFoot = Annotated[Array, 4]
Twist = Annotated[Array, 6]  # vx, vy, vz in m/s, then wx, wy, wz in rad/s
PerJoint = Annotated[Array, 12]
Velocity = Annotated[Array, 3]  # vx, vy in m/s, wz in rad/s


class Hold(IntEnum):
    """Whether the stance is held in place of a policy that does not keep still."""

    NONE = 0  # the policy is told to move, or keeps still by itself
    WAITING = 1  # it is told zero and still has the legs
    SETTLING = 2  # the feet are finding their places
    STILL = 3


class OperatorInput(NamedTuple):
    """From the keyboard. The remote arrives inside LowState, and scripts run in the guard."""

    time: float
    wanted: Velocity
    request: int  # a `Request`
    request_count: int  # rises with every key press that makes a request


class ProgramInput(NamedTuple):
    """All that the clients, or ROS 2, have asked for so far."""

    time: float
    wanted: Velocity  # the newest, as it came
    arrived: float  # when it did; minus infinity once it is withdrawn
    received: int = 0  # velocities
    stops: int = 0  # requests to end the walk
    resumed: bool = False  # since the last stop or pause
    finished: bool = False  # asked to lie down and end the run
    policy: int = 0  # the last that was chosen, of the run's
    choices: int = 0
    pauses: int = 0
    resumes: int = 0  # that lift anyone's stop or pause. Without one, only its own stop is lifted.


class GamepadInput(NamedTuple):
    """A USB gamepad, as the remote that it stands for."""

    time: float
    plugged: bool
    keys: int  # the remote's bits
    sticks: Annotated[Array, 4]  # left x, right x, right y, left y


class GuardTick(NamedTuple):
    """One guard cycle, at 500 Hz.

    If the guard is lost, the launcher closes the channel with one last tick that says so.
    """

    time: float
    state_seq: int
    policy_seq: int
    operator_seq: int
    alarms: int  # consumed: faults raised outside the guard's checks, as bits
    mode: int  # a `Mode`
    slowing: bool  # still walking, but told to stop: no longer part of the scored walk
    estop_proven: bool  # a real robot stays down until L2+B has been seen
    faults: int  # active faults, as bits
    response: int  # the `Response` in force
    stop_reason: int  # the `Fault` behind the latched stop, or 0
    wanted: Velocity  # the operator's command, ramped; it falls to zero while slowing
    velocity: Vector3  # estimated at the base origin, m/s
    contacts: PerFoot  # estimated, 0 to 1
    height: float  # estimated, of the base above the stance feet, m
    estimate_health: float  # 0 to 1
    pose: Vector3 = np.zeros(3)  # by odometry, from where the run began: x, y in m, yaw in rad
    pose_covariance: Annotated[Array, 6] = np.zeros(6)  # xx, xy, x yaw, yy, y yaw, yaw yaw
    gyro_bias: Vector3 = np.zeros(3)  # estimated, rad/s
    stop_joint: int = -1  # the `Evidence` for the stop's reason, where it has any
    stop_value: float = 0.0
    refusal: int = 0  # the `Refusal` of the last request
    gamepad_seq: int = -1
    client_seq: int = -1
    ros_seq: int = -1
    programs_drive: bool = False  # their velocities count, if they send any
    chosen: int = 0  # which of the run's policies the operator wants
    stopped: bool = False  # by a program, and not yet resumed
    paused: bool = False  # likewise
    following: bool = False  # a script, a route or programs have control
    followed: float = 0.0  # s for which they have had it
    lateness: float = 0.0  # s past the tick's deadline
    compute: float = 0.0  # s spent in the tick


class PolicyTick(NamedTuple):
    """One policy cycle, normally at 50 Hz. It is also the controller's heartbeat."""

    time: float
    guard_seq: int
    supervisor_seq: int
    state_tick: int  # the robot's clock in the state behind `targets`, ms
    active: bool  # the policy ran, in shadow or for real; otherwise this is only a heartbeat
    faults: int  # faults that the controller sees, as bits
    wanted: Velocity
    applied: Velocity  # what the policy was told, after the supervisor and the limits
    targets: PerJoint  # rad, before the guard's limits
    kp: PerJoint
    kd: PerJoint
    observation: Annotated[Array, "observation"]  # padded with zeros to the longest policy's
    action: Annotated[Array, "action"]
    driver: int = 0  # which of the run's policies gave `targets`, or CATCHER
    risk: float = 0.0  # of a fall, as the catch estimates it: 0 to 1
    outside_seq: int = -1
    hold: int = 0  # a `Hold`. From SETTLING on, observation and action are the driver's last.
    steering: Velocity = np.zeros(3)  # what the route asks for
    advances: int = 0  # rises whenever the robot gets on along the route
    arrived: bool = False  # at its end
    computed: float = 0.0  # s of CPU that the whole controller used since the last tick
    queued: float = 0.0  # s that its loops waited for a core in that time
    lateness: float = 0.0
    compute: float = 0.0


class SupervisorTick(NamedTuple):
    """One supervisor cycle, at 25 Hz."""

    time: float
    guard_seq: int
    policy_seq: int
    active: bool  # the robot is walking under the supervisor; otherwise the rest is zero
    wanted: Velocity
    command: Velocity  # before the envelope
    measured: Twist
    residual: Twist  # measured less the nominal model's one-step prediction
    gp_mean: Twist
    gp_deviation: Twist
    confidence: float
    status: int  # the solver's; 0 is success
    terrain: Annotated[Array, 4] = np.zeros(4)  # height, inclines ahead and left, roughness
    lateness: float = 0.0
    compute: float = 0.0


class OutsideSample(NamedTuple):
    """A policy's outside observations, from a simulator or a program of the user's."""

    time: float
    measured: float  # when the oldest of its channels was, on the run's clock
    values: Annotated[Array, "outside"]  # the height scan, then the policy's other channels


class Truth(NamedTuple):
    """What only a simulator knows, at 100 Hz."""

    time: float
    position: Vector3  # of the base origin in the world, m
    quaternion: Quaternion
    velocity: Vector3  # of the base origin, m/s
    angular_velocity: Vector3  # rad/s
    foot_force: PerFoot  # N
    trunk_contact: bool
