import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from surefoot.go2.command import KD
from surefoot.go2.joints import STANDING_POSE
from surefoot.safety.faults import Fault
from surefoot.safety.levelling import DAMPING, levelling_damping
from tests.states import make_state, rolled

FIRM, FOLDING, SWAYING = [3, 3, 3], [3, 0.1, 0.1], [0.3, 3, 3]
HALF_FOLDING, HALF_SWAYING = [3, 1.55, 1.55], [1.65, 3, 3]
FRONT_RIGHT_HIP = np.eye(12)[0]


def gains(state, faults=1 << Fault.REMOTE_ESTOP, since=0.0, mid_stride=True):
    return levelling_damping(state, faults, since, mid_stride)[KD]


@pytest.mark.parametrize(
    ("angle", "rate", "right", "left"),
    [
        (0.029, 0, FIRM, FIRM),
        (math.asin(0.065), 0, HALF_SWAYING, HALF_FOLDING),
        (-0.101, 0, FOLDING, SWAYING),
        (0, -0.065 / 0.3, HALF_FOLDING, HALF_SWAYING),
        (math.asin(0.275), 0, [0.3, 1.55, 1.55], FOLDING),  # the low legs now lean in
        (0, 0.275 / 0.2, [0.3, 1.55, 1.55], FOLDING),
    ],
)
def test_the_rising_side_folds_and_the_sinking_sides_hips_give(angle, rate, right, left):
    assert gains(rolled(angle, gyro=(rate, 0, 0))) == approx((right + left) * 2, abs=1e-4)


@pytest.mark.parametrize(
    ("angle", "speed", "leg"),
    [
        (0.275, 0, HALF_FOLDING),
        (0, 0.275 / 0.2, HALF_FOLDING),
        (-0.5, 0, FIRM),
        (0, -0.65, [2, 3, 3]),
    ],
)
def test_a_leg_that_tucks_under_the_trunk_folds_and_one_that_spreads_is_let(angle, speed, leg):
    state = make_state(q=STANDING_POSE + angle * FRONT_RIGHT_HIP, dq=speed * FRONT_RIGHT_HIP)
    assert gains(state) == approx(leg + FIRM * 3, abs=1e-4)


@pytest.mark.parametrize("fault", list(Fault)[1:])
def test_the_attitude_is_used_only_if_it_can_be_trusted(fault):
    blind = fault.label.startswith("imu") or fault.label in (
        "invalid_state", "state_stale", "tick_backward", "guard_lost",
    )  # fmt: skip
    plain = fault == Fault.LIFTED
    kd = set(gains(rolled(0.12), 1 << fault).round(3))
    assert kd == ({3} if plain else {0.3} if blind else {0.1, 0.3, 3})


def test_a_blind_stop_is_soft_only_briefly_and_only_in_mid_stride():
    frozen = 1 << Fault.IMU_FROZEN
    assert gains(rolled(0), frozen, 0.49) == approx([0.3] * 12)
    assert gains(rolled(0), frozen, 0.5) == approx([3] * 12)
    assert gains(rolled(0), frozen, 0.0, mid_stride=False) == approx([3] * 12)


def test_the_motors_are_left_with_equal_damping():
    assert DAMPING.tolist() == [[0] * 12] * 4 + [[3] * 12]
    assert levelling_damping(rolled(0.5), 0, 1.19, True) is not DAMPING
    assert levelling_damping(rolled(0.5), 0, 1.2, True) is DAMPING


@given(*(arrays(float, size, elements=st.floats(-30, 30)) for size in (4, 3, 12, 12)))
def test_whatever_the_sensors_say_no_motor_drives(quaternion, gyro, q, dq):
    command = levelling_damping(make_state(0, quaternion, gyro, q=q, dq=dq), 0, 0.0, True)
    assert not command[:KD].any() and ((command[KD] >= 0.1) & (command[KD] <= 3)).all()
