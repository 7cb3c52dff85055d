"""Asking Linux to run a control loop on time."""

import gc
import os
from contextlib import suppress
from typing import NamedTuple


class Placement(NamedTuple):
    priority: int  # SCHED_FIFO, 1 to 99
    core: int  # index into the cores that this process may use


# The guard and its watchdog get different cores, so that neither can starve the other.
# All stay below 50, where a real-time kernel runs the network card's interrupts.
GUARD = Placement(priority=48, core=-1)
VIRTUAL_ROBOT = Placement(priority=47, core=-1)
WATCHDOG = Placement(priority=46, core=-2)
POLICY = Placement(priority=45, core=-2)
SUPERVISOR = Placement(priority=44, core=-2)
LISTENER = Placement(priority=43, core=-2)

_CORES = sorted(os.sched_getaffinity(0))


def go_realtime(placement: Placement, thread: int = 0) -> bool:
    """Raise a thread (0 is the caller) and those it starts later. False if not permitted."""
    # Later collections then skip all that was imported, and take microseconds.
    gc.freeze()
    with suppress(PermissionError, ProcessLookupError):
        os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(placement.priority))
        # Without priority, pinning would only stop the thread from leaving a busy core.
        os.sched_setaffinity(thread, {_CORES[placement.core % len(_CORES)]})
        return True
    return False
