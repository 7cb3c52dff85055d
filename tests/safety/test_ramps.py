from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import STILL, CommandLimiter, CommandShaper, Envelope

CRUISING = SimpleNamespace(cruising=True, slowing=False)
SLOWING = SimpleNamespace(cruising=False, slowing=True)
STOPPED = SimpleNamespace(cruising=False, slowing=False)
DT = 1 / 64


def hold(shaper, wanted, machine, seconds):
    return [shaper.step(np.array(wanted), machine, DT) for _ in range(round(seconds / DT))]


@given(st.lists(st.tuples(arrays(float, 3, elements=st.floats(-2, 2)), st.booleans()), max_size=9))
def test_no_operator_can_exceed_the_accelerations(moves):
    shaper, commands = CommandShaper(SafetyConfig()), [np.zeros(3)] * 2
    for wanted, cruising in moves:
        commands += hold(shaper, wanted, CRUISING if cruising else SLOWING, 0.25)
    rates = np.diff(commands, axis=0) / DT
    assert np.hypot(rates[:, 0], rates[:, 1]).max() <= 1 + 1e-9
    assert np.abs(rates[:, 2]).max() <= 2 + 1e-9


def test_all_axes_arrive_together():
    commands = hold(CommandShaper(SafetyConfig()), (0.3, -0.4, 0.2), CRUISING, 0.75)
    assert commands[15] == approx([0.15, -0.2, 0.1])
    assert commands[31] == approx([0.3, -0.4, 0.2]) and commands[-1].tolist() == [0.3, -0.4, 0.2]
    assert hold(CommandShaper(SafetyConfig()), (0, 0, -3), CRUISING, 1)[-1] == approx([0, 0, -2])


def test_from_the_hardware_cap_the_command_covers_an_eighth_of_a_metre():
    shaper = CommandShaper(SafetyConfig())
    hold(shaper, (0.5, 0, 0), CRUISING, 1)
    assert not shaper.braked(STILL, DT)
    assert DT * np.sum(hold(shaper, (0.5, 0, 0), SLOWING, 0.5)) == approx(0.125, abs=0.005)
    assert shaper.braked(STILL, DT)


def test_a_stop_is_not_ramped():
    shaper = CommandShaper(SafetyConfig())
    hold(shaper, (0.5, 0, 0), CRUISING, 1)
    assert not hold(shaper, (0.5, 0, 0), STOPPED, DT)[0].any()


def test_a_method_run_as_published_gets_steps_and_still_brakes():
    shaper = CommandShaper(SafetyConfig(envelope=False))
    assert hold(shaper, (0.5, 0, 0), CRUISING, DT)[0][0] == 0.5
    assert hold(shaper, (0.5, 0, 0), SLOWING, 0.25)[-1][0] == 0.25


def test_a_lowered_acceleration_is_obeyed():
    shaper = CommandShaper(SafetyConfig(max_acceleration=0.5))
    assert hold(shaper, (1.0, 0, 0), CRUISING, 1)[-1] == approx([0.5, 0, 0])


def test_a_walk_has_braked_once_the_policy_is_told_zero_but_a_controller_cannot_prolong_it():
    shaper, told = CommandShaper(SafetyConfig()), np.array([0.1, 0, 0])
    hold(shaper, (0, 0, 0), SLOWING, DT)
    assert shaper.braked(STILL, DT)
    verdicts = [shaper.braked(told, DT) for _ in range(64)]
    assert verdicts == [False] * 32 + [True] * 32  # a full correction is 0.5 m/s


ENVELOPE = Envelope(SafetyConfig(max_speed=0.6), np.array([-0.3, -0.2, -1]), np.ones(3), False)


@given(st.lists(arrays(float, 3, elements=st.floats(-3, 3)), min_size=1, max_size=80))
def test_whatever_comes_before_it_the_limiter_keeps_range_speed_and_acceleration(proposals):
    limiter = CommandLimiter(SafetyConfig(max_acceleration=0.3, max_yaw_acceleration=0.9))
    told = np.array([STILL, *(limiter.step(each, ENVELOPE, 0.25) for each in proposals)])
    rates = np.diff(told, axis=0) / 0.25
    assert np.hypot(*rates.T[:2]).max() <= 0.3 + 1e-6 and np.abs(rates[:, 2]).max() <= 0.9 + 1e-6
    assert np.hypot(*told.T[:2]).max() <= 0.6 + 1e-9
    assert all(ENVELOPE.trained_on(each * (1 - 1e-9)) for each in told)


def test_the_limiter_starts_from_rest_again_and_passes_a_published_method():
    limiter, fast = CommandLimiter(SafetyConfig()), np.array([5.0, 0, 0])
    assert limiter.step(fast, ENVELOPE, 9)[0] == 0.6 and not ENVELOPE.trained_on(fast)
    limiter.restart()
    assert limiter.step(fast, ENVELOPE, 0.1)[0] == approx(0.1)
    assert CommandLimiter(SafetyConfig(envelope=False)).step(fast, ENVELOPE, DT) is fast
