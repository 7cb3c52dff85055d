"""What the bridge publishes, in the frames of REP 105 and the units of REP 103."""

import math
from typing import NamedTuple

import numpy as np

from surefoot.deploy.ros import messages
from surefoot.deploy.ros.node import Node
from surefoot.deploy.ros.settings import RosSettings
from surefoot.deploy.ros.urdf import go2_urdf, hinges
from surefoot.estimation.odometry import Odometry, odometry_of
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.layout import cdr
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode
from surefoot.trials.records import GuardTick

DIAGNOSTICS_PERIOD = 1.0  # s, and at once on a change
_OK, _WARN, _ERROR = b"\0", b"\1", b"\2"
_XYZW = [1, 2, 3, 0]
_UNKNOWN_COVARIANCE = np.zeros(9)

Stamp = tuple[int, int]  # Unix seconds and nanoseconds


class Notes(NamedTuple):
    """For the diagnostics."""

    policy: str  # in force
    refusal: str  # why a recent message was not followed
    slowest: dict[str, float | None]  # of that policy, by way


class Encoder:
    """The messages that name frames, as one run names them."""

    def __init__(self, settings: RosSettings) -> None:
        usual = "odom", "base_link", "base_footprint", "imu_link"
        self._odom, self._base, self._footprint, self._imu = map(settings.frame, usual)
        legs = hinges()
        self._axes = np.array([each.axis for each in legs])
        self._legs = [
            (settings.frame(each.parent), settings.frame(each.child), each.position)
            for each in (legs if settings.model else ())
        ]

    def odom(self, stamp: Stamp, odometry: Odometry, _: RobotState) -> bytes:
        pose = odometry.position, odometry.quaternion[_XYZW], odometry.pose_covariance
        twist = odometry.velocity, odometry.angular_velocity, odometry.twist_covariance
        return cdr(*stamp, self._odom, self._base, *pose, *twist)

    def tf(self, stamp: Stamp, odometry: Odometry, state: RobotState) -> bytes:
        """The footprint is level, on the ground under the base, with the base's heading."""
        down = projected_gravity(odometry.quaternion)
        x, y, z = down.tolist()
        roll, pitch = math.atan2(-y, -z) / 2, math.atan2(x, math.hypot(y, z)) / 2  # half angles
        sr, cr, sp, cp = math.sin(roll), math.cos(roll), math.sin(pitch), math.cos(pitch)
        level = np.array([-sr * cp, -cr * sp, sr * sp, cr * cp])  # (Ry(pitch) Rx(roll))^-1, xyzw
        halves = state.q[:, None] / 2
        turns = np.hstack([self._axes * np.sin(halves), np.cos(halves)])
        transforms = [
            (self._odom, self._base, odometry.position, odometry.quaternion[_XYZW]),
            (self._base, self._footprint, down * odometry.position[2], level),
            *((*leg, turn) for leg, turn in zip(self._legs, turns, strict=False)),
        ]
        return cdr(len(transforms), *(field for each in transforms for field in (*stamp, *each)))

    def tf_static(self) -> bytes:
        return cdr(1, 0, 0, self._base, self._imu, IMU_POSITION, np.array([0.0, 0, 0, 1]))

    def imu(self, stamp: Stamp, odometry: Odometry, state: RobotState) -> bytes:
        orientation = odometry.quaternion[_XYZW], odometry.pose_covariance[3:, 3:]
        rates = odometry.angular_velocity, odometry.twist_covariance[3:, 3:]
        return cdr(
            *stamp, self._imu, *orientation, *rates, state.accelerometer, _UNKNOWN_COVARIANCE
        )


def joint_message(stamp: Stamp, _: Odometry, state: RobotState) -> bytes:
    return cdr(*stamp, "", 12, *JOINT_NAMES, 12, state.q, 12, state.dq, 12, state.tau)


def diagnostics_message(stamp: Stamp, tick: GuardTick, state: RobotState, notes: Notes) -> bytes:
    faults, mode, vitals = faults_in(tick.faults), Mode(tick.mode).label, state.struct()
    level, text = _OK, mode
    if tick.stop_reason:
        level, text = _ERROR, f"stopped: {Fault(tick.stop_reason).explanation}"
    elif faults or notes.refusal:
        level, text = _WARN, notes.refusal or "; ".join(fault.explanation for fault in faults)
    values = {
        "mode": mode,
        "in_control": str(tick.programs_drive and tick.following).lower(),
        "stopped": str(tick.stopped).lower(),
        "paused": str(tick.paused).lower(),
        "policy": notes.policy,
        "faults": ",".join(fault.label for fault in faults),
        "stop_reason": Fault(tick.stop_reason).label if tick.stop_reason else "",
        "estimate_health": f"{tick.estimate_health:.2f}",
        "battery_percent": str(vitals["bms_state"]["soc"]),
        "hottest_motor_celsius": str(vitals["motor_state"]["temperature"][:12].max()),
        **{f"slowest_{way}": "" if at is None else f"{at:g}" for way, at in notes.slowest.items()},
    }
    pairs = (word for pair in values.items() for word in pair)
    return cdr(*stamp, "", 1, level, "surefoot: guard", text, "go2", len(values), *pairs)


class Telemetry:
    """The outgoing topics. One that nobody subscribes to costs nothing."""

    def __init__(self, node: Node) -> None:
        encoder = Encoder(node.settings)
        self._streams = [
            (node.publisher("odom", messages.Odometry), encoder.odom),
            (node.publisher("tf", messages.TFMessage), encoder.tf),
            (node.publisher("imu", messages.Imu), encoder.imu),
            (node.publisher("joint_states", messages.JointState), joint_message),
        ]
        self._heard = self._streams
        self._diagnostics = node.publisher("diagnostics", messages.DiagnosticArray)
        self._static = node.publisher("tf_static", messages.TFMessage, latched=True)
        self._static.publish(encoder.tf_static())
        if node.settings.model:
            self._model = node.publisher("robot_description", messages.String, latched=True)
            self._model.publish(cdr(go2_urdf(node.settings.frame)))
        self._status: tuple[object, ...] = ()

    def publish(self, unix_time: float, tick: GuardTick, state: RobotState, notes: Notes) -> None:
        stamp = divmod(round(unix_time * 1e9), 10**9)
        beat = tick.time // DIAGNOSTICS_PERIOD
        status = beat, tick.mode, tick.faults, tick.stop_reason, tick.programs_drive, notes
        if status != self._status:
            self._status = status
            self._diagnostics.publish(diagnostics_message(stamp, tick, state, notes))
            self._heard = [stream for stream in self._streams if stream[0].heard]
        if self._heard and not tick.faults >> Fault.INVALID_STATE & 1:
            odometry = odometry_of(tick, state.quaternion, state.gyro)
            for publisher, encode in self._heard:
                publisher.publish(encode(stamp, odometry, state))
