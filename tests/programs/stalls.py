"""Prints a line whenever a core denies a top-priority thread its turn. Ends with its input."""

import os
import sys
import threading
import time
from contextlib import suppress

STALL = 0.03  # s; the watchdog allows the guard 0.042


def watch(core):
    os.sched_setaffinity(0, {core})
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(49))
    while True:
        before = time.monotonic()
        time.sleep(0.005)
        if (gap := time.monotonic() - before) > STALL:
            os.write(1, f"core {core} for {1000 * gap:.0f} ms\n".encode())


for core in os.sched_getaffinity(0):
    threading.Thread(target=watch, args=[core], daemon=True).start()
sys.stdin.read()
