import numpy as np
from pytest import approx

from surefoot.go2.command import KD, KP, Q, position_command
from surefoot.go2.joints import FOLDED_POSE, RESTING_POSE, STANDING_POSE
from surefoot.safety.modes import Mode
from surefoot.safety.motions import DAMPING, Motions

POLICY = position_command(STANDING_POSE + 0.4, 25, 0.5)
STEPPING = -2.0 * np.eye(12)[5]  # rad/s


def play(motions, mode, seconds, dq=STEPPING):
    times = np.arange(round(seconds / 0.002) + 1) * 0.002
    return [motions.command(mode, time, RESTING_POSE, dq, POLICY) for time in times]


def test_a_whole_run_has_no_bump_and_passes_through_its_poses():
    motions = Motions(STANDING_POSE)
    rise = play(motions, Mode.STANDING_UP, 2)
    stand = play(motions, Mode.STANDING, 1)
    walk = play(motions, Mode.WALKING, 1)
    stop = play(motions, Mode.STANDING, 1)
    lie = play(motions, Mode.LYING_DOWN, 2)
    steps = np.abs(np.diff(rise + stand + walk + stop + lie, axis=0)).max(axis=(0, 2))
    assert steps[Q] < 0.006 and steps[KP] < 0.4 and steps[KD] < 0.04
    assert rise[0] == approx(position_command(RESTING_POSE, 60, 5))
    assert rise[250][Q] == approx((RESTING_POSE + FOLDED_POSE) / 2)
    assert rise[500][Q] == approx(FOLDED_POSE)
    assert rise[-1] == approx(position_command(STANDING_POSE, 60, 5))
    assert walk[100] == approx((stand[-1] + POLICY) / 2)
    assert walk[200] == approx(POLICY) and walk[-1] is POLICY
    assert stop[200] == approx(stand[-1])
    assert lie[162][KP] == approx(30, abs=0.2)
    assert lie[325] == approx(position_command(FOLDED_POSE, 0, 3))
    assert lie[-1][1:] == approx(DAMPING[1:])


def test_a_stance_that_the_policy_found_is_kept_until_the_robot_lies_down():
    motions, still = Motions(STANDING_POSE), 0.9 * STEPPING
    play(motions, Mode.WALKING, 1)
    assert play(motions, Mode.STANDING, 1, still)[-1] == approx(
        position_command(RESTING_POSE, 60, 5)
    )
    for mode in (Mode.LYING_DOWN, Mode.STANDING_UP, Mode.STANDING):
        last = play(motions, mode, 2, still)[-1]
    assert last[Q] == approx(STANDING_POSE)


def test_damping_is_immediate_and_sets_every_field():
    assert DAMPING.tolist() == [[0] * 12] * 4 + [[3] * 12]
    motions = Motions(STANDING_POSE)
    play(motions, Mode.WALKING, 1)
    for mode in (Mode.DAMPED, Mode.IDLE):
        assert play(motions, mode, 0)[0] is DAMPING


def test_a_walk_without_targets_is_damped():
    assert (
        Motions(STANDING_POSE).command(Mode.WALKING, 1.0, STANDING_POSE, STEPPING, None) is DAMPING
    )
