"""The adaptive supervisor's harm and gain, with other people's policies on field robots.

gain   over `evaluate tracking`, with only the variants that each figure needs. Means cover the
       seeds on which the bare policy succeeded, and endings cover all.
falls  slammed sticks on each ground. The same robots get the same moves with and without it.

Brackets hold 95% intervals, from resampling the seeds.
"""

from itertools import islice, product
from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS, groups_of, load_walker
from surefoot.deploy.gate.suite import Hunting
from surefoot.deploy.script import Script
from surefoot.evaluation.batches import ramped
from surefoot.evaluation.experiments.description import find_experiment
from surefoot.evaluation.experiments.metrics import LEAST_PROGRESS, score
from surefoot.evaluation.experiments.plan import PlannedTrial, make_plan
from surefoot.evaluation.experiments.results import HARM_MARGIN, HARM_METRICS, HARM_RATIO
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.slams import Population, Slammed, random_walk, rate_of
from surefoot.evaluation.scenario import walk_all
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.metrics import rms
from surefoot.trials.records import TRUTH_PERIOD
from surefoot.trials.summary import SETTLING
from surefoot.workers import run_jobs

FLAT, ROUGH, LONG = "field flat", "field rough", "field 10 m"
TURNING, CHANGING = "field turning on the spot", "field changing commands"
USUAL = FLAT, ROUGH, TURNING, CHANGING, f"{LONG}=2", "delay 28 ms=1"
GROUNDS = "flat", "rough", "slope", "steps"
# The targets: of gp-mpc's stride error, and of the bare policy's RMSE and drift.
STRIDE, CHANGING_RMSE, DRIFT = {FLAT: 0.5, ROUGH: 0.7}, 0.75, 0.2
RESAMPLES = 2000


def nudged(cell):
    """The bare policy told 1 mm/s more. Whatever harm it shows is the walk's chaos."""
    command = cell.script.command_at(0.0) + np.array([0.001, 0.0, 0.0])
    script = Script.constant(tuple(command), cell.script.duration)
    return cell._replace(variant="nudged", script=script)


def weights_of(seeds):
    """How often each seed counts: in the first row once, and in each other as it was resampled."""
    drawn = np.random.default_rng(0).multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES)
    return np.vstack([np.ones(seeds), drawn])


def with_interval(values):
    low, high = np.nanquantile(values[1:], [0.025, 0.975])
    return f"{values[0]:.2f}" + f" ({low:.2f} to {high:.2f})" * bool(high - low > 1e-9)


def got_along(scored):
    """A missed turn is no reason to leave a seed out: it is what a supervisor should mend."""
    return scored["ending"] == "finished" and scored["progress"] >= LEAST_PROGRESS


class Walks:
    """One condition's scores, by policy and variant."""

    def __init__(self, plan, condition, seeds, workers):
        variants = ["policy", "adaptive", *["gp-mpc"] * (condition in STRIDE)]
        cells = [c for c in plan.cells if c.condition == condition and c.variant in variants]
        if not cells:
            raise SystemExit(f"--only: choose from {', '.join(plan.experiment.conditions)}.")
        cells += [nudged(c) for c in cells if (condition, c.variant) == (ROUGH, "policy")]
        planned = [plan.scenario(PlannedTrial(*each)) for each in product(cells, seeds)]
        found = walk_all(planned, score, workers, condition)
        self._scores = {(c.policy, c.variant): list(islice(found, len(seeds))) for c in cells}
        self.variants = list(dict.fromkeys(cell.variant for cell in cells))
        self._sound = {p: list(map(got_along, self._scores[p, "policy"])) for p in plan.policies}
        self._weights, self.scenario = weights_of(len(seeds)), planned[0]

    def endings(self, variant, policies):
        return endings(each for policy in policies for each in self._scores[policy, variant])

    @np.errstate(invalid="ignore")
    def means(self, metric, variant, policies):
        """By resample, for each of `policies` that ever succeeds alone."""
        columns = [
            self._weights[:, sound] @ values[sound] / self._weights[:, sound].sum(axis=1)
            for policy in policies
            if any(sound := self._sound[policy])
            for values in [np.array([s[metric] for s in self._scores[policy, variant]], float)]
        ]
        return np.reshape(columns, (-1, len(self._weights))).T

    def ratio(self, metric, variant, baseline, policies):
        """By resample, the mean over the policies."""
        ours, theirs = (self.means(metric, each, policies) for each in (variant, baseline))
        return np.nanmean(ours / theirs, axis=1)

    def harmed(self, variant, policies):
        """For each figure: whether it is harmed, and whether its whole interval is."""
        ours, bare = (
            np.hstack([self.means(metric, each, policies) for metric in HARM_METRICS])
            for each in (variant, "policy")
        )
        excess = ours - np.maximum(HARM_RATIO * bare, bare + HARM_MARGIN)
        return excess[0] > 0, np.nanquantile(excess[1:], 0.025, axis=0) > 0


def ramp_error(scenario):
    """The forward RMSE of a robot that follows the acceleration limit's ramp with no lag at all."""
    time = np.arange(SETTLING, scenario.plan.duration, TRUTH_PERIOD)
    return rms(ramped(scenario, time)[:, 0] - [scenario.plan.command_at(t)[0] for t in time])


