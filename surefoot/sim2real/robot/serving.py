"""A virtual Go2 on a network in real time, with the keyboard or a gamepad as its remote."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, LOWSTATE_TOPIC, Link
from surefoot.deploy.operator.keyboard import has_keyboard, next_key, unbuffered_terminal
from surefoot.deploy.processes.realtime import Scheduler
from surefoot.go2.remote import L2, SELECT, START, A, B, Remote
from surefoot.go2.state import PERIOD
from surefoot.sim2real.virtual_go2 import VirtualGo2

# A real robot moves on while this host stalls, so missed steps are made up, without their
# messages. Past this many, simulated time is lost instead.
MOST_STEPS_MADE_UP = 10

HELP = (
    "This keyboard is its remote. space L2+B | u L2+A | g Start | r L2+Select\n"
    "hold w s a d, q e: the sticks | o switches it off, or on"
)
PRESS_TIME = 0.15  # s
STICK_TIME = 0.6  # s. A terminal tells no release, and repeats a held key after about 0.5 s.
_BUTTONS = {" ": L2 | B, "u": L2 | A, "g": START, "r": L2 | SELECT}
_STICKS = {
    "w": Remote(left_y=0.6),
    "s": Remote(left_y=-0.6),
    "a": Remote(left_x=-0.6),
    "d": Remote(left_x=0.6),
    "q": Remote(right_x=-0.6),
    "e": Remote(right_x=0.6),
}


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


class TypedRemote:
    """A remote whose buttons and sticks spring back soon after their key."""

    def __init__(self) -> None:
        self._buttons, self._pressed_at = 0, -math.inf
        self._sticks, self._pushed_at = Remote(), -math.inf
        self._on = True

    def type(self, key: str, now: float) -> None:
        if key in _BUTTONS:
            self._buttons, self._pressed_at = _BUTTONS[key], now
        elif key in _STICKS:
            self._sticks, self._pushed_at = _STICKS[key], now
        self._on ^= key == "o"

    def at(self, now: float) -> Remote | None:
        buttons = self._buttons if now - self._pressed_at < PRESS_TIME else 0
        sticks = self._sticks if now - self._pushed_at < STICK_TIME else Remote()
        return sticks._replace(keys=buttons) if self._on else None


class Handset:
    """A person's hands on a virtual remote. Only changes reach it, so an injected fault lasts."""

    def __init__(self, robot: VirtualGo2, read: Callable[[], Remote | None]) -> None:
        self._robot, self._read = robot, read
        self._last: Remote | None = Remote()

    def sync(self) -> None:
        if (remote := self._read()) != self._last:
            self._robot.remote = self._last = remote


@contextmanager
def handset(robot: VirtualGo2, gamepad: bool) -> Iterator[Handset]:
    """For a robot that is served alone. Unplugging the gamepad switches the remote off."""
    if gamepad:
        from surefoot.deploy.operator.sdl import Gamepad

        readings: deque[Remote | None] = deque([Remote()], maxlen=1)
        with Gamepad().polling(readings.append):
            yield Handset(robot, lambda: readings[0])
    elif has_keyboard():
        remote = TypedRemote()

        def read() -> Remote | None:
            with suppress(EOFError):
                remote.type(next_key(0.0) or "", robot.time)
            return remote.at(robot.time)

        with unbuffered_terminal():
            print(HELP, file=sys.stderr)
            yield Handset(robot, read)
    else:
        yield Handset(robot, Remote)
