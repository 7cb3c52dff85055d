"""Training in several processes. Each steps its share of the robots, and they average gradients."""

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from torch import distributed


class Worker(NamedTuple):
    """Process number `rank` of `of`. The first reports and saves."""

    rank: int = 0
    of: int = 1


ALONE = Worker()


@contextmanager
def assisted(count: int, work: Callable[[Worker], None]) -> Iterator[None]:
    """The caller is the first of `count`, and each of the others does `work`."""
    if count == 1:
        yield
        return
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        meeting, spawn = Path(folder, "meeting").as_uri(), multiprocessing.get_context("spawn")
        others = [
            spawn.Process(target=_serve, args=(Worker(rank, count), meeting, work), daemon=True)
            for rank in range(1, count)
        ]
        for process in others:
            process.start()
        try:
            distributed.init_process_group("gloo", meeting, world_size=count, rank=0)
            yield
        finally:
            for process in others:
                process.kill()
                process.join()
            if distributed.is_initialized():
                distributed.destroy_process_group()


def _serve(worker: Worker, meeting: str, work: Callable[[Worker], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first worker ends the others
    distributed.init_process_group("gloo", meeting, world_size=worker.of, rank=worker.rank)
    work(worker)
    distributed.barrier()  # the first may still be reading the last gradients
