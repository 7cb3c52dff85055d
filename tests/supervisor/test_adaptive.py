"""What an operator expects of the adaptive supervisor, on a robot reduced to a lag."""

import numpy as np
import pytest

from surefoot.supervisor.adaptive import gait_forecast
from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from tests.supervisor.plant import HIGH, LOW, Plant, walk

FORWARD = [0.5, 0.0, 0.0]


def adaptive():
    return make_supervisor(Controller.ADAPTIVE, SupervisorConfig(), LOW, HIGH)


@pytest.mark.parametrize("controller", [Controller.ADAPTIVE, Controller.INTEGRAL])
@pytest.mark.parametrize(("gain", "time_constant"), [(0.7, 0.3), (1.2, 0.1)])
def test_leaves_no_steady_error_on_any_axis(controller, gain, time_constant):
    supervisor = make_supervisor(controller, SupervisorConfig(), LOW, HIGH)
    plant, wanted = Plant(gain, time_constant, delay=0, offset=-0.03), [0.5, -0.2, 0.3]
    record = walk(supervisor, plant, wanted, 20.0)
    np.testing.assert_allclose(record.velocity[-50:].mean(axis=0), wanted, atol=0.004)


@pytest.mark.parametrize("delay", [0, 1])
def test_does_not_ring_when_the_policy_answers_late(delay):
    record = walk(adaptive(), Plant(1.0, 0.12, delay, noise=0.005), FORWARD, 20.0)
    assert record.velocity[-200:].std(axis=0).max() < 0.02


@pytest.mark.parametrize("time_constant", [0.08, 0.3])
def test_a_new_command_is_overshot_by_little_and_briefly(time_constant):
    speed = walk(adaptive(), Plant(1.0, time_constant, delay=0), FORWARD, 3.0).velocity[:, 0]
    assert speed.max() < 0.65
    assert np.abs(speed[25:] - 0.5).max() < 0.05


def test_a_wrong_forecast_cannot_hold_the_command_at_its_limit(monkeypatch):
    headwind = np.full((gait_forecast.STEPS, 3), -0.5)
    monkeypatch.setattr(gait_forecast.GaitForecast, "step", lambda *_: (headwind, headwind))
    speed = walk(adaptive(), Plant(delay=0), FORWARD, 6.0).velocity[-50:, 0]
    assert speed.mean() < 0.6


def test_releasing_the_stick_commands_zero_at_once():
    supervisor, plant = adaptive(), Plant(gain=0.6, offset=-0.05, noise=0.02)
    assert walk(supervisor, plant, FORWARD, 5.0).applied[-25:, 0].mean() > 0.7
    assert not walk(supervisor, plant, [0, 0, 0], 2.0).applied.any()


@pytest.mark.parametrize("wanted", [LOW, HIGH, 2 * HIGH])
def test_stays_within_the_trained_ranges(wanted):
    record = walk(adaptive(), Plant(gain=0.5, noise=0.1), wanted, 4.0)
    assert (record.applied >= LOW).all() and (record.applied <= HIGH).all()
    assert np.abs(record.applied).max() == pytest.approx(1.0)


@pytest.mark.parametrize("gain", [0.0, 0.3], ids=["blocked", "slipping"])
@pytest.mark.parametrize("seconds", [1.0, 30.0])
def test_does_not_lunge_once_it_is_free_again(gain, seconds):
    supervisor, plant = adaptive(), Plant(gain=0.9, delay=0, noise=0.005)
    walk(supervisor, plant, FORWARD, 5.0)
    plant.gain = gain
    walk(supervisor, plant, FORWARD, seconds)
    plant.gain = 0.9
    speed = walk(supervisor, plant, FORWARD, 3.0).velocity[:, 0]
    assert speed.max() < 0.68
    assert np.abs(speed[20:] - 0.5).max() < 0.04


@pytest.mark.parametrize(
    "trouble", [{"health": 0.4}, {"health": np.nan}, {"contacts": np.zeros(4)}]
)
def test_fades_out_when_lifted_or_unsure_of_its_speed_and_learns_nothing_meanwhile(trouble):
    supervisor, plant = adaptive(), Plant(gain=0.8, delay=0)
    walk(supervisor, plant, FORWARD, 8.0)
    usual = {name: getattr(plant, name) for name in trouble}
    vars(plant).update(trouble, gain=0.0)
    record = walk(supervisor, plant, FORWARD, 10.0)
    assert (record.applied[11:] == FORWARD).all()
    confidence = [output.confidence for output in record.outputs]
    assert confidence[0] > 0.7 and confidence[-1] == 0 and (np.diff(confidence) <= 0).all()
    vars(plant).update(usual, gain=0.8)
    speed = walk(supervisor, plant, FORWARD, 3.0).velocity[:, 0]
    assert speed.max() < 0.6
    assert speed[-1] == pytest.approx(0.5, abs=0.02)


def test_leaves_a_stumble_to_the_policy_and_gets_used_to_a_slope():
    supervisor, plant = adaptive(), Plant(gain=0.7, delay=0)
    walk(supervisor, plant, FORWARD, 3.0)
    plant.pitch, plant.velocity = 0.3, np.array([0.9, 0.0, 0.0])
    record = walk(supervisor, plant, FORWARD, 3.0)
    assert (record.applied[:5] == FORWARD).all()
    assert (record.outputs[0].confidence, record.outputs[-1].confidence) == (0, 1)
