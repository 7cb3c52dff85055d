"""`--ros` in real time. It keeps ordinary priority, so that no flood can delay a control loop."""

import gc

from surefoot.deploy.processes.session import Session
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.deploy.programs.serving import serve_programs
from surefoot.deploy.ros.bridge import Bridge
from surefoot.deploy.ros.node import Node
from surefoot.deploy.ros.settings import RosSettings
from surefoot.trials import channels


def run(session: Session, settings: RosSettings) -> None:
    commands = CommandInput(
        channels.ROS, session.mission, session.exchange, session.latch.raise_alarm
    )
    with Node(settings) as node:
        bridge = Bridge(node, commands)
        gc.freeze()
        serve_programs(session, commands, bridge.step)
