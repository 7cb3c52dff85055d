"""The adaptive supervisor's harm and gain, over `evaluate tracking` with other people's policies.

    python -m benchmarks.tracking [--workers N] [--output CSV] [--only "CONDITION[=SEEDS]" ...]
    python -m benchmarks.tracking --show CSV

It runs only the variants that each figure needs. As each condition ends, it prints that one's row
and adds its trials to the CSV file. The tables of docs/results/tracking.md follow.
"""

import argparse
import csv
import itertools
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.walkers import WALKERS
from surefoot.deploy.script import Script
from surefoot.evaluation.experiments import metrics
from surefoot.evaluation.experiments.description import find_experiment
from surefoot.evaluation.experiments.plan import PlannedTrial, make_plan
from surefoot.evaluation.experiments.results import HARM_METRICS, harms
from surefoot.evaluation.scenario import walk_all

HELD_OUT = ["rl_lab_isaac_order", "himloco", "rough45"]  # the supervisor was not tuned on these
FLAT, ROUGH, LONG = "field flat", "field rough", "field 10 m"
DELAYS = [f"delay {ms} ms" for ms in (4, 12, 20, 28)]
CONDITIONS = [FLAT, *DELAYS, ROUGH, LONG, "field changing commands"]
NAMES = ["condition", "policy", "variant", "seed"]
FIGURES = ["success", "fell", "distance", *HARM_METRICS, "vx_rmse_stride", "heading_drift"]
FIGURES += ["sideways_drift", "estimate_vx_rmse", "estimate_vx_mean_error"]
TITLES = dict(zip(HARM_METRICS, ["forward", "sideways", "yaw rate", "roll", "pitch"], strict=True))


def nudged(cell):
    """The bare policy told 1 mm/s more. Whatever harm it shows is the walk's chaos."""
    command = cell.script.command_at(0.0) + np.array([0.001, 0.0, 0.0])
    script = Script.constant(tuple(command), cell.script.duration)
    return cell._replace(variant="nudged", script=script)


def run(arguments):
    """Yields each condition's rows once they are all there."""
    paths = [WALKERS.get(name, Path(name)) for name in arguments.policies]
    plan, walks = make_plan(find_experiment("tracking"), paths), []
    first = plan.seeds[0] if arguments.first_seed is None else arguments.first_seed
    for condition, _, seeds in (each.partition("=") for each in arguments.only):
        if condition not in CONDITIONS:
            raise SystemExit(f"--only: '{condition}' is none of {CONDITIONS}")
        variants = ["policy", "adaptive", *["gp-mpc"] * (condition in (FLAT, ROUGH))]
        cells = [c for c in plan.cells if c.condition == condition and c.variant in variants]
        cells += [nudged(c) for c in cells if (condition, c.variant) == (ROUGH, "policy")]
        count = int(seeds or len(plan.seeds))
        walks += [PlannedTrial(cell, first + seed) for cell in cells for seed in range(count)]
    left, rows = Counter(walk.cell.condition for walk in walks), []
    scores = walk_all(map(plan.scenario, walks), metrics.score, arguments.workers, "Trials")
    for (cell, seed), score in zip(walks, scores, strict=True):
        names = cell.condition, cell.policy, cell.variant, seed
        figures = {name: f"{np.array(score[name], float):.5g}" for name in FIGURES}
        rows.append(dict(zip(NAMES, names, strict=True)) | figures)
        left[cell.condition] -= 1
        if not left[cell.condition]:
            yield [row for row in rows if row["condition"] == cell.condition]


class Condition:
    """One condition's trials. Figures cover the seeds on which the bare policy succeeded."""

    def __init__(self, rows):
        self.name = rows[0]["condition"]
        self._rows = sorted(rows, key=lambda row: int(row["seed"]))
        self.seeds = len({row["seed"] for row in rows})
        policies = sorted({row["policy"] for row in rows}, key=lambda p: (p not in HELD_OUT, p))
        self.walks = {p: self.every("success", "policy", p) == 1 for p in policies}
        self.policies = [policy for policy in policies if self.walks[policy].any()]
        held_out = [policy for policy in self.policies if policy in HELD_OUT]
        self.groups = self.policies, held_out

    def every(self, figure, variant, policy=None):
        rows = [r for r in self._rows if r["variant"] == variant and policy in (None, r["policy"])]
        return np.array([row[figure] for row in rows], float)

    def sample(self, figure, variant, policy):
        return self.every(figure, variant, policy)[self.walks[policy]]

    def means(self, figure, variant, policies):
        return np.array([np.nanmean(self.sample(figure, variant, each)) for each in policies])

    def pair(self, figure, policy, variant="adaptive"):
        return [self.sample(figure, each, policy).mean() for each in (variant, "policy")]

    def harmed(self, variant="adaptive"):
        figures = itertools.product(self.policies, HARM_METRICS)
        return [(p, metric) for p, metric in figures if harms(*self.pair(metric, p, variant))]

    def by_group(self, describe):
        return [describe(policies) if policies else "" for policies in self.groups]


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(title, *columns):
    print(f"\n{title}\n")
    line(*columns)
    print("|---" * len(columns) + "|")


