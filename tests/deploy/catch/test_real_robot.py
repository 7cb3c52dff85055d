"""The catch on a real robot, which here is the virtual Go2 at the far end of a cable."""

from pathlib import Path

import numpy as np
import pytest

from surefoot.deploy.bringup.profile import Profile, profile_path, serial_of, write_profile
from surefoot.deploy.bringup.shove import proof_path, record_proof
from surefoot.deploy.catch.lineup import load_catcher
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.gate import admission
from surefoot.deploy.gate.passes import Pass, digest
from surefoot.deploy.link.network import Network
from surefoot.deploy.run import Deployment
from surefoot.errors import InputError
from surefoot.evaluation.preflight.conditions import rehearse_shove
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.reader import read_log
from tests.deploy.link.test_run_on_robot import Bench


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def cleared(catch=None, passes=()):
    """Nothing is sent or heard: with no proof on disk, the gate opens no link."""
    policy, config = load_policy(Path("paper")), ControlConfig(catch=catch)
    run = Deployment(policy, "paper", config, Path("unused"), network=Network(0, "absent0"))
    if not admission.admit_catcher(run.lineup.catcher, config, run.network, passes):
        run.drop_catch()
    return run.mission


def test_an_unproven_catcher_is_off_or_if_it_was_named_refused(capsys):
    mission = cleared()
    assert mission.catcher is None and mission.header("robot").config["catch"] == "none"
    assert "surefoot bringup catch --robot absent0" in capsys.readouterr().err
    with pytest.raises(InputError, match="has not taken a shove on this robot"):
        cleared("default")


def test_a_proven_catcher_must_also_have_passed_with_every_policy(monkeypatch):
    monkeypatch.setattr(admission, "_is_proven", lambda *_: True)
    paired = Pass.model_construct(catcher=digest(load_catcher("default").to_bytes()))
    assert cleared(passes=[paired]).catcher is not None  # as earlier releases named a catcher
    paired = Pass.model_construct(catcher=load_catcher("default").digest)
    assert cleared(passes=[paired]).catcher is not None
    assert cleared(passes=[paired, Pass.model_construct()]).catcher is None


def test_the_bundled_catcher_passes_its_rehearsal():
    assert rehearse_shove(load_catcher("default"), RunConfig(catch="default")).passed


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("serial", "catch", "idle_remote"), [(0, "default", "sends"), (7, "none", "auto")]
)
def test_a_proof_and_a_profile_hold_for_their_own_robot_alone(
    start, computer, robot, tmp_path, serial, catch, idle_remote
):
    known = Network(0, "eth0"), serial_of(np.uint32([serial] * 2))
    record_proof(proof_path(load_catcher("default"), *known), "passed")
    write_profile(profile_path(*known), Profile(idle_remote="sends"))
    with Bench(start, computer, robot, tmp_path / "run.mcap") as bench:
        bench.run("--command", "0,0,0")
        bench.sees("Press L2+B once")
        bench.process.terminate()
        bench.summary()
    config = read_log(bench.log).header.config
    assert (config["catch"], config["safety"]["idle_remote"]) == (catch, idle_remote)
