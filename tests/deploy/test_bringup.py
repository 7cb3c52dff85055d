from dataclasses import replace

import numpy as np
import pytest
import yaml

from surefoot.deploy.bringup import wiggle
from surefoot.deploy.bringup.listening import remote_switched_off, shadow
from surefoot.deploy.bringup.silence import probe_silence
from surefoot.deploy.bringup.steps import against_tape, foot_calibration, judge_stops
from surefoot.deploy.script import Script
from surefoot.errors import SurefootError
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.go2.command import encode_command
from surefoot.go2.joints import FOLDED_POSE, RESTING_POSE
from surefoot.go2.remote import L2, A, B, Remote
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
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
        (Remote(left_y=1), None, "not left alone"),
        (Remote(left_y=1), Remote(left_y=1), "keeps repeating"),
        (Remote(left_y=1), Remote(), "centred sticks"),
        (None, None, "never seen"),
    ],
)
def test_what_a_lost_remote_looks_like(before, after, verdict):
    finding = remote_switched_off(still(remote=before) + still(remote=after))
    assert verdict in finding.text and not finding.passed and not finding.facts


@pytest.mark.parametrize(("idle", "kind"), [(Remote(), "sends"), (None, "silent")])
def test_a_remote_that_sends_while_idle_is_told_from_a_silent_one(idle, kind):
    remotes = [idle] * 30 + [Remote(left_y=1), None]
    finding = remote_switched_off((n / 10, make_state(remote=r)) for n, r in enumerate(remotes))
    assert finding.passed and finding.facts == {"idle_remote": kind}


def test_the_wiggle_finds_a_dead_motor_and_swapped_ones():
    script = Script.constant((0, 0, 0), wiggle.DURATION)
    trial = run_lockstep(wiggle.wiggle_policy(), RunConfig().suspended(), script, wire=True)
    assert wiggle.judge_wiggle(trial).passed
    q = trial.lowstate["motor_state"]["q"]
    q[:, [0, 3, 11]] = q[:, [3, 0, 19]]
    passed, text, _ = wiggle.judge_wiggle(trial)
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


def after_a_hand_over(walker, speed, **sensors):
    """The stock controller leaves the robot lying on its folded legs, and so on its feet."""
    config = RunConfig(controller="policy", sim={"sensors": {"foot_force_gain": 0, **sensors}})
    with Walk(Scenario(walker, config, Script.constant((speed, 0, 0), 2), wire=True)) as walk:
        walk.robot.physics.place(np.array([0, 0, 0.125]), np.array([1, 0, 0, 0]), FOLDED_POSE)
        for _ in range(500):
            walk.robot.physics.step()
        walk.wait(until=lambda _: walk.tick.slowing)
        return walk.outcome().trial


def test_feet_that_the_robot_lay_on_are_calibrated_from_their_steps(walker):
    found = foot_calibration(after_a_hand_over(walker, 0.3, dead_feet=["FL"]))
    assert found.facts["foot_calibration"]["gain"] == pytest.approx([1, 0, 1, 1], abs=0.2)
    assert "Dead sensors: FL." in found.text


def test_without_steps_such_feet_are_not_called_dead(walker):
    with pytest.raises(SurefootError, match=r"RR, RL took no step.*few steps"):
        foot_calibration(after_a_hand_over(walker, 0.0))


def test_both_stops_must_have_damped_stiff_legs():
    def stopped(stop):
        config = RunConfig().suspended()
        with Walk(Scenario(wiggle.wiggle_policy(), config, Script.constant((0, 0, 0), 1))) as walk:
            walk.wait(until=lambda _: walk.tick.mode == Mode.STANDING_UP)
            stop(walk)
            walk.wait(0.1)
            return walk.outcome().trial

    remote = stopped(lambda walk: setattr(walk.robot, "remote", Remote(L2 | B)))
    space = stopped(lambda walk: setattr(walk.run, "alarms", 1 << Fault.OPERATOR_STOP))
    assert not judge_stops(remote).passed and "keyboard was not seen" in judge_stops(remote).text
    assert not judge_stops(space).passed and "remote was not seen" in judge_stops(space).text
    both = {channels.GUARD: np.concatenate([remote.guard, space.guard])}
    assert judge_stops(replace(remote, tables=remote.tables | both)).passed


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
