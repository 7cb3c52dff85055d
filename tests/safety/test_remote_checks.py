import math

import pytest

from surefoot.go2.remote import L2, R1, A, B, Remote
from surefoot.safety.config import IdleRemote
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.remote_checks import RemoteChecks

DT = 0.125


def hold(checks, remote, seconds=DT):
    return [faults_in(checks.step(remote, DT)) for _ in range(round(seconds / DT))][-1]


@pytest.fixture
def checks():
    return RemoteChecks(IdleRemote.AUTO)


@pytest.mark.parametrize("keys", [L2, B, L2 | A])
def test_part_of_the_estop_is_not_the_estop(checks, keys):
    assert hold(checks, Remote(keys)) == []


def test_the_estop_is_read_whatever_else_is_wrong(checks):
    remote = Remote(L2 | B | A, left_x=math.nan)
    assert hold(checks, remote) == [Fault.REMOTE_ESTOP, Fault.INVALID_STATE]
    assert checks.remote is None


def test_sticks_past_their_travel_are_impossible(checks):
    assert hold(checks, Remote(0xF000, 1.5, -1.5, 1.5, -1.5)) == []
    assert hold(checks, Remote(left_y=-1.6)) == [Fault.INVALID_STATE]


def test_zeros_are_a_loss_once_the_remote_is_known_to_send_while_idle(checks):
    hold(checks, Remote(left_x=0.1), 1.125)
    hold(checks, Remote(R1))
    assert hold(checks, None, 0.5) == [] and checks.remote is None
    assert hold(checks, None) == [Fault.REMOTE_LOST]
    assert hold(checks, Remote()) == [] and checks.remote == Remote()


@pytest.mark.parametrize("touched", [Remote(R1), Remote(left_x=-0.11), Remote(left_y=0.11)])
def test_zeros_from_a_remote_that_only_sends_when_touched_are_hands_off(checks, touched):
    for _ in range(2):
        hold(checks, Remote(), 1)  # the tail of a press
        assert hold(checks, None, 9) == [] and checks.remote == Remote()
    hold(checks, touched, 9)
    assert hold(checks, None, 9) == []


def test_the_config_can_say_how_the_remote_behaves():
    assert hold(RemoteChecks(IdleRemote.SENDS), None, 1) == [Fault.REMOTE_LOST]
    silent = RemoteChecks(IdleRemote.SILENT)
    hold(silent, Remote(), 9)
    assert hold(silent, None, 9) == []
