"""The paper's section 4: fit six GPs offline, then roll three controllers over three terrains."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.experiments.terrain.ground import SEVERITIES
from surefoot.evaluation.experiments.terrain.offline_gp import OfflineGp, Posterior, fit_posterior
from surefoot.evaluation.experiments.terrain.residual_set import SAMPLES, residual_set
from surefoot.evaluation.experiments.terrain.rollout import Method, Rollout, roll_out
from surefoot.workers import run_jobs

HELD_OUT = 0.2  # of the samples


class TerrainStudy(NamedTuple):
    seeds: Sequence[int]
    residuals: Array  # (samples, 6)
    held_out_rmse: Array  # (6,)
    best_rmse: Array  # (6,) of the true force law, which cannot know the contact point either
    rollouts: dict[Rollout, dict[str, float]]

    def sample(self, metric: str, severity: str, method: Method, random_contact: bool) -> Array:
        rollouts = (Rollout(severity, method, seed, random_contact) for seed in self.seeds)
        return np.array([self.rollouts[each][metric] for each in rollouts])


def run_terrain_study(
    seeds: Sequence[int], workers: int | None, samples: int = SAMPLES
) -> TerrainStudy:
    inputs, residuals, expected = residual_set(samples)
    split = round(samples * (1 - HELD_OUT))
    fit = partial(_fit, inputs[:split], residuals[:split])
    gp = OfflineGp(inputs[:split], list(run_jobs(fit, range(6), workers, "Offline GPs")))
    held_out, best = (
        np.sqrt(np.square(predicted - residuals[split:]).mean(axis=0))
        for predicted in (np.array(list(map(gp.predict, inputs[split:]))), expected[split:])
    )
    jobs = [Rollout(*each) for each in itertools.product(SEVERITIES, Method, seeds, (True, False))]
    scores = run_jobs(partial(roll_out, gp), jobs, workers, "Rollouts")
    return TerrainStudy(seeds, residuals, held_out, best, dict(zip(jobs, scores, strict=True)))


def _fit(inputs: Array, residuals: Array, output: int) -> Posterior:
    return fit_posterior(inputs, residuals[:, output])
