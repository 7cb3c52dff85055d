"""LowState messages for tests."""

import numpy as np

from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.remote import ABSENT, Remote
from surefoot.go2.state import RobotState


def make_state(
    tick=0,
    quaternion=(1, 0, 0, 0),
    gyro=(0, 0, 0),
    accelerometer=(0, 0, 9.81),
    q=STANDING_POSE,
    dq=0.0,
    tau=0.0,
    foot_force=60,
    remote=Remote(),  # noqa: B008
    temperature=30,
    lost=0,
    motor_error=0,
    charge=90,
    battery_status=8,
    board_flags=0x24,
):
    """A healthy standing robot, but for the given fields."""
    message = LOW_STATE.blank()
    imu, motors = message["imu_state"], message["motor_state"][:12]
    imu["quaternion"], imu["gyroscope"], imu["accelerometer"] = quaternion, gyro, accelerometer
    motors["q"], motors["dq"], motors["tau_est"] = q, dq, tau
    motors["temperature"], motors["lost"] = temperature, lost
    motors["reserve"][:, 0] = motor_error
    message["bms_state"]["soc"], message["bms_state"]["status"] = charge, battery_status
    message["bit_flag"] = board_flags
    message["foot_force"], message["tick"] = foot_force, tick % 2**32
    message["wireless_remote"] = np.frombuffer(remote.encode() if remote else ABSENT, np.uint8)
    return RobotState(LOW_STATE.to_wire(message))


def rolled(angle, axis=(1, 0, 0), **fields):
    """The same, with the trunk turned about `axis`."""
    quaternion = np.cos(angle / 2), *np.multiply(axis, np.sin(angle / 2))
    return make_state(quaternion=quaternion, **fields)
