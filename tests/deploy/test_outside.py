"""A policy that sees the ground, in the whole stack."""

import numpy as np
import pytest

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.ipc.bus import Slot
from surefoot.deploy.loops.policy import mission_of
from surefoot.deploy.mission import Drivers
from surefoot.deploy.outside.feed import OutsideFeed
from surefoot.deploy.programs.calls import Call, describe_run, obey
from surefoot.deploy.programs.command_input import CommandInput
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import Lockstep, run_lockstep
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.robot.mapper import VirtualMapper
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig, simulated_header
from surefoot.sim2real.running import Run
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials import channels
from surefoot.trials.summary import summarise
from surefoot.trials.trial import MemorySink
from tests.deploy.driving.in_process import Client
from tests.policy_export.samples import describe, linear_model

AHEAD = Script.constant((0.5, 0, 0), 3)
BARE = {"controller": "policy", "catch": "none"}
GRID = {"x": [0, 0.6], "y": [0, 0.1], "fastest": "y"}


@pytest.fixture(scope="module")
def seeing(shared):
    return load_policy(shared / "policies/isaaclab_rough_scan")


def small(scan=GRID, size=2):
    terms = ["height_scan", {"term": "outside", "params": {"channel": "goal"}}]
    outside = {"goal": {"size": size, "rest": 1}}
    return Policy(linear_model(4 + size), describe(observations=terms, scan=scan, outside=outside))


def mission(policies, target=Target.SPAWNED, **settings):
    return mission_of(Lineup(policies), "abc", RunConfig(**BARE, **settings), AHEAD, None, target)


class Recorded(list):
    time = 7.0

    def __init__(self):
        self.bus = {channels.OUTSIDE: Slot()}

    def now(self):
        return self.time

    def publish(self, topic, record):
        self.append(record)
        self.bus[topic].put(record)


def test_it_climbs_stairs_on_the_simulators_scan_and_replays_exactly(seeing, tmp_path):
    config = RunConfig(**BARE, sim={"terrain": "steps", "step_height": 0.06})
    run = Run(seeing, "seeing", config, tmp_path / "a.mcap", AHEAD, lockstep=True)
    summary = run.execute().summary
    assert summary["vx_mean"] > 0.25 and "outside_stale" not in summary["faults"]
    comparison = replay_log(run.log)
    assert comparison.complete and not any(comparison.largest.values())
    with pytest.raises(InputError, match="does not hold the outside observations"):
        replay_log(run.log, small())


def test_when_its_scan_stops_the_robot_stands(seeing):
    config = RunConfig(**BARE, faults=[{"name": "outside-lost", "at": 1}])
    trial = run_lockstep(seeing, config, AHEAD)
    summary = summarise(trial)
    assert (summary["stop_reason"], summary["fell"]) == ("outside_stale", False)
    assert summary["stop_time"] == pytest.approx(WALK_BEGINS + 1.5, abs=0.1)
    assert {Mode.STANDING, Mode.BALANCING} & set(trial.guard["mode"][trial.guard["time"] > 5])


@pytest.mark.parametrize(
    ("sign", "reason"), [(1, None), (-1, "scan_mismatch"), (0, "outside_stale")]
)
def test_it_walks_only_on_a_programs_scan_that_comes_and_makes_sense(seeing, sign, reason):
    settings = {"outside": {"from_program": True}}
    plan = mission([seeing], **settings)._replace(script=Script.constant((0.5, 0, 0), 1))
    sink = MemorySink(simulated_header(RunConfig(**BARE, **settings), plan))
    with VirtualGo2(RunConfig().sim) as robot:
        run = Lockstep(seeing, plan, robot, wire=False)
        feed = OutsideFeed(plan, run)
        for step, _ in enumerate(run.steps(sink)):
            if sign and step % 25 == 0:
                feed.put("height_scan", [sign * robot.truth().position[2]] * 187)
    trial = sink.trial()
    assert summarise(trial)["stop_reason"] == reason
    assert (Mode.WALKING in trial.guard["mode"]) == (reason is None)


@pytest.mark.parametrize("target", [Target.REAL, Target.ATTACHED])
def test_with_no_source_a_run_is_refused_unless_level_ground_is_asked_for(target):
    with pytest.raises(InputError, match=r"sees height_scan, goal.*--listen.*--outside level"):
        mission([small()], target).check()
    mission([small()], target)._replace(drivers=Drivers(listen=True)).check()
    level = mission([small()], target, outside={"level": True})
    level.check()
    assert "outside.level = True" in level.header("robot").overrides


