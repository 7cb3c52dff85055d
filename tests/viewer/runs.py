"""A run's rings, filled from made-up messages in this process."""

import os
import time
from contextlib import ExitStack, contextmanager

from surefoot.deploy.ipc.exchange import Exchange, allocate
from surefoot.deploy.ipc.live import announcing, live_runs
from tests.trials.runs import make_header


@contextmanager
def announced_run(**header):
    """Yields a function that publishes messages."""
    header = make_header(**header, started=time.time(), policy_name=f"toy {os.getpid()}")
    with ExitStack() as stack:
        fds = allocate()
        for fd in fds.values():
            stack.callback(os.close, fd)
        rings = Exchange(fds, header).rings
        stack.enter_context(announcing(fds, time.monotonic(), header))
        yield lambda messages: [rings[topic].publish(at, data) for topic, _, at, data in messages]


def own_runs():
    """Other tests may be running theirs."""
    return [run for run in live_runs() if run.header.policy_name == f"toy {os.getpid()}"]
