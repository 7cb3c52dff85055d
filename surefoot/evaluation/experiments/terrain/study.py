"""The paper's section 4: fit six GPs offline, then roll three controllers over three terrains."""

import itertools
import time
from collections.abc import Sequence
from enum import StrEnum
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import casadi
import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.experiments.terrain import body_problem
from surefoot.evaluation.experiments.terrain.ground import (
    BODY_PERIOD,
    INERTIA,
    INPUT_LIMITS,
    SAMPLES,
    SEVERITIES,
    SUPPORT,
    SmoothGround,
    residual_set,
    terrain_residual,
)
from surefoot.evaluation.experiments.terrain.offline_gp import OfflineGp, Posterior, fit_posterior
from surefoot.supervisor.ocp.solver import SUCCESS, OcpSolver
from surefoot.supervisor.online_gp import OnlineGp
from surefoot.workers import run_jobs

HORIZON, STEPS = 10, 300
TRANSIENT = 40  # steps that are not scored: 2 s, as for a walk
SPEED, TOLERANCE = 0.5, 0.1  # m/s
_VX = 6

HELD_OUT = 0.2  # of the samples


class Method(StrEnum):
    MPC = "MPC"
    GP_MPC = "GP-MPC"  # the main method's online GP, on the state and the input alone
    TERRAIN = "Terrain-conditioned GP-MPC"


class Rollout(NamedTuple):
    """One planned run of the rigid body."""

    severity: str
    method: Method
    seed: int
    random_contact: bool  # anew at each step, as in the residual set; otherwise central


def ground_of(severity: str, seed: int) -> SmoothGround:
    """A seed's three severities are one landscape at three scales."""
    return SmoothGround(SEVERITIES[severity], np.random.default_rng([1, seed]))


def roll_out(offline: OfflineGp, rollout: Rollout) -> dict[str, float]:
    """The columns of Table 10. Each GP is asked once a step, and its answer held to the horizon."""
    solver, plant = _machinery()
    solver.reset()
    ground, online = ground_of(rollout.severity, rollout.seed), OnlineGp(18, 6)
    contacts = SUPPORT * np.random.default_rng([2, rollout.seed]).uniform(-1, 1, (STEPS, 2))
    states, pushes = np.zeros((STEPS + 1, 12)), np.zeros((STEPS + 1, 6))
    solving, failures = 0.0, 0
    for step, contact in enumerate(contacts * rollout.random_contact):
        state, terrain = states[step], ground.descriptor(states[step])
        point, expected = np.concatenate([state, pushes[step]]), np.zeros(6)
        if rollout.method == Method.TERRAIN:
            expected = offline.predict(np.concatenate([point, terrain]))
        elif online.ready:
            expected = online.predict(point)[0]
        solver.set_parameters(expected)
        started = time.thread_time()
        push, status = solver.solve(state)
        solving += time.thread_time() - started
        failures += status != SUCCESS
        pushes[step + 1] = push = push if status == SUCCESS else pushes[step]
        residual = terrain_residual(state, terrain, contact)
        states[step + 1] = plant(state, push, residual).full().ravel()
        if rollout.method == Method.GP_MPC:
            online.add(np.concatenate([state, push]), residual)
    scored, changes = states[1 + TRANSIENT :], np.diff(pushes[1 + TRANSIENT :], axis=0)
    errors = np.column_stack([scored[:, _VX] - SPEED, scored[:, 3:5]])
    vx, roll, pitch = np.sqrt(np.square(errors).mean(axis=0)).tolist()
    return {
        "vx_rmse": vx,
        "roll_rmse": roll,
        "pitch_rmse": pitch,
        "smoothness": float(np.linalg.norm(changes, axis=1).mean()),  # Eq. 68
        "solve_ms": 1000 * solving / STEPS,
        "tolerance_rate": float((np.abs(errors[:, 0]) < TOLERANCE).mean()),
        "solver_failures": failures,
    }


@cache
def _machinery() -> tuple[OcpSolver, Any]:
    """The MPC, and the plant: the same transition, given the true residual."""
    body: dict[str, Any] = {"period": BODY_PERIOD, "inertia": INERTIA.tolist()}
    problem = Path(body_problem.__file__)
    solver = OcpSolver(problem, horizon=HORIZON, limits=INPUT_LIMITS.tolist(), **body)
    solver.set_bounds(-INPUT_LIMITS, INPUT_LIMITS)
    solver.set_references(SPEED * np.eye(12)[_VX], np.zeros(6))
    *symbols, following = body_problem.transition(**body)
    return solver, casadi.Function("plant", symbols, [following])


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
