"""Time a state's way to its command over DDS on loopback, beside two loops on unitree_sdk2py.

    python -m benchmarks.round_trip

This process is the robot. It sends numbered states at 500 Hz, and times each until a command
arrives that was made from it or from a later one. A responder, in a process of its own, decodes
the state and commands all twelve joints to where they are:

    ours          waits for a state and answers it, as the guard does
    sdk_loop      the SDK's example: a subscriber keeps the last state, a 500 Hz thread writes
    sdk_callback  the quickest that the SDK allows: it writes from an unqueued callback

All use the same Cyclone DDS and configuration, and real-time priority where that is permitted.
"""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks.wire import sdk_command_filler
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.link.sdk import join_with_sdk
from surefoot.go2.command import Q, decode_command, encode_command, position_command
from surefoot.go2.layout import LOW_STATE
from surefoot.go2.state import PERIOD, RobotState

RESPONDERS = ("ours", "sdk_loop", "sdk_callback")
ROUNDS, STATES, WARM_UP = 4, 1000, 200
# The robot's clock is not the computer's. Equal periods would fix the SDK timer's phase by luck.
ROBOT_PERIOD = 1.003 * PERIOD


def raise_priority() -> None:
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))


def respond(name: str, network: Network) -> None:
    raise_priority()
    with Link(network) if name == "ours" else join_with_sdk(network) as link:
        if name != "ours":
            return respond_with_sdk(timed=name == "sdk_loop")
        states, commands = link.reader(LOWSTATE_TOPIC), link.writer(LOWCMD_TOPIC)
        while True:
            if data := states.take(1.0):
                commands.write(encode_command(position_command(RobotState(data).q, 25.0, 0.5)))


def respond_with_sdk(timed: bool) -> None:
    from unitree_sdk2py.core.channel import ChannelPublisher, ChannelSubscriber
    from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowCmd_, LowState_
    from unitree_sdk2py.utils.thread import RecurrentThread

    fill, latest = sdk_command_filler(), {}
    publisher = ChannelPublisher(LOWCMD_TOPIC, LowCmd_)
    subscriber = ChannelSubscriber(LOWSTATE_TOPIC, LowState_)
    publisher.Init()

    def answer(state: Any) -> None:
        publisher.Write(fill([[m.q, 0.0, 0.0, 25.0, 0.5] for m in state.motor_state[:12]]))

    if timed:
        subscriber.Init(lambda state: latest.update(state=state), 10)
        RecurrentThread(PERIOD, lambda: latest and answer(latest["state"])).Start()
    else:
        subscriber.Init(answer)
    threading.Event().wait()


def play_robot(network: Network) -> list[float]:
    """Seconds from each state to its command."""
    state = LOW_STATE.blank()
    messages = []
    for number in range(WARM_UP + STATES + 100):  # the spare ones flush out late answers
        state["motor_state"]["q"] = number
        messages.append(LOW_STATE.to_wire(state))
    raise_priority()
    with Link(network) as link:
        states, commands = link.writer(LOWSTATE_TOPIC), link.reader(LOWCMD_TOPIC)
        for _ in range(300):
            states.write(messages[0])
            if commands.take(0.1):
                break
        sent: list[float] = []
        delays: list[float] = []
        deadline = time.monotonic()
        for message in messages:
            sent.append(time.monotonic())
            states.write(message)
            deadline = max(deadline + ROBOT_PERIOD, sent[-1] + ROBOT_PERIOD / 2)
            while data := commands.take(deadline - time.monotonic()):
                now, command = time.monotonic(), decode_command(data)
                assert command is not None
                delays += [now - at for at in sent[len(delays) : int(command[Q, 0]) + 1]]
    assert len(delays) >= WARM_UP + STATES, "the responder fell behind"
    return delays[WARM_UP : WARM_UP + STATES]


def measure() -> dict[str, dict[str, float]]:
    """Microseconds for each responder, and how many times lower ours is than each of the SDK's."""
    delays: dict[str, list[float]] = {name: [] for name in RESPONDERS}
    for name in RESPONDERS * ROUNDS:
        with free_domain() as domain, ThreadPoolExecutor(1) as robot:
            network = Network.loopback(domain)
            responder = get_context("spawn").Process(target=respond, args=(name, network))
            responder.start()
            try:
                delays[name] += robot.submit(play_robot, network).result()
            finally:
                responder.kill()
                responder.join()
    rows = {}
    for label, percentile in (("median", 50), ("p99", 99)):
        us = {name: 1e6 * float(np.percentile(delays[name], percentile)) for name in RESPONDERS}
        rows[label] = {f"{name}_us": us[name] for name in RESPONDERS} | {
            "speedup": us["sdk_loop"] / us["ours"],
            "speedup_over_callback": us["sdk_callback"] / us["ours"],
        }
    return rows


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
