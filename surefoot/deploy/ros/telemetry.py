"""What the bridge publishes, in the frames of REP 105 and the units of REP 103."""

import math
from typing import NamedTuple

import numpy as np

from surefoot.deploy.ros import messages
from surefoot.deploy.ros.node import Node
from surefoot.estimation.odometry import Odometry, odometry_of
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.layout import cdr
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode
from surefoot.trials.records import GuardTick

ODOM, BASE, FOOTPRINT, IMU = "odom", "base_link", "base_footprint", "imu_link"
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


def odom_message(stamp: Stamp, odometry: Odometry, _: RobotState) -> bytes:
    pose = odometry.position, odometry.quaternion[_XYZW], odometry.pose_covariance
    twist = odometry.velocity, odometry.angular_velocity, odometry.twist_covariance
    return cdr(*stamp, ODOM, BASE, *pose, *twist)


def tf_message(stamp: Stamp, odometry: Odometry, _: RobotState) -> bytes:
    """The footprint is level, on the ground under the base, with the base's heading."""
    down = projected_gravity(odometry.quaternion)
    x, y, z = down.tolist()
    roll, pitch = math.atan2(-y, -z) / 2, math.atan2(x, math.hypot(y, z)) / 2  # half angles
    sr, cr, sp, cp = math.sin(roll), math.cos(roll), math.sin(pitch), math.cos(pitch)
    level = np.array([-sr * cp, -cr * sp, sr * sp, cr * cp])  # (Ry(pitch) Rx(roll))^-1, xyzw
    base = *stamp, ODOM, BASE, odometry.position, odometry.quaternion[_XYZW]
    return cdr(2, *base, *stamp, BASE, FOOTPRINT, down * odometry.position[2], level)


def imu_message(stamp: Stamp, odometry: Odometry, state: RobotState) -> bytes:
    orientation = odometry.quaternion[_XYZW], odometry.pose_covariance[3:, 3:]
    rates = odometry.angular_velocity, odometry.twist_covariance[3:, 3:]
    return cdr(*stamp, IMU, *orientation, *rates, state.accelerometer, _UNKNOWN_COVARIANCE)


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
        self._streams = [
            (node.publisher("odom", messages.Odometry), odom_message),
            (node.publisher("tf", messages.TFMessage), tf_message),
            (node.publisher("imu", messages.Imu), imu_message),
            (node.publisher("joint_states", messages.JointState), joint_message),
        ]
        self._heard = self._streams
        self._diagnostics = node.publisher("diagnostics", messages.DiagnosticArray)
        self._static = node.publisher("tf_static", messages.TFMessage, latched=True)
        self._static.publish(cdr(1, 0, 0, BASE, IMU, IMU_POSITION, np.array([0.0, 0, 0, 1])))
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
