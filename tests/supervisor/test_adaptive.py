"""What an operator expects of the adaptive supervisor, on a robot reduced to a lag."""

import numpy as np
import pytest

from surefoot.safety.config import SafetyConfig
from surefoot.supervisor.adaptive import map_error
from surefoot.supervisor.command_map import CommandMap, Response
from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
from tests.supervisor.plant import HIGH, LOW, PERIOD, Plant, walk

FORWARD = [0.5, 0.0, 0.0]


STICKY = Response(gain=0.9, dead_band=0.12, start=0.35, push=0.4, may_push=True, slowest=0.16)


def adaptive(response=None, safety=None, **settings):
    measured = response and CommandMap(ways=(response,) * 6)
    config = SupervisorConfig(**settings)
    return make_supervisor(Controller.ADAPTIVE, config, LOW, HIGH, measured, safety)


def sticky(**changes):
    """A standing robot whose policy `STICKY` describes."""
    plant = Plant(gain=0.9, noise=0.005)
    vars(plant).update({"dead_band": 0.12, "start": 0.35, "stop": 0.3, "stepping": False} | changes)
    return plant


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
    assert abs(0.04 * record.velocity[:, 1].sum()) < 0.03  # of 2 m


def test_what_it_learnt_going_forwards_helps_going_backwards():
    told = []
    for seconds in 0.04, 6.0:
        supervisor, plant = adaptive(), Plant(gain=0.7)
        walk(supervisor, plant, FORWARD, seconds)
        walk(supervisor, plant, [0, 0, 0], 1.0)
        told.append(walk(supervisor, plant, [-0.5, 0, 0], 1.0).applied[-1, 0])
    assert told[1] < -0.65 and told[1] < told[0]


def test_the_measured_map_is_right_from_the_first_second():
    with_map, without = (
        walk(adaptive(STICKY, without=parts), sticky(), FORWARD, 1.5).velocity[-10:, 0].mean()
        for parts in ([], ["steady"])
    )
    assert with_map == pytest.approx(0.5, abs=0.02) and without < 0.46


@pytest.mark.parametrize("wanted", [(0.1, 0, 0), (-0.2, 0, 0), (0, 0.1, 0), (0, 0, -0.2)])
def test_a_command_that_the_policy_ignores_is_followed_on_average(wanted):
    assert not walk(None, sticky(), wanted, 8.0).velocity.any()
    record = walk(adaptive(STICKY), sticky(), wanted, 8.0)
    np.testing.assert_allclose(record.velocity.mean(axis=0), wanted, atol=0.02)


def test_a_policy_that_a_push_may_tip_gets_none():
    record = walk(adaptive(STICKY.model_copy(update={"may_push": False})), sticky(), [0.2, 0, 0], 5)
    assert (record.applied == [0.2, 0, 0]).all()


def test_without_a_map_a_stalled_policy_gets_no_push():
    assert (walk(adaptive(), Plant(gain=0.0, noise=0.02), FORWARD, 5.0).applied == FORWARD).all()


@pytest.mark.parametrize(
    "changes",
    [{"gain": 0.0, "stop": 0.0, "ripple": 0.12}, {"start": 9.0}],
    ids=["blocked", "planted"],
)
def test_a_robot_that_gets_nowhere_is_pushed_once_and_no_harder_than_starts_it(changes):
    supervisor, plant = adaptive(STICKY), sticky(**changes)
    told = walk(supervisor, plant, [0.15, 0, 0], 20.0).applied
    assert told[:, 0].max() == pytest.approx(0.4, abs=0.005)
    assert (told[round(3.0 / PERIOD) :] == [0.15, 0, 0]).all()
    walk(supervisor, plant, [0, 0, 0], 0.2)  # a new command is a new attempt
    assert walk(supervisor, plant, [0.15, 0, 0], 1.0).applied[-10:, 0].mean() > 0.35


def test_a_standing_robot_is_not_started_while_the_operator_eases_off():
    supervisor, plant = adaptive(STICKY), sticky(start=9.0)
    walk(supervisor, plant, [0.3, 0, 0], 1.0)
    for speed in np.linspace(0.26, 0.02, 7):
        told = walk(supervisor, plant, [speed, 0, 0], PERIOD).applied[0, 0]
    assert told < 0.3


def test_the_push_ends_when_the_trunk_leans_over_planted_feet_however_slowly():
    supervisor, plant = adaptive(STICKY), sticky(start=9.0)
    for plant.pitch in np.linspace(0, 0.14, 40):
        told = walk(supervisor, plant, [0.15, 0, 0], PERIOD).applied[0, 0]
        assert told == (0.4 if plant.pitch < 0.12 else 0.15)


@pytest.mark.parametrize("limit", [0.3, 1.0])
def test_it_asks_for_no_more_acceleration_than_the_limits_allow(limit):
    supervisor, plant = adaptive(safety=SafetyConfig(max_acceleration=limit)), Plant(gain=0.7)
    walk(supervisor, plant, FORWARD, 3.0)
    changes = np.diff(walk(supervisor, plant, [0.3, 0.3, 0.5], 2.0).applied, axis=0) / PERIOD
    assert np.hypot(*changes[:, :2].T).max() == pytest.approx(limit, rel=1e-3)
    assert np.abs(changes[:, 2]).max() == pytest.approx(2.0, rel=1e-3)


def test_the_maps_error_is_the_posterior_of_its_kernel():
    random, count = np.random.default_rng(0), 60
    features = np.column_stack([np.ones(count), random.uniform(-1, 1, (count, 2))])
    seen, gp = random.normal(0, 0.03, count), map_error.MapError()
    found = [gp.step(*row[1:], value, True) for row, value in zip(features, seen, strict=True)]
    apart = PERIOD * np.abs(np.subtract.outer(range(count), range(count)))
    kernel = np.exp(-apart / map_error.MEMORY) * (features * map_error.PRIOR**2 @ features.T)
    exact = kernel[-1] @ np.linalg.solve(kernel + map_error.NOISE**2 * np.eye(count), seen)
    assert found[-1][0] == pytest.approx(exact, rel=1e-3)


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
    assert np.abs(speed[20:] - 0.5).max() < 0.06  # it makes up a few centimetres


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
    assert not any(output.confidence for output in record.outputs[11:])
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
    assert walk(supervisor, plant, FORWARD, 5.0).outputs[-1].confidence > 0.7
