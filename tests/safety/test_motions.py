import numpy as np
from pytest import approx

from surefoot.go2.command import KD, KP, Q, position_command
from surefoot.go2.joints import RESTING_POSE, STANDING_POSE
from surefoot.safety.faults import Fault
from surefoot.safety.levelling import DAMPING
from surefoot.safety.modes import Mode
from surefoot.safety.motions import Motions
from tests.states import make_state, rolled

POLICY = position_command(STANDING_POSE + 0.4, 25, 0.5)
SAGGING = make_state(q=STANDING_POSE - 0.125)
STEPPING = make_state(q=RESTING_POSE, dq=-2.0 * np.eye(12)[5])
HOLD = position_command(STANDING_POSE, 60, 5)


def play(motions, mode, seconds, state=SAGGING, faults=0, policy=POLICY):
    times = np.arange(round(seconds / 0.01) + 1) * 0.01
    return [motions.command(mode, time, state, faults, policy) for time in times]


def standing():
    motions = Motions(STANDING_POSE)
    play(motions, Mode.STANDING_UP, 2)
    assert play(motions, Mode.STANDING, 1)[-1] == approx(HOLD)
    return motions


def test_the_policy_takes_over_with_its_own_gains_and_the_same_torque():
    walk = play(standing(), Mode.WALKING, 1)
    assert walk[0][KP] * (walk[0][Q] - SAGGING.q) == approx([7.5] * 12, abs=1e-4)
    assert (walk[0][[KP, KD]] == POLICY[[KP, KD]]).all()
    assert walk[20] == approx((walk[0] + POLICY) / 2)
    assert walk[40] is POLICY


def test_the_policy_has_its_full_effect_from_the_first_tick():
    motions = standing()
    first = play(motions, Mode.WALKING, 0)[0]
    moved = play(motions, Mode.WALKING, 0, policy=position_command(POLICY[Q] + 0.3, 25, 0.5))[0]
    assert moved[Q] - first[Q] == approx([0.3] * 12)


def test_a_joint_with_no_stiffness_gets_a_finite_target():
    limp = position_command(STANDING_POSE, 0, 1)
    assert play(standing(), Mode.WALKING, 0, policy=limp)[0][Q] == approx(SAGGING.q + 1.5, abs=1e-5)


def test_a_catch_from_a_stand_is_not_blended():
    assert play(standing(), Mode.BALANCING, 0)[0] is POLICY


def test_balancing_and_walking_follow_each_other_with_no_blend():
    motions = standing()
    play(motions, Mode.WALKING, 1)
    assert play(motions, Mode.BALANCING, 0)[0] is play(motions, Mode.WALKING, 0)[0] is POLICY


def test_a_stance_that_the_policy_found_is_kept_and_a_stride_is_not():
    resting = make_state(q=RESTING_POSE, dq=0.9 * STEPPING.dq)
    for state, stance in ((resting, position_command(resting.q, 60, 5)), (STEPPING, HOLD)):
        motions = standing()
        play(motions, Mode.WALKING, 1)
        stop = play(motions, Mode.STANDING, 1, state)
        assert stop[0] == approx(POLICY) and stop[20] == approx((POLICY + stance) / 2)
        assert stop[-1] == approx(stance)


def test_a_stand_keeps_the_legs_as_the_stand_up_left_them():
    motions = Motions(STANDING_POSE)
    risen = play(motions, Mode.STANDING_UP, 2, rolled(0.2))[-1]
    assert play(motions, Mode.STANDING, 1)[-1] == approx(risen) != HOLD


def test_tipping_is_a_fault_only_while_standing_up():
    motions = Motions(STANDING_POSE)
    assert motions.faults == 0
    play(motions, Mode.STANDING_UP, 0)
    play(motions, Mode.STANDING_UP, 0, rolled(0.6))
    assert motions.faults == 1 << Fault.TIPPING
    assert play(motions, Mode.LYING_DOWN, 0, rolled(0.6))[0][KP] == approx([40] * 12)
    assert motions.faults == 0


def test_a_stop_remembers_that_the_imu_failed_and_whether_the_robot_walked():
    frozen, walking = 1 << Fault.IMU_FROZEN, standing()
    play(walking, Mode.WALKING, 0, faults=1 << Fault.LIFTED)
    play(walking, Mode.DAMPED, 0, faults=frozen)
    assert play(walking, Mode.DAMPED, 0.1)[-1][KD] == approx([0.3] * 12)
    assert play(standing(), Mode.DAMPED, 0, faults=frozen)[0] is DAMPING


def test_an_idle_robot_and_a_walk_without_targets_are_damped():
    assert play(standing(), Mode.IDLE, 0)[0] is DAMPING
    assert play(standing(), Mode.WALKING, 0, policy=None)[0] is DAMPING
