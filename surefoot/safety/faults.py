"""Everything that can go wrong, and what the guard does about it: one row for each fault."""

import math
from enum import IntEnum
from typing import NamedTuple, Self

from surefoot.safety.modes import Mode


class Response(IntEnum):
    """What the guard does about a fault, mildest first."""

    NONE = 0
    WARN = 1
    BYPASS = 2  # drop the supervisor and pass the operator's command on
    STAND = 3  # slow to a stand
    LIE_DOWN = 4
    DAMP = 5


class Rule(NamedTuple):
    """The responses to one fault, by mode."""

    idle: Response
    standing_up: Response
    standing: Response
    walking: Response
    lying_down: Response
    escalate_after: float = math.inf  # s that a stop's fault may last before the next response

    def escalating(self, seconds: float) -> Self:
        return self._replace(escalate_after=seconds)

    def response(self, mode: Mode, lasted: float = 0.0) -> Response:
        """To a fault that has been active for `lasted` seconds."""
        if mode == Mode.DAMPED:  # nothing more can be done
            return WARN
        # A mode with no column of its own is taken for the most dangerous one.
        response: Response = getattr(self, mode.name.lower(), self.walking)
        escalated = response >= STAND and lasted > self.escalate_after
        return Response(response + 1) if escalated else response


# Damping needs no sensor and no controller. Lying down lands more softly and tips the robot
# less often, so it is used wherever both can still be trusted and there is time.
# An idle robot is already safe: there a fault only bars standing up.
_, WARN, BYPASS, STAND, LIE, DAMP = Response
_DAMP_IF_UP = Rule(WARN, DAMP, DAMP, DAMP, DAMP)
_DAMP_ALWAYS = Rule(DAMP, DAMP, DAMP, DAMP, DAMP)
_DAMP_A_WALK = Rule(WARN, WARN, WARN, DAMP, WARN)
_LIE_IF_UP = Rule(WARN, LIE, LIE, LIE, LIE)
_END_A_WALK = Rule(WARN, WARN, WARN, STAND, WARN)
_BYPASS = Rule(WARN, WARN, WARN, BYPASS, WARN)
_WARNING = Rule(WARN, WARN, WARN, WARN, WARN)
_STAY_STANDING = Rule(WARN, STAND, STAND, STAND, WARN)


