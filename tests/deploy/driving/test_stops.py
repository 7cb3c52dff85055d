"""A stop stays stopped, a move is made whole, and an obstacle ends as `blocked`."""

import math
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from surefoot.client import BlockedError
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script, Step
from surefoot.errors import InputError, SurefootError
from surefoot.evaluation.scenario import Scenario, Walk, before_lying_down, walk
from surefoot.go2.remote import Remote
from surefoot.policy_export.loading import load_policy
from surefoot.safety.faults import Fault
from surefoot.safety.modes import POLICY_DRIVES
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials import channels
from surefoot.trials.records import CATCHER, Hold
from tests.deploy.driving.in_process import Client, command_input


@contextmanager
def driven(policy, plan=None, others=(), **config):
    with Walk(Scenario(policy, RunConfig(**config), plan, "", dict(others), listen=True)) as run:
        yield run, Client(run)


def strays(run, seconds):
    """The furthest that the trunk truly gets from where it is now, m."""
    start, furthest = run.robot.truth().position[:2].copy(), 0.0
    for _ in range(round(10 * seconds)):
        run.wait(0.1)
        furthest = max(furthest, math.dist(start, run.robot.truth().position[:2]))
    return furthest


@pytest.fixture(scope="module")
def marcher(shared):
    return load_policy(shared / "policies/isaaclab_flat_tall")


@pytest.mark.parametrize(
    ("way", "catch"), [("stop", "none"), ("pause", "default"), ("expiry", "none")]
)
def test_a_policy_that_marches_off_at_zero_command_is_held_and_walks_on_after(marcher, way, catch):
    with driven(marcher, catch=catch, sim={"variation": "field", "seed": 6}) as (run, robot):
        robot.move(0.4, seconds=1.5)
        robot.drive(0.4)
        robot.sleep(2) if way == "expiry" else getattr(robot, way)()
        assert strays(run, 4) < 0.04
        assert run.run.bus[channels.POLICY].value.hold == Hold.STILL
        before = robot.resume().pose
        assert robot.move(0.4, seconds=2).pose.x > before.x + 0.3
        assert run.outcome().summary["ending"] == "finished"


def test_a_held_robot_that_is_shoved_gives_its_policy_the_legs_and_is_then_held_again(marcher):
    with driven(marcher, catch="none", sim={"variation": "field", "seed": 1}) as (run, robot):
        robot.move(0.45, seconds=0.5)
        robot.pause()
        controller = run.run.bus[channels.POLICY]
        assert controller.value.hold == Hold.STILL
        run.robot.push((0, -130, 0), 0.1)
        assert run.wait(0.1, lambda _: controller.value.hold < Hold.SETTLING)
        assert run.wait(6, lambda _: controller.value.hold == Hold.STILL)


def test_a_policy_that_stands_still_keeps_its_legs(walker):
    with driven(walker, sim={"variation": "field", "seed": 3}) as (run, robot):
        robot.move(0.4, seconds=1)
        robot.sleep(5)
        assert run.outcome().trial.policy["hold"].max() < Hold.SETTLING


def test_only_the_caller_that_alone_stopped_the_robot_restarts_it_by_moving(walker):
    with driven(walker) as (run, first):
        second, ros = Client(run, first.commands), command_input(run, channels.ROS)
        first.move(0.3, seconds=0.3)
        second.stop()
        with pytest.raises(SurefootError, match="`resume` goes on"):
            first.move(0.3, seconds=0.3)
        with pytest.raises(SurefootError, match="not handed over"):
            first.wait_for_control(1)
        assert second.move(0.3, seconds=0.2).in_control
        first.stop(), second.stop()
        for client in first, second:
            with pytest.raises(SurefootError, match="walk was ended"):
                client.move(0.3, seconds=0.3)
        first.resume()
        assert first.wait_for_control(2).in_control and not ros.pending


