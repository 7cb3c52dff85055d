"""The catch's parts, against senses made by hand."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surefoot.cli.options import by_name
from surefoot.deploy.catch.catch import Catch, FailureMonitor, first_phase
from surefoot.deploy.catch.dispatch import Dispatcher
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.catch.risk import FRAME, Posture, RiskModel
from surefoot.deploy.catch.trigger import ON_A_FLOOR, ON_BAD_GROUND, SHOVED, Trigger
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.processes.realtime import Scheduler
from surefoot.deploy.script import read_script
from surefoot.errors import InputError
from surefoot.go2.body import SIDE
from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.remote import LEFT, RIGHT
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import PolicyOutput
from surefoot.policy_export.senses import random_senses, standing_senses
from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import Envelope
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode, Request
from surefoot.sim2real.run_config import RunConfig, read_config
from surefoot.trials.records import CATCHER
from tests.deploy.test_guard_loop import FACTS, Bench

STANDING = standing_senses(STANDING_POSE)


def output(targets, kp=30.0, kd=1.0):
    return PolicyOutput(targets, np.full(12, kp), np.full(12, kd), np.zeros(1), np.zeros(12))


def dispatcher_of(policies, catch):
    safety, ranges = SafetyConfig(), [each.description for each in policies]
    envelopes = [Envelope(safety, r.command_low, r.command_high, False) for r in ranges]
    return Dispatcher(Lineup.of(policies, ControlConfig(catch=catch)), envelopes, safety)


def test_posture_has_the_feet_on_level_axes_whatever_the_heading():
    attitude = Rotation.from_euler("xyz", [0.3, -0.2, 0])
    for yaw in 0, 2.5:
        quaternion = (Rotation.from_euler("z", yaw) * attitude).as_quat(scalar_first=True)
        feet = Posture().step(STANDING._replace(quaternion=quaternion), 0.02)[0, 8:32]
        expected = attitude.apply(foot_positions(STANDING_POSE))
        np.testing.assert_allclose(feet.reshape(4, 6)[:, :3], expected, atol=1e-6)


def test_posture_remembers_alike_at_any_period():
    def after(ticks):
        posture = Posture()
        posture.step(STANDING, 0.0)
        return [posture.step(STANDING._replace(gyro=np.ones(3)), 0.1 / ticks) for _ in range(ticks)]

    np.testing.assert_allclose(after(2)[-1], after(20)[-1], atol=1e-6)


def test_a_switch_starts_near_the_old_torque_and_ends_at_the_new_targets(monkeypatch):
    senses = STANDING._replace(dq=random_senses(STANDING_POSE, np.random.default_rng(0)).dq)
    old, new = output(STANDING_POSE + 0.2, 50, 2), output(STANDING_POSE - 0.1, 20, 0.5)
    policies = [load_policy(Path("paper")), load_policy(Path("default"))]
    dispatcher = dispatcher_of(policies, "none")
    for policy, given in zip(policies, (old, new), strict=True):
        monkeypatch.setattr(policy, "step", lambda _, given=given: given)

    def torque(each):
        return each.kp * (each.targets - senses.q) - each.kd * senses.dq

    dispatcher.walk(senses, 0, 0.02)
    first, *_, last = (dispatcher.walk(senses, 1, 0.02) for _ in range(7))
    assert (np.abs(torque(first) - torque(old)) <= 0.1 * np.abs(torque(new) - torque(old))).all()
    np.testing.assert_allclose(last.targets, new.targets)


def test_a_switch_keeps_the_command_and_first_brings_it_within_the_new_range():
    dispatcher = dispatcher_of([load_policy(Path("default")), load_policy(Path("paper"))], "none")
    for _ in range(20):
        dispatcher.walk(STANDING._replace(command=np.array([-0.3, 0, 0])), 0, 0.02)
    seen = []
    for _ in range(30):
        dispatcher.walk(STANDING._replace(command=np.array([0.2, 0, 0])), 1, 0.02)
        seen.append((dispatcher.applied[0], dispatcher.driver))
    speeds, drivers = np.array(seen).T
    assert np.abs(np.diff(speeds)).max() < 0.02001 and speeds[-1] == 0.2
    assert drivers[-1] == 1 and speeds[drivers == 1].min() >= 0


def test_the_catcher_steps_first_with_the_loaded_diagonal():
    lifted = STANDING_POSE + np.kron([1, 0, 0, 1], [0, 0.2, -0.4])
    assert first_phase(lifted, np.zeros(12)) == 0.5
    assert first_phase(2 * STANDING_POSE - lifted, np.zeros(12)) == 0


@pytest.mark.parametrize(
    ("offsets", "moving", "fails"),
    [
        ([0, 0.3, -0.3, 0.3], True, False),
        ([0, np.nan], True, True),
        ([0, 9], True, True),
        ([0, 1.2], True, True),
        ([0] + [0.1] * 5, True, True),
        ([0] + [0.1] * 50, False, False),  # at rest on a noiseless simulator
        ([0] * 50, True, False),  # it never moved
    ],
)
def test_impossible_wild_and_frozen_outputs_are_failures(offsets, moving, fails):
    monitor = FailureMonitor()
    verdicts = [
        monitor.failed(output(STANDING_POSE + offset), np.full(12, tick * moving), 0.02)
        for tick, offset in enumerate(offsets)
    ]
    assert any(verdicts) == fails


@pytest.mark.parametrize("catch", ["default", "none"])
def test_an_exception_in_a_policy_goes_to_the_catcher_if_there_is_one(catch, monkeypatch):
    policy = load_policy(Path("paper"))
    dispatcher = dispatcher_of([policy], catch)
    monkeypatch.setattr(policy.observer, "step", lambda _: 1 / 0)
    if catch == "none":
        with pytest.raises(ZeroDivisionError):
            dispatcher.walk(STANDING, 0, 0.02)
        return
    assert np.isfinite(dispatcher.walk(STANDING, 0, 0.02).targets).all()
    assert faults_in(dispatcher.faults) == [Fault.CAUGHT, Fault.POLICY_FAILED]
    assert isinstance(dispatcher.error, ZeroDivisionError)
    for _ in range(100):
        dispatcher.walk(STANDING, 0, 0.02)
    assert (dispatcher.driver, faults_in(dispatcher.faults)) == (CATCHER, [Fault.POLICY_FAILED])


def test_a_switch_waits_for_a_steady_moment_but_not_for_ever():
    policies = [load_policy(Path("paper")), load_policy(Path("default"))]
    dispatcher = dispatcher_of(policies, "none")
    lifted = STANDING_POSE + np.kron([1, 0, 0, 1], [0, 0.2, -0.4])
    backwards = np.array([-0.5, 0, 0])  # outside the range of `paper`
    for unsteady in {"q": lifted}, {"gyro": np.array([1.5, 0, 0])}:
        dispatcher.restart(0)
        dispatcher.walk(STANDING._replace(command=backwards, **unsteady), 1, 0.02)
        assert dispatcher.driver == 0 and not dispatcher.applied.any()
        dispatcher.walk(STANDING, 1, 0.02)
        assert dispatcher.driver == 1
    for _ in range(42):
        dispatcher.walk(STANDING._replace(q=lifted), 0, 0.02)
    assert dispatcher.driver == 0


@pytest.mark.parametrize(("upwards", "ticks"), [(9.8, 1), (25, 2)])
def test_a_shove_is_caught_at_once_unless_it_might_be_a_footfall(upwards, ticks):
    odds = np.zeros((3 * FRAME + 1, 1))
    odds[33], odds[-1] = 1, -15  # over a half from 15 m/s^2 sideways
    catch = Catch(RiskModel([odds]))
    catch.step(STANDING, 0.02)
    shoved = STANDING._replace(accelerometer=np.array([0, 28, upwards]))
    for _ in range(ticks):
        assert not catch.caught
        catch.step(shoved, 0.02)
    assert catch.caught


@pytest.mark.parametrize(
    ("changes", "level"),
    [
        ({}, ON_A_FLOOR),
        ({"q": STANDING_POSE + np.kron([1, 0, 0, 0], [0, 0.2, -0.4])}, ON_BAD_GROUND),  # a step
        ({"q": STANDING_POSE + np.kron([0, 1, 1, 0], [0, 0.2, -0.4])}, ON_A_FLOOR),  # a swing
        ({"dq": np.kron([1, 0, 0, 0], [0, 4.0, 0])}, ON_BAD_GROUND),  # a slip
        ({"dq": np.kron([1, 0, 0, 1], [0, 4.0, 0])}, ON_A_FLOOR),  # a stride
        ({"accelerometer": np.array([0, 15, 9.8])}, SHOVED),
    ],
)
def test_the_trigger_follows_the_ground_under_the_loaded_feet(changes, level):
    trigger, posture = Trigger(), Posture()
    senses = STANDING._replace(tau=np.kron([1, 0, 0, 1], [0, 0, 9.0]), **changes)
    levels = [trigger.step(posture.step(senses, 0.02)[0], 0.02) for _ in range(50)]
    assert levels[-1] == pytest.approx(level)


@pytest.mark.parametrize(("adduction", "driver"), [(0.0, 0), (0.4, CATCHER)])
def test_the_catcher_squares_a_narrow_stance_once_a_stop_has_braked(adduction, driver):
    dispatcher = dispatcher_of([load_policy(Path("paper"))], "default")
    dispatcher._catch._model = RiskModel([np.append(np.zeros(3 * FRAME), -9.0)[:, None]])
    senses = STANDING._replace(q=STANDING_POSE - adduction * np.kron(SIDE, [1, 0, 0]))
    for _ in range(10):
        dispatcher.walk(senses._replace(command=np.array([0.2, 0, 0])), 0, 0.02)
    drivers = [(dispatcher.walk(senses, 0, 0.02, True), dispatcher.driver)[1] for _ in range(15)]
    assert drivers[:9] == [0] * 9 and drivers[-1] == driver


def test_a_hanging_robot_has_no_catcher_and_a_missing_one_is_named():
    policies = [load_policy(Path("paper"))]
    assert Lineup.of(policies, ControlConfig()).catcher is not None
    assert Lineup.of(policies, ControlConfig(sim={"suspended": True})).catcher is None
    with pytest.raises(InputError, match=r"^catch: .*nowhere"):
        Lineup.of(policies, ControlConfig(catch="nowhere"))


def test_buttons_and_keys_choose_a_policy_and_change_no_mode():
    other = facts_of(load_policy(Path("paper")), "paper")
    bench = Bench(others=(other, FACTS._replace(name="third")))
    assert [bench.press(keys).chosen for keys in (RIGHT, RIGHT, RIGHT, LEFT)] == [1, 2, 0, 2]
    bench.type(request=Request.NEXT_POLICY)
    tick = bench.hold(0.02)
    assert (tick.chosen, tick.mode, tick.refusal) == (0, Mode.IDLE, 0)


def test_a_scheduler_changes_its_period_from_the_last_deadline():
    now = [0.0]
    scheduler = Scheduler(
        0.02, clock=lambda: now[0], sleep=lambda s: now.__setitem__(0, now[0] + s)
    )
    times = [scheduler.wait(), scheduler.wait()]
    scheduler.retime(0.005)
    assert [*times, scheduler.wait(), scheduler.wait()] == pytest.approx([0, 0.02, 0.025, 0.03])


def test_a_spreadsheet_may_leave_the_policy_column_blank(tmp_path):
    path = tmp_path / "walk.csv"
    path.write_text("Duration;vx;Policy\n1;0,5;\n2;0,3; stairs \n3;0;2\n")
    assert [step.policy or None for step in read_script(path).steps] == [None, "stairs", "2"]


def test_policies_with_the_same_file_name_go_by_their_folders():
    paths = [Path("a/policy.onnx"), Path("b/policy.onnx"), Path("default")]
    assert list(by_name(paths)) == ["a", "b", "default"]
    with pytest.raises(InputError, match="same name"):
        by_name([paths[0], paths[0]])


@pytest.mark.parametrize(
    ("text", "catcher"),
    [("off", "none"), ("None", "none"), ("on", "default"), ("A.onnx", "A.onnx")],
)
def test_the_catch_is_switched_in_plain_words(tmp_path, text, catcher):
    (tmp_path / "run.yaml").write_text(f"catch: {text}")
    assert read_config(tmp_path / "run.yaml").catch == RunConfig(catch=text).catch == catcher
