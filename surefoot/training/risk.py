"""Fits the catch's estimate of the risk of a fall, on the stumbles of the policies named.

python -m surefoot.training.risk OUTPUT.npz POLICY...
"""

import argparse
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from surefoot.arrays import Array
from surefoot.deploy.catch.risk import MEMORIES, Posture, RiskModel
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.training import mirror
from surefoot.training.batched_walk import BatchedWalk
from surefoot.training.interface import PERIOD
from surefoot.workers import run_jobs

HORIZON = 40  # steps: the risk is that of a fall within this time, if the policy goes on
# Of a sample that no fall follows. A needless catch costs little after a kick, and much on a floor.
_KICKED, _ON_ICE, _ON_BAD_GROUND, _ON_A_FLOOR = 0.1, 0.3, 0.7, 5.0
_LAYERS, _BATCH = (128, 64), 2048
_ROBOTS = 192  # in a batch
_FOOT = mirror.joined(mirror.VECTOR, mirror.VECTOR)
_FRAME = mirror.signs(1, -1), mirror.ROTATION, mirror.COMMAND, mirror.each_leg(_FOOT)
MIRROR = mirror.joined(*(*_FRAME, mirror.VECTOR, mirror.JOINTS) * len(MEMORIES))


class Samples(NamedTuple):
    posture: Array
    falls: Array  # 1 if a fall followed
    weight: Array


def collect_samples(policy: Policy, robots: int, steps: int, rng: np.random.Generator) -> Samples:
    batch, posture, rows = BatchedWalk(policy, robots, rng), Posture(robots), []
    postures = []
    for _ in range(steps):
        senses = batch.sense()
        posture.fresh |= batch.age == 0
        postures.append(posture.step(senses, PERIOD).astype(np.float32))
        flat = np.where(batch.world.friction > 0.4, _ON_A_FLOOR, _ON_ICE)
        ground = np.where(batch.curriculum.kind == 0, flat, _ON_BAD_GROUND)
        before = batch.age.copy(), batch.stumbles.upset, ground
        rows.append((*before, batch.act(batch.policy.step(senses).targets, policy.kp, policy.kd)))
    age, upset, ground, fell = np.transpose(rows, (1, 0, 2))
    # Steps to the next fall, and to the next kick or restart, after which the future says nothing.
    to_fall, to_surprise = np.full((2, steps + 1, robots), np.inf)
    to_surprise[-1] = 0
    surprise = (np.diff(upset, axis=0, append=0) > 0) | (np.diff(age, axis=0, append=0) <= 0)
    for step in reversed(range(steps)):
        to_surprise[step] = np.where(surprise[step], 0, to_surprise[step + 1] + 1)
        following = np.where(surprise[step], np.inf, to_fall[step + 1] + 1)
        to_fall[step] = np.where(fell[step], 0, following)
    falls = to_fall[:-1] < HORIZON
    known = (falls | (to_surprise[:-1] >= HORIZON)) & (age > 5)
    weight = np.where(falls, 1.0, np.where(upset > 0, _KICKED, ground))
    return Samples(np.array(postures)[known], falls[known].astype(float), weight[known])


def gather(policies: list[Path], batches: int, steps: int, workers: int) -> Samples:
    """`batches` of robots under each policy."""
    jobs = list(enumerate(policies * batches))
    parts = list(run_jobs(partial(_batch, steps), jobs, workers, "Batches"))
    return Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _batch(steps: int, job: tuple[int, Path]) -> Samples:
    seed, path = job
    return collect_samples(load_policy(path), _ROBOTS, steps, np.random.default_rng(seed))


def fit(samples: Samples, updates: int) -> RiskModel:
    """Weighted logistic regression, on the samples and their mirror images."""
    posture, falls, weight = (torch.from_numpy(each).float() for each in samples)
    source, sign = torch.from_numpy(MIRROR.source), torch.from_numpy(MIRROR.sign).float()
    both = torch.cat([posture[::20], posture[::20, source] * sign])
    mean, deviation = both.mean(0), both.std(0) + 1e-3
    sizes = len(mean), *_LAYERS, 1
    linear = [nn.Linear(*pair) for pair in pairwise(sizes)]
    network = nn.Sequential(*[part for layer in linear for part in (layer, nn.ReLU())][:-1])
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=updates)
    for update in range(updates):
        chosen = torch.randint(len(posture), (_BATCH,))
        inputs = posture[chosen][:, source] * sign if update % 2 else posture[chosen]
        odds = network((inputs - mean) / deviation)[:, 0]
        loss = nn.functional.binary_cross_entropy_with_logits(odds, falls[chosen], weight[chosen])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        linear[0].weight.div_(deviation)
        linear[0].bias.sub_(linear[0].weight @ mean)
        return RiskModel([torch.vstack([each.weight.T, each.bias]).numpy() for each in linear])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("policies", type=Path, nargs="+")
    parser.add_argument("--batches", type=int, default=5, help=f"of {_ROBOTS} robots, a policy")
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--updates", type=int, default=10000)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    samples = gather(args.policies, args.batches, args.steps, args.workers)
    torch.manual_seed(0)
    args.output.write_bytes(fit(samples, args.updates).to_bytes())


if __name__ == "__main__":
    main()