def test_a_thread_that_moves_in_its_own_pause_is_told_so_and_does_not_hang(walker):
    with driven(walker) as (_, robot):
        robot.wait_for_control()
        assert not robot.pause().in_control
        with pytest.raises(InputError, match="Call `resume`"):
            robot.move(0.3, seconds=1)


TURN = Script(steps=[Step(duration=1, vx=0.3), Step(duration=2, wz=0.785), Step(duration=0.6)])
SHOVE = {"pushes": [{"time": WALK_BEGINS + 1.9, "force": (0, 330, 0)}]}


def told(trial):
    """What the policy's commands add up to: m, m and rad."""
    ticks = trial.policy[trial.policy["driver"] != CATCHER]
    return 0.02 * ticks["applied"].sum(axis=0)


@pytest.mark.parametrize("by", ["script", "client"])
def test_a_catch_takes_nothing_from_a_turn(walker, by):
    with driven(walker, TURN if by == "script" else None, controller="policy", sim=SHOVE) as found:
        run, robot = found
        for step in TURN.steps if by == "client" else ():
            robot.move(step.vx, wz=step.wz, seconds=step.duration)
        run.wait(9 * (by == "script"), before_lying_down)
        outcome = run.outcome()
    assert outcome.summary["catches"] == 1
    assert told(outcome.trial)[2] == pytest.approx(1.57, abs=0.05)


@pytest.mark.parametrize("way", ["pause", "stop"])
def test_a_script_goes_on_whole_after_a_pause_or_a_stop(walker, way):
    with driven(walker, TURN, controller="policy") as (run, robot):
        robot.sleep(WALK_BEGINS + 2)
        getattr(robot, way)()
        assert strays(run, 1.5) < 0.05
        robot.resume()
        run.wait(9, lambda _: run.tick.followed > 3.5)
        assert told(run.outcome().trial) == pytest.approx([0.3, 0, 1.57], abs=0.03)


def test_a_looping_route_goes_round_again_after_a_pause(walker):
    route = Route(waypoints=[{"x": 0.6, "y": 0, "yaw": 0}, {"x": 0, "y": 0, "yaw": 0}], loop=True)
    with driven(walker, route) as (run, robot):
        assert run.wait(20, lambda _: run.tick.pose[0] > 0.45)
        robot.pause()
        assert strays(run, 1) < 0.05
        robot.resume()
        assert run.wait(15, lambda _: run.tick.pose[0] < 0.15)
        assert run.wait(15, lambda _: run.tick.pose[0] > 0.45)


@pytest.fixture(scope="module")
def wall(tmp_path_factory):
    path = tmp_path_factory.mktemp("scene") / "wall.xml"
    path.write_text(
        '<mujoco><worldbody><geom type="plane" size="0 0 1"/>'
        '<geom type="box" pos="0.9 0 0.4" size="0.1 3 0.4"/></worldbody></mujoco>'
    )
    return {"scene": path, "variation": "field", "seed": 4}


@pytest.mark.parametrize(
    "plan", [Script.constant((0.4, 0, 0), 60), Route(waypoints=[{"x": 3, "y": 0}])]
)
def test_a_plan_that_meets_a_wall_ends_blocked_on_its_feet_and_says_where(walker, wall, plan):
    outcome = walk(Scenario(walker, RunConfig(sim=wall), plan))
    summary, truth = outcome.summary, outcome.trial.truth
    assert (summary["ending"], summary["fell"], summary["hint"]) == ("blocked", False, None)
    touching = truth["time"][truth["trunk_contact"] & (truth["time"] > WALK_BEGINS)]
    assert summary["blocked"]["time"] < touching[0] + 5 and summary["scrape"]
    assert summary["blocked"]["x"] == pytest.approx(truth["position"][:, 0].max(), abs=0.08)


