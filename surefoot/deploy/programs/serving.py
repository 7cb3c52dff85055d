"""What the processes that serve programs share: the robot does not depend on them."""

import signal
import time
from collections.abc import Callable

from surefoot.deploy.processes.session import Session
from surefoot.deploy.processes.signals import ALARMS
from surefoot.deploy.programs.inlet import Inlet


def serve_programs(session: Session, inlet: Inlet, step: Callable[[], None]) -> None:
    """Repeat `step` from the guard's first tick to the run's end. A failure stops nothing."""
    for number in ALARMS:
        signal.signal(number, signal.SIG_DFL)
    session.await_start()
    try:
        while not (session.latch.ended or session.orphaned):
            step() if inlet.newest() else time.sleep(0.01)
    except Exception as error:
        session.report(error, "The server of programs")
