"""`surefoot train` from a recipe to a policy that loads."""

import json
from pathlib import Path

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.errors import InputError
from surefoot.policy_export.loading import load_policy
from surefoot.training.config import RECIPES

SMOKE = yaml.safe_load((RECIPES / "smoke.yaml").read_text())


def train(recipe, folder, *options):
    if isinstance(recipe, dict):
        (path := folder.with_suffix(".yaml")).write_text(yaml.safe_dump(recipe))
        recipe = path
    arguments = ["train", str(recipe), "--output", str(folder), "--threads", "1", *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads((folder / "policy.json").read_text())


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "run"
    train("smoke", folder)
    return folder


def test_training_ends_in_a_policy_its_record_and_curves(finished):
    policy = load_policy(finished / "policy.onnx")
    assert policy.observation_size == 2 * 47 and not policy.needs_estimate
    record = json.loads((finished / "policy.json").read_text())
    assert record["done"] == {"teacher": 3, "distil": 3, "refine 1": 3}
    assert record["steps"] == 9 * 16 * 8
    curves = EventAccumulator(str(finished)).Reload()
    assert len(curves.Scalars("term/effort (N²m²)")) == 9
    assert len(curves.Scalars("learning/imitation loss")) == 3


def test_the_seed_decides_the_policy(finished, tmp_path):
    train("smoke", tmp_path / "same")
    train("smoke", tmp_path / "other", "--seed", "1")
    first, same, other = (
        (folder / "policy.onnx").read_bytes()
        for folder in (finished, tmp_path / "same", tmp_path / "other")
    )
    assert first == same != other


def test_two_workers_refine_a_copy_of_an_expert_on_a_provokers_stumbles(finished, tmp_path):
    expert = finished / "policy.onnx"
    stumbling = {"provoked": 1, "rehearsed": 3000}
    frozen = {"iterations": 2, "minibatch": 64, "critic_first": 2, "stumbling": stumbling}
    recipe = SMOKE | {"teacher": None, "distil": None, "expert": str(expert), "refine": [frozen]}
    with pytest.raises(InputError, match="needs `provokers`"):
        train(recipe, tmp_path / "run")
    with pytest.raises(InputError, match="share 16 robots evenly"):
        train(recipe | {"provokers": ["paper"]}, tmp_path / "run", "--workers", "3")
    record = train(recipe | {"provokers": ["paper"]}, tmp_path / "run", "--workers", "2")
    assert record["steps"] == 2 * 16 * 8
    assert (tmp_path / "run" / "policy.onnx").read_bytes() == expert.read_bytes()


def test_resuming_adds_only_what_is_new_and_refuses_a_changed_past(tmp_path):
    folder = tmp_path / "run"
    train(SMOKE, folder)
    longer = SMOKE | {"refine": [SMOKE["refine"][0] | {"iterations": 4}, SMOKE["refine"][0]]}
    assert list(train(longer, folder, "--resume")["done"].values()) == [3, 3, 4, 3]
    with pytest.raises(InputError, match="different robots, teacher"):
        train(
            longer | {"robots": 20, "teacher": SMOKE["teacher"] | {"iterations": 9}},
            folder,
            "--resume",
        )


def test_resuming_keeps_the_moments_of_the_parameters_outside_muon(tmp_path):
    def adam_steps(iterations, *options):
        stage = SMOKE["refine"][0] | {"iterations": iterations, "critic_first": 0}
        train(SMOKE | {"refine": [stage]}, tmp_path / "run", *options)
        [state] = torch.load(tmp_path / "run" / "checkpoint.pt")["optimizers"].values()
        return state["adam"]["state"][0]["step"]

    assert 3 * adam_steps(2) == 2 * adam_steps(3, "--resume") > 0


def test_foot_actions_are_learned_from_a_finished_policy(finished, tmp_path):
    feet = SMOKE["policy"] | {"actions": "feet", "action_scale": 0.06}
    recipe = SMOKE | {"teacher": None, "expert": str(finished / "policy.onnx"), "policy": feet}
    train(recipe, tmp_path / "feet")
    assert load_policy(tmp_path / "feet" / "policy.onnx").description.action_type == "foot_position"
    with pytest.raises(InputError, match="kp to 30"):
        train(recipe | {"policy": feet | {"kp": 40}}, tmp_path / "stiff")


def test_an_earlier_run_is_never_overwritten(finished):
    before = (finished / "policy.onnx").read_bytes()
    with pytest.raises(InputError, match="--resume"):
        train("smoke", finished, "--seed", "5")
    assert (finished / "policy.onnx").read_bytes() == before


def test_a_missing_or_damaged_checkpoint_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no checkpoint\.pt"):
        train("smoke", tmp_path, "--resume")
    (tmp_path / "checkpoint.pt").write_bytes(b"half a file")
    with pytest.raises(InputError, match="damaged"):
        train("smoke", tmp_path, "--resume")


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (Path("defualt"), "default"),
        (SMOKE | {"robts": 4}, "robots"),
        (SMOKE | {"robots": 2}, "minibatch"),
        (SMOKE | {"robots": 65536, "horizon": 512}, "under 4,000,000"),
        (SMOKE | {"teacher": None}, "either"),
        (SMOKE | {"commands": {"vx": [0.2, 1]}}, "commands.vx"),
        (SMOKE | {"distil": {"iterations": 1, "terrain": {"ice": 1}}}, "terrain"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_is_written(tmp_path, recipe, message):
    with pytest.raises(InputError, match=message):
        train(recipe, tmp_path / "run")
    assert not (tmp_path / "run").exists()
