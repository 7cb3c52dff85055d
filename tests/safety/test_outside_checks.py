import math

import numpy as np
import pytest

from surefoot.safety.faults import Fault, faults_in, mask_of
from surefoot.safety.outside_checks import OutsideCheck, StaleExcuse

POINTS = np.array([[0.0, 0.35], [0.3, 0.0], [0.3, 0.3]])  # the last is not underfoot


@pytest.mark.parametrize(
    ("scan", "agrees"),
    [
        ([0.3, 0.3, 0.3], True),
        ([0.45, 9, 9], True),  # one stair, or a gap, among the points underfoot
        ([9, 0.16, 9], True),
        ([0.46, 0.14, 0.3], False),
        ([-0.3, -0.3, -0.3], False),
        ([0, 0, 0], False),
    ],
)
def test_a_scan_must_meet_the_feet_somewhere_under_the_robot(scan, agrees):
    assert OutsideCheck(0.5, POINTS).agrees(np.array([*scan, 0.3]), 0.3 + 1e-9) is agrees


def test_the_tolerance_itself_passes():
    assert OutsideCheck(0.5, POINTS).agrees(np.full(3, 0.15), 0.0)


@pytest.mark.parametrize("points", [None, POINTS[2:]])
def test_with_no_point_underfoot_nothing_is_compared(points):
    assert OutsideCheck(0.5, points).agrees(np.array([9.0]), 0.3)


@pytest.mark.parametrize(("age", "stale"), [(0.5, 0), (0.51, 1), (math.inf, 1), (math.nan, 1)])
def test_an_old_sample_is_stale(age, stale):
    assert faults_in(OutsideCheck(0.5, None).faults(age, True, 1)) == [Fault.OUTSIDE_STALE] * stale


def test_a_mismatch_must_last():
    check = OutsideCheck(0.5, POINTS)
    found = [check.faults(0, agrees, 0.125) for agrees in (False, False, True, False, False, False)]
    assert found == [0] * 5 + [1 << Fault.SCAN_MISMATCH]


def test_a_stale_scan_is_excused_while_the_robot_stays_and_for_one_timeout_after():
    excuse, faults = StaleExcuse(0.5), mask_of(Fault.OUTSIDE_STALE, Fault.SCAN_MISMATCH)
    assert excuse.step(faults, False, 0.125) == faults
    left = [faults_in(excuse.step(faults, tick < 9, 0.125)) for tick in range(14)]
    assert left == [[Fault.SCAN_MISMATCH]] * 12 + [faults_in(faults)] * 2
