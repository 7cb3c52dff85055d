import math
from typing import NamedTuple

import numpy as np
import pytest

from surefoot.go2.command import position_command
from surefoot.go2.joints import LOWER, STANDING_POSE, UPPER
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Mode
from surefoot.safety.target_checks import CONTROLLER_FAULTS, TargetChecks

DT = 0.002
ONE = np.eye(12)[4]


class Output(NamedTuple):
    state_tick: int = 0
    active: bool = True
    faults: int = 0
    targets: np.ndarray = STANDING_POSE
    kp: np.ndarray = np.full(12, 25.0)
    kd: np.ndarray = np.full(12, 0.5)


def judge(output, mode=Mode.WALKING, checks=None, sequence=0):
    checks = checks or TargetChecks(0.02, STANDING_POSE)
    return faults_in(checks.step(sequence, output, 0, mode, DT))


def ticks_until_fault(step):
    return next(((n + 1, faults_in(f)) for n in range(300) if (f := step(n))), None)


@pytest.mark.parametrize(("period", "ticks"), [(0.005, 27), (0.02, 27), (0.04, 37)])
@pytest.mark.parametrize("output", [Output(), None])
def test_a_silent_controller_is_lost(period, ticks, output):
    checks = TargetChecks(period, STANDING_POSE)
    count, faults = ticks_until_fault(lambda _: checks.step(0, output, 0, Mode.WALKING, DT))
    assert faults == [Fault.CONTROLLER_LOST]
    assert ticks - 1 <= count <= ticks


def test_targets_from_old_state_are_stale_though_the_heartbeat_goes_on():
    def with_age(age):
        checks = TargetChecks(0.02, STANDING_POSE)
        output = Output(state_tick=2**32 - 10)
        return ticks_until_fault(lambda n: checks.step(n, output, age - 10, Mode.WALKING, DT))

    assert with_age(80) is None
    assert with_age(81) in [(20, [Fault.TARGET_STALE]), (21, [Fault.TARGET_STALE])]


def test_a_walk_needs_an_active_policy():
    checks = TargetChecks(0.02, STANDING_POSE)
    idle = Output(active=False, targets=np.full(12, math.nan))
    assert judge(idle, Mode.STANDING, checks) == []
    assert judge(idle, Mode.WALKING, checks) == [Fault.TARGET_STALE]
    assert checks.command is None


@pytest.mark.parametrize(
    "fields",
    [
        {"targets": STANDING_POSE + np.where(ONE, math.nan, 0)},
        {"targets": UPPER + 2.01 * ONE},
        {"targets": LOWER - 2.01 * ONE},
        {"kp": -0.1 * ONE},
        {"kp": 201 * ONE},
        {"kd": -0.1 * ONE},
        {"kd": 10.1 * ONE},
        {"kd": np.full(12, math.inf)},
    ],
)
def test_an_impossible_output_is_a_fault_and_never_becomes_the_command(fields):
    checks = TargetChecks(0.02, STANDING_POSE)
    judge(Output(), checks=checks)
    for _ in range(2):
        assert judge(Output(**fields), checks=checks, sequence=1) == [Fault.INVALID_TARGET]
    assert (checks.command == position_command(STANDING_POSE, 25, 0.5)).all()


@pytest.mark.parametrize(
    "output",
    [
        Output(targets=UPPER + 2, kp=np.full(12, 200), kd=np.full(12, 10)),
        Output(targets=LOWER - 2, kp=np.zeros(12), kd=np.zeros(12)),
    ],
)
def test_outputs_at_the_limits_pass(output):
    assert judge(output) == []


def test_a_wild_shadow_output_is_remembered():
    assert judge(Output(targets=STANDING_POSE + 0.99), Mode.STANDING) == []
    checks = TargetChecks(0.02, STANDING_POSE)
    wild = Output(targets=STANDING_POSE - 1.01 * ONE)
    assert judge(wild, Mode.STANDING, checks) == [Fault.POLICY_WILD]
    assert checks.evidence[Fault.POLICY_WILD] == pytest.approx((4, 1.01))
    later = [judge(Output(), Mode.STANDING, checks, n) for n in range(1, 300)]
    assert later.count([Fault.POLICY_WILD]) in (199, 200)
    assert later[-1] == []


