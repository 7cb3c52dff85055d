"""The training loop: stages in order, in a folder from which it can resume."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from surefoot.errors import InputError
from surefoot.training.config import TrainingStage
from surefoot.training.curriculum import Curriculum
from surefoot.training.learners import Learner, Rank

CHECKPOINT = "checkpoint.pt"
_CHECKPOINT_VERSION = 1
_CHECKPOINT_EVERY = 10.0  # s
Figures = dict[str, float]


class Progress(NamedTuple):
    stage: str
    iteration: int  # finished in this stage
    figures: Figures


class Trainer(ABC):
    """One run of training. `folder` gets its checkpoint and its curves.

    A subclass says what learns on which task, and ends its `__init__` with `_take_up`.
    """

    def __init__(
        self, seed: int, robots: int, horizon: int, folder: Path, threads: int, worker: Rank
    ) -> None:
        self._seed, self._horizon, self._batch = seed, horizon, robots * horizon
        self._folder, self._threads, self._worker = folder, threads, worker
        self._checkpoint = folder / CHECKPOINT
        torch.set_num_threads(threads)
        torch.manual_seed(seed)
        self._bits = np.random.PCG64(seed).jumped(worker.rank)
        self._rng = np.random.Generator(self._bits)
        self._curriculum = Curriculum(robots // worker.of, self._rng)
        self.done: dict[str, int] = {}  # iterations of each stage
        self.steps, self.cpu_seconds = 0, 0.0
        self._optimizers: dict[str, Any] = {}

    def _take_up(self, models: Any) -> None:
        """`models` is a ModuleDict. With a checkpoint, training goes on from there."""
        self._models = models
        torch.manual_seed(self._seed + self._worker.rank)  # the same networks, and different noise
        if self._checkpoint.exists():
            self._restore()

    @abstractmethod
    def _stages(self) -> dict[str, TrainingStage]: ...

    @abstractmethod
    def _learner(self, name: str, stage: TrainingStage) -> Learner: ...

    @abstractmethod
    def _record(self) -> dict[str, Any]:
        """What a checkpoint holds besides the progress, the models and their optimisers."""

    @abstractmethod
    def _resume(self, state: dict[str, Any]) -> None:
        """Takes a checkpoint's part of `_record`, or refuses it."""

    def _finished(self, name: str, stage: TrainingStage) -> bool:
        """Every worker must give the same answer."""
        return self.done.get(name, 0) >= stage.iterations

    def _review(self, name: str, figures: Figures) -> Figures:
        """Called after each iteration."""
        return figures

    def run(self) -> Iterator[Progress]:
        with SummaryWriter(str(self._folder), purge_step=self.steps + 1) as curves:
            for progress in self.run_stages():
                for label, value in progress.figures.items():
                    curves.add_scalar(label, value, self.steps)
                yield progress

    def run_stages(self) -> Iterator[Progress]:
        """As `run`, without writing curves."""
        for name, stage in self._stages().items():
            if not self._finished(name, stage):
                yield from self._run_stage(name, stage)

    def _run_stage(self, name: str, stage: TrainingStage) -> Iterator[Progress]:
        learner = self._learner(name, stage)
        if name in self._optimizers:
            learner.optimizer.load_state_dict(self._optimizers[name])
        saved, finished = time.monotonic(), False
        while not finished:
            started, cpu, iteration = time.monotonic(), time.process_time(), self.done.get(name, 0)
            figures = learner.iterate(iteration) | learner.task.take_means()
            figures |= {f"level/{k}": level for k, level in self._curriculum.mean_levels().items()}
            now = time.monotonic()
            figures["task/steps per s"] = self._batch / (now - started)
            self.cpu_seconds += self._worker.of * (time.process_time() - cpu)
            self.done[name], self.steps = iteration + 1, self.steps + self._batch
            figures = self._review(name, figures)
            finished = self._finished(name, stage)
            if (finished or now - saved > _CHECKPOINT_EVERY) and not self._worker.rank:
                self._optimizers, saved = {name: learner.optimizer.state_dict()}, now
                self._save()
            yield Progress(name, iteration + 1, figures)

    @property
    def progress(self) -> dict[str, Any]:
        return {"steps": self.steps, "cpu_seconds": round(self.cpu_seconds), "done": self.done}

    def _save(self) -> None:
        state = {
            "version": _CHECKPOINT_VERSION,
            "models": self._models.state_dict(),
            "optimizers": self._optimizers,
        }
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(self.progress | self._record() | state, partial)
        partial.replace(self._checkpoint)

    def _restore(self) -> None:
        state = read_checkpoint(self._checkpoint)
        self._resume(state)
        self._models.load_state_dict(state["models"])
        self._optimizers, self.done = state["optimizers"], state["done"]
        self.steps, self.cpu_seconds = state["steps"], state["cpu_seconds"]
        self._bits.advance(self.steps << 32)  # so as not to meet the same episodes


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(path, weights_only=True)
        version = state["version"]
    except Exception:  # torch's errors for a bad file share no narrower base
        version = None
    if version != _CHECKPOINT_VERSION:
        raise InputError(f"{path}: is damaged, or from a later release. Train in a new folder.")
    return state


def assist(make: Callable[[Rank], Trainer], worker: Rank) -> None:
    """The whole job of any worker but the first."""
    for _ in make(worker).run_stages():
        pass
