"""Motor temperatures and the battery. Plausible in shape and size; not fitted to a robot."""

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.joints import MAX_TORQUE
from surefoot.go2.layout import LOW_STATE
from surefoot.kernels import bind

_AMBIENT = 28.0  # degrees Celsius
_STALL_RISE = 400.0  # degrees above ambient at which full torque would settle
_COOLING_TIME = 400.0  # s
_STALL_LOSS = 150.0  # W of heat in one motor at full torque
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
    """Writes the slow fields into `message`, a LowState's wire bytes."""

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
        power += _STALL_LOSS * load + effort[1, joint]
    charge = max(charge - 100 * power * duration / _CAPACITY, 0.0)

    unloaded = _CELLS * (_CELL_EMPTY + (_CELL_FULL - _CELL_EMPTY) * charge / 100)
    current = power / unloaded
    voltage = max(unloaded - _RESISTANCE * current, 0.0)
    octets[_CHARGE], words[_CURRENT] = round(charge), int(-1000 * current)
    for slot in _CELL_VOLTAGE:
        shorts[slot] = 1000 * voltage / _CELLS
    floats[_VOLTS], floats[_AMPERES] = voltage, current
    return charge
