"""Everything that can go wrong, by name. Logs store these numbers: add, never renumber."""

from enum import IntEnum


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


def mask_of(*faults: Fault) -> int:
    """These faults as bits."""
    return sum(1 << fault for fault in faults)


def faults_in(mask: int) -> list[Fault]:
    """The faults whose bits (1 << fault) are set."""
    return [fault for fault in Fault if mask >> fault & 1] if mask else []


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
    Fault.POLICY_WILD: "the policy's first outputs, computed while standing, were wild",
    Fault.MOTOR_HOT: "a motor is too hot to go on walking",
    Fault.ESTIMATE_MISSING: "the policy needs the velocity estimate, which is unhealthy",
    Fault.SOLVER_FAILED: "the supervisor's solver failed",
    Fault.SUPERVISOR_LATE: "the supervisor is late or dead",
    Fault.ESTIMATOR_UNHEALTHY: "the velocity estimate is unhealthy",
    Fault.MOTOR_WARM: "a motor is warm",
    Fault.BATTERY_LOW: "the battery is low",
    Fault.LOG_FAILING: "the log is losing data: its disk is full or slow",
}
