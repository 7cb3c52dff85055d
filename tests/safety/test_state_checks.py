import math

import numpy as np
import pytest

from surefoot.go2.joints import LOWER, MAX_SPEED, STANDING_POSE, UPPER
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.state_checks import StateChecks
from tests.states import make_state

DT = 0.002


@pytest.fixture
def checks():
    return StateChecks(SafetyConfig())


def first_fault(checks, ticks=400, tick=lambda n: 2 * n, **fields):
    """The number of ticks until a fault, and the faults then."""
    for n in range(ticks):
        if faults := checks.step(make_state(tick=tick(n), **fields), DT):
            return n + 1, faults_in(faults)
    return None


def leaning(angle, axis=(1, 0, 0), scale=1.0):
    return scale * np.array([math.cos(angle / 2), *np.multiply(axis, math.sin(angle / 2))])


def one_joint(base, joint, value):
    values = np.array(np.broadcast_to(base, 12), float)
    values[joint] = value
    return values


def test_nothing_is_trusted_before_the_first_state(checks):
    assert (checks.valid, checks.upright) == (False, False)


def test_a_healthy_robot_passes_across_a_tick_wrap(checks):
    assert first_fault(checks, tick=lambda n: 2**32 - 100 + 2 * n) is None
    assert (checks.valid, checks.upright) == (True, True)


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, -1, 0), (0.6, 0.8, 0)])
@pytest.mark.parametrize("scale", [1.0, -1.0, 1.04, 0.96])
def test_tilt_stops_at_once_in_any_direction(checks, axis, scale):
    assert first_fault(checks, 2, quaternion=leaning(0.79, axis, scale)) is None
    state = make_state(tick=4, quaternion=leaning(0.81, axis, scale))
    assert faults_in(checks.step(state, DT)) == [Fault.TILT]


def test_heading_is_not_tilt(checks):
    assert first_fault(checks, 2, quaternion=leaning(2.0, (0, 0, 1))) is None


@pytest.mark.parametrize(("angle", "upright"), [(0.54, True), (0.56, False), (3.1, False)])
def test_upright(checks, angle, upright):
    checks.step(make_state(quaternion=leaning(angle)), DT)
    assert checks.upright is upright


@pytest.mark.parametrize(("angle", "level"), [(0.11, True), (0.13, False)])
def test_level(checks, angle, level):
    checks.step(make_state(quaternion=leaning(angle)), DT)
    assert checks.level is level
    checks.step(make_state(quaternion=(0, 0, 0, 0)), DT)
    assert checks.level is False


@pytest.mark.parametrize(
    "fields",
    [
        {"gyro": (0, math.nan, 0)},
        {"gyro": (0, 0, -41)},
        {"accelerometer": (math.inf, 0, 0)},
        {"quaternion": (0, 0, 0, 0)},
        {"quaternion": (1, 0, 0, 0.4)},
        {"quaternion": (math.nan, 0, 0, 0)},
        {"q": one_joint(STANDING_POSE, 11, 7)},
        {"dq": one_joint(0, 0, -101)},
        {"tau": one_joint(0, 5, 101)},
    ],
)
def test_impossible_values_stop_at_once(checks, fields):
    checks.step(make_state(tick=-2), DT)
    assert first_fault(checks, **fields) == (1, [Fault.INVALID_STATE])
    assert (checks.valid, checks.upright) == (False, False)


def test_values_at_the_edge_of_the_possible_pass(checks):
    assert first_fault(checks, 9, gyro=(40, 0, 0), tau=100) is None
    assert first_fault(checks, 1, lambda _: 20, gyro=(40, 0, 0), dq=50) is None


@pytest.mark.parametrize("joint", [0, 1, 7, 11])
@pytest.mark.parametrize(("stop", "outward"), [(LOWER, -1), (UPPER, 1)])
def test_a_joint_past_its_range(joint, stop, outward):
    pressed = one_joint(STANDING_POSE, joint, stop[joint] + outward * 0.14)
    assert first_fault(StateChecks(SafetyConfig()), 20, q=pressed) is None
    for beyond, ticks in (0.16, 31), (0.34, 31), (0.36, 6):
        broken = one_joint(STANDING_POSE, joint, stop[joint] + outward * beyond)
        found = first_fault(StateChecks(SafetyConfig()), q=broken)
        assert found == (pytest.approx(ticks, abs=1), [Fault.JOINT_POSITION])


@pytest.mark.parametrize(("times", "ticks"), [(1.21, 31), (1.89, 31), (1.91, 6)])
def test_a_joint_too_fast(checks, times, ticks):
    assert first_fault(StateChecks(SafetyConfig()), 40, dq=1.19 * MAX_SPEED) is None
    found = first_fault(checks, dq=one_joint(0, 2, -times * MAX_SPEED[2]))
    assert found == (pytest.approx(ticks, abs=1), [Fault.JOINT_SPEED])


def test_an_impact_on_a_stair_is_ridden_out(checks):
    jolted = {"q": one_joint(STANDING_POSE, 2, LOWER[2] - 0.2), "dq": 1.55 * MAX_SPEED}
    for n in range(200):
        assert not checks.step(make_state(tick=2 * n, **jolted if n % 100 < 14 else {}), DT)


def test_frozen_data_is_stale_after_60_ms(checks):
    ticks, faults = first_fault(checks, tick=lambda _: 5)
    assert (ticks, faults) in [(31, [Fault.STATE_STALE]), (32, [Fault.STATE_STALE])]


def test_states_that_fall_behind_are_stale_and_recover_in_a_second(checks):
    assert first_fault(checks, tick=lambda n: n) == (124, [Fault.STATE_STALE])
    for n in range(124, 1000):
        checks.step(make_state(tick=n), DT)
    stale = [checks.step(make_state(tick=1001 + 2 * n), DT) > 0 for n in range(600)]
    assert sum(stale) == pytest.approx(499, abs=2)


def test_time_gained_earlier_does_not_hide_lag(checks):
    checks.step(make_state(tick=-5000), DT)
    assert first_fault(checks, tick=lambda n: n)[0] == pytest.approx(126.5, abs=1)


def test_a_clock_that_is_slightly_slow_passes(checks):
    assert first_fault(checks, 2000, tick=lambda n: round(1.85 * n)) is None


def test_a_backward_tick(checks):
    assert first_fault(checks, tick=lambda n: 1000 - 999 * n) == (2, [Fault.TICK_BACKWARD])
    assert first_fault(checks, tick=lambda _: 0) == (1, [Fault.TICK_BACKWARD])
