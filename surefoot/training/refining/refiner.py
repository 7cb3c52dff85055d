"""The run that refines one policy: it explores until it gains no more, and then it settles."""

import math
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import nn

from surefoot.errors import InputError
from surefoot.policy_export.policy import Policy
from surefoot.training.config import PpoStage, TrainingStage
from surefoot.training.curriculum import Curriculum
from surefoot.training.learners import (
    ALONE,
    Learner,
    PpoLearner,
    Rank,
    make_critic,
    make_model,
    shared_mean,
)
from surefoot.training.refining import recipe
from surefoot.training.refining.network import Refinement
from surefoot.training.refining.task import Lesson, RefiningTask
from surefoot.training.trainer import Figures, Trainer

_SETTLING = 0.2  # of the time
_WINDOW, _LEAST_GAIN = 150, 0.02  # iterations, and the gain in merit from one such to the next
_KICK_WORTH = 0.005  # reward per second for each newton: kicks grow as it learns to bear them
_LEAST_ANCHOR = 0.05
_PROPORTIONAL, _INTEGRAL = 8.0, 0.15  # gains from the shift's excess to the anchor's logarithm
_SAMPLE = 64, 50  # robots and steps, from which a correction's inputs are scaled


class Refiner(Trainer):
    """PPO on a `Refinement`, for at most `seconds` on the clock, resumed runs included.

    The pull towards the original's actions adapts, to keep the targets within `recipe.SHIFT`.
    """

    def __init__(
        self, lesson: Lesson, seconds: float, seed: int, folder: Path, worker: Rank = ALONE
    ) -> None:
        robots = max(recipe.ROBOTS // worker.of, 16) * worker.of
        super().__init__(seed, robots, recipe.HORIZON, folder, 1, worker)
        self._lesson, self._budget = lesson, seconds
        period = lesson.split.policy.description.period
        self._plan = recipe.stages(period, lesson.stair, lesson.power)
        self.seconds = dict.fromkeys(self._plan, 0.0)
        self._merits: list[float] = []  # of each iteration that explored
        rng = np.random.default_rng(seed)  # every worker must scale a correction alike
        sample = RefiningTask(lesson, self._plan[recipe.EXPLORE], Curriculum(_SAMPLE[0], rng), rng)
        actor = make_model(
            sample.seen, ["anchor", "features"], True, class_name=Refinement, split=lesson.split
        )
        self._network: Refinement = actor.mlp
        self._network.anchor = self._usual_anchor = _LEAST_ANCHOR
        if not lesson.split.tail:
            features = []
            for _ in range(_SAMPLE[1]):
                sample.step(sample.seen["anchor"][:, :12])
                features.append(sample.seen["features"])
            self._network.scale_to(torch.cat(features))
        self._take_up(nn.ModuleDict({"actor": actor, "critic": make_critic(sample.seen)}))

    @property
    def share_done(self) -> float:
        explored, settled = self.seconds.values()
        whole = explored / (1 - _SETTLING) if settled else self._budget
        return min((explored + settled) / whole, 1.0)

    @property
    def plateau(self) -> bool:
        before, last = self._merits[-2 * _WINDOW : -_WINDOW], self._merits[-_WINDOW:]
        return len(before) == _WINDOW and bool(np.mean(last) - np.mean(before) < _LEAST_GAIN)

    def policy(self) -> Policy:
        return self._network.exported()

    def _stages(self) -> dict[str, TrainingStage]:
        return dict(self._plan)

    def _learner(self, name: str, stage: TrainingStage) -> Learner:
        assert isinstance(stage, PpoStage)
        self._task = RefiningTask(self._lesson, stage, self._curriculum, self._rng)
        models, self._clock = self._models, monotonic()
        return PpoLearner(
            self._task, stage, self._horizon, models["actor"], models["critic"], self._worker
        )

    def _review(self, name: str, figures: Figures) -> Figures:
        before, self._clock = self._clock, monotonic()
        self.seconds[name] += shared_mean(self._clock - before)
        if name == recipe.EXPLORE:
            merit = figures["task/reward per s"] + _KICK_WORTH * figures["task/hardest kick (N)"]
            self._merits.append(shared_mean(float(merit)))
        network, seen, calm = self._network, self._task.seen, self._task.calm
        with torch.no_grad():
            moved = self._models["actor"](seen)[calm] - seen["anchor"][calm, :12]
        shift = shared_mean(float(moved.square().mean().nan_to_num())) ** 0.5
        excess = min(shift / recipe.SHIFT - 1, 0.3)
        self._usual_anchor = max(self._usual_anchor * math.exp(_INTEGRAL * excess), _LEAST_ANCHOR)
        network.anchor = max(self._usual_anchor * math.exp(_PROPORTIONAL * excess), _LEAST_ANCHOR)
        return figures | {"learning/shift (rad)": shift, "learning/anchor": network.anchor}

    def _finished(self, name: str, stage: TrainingStage) -> bool:
        explored, settled = self.seconds.values()
        if name == recipe.SETTLE:
            return settled >= explored * _SETTLING / (1 - _SETTLING)
        return bool(settled) or self.plateau or explored >= (1 - _SETTLING) * self._budget

    def _record(self) -> dict[str, Any]:
        state = {"seconds": self.seconds, "merits": self._merits, "anchor": self._usual_anchor}
        return {"refining": state}

    def _resume(self, state: dict[str, Any]) -> None:
        if not (own := state.get("refining")):
            raise InputError(f"{self._checkpoint}: is not from `refine`. Choose another --output.")
        self.seconds, self._merits, self._usual_anchor = own.values()
