"""The DDS types of LowCmd and LowState, and the check that they are the robot's.

A peer on Cyclone DDS 0.10.2, the robot's version, crashes when it is shown a type with `uint8`
where it has `octet`, even by a reader. So no domain is joined until the hashes agree.
"""

from typing import Any

import numpy as np
from cyclonedds.idl import annotations, make_idl_struct, types

from surefoot.deploy.link.network import has_cyclone_0_10
from surefoot.errors import SurefootError
from surefoot.go2.layout import LOW_CMD, LOW_STATE

LOWCMD_TOPIC, LOWSTATE_TOPIC = "rt/lowcmd", "rt/lowstate"

# Minimal XTypes hashes, from the headers of Unitree's C++ SDK.
ROBOT_HASHES = {
    "LowCmd_": "832876ceec9737d69f6ed62a3f63",
    "LowState_": "853a99e23d0daa1610b65c526b40",
    "Request_": "cba4dc965d393ada76b4de081925",
    "Response_": "48c997d379c3e18c530b5f8fe946",
}

# What is announced as IDL's octet.
byte = types.uint8 if has_cyclone_0_10() else types.byte

_PRIMITIVES = {
    "uint8": byte,
    "int8": byte,
    "uint16": types.uint16,
    "int16": types.int16,
    "uint32": types.uint32,
    "int32": types.int32,
    "float32": types.float32,
}
_NESTED = {
    "motor_cmd": "MotorCmd_",
    "bms_cmd": "BmsCmd_",
    "imu_state": "IMUState_",
    "motor_state": "MotorState_",
    "bms_state": "BmsState_",
}


def _idl_struct(name: str, struct: np.dtype[Any]) -> Any:
    """Derived from the layout that decodes the bytes, so the hash vouches for that too."""
    members = {}
    for field in struct.names or ():
        element, shape = struct[field].base, struct[field].shape
        kind = _idl_struct(_NESTED[field], element) if element.names else _PRIMITIVES[element.name]
        members[field] = types.array[kind, shape[0]] if shape else kind
    idl_type = make_idl_struct(name, f"unitree_go.msg.dds_.{name}", members)
    return annotations.final(annotations.autoid("sequential")(idl_type))


TOPIC_TYPES = {
    LOWCMD_TOPIC: _idl_struct("LowCmd_", LOW_CMD.struct),
    LOWSTATE_TOPIC: _idl_struct("LowState_", LOW_STATE.struct),
}


def require_robot_types(*idl_types: Any) -> None:
    """Raise unless each type would be announced exactly as the robot announces it."""
    for idl_type in idl_types:
        name = idl_type.__name__
        identifier = idl_type.__idl__.get_type_info().minimal.typeid_with_size.type_id
        announced = bytes(identifier.equivalence_hash).hex()
        if announced != ROBOT_HASHES[name]:
            raise SurefootError(
                f"DDS type {name} has hash {announced}, not the robot's {ROBOT_HASHES[name]}, "
                "and announcing it could crash the robot's software, so no network was joined. "
                "Reinstall Surefoot to restore its pinned cyclonedds and Unitree SDK."
            )
