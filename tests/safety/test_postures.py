import math

import numpy as np
import pytest
from pytest import approx

from surefoot.go2.body import SIDE
from surefoot.go2.command import KD, KP, Q, position_command
from surefoot.go2.joints import FOLDED_POSE, RESTING_POSE, STANDING_POSE
from surefoot.safety.motions import LieDown, StandUp
from tests.states import make_state, rolled

LYING = make_state(q=RESTING_POSE)


def extension(command):
    return ((command[Q] - FOLDED_POSE)[2::3] / (STANDING_POSE - FOLDED_POSE)[2]).tolist()


def rise(state):
    motion = StandUp(LYING, STANDING_POSE)
    return [motion.command(state, tick / 100) for tick in range(201)]


def test_on_level_ground_the_robot_folds_softly_and_rises_to_its_pose():
    commands = rise(rolled(0.029))
    assert commands[0] == approx(position_command(RESTING_POSE, 10, 5), abs=1e-6)
    assert commands[50] == approx(
        position_command((RESTING_POSE + FOLDED_POSE) / 2, 35, 5), abs=1e-6
    )
    assert commands[100] == approx(position_command(FOLDED_POSE, 60, 5))
    assert extension(commands[125]) == approx([0.15625] * 4)
    assert commands[200] == approx(position_command(STANDING_POSE, 60, 5))


@pytest.mark.parametrize(
    ("axis", "high", "lean"),
    [((1, 0, 0), [1, 3], 1), ((-1, 0, 0), [0, 2], 1), ((0, -1, 0), [0, 1], 1.3)],
)
def test_the_legs_on_the_high_side_stay_shorter(axis, high, lean):
    commands = rise(rolled(math.asin(0.13), axis))
    expected = np.full(4, 1.1)
    expected[high] = 1 - (2 + 0.5) * 0.1 * lean
    assert extension(commands[200]) == approx(expected, abs=1e-5)
    assert np.abs(np.diff(commands, axis=0)[:, Q]).max() < 0.03


def test_the_trim_is_bounded():
    assert extension(rise(rolled(math.asin(0.43)))[200]) == approx([1.1, 0.1] * 2, abs=1e-5)


@pytest.mark.parametrize(
    ("start", "state", "tipping"),
    [
        (0, rolled(math.asin(0.44)), False),
        (0, rolled(-math.asin(0.46)), True),
        (0, rolled(0.3, gyro=(1.6, 0, 0)), True),
        (0, rolled(0.3, gyro=(-1.6, 0, 0)), False),
        (0, rolled(0.2, gyro=(4.7, 0, 0)), False),  # a jolt
        (0, rolled(-0.26, gyro=(-4.7, 0, 0)), True),
        (-0.34, rolled(math.asin(0.48)), False),
        (-0.34, rolled(math.asin(0.49)), True),
        (0, rolled(0.69, (0, 1, 0)), False),
        (0, rolled(0.71, (0, 1, 0)), True),
    ],
)
def test_a_stand_up_notices_that_it_tips(start, state, tipping):
    motion = StandUp(rolled(start), STANDING_POSE)
    assert motion.tipping is False
    motion.command(state, 0.5)
    assert motion.tipping is tipping


@pytest.mark.parametrize(("elapsed", "tipping"), [(1.4, False), (1.6, True)])
def test_a_robot_that_does_not_level_as_it_rises_is_tipping(elapsed, tipping):
    motion = StandUp(LYING, STANDING_POSE)
    motion.command(rolled(math.asin(0.375)), elapsed)
    assert motion.tipping is tipping


@pytest.mark.parametrize(("adduction", "seconds"), [(-0.2, 0.9), (0.2, 0.725), (0.45, 0.55)])
def test_a_robot_lies_down_the_faster_the_narrower_it_stands(adduction, seconds):
    q = STANDING_POSE - adduction * np.kron(SIDE, [1, 0, 0])
    state = make_state(q=q)
    motion, splayed = LieDown(state), FOLDED_POSE + 0.1 * np.kron(SIDE, [1, 0, 0])
    for time, pose, kp, kd in [
        (0, q, 40, 2),
        (seconds / 2, (q + splayed) / 2, 40, 2),
        (seconds + 0.2, splayed, 20, 2.5),
        (2, splayed, 0, 3),
    ]:
        assert motion.command(state, time) == approx(position_command(pose, kp, kd), abs=1e-5)


@pytest.mark.parametrize("state", [rolled(math.asin(0.15)), rolled(0, gyro=(5, 0, 0))])
def test_lying_down_folds_the_high_side_first_and_turns_the_hips(state):
    motion = LieDown(make_state())
    assert motion.command(state, 0)[Q] == approx(STANDING_POSE, abs=1e-6)
    assert extension(motion.command(state, 0.05))[1] == approx(0.991 - 0.15, abs=0.001)
    halfway = motion.command(state, 0.45)
    assert extension(halfway) == approx([0.5, 0.2] * 2, abs=1e-5)
    assert halfway[Q][::3] == approx([0.1, 0.2] * 2, abs=1e-5)
    assert extension(motion.command(state, 0.9)) == approx([0] * 4)
    assert (halfway[KP], halfway[KD]) == (approx([40] * 12), approx([2] * 12))
