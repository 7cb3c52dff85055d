import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from surefoot.go2.command import KD, KP, Q, position_command
from surefoot.go2.joints import LOWER, MAX_TORQUE, STANDING_POSE, UPPER
from surefoot.safety.limits import Limiter
from tests.states import make_state


def limit(command, q, dq):
    state = make_state()
    state.q[:], state.dq[:] = q, dq
    return Limiter()(command, state)


def joints(low, high):
    return arrays(float, 12, elements=st.floats(low, high))


def torque(command, q, dq):
    return command[KP] * (command[Q] - q) - command[KD] * dq


@given(joints(0, 1), joints(-30, 30), joints(-7, 7), joints(0, 200), joints(0, 10))
def test_the_spring_never_pushes_the_torque_past_the_limit(share, dq, target, kp, kd):
    q = LOWER + share * (UPPER - LOWER)
    asked = position_command(target, kp, kd)
    sent = limit(asked, q, dq)
    assert (asked[Q] == target).all() and (sent[1:] == asked[1:]).all()
    assert (np.abs(torque(sent, q, dq)) <= np.maximum(MAX_TORQUE, np.abs(kd * dq)) + 1e-6).all()
    assert (sent[Q] >= np.minimum(q, target) - 1e-9).all()
    assert (sent[Q] <= np.maximum(q, target) + 1e-9).all()


def test_the_whole_torque_stays_available():
    q, dq = (LOWER + UPPER) / 2, np.full(12, 3.0)
    for sign in (1, -1):
        sent = limit(position_command(q + sign, 60, 2), q, dq)
        assert torque(sent, q, dq) == approx(sign * MAX_TORQUE)


def test_a_joint_that_brakes_hard_gets_no_more_from_the_spring():
    sent = limit(position_command(STANDING_POSE + 0.5, 60, 5), STANDING_POSE, np.full(12, -10.0))
    assert sent[Q] == approx(STANDING_POSE)


def test_nothing_pushes_into_a_stop():
    for stop, outward in ((UPPER, 1), (LOWER, -1)):
        asked = position_command(stop + outward * 0.4, 25, 0.5)
        for inside, allowed in ((-0.05, 0.0), (0.0, 0.0), (0.02, 0.1), (0.1, 0.4)):
            sent = limit(asked, stop - outward * inside, np.zeros(12))
            assert sent[Q] == approx(stop + outward * allowed)


def test_a_soft_joint_keeps_its_target():
    for kp in (0.0, 0.5):
        asked = position_command(STANDING_POSE + 0.3, kp, 1)
        assert (limit(asked, STANDING_POSE, np.full(12, -23.5)) == asked).all()
