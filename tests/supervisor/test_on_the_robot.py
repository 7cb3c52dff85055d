"""The adaptive supervisor in the whole stack, on the virtual Go2."""

import numpy as np
import pytest

from surefoot.deploy.script import Script, Step
from surefoot.policy_export.loading import load_policy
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
    config = RunConfig(controller=controller, supervisor={"without": without}, sim=sim)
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
    assert ours["vx_rmse"] < 0.8 * no_gp["vx_rmse"]


@pytest.mark.parametrize(("delay", "shaking"), [(0.02, 0.1), (0.036, 0.3)])
def test_on_a_slow_link_it_does_not_shake_the_robot(walker, delay, shaking):
    truth = during(run(walker, "adaptive", (7.0, 0.5), actuator={"delay": delay}).truth, 4, 7)
    assert truth["angular_velocity"][:, 2].std() < shaking  # rad/s
    assert truth["velocity"][:, 0].mean() == pytest.approx(0.5, abs=0.02)


def test_after_the_stick_is_released_it_stops_as_soon_as_the_bare_policy(policy):
    stopped = {}
    # The bare policy needs to be told more to reach the same speed.
    for controller, vx in [("policy", 0.57), ("adaptive", 0.5)]:
        trial = run(policy, controller, (3.0, vx), (1.5, 0.0))
        assert during(trial.truth, 2, 3)["velocity"][:, 0].mean() == pytest.approx(0.5, abs=0.02)
        assert not during(trial.policy, 3.03, 4.5)["applied"].any()
        after = during(trial.truth, 3, 4.5)
        stopped[controller] = after["time"][np.argmax(after["velocity"][:, 0] < 0.1)]
    assert stopped["adaptive"] <= stopped["policy"] + 0.02  # one policy tick


def test_held_back_for_a_while_it_does_not_run_off_when_let_go(policy):
    tether = {"time": WALK_BEGINS + 2.0, "force": (-70.0, 0.0, 0.0), "duration": 4.0}
    trial = run(policy, "adaptive", (7.5, 0.3), pushes=[tether])
    after = during(trial.truth, 6.3, 7.5)
    assert during(trial.truth, 3, 6)["velocity"][:, 0].mean() < 0.15
    assert np.nanmax(moving_mean(after["time"], after["velocity"][:, 0])) < 0.35


@pytest.mark.parametrize("sim", [{"suspended": True}, {"friction": 0.05}], ids=["lifted", "ice"])
def test_without_footing_the_policy_gets_the_operators_command(policy, sim):
    trial = run(policy, "adaptive", (3.0, 0.4), **sim)
    told = during(trial.policy, 1.0, 3.0)["applied"]
    assert len(told) > 90 and (told == [0.4, 0, 0]).all()
