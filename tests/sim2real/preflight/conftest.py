import pytest
import yaml

from surefoot.sim2real.preflight.candidate import Candidate
from surefoot.sim2real.preflight.runner import examine
from surefoot.sim2real.preflight.saving import save
from surefoot.sim2real.preflight.suite import find_suite, read_suite
from surefoot.sim2real.run_config import RunConfig
from tests.networks import computer, robot, start  # noqa: F401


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
    return Candidate("walker", walker.to_bytes(), config)


@pytest.fixture(scope="package")
def examination(candidate, suite):
    return examine(candidate, suite, workers=1, fail_fast=False)


@pytest.fixture(scope="package")
def passed_folder(examination, suite_path, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workstation") / "my walker"
    save(examination, suite_path, folder)
    return folder
