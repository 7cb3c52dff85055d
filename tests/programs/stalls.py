"""Evidence that the host froze a core, which some virtual machines do for 100 ms now and then.

With no argument: until its input ends, prints the Unix times between which a core denied a
top-priority thread its turn. With a folder: reads such lines, and exits 0 only if a run in the
folder was stopped by one of them.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

STALL = 0.03  # s; the watchdog allows the guard 0.042
AFTERMATH = 0.1  # s after a stall within which the stop that it causes is latched
SILENCES = "guard_lost", "controller_lost", "state_stale", "target_stale"


def watch(core):
    os.sched_setaffinity(0, {core})
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(49))
    while True:
        before = time.time()
        time.sleep(0.005)
        if (after := time.time()) - before > STALL:
            os.write(1, f"{before} {after}\n".encode())


def logs_in(folder):
    """Each with the time at which it was last written. Another test may be removing its own."""
    found = set()
    for log in Path(folder).rglob("*.mcap"):
        with suppress(OSError):
            found.add((log, log.stat().st_mtime))
    return found


def stopped_by_a_stall(folder, lines, earlier=frozenset()):
    """Says which log's first stop is for silence and fell within a stall. None if there is none.

    The `earlier` logs do not count, unless they have been written since.
    """
    from surefoot.errors import InputError
    from surefoot.trials.reader import read_log
    from surefoot.trials.summary import summarise

    stalls = [tuple(map(float, line.split())) for line in lines]
    for log, written in logs_in(folder) - earlier if stalls else ():
        with suppress(InputError, OSError):
            if written < stalls[0][0]:
                continue
            trial = read_log(log, ["/guard"])
            summary = summarise(trial)
            if summary["stop_reason"] in SILENCES and summary["stop_time"] is not None:
                stopped = trial.header.started + summary["stop_time"]
                for start, end in stalls:
                    if not trial.header.lockstep and start <= stopped <= end + AFTERMATH:
                        return f"{summary['stop_reason']} in a stall of {end - start:.3f} s: {log}"
    return None


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(found := stopped_by_a_stall(sys.argv[1], sys.stdin) or "")
        sys.exit(not found)
    for core in os.sched_getaffinity(0):
        threading.Thread(target=watch, args=[core], daemon=True).start()
    sys.stdin.read()
