"""What the robot writes into a LowState: its sensors' readings, and its heat and battery."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.joints import LEGS, MAX_TORQUE
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.rotations import tilted
from surefoot.go2.state import (
    ACCELEROMETER,
    GYRO,
    JOINT_DQ,
    JOINT_Q,
    JOINT_TAU,
    MOTION_SLOTS,
    PERIOD,
    TICK_MODULUS,
)
from surefoot.kernels import bind
from surefoot.sim2real.physics.interface import FOOT_FORCE
from surefoot.sim2real.robot.actuator import motor_power
from surefoot.sim2real.sim_config import SensorConfig

_MOTION, _TORQUE, _FEET = len(MOTION_SLOTS), JOINT_TAU.start, FOOT_FORCE.start
FEET = slice(_MOTION, _MOTION + 4)
_Q, _DQ = JOINT_Q.start, JOINT_DQ.start
_RPY_SLOTS = LOW_STATE.slots("imu_state", "rpy")
_FOOT_SLOTS = LOW_STATE.slots("foot_force")
_TICK_SLOT = int(LOW_STATE.slots("tick"))
_FULL_SCALE = 4095  # counts of a foot sensor
_DEAD_READING = 86, 105  # counts at which the dead sensors of real robots stick
_BLOCK = 500  # samples of noise drawn at once

_AMBIENT = 28.0  # degrees Celsius
_STALL_RISE = 400.0  # degrees above ambient at which full torque would settle
_COOLING_TIME = 400.0  # s
_ELECTRONICS = 35.0  # W
_CAPACITY = 230.0 * 3600  # J: the standard pack, 8 A h at 28.8 V
_CELLS = 8
_CELL_EMPTY, _CELL_FULL = 3.2, 4.15  # V
_RESISTANCE = 0.08  # ohm, of the pack
_DISCHARGING = 8  # BmsState.status

_TEMPERATURE = LOW_STATE.slots("motor_state", "temperature")[:12]
_CHARGE = int(LOW_STATE.slots("bms_state", "soc"))
_CURRENT = int(LOW_STATE.slots("bms_state", "current"))
_CELL_VOLTAGE = LOW_STATE.slots("bms_state", "cell_vol")[:_CELLS]
_VOLTS, _AMPERES = int(LOW_STATE.slots("power_v")), int(LOW_STATE.slots("power_a"))


class SensorErrors(NamedTuple):
    """How one robot's sensors err: reading = scale * truth + bias + deviation * noise.

    Each has an entry for every value of `RobotState.motion`, and then one for each of the `FEET`.
    """

    scale: Array
    bias: Array
    deviation: Array
    tilt: Array  # w, x, y of the quaternion by which the IMU is mounted askew
    noise: np.random.Generator

    @property
    def joint_zeros(self) -> Array:
        return self.bias[JOINT_Q]

    @classmethod
    def of(cls, config: SensorConfig, seed: int) -> Self:
        random = np.random.default_rng([seed, 2])
        scale, (deviation, bias) = np.ones(FEET.stop), np.zeros((2, FEET.stop))
        scale[ACCELEROMETER] = config.accelerometer_scale
        deviation[GYRO] = config.gyro_noise
        deviation[ACCELEROMETER] = config.accelerometer_noise
        deviation[JOINT_Q] = config.joint_position_noise
        deviation[JOINT_DQ] = config.joint_speed_noise
        deviation[JOINT_TAU] = config.torque_noise
        bias[GYRO] = config.gyro_bias * random.choice([-1, 1], 3)
        bias[ACCELEROMETER] = config.accelerometer_bias * random.choice([-1, 1], 3)

        foot_gain = 1 + config.foot_force_gain * random.uniform(-1, 1, 4)
        scale[FEET] = config.foot_force_scale * foot_gain
        deviation[FEET] = config.foot_force_noise * scale[FEET]
        bias[FEET] = config.foot_force_offset * random.uniform(0.4, 1, 4)

        bearing, half = random.uniform(0, math.tau), config.tilt_offset / 2
        axis = math.sin(half) * np.array([math.cos(bearing), math.sin(bearing)])

        defects = np.random.default_rng([seed, 4])
        drawn = config.joint_zero_error * defects.uniform(-1, 1, 12)
        bias[JOINT_Q] = config.joint_zeros or drawn
        for foot in (_MOTION + LEGS.index(leg) for leg in config.dead_feet):
            scale[foot] = deviation[foot] = 0.0
            bias[foot] = defects.uniform(*_DEAD_READING)
        return cls(scale, bias, deviation, np.array([math.cos(half), *axis]), random)


class Sensors:
    """The IMU, encoders and foot sensors.

    They read `readings` and `torque`, and write into `message`, a LowState's wire bytes.
    """

    def __init__(
        self, config: SensorConfig, seed: int, readings: Array, torque: Array, message: bytearray
    ) -> None:
        errors = SensorErrors.of(config, seed)
        self._scale, self._bias, self._deviation, self._tilt, self._random = errors
        self.joint_zeros = errors.joint_zeros
        self._errors, self._ages = np.zeros((_BLOCK, FEET.stop)), np.zeros((_BLOCK, 12))
        self._unused = 0  # rows of those
        self._oldest = config.joint_position_age
        self._yaw, self._yaw_step = 0.0, config.yaw_drifts * self._bias[GYRO][2] * PERIOD  # rad
        views = (np.frombuffer(message, kind) for kind in (np.float32, np.int16, np.uint32))
        self._write = bind(
            _write, *views, readings, torque, self._errors, self._ages, self._tilt, self._scale
        )

    def write(self, tick: int) -> None:
        if not self._unused:
            noise = self._random.standard_normal(self._errors.shape)
            self._errors[...], self._unused = self._bias + self._deviation * noise, _BLOCK
            if self._oldest:
                self._ages[...] = self._random.uniform(0, self._oldest, self._ages.shape)
        self._unused -= 1
        self._yaw += self._yaw_step
        self._write(self._unused, self._yaw, tick % TICK_MODULUS)


def _write(
    floats: NDArray[np.float32],
    shorts: NDArray[np.int16],
    words: NDArray[np.uint32],
    readings: Array,
    torque: Array,
    error_rows: Array,
    ages: Array,
    tilt: Array,
    scale: Array,
    row: int,
    yaw: float,
    tick: int,
) -> None:
    """The first three are views of the one message."""
    errors = error_rows[row]
    for joint in range(12):
        errors[_Q + joint] -= readings[_DQ + joint] * ages[row, joint]
    # The reported orientation is (drift about the vertical) (truth) (tilt of the mounting).
    cos, sin = math.cos(yaw / 2), math.sin(yaw / 2)
    a, b = cos * readings[0] - sin * readings[3], cos * readings[1] - sin * readings[2]
    c, d = cos * readings[2] + sin * readings[1], cos * readings[3] + sin * readings[0]
    w, x, y, z = tilted((a, b, c, d), tilt)
    for index, value in enumerate((w, x, y, z)):
        floats[MOTION_SLOTS[index]] = value
    floats[_RPY_SLOTS[0]] = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
    floats[_RPY_SLOTS[1]] = math.asin(min(max(2 * (w * y - x * z), -1.0), 1.0))
    floats[_RPY_SLOTS[2]] = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    for index in range(4, _MOTION):
        value = readings[index] if index < _TORQUE else torque[index - _TORQUE]
        floats[MOTION_SLOTS[index]] = scale[index] * value + errors[index]
    for foot in range(4):
        counts = scale[_MOTION + foot] * readings[_FEET + foot] + errors[_MOTION + foot]
        shorts[_FOOT_SLOTS[foot]] = round(min(max(counts, 0.0), _FULL_SCALE))
    words[_TICK_SLOT] = tick


def healthy_state() -> bytearray:
    """A LowState holding the fields that never change."""
    message = LOW_STATE.blank()
    message["head"] = 0xFE, 0xEF
    message["motor_state"]["mode"][:12] = 1
    message["imu_state"]["temperature"] = 50
    message["temperature_ntc1"] = message["temperature_ntc2"] = 40
    battery = message["bms_state"]
    battery["status"], battery["bq_ntc"], battery["mcu_ntc"] = _DISCHARGING, _AMBIENT, _AMBIENT
    return bytearray(LOW_STATE.to_wire(message))


class Vitals:
    """Motor temperatures and the battery. Plausible in shape and size; not fitted to a robot.

    It writes these slow fields into `message`, a LowState's wire bytes.
    """

    def __init__(self, charge: float, message: bytearray) -> None:
        self.temperature: Array = np.full(12, _AMBIENT)  # degrees Celsius
        self.charge = charge  # percent
        self._effort = np.zeros((2, 12))
        views = (
            np.frombuffer(message, kind) for kind in (np.uint8, np.uint16, np.int32, np.float32)
        )
        self._advance = bind(_advance, *views, self.temperature, self._effort)

    def advance(self, effort: Array, duration: float) -> None:
        """`effort` (2, 12) is each motor's mean squared torque and mean driving power."""
        self._effort[...] = effort
        self.charge = self._advance(self.charge, duration)


