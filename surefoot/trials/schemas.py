"""Each channel's ROS 2 message definition: written from its fields, and parsed back into them."""

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from surefoot.go2.layout import LOW_CMD, LOW_STATE, Fields
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import Mode, Request
from surefoot.trials.channels import LOWCMD, LOWSTATE, RECORD_TYPES, codecs
from surefoot.trials.header import Header

SEPARATOR = "=" * 80 + "\nMSG: "  # comes before the definition of each nested type
_PRIMITIVES = {
    "bool",
    *("int8", "int16", "int32", "int64"),
    *("uint8", "uint16", "uint32", "uint64"),
    *("float32", "float64"),
}  # ROS 2 and numpy spell these alike
_UNITREE_TYPES = {
    "imu_state": "unitree_go/IMUState",
    "motor_state": "unitree_go/MotorState",
    "bms_state": "unitree_go/BmsState",
    "motor_cmd": "unitree_go/MotorCmd",
    "bms_cmd": "unitree_go/BmsCmd",
}
# Listed as constants before their field, so that other tools can name the numbers.
_ENUMS: dict[str, type[IntEnum]] = {
    "mode": Mode,
    "response": Response,
    "stop_reason": Fault,
    "request": Request,
}
_FIELD = re.compile(r"^([\w/]+)(?:\[(\d+)\])? (\w+)$", re.MULTILINE)


class Schema(NamedTuple):
    """A message type."""

    name: str
    definition: str
    defaults: Mapping[str, Any] = {}  # by field, for logs made before the field was

    def fields(self) -> Fields:
        """The message as numpy fields. Raises KeyError on a type of no fixed size."""
        top, *nested = self.definition.split(SEPARATOR)
        bodies = dict(text.split("\n", 1) for text in nested)

        def parse(body: str) -> Fields:
            return [
                (name, kind if kind in _PRIMITIVES else parse(bodies[kind]), int(n) if n else ())
                for kind, n, name in _FIELD.findall(body)
            ]

        return parse(top)


def schemas(header: Header) -> dict[str, Schema]:
    """This release's schema of each topic that carries signals."""
    records = codecs(header.observation_size, header.action_size, header.outside_size)
    wire: dict[str, Schema] = {
        LOWSTATE: Schema("unitree_go/msg/LowState", _define(LOW_STATE.struct, {})),
        LOWCMD: Schema("unitree_go/msg/LowCmd", _define(LOW_CMD.struct, {})),
    }
    return wire | {
        topic: Schema(
            f"surefoot/msg/{record.__name__}",
            _define(records[topic].dtype, _ENUMS),
            record._field_defaults,
        )
        for topic, record in RECORD_TYPES.items()
    }


def _define(dtype: np.dtype[Any], enums: dict[str, type[IntEnum]]) -> str:
    body, nested = "", ""
    for name in dtype.names or ():
        field = dtype[name]
        kind = field.base.name
        if field.base.names:
            kind = _UNITREE_TYPES[name]
            nested += f"{SEPARATOR}{kind}\n{_define(field.base, enums)}"
        for member in enums.get(name, ()):
            body += f"{kind} {name.upper()}_{member.name}={member.value}\n"
        body += f"{kind}[{field.shape[0]}] {name}\n" if field.shape else f"{kind} {name}\n"
    return body + nested
