"""The process behind `StockController`: the SDK's own servers, and a writer of motor commands."""

import threading
from collections.abc import Callable
from functools import partial

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC
from surefoot.deploy.link.helper import enter_helper
from surefoot.deploy.link.sdk import join_with_sdk
from surefoot.go2.command import encode_command
from surefoot.go2.state import RobotState
from surefoot.sim2real.robot.stock_behaviour import Reply, StockBehaviour, StockFault


def main() -> None:
    stock, lock = StockBehaviour(), threading.Lock()

    def inject(name: str) -> None:
        with lock:
            stock.inject(StockFault(name))

    def answer(call: Callable[[str], Reply], parameter: str) -> Reply:
        with lock:
            reply = call(parameter)
        if reply is None:
            threading.Event().wait()  # the SDK's server answers whenever its handler returns
        return reply

    network, _, parent = enter_helper(inject)
    link = join_with_sdk(network)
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
    print("ready", file=parent, flush=True)
    while True:
        if data := states.take(1.0):
            state = RobotState(data)
            with lock:
                command = stock.step(state.q, state.tick / 1000)
            if command is not None:
                commands.write(encode_command(command))


if __name__ == "__main__":
    main()
