import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.deploy.gate.admission import Clearance
from surefoot.deploy.gate.folder import find_pass
from surefoot.deploy.gate.suite import Hunting, find_suite, read_suite
from surefoot.deploy.link.network import Network
from surefoot.deploy.script import Script
from surefoot.errors import InputError
from surefoot.evaluation.preflight import hunt
from surefoot.evaluation.preflight.hunt import Population, Slammed, random_walk
from surefoot.evaluation.preflight.page import diagnose
from surefoot.evaluation.preflight.saving import save
from surefoot.sim2real.run_config import read_config
from surefoot.sim2real.running import Run
from surefoot.workers import Workers
from tests.cli.command_line import invoke
from tests.evaluation.preflight.conftest import hunted

WHOLE = Population(delay=0.1, strength=0.0)


@given(st.integers(0, 2**32 - 1))
def test_slams_keep_within_the_limits_and_robots_within_the_margins(candidate, seed):
    limited = hunt.on_rung(candidate, seed % len(hunt.LADDER))
    walk = random_walk(limited, Population(delay=0.012, strength=0.85), seed)
    commands = np.array([(step.vx, step.vy, step.wz) for step in walk.steps.values()])
    assert np.array_equal(commands, [limited.envelope.cap(each) for each in commands])
    robot = walk.config.virtual_robot()
    assert robot.actuator.delay + robot.sensors.delay < 0.0121
    assert min(robot.actuator.strength) >= 0.85


def test_slams_combine_axes_release_and_reverse(candidate):
    steps = [s for n in range(5) for s in random_walk(candidate, WHOLE, n).steps.values()]
    signs = np.sign([(step.vx, step.vy, step.wz) for step in steps])
    moving = signs.any(axis=1)
    assert signs.all(axis=1).any() and (moving[:-1] & ~moving[1:]).any()
    assert (moving[1:] & (signs[1:] == -signs[:-1]).all(axis=1)).any()


def test_a_fall_lowers_the_limits_and_comes_with_a_short_script_that_repeats_it(
    limited_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result, held = (
        json.loads((limited_folder / name).read_text()) for name in ("result.json", "pass.json")
    )
    assert (result["verdict"], result["passed"], held["verdict"]) == ("limited", True, "limited")
    assert result["limits"]["max_yaw_rate"] == held["high"][2] < 7
    safety = read_config(limited_folder / "config.yaml").safety
    assert safety.max_yaw_acceleration == held["max_yaw_acceleration"] < 20
    assert f"LIMITED to {held['max_speed']:g} m/s" in (limited_folder / "report.html").read_text()
    _, output = invoke(*shlex.split(result["lowered_for"]["reproduce"])[1:], "--json")
    summary = json.loads(output)
    assert summary["stop_reason"] or summary["scrape"] or summary["tilt_max"] > 0.5


def test_a_script_beyond_those_limits_is_refused_on_a_robot(limited_folder, spinner, tmp_path):
    script, robot = Script.constant((0, 0, 6), 1), Network(0, "eth0")  # never joined
    run = Run(spinner.policy, "spinner", spinner.config, tmp_path / "a", script, network=robot)
    run.clearance = Clearance(limited_folder)
    with pytest.raises(InputError, match="wz is 6"):
        run.clear()


def test_the_limits_that_failed_outrank_an_older_go(
    examination, spinner, limited, suite_path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    lucky = Path(save(replace(examination, candidate=spinner), suite_path, None)["folder"])
    assert find_pass(spinner.policy, spinner.config, lucky)[0].verdict == "go"
    save(limited, suite_path, None)
    assert find_pass(spinner.policy, spinner.config, lucky)[0].verdict == "limited"


def test_a_policy_that_falls_at_every_speed_at_which_it_walks_is_refused(examination):
    frail = examination.candidate.config.overridden({"sim": {"actuator": {"delay": 0.2}}}, "")
    found = hunted(examination, examination.candidate._replace(config=frail))
    assert (found.verdict, [check.name for check in found.failures]) == ("no-go", [hunt.NAME])
    assert diagnose(found).cause.startswith("It falls on field robots")
    assert found.hunted.stalled and found.hunted.rung == 1


@pytest.mark.parametrize(
    ("tilt", "falls_above", "rung", "minutes"),
    [(0.1, 9, 0, 8), (0.4, 9, 0, 24), (0.1, 0.55, 2, 32)],
)
def test_the_hunt_lengthens_after_a_fall_or_a_near_one_and_counts_only_its_last_limits(
    candidate, suite, monkeypatch, tilt, falls_above, rung, minutes
):
    def slam(walk, _):
        falls = walk.config.safety.max_acceleration > falls_above and walk.config.sim.seed % 8 == 3
        return Slammed(walk, tilt, 9.0, "fell" * falls)

    monkeypatch.setattr(hunt, "slam", slam)
    monkeypatch.setattr(hunt, "shortened", lambda fall, _: fall)
    monkeypatch.setattr(hunt, "attempt", lambda *_: (0.5, ""))
    suite = suite.model_copy(update={"hunt": Hunting()})
    found = hunt.hunt(candidate, suite, WHOLE, Workers(1), ["mujoco"])
    assert found.rung == rung and minutes <= found.minutes < 1.2 * minutes
    limits = hunt.on_rung(candidate, rung).config.safety.max_acceleration
    assert {each.walk.config.safety.max_acceleration for each in found.walked} == {limits}
    assert found.minutes_per_fall <= found.random_minutes / 2.99


def test_a_suite_of_the_first_format_opens_and_hunts():
    suite = read_suite(Path(__file__).with_name("fixtures") / "suite_1.yaml")
    assert suite.hunt == read_suite(find_suite("default")).hunt
    assert (suite.margins.strength, suite.margins.delay.seeds) == (None, 1)
