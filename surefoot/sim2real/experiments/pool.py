"""Independent jobs on all cores, with a progress bar on standard error."""

import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from surefoot.errors import SurefootError
from surefoot.sim2real.workers import cores, progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_function: Callable[[Any], Any]  # in a worker


def run_jobs(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None, label: str
) -> Iterator[tuple[Job, Result]]:
    """Each job with its result, in the order in which they finish.

    `function` is pickled once for each worker, so bind what is large into it. `workers` defaults
    to the cores that this process may use; one worker runs in this process.
    """
    workers = min(workers or cores(), len(jobs))
    alone = ((job, function(job)) for job in jobs)
    with progress(label, len(jobs)) as advance:
        for result in _pooled(function, jobs, workers) if workers > 1 else alone:
            yield result
            advance()


def _pooled(
    function: Callable[[Job], Result], jobs: Sequence[Job], workers: int
) -> Iterator[tuple[Job, Result]]:
    context = multiprocessing.get_context("spawn")  # ONNX Runtime's threads do not survive a fork
    pool = ProcessPoolExecutor(workers, context, _start_worker, (function,))
    waiting = iter(jobs)
    running: dict[Future[Result], Job] = {}
    try:
        while True:
            for job in itertools.islice(waiting, 2 * workers - len(running)):
                running[pool.submit(_work, job)] = job
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()
    except BrokenProcessPool:
        raise SurefootError(
            "A worker process died, perhaps for lack of memory. Run again with fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _work(job: Any) -> Any:
    return _function(job)
