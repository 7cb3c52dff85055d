"""`--ros` in real time. It keeps ordinary priority, so that no flood can delay a control loop."""

import gc

from surefoot.deploy.drivers import RosNetwork
from surefoot.deploy.processes.session import Session
from surefoot.deploy.programs.inlet import Inlet
from surefoot.deploy.programs.serving import serve_programs
from surefoot.deploy.ros.bridge import Bridge
from surefoot.deploy.ros.node import Node
from surefoot.trials import channels


def run(session: Session, network: RosNetwork) -> None:
    inlet = Inlet(channels.ROS, session.mission, session.exchange, session.latch.raise_alarm)
    with Node(network) as node:
        bridge = Bridge(node, inlet)
        gc.freeze()
        serve_programs(session, inlet, bridge.step)
