"""The keyboard as an operator's input."""

import os
import select
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Request
from surefoot.trials import channels
from surefoot.trials.records import OperatorInput

HELP = (
    "space e-stop | u stand | g walk | l lie down | r re-arm | x quit\n"
    "hold: w s forward, back | a d left, right | q e turn\n"
    "p next policy"
)
_STOP = " "
_REQUESTS = {
    "u": Request.STAND,
    "g": Request.WALK,
    "l": Request.LIE_DOWN,
    "r": Request.REARM,
    "x": Request.QUIT,
    "p": Request.NEXT_POLICY,
}
_COMMANDS = {  # m/s, m/s, rad/s
    "w": (0.5, 0.0, 0.0),
    "s": (-0.3, 0.0, 0.0),
    "a": (0.0, 0.3, 0.0),
    "d": (0.0, -0.3, 0.0),
    "q": (0.0, 0.0, 0.6),
    "e": (0.0, 0.0, -0.6),
}


def has_keyboard() -> bool:
    """Whether standard input is a terminal with this process in its foreground."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


@contextmanager
def unbuffered_terminal() -> Iterator[None]:
    fd = sys.stdin.fileno()
    settings = termios.tcgetattr(fd)
    termios.tcflush(fd, termios.TCIFLUSH)  # what was typed ahead was not meant for a robot
    tty.setcbreak(fd, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal is gone
            termios.tcsetattr(fd, termios.TCSANOW, settings)


def next_key(timeout: float) -> str | None:
    """The key typed within `timeout`, or None. Raises EOFError if the terminal is gone."""
    fd = sys.stdin.fileno()
    if not select.select([fd], [], [], timeout)[0]:
        return None
    typed = ""
    with suppress(OSError):
        typed = os.read(fd, 4096).decode("latin-1").lower()
    if not typed:
        raise EOFError
    # Arrow keys and pasted text arrive as several different characters, and mean nothing.
    return _STOP if _STOP in typed else typed[0] if len(set(typed)) == 1 else ""


@contextmanager
def keyboard(exchange: Exchange, latch: Latch) -> Iterator[None]:
    with unbuffered_terminal():
        reader = threading.Thread(target=_read_keys, args=(exchange, latch), daemon=True)
        reader.start()
        try:
            yield
        finally:
            reader.join(0.2)


def _read_keys(exchange: Exchange, latch: Latch) -> None:
    request, count = Request.NONE, 0
    while not latch.ended:
        try:
            key = next_key(0.1)
        except EOFError:
            latch.raise_alarm(Fault.HANG_UP)
            return
        if key is None:
            continue
        if key == _STOP:
            latch.raise_alarm(Fault.OPERATOR_STOP)
        if key in _REQUESTS:
            request, count = _REQUESTS[key], count + 1
        wanted = np.array(_COMMANDS.get(key, (0.0, 0.0, 0.0)))
        exchange.publish(channels.OPERATOR, OperatorInput(exchange.now(), wanted, request, count))