def test_a_catch_from_a_stand_is_not_wild_and_does_not_clear_a_policy_that_was():
    wild, checks = Output(targets=STANDING_POSE - 1.01 * ONE), TargetChecks(0.02, STANDING_POSE)
    assert judge(wild._replace(faults=1 << Fault.CAUGHT), Mode.STANDING) == [Fault.CAUGHT]
    judge(wild, Mode.STANDING, checks)
    later = [judge(Output(), Mode.BALANCING, checks, n) for n in range(1, 300)]
    assert later[-1] == [Fault.POLICY_WILD]


def test_each_output_is_inspected_once_whatever_its_number():
    checks = TargetChecks(0.02, STANDING_POSE)
    wild = Output(targets=STANDING_POSE + 1.1)
    verdicts = [judge(wild, Mode.STANDING, checks, 1) for _ in range(300)]
    assert Fault.POLICY_WILD in verdicts[0] and Fault.POLICY_WILD not in verdicts[-1]


@pytest.mark.parametrize("fault", list(Fault)[1:])
def test_a_controller_raises_only_the_faults_that_it_can_know(fault):
    expected = fault if CONTROLLER_FAULTS >> fault & 1 else Fault.INVALID_TARGET
    assert judge(Output(faults=1 << fault)) == [expected]
    assert Fault.REMOTE_ESTOP not in faults_in(CONTROLLER_FAULTS)


def swinging(offset_at, mode=Mode.WALKING):
    """When a target with this offset at each policy tick is found to oscillate, and by how much."""
    checks = TargetChecks(0.02, STANDING_POSE)
    for tick in range(1000):
        output = Output(targets=STANDING_POSE + offset_at(tick // 10) * ONE)
        if Fault.TARGET_OSCILLATING in judge(output, mode, checks, tick // 10):
            return tick * DT, *checks.evidence[Fault.TARGET_OSCILLATING]
    return None


@pytest.mark.parametrize("mode", [Mode.WALKING, Mode.BALANCING])
def test_an_oscillating_target_is_found_within_a_second(mode):
    assert swinging(lambda n: 0.1 * (-1) ** n, mode) == pytest.approx((0.76, 4, 0.1), abs=0.011)
    assert swinging(lambda n: 0.9 * (-1) ** n, mode) == pytest.approx((0.66, 4, 0.16), abs=0.011)
    assert swinging(lambda n: 0.3 * math.sin(2.5 * n) + 0.5 * math.sin(0.3 * n), mode)[0] < 1


def test_a_gait_a_tremor_a_stumble_and_the_shadow_are_no_oscillation():
    assert swinging(lambda n: 0.6 * math.sin(0.4 * n)) is None
    assert swinging(lambda n: 0.075 * (-1) ** n) is None
    assert swinging(lambda n: 0.9 * (-1) ** n * (10 < n < 26)) is None
    assert swinging(lambda n: 0.5 * (-1) ** n, Mode.STANDING) is None


def test_a_catcher_may_scramble_for_a_second_and_no_longer():
    checks = TargetChecks(0.02, STANDING_POSE)
    for n in range(1000):
        targets = STANDING_POSE + 0.3 * (-1) ** (n // 10) * ONE
        output = Output(faults=1 << Fault.CAUGHT, targets=targets)
        if Fault.TARGET_OSCILLATING in judge(output, Mode.WALKING, checks, n // 10):
            break
    assert n * DT == pytest.approx(1.6, abs=0.005)


def test_long_strides_are_not_wild():
    checks = TargetChecks(0.02, STANDING_POSE)
    assert judge(Output(targets=STANDING_POSE + 1.5), Mode.WALKING, checks) == []
    assert judge(Output(), Mode.STANDING, checks, 1) == []


def test_the_guards_own_findings_add_to_the_controllers():
    caught = 1 << Fault.CAUGHT
    invalid = Output(faults=caught, targets=np.full(12, math.nan))
    assert set(judge(invalid)) == {Fault.CAUGHT, Fault.INVALID_TARGET}
    checks = TargetChecks(0.02, STANDING_POSE)
    for _ in range(100):
        faults = checks.step(0, Output(faults=caught), 500, Mode.WALKING, DT)
    assert set(faults_in(faults)) == {Fault.CAUGHT, Fault.CONTROLLER_LOST, Fault.TARGET_STALE}
