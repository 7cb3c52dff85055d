"""Programs on Unitree's unmodified SDK and cyclonedds 0.10.2: `old_sdk ROLE DOMAIN INTERFACE`.

They run in .venv-peer and import nothing of Surefoot.
"""

import json
import sys
import time
from importlib.metadata import version

from unitree_sdk2py.core.channel import (
    ChannelFactoryInitialize,
    ChannelPublisher,
    ChannelSubscriber,
)
from unitree_sdk2py.idl.default import unitree_go_msg_dds__LowCmd_, unitree_go_msg_dds__LowState_
from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowCmd_, LowState_
from unitree_sdk2py.rpc.server import Server
from unitree_sdk2py.utils.crc import CRC

FOLDED, STANDING = [0.0, 1.36, -2.65] * 4, [0.0, 0.67, -1.3] * 4


def stand():
    """Stand the robot up on its own clock, then report its last state."""
    publisher = ChannelPublisher("rt/lowcmd", LowCmd_)
    subscriber = ChannelSubscriber("rt/lowstate", LowState_)
    publisher.Init()
    subscriber.Init()
    command = unitree_go_msg_dds__LowCmd_()
    command.head, command.level_flag = [0xFE, 0xEF], 0xFF
    first = state = subscriber.Read(20)
    while (seconds := (state.tick - first.tick) / 1000) < 2.0:
        fold, rise = min(seconds / 0.5, 1.0), min(max(seconds - 0.5, 0.0), 1.0)
        for index, motor in enumerate(command.motor_cmd[:12]):
            motor.mode, motor.kp, motor.kd = 1, 60.0, 5.0
            folding = (1 - fold) * first.motor_state[index].q + fold * FOLDED[index]
            motor.q = (1 - rise) * folding + rise * STANDING[index]
        command.crc = CRC().Crc(command)
        publisher.Write(command)
        time.sleep(0.01)
        state = subscriber.Read(20)
    report = {
        "error": max(abs(motor.q - q) for motor, q in zip(state.motor_state, STANDING)),  # noqa: B905
        "foot_force": state.foot_force,
        "crc_agrees": state.crc == CRC().Crc(state),
    }
    print(json.dumps(report))


def robot():
    """A lying robot with a mode to release. Each valid command's targets become its joints."""
    mode = {"form": "0", "name": "ai"}
    services = {
        "motion_switcher": {
            1001: lambda _: (0, json.dumps(mode)),
            1002: lambda parameter: (0, json.dumps(mode.update(json.loads(parameter)))),
            1003: lambda _: (0, json.dumps(mode.update(name=""))),
        },
        "sport": {1005: lambda _: (0, "")},
    }
    for name, calls in services.items():
        server = Server(name)
        for api_id, call in calls.items():
            server._RegistHandler(api_id, call, False)
        server.Start()

    state = unitree_go_msg_dds__LowState_()

    def move(angles):
        for motor, q in zip(state.motor_state, angles):  # noqa: B905
            motor.q = q

    def obey(command):
        if command.crc == CRC().Crc(command):
            move([motor.q for motor in command.motor_cmd])

    move(FOLDED)
    publisher = ChannelPublisher("rt/lowstate", LowState_)
    subscriber = ChannelSubscriber("rt/lowcmd", LowCmd_)
    publisher.Init()
    subscriber.Init(obey, 10)
    while True:
        state.tick += 20
        publisher.Write(state)
        time.sleep(0.02)


assert version("cyclonedds") == "0.10.2"
role, domain, interface = sys.argv[1:]
ChannelFactoryInitialize(int(domain), interface)
{"stand": stand, "robot": robot}[role]()
