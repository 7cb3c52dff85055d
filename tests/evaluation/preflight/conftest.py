from contextlib import contextmanager
from dataclasses import replace

import pytest
import yaml

from surefoot.deploy.gate.suite import Hunting, find_suite, read_suite
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import add_hunt, examine
from surefoot.evaluation.preflight.saving import save
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers
from tests.networks import computer, robot, start  # noqa: F401

SHORT_HUNT = {"minutes": 0.1, "hours": 0.05, "falls_per_hour": 100}
TOO_BRISK = {"controller": "policy", "safety": {"max_yaw_acceleration": 20.0}}


@contextmanager
def short_hunts(suite, explained=False):
    """The suite with a real hunt, of one batch of short walks. Explaining falls takes longer."""
    with pytest.MonkeyPatch.context() as patch:
        if not explained:
            patch.setattr("surefoot.evaluation.preflight.traits._MOST_BATCHES", 0)
        patch.setattr("surefoot.evaluation.preflight.slams.WALK", 4.0)
        patch.setattr("surefoot.evaluation.preflight.traits.SECONDS", 2.0)
        patch.setattr("surefoot.evaluation.preflight.traits.BATCH", 12)
        patch.setattr("surefoot.evaluation.preflight.slowest._SECONDS", 0.4)
        patch.setattr("surefoot.evaluation.preflight.slowest._SETTLING", 0.2)
        yield suite.model_copy(update={"hunt": Hunting(**SHORT_HUNT)})


def hunted(examination, candidate, explained=False):
    with short_hunts(examination.suite, explained) as suite:
        copy = replace(examination, candidate=candidate, suite=suite)
        add_hunt(copy, Workers(1))
    return copy


@pytest.fixture(scope="package")
def suite_path(tmp_path_factory):
    """The default limits, and few walks."""
    suite = yaml.safe_load(find_suite("default").read_text())
    suite["walk_seconds"] = 3
    suite["conditions"] = {"<b>ice</b>": {"friction": 0.02, "push": 2000, "required": False}}
    suite["margins"] = {"delay": {"levels": [0.008], "needed": 0.008}}
    suite["hunt"] = {"minutes": 0}
    path = tmp_path_factory.mktemp("suite") / "short.yaml"
    path.write_text(yaml.safe_dump(suite))
    return path


@pytest.fixture(scope="package")
def suite(suite_path):
    return read_suite(suite_path)


@pytest.fixture(scope="package")
def candidate(walker):
    config = RunConfig.model_validate({"controller": "policy", "sim": {"payload": 1}})
    return Candidate("walker", walker, config)


@pytest.fixture(scope="package")
def examination(candidate, suite):
    return examine(candidate, suite, Workers(1))


@pytest.fixture(scope="package")
def passed_folder(examination, suite_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workstation") / "my walker"
    save(examination, suite_path, folder)
    return folder


@pytest.fixture(scope="package")
def spinner(walker):
    """It claims to turn seven times as fast as it was trained to, and falls if it tries."""
    commands = {"vx": [-0.5, 0.5], "vy": [-0.4, 0.4], "wz": [-7, 7]}
    policy = walker.described_as(walker.description.changed(commands=commands))
    return Candidate("spinner", policy, RunConfig.model_validate(TOO_BRISK))


@pytest.fixture(scope="package")
def limited(examination, spinner):
    return replace(hunted(examination, spinner, explained=True), suite=examination.suite)


@pytest.fixture(scope="package")
def limited_folder(limited, suite_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workstation") / "spinner"
    save(limited, suite_path, folder)
    return folder
