"""The likely cause, from simulated runs stripped of all that a real robot would not log."""

import numpy as np
import pytest

from surefoot.deploy.script import Script
from surefoot.go2.joints import MAX_TORQUE
from surefoot.report import story
from surefoot.report.cause.diagnosis import in_view_of_catches, likely_cause
from surefoot.report.cause.finding import Cause, Incident, Kind, Stop
from surefoot.report.digest import Resolution, digest_log
from surefoot.report.page import page_of
from surefoot.report.traces import Tracer
from surefoot.safety.faults import Fault, mask_of
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from tests.trials.pages import Page
from tests.trials.runs import make_header, messages, record_trial, trial_of


def walk(policy, seconds=2.5, speed=0.5, faults=(), **sim):
    config = RunConfig(controller="policy", catch="none", sim=sim, faults=faults)
    script = Script.constant((speed, 0, 0), seconds)
    until = lambda tick: tick.stop_reason or tick.slowing  # noqa: E731
    return run_lockstep(policy, config, script, wire=True, until=until)


def cause_of(trial, reason=Fault.TILT, header=None):
    """As if its last tick were a stop, whether or not this policy came through."""
    last, traces = trial.guard[-1], Tracer().traces(trial)
    blind = {name: trace for name, trace in traces.items() if not name.startswith("true")}
    stop = Stop(float(last["time"]), int(last["stop_reason"]) or reason)
    return likely_cause(stop, blind, header or make_header(), WALK_BEGINS)


def digest_of(trial, folder):
    sizes = {key: getattr(trial.header, key) for key in ("observation_size", "action_size")}
    return digest_log(record_trial(folder / "a.mcap", trial, **sizes), Resolution())


def push(*force):
    return {"pushes": [{"time": WALK_BEGINS + 2.0, "force": force, "duration": 0.15}]}


@pytest.mark.parametrize(
    ("world", "kind", "words"),
    [
        ({"variation": "field", "seed": 1}, Kind.UNCLEAR, "no shove, slip"),
        (push(0, 350, 0), Kind.SHOVE, "from the right"),
        (push(350, 0, 0), Kind.SHOVE, "from behind"),
        ({"friction": 0.02, "speed": 0.8}, Kind.SLIP, "slid under load"),
        ({"terrain": "steps", "step_height": 0.25, "seconds": 3.5}, Kind.CAUGHT_FOOT, "foot, F"),
        ({"actuator": {"delay": 0.078}}, Kind.LATE_LINK, "about 80 ms"),
        ({"payload": 20}, Kind.OVERLOAD, "the bare robot weighs 149 N"),
        ({"faults": [{"name": "motors-weak", "at": 1.5}]}, Kind.OVERLOAD, "suddenly gave way"),
        ({"terrain": "slope", "slope_degrees": 18, "seconds": 4}, Kind.GROUND, "steep slope"),
    ],
)
def test_what_the_world_did(walker, world, kind, words):
    cause = cause_of(walk(walker, **world))
    assert cause.kind == kind
    assert words in " ".join([cause.title, *cause.evidence])


def test_an_injected_fault_is_named_with_what_the_signals_show(walker):
    faults = [{"name": "battery-low", "at": 0.1}, {"name": "motor-overheated", "at": 0.3}]
    trial = walk(walker, faults=faults)
    blind, told = cause_of(trial), cause_of(trial, header=trial.header)
    assert (blind.kind, blind.title) == (Kind.MOTOR, "an overheated motor, RR hip")
    assert "safety.motor_overheated is 85" in blind.evidence[0]
    assert (told.kind, told.title) == (Kind.INJECTED, "an injected fault, motor-overheated")
    assert blind.title in told.evidence[0]


@pytest.fixture
def standing():
    return trial_of(messages(1, walks=[], truth=False))


@pytest.mark.parametrize(
    ("field", "value", "reason", "kind", "words"),
    [
        ("tau_est", MAX_TORQUE[4], Fault.TILT, Kind.OVERLOAD, "limit of 23.7 N m"),
        ("q", np.nan, Fault.INVALID_STATE, Kind.SENSOR, "reported an angle of nan"),
        ("dq", 50, Fault.JOINT_SPEED, Kind.UNCLEAR, "50.0 rad/s; the limit is 36.1"),
        ("reserve", 0x10, Fault.MOTOR_ERROR, Kind.MOTOR, "flags 0x10"),
    ],
)
def test_names_the_motor_and_the_limit(standing, field, value, reason, kind, words):
    motors = standing.lowstate["motor_state"]
    motors["tau_est"] = 0
    motors[field][200:, 4] = value
    motors["dq"][:, 4] = np.maximum(motors["dq"][:, 4], 3)  # so that its foot is not held
    standing.lowstate["imu_state"]["accelerometer"][200:, 0] = 4.7 * (field == "tau_est")
    cause = cause_of(standing, reason)
    assert cause.kind == kind
    assert any("FL thigh" in line and words in line for line in cause.evidence)


def test_an_operator_who_stops_a_falling_robot_is_not_the_cause(standing):
    assert cause_of(standing, Fault.REMOTE_ESTOP).kind == Kind.OPERATOR
    falling = trial_of(messages(1, walks=[], roll=lambda time: 0.7 * time))
    assert cause_of(falling, Fault.REMOTE_ESTOP).kind != Kind.OPERATOR


