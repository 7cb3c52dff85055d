"""The virtual Go2 of a real-time run, which also reports the truth and injects its faults."""

from contextlib import ExitStack

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC
from surefoot.deploy.operator.manual import GamepadReader
from surefoot.deploy.processes import realtime
from surefoot.deploy.processes.realtime import realtime_link
from surefoot.deploy.processes.session import Session
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.remote import Remote
from surefoot.safety.timing import Heartbeat
from surefoot.sim2real.injection import FaultSchedule
from surefoot.sim2real.robot.faults import ROBOT_FAULTS, inject
from surefoot.sim2real.robot.mapper import mapper_for
from surefoot.sim2real.robot.serving import Handset, serve_robot
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials import channels
from surefoot.trials.records import TRUTH_PERIOD

BINDS_KERNELS = True
ABANDONED_AFTER = 3.0  # s without launcher or guard
_FOREIGN_COMMAND = encode_command(position_command(STANDING_POSE, 0.0, 1.0))


def run(session: Session, argument: tuple[SimConfig, bool]) -> None:
    config, show = argument
    exchange, latch = session.exchange, session.latch
    injected, guard_alive = FaultSchedule(session.mission.config.faults), Heartbeat(ABANDONED_AFTER)
    with ExitStack() as stack:
        robot = stack.enter_context(VirtualGo2(config))
        viewer = None
        if show:
            from surefoot.sim2real.viewing import Viewer

            viewer = Viewer(robot)
            stack.callback(viewer.close)
        link = stack.enter_context(realtime_link(session.network, realtime.VIRTUAL_ROBOT))
        intruder = link.writer(LOWCMD_TOPIC)
        gamepad = GamepadReader(exchange.bus[channels.GAMEPAD])
        hands = Handset(robot, lambda: gamepad.step(exchange.now())[0] or Remote())
        mapper = mapper_for(session.mission, robot)
        session.await_start()
        next_report = 0.0
        for _ in serve_robot(robot, link):
            if robot.time < next_report:
                continue
            next_report = robot.time + TRUTH_PERIOD - 1e-6
            now = exchange.now()
            exchange.publish(channels.TRUTH, truth := robot.truth()._replace(time=now))
            if mapper and "outside-lost" not in injected.begun and (sample := mapper.step(truth)):
                exchange.publish(channels.OUTSIDE, sample)
            guard_seq, guard = exchange.bus[channels.GUARD].latest()
            for name in injected.due(guard, now):
                if name in ROBOT_FAULTS:
                    inject(robot, name)
            if "second-writer" in injected.begun:
                intruder.write(_FOREIGN_COMMAND)
            hands.sync()
            if viewer:
                viewer.sync()
            if latch.ended or (guard_alive.lost(guard_seq, TRUTH_PERIOD) and session.orphaned):
                return
