"""Runs a recipe's stages in order, in a folder from which it can resume."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import save_policy
from surefoot.training.config import PpoStage, TrainingConfig, TrainingStage
from surefoot.training.curriculum import Curriculum
from surefoot.training.export import Expert, copy_weights, load_expert, to_policy
from surefoot.training.interface import describe
from surefoot.training.learners import ALONE, DaggerLearner, Learner, PpoLearner, Rank, make_models
from surefoot.training.task import Task

_CHECKPOINT_VERSION = 1
_CHECKPOINT_EVERY = 30.0  # s


class Progress(NamedTuple):
    stage: str
    iteration: int  # finished in this stage
    figures: dict[str, float]


class Trainer:
    """One run of a recipe. `folder` gets checkpoint.pt, curves, policy.onnx and policy.json."""

    def __init__(
        self, config: TrainingConfig, folder: Path, threads: int, worker: Rank = ALONE
    ) -> None:
        self._config, self._threads, self._folder, self._worker = config, threads, folder, worker
        self._source_policies = [load_policy(path) for path in config.provokers]
        self._checkpoint = folder / "checkpoint.pt"
        self._expert = config.expert and load_expert(config.expert, describe(config))
        torch.set_num_threads(threads)
        torch.manual_seed(config.seed)
        self._bits = np.random.PCG64(config.seed).jumped(worker.rank)
        self._rng = np.random.Generator(self._bits)
        self._curriculum = Curriculum(config.robots // worker.of, self._rng)
        sample = Task(config, TrainingStage(iterations=1), Curriculum(2, self._rng), 1, self._rng)
        self._models = make_models(sample.seen, config.policy.layers)
        if self._expert and not config.distil:
            copy_weights(self._expert, self._models["student"].mlp, sample.description)
        torch.manual_seed(config.seed + worker.rank)  # the same networks, and different noise
        self.done: dict[str, int] = {}  # iterations of each stage
        self.cpu_seconds = 0.0
        self._optimizers: dict[str, Any] = {}
        if self._checkpoint.exists():
            self._restore()

    @property
    def steps(self) -> int:
        return sum(self.done.values()) * self._config.robots * self._config.horizon

    def run(self) -> Iterator[Progress]:
        with SummaryWriter(str(self._folder), purge_step=self.steps + 1) as curves:
            for progress in self.run_stages():
                for label, value in progress.figures.items():
                    curves.add_scalar(label, value, self.steps)
                yield progress

    def run_stages(self) -> Iterator[Progress]:
        """As `run`, without writing curves."""
        for name, stage in self._config.stages().items():
            if self.done.get(name, 0) < stage.iterations:
                yield from self._run_stage(name, stage)

    def _learner(self, name: str, stage: TrainingStage, task: Task) -> Learner:
        models, horizon = self._models, self._config.horizon
        if isinstance(stage, PpoStage):
            actor = models["teacher" if name == "teacher" else "student"]
            return PpoLearner(task, stage, horizon, actor, models["critic"], self._worker)
        expert = (
            Expert(self._expert, task) if self._expert else lambda: models["teacher"](task.seen)
        )
        return DaggerLearner(task, stage, horizon, models["student"], expert, self._worker)

    def _run_stage(self, name: str, stage: TrainingStage) -> Iterator[Progress]:
        task = Task(
            self._config, stage, self._curriculum, self._threads, self._rng, self._source_policies
        )
        learner = self._learner(name, stage, task)
        if name in self._optimizers:
            learner.optimizer.load_state_dict(self._optimizers[name])
        saved = time.monotonic()
        for iteration in range(self.done.get(name, 0), stage.iterations):
            started, cpu = time.monotonic(), time.process_time()
            figures = learner.iterate(iteration) | task.take_means()
            figures |= {f"level/{k}": level for k, level in self._curriculum.mean_levels().items()}
            now, batch = time.monotonic(), self._config.robots * self._config.horizon
            figures["task/steps per s"] = batch / (now - started)
            self.cpu_seconds += self._worker.of * (time.process_time() - cpu)
            self.done[name] = iteration + 1
            due = now - saved > _CHECKPOINT_EVERY or iteration + 1 == stage.iterations
            if due and not self._worker.rank:
                self._optimizers, saved = {name: learner.optimizer.state_dict()}, now
                self._save()
            yield Progress(name, iteration + 1, figures)

    def _save(self) -> None:
        record = {
            "steps": self.steps,
            "cpu_seconds": round(self.cpu_seconds),
            "done": self.done,
            "recipe": self._config.model_dump(mode="json"),
        }
        if self.done.keys() - {"teacher"}:
            policy = to_policy(self._models["student"].mlp, describe(self._config))
            save_policy(policy, self._folder / "policy.onnx", overwrite=True)
            (self._folder / "policy.json").write_text(json.dumps(record, indent=1) + "\n")
        state = {
            "version": _CHECKPOINT_VERSION,
            "models": self._models.state_dict(),
            "optimizers": self._optimizers,
            "levels": torch.from_numpy(self._curriculum.level.repeat(self._worker.of)),
        }
        partial = self._checkpoint.with_suffix(".partial")
        torch.save(record | state, partial)
        partial.replace(self._checkpoint)

    def _restore(self) -> None:
        try:
            state = torch.load(self._checkpoint, weights_only=True)
            version, before = state["version"], TrainingConfig.model_validate(state["recipe"])
        except Exception:  # torch's errors for a bad file share no narrower base
            version = None
        if version != _CHECKPOINT_VERSION:
            raise InputError(
                f"{self._checkpoint}: is damaged, or from a later release. Train in a new folder."
            )
        if changed := self._config.conflicts(before, state["done"]):
            raise InputError(
                f"{self._checkpoint}: was trained with a different {', '.join(changed)}. To "
                "resume, only lengthen the current stage or change later ones."
            )
        first = "critic.mlp.hidden.0.weight"
        if state["models"][first].shape != self._models.state_dict()[first].shape:
            # A critic of 0.1.0 lacks the last input, `upset`. Its optimiser starts afresh.
            state["models"][first] = torch.nn.functional.pad(state["models"][first], (0, 1))
            state["optimizers"] = {}
        self._models.load_state_dict(state["models"])
        self._optimizers, self.done = state["optimizers"], state["done"]
        self.cpu_seconds = state["cpu_seconds"]
        self._curriculum.level = state["levels"].numpy()[:: self._worker.of].copy()
        self._bits.advance(self.steps << 32)  # so as not to meet the same episodes


def assist(config: TrainingConfig, folder: Path, threads: int, worker: Rank) -> None:
    """The whole job of any worker but the first."""
    for _ in Trainer(config, folder, threads, worker).run_stages():
        pass
