import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from surefoot.go2.command import KD
from surefoot.safety.faults import Fault
from surefoot.safety.levelling import levelling_damping
from surefoot.safety.motions import DAMPING
from tests.states import make_state

FIRM, HALF, EASED = [3, 3, 3], [3, 1.65, 1.65], [3, 0.3, 0.3]


def rolled(angle, rate=0.0):
    quaternion = math.cos(angle / 2), math.sin(angle / 2), 0, 0
    return make_state(quaternion=quaternion, gyro=(rate, 0, 0))


@pytest.mark.parametrize(
    ("angle", "rate", "right", "left"),
    [
        (0.029, 0, FIRM, FIRM),
        (math.asin(0.065), 0, FIRM, HALF),
        (0.5, 0, FIRM, EASED),
        (-0.101, 0, EASED, FIRM),
        (0, -0.065 / 0.3, HALF, FIRM),
        (0.15, -0.5, FIRM, FIRM),  # it is already righting itself
    ],
)
def test_the_side_that_is_rising_is_eased(angle, rate, right, left):
    command = levelling_damping(rolled(angle, rate), 1 << Fault.REMOTE_ESTOP, 0.0)
    assert command[KD] == approx(2 * [*right, *left], abs=1e-5)


def test_pitch_and_yaw_ease_nothing():
    state = make_state(quaternion=(math.cos(0.2), 0, math.sin(0.2), 0), gyro=(0, 2, 2))
    assert levelling_damping(state, 0, 0.0) == approx(DAMPING)


@pytest.mark.parametrize("fault", Fault)
def test_a_doubtful_state_or_a_lost_guard_gets_equal_damping(fault):
    plain = fault.label in ("invalid_state", "state_stale", "tick_backward", "guard_lost")
    assert (levelling_damping(rolled(0.5), 1 << fault, 0.0) is DAMPING) == plain


def test_the_motors_are_left_with_equal_damping():
    assert levelling_damping(rolled(0.5), 0, 1.19) is not DAMPING
    assert levelling_damping(rolled(0.5), 0, 1.2) is DAMPING


@given(st.tuples(*4 * [st.floats(-1.1, 1.1)]), st.tuples(*3 * [st.floats(-40, 40)]))
def test_whatever_the_imu_says_every_motor_only_brakes(quaternion, gyro):
    command = levelling_damping(make_state(quaternion=quaternion, gyro=gyro), 0, 0.0)
    assert not np.delete(command, KD, axis=0).any()
    assert 0.29 < command[KD].min() <= command[KD].max() <= 3