def add_targets(table, walks, condition, policies):
    if condition in STRIDE:
        ratio = walks.ratio("vx_rmse_stride", "adaptive", "gp-mpc", policies)
        text = (
            f"{condition}, {STRIDE[condition]} of `gp-mpc`'s stride error: {with_interval(ratio)}"
        )
        table.target(text, ratio[0] <= STRIDE[condition])
    if condition == CHANGING:
        ratio = walks.ratio("vx_rmse", "adaptive", "policy", policies)
        floor = np.mean(ramp_error(walks.scenario) / walks.means("vx_rmse", "policy", policies)[0])
        text = f"{condition}, {CHANGING_RMSE} of the bare forward RMSE: {with_interval(ratio)}"
        text += f". A robot that followed the ramp with no lag would have {floor:.2f}"
        table.target(text, ratio[0] <= CHANGING_RMSE)
    for drift in ("heading_drift", "sideways_drift") if condition == LONG else ():
        ours, bare = (walks.means(drift, v, policies)[0].mean() for v in ("adaptive", "policy"))
        text = f"a fifth of the bare policy's `{drift}`: {ours:.3f} against {bare:.3f}"
        table.target(text, ours <= DRIFT * bare)


def gain(options):
    paths = [WALKERS.get(name, Path(name)) for name in options.policies]
    plan = make_plan(find_experiment("tracking"), paths)
    called = dict(zip(options.policies, plan.policies, strict=True))
    groups = {g: [called[n] for n in names] for g, names in groups_of(options.policies).items()}
    columns = "Condition", "Policies", "Run", "Endings", "Figures harmed", "Beyond chaos"
    columns += "Forward RMSE, of bare", "Stride error, of `gp-mpc`'s"
    sample = f"{len(paths)} policies, {options.seeds} seeds unless a row names fewer"
    table, harmed = Table("tracking", "tracking", sample, *columns), 0
    for condition, _, count in (each.partition("=") for each in options.only):
        seeds = range(options.seed, options.seed + int(count or options.seeds))
        walks = Walks(plan, condition, seeds, options.workers)
        for (group, policies), variant in product(groups.items(), walks.variants):
            first = f"{condition}{f' ({count})' * bool(count)}", group
            cells = [*first, "`policy`", walks.endings(variant, policies), "", "", "", ""]
            if variant != "policy":
                figures, surely = walks.harmed(variant, policies)
                cells[:3] = "", "", f"`{variant}`"
                cells[4:6] = f"{figures.sum()} of {len(figures)}", "" if count else surely.sum()
                cells[6] = with_interval(walks.ratio("vx_rmse", variant, "policy", policies))
            if variant == "adaptive" and condition in STRIDE:
                cells[7] = with_interval(walks.ratio("vx_rmse_stride", variant, "gp-mpc", policies))
            table.row(*cells)
        harmed += 0 if count else walks.harmed("adaptive", plan.policies)[1].sum()
        add_targets(table, walks, condition, plan.policies)
    table.target(f"`adaptive` harms no figure beyond chaos; it harms {harmed}", not harmed)
    return table


def slammed(job):
    name, ground, controller, seed = job
    candidate = Candidate(name, load_walker(name), RunConfig(controller=controller))
    walk = random_walk(candidate, Population(), seed).but(sim={"terrain": ground})
    return Slammed.in_the_stack(walk, Hunting().tilt)


@np.errstate(invalid="ignore", divide="ignore")
def falls(options):
    sample = f"{len(options.policies)} policies, {options.seeds} robots for each on each ground"
    columns = "Ground", "Policies", "Alone", "Under `adaptive`", "Falls an hour, of bare"
    table, higher = Table("tracking", "falls", sample, *columns), []
    seeds, weights = range(options.seed, options.seed + options.seeds), weights_of(options.seeds)

    def per_hour(walks):
        """By resample. `walks` are by policy and seed."""
        failed = np.array([[bool(each.failure) for each in row] for row in walks]).sum(axis=0)
        hours = [rate_of(column).hours for column in zip(*walks, strict=True)]
        return weights @ failed / (weights @ hours)

    for ground in options.grounds:
        cases = list(product(options.policies, ("policy", "adaptive")))
        jobs = [(name, ground, run, seed) for name, run in cases for seed in seeds]
        found = run_jobs(slammed, jobs, options.workers, ground)
        walks = {case: list(islice(found, len(seeds))) for case in cases}
        for group, names in (groups_of(options.policies) | {"all": options.policies}).items():
            bare, ours = ([walks[name, run] for name in names] for run in ("policy", "adaptive"))
            texts = (rate_of([each for row in rows for each in row]).text for rows in (bare, ours))
            ratio = per_hour(ours) / per_hour(bare)
            table.row(ground, group, *texts, with_interval(ratio) if np.isfinite(ratio[0]) else "")
        higher += [ground] * bool(ratio[0] > 1)
    text = "no more falls an hour than the bare policy on any ground"
    table.target(text + f"; not so on {', '.join(higher)}" * bool(higher), not higher)
    return table


if __name__ == "__main__":
    measures = {"gain": gain, "falls": falls}
    options = parser(__doc__)
    options.add_argument("what", choices=measures, nargs="?", default="gain")
    options.add_argument("--only", nargs="+", default=USUAL, metavar="CONDITION[=SEEDS]")
    options.add_argument("--grounds", nargs="+", default=GROUNDS)
    options.add_argument("--seeds", type=int, help="default: 10, and 6 for falls")
    options.add_argument("--policies", nargs="+", default=list(WALKERS))
    options.add_argument("--seed", "--first-seed", type=int, default=5000, help="tuned under 1000")
    options = options.parse_args()
    options.seeds = options.seeds or (6 if options.what == "falls" else 10)
    conclude(options, measures[options.what](options))
