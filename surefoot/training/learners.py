"""The two ways of learning: PPO, and imitation by DAgger. Each takes one iteration at a time."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from torch import Tensor

from surefoot.training.config import PpoStage, Stage
from surefoot.training.networks import make_muon
from surefoot.training.task import Task

_REMEMBERED = 12  # iterations of DAgger's data


class Learner(Protocol):
    optimizer: torch.optim.Optimizer

    def iterate(self, iteration: int) -> dict[str, float]:
        """Act for one horizon, then learn from it. Returns figures for the log."""


class Reinforcer:
    def __init__(
        self, task: Task, stage: PpoStage, horizon: int, actor: MLPModel, critic: MLPModel
    ) -> None:
        self._task, self._stage, self._horizon = task, stage, horizon
        self._groups = {*actor.obs_groups, *critic.obs_groups}
        robots = len(task.seen)
        self._ppo = PPO(
            actor,
            critic,
            RolloutStorage("rl", robots, horizon, task.seen.select(*self._groups), [12]),
            num_learning_epochs=stage.epochs,
            num_mini_batches=robots * horizon // stage.minibatch,
            clip_param=stage.clip,
            gamma=stage.gamma,
            lam=stage.gae_lambda,
            value_loss_coef=stage.value_loss,
            entropy_coef=stage.entropy,
            learning_rate=stage.learning_rate,
            use_clipped_value_loss=False,
            desired_kl=stage.target_kl,
        )
        if stage.optimizer == "muon":
            self._ppo.optimizer = make_muon([actor, critic], stage.learning_rate)
        self.optimizer: torch.optim.Optimizer = self._ppo.optimizer

    def iterate(self, iteration: int) -> dict[str, float]:
        ppo, task, stage = self._ppo, self._task, self._stage
        if iteration == 0:
            ppo.actor.distribution.log_std_param.data.fill_(np.log(stage.noise))
        # Advantages from a critic that has not yet seen this actor would only harm it.
        settled = iteration >= stage.critic_first
        ppo.actor.requires_grad_(settled)
        ppo.schedule = "adaptive" if settled else "fixed"
        ppo.learning_rate = self.optimizer.param_groups[0]["lr"]  # it may come from a checkpoint
        with torch.no_grad():
            for _ in range(self._horizon):
                rewards, ended, timed_out = task.step(ppo.act(task.seen.select(*self._groups)))
                extras = {"time_outs": torch.from_numpy(timed_out)}
                ppo.process_env_step(task.seen, rewards, torch.from_numpy(ended), extras)
            ppo.compute_returns(task.seen)
        losses, _ = ppo.update()
        return {
            "learning/value loss": losses["value"],
            "learning/rate": ppo.learning_rate,
            "learning/action noise": ppo.actor.output_std.mean().item(),
        }


class Imitator:
    """The student drives, and learns what the expert would have done in its place."""

    def __init__(
        self,
        task: Task,
        stage: Stage,
        horizon: int,
        student: MLPModel,
        expert: Callable[[], Tensor],
    ) -> None:
        self._task, self._stage, self._horizon = task, stage, horizon
        self._network, self._expert = student.mlp, expert
        self._batch = horizon * len(task.seen)
        self._inputs = torch.zeros(_REMEMBERED * self._batch, student.obs_dim)
        self._labels = torch.zeros(_REMEMBERED * self._batch, 12)
        self._stored = 0
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(
            self._network.parameters(), stage.learning_rate, fused=True
        )

    def iterate(self, iteration: int) -> dict[str, float]:
        task, stage = self._task, self._stage
        with torch.no_grad():
            for _ in range(self._horizon):
                inputs, labels = task.seen["history"], self._expert()
                start = self._stored % len(self._inputs)
                rows = slice(start, start + len(inputs))
                self._inputs[rows], self._labels[rows] = inputs, labels
                self._stored += len(inputs)
                # The expert drives at first. Noise prepares the student for the PPO that follows.
                actions = self._network(inputs) if iteration >= 2 else labels
                task.step(actions + 0.1 * torch.randn_like(actions))
        self.optimizer.param_groups[0]["lr"] = stage.learning_rate * (
            1 - iteration / stage.iterations
        )
        losses = []
        for _ in range(stage.epochs * self._batch // stage.minibatch):
            chosen = torch.randint(min(self._stored, len(self._inputs)), (stage.minibatch,))
            loss = (self._network(self._inputs[chosen]) - self._labels[chosen]).square().mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            losses.append(loss.item())
        return {"learning/imitation loss": float(np.mean(losses))}
