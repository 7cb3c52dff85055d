"""Motor commands and their LowCmd bytes."""

from operator import itemgetter

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.layout import LOW_CMD, Checksum

# A motor command is a (5, 12) array with these rows.
# Each motor applies TAU + KP * (Q - q) + KD * (DQ - dq).
Q, DQ, TAU, KP, KD = range(5)
MotorCommand = Array

_SLOTS = np.array([LOW_CMD.slots("motor_cmd", f)[:12] for f in ("q", "dq", "tau", "kp", "kd")])
_MODES = itemgetter(*LOW_CMD.slots("motor_cmd", "mode")[:12].tolist())
_ACTIVE = 1  # motor mode; 0 is passive
_ALL_ACTIVE = (_ACTIVE,) * 12
_FLOAT32 = np.dtype("<f4")
_CHECKSUM = Checksum(LOW_CMD)


def _template() -> bytes:
    # All else stays zero: other values of bms_cmd.off and gpio cut the power.
    message = LOW_CMD.blank()
    message["head"] = 0xFE, 0xEF
    message["level_flag"] = 0xFF
    message["motor_cmd"]["mode"] = _ACTIVE
    return LOW_CMD.to_wire(message)


_TEMPLATE = _template()


def position_command(q: Array | float, kp: Array | float, kd: Array | float) -> MotorCommand:
    """Hold the joints at `q` with no feed-forward speed or torque."""
    command = np.zeros((5, 12))
    command[Q], command[KP], command[KD] = q, kp, kd
    return command


def encode_command(command: MotorCommand) -> bytes:
    """The LowCmd message that applies `command`."""
    message = bytearray(_TEMPLATE)
    np.frombuffer(message, _FLOAT32)[_SLOTS] = command
    message[-4:] = _CHECKSUM.of(message)
    return bytes(message)


def decode_command(data: bytes) -> MotorCommand | None:
    """What a LowCmd asks of the motors, zero for passive ones. None if it is corrupt."""
    if not LOW_CMD.matches(data) or _CHECKSUM.of(data) != data[-4:]:
        return None
    command = np.frombuffer(data, _FLOAT32).take(_SLOTS).astype(float)
    if (modes := _MODES(data)) != _ALL_ACTIVE:
        command[:, np.not_equal(modes, _ACTIVE)] = 0.0
    return command


def only_damps(data: bytes) -> bool:
    """Whether a LowCmd has every motor brake, and none drive."""
    command = decode_command(data)
    return command is not None and command[KD].min() > 0 and not command[[DQ, TAU, KP]].any()
