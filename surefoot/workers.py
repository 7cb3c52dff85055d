"""Independent jobs on all cores, with a progress bar on standard error."""

import itertools
import math
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from typing import Self, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from surefoot.errors import SurefootError

Job = TypeVar("Job")
Result = TypeVar("Result")

_LINES_APART = 10.0  # s
_SPAWN = multiprocessing.get_context("spawn")  # ONNX Runtime does not survive a fork


def cores() -> int:
    return len(os.sched_getaffinity(0))


class Workers:
    """Processes that last from one batch of jobs to the next, and keep what they have loaded.

    One worker is this process itself. Closing ends any job that is still running.
    """

    def __init__(self, count: int | None = None, quiet: bool = False) -> None:
        self._count, self._quiet = count or cores(), quiet
        self._pool: ProcessPoolExecutor | None = None
        if self._count > 1:
            self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self._lifeline, self._holder = _SPAWN.Pipe(duplex=False)
            setup = self._lifeline, self._scratch.name
            self._pool = ProcessPoolExecutor(self._count, _SPAWN, _start_worker, setup)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._holder.close()
            self._pool.shutdown()
            self._lifeline.close()
            self._scratch.cleanup()

    def in_order(self, jobs: Sequence[Callable[[], Result]], label: str) -> Iterator[Result]:
        """The jobs' results. Once the caller stops reading, no further job begins."""
        with progress(label, len(jobs), self._quiet) as advance:
            for result in self._pooled(jobs) if self._pool else (job() for job in jobs):
                advance()
                yield result

    def _pooled(self, jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
        assert self._pool
        unread: deque[Future[Result]] = deque()
        waiting = deque(jobs)
        try:
            while unread or waiting:
                running = [future for future in unread if not future.done()]
                if unread and unread[0].done():
                    yield unread.popleft().result()
                elif waiting and len(running) < self._count:
                    unread.append(self._pool.submit(waiting.popleft()))
                else:
                    wait(running, return_when=FIRST_COMPLETED)
        except BrokenProcessPool:
            raise SurefootError(
                "A worker process died, perhaps for lack of memory. Run again with fewer --workers."
            ) from None


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, label: str
) -> Iterator[Result]:
    """`function` of each job, in order, on workers that last for this batch alone."""
    with Workers(max(min(workers or cores(), len(jobs)), 1)) as pool:
        yield from pool.in_order([partial(function, job) for job in jobs], label)


@contextmanager
def in_background(jobs: Sequence[Callable[[], None]]) -> Iterator[None]:
    """A process for each job, all at once. They end with the block, or if this process dies."""
    lifeline, holder = _SPAWN.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, lifeline:
        processes = [_SPAWN.Process(target=_serve, args=(lifeline, scratch, job)) for job in jobs]
        try:
            for process in processes:
                process.start()
            yield
        finally:
            holder.close()
            for process in filter(lambda each: each.pid, processes):
                process.kill()
                process.join()


@contextmanager
def progress(label: str, total: int, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """Yields what to call after each step. Off a terminal, it prints a line now and then."""
    console, steps, shown = Console(stderr=True, quiet=quiet), itertools.count(1), -math.inf
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    drawn = console.is_terminal and total > 0 and not quiet
    with Progress(*columns, console=console, disable=not drawn, transient=True) as bar:
        task = bar.add_task(label, total=total)

        def advance() -> None:
            nonlocal shown
            bar.advance(task)
            done = next(steps)
            if not drawn and time.monotonic() > shown + _LINES_APART:
                console.print(f"{label}: {done} of {total}", markup=False, soft_wrap=True)
                shown = time.monotonic()

        yield advance


def _serve(lifeline: Connection, scratch: str, job: Callable[[], None]) -> None:
    _start_worker(lifeline, scratch)
    job()


def _start_worker(lifeline: Connection, scratch: str) -> None:
    tempfile.tempdir = scratch  # a worker is ended with no time to clean up
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()


def _end_with(lifeline: Connection) -> None:
    lifeline.poll(None)  # nothing is sent: it returns once the parent hangs up or dies
    os._exit(0)