class Fault(IntEnum):
    """A row is a number, a rule, an explanation, and a template for `Evidence` if there is any.

    Logs store the numbers as bits of an int64: add up to 62, and never renumber. Where several
    faults begin at once, the lowest number is given as the reason.
    """

    rule: Rule
    explanation: str
    particulars: str

    def __new__(
        cls, number: int, rule: Rule = _WARNING, explanation: str = "", particulars: str = ""
    ) -> Self:
        fault = int.__new__(cls, number)
        fault._value_, fault.rule = number, rule
        fault.explanation, fault.particulars = explanation, particulars
        return fault

    NONE = 0, _WARNING, "no fault"
    REMOTE_ESTOP = 1, _DAMP_IF_UP, "L2+B was pressed on the remote"
    OPERATOR_STOP = (
        2,
        _DAMP_ALWAYS,
        "the operator stopped the run by key, Ctrl-C or `surefoot stop`",
    )
    GUARD_LOST = 3, _DAMP_ALWAYS, "the guard died or froze, so the controller damped the robot"
    SOFTWARE_ERROR = 4, _DAMP_ALWAYS, "a control loop raised an exception"
    INVALID_STATE = 5, _DAMP_IF_UP, "the robot reported a non-finite or impossible value"
    TILT = 6, _DAMP_IF_UP, "the trunk tilted past its limit"
    STATE_STALE = 7, _DAMP_IF_UP, "the robot's state stopped arriving, froze or fell behind"
    TICK_BACKWARD = 8, _DAMP_IF_UP, "the robot's clock ran backwards"
    CONTROLLER_LOST = 9, Rule(WARN, LIE, LIE, DAMP, LIE), "the controller's heartbeat stopped"
    INVALID_TARGET = 10, _DAMP_A_WALK, "the policy gave a non-finite or impossible target or gain"
    TARGET_STALE = 11, _DAMP_A_WALK, "the policy's targets were computed from old state"
    SECOND_WRITER = 12, _DAMP_IF_UP, "another program is writing motor commands"
    JOINT_POSITION = 13, _DAMP_IF_UP, "a joint is beyond its range"
    JOINT_SPEED = 14, _DAMP_IF_UP, "a joint is turning faster than its motor can drive it"
    MOTOR_ERROR = 15, _DAMP_IF_UP, "a motor reports an error", "{joint}, {flags}"
    MOTOR_OVERHEATED = 16, _LIE_IF_UP.escalating(3.0), "a motor is overheating"
    BATTERY_EMPTY = 17, _LIE_IF_UP, "the battery is nearly empty or raises its alarm"
    TORQUE_SUSTAINED = (
        18,
        _LIE_IF_UP.escalating(3.0),
        "a motor has been near its torque limit for too long",
    )
    PACKETS_LOST = 19, _LIE_IF_UP, "a motor's link is dropping packets"
    HANG_UP = 20, Rule(LIE, LIE, LIE, LIE, LIE), "the terminal was lost or the run was told to end"
    REMOTE_LOST = 21, _STAY_STANDING.escalating(5.0), "the remote is off or out of range"
    POLICY_WILD = (
        22,
        _END_A_WALK,
        "the policy's first output, computed while standing, was wild",
        "{joint} was sent {value:.2f} rad from the default pose. Check the joint order, the "
        "scales and the default pose with `surefoot policy show`",
    )
    MOTOR_HOT = 23, _STAY_STANDING.escalating(5.0), "a motor is too hot to go on walking"
    ESTIMATE_MISSING = (
        24,
        _END_A_WALK.escalating(3.0),
        "the policy or the route needs the estimate, which is unhealthy",
    )
    SOLVER_FAILED = 25, _BYPASS, "the supervisor's solver failed"
    SUPERVISOR_LATE = 26, _BYPASS, "the supervisor is late or dead"
    ESTIMATOR_UNHEALTHY = 27, _BYPASS, "the velocity estimate is unhealthy"
    MOTOR_WARM = 28, _WARNING, "a motor is warm"
    BATTERY_LOW = 29, _WARNING, "the battery is low"
    LOG_FAILING = 30, _WARNING, "the log is losing data: its disk is full or slow"
    IMU_FROZEN = 31, _DAMP_IF_UP, "the IMU's readings stopped changing"
    IMU_INCONSISTENT = 32, _DAMP_IF_UP, "the IMU's orientation does not follow its gyro"
    JOINT_FROZEN = (
        33,
        _DAMP_IF_UP,
        "a joint's readings stopped changing",
        "{joint}, at {value:.2f} rad",
    )
    COLLAPSED = 34, Rule(WARN, WARN, DAMP, DAMP, WARN), "the robot sank onto its belly"
    LIFTED = (
        35,
        _DAMP_A_WALK,
        "the feet carry no weight; if the robot is meant to hang, use --suspended",
    )
    TARGET_OSCILLATING = (
        36,
        _DAMP_A_WALK,
        "the policy's targets oscillate",
        "{joint} by {value:.2f} rad. Check the gains and the link's delay",
    )
    TIPPING = (
        37,
        Rule(WARN, DAMP, WARN, WARN, WARN),
        "the trunk began to tip while the robot stood up; set it on leveller ground",
    )
    BOARD_ERROR = 38, _LIE_IF_UP, "the robot's main board reports an error", "{flags}"
    BATTERY_UNKNOWN = (
        39,
        _LIE_IF_UP,
        "the robot reports no battery, so its charge cannot be watched",
    )
    INVALID_COMMAND = (
        40,
        _END_A_WALK,
        "a command was not finite, not known, or stamped in the future",
    )
    CAUGHT = 45, _WARNING, "the catcher took the legs, to save a fall"
    POLICY_FAILED = (
        46,
        _END_A_WALK,
        "the policy raised an error, or gave impossible, wild or frozen targets",
    )
    REPEATED_CATCHES = (
        47,
        _END_A_WALK,
        "the robot had to be caught again and again, or would not settle",
    )
    PROGRAM_INVALID = (
        50,
        _WARNING,
        "a program sent a non-finite or impossible velocity, taken as zero",
    )
    PROGRAM_FLOOD = (
        51,
        _WARNING,
        "a program flooded the run with velocities, which were taken as zero",
    )
    DRIVER_LOST = 52, _WARNING, "the gamepad is unplugged, or the listener or the ROS 2 bridge died"
    ROUTE_BLOCKED = 53, _END_A_WALK, "the robot is getting no nearer to its next waypoint"
    OUTSIDE_STALE = (
        54,
        _END_A_WALK.escalating(3.0),
        "the height scan, or another outside observation, is late or absent",
    )
    SCAN_MISMATCH = (
        55,
        _END_A_WALK.escalating(3.0),
        "the height scan puts the ground far from where the feet are",
    )
    BLOCKED = 56, _WARNING, "the robot pushed at something and got nowhere"

    @property
    def label(self) -> str:
        return self.name.lower()


class Evidence(NamedTuple):
    """The particulars of a fault: which joint, if any, and what was measured."""

    joint: int = -1
    value: float = 0.0


def explain(fault: Fault, evidence: Evidence) -> str:
    """The fault's explanation, with its particulars and remedy where it has them."""
    if not fault.particulars or evidence == Evidence():
        return fault.explanation
    from surefoot.go2.joints import JOINT_NAMES  # late, so that `surefoot.client` needs no numpy

    flags = _FLAGS.get(fault, {})
    named = [name for bit, name in flags.items() if int(evidence.value) & bit]
    particulars = fault.particulars.format(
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
