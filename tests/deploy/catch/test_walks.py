"""The catch and several policies, through the whole stack in lockstep."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from surefoot.deploy.bringup.shove import judge_shove
from surefoot.deploy.script import Script, Step
from surefoot.errors import InputError
from surefoot.evaluation import scenario
from surefoot.go2.remote import L2, A, Remote
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import save_policy
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.running import Run
from surefoot.trials.reader import read_log
from surefoot.trials.records import CATCHER
from surefoot.trials.summary import catches_of, summarise
from tests.cli.command_line import invoke

AHEAD = 0.5, 0, 0
AT_REST = Mode.STANDING, Mode.BALANCING


def shoved(*times, force=280, **settings):
    pushes = [
        {"time": WALK_BEGINS + time, "force": (0, force * (-1) ** number, 0)}
        for number, time in enumerate(times)
    ]
    return RunConfig(**{"controller": "policy", "sim": {"pushes": pushes}} | settings)


def walk(config, seconds, command=AHEAD, policy="paper", **more):
    """Until the robot stands again."""
    end = WALK_BEGINS + seconds

    def over(tick):
        return (tick.time > WALK_BEGINS + 0.1 and tick.mode in AT_REST) or tick.time > end + 3

    script = Script.constant(command, seconds)
    return run_lockstep(load_policy(Path(policy)), config, script, until=over, **more)


def test_a_shove_that_rolls_the_policy_over_is_caught_and_the_walk_goes_on(tmp_path):
    assert summarise(walk(shoved(1.5, catch="none"), 2.5))["rollover"]

    log, config = tmp_path / "caught.mcap", shoved(1.5, controller="adaptive")
    script = Script.constant(AHEAD, 5.5)
    outcome = Run(load_policy(Path("paper")), "paper", config, log, script, lockstep=True).execute()
    assert outcome.passed and outcome.summary["catches"] == 1
    trial = read_log(log)
    (began, ended), truth = catches_of(trial.guard)[0] - WALK_BEGINS, trial.truth
    assert 1.5 < began < 1.65 and ended < 4
    speed = np.interp(WALK_BEGINS + np.array([ended, 5.4]), truth["time"], truth["velocity"][:, 0])
    assert abs(speed[0]) < 0.2 and speed[1] > 0.3
    caught = trial.policy[trial.supervisor["policy_seq"]]["driver"] == CATCHER
    assert caught.any() and not trial.supervisor["active"][caught].any()
    replayed = replay_log(log)
    assert replayed.complete and not replayed.first and "driver" in replayed.largest


def stood(config):
    """Stood up from the remote, and never told to walk."""

    def person(under_way):
        under_way.robot.remote = Remote(L2 | A) if 0.5 < under_way.time < 0.6 else Remote()
        return under_way.time > WALK_BEGINS + 4

    return scenario.walk(scenario.Scenario(load_policy(Path("default")), config, hook=person))


def test_a_robot_in_its_fixed_pose_is_caught_and_stands_again():
    assert stood(shoved(0.5, catch="none")).summary["rollover"]
    caught = stood(shoved(0.5))
    modes = [Mode(mode) for mode, _ in groupby(caught.trial.guard["mode"])]
    assert modes[2:] == [Mode.STANDING, Mode.BALANCING, Mode.STANDING]
    assert (caught.ending, caught.summary["catches"]) == ("finished", 1)


def test_a_log_made_without_the_catch_replays_without_it(tmp_path):
    log, script = tmp_path / "fell.mcap", Script.constant(AHEAD, 1.5)
    policy, config = load_policy(Path("paper")), shoved(1, catch="none")
    Run(policy, "paper", config, log, script, lockstep=True).execute()
    assert not replay_log(log).first
    (tmp_path / "with.yaml").write_text("catch: default")
    assert "driver" in replay_log(log, config=tmp_path / "with.yaml").first


def test_repeated_catches_end_the_walk_on_its_feet():
    summary = summarise(walk(shoved(1, 3.5, 6, 8.5, force=250), 12))
    assert (summary["stop_reason"], summary["fell"]) == ("repeated_catches", False)


def test_the_catcher_keeps_the_legs_of_a_walk_that_is_ending():
    trial = walk(shoved(sim={"terrain": "rough", "pushes": shoved(1.55).sim.pushes}), 1.5)
    drivers = trial.policy["driver"][trial.guard[trial.policy["guard_seq"]]["mode"] == Mode.WALKING]
    assert drivers[-1] == CATCHER and np.count_nonzero(np.diff(drivers)) == 1


def test_a_walk_does_not_end_in_the_middle_of_a_catch():
    trial = walk(shoved(1.7), 1.5)
    walking = trial.guard["time"][trial.guard["mode"] == Mode.WALKING]
    assert walking[-1] > catches_of(trial.guard)[0, 0] + 1 and not summarise(trial)["fell"]


def test_the_estop_is_above_the_catch():
    trial = walk(shoved(1, faults=[{"name": "remote-estop", "at": 1.5}]), 2)
    summary = summarise(trial)
    assert (summary["catches"], summary["stop_reason"]) == (1, "remote_estop")
    assert trial.guard["time"][trial.guard["mode"] == Mode.DAMPED][0] < WALK_BEGINS + 1.52


@pytest.mark.parametrize("fault", ["target-nan", "target-stale"])
def test_a_failed_policy_is_walked_to_a_stand_and_never_damped(fault):
    trial = walk(shoved(faults=[{"name": fault, "at": 1}]), 3)
    summary = summarise(trial)
    assert (summary["stop_reason"], summary["catches"]) == ("policy_failed", 1)
    assert trial.guard["mode"][-1] in AT_REST and summary["tilt_max"] < 0.25


def test_a_script_switches_between_policies_with_their_own_gains_and_periods(tmp_path):
    paper = load_policy(Path("paper"))
    changes = {"period": 0.016, "kp": (36.0,) * 12}
    quick = paper.described_as(paper.description.model_copy(update=changes))
    save_policy(quick, tmp_path / "quick.onnx")
    script, log = tmp_path / "walk.csv", tmp_path / "a.mcap"
    script.write_text("duration,vx,policy\n1,0.4,\n1,0.4,Quick\n1,0.4,default\n")
    policies = "--policy", "default", "--policy", tmp_path / "quick.onnx"
    status, output = invoke(
        "run", "--lockstep", *policies, "--script", script, "--log", log, "--json"
    )
    assert status == 0 and json.loads(output)["catches"] == 0
    trial = read_log(log)
    ticks = trial.policy[trial.policy["active"]]
    assert trial.header.other_policies == ["quick.onnx"]
    assert np.count_nonzero(np.diff(ticks["driver"])) == 2
    for driver, period, kp in (0, 0.02, 30), (1, 0.016, 36):
        own = ticks["driver"][:-1] == driver
        np.testing.assert_allclose(np.diff(ticks["time"])[own], period, atol=1e-6)
        assert (ticks["kp"][:-1][own] == kp).all()
    assert not replay_log(log).first


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Step(duration=1, policy="stairs"), "step 2: this run has no policy 'stairs'.*paper"),
        (Step(duration=1, vx=-0.3, policy="paper"), "step 2: vx is -0.3, outside"),
    ],
)
def test_a_script_is_checked_against_the_policy_of_each_step(step, message):
    script = Script(steps=[Step(duration=1, vx=-0.3), step])
    default, paper = load_policy(Path("default")), load_policy(Path("paper"))
    with pytest.raises(InputError, match=message):
        run_lockstep(default, RunConfig(), script, others={"paper": paper})


@pytest.mark.parametrize(
    ("at", "force", "told"),
    [(2.8, 160, "stood again"), (2.8, 20, "Shove harder"), (0.5, 160, "did not stand still")],
)
def test_bringup_passes_a_catcher_that_stands_takes_a_shove_and_stands(at, force, told):
    trial = walk(shoved(at, force=force), at + 4.2, (0, 0, 0), "catcher", wire=True)
    found = judge_shove(trial)
    assert told in found.text and found.passed == (told == "stood again")
