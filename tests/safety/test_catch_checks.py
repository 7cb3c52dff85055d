"""The limit on catches."""

import pytest

from surefoot.safety.catch_checks import CatchChecks
from surefoot.safety.faults import Fault, mask_of
from surefoot.safety.modes import Mode

CAUGHT, REPEATED = mask_of(Fault.CAUGHT), mask_of(Fault.REPEATED_CATCHES)


def hold(checks, faults, seconds, mode=Mode.WALKING):
    return [checks.step(faults, mode, 0.01) for _ in range(round(100 * seconds))][-1]


@pytest.mark.parametrize(("gap", "fourth"), [(3.9, REPEATED), (4.1, 0)])
def test_a_fourth_catch_within_fifteen_seconds_ends_the_walk(gap, fourth):
    checks = CatchChecks()
    for _ in range(3):
        assert hold(checks, CAUGHT, 1) == hold(checks, 0, gap) == 0
    assert hold(checks, CAUGHT, 0.01) == fourth


def test_the_next_walk_starts_its_own_count():
    checks = CatchChecks()
    for _ in range(4):
        hold(checks, 0, 0.1)
        hold(checks, CAUGHT, 0.1)
    assert hold(checks, CAUGHT, 0.01, Mode.BALANCING) == 0
    assert hold(checks, CAUGHT, 1) == 0


def test_a_catch_that_never_settles_ends_the_walk():
    checks = CatchChecks()
    assert hold(checks, CAUGHT, 5.95) == 0
    assert hold(checks, CAUGHT, 0.1) == REPEATED


def test_a_standing_robot_may_be_caught_any_number_of_times():
    checks = CatchChecks()
    for _ in range(5):
        assert hold(checks, CAUGHT, 0.01, Mode.STANDING) == 0 and checks.recovering
        assert hold(checks, CAUGHT, 1, Mode.BALANCING) == hold(checks, 0, 0.1, Mode.STANDING) == 0
    assert hold(checks, CAUGHT, 7, Mode.BALANCING) == 0


def test_the_end_of_a_walk_waits_for_a_catch_but_not_for_ever():
    checks = CatchChecks()
    assert not checks.recovering
    hold(checks, 0, 3)
    hold(checks, CAUGHT, 1.45)
    assert checks.recovering
    hold(checks, CAUGHT, 0.1)
    assert not checks.recovering


def test_only_the_last_four_catches_count_however_late_in_the_walk():
    checks = CatchChecks()
    assert hold(checks, CAUGHT, 1) == hold(checks, 0, 30) == 0
    for _ in range(3):
        assert hold(checks, CAUGHT, 1) == hold(checks, 0, 1) == 0
    assert hold(checks, CAUGHT, 0.01) == REPEATED