def test_a_program_backs_away_from_a_wall_and_the_run_ends_normally(walker, wall):
    with driven(walker, sim=wall) as (run, robot):
        with pytest.raises(BlockedError, match=r"x = 0\.4"):
            robot.move(0.4, seconds=30)
        for _ in range(10):
            robot.drive(0.4)
            state = robot.sleep(0.1)
        assert state.command == (0, 0, 0) and Fault.BLOCKED in state.faults
        assert robot.move(-0.3, seconds=1).pose.x < state.pose.x - 0.1
        summary = run.outcome().summary
    assert (summary["ending"], summary["blocks"]) == ("finished", 1)


def test_a_held_stick_stops_pushing_too(walker, wall):
    with driven(walker, sim=wall) as (run, robot):
        robot.wait_for_control()
        run.robot.remote = Remote(left_y=0.5)
        assert run.wait(7, lambda _: run.tick.faults >> Fault.BLOCKED & 1)
        run.wait(0.7)
        assert not run.tick.wanted.any() and run.outcome().summary["ending"] == "blocked"


def test_a_policy_that_ignores_a_slow_command_is_not_blocked(shared):
    policy = load_policy(shared / "policies/rl_lab_isaac_order")
    script = Script(steps=[Step(duration=2, vx=0.5), Step(duration=8, vx=0.08)])
    config = RunConfig(controller="policy", sim={"variation": "field", "seed": 2})
    outcome = walk(Scenario(policy, config, script, hook=before_lying_down))
    assert np.ptp(outcome.trial.truth["position"][-650:, 0]) < 0.1
    assert (outcome.summary["ending"], outcome.summary["blocks"]) == ("finished", 0)


@pytest.mark.parametrize("seed", range(4))
def test_in_any_order_of_calls_and_shoves_the_limits_hold_and_a_stop_stays(walker, seed):
    random, other = np.random.default_rng(seed), load_policy(Path("paper"))
    limits = {"max_speed": 0.6, "max_acceleration": (0.3, 1)[seed % 2], "max_yaw_acceleration": 1}
    with driven(walker, None, {"other": other}, safety=limits) as (run, first):
        clients, held_by = [first, Client(run, first.commands)], set()
        first.wait_for_control()
        for _ in range(16):
            client, velocity = random.choice(clients), random.uniform(-1, 1, 3)
            action = random.choice(
                ["move"] * 4 + ["stop", "pause", "resume"] + ["switch", "shove"] * 2
            )
            with suppress(SurefootError):
                if action == "move" and held_by - {(client, "stop")}:
                    client.drive(*velocity)
                    assert strays(run, 0.3) < 0.05
                elif action == "move":
                    held_by.clear()
                    client.move(*velocity, seconds=random.uniform(0.3, 1))
                    client.drive(*velocity)
                elif action == "switch":
                    client.use_policy(random.choice(["policy", "other"]))
                elif action == "shove" and not held_by:
                    run.robot.push((0, random.choice([-250, 250]), 0), 0.1)
                    client.sleep(0.3)
                elif action != "shove":
                    held_by = set() if action == "resume" else held_by | {(client, action)}
                    getattr(client, action)()
        trial, envelopes = run.outcome().trial, [run.mission.envelope(each) for each in (0, 1)]
    ticks, guard = trial.policy, trial.guard[trial.policy["guard_seq"]]
    own = ticks["driver"] != CATCHER
    applied = ticks["applied"] * own[:, None]  # after a catch, the policy starts from rest
    drives = own & np.isin(guard["mode"], list(POLICY_DRIVES))
    rates = (np.diff(applied, axis=0) / np.diff(ticks["time"])[:, None])[drives[1:]]
    assert np.hypot(*rates.T[:2]).max() <= limits["max_acceleration"] + 1e-6
    assert np.abs(rates[:, 2]).max() <= 1 + 1e-6
    assert 0.1 < np.hypot(*applied.T[:2]).max() <= 1.5 * 0.6
    assert all(envelopes[t["driver"]].trained_on(0.999999 * t["applied"]) for t in ticks[own])
    held = (guard["stopped"] | guard["paused"])[1:]
    assert (np.diff(np.linalg.norm(guard["wanted"], axis=1))[held & np.roll(held, 1)] <= 0).all()
