import html
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from surefoot.deploy.gate.admission import judge_latency, latencies
from surefoot.deploy.gate.suite import Condition, Search, Searches, find_suite, read_suite
from surefoot.errors import InputError
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.conditions import attempt, find_margin
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.misreading import doubt_about, looks_untrained
from surefoot.evaluation.preflight.page import diagnose, way_forward
from surefoot.evaluation.preflight.saving import save
from surefoot.evaluation.preflight.tour import Reading, judge_tours, stop_unheld, take_tour
from surefoot.evaluation.scenario import walk
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.workers import Workers
from tests.cli.command_line import invoke
from tests.evaluation.preflight.conftest import short_hunts
from tests.policy_export.samples import describe, linear_model


def failed(checks):
    return [check.name for check in checks if not check.passed]


def misdescribed(walker, **fields):
    return walker.described_as(walker.description.changed(**fields))


def test_the_bundled_policy_passes_loaded_and_unloaded(examination):
    assert examination.failures == []
    assert [tour.walk.config.sim.payload for tour in examination.tours] == [1, 0]
    names = {check.name for check in examination.checks}
    assert {"stand", "walk left", "turn right", "lie down", "torque", "e-stop"} <= names
    assert next(each for each in examination.checks if each.name == "stop by itself").passed


def test_a_condition_that_is_only_reported_decides_nothing(passed_folder):
    result = json.loads((passed_folder / "result.json").read_text())
    assert result["passed"] and result["way_forward"] is None
    assert all(check["passed"] for check in result["checks"])
    assert not next(each for each in result["reported"] if "ice" in each["name"])["passed"]
    page = (passed_folder / "report.html").read_text()
    assert "&lt;b&gt;ice" in page
    assert "<b>ice" not in page


def test_the_tour_keeps_to_a_real_robots_speeds_and_to_flat_ground(candidate):
    config = RunConfig.model_validate({"controller": "mpc", "sim": {"terrain": "steps"}})
    bare, supervised = candidate._replace(config=config).tours()
    assert (bare.config.controller, supervised.config.controller) == ("policy", "mpc")
    assert bare.steps["walk forward"].vx == supervised.config.safety.max_speed == 0.5
    assert bare.config.sim.terrain == "flat"


def test_directions_that_were_never_trained_are_left_out(candidate, walker):
    commands = {"vx": [0, 0.3], "vy": [0, 0], "wz": [0, 0]}
    narrow = candidate._replace(policy=misdescribed(walker, commands=commands))
    assert list(narrow.tours()[0].steps) == ["stand", "walk forward", "stop"]


@pytest.mark.parametrize(
    ("step", "speeds", "refused"),
    [
        ("walk forward", (0.02, 0, 0), True),
        ("walk backward", (0.5, 0, 0), True),
        ("turn left", (0, 0, -0.5), True),
        ("stop", (0.3, 0, 0), True),
        ("walk forward", (0.2, 0, 0), False),
        ("walk forward", (0.8, 0, 0), False),
        ("walk forward", (0.5, 0.2, 0), False),
        ("walk backward", (-0.3, 0, 0), False),
        ("walk backward", (-0.5, 0, 0.26), False),
        ("walk a curve", (0.5, 0, 0), False),
        ("stop", (0.12, 0, 0), False),
    ],
)
def test_loose_tracking_is_a_remark_and_a_command_that_is_ignored_a_refusal(
    examination, suite, step, speeds, refused
):
    good, other = examination.tours
    bad = other._replace(speeds=other.speeds | {step: np.array(speeds)})
    checks = judge_tours([good, bad], suite.limits)
    (check,) = (each for each in checks if each.name == step)
    assert (check.passed, check.required, check.walk) == (False, refused, bad.walk)


