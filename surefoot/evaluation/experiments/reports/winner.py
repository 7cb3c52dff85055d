"""Which variant of an experiment won, and by how much, in words."""

import itertools

import numpy as np

from surefoot.evaluation.experiments.reports.names import name_of, unit_of
from surefoot.evaluation.experiments.reports.parts import p_value
from surefoot.evaluation.experiments.results import Results
from surefoot.report.pages.blocks import Banner
from surefoot.trials.statistics import compare, mean_and_deviation


def winner(results: Results) -> Banner:
    """By the first metric, averaged over the policies and conditions and paired by seed.

    A variant that falls more often than another is not called the winner.
    """
    metric = results.experiment.metrics[0]
    places = list(itertools.product(results.policies, results.conditions))

    def samples(variant: str, key: str) -> np.ndarray:
        return np.array([results.sample(*place, variant, key) for place in places])

    by_seed = {
        variant: np.array([mean_and_deviation(seed)[0] for seed in samples(variant, metric).T])
        for variant in results.variants
    }
    means = {variant: mean_and_deviation(sample)[0] for variant, sample in by_seed.items()}
    falls = {variant: int(np.nansum(samples(variant, "fell"))) for variant in results.variants}
    ranked = sorted((each for each in means if np.isfinite(means[each])), key=means.__getitem__)
    walks = len(places) * len(results.plan.seeds)
    lines = [
        f"{variant}: {means[variant]:.3g} {unit_of(metric)}".rstrip()
        + (f", against which {ranked[0]} is {_lower(means[ranked[0]], means[variant])}" * (n > 0))
        + f". It fell in {falls[variant]} of {walks} walks."
        for n, variant in enumerate(ranked)
    ]
    if len(ranked) < 2:
        return Banner("", f"No winner: under two variants have a {name_of(metric)}", lines)
    best, second = ranked[:2]
    test = compare(by_seed[best], by_seed[second])
    lines.append(
        f"Means over all conditions and policies. {best} beat {second} on {test.lower} of "
        f"{test.pairs} seeds, {p_value(test.p)}."
    )
    lead = f"{name_of(metric)} is {_lower(means[best], means[second])} than with {second}"
    if means[best] == means[second]:
        return Banner("", f"A tie: {best} and {second} have the same {name_of(metric)}", lines)
    if falls[best] > falls[safest := min(ranked, key=falls.__getitem__)]:
        title = f"No clear winner: with {best} the {lead}, but it falls more often than {safest}"
        return Banner("warn", title, lines)
    if not test.significant:
        return Banner("warn", f"No clear winner: with {best} the {lead}, perhaps by chance", lines)
    return Banner("good", f"{best} wins: the {lead}", lines)


def _lower(value: float, other: float) -> str:
    share = 1 - value / other if other else 0.0
    return f"{share:.{0 if share >= 0.1 else 1}%} lower"
