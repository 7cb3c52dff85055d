import json
import shutil

import pytest

from surefoot.errors import InputError
from surefoot.sim2real.run_config import read_config
from surefoot.trials.reader import read_log
from tests.cli.command_line import finish, invoke, start

WALK = ("--command", "0.4,0,0")
CONTRACT = {"fell", "stop_reason", "vx_mean", "vx_rmse", "vx_rmse_stride", "estimate_vx_rmse"}
CONTRACT |= {"estimate_vx_bias", "policy_hz", "supervisor_hz", "lowcmd_hz", "log"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_json_is_one_object_and_the_log_lands_under_the_current_folder(walker_path, tmp_path):
    (tmp_path / "my config.yaml").write_text("controller: mpc\nsim: {payload: 2, seed: 4}\n")
    (tmp_path / "walk.csv").write_text("duration,vx\n2,0.2\n9,0.4\n")
    options = "--config", "my config.yaml", "--script", "walk.csv", "--duration", 3, "--seed", 5
    run = start("run", "--policy", walker_path, *options, "--lockstep", "--json", cwd=tmp_path)
    status, summary = finish(run)
    assert status == 0 and CONTRACT.issubset(summary)
    assert summary["walk_seconds"] == pytest.approx(3, abs=0.01)
    config = read_log(tmp_path / summary["log"]).header.config
    assert (config["controller"], config["sim"]["payload"], config["sim"]["seed"]) == ("mpc", 2, 5)


def test_bringup_reads_a_calibration_and_a_distance_from_a_log(tmp_path):
    invoke("run", *WALK, "--duration", 3, "--lockstep", "--log", "walk.mcap")
    status, section = invoke("bringup", "feet", "walk.mcap")
    (tmp_path / "feet.yaml").write_text(section)
    assert status == 0 and read_config(tmp_path / "feet.yaml").estimator.foot_calibration
    x = read_log("walk.mcap").truth["position"][:, 0]
    assert invoke("bringup", "tape", "walk.mcap", "--distance", x.max() - x[300])[0] == 0
    assert invoke("bringup", "tape", "walk.mcap", "--distance", 1.2 * x.max())[0] == 1


def test_a_stop_exits_1_and_says_why(walker_path):
    status, text = invoke("run", "--policy", walker_path, *WALK, "--lockstep", "--fault", "tilt@0")
    assert status == 1 and "the trunk tilted past its limit" in text


def test_bad_input_exits_2_with_one_message(walker_path, tmp_path):
    (tmp_path / "bad.yaml").write_text("safety: {max_tilts: 0.5}")
    run = start("run", "--policy", walker_path, *WALK, "--config", "bad.yaml", cwd=tmp_path)
    output, errors = run.communicate()
    assert (run.returncode, output) == (2, "")
    assert errors == "surefoot: bad.yaml: safety.max_tilts: unknown key. Did you mean 'max_tilt'?\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--command", "0.5,0"), "three numbers"),
        (("--command", "nan,0,0"), "three numbers"),
        (("--command", "9,0,0"), "outside the policy's trained range"),
        ((*WALK, "--duration", "0"), "--duration"),
        ((*WALK, "--duration", "nan"), "--duration"),
        ((*WALK, "--controller", "lqr"), "controller"),
        ((*WALK, "--terrain", "ice"), "terrain"),
        ((*WALK, "--payload", "-1"), "payload"),
        ((*WALK, "--fault", "tilt"), "NAME@SECONDS"),
        ((*WALK, "--fault", "tilted@1"), "Did you mean 'tilt'"),
        ((*WALK, "--model", "absent.xml", "--lockstep"), "absent.xml"),
        ((*WALK, "--script", "walk.csv"), "cannot be combined"),
        ((*WALK, "--attach", "7", "--lockstep"), "cannot be combined"),
        ((*WALK, "--attach", "7", "--sim", "mujoco"), "cannot be combined"),
        ((*WALK, "--attach", "0"), "real robot's"),
        ((*WALK, "--robot", "no-such-port"), "no-such-port"),
        (("--lockstep",), "Nobody can drive"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(walker_path, tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        invoke("run", "--policy", walker_path, *arguments)
    assert not list(tmp_path.iterdir())


def test_a_log_is_never_overwritten(walker_path, tmp_path):
    (tmp_path / "trial.mcap").write_text("precious")
    with pytest.raises(InputError, match="exists"):
        invoke("run", "--policy", walker_path, *WALK, "--log", "trial.mcap")
    assert (tmp_path / "trial.mcap").read_text() == "precious"


class TestReplay:
    @pytest.fixture(scope="class")
    @staticmethod
    def log(walker_path, tmp_path_factory):
        path = tmp_path_factory.mktemp("replay") / "walk.mcap"
        options = "--lockstep", "--terrain", "rough", "--fault", "motor-error@2", "--log", path
        invoke("run", "--policy", walker_path, *WALK, *options)
        return path

    def replay(self, *arguments):
        status, text = invoke("replay", *arguments, "--json")
        return status, json.loads(text)

    def test_it_reproduces_every_signal(self, log):
        status, result = self.replay(log)
        assert (status, result["divergence"], result["complete"]) == (0, None, True)
        assert result["largest_difference"].keys() >= {"targets", "motor command", "estimate"}
        assert max(result["largest_difference"].values()) < 1e-9

    def test_another_config_names_what_would_have_differed(self, log, tmp_path):
        (tmp_path / "other.yaml").write_text("safety: {max_correction: [0.01, 0.01, 0.01]}")
        status, result = self.replay(log, "--config", "other.yaml")
        assert status == 1 and result["divergence"]["signal"] == "applied command"
        # Until the ramp ends, the limit on acceleration leaves no room for a correction.
        assert 3.1 < result["divergence"]["time"] < 3.8

    def test_another_policy_diverges_as_soon_as_the_robot_rises_to_its_pose(self, log, shared):
        status, text = invoke("replay", log, "--policy", shared / "policies/history_two_outputs")
        assert status == 1 and "First divergence: motor command at 1.5" in text

    def test_a_cut_log_replays_as_far_as_it_goes(self, log, tmp_path):
        with shutil.copy(log, tmp_path / "cut.mcap").open("r+b") as cut:
            cut.truncate(log.stat().st_size - 200_000)
        status, result = self.replay("cut.mcap")
        assert status == 0 and 3 < result["seconds"] < 6.5