def restless(shared, at_zero, catch="none"):
    """It walks ahead as it is told, but reads a zero command as `at_zero` m/s."""
    sound, gain = load_policy(shared / "policies/rl_lab_isaac_order"), 1 - at_zero / 0.5
    skewed = {"scale": (gain, 1, 1), "offset": (-at_zero / gain, 0, 0)}
    terms = [
        each.model_copy(update=skewed) if each.term == "command" else each
        for each in sound.description.observations
    ]
    policy = misdescribed(sound, observations=terms, commands={"vx": [0, 0.5], "vy": 0, "wz": 0})
    return Candidate("", policy, RunConfig(controller="policy", catch=catch))


def test_a_runaway_that_the_stance_hold_hides_from_the_tour_is_refused(shared, suite):
    found = examine(restless(shared, -0.6), suite, Workers(1), fail_fast=True)
    assert [check.name for check in found.failures] == ["stop by itself"]
    assert diagnose(found).cause == "It will not stand still."


def test_a_drift_that_the_hold_ends_is_a_remark_unless_the_policy_is_never_held(
    shared, suite, tmp_path
):
    drifting, own = restless(shared, -0.4), tmp_path / "own.onnx"
    own.write_bytes(drifting.policy.to_bytes())
    held, unheld = (
        stop_unheld(each.unheld_stop(), suite.limits)
        for each in (drifting, restless(shared, -0.4, catch=str(own)))
    )
    assert (held.passed, held.required) == (False, False) and "until it is held" in held.detail
    assert (unheld.passed, unheld.required) == (False, True)


def test_a_turn_that_does_not_happen_is_no_green_pass(examination, suite):
    tour = examination.tours[0]
    still = tour._replace(speeds=tour.speeds | {"turn left": np.zeros(3)})
    (check,) = (each for each in judge_tours([still], suite.limits) if each.name == "turn left")
    assert not check.required and "sluggish" in check.detail


@pytest.mark.parametrize("name", ["lean", "tilt", "torque", "saturation", "chatter"])
def test_a_statistic_past_its_limit_refuses_only_if_it_harms_the_motors(examination, suite, name):
    tour, over = examination.tours[0], Reading(1.01 * getattr(suite.limits, name))
    bad = tour._replace(readings=tour.readings | {name: over})
    (check,) = (each for each in judge_tours([tour, bad], suite.limits) if each.name == name)
    assert (check.passed, check.required) == (False, name not in ("lean", "tilt"))


@pytest.mark.parametrize("slow", [{"max_acceleration": 0.2}, {"max_yaw_acceleration": 0.4}])
def test_a_tour_is_judged_after_our_own_ramp(walker, suite, slow):
    commands = {"vx": [0, 0.5], "vy": [0, 0], "wz": [0, 1]}
    config = RunConfig(controller="policy", safety=slow)
    gentle = Candidate("", misdescribed(walker, commands=commands), config)
    assert failed(judge_tours([take_tour(gentle.tours()[0])], suite.limits)) == []


def test_walks_shoves_and_the_e_stop_wait_for_full_speed(walker, suite):
    safety = {"max_speed": 1.0, "max_acceleration": 0.2}  # 5 s to get there
    gentle = Candidate("", walker, RunConfig(controller="policy", safety=safety))
    speed, failure = attempt(gentle.walk("", Condition(), 3), suite)
    assert not failure and speed > 0.8
    first_shove, _ = gentle.walk("", Condition(push=10), 3).config.sim.pushes
    assert first_shove.time > WALK_BEGINS + 5
    assert gentle.drill().config.faults[0].at > 5


def test_an_input_far_from_training_is_named(suite):
    """Trained, its normaliser says, with gravity pointing up."""
    mean, deviation = np.zeros(45), np.full(45, 1e3)
    mean[5], deviation[5] = 1.0, 0.3
    commands = {"vx": 0, "vy": 0, "wz": 0}
    description = describe(commands=commands, action_scale=0.01)
    policy = Policy(linear_model(normaliser=(mean, deviation)), description)
    candidate = Candidate("", policy, RunConfig(controller="policy"))
    checks = judge_tours([take_tour(candidate.tours()[0])], suite.limits)
    (check,) = (each for each in checks if each.name == "normaliser")
    assert not check.passed
    assert "projected_gravity.z" in check.detail


