from pathlib import Path

import numpy as np
import pytest

from surefoot.deploy.script import Script
from surefoot.evaluation import scenario
from surefoot.evaluation.experiments import metrics
from surefoot.evaluation.experiments.metrics import METRICS
from surefoot.evaluation.experiments.plan import Cell, Plan, PlannedTrial
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import summarise

SCRIPT = Script.constant([0.5, 0, 0], 4.0)


@pytest.fixture(scope="module")
def policy():
    return load_policy(Path("default"))


def scenario_of(policy, script, **settings):
    cell = Cell("p", "c", "v", RunConfig(**settings), script, "")
    return Plan("", None, {"p": policy}, [cell], range(1)).scenario(PlannedTrial(cell, 0))


def walk(policy, **settings):
    return metrics.score(scenario.walk(scenario_of(policy, SCRIPT, **settings)))


def test_a_whole_walk_scores_as_surefoot_run_does(policy):
    score = walk(policy, controller="gp-mpc", true_velocity=True)
    config = RunConfig(controller="gp-mpc", true_velocity=True)
    summary = summarise(run_lockstep(policy, config, SCRIPT))
    assert score["success"] and all(score[name] is not None for name in METRICS)
    for name in "vx_rmse", "vx_rmse_stride", "wz_rmse", "roll_rmse", "pitch_rmse", "vx_bias":
        assert score[name] == pytest.approx(summary[name], rel=0.02, abs=2e-4), name
    # Ours takes every sample, and the supervisor every fourth.
    assert score["vx_residual"] == pytest.approx(summary["vx_residual"], rel=0.3)


def test_a_fall_before_scoring_begins_counts_in_full(policy):
    score = walk(policy, controller="policy", faults=[{"name": "tilt", "at": 0.5}])
    assert (score["ending"], score["success"], score["stop_reason"]) == ("fell", False, "tilt")
    assert (score["vx_rmse"], score["vx_rmse_stride"], score["progress"]) == (0.5, 0.5, 0)
    assert score["roll_rmse"] is not None and score["supervisor_ms"] is None


def test_a_stop_halfway_is_charged_for_the_half_that_is_left(policy):
    score = walk(policy, controller="policy", faults=[{"name": "remote-estop", "at": 3.0}])
    assert not score["success"] and score["command_rmse"] == 0
    assert score["vx_rmse"] == pytest.approx(0.5 * np.sqrt(0.5), abs=0.03)


def test_a_robot_that_gets_nowhere_has_not_succeeded(policy):
    score = walk(policy, controller="policy", sim={"suspended": True})
    assert not score["success"] and not score["fell"]


def test_a_turn_or_a_sidestep_that_was_not_made_is_no_success(policy):
    def ending_with(**last):
        script = Script(steps=[{"duration": 2.5, "vx": 0.5}, {"duration": 1.5, "vx": 0.5} | last])
        return scenario_of(policy, script, controller="policy")

    outcome = scenario.walk(ending_with(wz=-0.8))
    assert metrics.score(outcome)["success"]
    for asked in ending_with(wz=0.8), ending_with(wz=-0.8, vy=0.3):
        score = metrics.score(scenario.Outcome(asked, outcome.trial))
        assert (score["ending"], score["success"]) == ("finished", False)
        assert score["weakest_progress"] < 0.5 < score["progress"]


def test_footholds_and_the_height_map_agree_on_a_slope(policy):
    found = []
    for source in "footholds", "height-map":
        config = RunConfig(
            controller="gp-mpc", supervisor={"terrain_input": source}, sim={"terrain": "slope"}
        )
        ticks = run_lockstep(policy, config, Script.constant([0.5, 0, 0], 5.0)).supervisor
        found.append(ticks["terrain"][ticks["wanted"][:, 0] > 0][-20:].mean(axis=0))
    footholds, height_map = found
    assert np.hypot(*height_map[1:3]) == pytest.approx(np.radians(15), abs=0.01)
    assert footholds[1:3] == pytest.approx(height_map[1:3], abs=0.06)
    assert 0.1 < footholds[0] < height_map[0] < footholds[0] + 0.15  # footholds lie behind
