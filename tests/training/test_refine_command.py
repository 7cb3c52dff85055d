"""`surefoot refine`: its refusals, an interruption, and what it offers."""

import json
import shutil
from pathlib import Path

import onnx
import pytest
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.deploy.gate.suite import Search
from surefoot.errors import InputError, SurefootError
from surefoot.evaluation.comparison import measures
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import save_policy
from surefoot.training import trainer
from surefoot.training.refining import changes, recipe, running, survey
from surefoot.training.refining.changes import Change, Changes, Trend


def surefoot(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def refine(folder, *options, policy="default"):
    usual = "--workers", 1, "--minutes", 0.05
    return surefoot("refine", "--policy", policy, "--output", folder, *usual, *options)


@pytest.fixture(scope="module", autouse=True)
def few_robots():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(survey, "_ROBOTS", 8)
        patch.setattr(recipe, "ROBOTS", 16)
        yield


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """By Ctrl-C after its first checkpoint."""
    folder, save = tmp_path_factory.mktemp("refine") / "out", trainer.Trainer._save

    def interrupt(self):
        save(self)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "doubt_about", lambda _: "")  # another test has it
        patch.setattr(survey, "_HUNTED", 4)
        patch.setattr(measures, "STAIRS", Search(levels=(0.04,)))
        patch.setattr(trainer, "_CHECKPOINT_EVERY", 0)
        patch.setattr(trainer.Trainer, "_save", interrupt)
        with pytest.raises(SurefootError, match="The same command goes on"):
            refine(folder)
    return folder


@pytest.fixture
def begun(interrupted, tmp_path):
    return shutil.copytree(interrupted, tmp_path / "out")


def test_it_resumes_and_offers_nothing_that_is_no_better(begun, monkeypatch):
    assert not (begun / "policy.onnx").exists()
    monkeypatch.setattr(changes, "BATCH", 3)
    monkeypatch.setattr("surefoot.evaluation.batches.BATCH", 3)
    monkeypatch.setattr(running.Refiner, "policy", lambda _: load_policy(Path("default")))
    done = refine(begun, "--minutes", 0.001)
    assert done.exit_code == 1
    assert "Going on from" in done.stderr
    assert "no better than the original" in done.stdout
    assert "simulation only" in done.stdout
    result = json.loads((begun / "refined.json").read_text())
    assert {each["trend"] for each in result["changes"]} == {"no clear change"}
    assert result["origin"]["steps"] >= 2 * 16 * recipe.HORIZON  # one iteration of each stage
    assert not (result["policy"] or (begun / "policy.onnx").exists())
    with pytest.raises(InputError, match="has written no policy here"):
        load_policy(begun)
    with pytest.raises(InputError, match="holds a finished run"):
        refine(begun)


def test_a_better_policy_says_what_it_was_made_from(tmp_path):
    better = Changes([Change("falls", "an hour", 60, 0, Trend.BETTER, 90)], [], 0.08)
    origin = {"name": "mine", "sha256": 64 * "a", "trained": "its last layers", "steps": 1000}
    policy = load_policy(Path("default"))
    for _ in range(2):
        policy = load_policy(Path(running._offer(policy, origin, better, tmp_path)["policy"]))
    assert (
        json.loads(surefoot("policy", "show", tmp_path, "--json").stdout)["refined"] == [origin] * 2
    )
    assert "Refined in simulation from mine" in surefoot("policy", "show", tmp_path).stdout


@pytest.mark.parametrize("record", ["[", "3", '[{"name": "mine"}]'])
def test_a_damaged_record_of_its_origin_is_named(tmp_path, record):
    model = onnx.load_from_string(load_policy(Path("default")).to_bytes())
    model.metadata_props.add(key="surefoot.refined", value=record)
    onnx.save(model, tmp_path / "policy.onnx")
    with pytest.raises(InputError, match=r"surefoot\.refined: is damaged"):
        surefoot("policy", "show", tmp_path / "policy.onnx")


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [("paper", (), "another policy"), ("default", ("--payload", 2), "another config")],
)
def test_a_run_goes_on_only_as_it_was_begun(begun, policy, options, message):
    with pytest.raises(InputError, match=message):
        refine(begun, *options, policy=policy)


@pytest.mark.parametrize("name", ["start.json", "checkpoint.pt"])
def test_a_damaged_run_is_refused(begun, name):
    (begun / name).write_text("[")
    with pytest.raises(InputError, match="damaged"):
        refine(begun)


def test_a_folder_of_the_users_is_left_alone(tmp_path):
    with pytest.raises(InputError, match="exists, and is left alone"):
        refine(tmp_path)


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "1e9"])
def test_the_budget_must_make_sense(tmp_path, minutes):
    with pytest.raises(InputError, match="--minutes"):
        refine(tmp_path / "out", "--minutes", minutes)


def test_a_misread_policy_is_refused_before_anything_is_written(tmp_path):
    policy = load_policy(Path("default"))
    joints = policy.description.joints
    swapped = policy.description.changed(joints=(*joints[3:6], *joints[:3], *joints[6:]))
    save_policy(policy.described_as(swapped), tmp_path / "wrong.onnx")
    with pytest.raises(InputError, match=r"Refining would hide that.*policy check"):
        refine(tmp_path / "out", policy=tmp_path / "wrong.onnx")
    assert not (tmp_path / "out").exists()