@pytest.mark.parametrize(
    ("fields", "name"),
    [({"period": 0.005}, "period"), ({"kp": 10}, "kp"), ({"kp": [20] + [30] * 11}, "description")],
)
def test_a_slip_in_the_description_fails_before_any_walk(candidate, walker, suite, fields, name):
    wrong = candidate._replace(policy=misdescribed(walker, **fields))
    examination = examine(wrong, suite, Workers(1), fail_fast=True)
    assert failed(examination.checks) == [name]
    assert not examination.tours


@pytest.mark.parametrize(("needed", "passed"), [(10, True), (1900, False)])
def test_a_search_brackets_the_level_that_fails(candidate, suite, needed, passed):
    search = Search(levels=(2000, 10, 1900), needed=needed)
    pushed = suite.model_copy(update={"margins": Searches(delay=suite.margins.delay, push=search)})
    margin = find_margin("push", candidate, pushed)
    assert (margin.holds, margin.fails, margin.check.passed) == (10, 1900, passed)
    assert margin.check.walk.config.sim.pushes[0].force == (0, 1900, 0)


def test_a_margin_holds_on_every_seed(candidate, suite, monkeypatch):
    def scripted(walk, _):
        sim = walk.config.sim
        return 0.5, "fell" * (sim.actuator.strength[0] < (0.55, 0.75, 0.65)[sim.seed])

    monkeypatch.setattr("surefoot.evaluation.preflight.conditions.attempt", scripted)
    search = Search(levels=(0.9, 0.8, 0.7, 0.6, 0.5), needed=0.7, seeds=3)
    margins = Searches(delay=suite.margins.delay, strength=search)
    margin = find_margin("strength", candidate, suite.model_copy(update={"margins": margins}))
    assert (margin.holds, margin.fails, margin.check.passed) == (0.8, 0.7, False)
    assert margin.check.walk.config.sim.seed == 1


