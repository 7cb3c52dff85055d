"""`--listen` in real time."""

import time

from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.session import Session
from surefoot.deploy.programs.inlet import Inlet
from surefoot.deploy.programs.listener import Listener
from surefoot.deploy.programs.serving import serve_programs
from surefoot.trials import channels

REST = 3.0  # times its work, so that busy clients leave three quarters of a core to the log


def run(session: Session, _: object) -> None:
    inlet = Inlet(channels.CLIENT, session.mission, session.exchange, session.latch.raise_alarm)
    with Listener(inlet) as listener:
        realtime.go_realtime(realtime.LISTENER)
        serve_programs(session, inlet, lambda: time.sleep(REST * listener.serve(0.1)))