def _advance(
    octets: NDArray[np.uint8],
    shorts: NDArray[np.uint16],
    words: NDArray[np.int32],
    floats: NDArray[np.float32],
    temperature: Array,
    effort: Array,
    charge: float,
    duration: float,
) -> float:
    """The first four are views of the one message. Returns the charge that is left."""
    power = _ELECTRONICS
    for joint in range(12):
        load = effort[0, joint] / MAX_TORQUE[joint] ** 2
        settles_at = _AMBIENT + _STALL_RISE * load
        temperature[joint] += (settles_at - temperature[joint]) * (duration / _COOLING_TIME)
        octets[_TEMPERATURE[joint]] = min(temperature[joint] + 0.5, 127)
        power += motor_power(joint, effort[0, joint], effort[1, joint])
    charge = max(charge - 100 * power * duration / _CAPACITY, 0.0)

    unloaded = _CELLS * (_CELL_EMPTY + (_CELL_FULL - _CELL_EMPTY) * charge / 100)
    current = power / unloaded
    voltage = max(unloaded - _RESISTANCE * current, 0.0)
    octets[_CHARGE], words[_CURRENT] = round(charge), int(-1000 * current)
    for slot in _CELL_VOLTAGE:
        shorts[slot] = 1000 * voltage / _CELLS
    floats[_VOLTS], floats[_AMPERES] = voltage, current
    return charge
