"""A pytest plug-in that repeats a real-time test whose run was stopped by a stall of the host.

The stack rightly stops the robot when a core freezes, so such a run says nothing about the test.
The evidence must be of that very attempt: a stall, and a log that stops for silence within it. Any
other failure stands. Only the repeat is kept on one core, where a stall pauses all of a run alike.
"""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from tests.programs.stalls import logs_in, stopped_by_a_stall

REPEATS = 3
CORES = sorted(os.sched_getaffinity(0))


@cache
def _watcher():
    command = [sys.executable, Path(__file__).with_name("programs") / "stalls.py"]
    watcher = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    os.set_blocking(watcher.stdout.fileno(), False)
    return watcher


def _new_stalls():
    return (_watcher().stdout.read() or b"").decode().splitlines()


def _attempt(item, nextitem, cores):
    """Its reports, and the stop that a stall caused in it, if there was one."""
    _new_stalls()
    earlier = logs_in(folder := item.config._tmp_path_factory.getbasetemp())
    os.sched_setaffinity(0, cores)
    try:
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    finally:
        os.sched_setaffinity(0, CORES)
    stop = stopped_by_a_stall(folder, _new_stalls(), earlier)
    if stop:  # even after a pass: a fixture that later tests share may hold that run
        item.session._setupstate.teardown_exact(None)
    return reports, stop


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if not item.get_closest_marker("realtime"):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    reports, stop = _attempt(item, nextitem, CORES)
    for _ in range(REPEATS):
        if not (stop and any(report.failed for report in reports)):
            break
        print(f"\nRepeating {item.nodeid} after {stop}", file=sys.stderr)
        reports, stop = _attempt(item, nextitem, {CORES[worker % len(CORES)]})
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
