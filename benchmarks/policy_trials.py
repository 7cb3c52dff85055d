"""Acceptance trials of the bundled policies: the whole stack in lockstep, with no supervisor.

    python -m benchmarks.policy_trials [--trials 20] [--only GROUP ...] [--shared ../shared]

Every trial has its own terrain and sensor errors. Training uses none of these seeds, and tuning
used only those under 100. Exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Outcome
from surefoot.policy_export.loading import load_policy
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import summarise

SPEEDS = 0.3, 0.5, 0.7  # m/s
PAPER_RMSE = dict(zip(SPEEDS, (0.067, 0.075, 0.098), strict=True))  # its PPO, on rough ground
OUTSIDE = "rl_lab_isaac_order", "history_two_outputs", "rl_sar_himloco", "mjlab_gait_phase"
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


def cases(default: str, paper: str, shared: Path) -> Iterator[Case]:
    for speed in SPEEDS:
        ahead = speed, 0.0, 0.0
        yield Case("rough", "rough", default, ahead, ROUGH)
        for name in OUTSIDE:
            yield Case("outside", name, str(shared / "policies" / name), ahead, ROUGH, 0.25)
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


def measure(case: Case, model: Path | None, seeds: range) -> dict[str, float]:
    policy, rows = load_policy(Path(case.policy)), []
    seconds = 1.5 * STAIRS / case.command[0] if case.group == "steps" else WALK
    for seed in seeds:
        config = RunConfig.model_validate(
            {"controller": "policy", "sim": case.sim | {"seed": seed, "model": model}}
        )
        trial = run_lockstep(policy, config, Script.constant(case.command, seconds))
        summary, truth = summarise(trial), trial.truth
        start = trial.guard["time"][np.argmax(trial.guard["mode"] == Mode.WALKING)]
        twist = Outcome(None, trial).velocity[
            (truth["time"] > start + 2) & (truth["time"] < start + seconds)
        ]
        failed = summary["fell"] or summary["stop_reason"] is not None
        short = case.group == "steps" and truth["position"][:, 0].max() < STAIRS
        if failed or short:
            print(f"  seed {seed}: stop {summary['stop_reason']} at {summary['stop_time']} s")
        rmse = np.nan if summary["vx_rmse"] is None else summary["vx_rmse"]
        rows.append([summary["fell"], failed or short, rmse, *twist.mean(0)])
    fell, failed, *rest = np.transpose(rows)
    means = dict(zip(("vx_rmse", "vx", "vy", "wz"), np.nanmean(rest, 1), strict=True))
    return {"fell": fell.sum(), "failed": failed.sum(), **means}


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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="default")
    parser.add_argument("--paper", default="paper")
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", help="rough, outside, ground, steps, moves, paper")
    parser.add_argument("--models", nargs="+", default=["ours", "reference"])
    args = parser.parse_args()
    models = {"ours": None, "reference": args.shared / "reference" / "unitree_go2.xml"}
    missed = False
    print(f"{'model':10} {'case':20} {'command':16} trials  fell  failed  vx_rmse  mean vx, vy, wz")
    for model in args.models:
        ours: dict[float, float] = {}
        for case in cases(args.policy, args.paper, args.shared):
            if args.only and case.group not in args.only:
                continue
            trials = max(1, round(args.trials * case.share))
            result = measure(case, models[model], range(args.first_seed, args.first_seed + trials))
            if case.group == "rough":
                ours[case.command[0]] = result["vx_rmse"]
            faults = misses(case, result, trials, ours)
            missed |= bool(faults)
            print(
                f"{model:10} {case.name:20} {case.command!s:16} {trials:6}",
                "{fell:5.0f} {failed:7.0f} {vx_rmse:8.3f} {vx:6.3f} {vy:6.3f} {wz:6.3f}".format(
                    **result
                ),
                *(f"MISSED: {fault}" for fault in faults),
                flush=True,
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
