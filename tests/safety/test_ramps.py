from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import CommandShaper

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
    assert not shaper.braked
    assert DT * np.sum(hold(shaper, (0.5, 0, 0), SLOWING, 0.5)) == approx(0.125, abs=0.005)
    assert shaper.braked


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
