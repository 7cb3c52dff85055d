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
from surefoot.deploy.gate.suite import find_suite, read_suite
from surefoot.deploy.link.network import Network
from surefoot.deploy.script import Script, Step
from surefoot.errors import InputError
from surefoot.evaluation.preflight import hunt
from surefoot.evaluation.preflight.checks import Check, CheckKind
from surefoot.evaluation.preflight.page import diagnose
from surefoot.evaluation.preflight.saving import save
from surefoot.evaluation.preflight.slams import Population, Slammed, random_walk, worst_first
from surefoot.evaluation.rates import FallRate
from surefoot.sim2real.run_config import WALK_BEGINS, read_config
from surefoot.sim2real.running import Run
from surefoot.workers import Workers
from tests.cli.command_line import invoke
from tests.evaluation.preflight.conftest import hunted

WHOLE = Population()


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
    assert summary["stop_reason"] or summary["tilt_max"] > 0.5


def test_a_limited_result_gives_each_rate_what_decides_and_what_to_train(limited_folder):
    result = json.loads((limited_folder / "result.json").read_text())
    asked, *_, held = result["hunt"]["tried"]
    assert asked["falls_per_hour"] > 100 > held["falls_per_hour_upper"] > held["falls_per_hour"]
    assert held["limits"] == result["limits"]
    assert held["falls_per_hour_upper"] == result["hunt"]["falls_per_hour_upper"]
    (turning,) = (each for each in result["decides"] if each["trait"] == "turning")
    assert 1 < turning["begins"] <= 7
    assert "commands.twist" in (limited_folder / "randomisation.yaml").read_text()
    assert result["way_forward"]["command"].startswith("surefoot refine --policy")
    assert turning["detail"] in (limited_folder / "report.html").read_text()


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
    assert found.hunted.stalled and len(found.hunted.rungs) == 1


def test_the_hunt_of_a_policy_refused_on_a_scene_is_only_reported(examination, spinner):
    """Or it would cancel a `limited` pass for flat floors."""
    findings = examination.findings["mujoco"]
    wall = Check("own scene", False, "was blocked", kind=CheckKind.OWN_SCENE)
    refused = replace(
        examination, findings={"mujoco": replace(findings, found=[*findings.found, wall])}
    )
    found = hunted(refused, spinner)
    assert (
        found.failures == [wall] and found.hunted.rung.rate.falls and len(found.hunted.rungs) == 1
    )


class Dice(hunt._Hunter):
    """The hunt's decisions, on walks that fall as they are told to."""

    def passes_with(self, candidate, in_batch, in_stack=None, number=0):
        """Each says whether the robot of a number falls. Those with lower ones tilt further."""
        self.falls, rung = (in_batch, in_stack or in_batch), hunt.Rung(number, candidate, WHOLE)
        rung.walk = lambda seed, _: seed
        rung.passed = self.passes(rung)
        return rung

    def _in_batches(self, rung, hours):
        for first in range(len(rung.batch), round(180 * hours), 45):
            yield [self._walked(seed, self.falls[0]) for seed in range(first, first + 45)]

    def _in_stack(self, seeds, label):
        return (self._walked(seed, self.falls[1]) for seed in seeds)

    def _walked(self, seed, falls):
        return Slammed(seed, 20.0, 0.4 - (seed + 100) % 540 / 2000, 9.0, "fell" * falls(seed), 0)


@pytest.fixture(scope="module")
def dice():
    return Dice(read_suite(find_suite("default")), Workers(1), ["mujoco"])


@pytest.mark.parametrize(
    ("every", "passed", "hours"),
    [(10**6, True, 3), (500, True, 3), (250, True, 9), (90, False, 2.5), (5, False, 0.25)],
)
def test_a_close_call_is_hunted_longer_and_a_clear_one_ends_early(
    dice, candidate, every, passed, hours
):
    rung = dice.passes_with(candidate, lambda seed: seed % every == every - 1)
    assert (rung.passed, rung.rate.hours) == (passed, hours)
    assert (rung.upper < 2) == passed


def test_the_whole_stack_judges_what_the_batch_does_not_see(dice, candidate):
    near = dice.passes_with(candidate, lambda _: False, lambda seed: seed == 441)
    assert near.passed and near.rate.falls == 1 and len(near.stack) == 72
    anywhere = dice.passes_with(candidate, lambda _: False, lambda seed: seed == 3)
    assert not anywhere.passed and anywhere.misled
    assert anywhere.stated == (1, pytest.approx(4 * 20 / 3600))  # the random walks alone
    often = dice.passes_with(candidate, lambda _: False, lambda seed: seed >= 440)
    assert not often.passed and often.stated == (2, 3) and len(often.stack) == 2
    assert often.text == "2 falls in 3.0 hours, 2 of them in the 2 walks of the whole stack"


def test_the_worst_walks_are_those_that_failed_and_then_tilted_or_sank_most():
    walks = [(0.1, "", 0.02), (0.3, "", 0.03), (0.1, "", 0.15), (0.05, "fell", 0.0), (0.2, "", 0.0)]
    slammed = [Slammed(n, 20, tilt, 9, how, 0, sag) for n, (tilt, how, sag) in enumerate(walks)]
    assert worst_first(slammed) == [3, 1, 2, 4, 0]


@pytest.mark.parametrize("rate", [1.3, 2.0])
def test_a_passes_bound_is_wrong_less_than_once_in_twenty(dice, candidate, rate):
    falls = np.random.default_rng(0).random((200, 1620)) < rate / 180
    rungs = [dice.passes_with(candidate, row.tolist().__getitem__) for row in falls]
    assert np.mean([each.passed and each.upper < rate for each in rungs]) <= 0.05


def test_the_bound_is_poissons():
    assert FallRate(0, 3).upper() == pytest.approx(np.log(20) / 3)
    assert FallRate(4, 1).upper() == pytest.approx(9.154, abs=1e-3)  # from a table of chi-square


def test_a_scrape_that_the_robot_walks_on_from_is_no_fall(candidate):
    walk = random_walk(candidate, WHOLE, 0).following({"stand": Step(duration=3)})
    push = {"time": WALK_BEGINS + 1, "force": (0, 0, -900), "duration": 0.15}
    slammed = Slammed.in_the_stack(walk.but(sim={"pushes": [push]}), 0.5)
    assert (slammed.failure, slammed.scrapes) == ("", 1)


def test_a_suite_of_the_first_format_opens_and_hunts():
    suite = read_suite(Path(__file__).with_name("fixtures") / "suite_1.yaml")
    assert (suite.hunt.hours, suite.hunt.falls_per_hour, suite.hunt.minutes) == (3, 2, 8)
    assert suite.hunt.model_dump() == {"minutes": 8, "tilt": 0.5}  # as its pass has it
    assert (suite.margins.strength, suite.margins.delay.seeds) == (None, 1)