def marked(policy):
    return f"`{policy}`" + " ¹" * (policy in HELD_OUT)


def overview_head():
    columns = "Seeds", "Figures harmed", "Of ¹", "Falls, adaptive / bare", "Forward RMSE falls by"
    head("Every condition", "Condition", *columns, "For ¹ alone")


def overview(trials, variant="adaptive"):
    def falls(variant):
        metres = np.nansum(trials.every("distance", variant))
        return f"{trials.every('fell', variant).sum():.0f} in {metres:.0f} m"

    def harmed(policies):
        return f"{sum(p in policies for p, _ in trials.harmed(variant))} of {5 * len(policies)}"

    def gain(policies):
        ours, bare = (trials.means("vx_rmse", each, policies) for each in (variant, "policy"))
        return f"{1 - np.mean(ours / bare):.0%}"

    both = f"{falls(variant)} / {falls('policy')}"
    name = trials.name if variant == "adaptive" else f"the same, {variant} and not supervised"
    line(name, trials.seeds, *trials.by_group(harmed), both, *trials.by_group(gain))


def harm_by_policy(trials):
    head(f"RMSE, adaptive / bare: {trials.name}", "Policy", "Walks", *TITLES.values())
    for policy in trials.policies:
        pairs = [trials.pair(metric, policy) for metric in HARM_METRICS]
        cells = ["{2}{0:.3f} / {1:.3f}{2}".format(*pair, "**" * harms(*pair)) for pair in pairs]
        line(marked(policy), trials.walks[policy].sum(), *cells)


def harmed_figures(conditions):
    columns = "Policy", "Walks", "RMSE", "Adaptive / bare", "Standard error of the difference"
    head("Every harmed figure", "Condition", *columns)
    for trials in conditions:
        for policy, metric in trials.harmed():
            ours, bare = (trials.sample(metric, each, policy) for each in ("adaptive", "policy"))
            count = len(ours)
            error = f"{np.std(ours - bare) / np.sqrt(count - 1):.3f}" if count > 1 else ""
            figures = f"{ours.mean():.3f} / {bare.mean():.3f}"
            line(trials.name, marked(policy), count, TITLES[metric], figures, error)


def stride_error(trials):
    def ratio(policies):
        ours, paper = (trials.means("vx_rmse_stride", v, policies) for v in ("adaptive", "gp-mpc"))
        return f"{np.exp(np.log(ours / paper).mean()):.2f}"

    line(f"Stride error over `gp-mpc`'s, {trials.name}", trials.seeds, *trials.by_group(ratio))


def drift(trials, figure, title):
    def both(policies):
        ours, bare = (trials.means(figure, v, policies).mean() for v in ("adaptive", "policy"))
        return f"{ours:.3f} / {bare:.3f} = {ours / bare:.2f}"

    line(f"{title}: adaptive / bare", trials.seeds, *trials.by_group(both))


def estimator(trials):
    """Over the supervised walks that succeeded."""
    walks = trials.every("success", "adaptive") == 1
    errors = [
        1000 * trials.every(f"estimate_vx_{name}", "adaptive")[walks]
        for name in ("rmse", "mean_error")
    ]
    if walks.any():
        line(trials.name, walks.sum(), *(f"{e.mean():.1f} ({e.max():.1f})" for e in errors))


def tables(conditions):
    harmed_figures(conditions)
    named = {trials.name: trials for trials in conditions}
    if FLAT in named:
        harm_by_policy(named[FLAT])
    grounds = [named[name] for name in (FLAT, ROUGH) if name in named]
    head("Gain", "On field robots", "Seeds", "All", "¹ alone")
    for trials in grounds:
        stride_error(trials)
    if LONG in named:
        drift(named[LONG], "heading_drift", "Heading drift over 10 m, rad")
        drift(named[LONG], "sideways_drift", "Sideways drift over 10 m, m")
    columns = "Walks", "Forward RMSE", "Size of the forward bias"
    head("Estimator, mm/s: mean (worst)", "Condition", *columns)
    for trials in grounds:
        estimator(trials)


def stored(path):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for condition in dict.fromkeys(row["condition"] for row in rows):
        yield [row for row in rows if row["condition"] == condition]


def storing(batches, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, NAMES + FIGURES)
        writer.writeheader()
        for rows in batches:
            writer.writerows(rows)
            file.flush()
            yield rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=CONDITIONS)
    parser.add_argument("--policies", nargs="+", default=list(WALKERS))
    parser.add_argument("--first-seed", type=int, help="to tune, choose one under 1000")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--output", type=Path, default=Path("results/tracking.csv"))
    parser.add_argument("--show", type=Path, help="print the tables of an earlier run")
    arguments = parser.parse_args()
    show, conditions = arguments.show, []
    overview_head()
    for rows in stored(show) if show else storing(run(arguments), arguments.output):
        conditions.append(Condition(rows))
        overview(conditions[-1])
        if conditions[-1].name == ROUGH:
            overview(conditions[-1], "nudged")
    tables(conditions)


if __name__ == "__main__":
    main()
