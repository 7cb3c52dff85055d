"""The networks, and the two ways of learning: PPO, and imitation by DAgger.

Each learner takes one iteration at a time. With several processes, each steps its share of the
robots, and they average gradients.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP
from rsl_rl.storage import RolloutStorage
from rsl_rl.utils.utils import reduce_gradients_in_buckets
from tensordict import TensorDict
from torch import Tensor, distributed, nn

from surefoot.training.config import PpoStage, TrainingStage
from surefoot.training.task import Task
from surefoot.workers import in_background

# With the instructions for it, bfloat16 makes learning three times as fast; without, far slower.
_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
_PRIVILEGED_LAYERS = (256, 128)

_REMEMBERED = 12  # iterations of DAgger's data
_BUCKET = 64  # MB of gradients in one exchange


class Perceptron(nn.Module):
    """The last layer stays in float32: rounded actions would swamp PPO's probability ratio."""

    def __init__(self, inputs: int, outputs: int, layers: tuple[int, ...]) -> None:
        super().__init__()
        *hidden, self.last = MLP(inputs, outputs, layers)
        self.hidden = nn.Sequential(*hidden)
        with torch.no_grad():
            self.last.weight *= 0.1  # start near the default pose
            self.last.bias *= 0

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=_BFLOAT16):
            features = self.hidden(inputs)
        outputs: Tensor = self.last(features.float())
        return outputs


def make_muon(actor: MLPModel, critic: MLPModel, stage: PpoStage) -> torch.optim.Optimizer:
    """Muon for the hidden layers' weights, with Adam for the parameters that Muon does not suit.

    Frames of history are nearly alike, so Adam spends PPO's step on a few directions of the input.
    Muon moves evenly in all of them.
    """
    shares = [([actor, critic], stage.learning_rate)]
    if stage.critic_rate:
        shares = [([actor], stage.learning_rate), ([critic], stage.critic_rate)]
    weights, rest = [], []
    for models, rate in shares:
        hidden = [p for each in models for p in each.mlp.hidden.parameters() if p.ndim == 2]
        others = [p for each in models for p in each.parameters() if p not in set(hidden)]
        weights.append({"params": hidden, "lr": rate})
        rest.append({"params": others, "lr": rate})
    muon = torch.optim.Muon(weights, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    adam = torch.optim.Adam(rest, fused=True)

    def step_the_rest(*_: object) -> None:
        adam.param_groups[0]["lr"] = muon.param_groups[0]["lr"]
        adam.step()
        adam.zero_grad()

    muon.register_step_post_hook(step_the_rest)
    # A checkpoint holds one optimiser, so Adam's moments travel inside Muon's state.
    muon.register_state_dict_post_hook(lambda _, state: state | {"adam": adam.state_dict()})
    muon.register_load_state_dict_pre_hook(lambda _, state: adam.load_state_dict(state["adam"]))
    return muon


def make_model(seen: TensorDict, groups: list[str], acts: bool, **network: Any) -> MLPModel:
    """An actor or a critic that reads these groups. `network` has its class and arguments."""
    noise = {"class_name": "GaussianDistribution", "std_type": "log"}
    return MLPModel(
        seen,
        {"model": groups},
        "model",
        12 if acts else 1,
        network_cfg={"class_name": Perceptron} | network,
        distribution_cfg=noise if acts else None,
    )


def make_critic(seen: TensorDict) -> MLPModel:
    return make_model(seen, ["frame", "privileged", "scan"], acts=False, layers=_PRIVILEGED_LAYERS)


def make_models(seen: TensorDict, student_layers: tuple[int, ...]) -> Any:
    """A ModuleDict of a recipe's models."""
    teacher = make_model(seen, ["frame", "privileged"], acts=True, layers=_PRIVILEGED_LAYERS)
    critic = make_critic(seen)
    student = make_model(seen, ["history"], acts=True, layers=student_layers)
    return nn.ModuleDict({"teacher": teacher, "critic": critic, "student": student})


class Rank(NamedTuple):
    """Process number `rank` of `of`. The first reports and saves."""

    rank: int = 0
    of: int = 1


ALONE = Rank()


@contextmanager
def assisted(count: int, work: Callable[[Rank], None]) -> Iterator[None]:
    """The caller is the first of `count`, and each of the others does `work`."""
    if count == 1:
        yield
        return
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "meeting").as_uri()
        others = [partial(_serve, Rank(rank, count), meeting, work) for rank in range(1, count)]
        try:
            with in_background(others):
                distributed.init_process_group("gloo", meeting, world_size=count, rank=0)
                yield
        finally:
            if distributed.is_initialized():
                distributed.destroy_process_group()


def shared_mean(value: float) -> float:
    """Over all workers, each of which must call it."""
    if not distributed.is_initialized():
        return value
    total = torch.tensor(value, dtype=torch.float64)
    distributed.all_reduce(total)
    return float(total) / distributed.get_world_size()


def _serve(worker: Rank, meeting: str, work: Callable[[Rank], None]) -> None:
    distributed.init_process_group("gloo", meeting, world_size=worker.of, rank=worker.rank)
    work(worker)
    distributed.barrier()  # the first may still be reading the last gradients


