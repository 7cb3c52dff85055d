"""Paired comparisons, by the paper's rule: Shapiro-Wilk, then a paired t or a Wilcoxon test."""

import math
import warnings
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from surefoot.arrays import Array

SIGNIFICANCE = 0.05
FEWEST_PAIRS = 3  # Shapiro-Wilk needs this many
_RESAMPLES = 2000
_DIGITS = 12  # of a difference, so that rounding in the subtraction does not break a tie


class PairedTest(NamedTuple):
    """Of a sample with its baseline. Differences are sample less baseline; NaN means undefined."""

    pairs: int
    lower: int  # pairs in which the sample is the lower
    difference: float  # mean
    change: float  # the mean difference as a share of the baseline's mean
    # The 95% interval of the mean difference: Student's with the t test, otherwise a bootstrap's.
    low: float = math.nan
    high: float = math.nan
    shapiro_p: float = math.nan
    test: Literal["t", "wilcoxon", "none"] = "none"
    statistic: float = math.nan  # t, or the smaller rank sum W
    p: float = math.nan  # two-sided
    effect_size: float = math.nan  # Cohen's dz with the t test, otherwise rank-biserial r

    @property
    def significant(self) -> bool:
        return self.p < SIGNIFICANCE


def mean_and_deviation(sample: Array) -> tuple[float, float]:
    """Of the finite values; the deviation is the sample's, with n - 1."""
    finite = sample[np.isfinite(sample)]
    mean = float(finite.mean()) if len(finite) else math.nan
    return mean, float(finite.std(ddof=1)) if len(finite) > 1 else math.nan


def compare(sample: Array, baseline: Array) -> PairedTest:
    """Entries at the same index are a pair. A pair with a NaN in it cannot be compared."""
    whole = np.isfinite(sample) & np.isfinite(baseline)
    if not whole.any():
        return PairedTest(0, 0, math.nan, math.nan)
    differences = np.round(sample[whole] - baseline[whole], _DIGITS)
    mean, scale = float(differences.mean()), abs(float(baseline[whole].mean()))
    result = PairedTest(
        len(differences), int((differences < 0).sum()), mean, mean / scale if scale else math.nan
    )
    if result.pairs < FEWEST_PAIRS:
        return result
    if not differences.any():
        return result._replace(low=0.0, high=0.0, p=1.0, effect_size=0.0)
    if np.ptp(differences) > 0:  # equal differences have no shape to test, and no t
        with warnings.catch_warnings(action="ignore"):  # its p is approximate past 5,000 pairs
            result = result._replace(shapiro_p=float(stats.shapiro(differences).pvalue))
    return (_t_test if result.shapiro_p >= SIGNIFICANCE else _wilcoxon)(differences, result)


def _t_test(differences: Array, result: PairedTest) -> PairedTest:
    test = stats.ttest_1samp(differences, 0.0)
    low, high = test.confidence_interval(1 - SIGNIFICANCE)
    return result._replace(
        low=float(low),
        high=float(high),
        test="t",
        statistic=float(test.statistic),
        p=float(test.pvalue),
        effect_size=result.difference / float(differences.std(ddof=1)),
    )


def _wilcoxon(differences: Array, result: PairedTest) -> PairedTest:
    """Zero differences carry no sign and are left out of the ranks, as Wilcoxon did."""
    signed = differences[differences != 0]
    test, ranks = stats.wilcoxon(signed), stats.rankdata(np.abs(signed))
    low, high = stats.bootstrap(
        (differences,),
        np.mean,
        n_resamples=_RESAMPLES,
        confidence_level=1 - SIGNIFICANCE,
        method="percentile",
        rng=0,
    ).confidence_interval
    return result._replace(
        low=float(low),
        high=float(high),
        test="wilcoxon",
        statistic=float(test.statistic),
        p=float(test.pvalue),
        effect_size=float(ranks.dot(np.sign(signed)) / ranks.sum()),
    )


def rate_interval(successes: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval of a success rate."""
    low, high = stats.binomtest(successes, trials).proportion_ci(1 - SIGNIFICANCE, "wilson")
    return float(low), float(high)
