"""The estimator on a virtual Go2, from lying down to lying down, against simulator truth."""

import numpy as np
import pytest

from surefoot.deploy.script import Script
from surefoot.estimation.calibration import calibrate_feet
from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.estimator import Estimator
from surefoot.go2.state import ACCELEROMETER, PERIOD, RobotState
from surefoot.policy_export.loading import load_policy
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials import channels
from surefoot.trials.summary import summarise
from tests.backends import ISAAC_BACKENDS
from tests.states import make_state

OFFSETS = {"accelerometer_bias": 0.5, "tilt_offset": 0.05, "foot_force_offset": 200}


def walk(policy, **sim):
    config = RunConfig(controller="policy", sim={"terrain": "rough", "seed": 7, **sim})
    script = Script.constant((0.6, 0, 0), 6)
    return run_lockstep(policy, config, script, wire=True)


def assert_accurate(trial, rmse=0.02, bias=0.01):
    summary = summarise(trial)
    assert summary["vx_mean"] > 0.2
    assert max(summary["estimate_vx_rmse"], summary["estimate_vy_rmse"]) < rmse
    assert abs(summary["estimate_vx_bias"]) < bias
    before_lying_down = trial.guard["time"] <= WALK_BEGINS + 6
    assert trial.guard["estimate_health"][before_lying_down].min() > 0.5


@pytest.fixture(scope="module")
def rough(walker):
    return walk(walker)


def states_of(trial):
    return [RobotState(message) for message in trial.messages(channels.LOWSTATE)]


def at_truth_times(trial, table):
    return table[np.searchsorted(table["time"], trial.truth["time"] - PERIOD / 2)]


@pytest.mark.parametrize(
    "policy", ["rl_lab_isaac_order", "history_two_outputs", "rl_sar_himloco/himloco"]
)
def test_other_peoples_policies(shared, policy):
    assert_accurate(walk(load_policy(shared / "policies" / policy), seed=8))


@pytest.mark.parametrize("dead_feet", [[], ["FL"], ["FR", "FL", "RR", "RL"]])
def test_field_robots_with_weak_joints(walker, dead_feet):
    sensors = {"dead_feet": dead_feet, "delay": 0.004, "gyro_bias": 0.012}
    trial = walk(
        walker, variation="field", friction=0.8, actuator={"strength": 0.7}, sensors=sensors
    )
    assert_accurate(trial, rmse=0.025)  # the state is 4 ms old, give or take 2
    assert contact_agreement(trial) > 0.85


@pytest.mark.parametrize(
    "sim",
    [
        pytest.param({"friction": 0.4}, id="slippery"),
        pytest.param({"foot_softness": 0.004, "payload": 5}, id="hard and heavy"),
        pytest.param({"sensors": OFFSETS}, id="offsets"),
        pytest.param({"sensors": {"joint_position_age": 0.0016}}, id="jittery angles"),
        *ISAAC_BACKENDS,
    ],
)
def test_other_worlds(walker, sim):
    assert_accurate(walk(walker, **sim))


def test_soft_ground_which_creeps_under_all_feet_alike(walker):
    assert_accurate(walk(walker, foot_softness=0.04, terrain="flat"), 0.025, 0.02)


def test_unitrees_model_whose_feet_skid_instead_of_rolling_on_rough_ground(shared):
    policy = load_policy(shared / "policies/rl_lab_isaac_order")
    assert_accurate(walk(policy, model=shared / "reference/unitree_go2.xml"), 0.025, 0.015)


def contact_agreement(trial):
    guard = at_truth_times(trial, trial.guard)
    agree = (guard["contacts"] > 0.5) == (trial.truth["foot_force"] > 10)
    return agree[guard["mode"] == Mode.WALKING].mean()


def test_contacts_agree_with_true_foot_forces(rough):
    assert contact_agreement(rough) > 0.92


def without_foot_sensors(states):
    for s in states:
        yield make_state(s.tick, s.quaternion, s.gyro, s.accelerometer, s.q, s.dq, s.tau, 0)


def with_lost_states(states):
    return (state for index, state in enumerate(states) if index % 50 >= 5)


def with_a_late_shaken_accelerometer(states):
    readings = np.array([state.accelerometer for state in states])
    readings = 1.02 * readings + np.random.default_rng(0).normal(0, 0.6, readings.shape)
    for state, reading in zip(states[2:], readings, strict=False):
        state.motion[ACCELEROMETER] = reading
        yield state


def from_mid_walk(states):
    return states[2000:]


@pytest.mark.parametrize(
    "damage",
    [without_foot_sensors, with_lost_states, with_a_late_shaken_accelerometer, from_mid_walk],
)
def test_sensors_worse_than_the_simulators(rough, damage):
    estimator = Estimator(EstimatorConfig())
    estimates = {s.tick: estimator.step(s, s.tick / 1000) for s in damage(states_of(rough))}
    truth = {round(1000 * row["time"]): row["velocity"] for row in rough.truth}
    ticks = [tick for tick in truth if 5000 < tick < 9000 and tick in estimates]
    error = np.array([estimates[tick].velocity[0] - truth[tick][0] for tick in ticks])
    assert np.sqrt(np.mean(error**2)) < 0.02
    assert abs(error.mean()) < 0.01
    assert min(estimates[tick].health for tick in ticks) > 0.5


def test_a_suspended_robot_is_unhealthy_however_it_waves_its_legs(walker):
    guard = walk(walker, suspended=True).guard
    walking = guard[guard["mode"] == Mode.WALKING]
    assert walking["estimate_health"].max() < 0.5
    assert np.abs(walking["velocity"]).max() < 0.15


def test_skating_on_ice_is_unhealthy(walker):
    guard = walk(walker, terrain="flat", friction=0.05).guard
    assert np.mean(guard["estimate_health"][guard["mode"] == Mode.WALKING] < 0.5) > 0.6


def test_calibration_turns_counts_into_true_newtons(walker):
    trial = walk(walker, terrain="flat", sensors=OFFSETS)
    states, modes = states_of(trial), trial.guard["mode"]
    lying, standing = (np.flatnonzero(modes == mode)[:200] for mode in (Mode.IDLE, Mode.STANDING))
    calibration = calibrate_feet([states[i] for i in lying], [states[i] for i in standing])
    counts = at_truth_times(trial, trial.lowstate)["foot_force"]
    error = (counts - calibration.offset) / calibration.gain - trial.truth["foot_force"]
    # The folded legs of a lying robot press on their sensors, which shifts the zero.
    assert np.abs(np.median(error, axis=0)).max() < 12
