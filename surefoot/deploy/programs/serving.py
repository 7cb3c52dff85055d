"""The processes that serve programs in real time. The robot does not depend on them."""

import signal
import time
from collections.abc import Callable

from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.session import ALARMS, Session
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.deploy.programs.listener import Listener
from surefoot.trials import channels


def serve_programs(session: Session, commands: CommandInput, step: Callable[[], None]) -> None:
    """Repeat `step` from the guard's first tick to the run's end. A failure stops nothing."""
    for number in ALARMS:
        signal.signal(number, signal.SIG_DFL)
    session.await_start()
    try:
        while not (session.latch.ended or session.orphaned):
            step() if commands.newest() else time.sleep(0.01)
    except Exception as error:
        session.report(error, "The server of programs")


REST = 3.0  # times its work, so that busy clients leave three quarters of a core to the log


def run(session: Session, _: object) -> None:
    """The process of `--listen`."""
    commands = CommandInput(
        channels.CLIENT, session.mission, session.exchange, session.latch.raise_alarm
    )
    with Listener(commands) as listener:
        realtime.go_realtime(realtime.LISTENER)
        serve_programs(session, commands, lambda: time.sleep(REST * listener.serve(0.1)))
