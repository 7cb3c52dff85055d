"""A virtual Go2 on a network, in real time."""

from collections.abc import Iterator

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
from surefoot.deploy.processes.realtime import Scheduler
from surefoot.go2.state import PERIOD
from surefoot.sim2real.virtual_go2 import VirtualGo2

# A real robot moves on while this host stalls, so missed steps are made up, without their
# messages. Past this many, simulated time is lost instead.
MOST_STEPS_MADE_UP = 10


def serve_robot(robot: VirtualGo2, link: Link) -> Iterator[None]:
    """Run the robot at 500 Hz for as long as the caller iterates: once per state."""
    commands, states = link.reader(LOWCMD_TOPIC), link.writer(LOWSTATE_TOPIC)
    scheduler = Scheduler(PERIOD)
    while True:
        overruns = scheduler.overruns
        scheduler.wait()
        if command := commands.take():
            robot.receive(command)
        for _ in range(min(scheduler.overruns - overruns, MOST_STEPS_MADE_UP)):
            robot.step()
        if state := robot.step():
            states.write(state)
        yield
