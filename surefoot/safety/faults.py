"""Everything that can go wrong, by name. Logs store these numbers: add, never renumber."""

from enum import IntEnum
from typing import NamedTuple


class Fault(IntEnum):
    """Where several faults begin at once, the lowest number is given as the reason."""

    NONE = 0
    REMOTE_ESTOP = 1
    OPERATOR_STOP = 2
    GUARD_LOST = 3
    SOFTWARE_ERROR = 4
    INVALID_STATE = 5
    TILT = 6
    STATE_STALE = 7
    TICK_BACKWARD = 8
    CONTROLLER_LOST = 9
    INVALID_TARGET = 10
    TARGET_STALE = 11
    SECOND_WRITER = 12
    JOINT_POSITION = 13
    JOINT_SPEED = 14
    MOTOR_ERROR = 15
    MOTOR_OVERHEATED = 16
    BATTERY_EMPTY = 17
    TORQUE_SUSTAINED = 18
    PACKETS_LOST = 19
    HANG_UP = 20
    REMOTE_LOST = 21
    POLICY_WILD = 22
    MOTOR_HOT = 23
    ESTIMATE_MISSING = 24
    SOLVER_FAILED = 25
    SUPERVISOR_LATE = 26
    ESTIMATOR_UNHEALTHY = 27
    MOTOR_WARM = 28
    BATTERY_LOW = 29
    LOG_FAILING = 30
    IMU_FROZEN = 31
    IMU_INCONSISTENT = 32
    JOINT_FROZEN = 33
    COLLAPSED = 34
    LIFTED = 35
    TARGET_OSCILLATING = 36
    TIPPING = 37
    BOARD_ERROR = 38
    BATTERY_UNKNOWN = 39
    INVALID_COMMAND = 40
    PROGRAM_INVALID = 50
    PROGRAM_FLOOD = 51
    DRIVER_LOST = 52
    ROUTE_BLOCKED = 53
    CAUGHT = 45
    POLICY_FAILED = 46
    REPEATED_CATCHES = 47
    OUTSIDE_STALE = 54
    SCAN_MISMATCH = 55

    @property
    def label(self) -> str:
        return self.name.lower()

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


class Response(IntEnum):
    """What the guard does about a fault, mildest first."""

    NONE = 0
    WARN = 1
    BYPASS = 2  # drop the supervisor and pass the operator's command on
    STAND = 3  # slow to a stand
    LIE_DOWN = 4
    DAMP = 5


class Evidence(NamedTuple):
    """The particulars of a fault: which joint, if any, and what was measured."""

    joint: int = -1
    value: float = 0.0


def explain(fault: Fault, evidence: Evidence) -> str:
    """The fault's explanation, with its particulars and remedy where it has them."""
    if fault not in _PARTICULARS or evidence == Evidence():
        return fault.explanation
    from surefoot.go2.joints import JOINT_NAMES  # late, so that `surefoot.client` needs no numpy

    flags = _FLAGS.get(fault, {})
    named = [name for bit, name in flags.items() if int(evidence.value) & bit]
    particulars = _PARTICULARS[fault].format(
        joint=JOINT_NAMES[evidence.joint].removesuffix("_joint"),
        value=evidence.value,
        flags=flags and f"{', '.join(named) or 'unknown flags'} ({int(evidence.value):#x})",
    )
    return f"{fault.explanation}: {particulars}"


def mask_of(*faults: Fault) -> int:
    """These faults as bits."""
    return sum(1 << fault for fault in faults)


def faults_in(mask: int) -> list[Fault]:
    """The faults whose bits (1 << fault) are set."""
    return [fault for fault in _FAULTS if mask >> fault & 1] if mask else []


