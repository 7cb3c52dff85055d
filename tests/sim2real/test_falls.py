"""Falls that the stack itself used to cause, and real robots' data that it must accept."""

import csv

import numpy as np
import pytest

from benchmarks.person import Person
from benchmarks.walkers import load_walker
from surefoot.deploy.script import Script, Step
from surefoot.go2.stance import StanceReader
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import faults_in
from surefoot.safety.health_checks import HealthChecks
from surefoot.safety.modes import Mode
from surefoot.safety.sensor_checks import SensorChecks
from surefoot.safety.state_checks import StateChecks
from surefoot.safety.support_checks import SupportChecks
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.summary import summarise
from tests.states import make_state

NOISELESS = dict.fromkeys(
    ("gyro_noise", "accelerometer_noise", "joint_position_noise", "joint_speed_noise"), 0
)


def walk(policy, steps, wire=False, **settings):
    script = Script(steps=[Step(duration=t, vx=vx, vy=vy, wz=wz) for t, vx, vy, wz in steps])
    return run_lockstep(policy, RunConfig(catch="none", **settings), script, wire)


@pytest.mark.parametrize("after", [0, -1])
def test_sticks_that_are_released_or_reversed_reach_the_policy_as_a_ramp(walker, after):
    command = np.array([0.39, 0.31, 1])
    trial = walk(walker, [(1.86, *command), (1.5, *after * command)], controller="policy")
    assert summarise(trial)["tilt_max"] < 0.3
    assert np.abs(np.diff(trial.policy["applied"], axis=0)).max() < 0.05


def test_a_walk_starts_without_a_kick_even_on_motors_with_no_speed_limit(walker):
    trial = walk(walker, [(1, 0.5, 0, 0)], True, sim={"actuator": {"speed_limited": False}})
    starting = np.abs(trial.lowstate["time"] - WALK_BEGINS - 0.5) < 0.5
    assert np.abs(trial.lowstate["motor_state"]["dq"][starting]).max() < 20


def test_a_walk_that_ends_on_stairs_is_held_by_the_policy_and_goes_on(walker):
    run = Person(walker, sim={"terrain": "steps"})
    assert run.begin() and run.steer((0.5, 0, 0), 2.4)
    run.press(Person.STAND)
    assert run.wait(2, lambda _: run.tick.mode == Mode.BALANCING)
    run.wait(1)
    assert run.start() and run.steer((0.5, 0, 0), 1)
    run.lie_down()
    assert run.tick.mode == Mode.IDLE and run.tilt < 0.6


@pytest.mark.parametrize("terrain", ["slope", "steps"])
def test_after_an_estop_uphill_the_robot_stands_up_level(walker, terrain):
    run = Person(walker, sim={"terrain": terrain, "variation": "field", "seed": 1})
    assert run.begin() and run.steer((0.5, 0, 0), 3)
    run.emergency_stop()
    assert run.rearm() and run.stand() and run.tilt < 0.6
    run.tilt = 0.0
    run.wait(0.1)
    assert run.tilt < 0.15


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("name", ["isaaclab_flat_tall", "isaaclab_rough_scan"])
def test_a_policy_that_stands_tall_is_accepted_and_lies_down_level(name):
    summary = summarise(walk(load_walker(name), [(2, 0.5, 0, 0)], controller="policy"))
    assert summary["stop_reason"] is None and summary["tilt_max"] < 0.45


def test_a_wild_policy_is_refused_with_the_joint_the_size_and_the_remedy(walker):
    trial = walk(walker, [(1, 0, 0, 0)], faults=[{"name": "policy-wild", "at": 0}])
    detail = summarise(trial)["stop_detail"]
    assert " was sent 1." in detail and "R" in detail and "surefoot policy show" in detail


@pytest.mark.parametrize(
    ("fault", "within"),
    [("imu-stuck", 0.1), ("lifted", 1), ("motors-weak", 1), ("target-oscillating", 1)],
)
def test_what_nobody_sees_is_stopped_promptly_on_a_slow_link(walker, fault, within):
    sim = {"variation": "field", "sensors": {"delay": 0.026}, "actuator": {"delay": 0.002}}
    summary = summarise(
        walk(walker, [(3, 0.4, 0, 0.3)], sim=sim, faults=[{"name": fault, "at": 1}])
    )
    assert 0 < summary["stop_time"] - (WALK_BEGINS + 1) <= within and not summary["rollover"]


@pytest.mark.parametrize("suspended", [False, True])
def test_a_noiseless_simulator_raises_no_fault_on_the_ground_or_hanging(walker, suspended):
    sim = {"sensors": NOISELESS, "suspended": suspended}
    summary = summarise(walk(walker, [(3, 0, 0, 0), (1, 0.2, 0, 0)], controller="policy", sim=sim))
    assert not {"imu_frozen", "imu_inconsistent", "joint_frozen", "lifted"} & {*summary["faults"]}


@pytest.mark.usefixtures("shared")
def test_at_full_stick_a_baseline_takes_a_slow_policy_to_the_cap_and_no_more():
    policy, capped = load_walker("rl_lab_isaac_order"), {"max_speed": 0.5}
    bare, supervised = (
        summarise(walk(policy, [(6, 0.5, 0, 0)], controller=name, safety=capped))["vx_mean"]
        for name in ("policy", "integral")
    )
    assert bare < 0.43 and 0.47 < supervised < 0.52


def test_a_real_robot_lying_standing_and_walking_raises_no_fault(shared):
    with (shared / "reference" / "go2_walk.csv").open() as file:
        rows = np.array(list(csv.reader(file))[1:], float)
    config, noise = SafetyConfig(), np.random.default_rng(0)
    states, health = StateChecks(config), HealthChecks(config, hardware=True)
    sensors, support = (
        SensorChecks(trunk_is_fixed=False),
        SupportChecks(StanceReader(), hangs=False),
    )
    seen = stood = 0
    for row, dt in zip(rows[1:], np.diff(rows[:, 0]).clip(0, 0.02), strict=True):
        q, dq, tau = row[1:].reshape(3, 12)
        # The recording has no IMU.
        state = make_state(round(1000 * row[0]), gyro=noise.normal(0, 0.01, 3), q=q, dq=dq, tau=tau)
        standing = bool(q[2::3].mean() > -1.9)
        stood += standing
        seen |= states.step(state, dt) | health.step(state, dt) | sensors.step(state)
        seen |= support.step(state, standing, dt)
    assert faults_in(seen) == [] and 1000 < stood < len(rows) - 100
