"""Time the decoding of LowState and the making of LowCmd, beside unitree_sdk2py.

    python -m benchmarks.wire

The SDK is used as its examples use it: one LowCmd refilled in place, and its compiled CRC. Both
sides start from the same bytes or numbers, and must give the same result.
"""

import json
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

from surefoot.deploy.link.sdk import load_sdk
from surefoot.go2.command import encode_command
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import RobotState

ROUNDS, ROUND_S = 15, 0.02


def sdk_command_filler() -> Callable[[list[list[float]]], Any]:
    """A function that puts 12 rows of q, dq, tau, kp, kd, and their CRC, into the SDK's LowCmd."""
    from unitree_sdk2py.idl.default import unitree_go_msg_dds__LowCmd_
    from unitree_sdk2py.utils.crc import CRC

    message, crc = unitree_go_msg_dds__LowCmd_(), CRC()
    message.head, message.level_flag = [0xFE, 0xEF], 0xFF
    for motor in message.motor_cmd:
        motor.mode = 1

    def fill(rows: list[list[float]]) -> Any:
        for motor, row in zip(message.motor_cmd, rows, strict=False):
            motor.q, motor.dq, motor.tau, motor.kp, motor.kd = row
        message.crc = crc.Crc(message)
        return message

    return fill


def compare(ours: Callable[[], object], sdk: Callable[[], object]) -> dict[str, float]:
    """Median microseconds of CPU time per call, over alternating rounds."""
    timers = [timeit.Timer(work, timer=time.thread_time) for work in (ours, sdk)]
    counts = [max(round(ROUND_S * 20 / timer.timeit(20)), 1) for timer in timers]
    rounds = [
        [timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    ours_us, sdk_us = (1e6 * np.median(rounds, axis=0)).tolist()
    return {"ours_us": ours_us, "sdk_us": sdk_us, "speedup": sdk_us / ours_us}


def measure() -> dict[str, dict[str, float]]:
    load_sdk()
    from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowState_

    random = np.random.default_rng(0)
    state = LOW_STATE.blank()
    for field in ("q", "dq", "tau_est"):
        state["motor_state"][field] = random.normal(size=20)
    data = LOW_STATE.to_wire(state)
    command = random.normal(size=(5, 12))
    rows, fill = command.T.tolist(), sdk_command_filler()

    def decode() -> tuple[RobotState, np.void]:
        # The guard decodes the slow signals less often, but the SDK always decodes every field.
        decoded = RobotState(data)
        return decoded, decoded.struct()

    theirs = LowState_.deserialize(data)
    assert RobotState(data).q.tolist() == [motor.q for motor in theirs.motor_state[:12]]
    assert encode_command(command) == fill(rows).serialize()
    return {
        "decode_state": compare(lambda: RobotState(data), lambda: LowState_.deserialize(data)),
        "decode_every_field": compare(decode, lambda: LowState_.deserialize(data)),
        "encode_command": compare(lambda: encode_command(command), lambda: fill(rows).serialize()),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
