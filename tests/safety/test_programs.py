import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefoot.go2.remote import L2, R1, START, Remote
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.modes import Request
from surefoot.safety.programs import (
    BLOCKED_TIME,
    COMMAND_LIFETIME,
    DISTRUST_TIME,
    UNLOCATED_TIME,
    CommandChecks,
    HandOver,
    ProgramHolds,
    RouteChecks,
    fresh,
)
from surefoot.safety.remote_checks import GAMEPAD_LIFETIME, GamepadChecks

DT = 0.002
WALK = np.array([0.5, 0.0, 0.0])
WALKING = SimpleNamespace(cruising=True, settled=False)
STANDING = SimpleNamespace(cruising=False, settled=True)
SLOWING = SimpleNamespace(cruising=False, settled=False)
IDLE, CHORD = Remote(), Remote(L2 | START)


def test_a_command_expires_within_half_a_second_and_none_comes_from_the_future():
    assert fresh(0.0) and fresh(-0.01) and fresh(COMMAND_LIFETIME - DT)
    assert not any(map(fresh, (COMMAND_LIFETIME, 0.5 - DT, -1.0, math.inf, math.nan)))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 10.1, -10.1, 1e300])
def test_an_impossible_velocity_discredits_its_sender_for_a_while(axis, value):
    checks, bad = CommandChecks(), WALK.copy()
    bad[axis] = value
    assert checks.step(WALK, 1, DT) == 0
    assert faults_in(checks.step(bad, 2, DT)) == [Fault.PROGRAM_INVALID]
    after = [checks.step(WALK, 3 + n, DT) for n in range(500)]
    assert after.index(0) * DT == pytest.approx(DISTRUST_TIME, abs=2 * DT)
    assert not any(after[after.index(0) :])


def test_an_impossible_velocity_expires_before_it_is_forgiven():
    assert DISTRUST_TIME > COMMAND_LIFETIME


def test_a_velocity_that_is_only_too_fast_for_the_policy_is_no_fault():
    assert CommandChecks().step(np.array([5.0, -5.0, 10.0]), 1, DT) == 0


@pytest.mark.parametrize(("rate", "floods"), [(20, False), (1000, False), (10_000, True)])
@pytest.mark.parametrize("batch", [1, 10])  # ticks between the bridge's looks
def test_a_flood_is_told_from_a_fast_sender(rate, floods, batch):
    checks, ticks = CommandChecks(), range(2000)
    counts = [int(tick // batch * batch * DT * rate) for tick in ticks]
    faults = [checks.step(WALK, count, DT) for count in counts]
    assert set(faults[25:]) == {floods << Fault.PROGRAM_FLOOD}
    assert [checks.step(WALK, counts[-1], DT) for _ in range(255)][-1] == 0


def handed_over():
    hand_over = HandOver(hardware=True)
    assert not hand_over.step(IDLE, WALKING, False)
    assert hand_over.step(CHORD, WALKING, False)
    assert hand_over.step(IDLE, WALKING, False)
    return hand_over


@pytest.mark.parametrize(
    "event", [(IDLE, WALKING, True), (IDLE, STANDING, False), (None, WALKING, False)]
)
def test_a_stick_a_stop_or_a_lost_remote_takes_control_back_for_good(event):
    hand_over = handed_over()
    assert not hand_over.step(*event)
    assert not hand_over.step(IDLE, WALKING, False)
    assert hand_over.step(CHORD, WALKING, False)


@pytest.mark.parametrize(
    "before", [None, (CHORD, STANDING, False), (CHORD, WALKING, True), (None, WALKING, False)]
)
def test_buttons_that_were_already_down_hand_nothing_over(before):
    hand_over = HandOver(hardware=True)
    if before:
        hand_over.step(IDLE, STANDING, False)
        hand_over.step(*before)
    assert not hand_over.step(CHORD, WALKING, False)


@pytest.mark.parametrize("keys", [L2, START])
def test_half_of_the_chord_hands_nothing_over(keys):
    hand_over = HandOver(hardware=True)
    hand_over.step(IDLE, WALKING, False)
    assert not hand_over.step(Remote(keys), WALKING, False)


def test_a_remote_whose_loss_would_not_show_must_have_r1_held():
    hand_over = handed_over()
    assert not hand_over.step(IDLE, WALKING, False, loss_shows=False)
    assert hand_over.step(Remote(R1), WALKING, False, loss_shows=False)
    assert not HandOver(hardware=True).step(Remote(R1), WALKING, False, loss_shows=False)


def test_a_virtual_robot_obeys_whenever_it_walks_and_no_hand_does():
    hand_over = HandOver(hardware=False)
    assert not hand_over.step(IDLE, STANDING, False)
    assert not hand_over.step(IDLE, WALKING, True)
    assert hand_over.step(None, WALKING, False)


def asked(stops=0, pauses=0, resumes=0, resumed=False):
    return SimpleNamespace(stops=stops, pauses=pauses, resumes=resumes, resumed=resumed)


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.booleans(), st.booleans())))
def test_on_a_real_robot_a_program_can_only_end_a_walk_and_never_lifts_a_stop(events):
    holds, stopped = ProgramHolds(hardware=True), False
    for *message, cruising in events:
        holds.hear("client", asked(*message))
        request = holds.step(WALKING if cruising else STANDING, started=False)
        assert request == Request.NONE or (cruising and request == Request.STAND)
        stopped |= message[0] > 0
        assert holds.stopped == holds.walk_is_theirs == stopped


