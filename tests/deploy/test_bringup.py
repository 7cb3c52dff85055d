from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from surefoot.cli import bringup
from surefoot.deploy.bringup import wiggle
from surefoot.deploy.bringup.listening import remote_switched_off, shadow
from surefoot.deploy.bringup.silence import probe_silence
from surefoot.deploy.bringup.steps import StepResult, against_tape, foot_calibration
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError, SurefootError
from surefoot.evaluation.preflight import conditions
from surefoot.go2.command import encode_command
from surefoot.go2.joints import RESTING_POSE
from surefoot.go2.remote import L2, A, B, Remote
from surefoot.go2.state import RobotState
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials import channels
from tests.states import make_state


def still(**fields):
    return [(n / 500, make_state(tick=2 * n, **fields)) for n in range(200)]


def test_shadow_tells_a_calm_policy_from_a_wild_one_and_needs_a_standing_robot(walker):
    assert shadow(still(), walker).passed
    wild = walker.described_as(walker.description.changed(action_scale=25))
    assert shadow(still(), wild)[0] is False and "Wild" in shadow(still(), wild).text
    assert "not standing" in shadow(still(q=RESTING_POSE), walker).text


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (Remote(left_y=1), None, "idle_remote: silent"),
        (Remote(left_y=1), Remote(left_y=1), "keeps repeating"),
        (Remote(left_y=1), Remote(), "centred sticks"),
        (None, None, "never seen"),
    ],
)
def test_what_a_lost_remote_looks_like(before, after, verdict):
    finding = remote_switched_off(still(remote=before) + still(remote=after))
    assert verdict in finding.text and finding.passed == ("silent" in verdict)


def test_a_remote_that_sends_while_idle_is_told_apart():
    remotes = [Remote()] * 15 + [Remote(left_y=1), None]
    finding = remote_switched_off((n / 10, make_state(remote=r)) for n, r in enumerate(remotes))
    assert finding.passed and "idle_remote: sends" in finding.text


def test_the_wiggle_finds_a_dead_motor_and_swapped_ones():
    script = Script.constant((0, 0, 0), wiggle.DURATION)
    trial = run_lockstep(wiggle.wiggle_policy(), RunConfig().suspended(), script, wire=True)
    assert wiggle.judge_wiggle(trial).passed
    q = trial.lowstate["motor_state"]["q"]
    q[:, [0, 3, 11]] = q[:, [3, 0, 19]]
    passed, text = wiggle.judge_wiggle(trial)
    wrong = [line.split()[0] for line in text.splitlines() if "WRONG" in line]
    assert not passed and wrong == ["FR_hip_joint", "FL_hip_joint", "RL_calf_joint"]


def probe(presses=(L2 | B, L2 | A), firmware_timeout=np.inf, estop_at=np.inf, suspended=True):
    robot, written = VirtualGo2(SimConfig(suspended=suspended)), [np.inf]

    def states():
        while robot.time < 8:
            keys = dict(enumerate(presses)).get(int(robot.time * 10), 0)
            robot.remote = Remote(L2 | B if robot.time > estop_at else keys)
            if robot.time > written[-1] + firmware_timeout:
                robot.receive(encode_command(np.zeros((5, 12))))
            yield robot.time, RobotState(robot.step())

    def write(message):
        written.append(robot.time)
        robot.receive(message)

    return probe_silence(states(), write, lambda: 0).text


def test_the_silence_probe_tells_motors_that_hold_from_motors_that_let_go():
    assert "held their last command" in probe()
    assert "let go about 0.5" in probe(firmware_timeout=0.5)


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ({"presses": [L2 | A]}, "nothing moved"),
        ({"estop_at": 1.0}, r"L2\+B was pressed"),
        ({"suspended": False}, "bearing a load"),
    ],
)
def test_the_silence_probe_stops(conditions, cause):
    with pytest.raises(SurefootError, match=cause):
        probe(**conditions)


@pytest.fixture(scope="module")
def curve(walker):
    return run_lockstep(walker, RunConfig(), Script.constant((0.5, 0, 0.3), 5), wire=True)


def test_the_foot_calibration_is_config_that_run_accepts(curve):
    config = RunConfig(**yaml.safe_load(foot_calibration(curve).text))
    assert config.estimator.foot_calibration.gain == pytest.approx([1] * 4, abs=0.45)


def test_the_tape_measure(curve):
    walked = curve.guard["time"][curve.guard["mode"] == Mode.WALKING][[0, -1]]
    start, end = curve.truth["position"][np.searchsorted(curve.truth["time"], walked)]
    distance = np.linalg.norm(end - start)
    assert against_tape(curve, distance).passed
    assert not against_tape(curve, 1.1 * distance).passed

    first_format = curve.guard.copy()  # which logged no odometry
    first_format["pose"] = first_format["pose_covariance"] = 0
    stored = replace(curve, tables=curve.tables | {channels.GUARD: first_format})
    assert against_tape(stored, distance).passed


def test_a_config_cannot_say_that_the_robot_hangs_for_its_shove(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bringup, "_network", lambda *_: SimpleNamespace(target=Target.REAL))
    monkeypatch.setattr(conditions, "rehearse_shove", lambda *_: StepResult(True, ""))
    Path("hung.yaml").write_text("sim: {suspended: true}")
    with pytest.raises(InputError, match=r"sim\.suspended"):
        bringup.catch(config=Path("hung.yaml"))
