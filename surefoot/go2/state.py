"""What the robot reports, decoded from LowState bytes."""

import contextvars
import struct

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.remote import Remote, decode_remote

PERIOD = 0.002  # s between LowState messages
TICK_MODULUS = 2**32  # `tick` counts milliseconds and wraps
_HALF_WAY = TICK_MODULUS // 2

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
_CHARGE, _STATUS = (int(LOW_STATE.slots("bms_state", field)) for field in ("soc", "status"))
REMOTE_BYTES = slice(*(LOW_STATE.slots("wireless_remote")[[0, -1]] + [0, 1]).tolist())
_TICK = struct.Struct(f"<{TICK_BYTES.start}xI")
_FLOAT32, _FLOAT64, _INT16 = np.dtype("<f4"), np.dtype(float), np.dtype("<i2")
with np.errstate(invalid="ignore"):  # widening a signalling NaN warns
    _QUIETLY = contextvars.copy_context()  # cheaper than entering that state for each message


def _of_each_motor(code: str, slots: NDArray[np.intp]) -> struct.Struct:
    size = struct.calcsize(f"<{code}")
    gaps = size * (np.diff(slots[:12], prepend=-1) - 1)
    return struct.Struct("<" + "".join(f"{gap}x{code}" for gap in gaps))


_ERRORS = _of_each_motor("I", LOW_STATE.slots("motor_state", "reserve")[:, 0])
_LOST = _of_each_motor("I", LOW_STATE.slots("motor_state", "lost"))
_TEMPERATURES = _of_each_motor("b", LOW_STATE.slots("motor_state", "temperature"))


class RobotState:
    """One LowState. Values are as received, so they may be non-finite or impossible.

    The message's CRC is not checked: Unitree's Python simulator leaves it at zero.
    """

    __slots__ = ("data", "motion", "tick")

    def __init__(self, data: bytes) -> None:
        """`data` must satisfy `LOW_STATE.matches`."""
        self.data = data
        narrow = np.frombuffer(data, _FLOAT32).take(MOTION_SLOTS)
        self.motion: Array = _QUIETLY.copy().run(narrow.astype, _FLOAT64)
        self.tick: int = _TICK.unpack_from(data)[0]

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
        return np.frombuffer(self.data, _INT16, 4, _FOOT_FORCE)

    @property
    def motor_errors(self) -> tuple[int, ...]:
        """Each motor's error flags."""
        return _ERRORS.unpack_from(self.data)

    @property
    def motor_temperatures(self) -> tuple[int, ...]:
        """Degrees Celsius."""
        return _TEMPERATURES.unpack_from(self.data)

    @property
    def packets_lost(self) -> tuple[int, ...]:
        """Each motor's count, which wraps as the tick does."""
        return _LOST.unpack_from(self.data)

    @property
    def battery(self) -> tuple[int, int]:
        """Its charge in percent, and its status."""
        return self.data[_CHARGE], self.data[_STATUS]

    @property
    def board_flags(self) -> int:
        return self.data[_BOARD_FLAGS]

    @property
    def remote(self) -> Remote | None:
        return decode_remote(self.data[REMOTE_BYTES])

    def struct(self) -> np.void:
        """Every field under Unitree's names, those above included."""
        fields: np.void = LOW_STATE.to_structs(self.data)[0]
        return fields


def ticks_between(earlier: int, later: int) -> int:
    """Milliseconds from one tick to another across a wrap; negative if time ran backwards."""
    return (later - earlier + _HALF_WAY) % TICK_MODULUS - _HALF_WAY