@pytest.mark.parametrize("hardware", [False, True])
def test_a_stop_is_repeated_until_it_acts_and_holds_until_a_person_starts(hardware):
    holds = ProgramHolds(hardware)
    assert holds.step(WALKING, False) == Request.NONE and not holds.walk_is_theirs
    holds.hear("client", asked(stops=1, pauses=1))
    assert [holds.step(WALKING, True) for _ in range(2)] == [Request.STAND] * 2
    assert [holds.step(SLOWING, True) for _ in range(2)] == [Request.NONE] * 2
    assert holds.step(STANDING, False) == Request.NONE and holds.stopped and holds.paused
    holds.step(STANDING, True)
    holds.hear("client", asked(stops=1, pauses=1))
    assert holds.step(WALKING, False) == Request.NONE
    assert not (holds.stopped or holds.paused or holds.walk_is_theirs) and holds.resumed


def test_a_channel_takes_back_only_its_own_stop_and_a_resume_lifts_all():
    holds = ProgramHolds(hardware=False)
    holds.hear("client", asked(stops=1, pauses=1))
    holds.hear("ros", asked(stops=1))
    holds.hear("client", asked(stops=1, pauses=1, resumed=True))
    assert holds.stopped and holds.paused and not holds.resumed
    holds.hear("ros", asked(stops=1, resumed=True))
    assert not holds.stopped and holds.paused
    holds.hear("ros", asked(stops=2))
    holds.hear("client", asked(stops=1, pauses=1, resumes=1, resumed=True))
    assert not (holds.stopped or holds.paused) and holds.resumed
    for machine in (
        WALKING,
        SLOWING,
        STANDING,
    ):  # the stop still ends this walk
        holds.step(machine, False)
        assert holds.walk_is_theirs
    holds.step(WALKING, False)
    assert not holds.walk_is_theirs


def test_a_resume_that_came_before_a_pause_does_not_lift_it_and_a_real_robot_goes_on_after_one():
    holds = ProgramHolds(hardware=True)
    holds.hear("ros", asked(pauses=1, resumes=1, resumed=False))
    assert holds.paused and holds.step(WALKING, False) == Request.NONE
    holds.hear("ros", asked(pauses=1, resumes=2, resumed=True))
    assert not holds.paused and not holds.walk_is_theirs


@pytest.mark.parametrize(
    ("advancing", "located", "fault", "limit"),
    [
        (False, True, Fault.ROUTE_BLOCKED, BLOCKED_TIME),
        (True, False, Fault.ESTIMATE_MISSING, UNLOCATED_TIME),
    ],
)
def test_a_route_ends_when_the_robot_is_stuck_or_lost(advancing, located, fault, limit):
    checks = RouteChecks()
    for _ in range(2):
        faults = [checks.step(n * advancing, located, 0.02) for n in range(1000)]
        assert set(faults) == {0, 1 << fault}
        assert faults.count(0) * 0.02 == pytest.approx(limit, abs=0.03)
        checks.pause()
    assert not any(checks.step(n, n % 20 > 0, 0.02) for n in range(1000))


def test_a_gamepad_counts_only_from_centred_sticks_and_while_it_reports():
    checks, forward = GamepadChecks(), Remote(left_y=1.0)
    for lost in ((None, 0.0), (forward, GAMEPAD_LIFETIME), (forward, -9.0)):
        assert checks.step(forward, 0.0) == 0 and checks.remote is None
        checks.step(IDLE, 0.0)
        assert checks.step(forward, 0.02) == 0 and checks.remote == forward
        assert faults_in(checks.step(*lost)) == [Fault.DRIVER_LOST] and checks.remote is None
    checks.step(IDLE, 0.0)
    checks.step(Remote(left_x=math.nan), 0.0)
    assert checks.remote is None