def test_a_misread_policy_is_refused_with_its_slip_and_left_as_it_is(walker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    terms = list(walker.description.observations)
    gyro, gravity = (
        [t.term for t in terms].index(n) for n in ("base_ang_vel", "projected_gravity")
    )
    terms[gyro], terms[gravity] = terms[gravity], terms[gyro]
    (tmp_path / "wrong.onnx").write_bytes(
        wrong := misdescribed(walker, observations=terms).to_bytes()
    )
    status, output = invoke("preflight", "--policy", "wrong.onnx", "--workers", 1, "-o", "out")
    cause = "NO-GO. It looks misread: it walks well with base_ang_vel and projected_gravity swapped"
    assert status == 1 and output.startswith(cause)
    assert output.count("FAIL") <= 2  # its description, and its walk
    assert "\nsurefoot policy check wrong.onnx ROLLOUT\n" in output and "refine" not in output
    assert Policy.from_bytes((tmp_path / "out/policy.onnx").read_bytes()).description == (
        Policy.from_bytes(wrong).description
    )


def test_a_frail_policy_is_hunted_and_not_called_misread(shared, suite, suite_path, tmp_path):
    """It falls when it walks sideways. With half its gains it would stay up, and walk badly."""
    stiff = load_policy(shared / "policies/gaits/stiff.onnx")
    with short_hunts(suite) as hunting:
        config = RunConfig(controller="policy", sim={"seed": 1000})
        found = examine(Candidate("stiff", stiff, config), hunting, Workers(1))
    result = save(found, suite_path, tmp_path / "out", Path("it's stiff.onnx"), Path("my.yaml"))
    assert (result["verdict"], result["slip"]) == ("no-go", None)
    assert result["diagnosis"]["advice"].endswith("it looks frail.")
    assert result["hunt"]["falls"] and result["randomisation"]["isaac_lab"]
    command = result["way_forward"]["command"]
    options = "--policy", "it's stiff.onnx", "--output", "results/refined/stiff"
    assert shlex.split(command) == ["surefoot", "refine", *options, "--config", "my.yaml"]
    page = html.unescape((tmp_path / "out/report.html").read_text())
    assert f'<code class="command">{command}</code>' in page


def test_a_policy_that_cannot_stand_is_in_doubt_though_no_mistake_mends_it(walker):
    scales = [8 * scale for scale in walker.description.action_scale]
    doubt = doubt_about(misdescribed(walker, action_scale=scales))
    assert doubt.startswith("It does not walk even on the nominal robot: at 'stand'")


def test_an_untrained_checkpoint_is_called_so(shared, walker, suite):
    fresh = load_policy(shared / "policies/mjlab_gait_phase")
    found = examine(Candidate("", fresh, RunConfig()), suite, Workers(1))
    assert diagnose(found).cause.startswith("It stands but never walks, and it looks untrained")
    assert way_forward(found, Path("fresh"), None) is None
    assert not looks_untrained(walker)


def test_latency_counts_targets_that_stay_in_force(candidate):
    trial = walk(candidate.drill()).trial
    delays = latencies(trial, 0.02)
    assert delays == pytest.approx(0.002)  # in lockstep the guard hears of a target a tick later
    assert judge_latency(delays, 0.0041)[0]
    assert not judge_latency(delays, 0.0039)[0]
    heard = trial.guard["policy_seq"]
    heard -= heard % 2  # every other target is never used
    assert latencies(trial, 0.02) == pytest.approx(0.022)


def test_a_no_go_leaves_no_pass_and_a_command_that_repeats_it(walker, tmp_path, monkeypatch):
    """Field report 9: a hand-edited config, and a robot that cannot stand."""
    monkeypatch.chdir(tmp_path)
    scales = [8 * scale for scale in walker.description.action_scale]
    (tmp_path / "it's wrong.onnx").write_bytes(misdescribed(walker, action_scale=scales).to_bytes())
    options = "preflight", "--policy", "it's wrong.onnx", "--workers", 1
    status, output = invoke(*options, "--json")
    result = json.loads(output)
    (failure,) = (check for check in result["checks"] if not check["passed"])
    assert (result["verdict"], result["slip"]) == ("no-go", None)
    assert result["diagnosis"]["cause"].startswith("It cannot stand")
    assert (status, result["passed"], failure["name"]) == (1, False, "stand")
    assert not (tmp_path / result["folder"] / "pass.json").exists()
    status, output = invoke(*shlex.split(failure["reproduce"])[1:])
    assert status == 1
    assert failure["detail"].split("stopped because ")[1].rsplit(", ", 1)[0] in output
    with pytest.raises(InputError, match="is left alone"):
        invoke(*options, "--output", result["folder"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("chatter:", "chater:", "Did you mean 'chatter'"),
        ("needed: 0.016", "needed: 16", "delay: should be less than or equal to 0.1"),
        ("walk_seconds: 5", "", "walk_seconds: missing"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, old, new, message):
    path = tmp_path / "mine.yaml"
    path.write_text(find_suite("default").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        invoke("preflight", "--suite", path)


def test_settings_that_no_robot_may_run_are_refused(tmp_path):
    (tmp_path / "config.yaml").write_text("safety: {envelope: false}")
    with pytest.raises(InputError, match=r"safety\.envelope"):
        invoke("preflight", "--config", tmp_path / "config.yaml")


def test_the_field_suite_is_at_least_as_strict_as_the_default():
    default, field = (read_suite(find_suite(name)) for name in ("default", "field"))
    for name, limit in default.limits:
        if isinstance(limit, float) and name != "progress":
            assert getattr(field.limits, name) <= limit
    assert field.margins.delay.needed > default.margins.delay.needed
    assert all(search.needed for _, search in field.margins)
