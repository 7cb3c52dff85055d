import os
import subprocess
from contextlib import closing

import pytest

from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.saving import save
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers
from tests.evaluation.preflight.conftest import suite, suite_path  # noqa: F401
from tests.networks import ROOT, SUREFOOT, start  # noqa: F401
from tests.onboard.jetson import Jetson


@pytest.fixture(scope="package")
def jetson(tmp_path_factory):
    with closing(Jetson(tmp_path_factory.mktemp("jetson"))) as computer:
        yield computer


@pytest.fixture(scope="package")
def trainer_folder(shared):
    return shared / "policies/rl_lab_isaac_order"


@pytest.fixture(scope="package")
def bundle(jetson, trainer_folder, suite, suite_path, tmp_path_factory):  # noqa: F811
    """Packed on this computer with a policy that has passed here, and copied to the robot's."""
    workstation, output = tmp_path_factory.mktemp("workstation"), jetson.home / "go2.run"
    candidate = Candidate("walk", load_policy(trainer_folder), RunConfig())
    passed = workstation / "results/preflight/walk"
    assert save(examine(candidate, suite, Workers(1)), suite_path, passed)["passed"]
    subprocess.run(
        [*SUREFOOT, "pack", "--output", output, "--policy", passed],
        cwd=workstation,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        check=True,
    )
    return output


@pytest.fixture(scope="package")
def installed(jetson, bundle):
    """What the third command printed."""
    return jetson.run(f"sh {bundle.name}")[0]
