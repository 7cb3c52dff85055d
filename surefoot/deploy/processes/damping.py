"""Damping the robot without the guard."""

from surefoot.deploy.link.endpoints import Writer
from surefoot.deploy.processes.scheduler import Scheduler
from surefoot.go2.command import encode_command
from surefoot.safety import watchdog
from surefoot.safety.motions import DAMPING


def damp(writer: Writer, seconds: float) -> None:
    message = encode_command(DAMPING)
    scheduler = Scheduler(watchdog.PERIOD)
    end = scheduler.wait() + seconds
    writer.write(message)
    while scheduler.wait() < end:
        writer.write(message)
