"""The process behind `StockController`: the SDK's own servers, and a writer of motor commands."""

import threading
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC
from surefoot.deploy.link.sdk import join_with_sdk
from surefoot.deploy.processes.child import exit_with_parent
from surefoot.go2.command import encode_command
from surefoot.go2.state import RobotState
from surefoot.sim2real.stock_controller import LIE_DOWN, Reply, StockBehaviour, StockFault


def main(connection: Connection) -> None:
    exit_with_parent(connection)
    stock, lock = StockBehaviour(), threading.Lock()

    def take_messages() -> None:
        while message := connection.recv():
            with lock:
                stock.stand_down("") if message == LIE_DOWN else stock.inject(StockFault(message))

    def answer(call: Callable[[str], Reply], parameter: str) -> Reply:
        with lock:
            reply = call(parameter)
        if reply is None:
            threading.Event().wait()  # the SDK's server answers whenever its handler returns
        return reply

    link = join_with_sdk(connection.recv())
    threading.Thread(target=take_messages, daemon=True).start()
    from unitree_sdk2py.rpc.server import Server

    services: dict[str, dict[int, Callable[[str], Reply]]] = {
        "motion_switcher": {
            1001: stock.check_mode,
            1002: stock.select_mode,
            1003: stock.release_mode,
        },
        "sport": {1005: stock.stand_down},
    }
    for name, calls in services.items():
        server = Server(name)
        for api_id, call in calls.items():
            server._RegistHandler(api_id, partial(answer, call), False)
        server.Start()

    states, commands = link.reader(LOWSTATE_TOPIC), link.writer(LOWCMD_TOPIC)
    connection.send(None)
    while True:
        if data := states.take(1.0):
            state = RobotState(data)
            with lock:
                command = stock.step(state.q, state.tick / 1000)
            if command is not None:
                commands.write(encode_command(command))
