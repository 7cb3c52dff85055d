"""What the robot reports, decoded from LowState bytes."""

from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.remote import ABSENT, Remote, decode_remote

PERIOD = 0.002  # s between LowState messages
TICK_MODULUS = 2**32  # `tick` counts milliseconds and wraps

# Parts of `RobotState.motion`.
QUATERNION, GYRO, ACCELEROMETER = slice(0, 4), slice(4, 7), slice(7, 10)
JOINT_Q, JOINT_DQ, JOINT_TAU = slice(10, 22), slice(22, 34), slice(34, 46)
MOTION_SLOTS = np.concatenate(
    [LOW_STATE.slots("imu_state", f) for f in ("quaternion", "gyroscope", "accelerometer")]
    + [LOW_STATE.slots("motor_state", f)[:12] for f in ("q", "dq", "tau_est")]
)
_FOOT_FORCE = 2 * int(LOW_STATE.slots("foot_force")[0])
TICK_BYTES = slice(4 * int(LOW_STATE.slots("tick")), 4 * int(LOW_STATE.slots("tick")) + 4)
_BOARD_FLAGS = int(LOW_STATE.slots("bit_flag"))
_MOTOR_ERRORS = itemgetter(*LOW_STATE.slots("motor_state", "reserve")[:12, 0].tolist())
_REMOTE = int(LOW_STATE.slots("wireless_remote")[0])


class RobotState:
    """One LowState. Values are as received, so they may be non-finite or impossible.

    The message's CRC is not checked: Unitree's Python simulator leaves it at zero.
    """

    __slots__ = ("data", "motion", "tick")

    def __init__(self, data: bytes) -> None:
        """`data` must satisfy `LOW_STATE.matches`."""
        self.data = data
        with np.errstate(invalid="ignore"):  # widening a signalling NaN warns
            self.motion: Array = np.frombuffer(data, "<f4")[MOTION_SLOTS].astype(np.float64)
        self.tick = int.from_bytes(data[TICK_BYTES], "little")

    @property
    def quaternion(self) -> Array:
        """(4,) wxyz, base to world."""
        return self.motion[QUATERNION]

    @property
    def gyro(self) -> Array:
        """(3,) rad/s, base frame."""
        return self.motion[GYRO]

    @property
    def accelerometer(self) -> Array:
        """(3,) specific force at the IMU, m/s^2, base frame: +9.81 on z at rest."""
        return self.motion[ACCELEROMETER]

    @property
    def q(self) -> Array:
        """(12,) rad."""
        return self.motion[JOINT_Q]

    @property
    def dq(self) -> Array:
        """(12,) rad/s."""
        return self.motion[JOINT_DQ]

    @property
    def tau(self) -> Array:
        """(12,) N m, as the motors estimate it."""
        return self.motion[JOINT_TAU]

    @property
    def foot_force(self) -> NDArray[np.int16]:
        """(4,) uncalibrated counts."""
        return np.frombuffer(self.data, "<i2", 4, _FOOT_FORCE)

    @property
    def motor_errors(self) -> tuple[int, ...]:
        """Each motor's error flags."""
        flags: tuple[int, ...] = _MOTOR_ERRORS(memoryview(self.data).cast("I"))
        return flags

    @property
    def board_flags(self) -> int:
        return self.data[_BOARD_FLAGS]

    @property
    def remote(self) -> Remote | None:
        return decode_remote(self.data[_REMOTE : _REMOTE + len(ABSENT)])

    def struct(self) -> np.void:
        """Every field under Unitree's names, for the slow signals: heat, errors, battery."""
        struct: np.void = LOW_STATE.to_structs(self.data)[0]
        return struct


def ticks_between(earlier: int, later: int) -> int:
    """Milliseconds from one tick to another across a wrap; negative if time ran backwards."""
    return (later - earlier + TICK_MODULUS // 2) % TICK_MODULUS - TICK_MODULUS // 2
