"""Acceptance trials of the bundled policies: the whole stack in lockstep, with no supervisor.

    python -m benchmarks.policy_trials [--trials N] [--only GROUP ...]

Every trial has its own terrain and sensor errors. Training uses none of these seeds, and tuning
used only those under 100.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.results import Table, conclude, endings, finished, parser
from benchmarks.walkers import UNITREE_MODEL, load_walker
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, walk_all
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.metrics import mean
from surefoot.trials.summary import SETTLING

SPEEDS = 0.3, 0.5, 0.7  # m/s
PAPER_RMSE = dict(zip(SPEEDS, (0.067, 0.075, 0.098), strict=True))  # its PPO, on rough ground
OUTSIDE = "rl_lab_isaac_order", "history_two_outputs", "himloco"
WALK = 10.0  # s
STAIRS = 5.0  # m: up four risers and down them again ends within 4.8 m
ROUGH = {"terrain": "rough"}


class Case(NamedTuple):
    group: str
    name: str
    policy: str
    command: tuple[float, float, float]
    sim: dict[str, Any]
    share: float = 1.0  # of --trials


def cases(default: str, paper: str) -> Iterator[Case]:
    for speed in SPEEDS:
        ahead = speed, 0.0, 0.0
        yield Case("rough", "rough", default, ahead, ROUGH)
        for name in OUTSIDE:
            yield Case("outside", name, name, ahead, ROUGH, 0.25)
        yield Case("ground", "flat", default, ahead, {})
        yield Case("ground", "slope", default, ahead, {"terrain": "slope"})
        yield Case("ground", "rough, 5 kg", default, ahead, ROUGH | {"payload": 5})
        yield Case("paper", "paper, flat", paper, ahead, {}, 0.25)
        yield Case("paper", "paper, rough", paper, ahead, ROUGH, 0.5)
    yield Case("steps", "steps", default, (0.5, 0, 0), {"terrain": "steps"})
    late = ROUGH | {"actuator": {"delay": 0.034}}
    yield Case("moves", "rough, 30 ms late", default, (0.5, 0, 0), late, 0.25)
    for name, command in (("back", (-0.5, 0, 0)), ("left", (0, 0.3, 0)), ("turn", (0, 0, 0.8))):
        yield Case("moves", name, default, command, {}, 0.1)
    yield Case("moves", "stand", default, (0, 0, 0), {}, 0.1)


def score(outcome) -> dict:
    truth, seconds = outcome.trial.truth, outcome.scenario.plan.duration
    scored = (truth["time"] > WALK_BEGINS + SETTLING) & (truth["time"] < WALK_BEGINS + seconds)
    twist = dict(zip(("vx", "vy", "wz"), map(mean, outcome.velocity[scored].T), strict=True))
    return outcome.summary | twist | {"reach": truth["position"][:, 0].max()}


def scenario(case: Case, model: Path | None, seed: int) -> Scenario:
    seconds = 1.5 * STAIRS / case.command[0] if case.group == "steps" else WALK
    config = RunConfig(controller="policy", sim=case.sim | {"seed": seed, "model": model})
    return Scenario(load_walker(case.policy), config, Script.constant(case.command, seconds))


def means(case: Case, walks: list[dict]) -> dict[str, float]:
    sound = [each for each in finished(walks) if case.group != "steps" or each["reach"] >= STAIRS]
    keys = "vx_rmse", "vx", "vy", "wz"
    figures = {key: mean(np.array([each[key] for each in walks], float)) for key in keys}
    return figures | {"failed": len(walks) - len(sound)}


def misses(
    case: Case, result: dict[str, float], trials: int, ours: dict[float, float]
) -> list[str]:
    speed = case.command[0]
    if case.group == "outside":
        return ["as good as ours"] if result["vx_rmse"] <= ours.get(speed, 0) else []
    error = np.abs(np.subtract([result[axis] for axis in ("vx", "vy", "wz")], case.command)).max()
    checks = {
        "fell, was stopped or stuck": result["failed"] > (trials // 10) * (case.group == "steps"),
        "over the paper's RMSE": case.group == "rough" and result["vx_rmse"] > PAPER_RMSE[speed],
        "off its command": case.group in ("moves", "paper") and error > 0.15,
        "not still": case.name == "stand" and result["vx_rmse"] > 0.005,
    }
    return [name for name, missed in checks.items() if missed]


def main():
    models, options = {"ours": None, "reference": UNITREE_MODEL}, parser(__doc__)
    options.add_argument("--policy", default="default")
    options.add_argument("--paper", default="paper")
    options.add_argument("--trials", type=int, default=4)
    options.add_argument("--first-seed", type=int, default=1000)
    options.add_argument("--only", nargs="+", help="rough, outside, ground, steps, moves, paper")
    options.add_argument("--models", nargs="+", choices=models, default=["ours"])
    args = options.parse_args()
    columns = "Model", "Case", "Command", "Endings", "`vx_rmse`", "Mean vx, vy, wz", "Missed"
    table = Table("policies", "trials", f"Up to {args.trials} walks of each", *columns)
    chosen = [c for c in cases(args.policy, args.paper) if c.group in (args.only or [c.group])]
    seeds = {
        (model, n): args.first_seed + np.arange(max(round(args.trials * case.share), 1))
        for model in args.models
        for n, case in enumerate(chosen)
    }
    planned = [
        scenario(chosen[n], models[m], int(s)) for (m, n), each in seeds.items() for s in each
    ]
    found, ours, missed = walk_all(planned, score, args.workers), {}, []
    for (model, n), each in seeds.items():
        case, walks = chosen[n], list(islice(found, len(each)))
        result = means(case, walks)
        if case.group == "rough":
            ours[case.command[0]] = result["vx_rmse"]
        missed += (faults := misses(case, result, len(walks), ours))
        twist = "{vx:z.2f}, {vy:z.2f}, {wz:z.2f}".format(**result)
        figures = endings(walks), result["vx_rmse"], twist, ", ".join(faults)
        table.row(model, case.name, ", ".join(f"{v:g}" for v in case.command), *figures)
    table.target("no case misses", not missed)
    conclude(args, table)


if __name__ == "__main__":
    main()
