"""A pytest plug-in that repeats a real-time test if it failed while the host stalled a core.

Some virtual machines freeze one core for 100 ms now and then. The stack rightly stops the robot
when its guard's core does that, so such a run says nothing about the test. The repeat, and the
tests after it, are kept on one core, where a stall pauses all of a run's processes alike. A failure
with no stall stands.
"""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

REPEATS = 8
CORES = sorted(os.sched_getaffinity(0))
_module, _host_stalls = None, False


@cache
def _watcher():
    command = [sys.executable, Path(__file__).with_name("programs") / "stalls.py"]
    watcher = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    os.set_blocking(watcher.stdout.fileno(), False)
    return watcher


def _new_stalls():
    return (_watcher().stdout.read() or b"").decode().splitlines()


def _attempt(item, nextitem):
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    os.sched_setaffinity(0, {CORES[worker % len(CORES)]} if _host_stalls else CORES)
    try:
        return runtestprotocol(item, log=False, nextitem=nextitem)
    finally:
        os.sched_setaffinity(0, CORES)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    global _module, _host_stalls
    if not item.get_closest_marker("realtime"):
        return None
    if item.module is not _module:  # until then, a shared fixture may carry a stall's effect
        _module = item.module
        _new_stalls()
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = _attempt(item, nextitem)
    for _ in range(REPEATS):
        if not (any(report.failed for report in reports) and (stalls := _new_stalls())):
            break
        print(f"\nRepeating {item.nodeid}: the host stalled {stalls[-1]}", file=sys.stderr)
        item.session._setupstate.teardown_exact(None)
        _host_stalls = True
        reports = _attempt(item, nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
