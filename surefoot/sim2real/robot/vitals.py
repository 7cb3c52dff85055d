"""Motor temperatures and the battery. Plausible in shape and size; not fitted to a robot."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import MAX_TORQUE
from surefoot.go2.layout import LOW_STATE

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
_CHARGE = LOW_STATE.slots("bms_state", "soc")
_CURRENT = LOW_STATE.slots("bms_state", "current")
_CELL_VOLTAGE = LOW_STATE.slots("bms_state", "cell_vol")[:_CELLS]
_POWER = np.array([LOW_STATE.slots("power_v"), LOW_STATE.slots("power_a")])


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
        self._message = np.frombuffer(message, np.uint8)

    def advance(self, effort: Array, duration: float) -> None:
        """`effort` (2, 12) is each motor's mean squared torque and mean driving power."""
        load = effort[0] / MAX_TORQUE**2
        settles_at = _AMBIENT + _STALL_RISE * load
        self.temperature += (settles_at - self.temperature) * (duration / _COOLING_TIME)
        power = _ELECTRONICS + _STALL_LOSS * float(load.sum()) + float(effort[1].sum())
        self.charge = max(self.charge - 100 * power * duration / _CAPACITY, 0.0)

        unloaded = _CELLS * (_CELL_EMPTY + (_CELL_FULL - _CELL_EMPTY) * self.charge / 100)
        current = power / unloaded
        voltage = max(unloaded - _RESISTANCE * current, 0.0)
        message = self._message
        message[_TEMPERATURE] = np.minimum(self.temperature + 0.5, 127)
        message[_CHARGE] = round(self.charge)
        message.view("<i4")[_CURRENT] = -1000 * current
        message.view("<u2")[_CELL_VOLTAGE] = 1000 * voltage / _CELLS
        message.view("<f4")[_POWER] = voltage, current