class Learner(Protocol):
    task: Task
    optimizer: torch.optim.Optimizer

    def iterate(self, iteration: int) -> dict[str, float]:
        """Act for one horizon, then learn from it. Returns figures for the log."""


class PpoLearner:
    """rsl_rl's PPO, on a task."""

    def __init__(
        self,
        task: Task,
        stage: PpoStage,
        horizon: int,
        actor: MLPModel,
        critic: MLPModel,
        worker: Rank = ALONE,
    ) -> None:
        self.task, self._stage, self._horizon = task, stage, horizon
        self._groups = {*actor.obs_groups, *critic.obs_groups}
        robots, shared = len(task.seen), {"global_rank": worker.rank, "world_size": worker.of}
        self._ppo = PPO(
            actor,
            critic,
            RolloutStorage("rl", robots, horizon, task.seen.select(*self._groups), [12]),
            num_learning_epochs=stage.epochs,
            num_mini_batches=worker.of * robots * horizon // stage.minibatch,
            clip_param=stage.clip,
            gamma=stage.gamma,
            lam=stage.gae_lambda,
            value_loss_coef=stage.value_loss,
            entropy_coef=stage.entropy,
            learning_rate=stage.learning_rate,
            use_clipped_value_loss=False,
            desired_kl=stage.target_kl,
            multi_gpu_cfg=shared if worker.of > 1 else None,  # its averaging needs no GPU
        )
        if stage.optimizer == "muon":
            self._ppo.optimizer = make_muon(actor, critic, stage)
        self.optimizer: torch.optim.Optimizer = self._ppo.optimizer

    def iterate(self, iteration: int) -> dict[str, float]:
        ppo, task, stage = self._ppo, self.task, self._stage
        if iteration == 0:
            ppo.actor.distribution.log_std_param.data.fill_(np.log(stage.noise))
        # Advantages from a critic that has not yet seen this actor would only harm it.
        settled = iteration >= stage.critic_first
        ppo.actor.requires_grad_(settled)
        ppo.schedule = "adaptive" if settled and stage.rate_adapts == "minibatch" else "fixed"
        ppo.learning_rate = self.optimizer.param_groups[0]["lr"]  # it may come from a checkpoint
        with torch.no_grad():
            for _ in range(self._horizon):
                rewards, ended, timed_out = task.step(ppo.act(task.seen.select(*self._groups)))
                extras = {"time_outs": torch.from_numpy(timed_out)}
                ppo.process_env_step(task.seen, rewards, torch.from_numpy(ended), extras)
            ppo.compute_returns(task.seen)
        losses, _ = ppo.update()
        figures = {
            "learning/value loss": losses["value"],
            "learning/rate": ppo.learning_rate,
            "learning/action noise": ppo.actor.output_std.mean().item(),
        }
        if settled and stage.target_kl and stage.rate_adapts == "iteration":
            figures["learning/divergence"] = divergence = self._divergence()
            change = np.clip((stage.target_kl / (divergence + 1e-9)) ** 0.3, 0.5, 1.2)
            self.optimizer.param_groups[0]["lr"] *= float(change)
        return figures

    @torch.no_grad()
    def _divergence(self) -> float:
        """KL, from the policy that acted to the one just learnt. Every worker gets the same."""
        actor, storage, some = self._ppo.actor, self._ppo.storage, slice(None, None, 6)
        before = tuple(each[some].flatten(0, 1) for each in storage.distribution_params)
        actor(storage.observations[some].flatten(0, 1), stochastic_output=True)
        divergence = actor.get_kl_divergence(before, actor.output_distribution_params).mean()
        return shared_mean(float(divergence))


class DaggerLearner:
    """The student drives, and learns what the expert would have done in its place."""

    def __init__(
        self,
        task: Task,
        stage: TrainingStage,
        horizon: int,
        student: MLPModel,
        expert: Callable[[], Tensor],
        worker: Rank = ALONE,
    ) -> None:
        self.task, self._stage, self._horizon, self._workers = task, stage, horizon, worker.of
        self._network, self._expert = student.mlp, expert
        self._batch = horizon * len(task.seen)
        self._inputs = torch.zeros(_REMEMBERED * self._batch, student.obs_dim)
        self._labels = torch.zeros(_REMEMBERED * self._batch, 12)
        self._stored = 0
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(
            self._network.parameters(), stage.learning_rate, fused=True
        )

    def iterate(self, iteration: int) -> dict[str, float]:
        task, stage = self.task, self._stage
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
        losses, share = [], max(stage.minibatch // self._workers, 1)
        for _ in range(stage.epochs * self._batch // share):
            chosen = torch.randint(min(self._stored, len(self._inputs)), (share,))
            loss = (self._network(self._inputs[chosen]) - self._labels[chosen]).square().mean()
            self.optimizer.zero_grad()
            loss.backward()
            if self._workers > 1:
                reduce_gradients_in_buckets(self._network.parameters(), self._workers, _BUCKET)
            self.optimizer.step()
            losses.append(loss.item())
        return {"learning/imitation loss": float(np.mean(losses))}
