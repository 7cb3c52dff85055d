"""A link whose threads, and its caller, have real-time priority only while they need it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes.realtime import Placement, go_realtime


@contextmanager
def realtime_link(network: Network, placement: Placement) -> Iterator[Link]:
    # Joining a domain and leaving Python each take long enough to starve another run's loops,
    # so both happen at ordinary priority.
    before, cores = _threads(), os.sched_getaffinity(0)
    with Link(network) as link:
        for thread in (0, *(_threads() - before)):
            go_realtime(placement, thread)
        try:
            yield link
        finally:
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
            os.sched_setaffinity(0, cores)


def _threads() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}
