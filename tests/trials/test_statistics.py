import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from surefoot.trials.statistics import compare, mean_and_deviation, rate_interval

# Student's sleep data (1908): hours gained by ten patients under two drugs.
DRUG_1 = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
DRUG_2 = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])


def test_normal_differences_get_the_paired_t_test():
    random = np.random.default_rng(1)
    baseline = random.normal(1.0, 0.3, 20)
    sample = baseline + random.normal(-0.1, 0.1, 20)
    result, expected = compare(sample, baseline), stats.ttest_rel(sample, baseline)
    assert result.test == "t" and result.significant
    assert result.shapiro_p == pytest.approx(stats.shapiro(sample - baseline).pvalue)
    assert (result.statistic, result.p) == pytest.approx((expected.statistic, expected.pvalue))
    assert (result.low, result.high) == pytest.approx(expected.confidence_interval())
    assert result.effect_size == pytest.approx(expected.statistic / math.sqrt(20))
    assert result.change == pytest.approx(sample.mean() / baseline.mean() - 1)


def test_the_sleep_data_with_its_zero_and_its_tie_gets_wilcoxon():
    result = compare(DRUG_1, DRUG_2)
    assert result.shapiro_p == pytest.approx(0.0333, abs=1e-4)
    assert (result.test, result.statistic, result.effect_size) == ("wilcoxon", 0, -1)
    assert result.p == pytest.approx(stats.wilcoxon(DRUG_1, DRUG_2).pvalue)
    assert result.p == pytest.approx(2 / 2**9)  # nine differences, all of one sign
    assert (result.pairs, result.lower, result.difference) == (10, 9, pytest.approx(-1.58))
    assert -2.6 < result.low < -2 and -1.1 < result.high < -0.7


@pytest.mark.parametrize(
    ("ranks_up", "w", "p"), [([20, 19, 6], 45, 0.024), ([20, 19, 4], 43, 0.019)]
)
def test_the_papers_own_rank_sums_give_its_p_values(ranks_up, w, p):
    ranks = np.arange(1, 21)
    differences = np.where(np.isin(ranks, ranks_up), 1, -1) * 1.6**ranks
    result = compare(differences, np.zeros(20))
    assert (result.test, result.statistic, round(result.p, 3)) == ("wilcoxon", w, p)
    assert result.effect_size == pytest.approx((w - (210 - w)) / 210)


def test_ties_stay_ties_through_rounding_error():
    tenths = np.array([1, 1, 1, -1, -1, 2, 2, 2, -2, 3, 3, 1, 1, 2, 40, 1, -3, 1])
    baseline = np.linspace(0.1, 7.3, len(tenths))
    result, expected = compare(baseline + tenths / 10, baseline), stats.wilcoxon(tenths)
    assert result.test == "wilcoxon"
    assert (result.statistic, result.p) == pytest.approx((expected.statistic, expected.pvalue))


def test_all_zero_differences_are_no_evidence():
    result = compare(DRUG_1, DRUG_1.copy())
    assert (result.test, result.p, result.effect_size) == ("none", 1, 0)
    assert (result.low, result.difference, result.high, result.significant) == (0, 0, 0, False)


def test_equal_differences_have_no_t_and_get_wilcoxon():
    result = compare(DRUG_1 + 0.5, DRUG_1)
    assert result.test == "wilcoxon"
    assert result.p == pytest.approx(stats.wilcoxon(np.full(10, 0.5)).pvalue)
    assert (result.low, result.high) == (0.5, 0.5)


def test_too_few_pairs_are_described_and_not_tested():
    result = compare(np.array([1.0, 2.0, np.nan]), np.array([2.0, 4.0, 1.0]))
    assert (result.pairs, result.difference, result.test) == (2, -1.5, "none")
    assert not result.significant
    assert compare(np.array([np.nan]), np.ones(1)).pairs == 0


@given(st.lists(st.integers(-50, 50), min_size=16, max_size=30, unique=True))
def test_swapping_the_samples_mirrors_the_result(values):
    sample = np.array(values) ** 3 / 7
    forward, backward = compare(sample, 0 * sample), compare(0 * sample, sample)
    assert forward.p == pytest.approx(backward.p) and 0 <= forward.p <= 1
    assert forward.effect_size == pytest.approx(-backward.effect_size)
    assert forward.low == pytest.approx(-backward.high)
    assert forward.low <= forward.difference <= forward.high


def test_spreads_and_rates():
    assert mean_and_deviation(np.array([1.0, 3.0, np.nan])) == pytest.approx((2, math.sqrt(2)))
    assert rate_interval(20, 20) == pytest.approx((20 / (20 + 1.959964**2), 1))
