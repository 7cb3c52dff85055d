"""The policies that ship: their records, and that they walk through the whole stack."""

import json
from pathlib import Path

import pytest

import surefoot
from surefoot.deploy.script import Script
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.training.config import TrainingConfig, read_recipe
from surefoot.training.interface import describe
from surefoot.trials.summary import summarise

POLICIES = Path(surefoot.__file__).parent / "policies"


@pytest.mark.parametrize("name", ["default", "catcher", "paper"])
def test_the_shipped_recipe_is_the_one_that_made_the_policy(name):
    record, recipe = json.loads((POLICIES / f"{name}.json").read_text()), read_recipe(Path(name))
    made = TrainingConfig.model_validate(record["recipe"])
    added = made.provokers[len(recipe.provokers) :]  # by --provoker
    assert made == recipe.model_copy(update={"provokers": recipe.provokers + added})
    assert record["done"] == {stage: each.iterations for stage, each in recipe.stages().items()}
    assert load_policy(Path(name)).description == describe(recipe)
    assert (POLICIES / f"{name}.onnx").stat().st_size < 2_000_000


@pytest.mark.parametrize("name", ["default", "paper"])
def test_it_walks_rough_ground_at_the_commanded_speed(name):
    config = RunConfig.model_validate({"controller": "policy", "sim": {"terrain": "rough"}})
    trial = run_lockstep(load_policy(Path(name)), config, Script.constant((0.5, 0, 0), 6))
    summary = summarise(trial)
    assert not summary["fell"] and summary["stop_reason"] is None
    assert summary["vx_rmse"] < 0.075
