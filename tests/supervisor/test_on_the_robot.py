"""The adaptive supervisor in the whole stack, on the virtual Go2."""

import numpy as np
import pytest

from surefoot.deploy.script import Script, Step
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.policy_export.loading import load_policy
from surefoot.safety.obstacles import ObstacleChecks
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.metrics import moving_mean
from surefoot.trials.summary import summarise


@pytest.fixture(scope="module")
def policy(shared):
    return load_policy(shared / "policies" / "history_two_outputs")


def run(policy, controller, *steps, without=(), **sim):
    """Each step is (seconds, vx)."""
    script = Script(steps=[Step(duration=seconds, vx=vx) for seconds, vx in steps])
    config = RunConfig(
        controller=controller, catch="none", supervisor={"without": without}, sim=sim
    )
    return run_lockstep(policy, config, script)


def during(table, start, end):
    elapsed = table["time"] - WALK_BEGINS
    return table[(elapsed >= start) & (elapsed < end)]


def test_halves_the_papers_stride_error_and_its_gp_lowers_the_ripple(policy):
    paper, ours, no_gp = (
        summarise(run(policy, controller, (6.0, 0.7), without=without, payload=2.0))
        for controller, without in [("gp-mpc", []), ("adaptive", []), ("adaptive", ["gait"])]
    )
    assert ours["vx_rmse_stride"] < 0.5 * paper["vx_rmse_stride"]
    assert ours["vx_rmse"] < 0.9 * no_gp["vx_rmse"]


@pytest.mark.parametrize("delay", [0.004, 0.02, 0.028, 0.036])
def test_on_no_link_does_it_shake_the_robot_more_than_the_bare_policy(walker, delay):
    bare, ours = (
        summarise(run(walker, controller, (6.0, 0.45), actuator={"delay": delay}))
        for controller in ("policy", "adaptive")
    )
    assert ours["walk_seconds"] == pytest.approx(6.0, abs=0.01)
    assert abs(ours["vx_bias"]) < 0.01
    for metric in "vx_rmse", "vy_rmse", "wz_rmse", "roll_rmse", "pitch_rmse":
        assert ours[metric] <= max(1.1 * bare[metric], bare[metric] + 0.005), metric


@pytest.mark.parametrize("controller", ["adaptive", "integral"])
def test_a_biased_gyro_does_not_steer_it(walker, controller):
    trial = run(walker, controller, (8.0, 0.45), sensors={"gyro_bias": 0.02, "yaw_drifts": True})
    yaw = roll_pitch_yaw(during(trial.truth, 3, 8)["quaternion"])[:, 2]
    assert abs(yaw[-100:].mean() - yaw[:100].mean()) < 0.02  # the bias alone would turn it by 0.08


def test_it_keeps_to_the_commands_that_preflight_hunts_among(policy):
    config = RunConfig(catch="none", safety={"max_speed": 0.5, "max_yaw_rate": 0.4})
    told = run_lockstep(policy, config, Script.constant((0.35, 0.3, 0.4), 2)).policy["applied"]
    assert np.hypot(*told[:, :2].T).max() == pytest.approx(0.5)  # the slow policy needs all of it
    assert told[:, 2].max() == pytest.approx(0.4)


def test_a_slow_command_that_the_policy_ignores_is_followed(policy):
    field = {"variation": "field", "seed": 1}
    bare, ours = (
        during(run(policy, controller, (4.0, 0.1), **field).truth, 0, 4)["velocity"][:, 0].mean()
        for controller in ("policy", "adaptive")
    )
    assert bare < 0.03 and ours == pytest.approx(0.1, rel=0.2)


def test_after_the_stick_is_released_it_stops_as_soon_as_the_bare_policy(policy):
    coasted = {}
    # The bare policy needs to be told more to reach the same speed.
    for controller, vx in [("policy", 0.57), ("adaptive", 0.5)]:
        trial = run(policy, controller, (3.0, vx), (1.5, 0.0))
        assert during(trial.truth, 2, 3)["velocity"][:, 0].mean() == pytest.approx(0.5, abs=0.02)
        told = during(trial.policy, 3.64, 4.5)["applied"]  # once the command has ramped down
        assert len(told) > 40 and not told.any()
        coasted[controller] = np.ptp(during(trial.truth, 3, 4.5)["position"][:, 0])
    assert coasted["adaptive"] <= coasted["policy"] + 0.03  # the phase of the last stride decides


def test_held_back_for_a_while_it_does_not_run_off_when_let_go(policy, monkeypatch):
    monkeypatch.setattr(ObstacleChecks, "step", lambda *_: 0)  # or the guard would stop the pull
    tether = {"time": WALK_BEGINS + 2.0, "force": (-50.0, 0.0, 0.0), "duration": 4.0}
    trial = run(policy, "adaptive", (7.5, 0.3), pushes=[tether])
    assert summarise(trial)["stop_reason"] is None
    after = during(trial.truth, 6.3, 7.5)
    assert during(trial.truth, 3, 6)["velocity"][:, 0].mean() < 0.15
    assert np.nanmax(moving_mean(after["time"], after["velocity"][:, 0])) < 0.35


@pytest.mark.parametrize("sim", [{"suspended": True}, {"friction": 0.05}], ids=["lifted", "ice"])
def test_without_footing_the_policy_gets_the_operators_command(policy, sim):
    trial = run(policy, "adaptive", (3.0, 0.4), **sim)
    told = during(trial.policy, 1.0, 3.0)["applied"]
    assert len(told) > 90 and (told == [0.4, 0, 0]).all()
