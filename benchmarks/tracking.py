"""The adaptive supervisor's harm and gain, over `evaluate tracking` with other people's policies.

    python -m benchmarks.tracking [--seeds N] [--only "CONDITION[=SEEDS]" ...] [--policies NAME ...]

It runs only the variants that each figure needs. Means cover the seeds on which the bare policy
succeeded, and endings cover all.
"""

from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS
from surefoot.deploy.script import Script
from surefoot.evaluation.experiments.description import find_experiment
from surefoot.evaluation.experiments.metrics import score
from surefoot.evaluation.experiments.plan import PlannedTrial, make_plan
from surefoot.evaluation.experiments.results import HARM_METRICS, harms
from surefoot.evaluation.scenario import walk_all

FLAT, ROUGH, LONG = "field flat", "field rough", "field 10 m"
USUAL = FLAT, ROUGH, f"{LONG}=1", "field changing commands=1", "delay 28 ms=1"
GAIN, DRIFT = 0.47, 0.2  # the targets: off the forward RMSE, and of the bare policy's drift


def nudged(cell):
    """The bare policy told 1 mm/s more. Whatever harm it shows is the walk's chaos."""
    command = cell.script.command_at(0.0) + np.array([0.001, 0.0, 0.0])
    script = Script.constant(tuple(command), cell.script.duration)
    return cell._replace(variant="nudged", script=script)


class Walks:
    """One condition's scores, by policy and variant."""

    def __init__(self, plan, condition, seeds, workers):
        variants = ["policy", "adaptive", *["gp-mpc"] * (condition in (FLAT, ROUGH))]
        cells = [c for c in plan.cells if c.condition == condition and c.variant in variants]
        if not cells:
            raise SystemExit(f"--only: choose from {', '.join(plan.experiment.conditions)}.")
        cells += [nudged(c) for c in cells if (condition, c.variant) == (ROUGH, "policy")]
        planned = map(plan.scenario, map(PlannedTrial._make, product(cells, seeds)))
        found = walk_all(planned, score, workers, condition)
        self._scores = {(c.policy, c.variant): list(islice(found, len(seeds))) for c in cells}
        self.variants = list(dict.fromkeys(cell.variant for cell in cells))
        self._sound = {p: [s["success"] for s in self._scores[p, "policy"]] for p in plan.policies}

    def endings(self, variant):
        return endings(s for (_, v), scores in self._scores.items() if v == variant for s in scores)

    def means(self, metric, variant):
        """For each policy that ever succeeds alone."""
        samples = (
            np.array([each[metric] for each in self._scores[policy, variant]], float)[sound]
            for policy, sound in self._sound.items()
        )
        return np.array([np.nanmean(sample) for sample in samples if len(sample)])

    def ratios(self, metric, variant):
        return self.means(metric, variant) / self.means(metric, "policy")

    def harmed(self, variant):
        return [
            harms(*pair)
            for metric in HARM_METRICS
            for pair in zip(self.means(metric, variant), self.means(metric, "policy"), strict=True)
        ]


def main():
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", default=USUAL)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--policies", nargs="+", default=list(WALKERS))
    options.add_argument("--first-seed", type=int, default=5000, help="tuning used under 1000")
    options = options.parse_args()
    paths = [WALKERS.get(name, Path(name)) for name in options.policies]
    plan = make_plan(find_experiment("tracking"), paths)
    columns = "Endings", "Figures harmed", "Forward RMSE falls by", "Stride error falls by"
    table = Table("tracking", "tracking", f"{len(paths)} policies", "Condition", "Run", *columns)
    harmed = 0
    for condition, _, count in (each.partition("=") for each in options.only):
        seeds = range(options.first_seed, options.first_seed + int(count or options.seeds))
        walks = Walks(plan, condition, seeds, options.workers)
        table.row(condition, "`policy`", walks.endings("policy"), "", "", "")
        for variant in [each for each in walks.variants if each != "policy"]:
            figures = walks.harmed(variant)
            gains = [1 - walks.ratios(m, variant).mean() for m in ("vx_rmse", "vx_rmse_stride")]
            cells = f"{sum(figures)} of {len(figures)}", *(f"{gain:z.0%}" for gain in gains)
            table.row("", f"`{variant}`", walks.endings(variant), *cells)
        harmed += sum(walks.harmed("adaptive"))
        if condition == FLAT:
            met = 1 - walks.ratios("vx_rmse", "adaptive").mean() >= GAIN
            table.target(f"`adaptive` takes {GAIN:.0%} off the forward RMSE on flat ground", met)
        for drift in ("heading_drift", "sideways_drift") if condition == LONG else ():
            ours, bare = (walks.means(drift, each).mean() for each in ("adaptive", "policy"))
            text = f"a fifth of the bare policy's `{drift}`: {ours:.3f} against {bare:.3f}"
            table.target(text, ours <= DRIFT * bare)
    table.target("`adaptive` harms no figure", not harmed)
    conclude(options, table)


if __name__ == "__main__":
    main()
