import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.deploy.link.network import Network
from surefoot.deploy.script import Script
from surefoot.errors import InputError
from surefoot.sim2real.preflight import gate, hunt, runner
from surefoot.sim2real.preflight.hunt import Population, Slammed
from surefoot.sim2real.preflight.saving import save
from surefoot.sim2real.preflight.suite import Hunting, find_suite, read_suite
from surefoot.sim2real.preflight.verdicts import Check
from surefoot.sim2real.run_config import read_config
from surefoot.sim2real.running import Run
from tests.cli.command_line import invoke

WHOLE = Population(delay=0.1, strength=0.0)


def hunted(examination, **settings):
    suite = examination.suite.model_copy(update={"hunt": Hunting(**settings)})
    copy = replace(examination, suite=suite, findings=list(examination.findings))
    runner._hunt(copy, workers=1)
    return copy


@given(st.integers(0, 2**32 - 1))
def test_slams_keep_within_the_limits_and_robots_within_the_margins(candidate, seed):
    limited = hunt.on_rung(candidate, seed % len(hunt.LADDER))
    walk = hunt.random_walk(limited, Population(delay=0.012, strength=0.85), seed)
    commands = np.array([(step.vx, step.vy, step.wz) for step in walk.steps.values()])
    assert np.array_equal(commands, [limited.envelope.cap(each) for each in commands])
    robot = walk.config.virtual_robot()
    assert robot.actuator.delay + robot.sensors.delay < 0.0121
    assert min(robot.actuator.strength) >= 0.85


def test_slams_combine_axes_release_and_reverse(candidate):
    steps = [s for n in range(5) for s in hunt.random_walk(candidate, WHOLE, n).steps.values()]
    signs = np.sign([(step.vx, step.vy, step.wz) for step in steps])
    moving = signs.any(axis=1)
    assert signs.all(axis=1).any() and (moving[:-1] & ~moving[1:]).any()
    assert (moving[1:] & (signs[1:] == -signs[:-1]).all(axis=1)).any()


def test_a_fall_through_the_real_stack_comes_with_a_short_script_that_repeats_it(
    examination, suite_path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(hunt, "LADDER", hunt.LADDER[:1])
    frail = examination.candidate.config.overridden({"sim": {"actuator": {"delay": 0.2}}}, "")
    candidate = examination.candidate._replace(config=frail)
    result = save(hunted(replace(examination, candidate=candidate), minutes=0.3), suite_path, None)
    (failure,) = (check for check in result["checks"] if not check["passed"])
    assert (result["verdict"], failure["name"]) == ("no-go", hunt.NAME)
    assert result["diagnosis"]["cause"].startswith("It falls on field robots")
    assert invoke(*shlex.split(failure["reproduce"])[1:])[0] == 1


@pytest.fixture
def limited(examination, suite_path, tmp_path, monkeypatch):
    """The folder of a policy that falls on one robot in eight, when it goes over 0.35 m/s."""

    def slam(candidate, _, walk):
        falls = walk.config.sim.seed % 8 == 3 and candidate.envelope.max_speed > 0.35
        return Slammed(walk, 0.1 + walk.config.sim.seed % 5 / 100, 9.0, "fell" * falls)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(hunt, "slam", slam)
    Path("suite.yaml").write_text(suite_path.read_text().replace("minutes: 0", "minutes: 8"))
    return Path(save(hunted(examination, minutes=8), Path("suite.yaml"), None)["folder"])


def test_limits_are_lowered_until_nothing_falls_and_written_into_the_pass(limited):
    result, held = (json.loads((limited / f).read_text()) for f in ("result.json", "pass.json"))
    assert (result["verdict"], result["passed"], held["verdict"]) == ("limited", True, "limited")
    assert result["limits"]["max_speed"] == held["max_speed"] == 0.3
    assert read_config(limited / "config.yaml").safety.max_acceleration == 0.5
    assert result["hunt"]["minutes"] >= 8 and result["hunt"]["minutes_per_fall"] > 1.7
    assert "--script" in result["lowered_for"]["reproduce"]
    assert "LIMITED to 0.3 m/s" in (limited / "report.html").read_text()


def test_a_run_on_the_robot_is_held_to_those_limits(limited, candidate, monkeypatch):
    monkeypatch.setattr(gate, "try_host", lambda *_: Check("real time", True, "not timed here"))

    def cleared(speed):
        script, robot = Script.constant((speed, 0, 0), 1), Network(0, "eth0")  # never joined
        config = candidate.config.without_catch()
        run = Run(candidate.policy, "walker", config, Path("a.mcap"), script, network=robot)
        assert gate.clear(run) == []
        return run.mission

    mission = cleared(0.2)
    assert (mission.envelope().max_speed, mission.config.safety.max_acceleration) == (0.3, 0.5)
    assert mission.envelope().high[2] == pytest.approx(0.6 * candidate.envelope.high[2], abs=0.01)
    with pytest.raises(InputError, match=r"speed cap of 0\.3"):
        cleared(0.4)


def test_a_suite_of_the_first_format_opens_and_hunts():
    suite = read_suite(Path(__file__).with_name("fixtures") / "suite_1.yaml")
    assert suite.hunt == read_suite(find_suite("default")).hunt
    assert (suite.margins.strength, suite.margins.delay.seeds) == (None, 1)
