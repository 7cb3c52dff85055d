import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import Envelope

LOW, HIGH = np.array([-0.6, -0.4, -1.2]), np.array([1.0, 0.7, 1.1])


def envelope(hardware=False, low=LOW, high=HIGH, **settings):
    return Envelope(SafetyConfig(**settings), low, high, hardware)


def apply(fence, wanted, proposed, proposed_for=None):
    vectors = wanted, proposed, wanted if proposed_for is None else proposed_for
    return fence.apply(*(np.array(vector, float) for vector in vectors))


@given(
    st.booleans(),
    arrays(float, 3, elements=st.floats(-0.35, 0.35)),
    arrays(float, 3, elements=st.floats(width=32)),
    arrays(float, 3, elements=st.floats(-1, 1)),
)
def test_any_proposal_ends_inside_the_envelope(hardware, wanted, proposed, earlier):
    applied = envelope(hardware).apply(wanted, proposed, earlier)
    assert ((applied >= LOW) & (applied <= HIGH)).all()
    assert not hardware or math.hypot(*applied[:2]) <= 0.5 + 1e-12
    assert (np.abs(applied - wanted) <= np.array([0.4, 0.3, 0.5]) + 1e-12).all()
    assert not envelope(hardware).apply(np.zeros(3), proposed, earlier).any()


def test_slowing_to_the_cap_takes_no_axis_out_of_reach():
    told = apply(envelope(True), (0.3, 0.35, 0), (0.7, 0.05, 0.2))
    assert told[1:] == approx([0.05, 0.2]) and 0.45 < math.hypot(*told[:2]) <= 0.5


def test_a_modest_correction_passes_and_a_large_one_is_bounded():
    assert apply(envelope(), (0.5, 0, 0), (0.7, -0.1, 0.2)) == approx([0.7, -0.1, 0.2])
    assert apply(envelope(), (0.5, 0, 0), (5, -5, 5)) == approx([0.9, -0.3, 0.5])
    assert apply(envelope(), (0.5, 0, 0), (0.7, math.nan, 0)) == approx([0.5, 0, 0])


def test_a_touch_of_the_stick_allows_only_a_small_correction():
    assert apply(envelope(), (0.01, 0, 0), (5, 5, -5)) == approx([0.05, 0.03, -0.05])
    assert apply(envelope(), (0, 0.05, 0), (5, 5, -5)) == approx([0.2, 0.2, -0.25])
    assert apply(envelope(), (0, 0, 0.1), (5, 5, -5)) == approx([0.2, 0.15, -0.15])


def test_easing_off_acts_at_once_and_speeding_up_waits_for_the_supervisor():
    slower = apply(envelope(), (0.6, 0, -0.5), (0.9, 0.1, -0.9), (0.8, 0, -0.8))
    assert slower == approx([0.7, 0.1, -0.6])
    faster = apply(envelope(), (0.8, 0.2, -0.3), (0.7, 0.1, -0.1), (0.6, 0, 0))
    assert faster == approx([0.7, 0.1, -0.1])


def test_a_real_robot_is_capped_until_the_user_raises_the_cap():
    assert envelope(True).low == approx([-0.5, -0.4, -1.2])
    assert envelope(True).high == approx([0.5, 0.5, 1.1])
    assert envelope(True).cap(np.array([0.48, 0.36, 1.0])) == approx([0.4, 0.3, 1.0])
    assert envelope(True, max_speed=0.8).cap(np.array([2.0, 0, 0])) == approx([0.8, 0, 0])
    assert envelope().cap(np.array([2.0, 2.0, -2.0])) == approx([1.0, 0.7, -1.2])


def walk_under_the_cap(gain, seconds=6):
    """What a policy that walks at `gain` times its command ends up being told, at full stick."""
    fence, told = envelope(True), np.zeros(3)
    for _ in range(round(50 * seconds)):
        fence.govern(gain * told, 0.02)
        told = apply(fence, (0.5, 0, 0), (0.9, 0, 0))
    return fence, told


@pytest.mark.parametrize("gain", [0.7, 1.0, 1.3])
def test_the_cap_holds_the_speed_over_the_ground_whatever_a_supervisor_asks(gain):
    assert gain * walk_under_the_cap(gain)[1][0] == approx(0.51, abs=0.005)


def test_the_governor_is_bounded_and_gives_nothing_extra_without_an_estimate():
    assert walk_under_the_cap(9)[1][0] == approx(0.25)
    fence, told = walk_under_the_cap(0)
    assert told[0] == approx(0.75)
    fence.govern(None, 0.02)
    assert fence.tell(told)[0] == 0.5
    uncapped = envelope()
    uncapped.govern(np.full(3, 9.0), 0.02)
    assert uncapped.tell(2 * HIGH) == approx(HIGH)


def test_stopping_is_allowed_outside_the_trained_range():
    assert not envelope(low=HIGH / 2).cap(np.zeros(3)).any()
    assert not envelope(high=LOW / 2).cap(np.zeros(3)).any()


def test_only_simulation_can_lift_it():
    assert apply(envelope(envelope=False), (0.5, 0, 0), (0, 2, 0)) == approx([0, 2, 0])
    assert not apply(envelope(envelope=False), (0, 0, 0), (0, 2, 0)).any()
    assert apply(envelope(True, envelope=False), (0.5, 0, 0), (0, 2, 0)) == approx([0.1, 0.3, 0])


def test_the_yaw_rate_can_be_capped():
    fence = envelope(max_yaw_rate=0.5)
    assert (
        fence.cap(np.array([0.0, 0.0, 1.0]))[2] == -fence.cap(np.array([0.0, 0.0, -1.0]))[2] == 0.5
    )


def test_the_governor_treats_sideways_speed_like_forward_speed():
    told = []
    for velocity in np.array([0.6, 0, 0]), np.array([0, 0.6, 0]):
        fence = envelope(True)
        for _ in range(50):
            fence.govern(velocity, 0.02)
        told.append(fence.tell(np.array([0.9, 0, 0]))[0])
    assert told[0] == approx(told[1]) and told[0] != approx(0.5)
