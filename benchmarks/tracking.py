"""The adaptive supervisor's harm and gain, over `evaluate tracking` with other people's policies.

    python -m benchmarks.tracking [--only "CONDITION=SEEDS" ...] [--policies NAME ...] [--workers N]

It runs only the variants that each figure needs, and resumes where it was interrupted.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.walkers import WALKERS
from surefoot.sim2real.experiments.description import find_experiment
from surefoot.sim2real.experiments.plan import make_plan
from surefoot.sim2real.experiments.results import HARM_METRICS, Results
from surefoot.sim2real.experiments.running import run_walks

TRACKING = find_experiment("tracking")
HELD_OUT = ["rl_lab_isaac_order", "himloco", "rough45"]  # the supervisor was not tuned on these
BESIDE_THE_PAPER = ["field flat", "field rough"]
CONDITIONS = [*BESIDE_THE_PAPER, "field 10 m", "field changing commands"]
CONDITIONS += [f"delay {ms} ms" for ms in (4, 12, 20, 28)]


def run(condition, seeds, arguments):
    paths = [WALKERS.get(name, Path(name)) for name in arguments.policies]
    plan = make_plan(TRACKING, paths, seeds, [condition])
    names = ["policy", *["gp-mpc"] * (condition in BESIDE_THE_PAPER), "adaptive"]
    variants = {name: plan.experiment.variants[name] for name in names}
    plan = plan._replace(
        cells=[cell for cell in plan.cells if cell.variant in names],
        experiment=plan.experiment.model_copy(update={"variants": variants, "baselines": ()}),
    )
    walks = sorted(plan.walks(), key=lambda walk: walk.seed)
    return Results(plan, run_walks(plan, walks, arguments.output, arguments.workers)[0])


def report(results, condition):
    """Means are over the seeds on which the bare policy succeeded; falls are of all seeds."""
    print(f"\n{condition}, {len(results.plan.seeds)} seeds: adaptive/bare, with * where it harms")
    print(f"{'':22} walks", *(f"{metric:12}" for metric in HARM_METRICS))
    means = {}
    for policy in results.policies:
        walks = results.sample(policy, condition, "policy", "success") == 1
        harm = [
            f"{row['mean']:.3f}/{row['bare_mean']:.3f}{'*' if row['harms'] else ' '}"
            for row in results.tables["harm"]
            if (row["policy"], row["variant"]) == (policy, "adaptive")
        ]
        print(f"{policy:22} {walks.sum():5}", *harm)
        if walks.any():
            means[policy] = {
                (variant, metric): np.nanmean(
                    results.sample(policy, condition, variant, metric)[walks]
                )
                for variant in results.variants
                for metric in results.experiment.metrics
            }
    groups = {
        "tuned on": [policy for policy in means if policy not in HELD_OUT],
        "held out": [policy for policy in means if policy in HELD_OUT],
        "all": list(means),
    }
    for group, policies in groups.items():
        if policies:
            print(f"{group}: {gains([means[policy] for policy in policies])}")
    for variant in results.variants:
        rows = [row for row in results.tables["summary"] if row["variant"] == variant]
        falls, stops, metres = (sum(row[k] for row in rows) for k in ("falls", "stops", "distance"))
        print(f"{variant}: {falls} falls and {stops} stops in {metres:.0f} m")


def gains(means):
    def of(variant, metric):
        return np.array([each[variant, metric] for each in means])

    text = f"vx_rmse {1 - np.mean(of('adaptive', 'vx_rmse') / of('policy', 'vx_rmse')):.0%} lower"
    if ("gp-mpc", "vx_rmse") in means[0]:
        ratios = of("adaptive", "vx_rmse_stride") / of("gp-mpc", "vx_rmse_stride")
        text += f"; stride error {np.exp(np.log(ratios).mean()):.2f} of gp-mpc's"
    for metric in "heading_drift", "sideways_drift":
        text += f"; {metric} {of('adaptive', metric).mean():.3f}/{of('policy', metric).mean():.3f}"
    for metric in "estimate_vx_rmse", "estimate_vx_mean_error":
        text += f"; {metric} {of('adaptive', metric).mean():.4f}"
    return text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[f"{name}=20" for name in CONDITIONS])
    parser.add_argument("--policies", nargs="+", default=list(WALKERS))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=Path("results/tracking"))
    arguments = parser.parse_args()
    for condition, seeds in (each.split("=") for each in arguments.only):
        report(run(condition, int(seeds), arguments), condition)


if __name__ == "__main__":
    main()
