"""What an operator expects of the adaptive supervisor, on a robot reduced to a lag."""

import numpy as np
import pytest

from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from tests.supervisor.plant import HIGH, LOW, PERIOD, Plant, walk

FORWARD = [0.5, 0.0, 0.0]


def adaptive(**settings):
    return make_supervisor(Controller.ADAPTIVE, SupervisorConfig(**settings), LOW, HIGH)


@pytest.mark.parametrize("controller", [Controller.ADAPTIVE, Controller.INTEGRAL])
@pytest.mark.parametrize(("gain", "time_constant"), [(0.7, 0.3), (1.2, 0.1)])
def test_leaves_no_steady_error_on_any_axis(controller, gain, time_constant):
    supervisor = make_supervisor(controller, SupervisorConfig(), LOW, HIGH)
    plant, wanted = Plant(gain, time_constant, delay=0, offset=-0.03), [0.5, -0.2, 0.3]
    record = walk(supervisor, plant, wanted, 25.0)
    np.testing.assert_allclose(record.velocity[-50:].mean(axis=0), wanted, atol=0.004)


@pytest.mark.parametrize("delay", [0, 1, 2])
def test_does_not_ring_when_the_policy_answers_late(delay):
    record = walk(adaptive(), Plant(1.0, 0.12, delay, noise=0.005), FORWARD, 20.0)
    assert record.velocity[-200:].std(axis=0).max() < 0.02


@pytest.mark.parametrize("time_constant", [0.08, 0.3])
def test_a_new_command_is_overshot_by_little_and_briefly(time_constant):
    speed = walk(adaptive(), Plant(1.0, time_constant, delay=0), FORWARD, 3.0).velocity[:, 0]
    assert speed.max() < 0.65
    assert np.abs(speed[25:] - 0.5).max() < 0.05


@pytest.mark.parametrize("delay", [0, 1])
def test_the_gaits_ripple_is_opposed_once_the_gp_foresees_it(delay):
    bare, without_gp, whole = (
        walk(supervisor, Plant(delay=delay, ripple=0.02), FORWARD, 10.0).velocity[-100:, 0].std()
        for supervisor in (None, adaptive(without=["gait"]), adaptive())
    )
    assert whole < 0.9 * min(bare, without_gp)


def test_a_forecast_of_mere_noise_is_never_admitted():
    with_gp, without_gp = (
        walk(supervisor, Plant(noise=0.03), FORWARD, 10.0).applied
        for supervisor in (adaptive(), adaptive(without=["gait"]))
    )
    np.testing.assert_allclose(with_gp[50:], without_gp[50:], atol=0.005)


def test_holds_its_heading_and_its_line_against_a_policy_that_veers():
    plant = Plant(offset=0.05)
    record = walk(adaptive(), plant, FORWARD, 40.0)
    assert abs(plant.yaw) < 0.005
    assert abs(0.04 * record.velocity[:, 1].sum()) < 0.01


def test_what_it_learnt_going_forwards_helps_going_backwards():
    supervisor, plant = adaptive(), Plant(gain=0.7)
    walk(supervisor, plant, FORWARD, 6.0)
    assert walk(supervisor, plant, [-0.5, 0, 0], 1.0).applied[-1, 0] < -0.65


@pytest.mark.parametrize("gain", [0.0, 0.4])
def test_a_stalled_policy_gets_no_push_at_all(gain):
    record = walk(adaptive(), Plant(gain=gain, noise=0.02), FORWARD, 5.0)
    assert (record.applied == FORWARD).all()


def test_every_start_from_rest_is_the_policys_own():
    supervisor, plant = adaptive(), Plant(gain=0.7)
    walk(supervisor, plant, FORWARD, 5.0)
    walk(supervisor, plant, [0, 0, 0], 1.0)
    plant.gain = 0.0
    assert (walk(supervisor, plant, FORWARD, 3.0).applied == FORWARD).all()


def test_a_policy_that_has_just_tripped_is_not_pushed_harder():
    supervisor, plant = adaptive(), Plant(gain=0.7)
    walk(supervisor, plant, FORWARD, 6.0)
    plant.pitch = 0.15
    walk(supervisor, plant, FORWARD, 0.1)
    plant.pitch = 0.0
    assert walk(supervisor, plant, FORWARD, 0.5).applied[:, 0].max() < 0.55
    assert walk(supervisor, plant, FORWARD, 10.0).velocity[-1, 0] == pytest.approx(0.5, abs=0.01)


def sway(supervisor, plant, amplitude, seconds):
    """The trunk's lean wanders at 0.5 Hz, and the speed with it. Returns the commands."""
    commands = []
    for _ in range(round(seconds / PERIOD)):
        plant.pitch = amplitude * np.sin(np.pi * plant.time)
        plant.offset = np.array([0.05 * np.sin(np.pi * plant.time), 0, 0])
        commands.append(walk(supervisor, plant, FORWARD, PERIOD).applied[0, 0])
    return np.array(commands)


def test_a_reeling_policy_is_not_sped_up_but_is_still_slowed_down():
    slow, fast = (sway(adaptive(), Plant(gain), 0.16, 14.0)[-50:].mean() for gain in (0.7, 1.3))
    assert slow == pytest.approx(0.5, abs=0.01)
    assert fast == pytest.approx(0.5 / 1.3, abs=0.02)


def test_a_limp_keeps_the_offset_and_loses_the_forward_feedback():
    even, limping = (
        sway(adaptive(without=["gait"]), Plant(0.8), lean, 15.0)[-100:] for lean in (0.0, 0.06)
    )
    assert limping.mean() == pytest.approx(0.5 / 0.8, abs=0.01)
    assert limping.std() < 0.3 * even.std()


def test_a_missed_update_does_not_drop_the_correction():
    supervisor, plant = adaptive(), Plant(gain=0.7)
    walk(supervisor, plant, FORWARD, 6.0)
    plant.advance(plant.applied)
    assert walk(supervisor, plant, FORWARD, 1.0).applied[:, 0] == pytest.approx(0.5 / 0.7, abs=0.01)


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
    assert record.outputs[0].confidence == 0
    assert walk(supervisor, plant, FORWARD, 5.0).outputs[-1].confidence == 1
