from pathlib import Path

import numpy as np
import pytest

from surefoot.deploy.script import Script, Step
from surefoot.go2.command import KP, Q, decode_command
from surefoot.policy_export.loading import load_policy
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import FAULTS, WALK_BEGINS, RunConfig
from surefoot.trials.endings import FALLEN_TILT
from surefoot.trials.summary import summarise

DAMPS, LIES, WALKS_ON = "damps", "lies down", "walks on"
EXPECTED = {
    "remote-estop": (DAMPS, "remote_estop"),
    "remote-off": (LIES, "remote_lost"),
    "tilt": (DAMPS, "tilt"),
    "imu-nan": (DAMPS, "invalid_state"),
    "imu-garbage": (DAMPS, "invalid_state"),
    "imu-bias": (WALKS_ON, "estimator_unhealthy"),
    "imu-stuck": (DAMPS, "imu_frozen"),
    "joint-stuck": (DAMPS, "joint_frozen"),
    "lifted": (DAMPS, "lifted"),
    "motors-weak": (DAMPS, "collapsed"),
    "board-error": (LIES, "board_error"),
    "target-oscillating": (DAMPS, "target_oscillating"),
    "joint-nan": (DAMPS, "invalid_state"),
    "joint-garbage": (DAMPS, "invalid_state"),
    "joint-position": (DAMPS, "joint_position"),
    "joint-speed": (DAMPS, "joint_speed"),
    "torque-sustained": (LIES, "torque_sustained"),
    "foot-stuck": (WALKS_ON, None),
    "tick-stuck": (DAMPS, "state_stale"),
    "tick-slow": (DAMPS, "state_stale"),
    "tick-backward": (DAMPS, "tick_backward"),
    "tick-wrap": (WALKS_ON, None),
    "state-stuck": (DAMPS, "state_stale"),
    "state-delayed": (DAMPS, "state_stale"),
    "state-intermittent": (WALKS_ON, None),
    "state-off": (DAMPS, "state_stale"),
    "cable-pulled": (DAMPS, "state_stale"),
    "motor-warm": (WALKS_ON, "motor_warm"),
    "motor-hot": (LIES, "motor_hot"),
    "motor-overheated": (LIES, "motor_overheated"),
    "motor-error": (DAMPS, "motor_error"),
    "packets-lost": (LIES, "packets_lost"),
    "battery-low": (WALKS_ON, "battery_low"),
    "battery-empty": (LIES, "battery_empty"),
    "controller-kill": (DAMPS, "controller_lost"),
    "controller-freeze": (DAMPS, "controller_lost"),
    "controller-error": (DAMPS, "software_error"),
    "guard-kill": (DAMPS, "guard_lost"),
    "guard-freeze": (DAMPS, "guard_lost"),
    "target-nan": (DAMPS, "invalid_target"),
    "target-stale": (DAMPS, "target_stale"),
    "policy-wild": (LIES, "policy_wild"),
    "solver-failure": (WALKS_ON, "solver_failed"),
    "supervisor-dead": (WALKS_ON, "supervisor_late"),
    "second-writer": (DAMPS, "second_writer"),
    "operator-stop": (DAMPS, "operator_stop"),
    "hang-up": (LIES, "hang_up"),
    "disk-full": (WALKS_ON, "log_failing"),
    "outside-lost": (WALKS_ON, None),
}


def walk(policy, seconds, wire=False, **settings):
    script = Script.constant((0.5, 0, 0), seconds)
    return run_lockstep(policy, RunConfig(catch="none", **settings), script, wire)


def modes(trial):
    mode = trial.guard["mode"]
    return [Mode(each) for each in mode[np.flatnonzero(np.diff(mode, prepend=-1))]]


def test_the_robot_stands_walks_and_lies_down_without_a_bump(walker):
    trial = walk(walker, 4, wire=True)
    summary = summarise(trial)
    assert modes(trial) == [0, 1, 2, 3, 2, 4, 0]
    assert (summary["fell"], summary["stop_reason"], summary["faults"]) == (False, None, [])
    assert summary["walk_seconds"] == pytest.approx(4, abs=0.01)
    assert summary["vx_mean"] == pytest.approx(0.5, abs=0.08)
    rates = [summary[key] for key in ("policy_hz", "supervisor_hz", "lowcmd_hz")]
    assert rates == pytest.approx([50, 25, 500], rel=0.01)
    height = trial.truth["position"][:, 2]
    assert height[0] < 0.13 and height.max() > 0.27 and height[-1] < 0.15
    assert trial.lowstate["motor_state"]["q"][-1, 2:12:3].max() < -2.65  # resting on folded knees

    began = trial.guard["time"][trial.guard["mode"] == Mode.WALKING][0]
    assert began == pytest.approx(WALK_BEGINS, abs=0.01)
    sent = np.array([decode_command(message) for message in trial.messages("/lowcmd")])
    q = trial.lowstate["motor_state"]["q"][np.searchsorted(trial.lowstate["time"], began), :12]
    around = sent[np.abs(trial.lowcmd["time"] - began) < 0.005]
    assert len(set(around[:, KP, 0])) == 2
    assert np.ptp(around[:, KP] * (around[:, Q] - q), axis=0).max() < 0.5  # N m


