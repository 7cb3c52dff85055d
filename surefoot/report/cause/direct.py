"""What the guard's own reason for a stop says, with the motor and the limit where there is one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import LOWER, MAX_SPEED, MAX_TORQUE, UPPER
from surefoot.report import charts
from surefoot.report.cause.finding import JOINT_LABELS, Kind
from surefoot.report.charts import Chart
from surefoot.report.traces import TICK_WRAP, Traces
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Fault
from surefoot.safety.health_checks import LOSS_WINDOW, MAX_LOST, SUSTAINED_TORQUE, TORQUE_WINDOW
from surefoot.safety.state_checks import (
    MAX_LAG,
    POSSIBLE,
    QUATERNION_TOLERANCE,
    SPEED_MARGIN,
    STATE_TIMEOUT,
)
from surefoot.trials.tables import latest

_JUMP_ANGLE, _JUMP_SPEED = 0.25, 22.0  # rad, rad/s between two states: no joint moves like that
_DEGREES_C = "\N{DEGREE SIGN}C"
_TIMING = [charts.AGE, charts.COMPUTE, charts.LATENESS]


class Readings:
    """The signals at a stop, and the limits that were in force."""

    def __init__(self, traces: Traces, stop: float, safety: Mapping[str, Any]) -> None:
        self._traces, self.stop = traces, stop
        self.limits = dict(SafetyConfig()) | dict(safety)

    def __getitem__(self, name: str) -> Array:
        """The last sample."""
        time, values = self._traces[name]
        last: Array = values[latest(time, self.stop)].astype(float)
        return last

    def before(self, name: str, seconds: float) -> tuple[Array, Array]:
        """Times and values, which include the last sample however old it is."""
        time, values = self._traces[name]
        first, last = latest(time, [self.stop - seconds, self.stop])
        return time[first : last + 1], values[first : last + 1].astype(float)


class Detail(NamedTuple):
    sentence: str
    charts: Sequence[Chart] = ()
    subject: str = ""  # the part at fault
    kind: Kind | None = None  # if the signals say more than the reason does


def _of_joint(joint: int, predicate: str, by_part: Sequence[Chart] = ()) -> Detail:
    name = JOINT_LABELS[joint]
    return Detail(f"The {name} {predicate}.", by_part[joint % 3 :][:1], name)


def _jumped(at: Readings, trace: str, joint: int, size: float, detail: Detail) -> Detail:
    step = np.abs(np.diff(at.before(trace, 0.05)[1][:, joint])).max(initial=0)
    if step < size:
        return detail
    sentence = f"{detail.sentence} The reading jumped by {step:.2g} between two states."
    return detail._replace(sentence=sentence, kind=Kind.SENSOR)


def joint_position(at: Readings) -> Detail:
    q = at["q"]
    joint = int(np.maximum(q - UPPER, LOWER - q).argmax())
    predicate = f"was at {q[joint]:.2f} rad; its range is {LOWER[joint]:.2f} to {UPPER[joint]:.2f}"
    return _jumped(at, "q", joint, _JUMP_ANGLE, _of_joint(joint, predicate, charts.ANGLES))


def joint_speed(at: Readings) -> Detail:
    speed, limit = np.abs(at["joint_speed"]), SPEED_MARGIN * MAX_SPEED
    joint = int((speed / limit).argmax())
    predicate = f"turned at {speed[joint]:.1f} rad/s; the limit is {limit[joint]:.1f}"
    detail = _of_joint(joint, predicate, charts.JOINT_SPEEDS)
    return _jumped(at, "joint_speed", joint, _JUMP_SPEED, detail)


def torque(at: Readings) -> Detail:
    rms = np.sqrt(np.square(at.before("torque", TORQUE_WINDOW)[1]).mean(axis=0))
    joint = int((rms / MAX_TORQUE).argmax())
    predicate = (
        f"motor gave {rms[joint]:.1f} N m RMS over {TORQUE_WINDOW:g} s. Its limit is "
        f"{MAX_TORQUE[joint]:.1f} N m, of which it may hold {SUSTAINED_TORQUE:.0%}"
    )
    return _of_joint(joint, predicate, charts.TORQUES)


def heat(limit: str) -> Callable[[Readings], Detail]:
    def detail(at: Readings) -> Detail:
        joint = int(at["temperature"].argmax())
        predicate = (
            f"motor was at {at['temperature'][joint]:.0f} {_DEGREES_C}; safety.{limit} is "
            f"{at.limits[limit]} {_DEGREES_C}"
        )
        return _of_joint(joint, predicate, charts.TEMPERATURES)

    return detail


def motor_error(at: Readings) -> Detail:
    flags = at.before("motor_error", 0.05)[1].max(axis=0)
    return _of_joint(int(flags.argmax()), f"motor raised the error flags {int(flags.max()):#x}")


def packets(at: Readings) -> Detail:
    lost = np.ptp(at.before("packets_lost", LOSS_WINDOW)[1], axis=0)
    predicate = f"motor lost {lost.max():.0f} packets in {LOSS_WINDOW:g} s; the limit is {MAX_LOST}"
    return _of_joint(int(lost.argmax()), predicate)


def battery(at: Readings) -> Detail:
    sentence = (
        f"It was at {at['charge'][0]:.0f} % and {at['voltage'][0]:.1f} V; safety.battery_empty is "
        f"{at.limits['battery_empty']} %."
    )
    return Detail(sentence, [charts.CHARGE, charts.VOLTAGE])


def stale(at: Readings) -> Detail:
    time, ticks = at.before("tick", 1.0)
    advance = np.diff(ticks[:, 0]) % TICK_WRAP / 1e3
    silent = at.stop - time[np.flatnonzero(advance).max(initial=-1) + 1]
    if silent > STATE_TIMEOUT / 2:
        found, limit = f"No new state had come for {1e3 * silent:.0f} ms", STATE_TIMEOUT
    else:
        lag = time[-1] - time[0] - advance.sum()
        found, limit = f"The robot's clock fell {1e3 * lag:.0f} ms behind in a second", MAX_LAG
    return Detail(f"{found}; the limit is {1e3 * limit:.0f} ms.", [charts.AGE])


def invalid_state(at: Readings) -> Detail:
    """The reading that is furthest from possible."""
    norm = float(np.linalg.norm(at["quaternion"]))
    if not abs(norm**2 - 1) < QUATERNION_TOLERANCE:
        return Detail(f"The IMU's quaternion had a length of {norm:.3g}.", [charts.ATTITUDE], "IMU")
    for trace, chart in ("gyro", charts.GYRO), ("accelerometer", charts.ACCELERATION):
        if not np.abs(at[trace]).max() <= POSSIBLE[trace]:
            values = ", ".join(f"{value:.3g}" for value in at[trace])
            return Detail(f"The {trace} read {values}.", [chart], trace)
    for trace, most, name, by_part in (
        ("q", POSSIBLE["q"], "an angle", charts.ANGLES),
        ("joint_speed", POSSIBLE["dq"], "a speed", charts.JOINT_SPEEDS),
        ("torque", POSSIBLE["tau"], "a torque", charts.TORQUES),
    ):
        joint = int(np.abs(at[trace]).argmax())  # a NaN wins
        if not abs(at[trace][joint]) <= most:
            return _of_joint(joint, f"reported {name} of {at[trace][joint]:.4g}", by_part)
    return Detail("The IMU and the joints read sanely, so it was the remote's sticks.")


def frozen_joint(at: Readings) -> Detail:
    joint = int(np.ptp(at.before("joint_speed", 0.04)[1], axis=0).argmin())
    return _of_joint(joint, f"kept reporting {at['q'][joint]:.3f} rad", charts.ANGLES)


def tilt(at: Readings) -> Detail:
    roll, pitch = at["attitude"]
    return Detail(
        f"At the stop, roll was {roll:.0f} and pitch {pitch:.0f} degrees; safety.max_tilt is "
        f"{np.degrees(at.limits['max_tilt']):.0f} degrees."
    )


def unloaded(at: Readings) -> Detail:
    load = at.before("foot_force", 0.3)[1][:, 2::3].sum(axis=1).mean()
    return Detail(
        f"Over the last 0.3 s the feet carried {max(load, 0):.0f} N.", [charts.FOOT_FORCE]
    )


def heartbeat(at: Readings) -> Detail:
    sentence = f"The controller's last heartbeat was {at['age'][1]:.0f} ms old."
    return Detail(sentence, _TIMING)


class Reason(NamedTuple):
    """How to read one fault as the reason for a stop."""

    kind: Kind
    title: str  # with the detail's subject, if it has one
    detail: Callable[[Readings], Detail] | None = None
    symptom: bool = False  # something else may lie behind it
    charts: Sequence[Chart] = ()


_IMU = [charts.GYRO, charts.ATTITUDE]
_BY_OPERATOR = Reason(Kind.OPERATOR, "the operator stopped it")
UNKNOWN_REASON = Reason(Kind.UNCLEAR, "", symptom=True)
REASONS: dict[int, Reason] = {
    Fault.REMOTE_ESTOP: _BY_OPERATOR,
    Fault.OPERATOR_STOP: _BY_OPERATOR,
    Fault.HANG_UP: Reason(Kind.OPERATOR, "the run was told to end, or lost its terminal"),
    Fault.REMOTE_LOST: Reason(Kind.REMOTE, "the remote was lost"),
    Fault.GUARD_LOST: Reason(Kind.SOFTWARE, "the guard process died or froze", charts=_TIMING),
    Fault.SOFTWARE_ERROR: Reason(Kind.SOFTWARE, "an exception in a control loop"),
    Fault.CONTROLLER_LOST: Reason(Kind.SOFTWARE, "the controller died or was late", heartbeat),
    Fault.TARGET_STALE: Reason(Kind.SOFTWARE, "the policy ran on old state", heartbeat),
    Fault.SECOND_WRITER: Reason(Kind.SOFTWARE, "another program drove the motors"),
    Fault.STATE_STALE: Reason(Kind.LATE_LINK, "a late or broken link", stale),
    Fault.TICK_BACKWARD: Reason(Kind.LATE_LINK, "states out of order, or a robot that restarted"),
    Fault.INVALID_STATE: Reason(Kind.SENSOR, "a faulty sensor", invalid_state),
    Fault.IMU_FROZEN: Reason(Kind.SENSOR, "a frozen IMU", charts=_IMU),
    Fault.IMU_INCONSISTENT: Reason(Kind.SENSOR, "a faulty IMU", charts=_IMU),
    Fault.JOINT_FROZEN: Reason(Kind.SENSOR, "a frozen encoder", frozen_joint),
    Fault.MOTOR_ERROR: Reason(Kind.MOTOR, "a motor's error", motor_error),
    Fault.BOARD_ERROR: Reason(Kind.MOTOR, "a fault on the robot's main board"),
    Fault.MOTOR_HOT: Reason(Kind.MOTOR, "a hot motor", heat("motor_hot")),
    Fault.MOTOR_OVERHEATED: Reason(Kind.MOTOR, "an overheated motor", heat("motor_overheated")),
    Fault.PACKETS_LOST: Reason(Kind.MOTOR, "a motor's failing link", packets),
    Fault.BATTERY_EMPTY: Reason(Kind.BATTERY, "an empty battery", battery),
    Fault.BATTERY_UNKNOWN: Reason(Kind.BATTERY, "a battery that reports nothing"),
    Fault.LIFTED: Reason(Kind.LIFTED, "the robot was lifted, or lost the ground", unloaded, True),
    Fault.TORQUE_SUSTAINED: Reason(Kind.OVERLOAD, "a saturated motor", torque, True),
    Fault.INVALID_TARGET: Reason(Kind.POLICY, "the policy gave impossible targets", None, True),
    Fault.POLICY_WILD: Reason(Kind.POLICY, "the policy's first targets were wild", None, True),
    Fault.TARGET_OSCILLATING: Reason(
        Kind.POLICY, "the policy oscillated", None, True, charts.ANGLES
    ),
    Fault.INVALID_COMMAND: Reason(Kind.SOFTWARE, "an impossible command from its source"),
    Fault.POLICY_FAILED: Reason(Kind.POLICY, "the policy failed", None, True),
    Fault.PROGRAM_INVALID: Reason(Kind.SOFTWARE, "an impossible velocity from a program"),
    Fault.PROGRAM_FLOOD: Reason(Kind.SOFTWARE, "a program that sent too many velocities"),
    Fault.DRIVER_LOST: Reason(
        Kind.REMOTE, "the gamepad, the listener or the ROS 2 bridge was lost"
    ),
    Fault.ROUTE_BLOCKED: Reason(Kind.GROUND, "a blocked route", None, True),
    Fault.BLOCKED: Reason(Kind.GROUND, "an obstacle", charts=[charts.FOOT_HEIGHT]),
    Fault.TIPPING: Reason(Kind.GROUND, "ground too uneven to stand up on", tilt),
    Fault.COLLAPSED: Reason(Kind.UNCLEAR, "", None, True, [charts.HEIGHT]),
    Fault.TILT: Reason(Kind.UNCLEAR, "", tilt, True),
    Fault.JOINT_POSITION: Reason(Kind.UNCLEAR, "", joint_position, True),
    Fault.JOINT_SPEED: Reason(Kind.UNCLEAR, "", joint_speed, True),
    Fault.ESTIMATE_MISSING: Reason(Kind.UNCLEAR, "", None, True, [charts.HEALTH]),
}
