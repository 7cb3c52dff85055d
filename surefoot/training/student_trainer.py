"""Training by a recipe: a teacher or an expert, a student that imitates it, and then PPO."""

import json
from pathlib import Path
from typing import Any

import torch

from surefoot.errors import InputError
from surefoot.files import validate
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import save_policy
from surefoot.training.config import PpoStage, TrainingConfig, TrainingStage
from surefoot.training.curriculum import Curriculum
from surefoot.training.export import Expert, copy_weights, load_expert, to_policy
from surefoot.training.interface import describe
from surefoot.training.learners import ALONE, DaggerLearner, Learner, PpoLearner, Rank, make_models
from surefoot.training.student_task import StudentTask
from surefoot.training.trainer import Trainer


class StudentTrainer(Trainer):
    """One run of a recipe. `folder` also gets policy.onnx and policy.json."""

    def __init__(
        self, config: TrainingConfig, folder: Path, threads: int, worker: Rank = ALONE
    ) -> None:
        self._config = config
        self._source_policies = [load_policy(path) for path in config.provokers]
        self._expert = config.expert and load_expert(config.expert, describe(config))
        super().__init__(config.seed, config.robots, config.horizon, folder, threads, worker)
        rng = self._rng
        sample = StudentTask(config, TrainingStage(iterations=1), Curriculum(2, rng), 1, rng)
        models = make_models(sample.seen, config.policy.layers)
        if self._expert and not config.distil:
            copy_weights(self._expert, models["student"].mlp, sample.description)
        self._take_up(models)

    def _stages(self) -> dict[str, TrainingStage]:
        return self._config.stages()

    def _learner(self, name: str, stage: TrainingStage) -> Learner:
        task = StudentTask(
            self._config, stage, self._curriculum, self._threads, self._rng, self._source_policies
        )
        models, horizon = self._models, self._horizon
        if isinstance(stage, PpoStage):
            actor = models["teacher" if name == "teacher" else "student"]
            return PpoLearner(task, stage, horizon, actor, models["critic"], self._worker)
        expert = (
            Expert(self._expert, task) if self._expert else lambda: models["teacher"](task.seen)
        )
        return DaggerLearner(task, stage, horizon, models["student"], expert, self._worker)

    def _record(self) -> dict[str, Any]:
        levels = torch.from_numpy(self._curriculum.level.repeat(self._worker.of))
        return {"recipe": self._config.model_dump(mode="json"), "levels": levels}

    def _save(self) -> None:
        if self.done.keys() - {"teacher"}:
            policy = to_policy(self._models["student"].mlp, describe(self._config))
            save_policy(policy, self._folder / "policy.onnx", overwrite=True)
            record = self.progress | {"recipe": self._config.model_dump(mode="json")}
            (self._folder / "policy.json").write_text(json.dumps(record, indent=1) + "\n")
        super()._save()

    def _resume(self, state: dict[str, Any]) -> None:
        if "recipe" not in state:
            raise InputError(f"{self._checkpoint}: is not a recipe's. Train in a new folder.")
        before = validate(TrainingConfig, state["recipe"], self._checkpoint)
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
        self._curriculum.level = state["levels"].numpy()[:: self._worker.of].copy()