def test_policies_of_one_run_share_their_channels(walker):
    assert list(mission([walker, small()]).policy.outside.parts) == ["height_scan", "goal"]
    for other in small(GRID | {"fastest": "x"}), small(size=3):
        with pytest.raises(InputError, match="Run them apart"):
            mission([small(), other])


def test_the_feed_waits_for_every_channel_keeps_the_oldest_age_and_fills_holes():
    sent = Recorded()
    feed = OutsideFeed(mission([small()], Target.REAL), sent)
    feed.put("height_scan", [0.3, np.nan, np.inf, 0.2], age=0.25)
    for name, values, age, message in (
        ("goal", [1], 0, "2 values"),
        ("goal", [1, np.nan], 0, "NaN"),
        ("goal", [1, 2], -1, "age is -1"),
        ("gaol", [1, 2], 0, "only height_scan, goal"),
        ("height_scan", [np.nan] * 3 + [0.3], 0, "unknown"),
    ):
        with pytest.raises(InputError, match=message):
            feed.put(name, values, age)
    assert not sent
    feed.put("goal", [4, 5])
    assert (sent[0].measured, sent[0].values.tolist()) == (6.75, [0.3, 0.3, 0.2, 0.2, 4, 5])
    feed.put("goal", [6, 7])  # too soon for the channel's rate
    assert (len(sent), feed.flush()) == (1, pytest.approx(0.01))
    sent.time += 0.01
    assert (feed.flush(), sent[1].values[-1]) == (np.inf, 7)
    with pytest.raises(InputError, match="not both"):
        OutsideFeed(mission([small()], Target.REAL), sent).put("goal", [0, 0])


def test_the_simulators_scan_turns_with_the_robot_and_is_late():
    mapper = {"noise": 0, "drift": 0, "delay": 0.05, "rate": 20}
    config = RunConfig(sim={"terrain": "steps", "mapper": mapper})
    with VirtualGo2(config.sim) as robot:
        source, truth = VirtualMapper(mission([small()]), robot), robot.truth()
    truth = truth._replace(position=np.array([0, 0, 0.3]), quaternion=np.array([1.0, 0, 0, 0]))
    left = truth._replace(quaternion=np.sqrt([0.5, 0, 0, 0.5]))
    samples = [source.step((left if n > 2 else truth)._replace(time=n / 100)) for n in range(101)]
    first, second, *rest = filter(None, samples)
    assert (first.time, first.measured, len(rest)) == (0.05, 0, 18)
    np.testing.assert_allclose(first.values, [0.3, 0.3, 0.2, 0.2, 1, 1])
    np.testing.assert_allclose(second.values, [0.3, 0.3, 0.3, 0.3, 1, 1])


def test_a_client_learns_what_to_feed_and_feeds_it():
    sent = Recorded()
    commands = CommandInput(channels.CLIENT, mission([small()], Target.REAL), sent, print)
    about = describe_run(commands, lockstep=False)
    assert about["scan_points"] == [[0, 0], [0, 0.1], [0.6, 0], [0.6, 0.1]]
    for name, size in about["observations"].items():
        obey(Call(id=1, call="observe", name=name, values=[0.3] * size), None, commands)
    assert [sample.values.tolist() for sample in sent] == [[0.3] * 6]


@pytest.mark.parametrize("last_call", ["finish", "stop", "pause"])
def test_a_mapper_may_start_late_and_need_not_feed_a_robot_that_it_has_stopped(seeing, last_call):
    config = RunConfig(outside={"from_program": True})
    with Walk(Scenario(seeing, config, listen=True)) as run:
        robot = Client(run)
        state = robot.sleep(9)
        assert (state.mode, state.stop_reason) == (Mode.STANDING, None)
        while state.time_in_control < 0.6:
            robot.observe(
                "height_scan", [state.height] * len(run.mission.policy.outside.scan_points)
            )
            robot.drive(0.3)
            state = robot.sleep(0.04)
        getattr(robot, last_call)()
        run.wait(None if last_call == "finish" else 1)
        assert run.outcome().summary["ending"] == "finished"