def test_the_same_seed_gives_the_same_summary_and_another_does_not(walker):
    first, again, other = (
        summarise(walk(walker, 2.5, sim={"terrain": "rough", "seed": seed})) for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("name", ["rl_lab_isaac_order", "history_two_outputs"])
def test_the_supervisor_lowers_the_error_on_rough_ground(shared, name):
    policy = load_policy(shared / "policies" / name)
    worlds = [{"terrain": "rough", "seed": seed} for seed in range(1000, 1005)]
    bare, supervised = (
        sum(summarise(walk(policy, 10, controller=controller, sim=w))["vx_rmse"] for w in worlds)
        for controller in ("policy", "gp-mpc")
    )
    assert supervised < 0.75 * bare


@pytest.mark.parametrize(
    ("name", "seed", "speed"), [("default", 1018, 0.3), ("paper", 1002, 0.3), ("paper", 1005, 0.7)]
)
def test_a_walk_that_ends_with_a_foot_on_a_bump_does_not_tip_the_robot(name, seed, speed):
    config = RunConfig(controller="policy", sim={"terrain": "rough", "seed": seed})
    trial = run_lockstep(load_policy(Path(name)), config, Script.constant((speed, 0, 0), 10))
    assert summarise(trial)["tilt_max"] < 0.6


def test_a_stop_in_a_sideways_turn_does_not_roll_over_as_equal_damping_does(shared, monkeypatch):
    narrow = load_policy(shared / "policies/more/rough45.onnx")

    def steepest(fault):
        turn = Script.constant((0, 0.32, 0.68), 3)
        runs = (
            RunConfig(controller="policy", catch="none", faults=[{"name": fault, "at": at}])
            for at in (1.5, 1.7)
        )
        return max(summarise(run_lockstep(narrow, run, turn))["tilt_max"] for run in runs)

    assert max(map(steepest, ("remote-estop", "imu-nan", "guard-kill"))) < FALLEN_TILT
    monkeypatch.setattr("surefoot.safety.levelling.SINK_TIME", 0.0)
    assert steepest("remote-estop") > FALLEN_TILT


@pytest.mark.parametrize("at", [1.5, 1.52])
def test_under_adaptive_a_new_command_reaches_the_policy_at_its_next_tick(walker, at):
    script = Script(steps=[Step(duration=at, vx=0.3), Step(duration=0.5, vx=0.6)])
    ticks = run_lockstep(walker, RunConfig(safety={"max_acceleration": 100}), script).policy
    first = np.argmax(ticks["wanted"][:, 0] == 0.6)
    assert ticks["applied"][first, 0] - ticks["applied"][first - 1, 0] > 0.25


def test_it_walks_on_unitrees_own_model(walker, shared):
    summary = summarise(walk(walker, 4, sim={"model": shared / "reference" / "unitree_go2.xml"}))
    assert summary["stop_reason"] is None and summary["vx_mean"] > 0.4


@pytest.mark.parametrize("name", FAULTS)
def test_every_fault_gets_its_response(walker, name):
    response, label = EXPECTED[name]
    trial = walk(
        walker, 4.5 if name == "torque-sustained" else 2.5, faults=[{"name": name, "at": 0.5}]
    )
    summary = summarise(trial)
    assert summary["stop_reason"] == (None if response == WALKS_ON else label)
    assert label in summary["faults"] if label else summary["faults"] == []
    endings = {
        DAMPS: [Mode.WALKING, Mode.DAMPED],
        LIES: [Mode.LYING_DOWN, Mode.DAMPED],
        WALKS_ON: [Mode.LYING_DOWN, Mode.IDLE],
    }
    assert modes(trial)[-2:] == endings[response]
    assert (Mode.WALKING in modes(trial)) == (name != "policy-wild")
    # With the cable out no stop arrives, and the motors hold a mid-stride pose.
    if name not in ("tilt", "cable-pulled", "lifted", "motors-weak"):
        assert not summary["fell"]
        assert trial.truth["position"][-1, 2] < 0.2
    if label in ("solver_failed", "supervisor_late"):
        late = trial.policy[trial.policy["time"] > WALK_BEGINS + 0.8]
        assert (late["applied"] == late["wanted"]).all()