_FAULTS = sorted(Fault)
_EXPLANATIONS = {
    Fault.NONE: "no fault",
    Fault.REMOTE_ESTOP: "L2+B was pressed on the remote",
    Fault.OPERATOR_STOP: "the operator stopped the run by key, Ctrl-C or `surefoot stop`",
    Fault.GUARD_LOST: "the guard died or froze, so the controller damped the robot",
    Fault.SOFTWARE_ERROR: "a control loop raised an exception",
    Fault.INVALID_STATE: "the robot reported a non-finite or impossible value",
    Fault.TILT: "the trunk tilted past its limit",
    Fault.STATE_STALE: "the robot's state stopped arriving, froze or fell behind",
    Fault.TICK_BACKWARD: "the robot's clock ran backwards",
    Fault.CONTROLLER_LOST: "the controller's heartbeat stopped",
    Fault.INVALID_TARGET: "the policy gave a non-finite or impossible target or gain",
    Fault.TARGET_STALE: "the policy's targets were computed from old state",
    Fault.SECOND_WRITER: "another program is writing motor commands",
    Fault.JOINT_POSITION: "a joint is beyond its range",
    Fault.JOINT_SPEED: "a joint is turning faster than its motor can drive it",
    Fault.MOTOR_ERROR: "a motor reports an error",
    Fault.MOTOR_OVERHEATED: "a motor is overheating",
    Fault.BATTERY_EMPTY: "the battery is nearly empty or raises its alarm",
    Fault.TORQUE_SUSTAINED: "a motor has been near its torque limit for too long",
    Fault.PACKETS_LOST: "a motor's link is dropping packets",
    Fault.HANG_UP: "the terminal was lost or the run was told to end",
    Fault.REMOTE_LOST: "the remote is off or out of range",
    Fault.POLICY_WILD: "the policy's first output, computed while standing, was wild",
    Fault.MOTOR_HOT: "a motor is too hot to go on walking",
    Fault.ESTIMATE_MISSING: "the policy or the route needs the estimate, which is unhealthy",
    Fault.OUTSIDE_STALE: "the height scan, or another outside observation, is late or absent",
    Fault.SCAN_MISMATCH: "the height scan puts the ground far from where the feet are",
    Fault.SOLVER_FAILED: "the supervisor's solver failed",
    Fault.SUPERVISOR_LATE: "the supervisor is late or dead",
    Fault.ESTIMATOR_UNHEALTHY: "the velocity estimate is unhealthy",
    Fault.MOTOR_WARM: "a motor is warm",
    Fault.BATTERY_LOW: "the battery is low",
    Fault.LOG_FAILING: "the log is losing data: its disk is full or slow",
    Fault.IMU_FROZEN: "the IMU's readings stopped changing",
    Fault.IMU_INCONSISTENT: "the IMU's orientation does not follow its gyro",
    Fault.JOINT_FROZEN: "a joint's readings stopped changing",
    Fault.COLLAPSED: "the robot sank onto its belly",
    Fault.LIFTED: "the feet carry no weight; if the robot is meant to hang, use --suspended",
    Fault.TARGET_OSCILLATING: "the policy's targets oscillate",
    Fault.TIPPING: "the trunk began to tip while the robot stood up; set it on leveller ground",
    Fault.BOARD_ERROR: "the robot's main board reports an error",
    Fault.BATTERY_UNKNOWN: "the robot reports no battery, so its charge cannot be watched",
    Fault.INVALID_COMMAND: "a command was not finite, not known, or stamped in the future",
    Fault.PROGRAM_INVALID: "a program sent a non-finite or impossible velocity, taken as zero",
    Fault.PROGRAM_FLOOD: "a program flooded the run with velocities, which were taken as zero",
    Fault.DRIVER_LOST: "the gamepad is unplugged, or the listener or the ROS 2 bridge died",
    Fault.ROUTE_BLOCKED: "the robot is getting no nearer to its next waypoint",
    Fault.CAUGHT: "the catcher took the legs, to save a fall",
    Fault.POLICY_FAILED: "the policy raised an error, or gave impossible, wild or frozen targets",
    Fault.REPEATED_CATCHES: "the robot had to be caught again and again, or would not settle",
}
_PARTICULARS = {
    Fault.POLICY_WILD: "{joint} was sent {value:.2f} rad from the default pose. Check the joint "
    "order, the scales and the default pose with `surefoot policy show`",
    Fault.TARGET_OSCILLATING: "{joint} by {value:.2f} rad. Check the gains and the link's delay",
    Fault.JOINT_FROZEN: "{joint}, at {value:.2f} rad",
    Fault.MOTOR_ERROR: "{joint}, {flags}",
    Fault.BOARD_ERROR: "{flags}",
}
# A motor's reserve[0] and LowState's bit_flag, from users' copies of Unitree's manual.
BOARD_FLAGS = {
    0x80: "motor link lost",
    0x40: "auxiliary controller lost",
    0x10: "battery link lost",
    0x02: "overcurrent",
}
_FLAGS = {
    Fault.MOTOR_ERROR: {
        0x01: "overcurrent",
        0x04: "driver hot",
        0x10: "winding hot",
        0x20: "encoder fault",
        0x100: "link lost",
    },
    Fault.BOARD_ERROR: BOARD_FLAGS,
}