def test_catches_switches_and_a_fall_with_no_stop_are_explained(tmp_path, small_pieces):
    trial = trial_of(messages(4, walks=[(0.5, 4)], roll=lambda time: 1.2 * (time > 3)))
    trial.guard["faults"][500:1200] = mask_of(Fault.CAUGHT)
    trial.policy["driver"][50:120], trial.policy["driver"][120:] = -1, 1
    path = record_trial(tmp_path / "a.mcap", trial, other_policies=["stairs"])
    log = digest_log(path, Resolution())
    assert log.catches.tolist() == [[1.0, 2.4]]
    assert [each.stop.time for each in log.caught + log.incidents] == pytest.approx([1.3, 3.01])
    text = Page(page_of([log])).text
    assert "Policies toy, stairs" in text
    assert text.index("Catches") < text.index("Driven by the catcher") < text.index("by stairs")


def test_a_stop_for_repeated_catches_has_the_cause_that_they_share(walker, tmp_path):
    pushes = [
        {"time": WALK_BEGINS + 1.5 + 2.6 * n, "force": (0, 400 * (-1) ** n, 0), "duration": 0.1}
        for n in range(5)
    ]
    config = RunConfig(controller="policy", sim={"pushes": pushes})
    trial = run_lockstep(walker, config, Script.constant((0.4, 0, 0), 15), wire=True)
    (stop, cause), *_ = digest_of(trial, tmp_path).incidents
    assert (stop.reason, cause.title) == (Fault.REPEATED_CATCHES, "repeated shoves")


@pytest.mark.parametrize(
    ("reason", "kinds", "title"),
    [
        (
            Fault.REPEATED_CATCHES,
            ["slip"] * 8 + ["unclear", "unclear", "shove", "shove"],
            "repeated shoves",
        ),
        (Fault.REPEATED_CATCHES, ["unclear", "shove", "unclear", "slip"], "shove, then slip"),
        (Fault.REPEATED_CATCHES, ["shove"], "shove"),
        (Fault.TILT, ["slip", "shove"], "shove"),
        (Fault.TILT, ["shove", "unclear"], ""),
    ],
)
def test_a_stop_is_put_down_to_the_catches_that_led_to_it(reason, kinds, title):
    starts = 4.0 * np.arange(len(kinds))
    caught = [
        Incident(Stop(at + 0.3, Fault.CAUGHT), Cause(Kind(kind), kind, [], at))
        for at, kind in zip(starts, kinds, strict=True)
    ]
    stop = Incident(Stop(starts[-1] + 1, reason), Cause(Kind.UNCLEAR, "", [], 0))
    assert in_view_of_catches(stop, caught, starts[:, None] + [0, 1]).cause.title == title


def test_every_catch_is_listed_with_its_length(tmp_path, small_pieces):
    trial = trial_of(messages(10, walks=[(0.5, 10)]))
    for n in range(11):
        trial.guard["faults"][400 * n + 400 : 405 * n + 500] = mask_of(Fault.CAUGHT)
    (table,) = story.catches(digest_of(trial, tmp_path))
    assert [float(row[1].split()[0]) for row in table.rows] == pytest.approx(
        0.2 + np.arange(11) / 100
    )


@pytest.mark.parametrize(
    ("place", "command", "words"),
    [
        ("0.8 0", (0.4, 0, 0), "the trunk against a wall"),
        ("-0.8 0", (-0.4, 0, 0), "the RR and RL feet against"),
    ],
)
def test_a_blocked_walk_says_when_and_what_was_held(walker, tmp_path, place, command, words):
    (tmp_path / "wall.xml").write_text(
        '<mujoco><worldbody><geom type="plane" size="0 0 1"/>'
        f'<geom type="box" size="0.1 3 0.4" pos="{place} 0.4"/></worldbody></mujoco>'
    )
    config = RunConfig(controller="policy", sim={"scene": tmp_path / "wall.xml"})
    log = digest_of(run_lockstep(walker, config, Script.constant(command, 9), wire=True), tmp_path)
    ((stop, cause),) = log.incidents
    assert (stop.reason, log.moment) == (Fault.BLOCKED, "When it was blocked")
    assert words in cause.title
    assert cause.onset == pytest.approx(WALK_BEGINS + 1, abs=0.6)


def test_a_robot_that_merely_stands_is_stuck_against_nothing(tmp_path):
    trial = trial_of(messages(8, walks=[(0.5, 8)]))
    trial.lowstate["motor_state"]["tau_est"] = 0
    trial.truth["velocity"][:450] = 0
    log = digest_of(trial, tmp_path)
    assert log.stuck.stall == pytest.approx((0.5, 4.8, False, False), abs=0.15)
    assert log.stuck.cause.kind == Kind.UNCLEAR
    assert story.ending_in_words(log)[:2] == ("ended normally, after being stuck", "warn")


def test_a_slow_walk_that_gets_nowhere_and_then_stands_ended_stuck(tmp_path):
    trial = trial_of(messages(10, walks=[(0.5, 10)]))
    trial.guard["wanted"][:, 0] = 0.1 * (trial.guard["time"] < 7)
    trial.truth["velocity"] = 0
    assert story.ending_in_words(digest_of(trial, tmp_path)).text == "stuck when the walk ended"
