from types import SimpleNamespace

import numpy as np
import pytest

from surefoot.go2.remote import L1, R1, Remote
from surefoot.safety.faults import Fault, mask_of
from surefoot.safety.interlocks import (
    command_is_sane,
    dead_man_held,
    gives_way,
    may_move,
    run_is_over,
)
from surefoot.safety.modes import Mode, Request
from surefoot.safety.watchdog import Watchdog


def test_only_a_real_robot_needs_its_remote_and_the_dead_man_button():
    assert may_move(None, hardware=False) and dead_man_held(None, hardware=False)
    assert may_move(Remote(), True) and not may_move(None, True)
    assert [dead_man_held(each, True) for each in (None, Remote(L1), Remote(R1))] == [0, 0, 1]


def test_another_processs_command_is_checked():
    assert command_is_sane(np.ones(3), Request.QUIT, -0.1)
    assert not command_is_sane(np.array([0, np.inf, 0]), 0, 0)
    assert not command_is_sane(np.ones(3), -1, 0)
    assert not command_is_sane(np.ones(3), 0, -0.11) and not command_is_sane(np.ones(3), 0, np.nan)


def test_a_second_writer_gets_the_motors_once_the_robot_is_down_but_never_over_an_estop():
    second = mask_of(Fault.SECOND_WRITER, Fault.TILT)
    assert gives_way(second, 1.6) and not gives_way(second, 1.5) and not gives_way(0, 9)
    assert not gives_way(second | 1 << Fault.REMOTE_ESTOP, 9)


@pytest.mark.parametrize(
    ("mode", "waited", "has_driven", "over"),
    [
        (Mode.DAMPED, 1.4, True, False),
        (Mode.DAMPED, 1.5, True, True),
        (Mode.DAMPED, 0, False, True),
        (Mode.IDLE, 0.1, True, False),
        (Mode.IDLE, 0.2, True, True),
        (Mode.STANDING, 9, True, False),
    ],
)
def test_a_run_ends_when_told_to_and_only_at_rest(mode, waited, has_driven, over):
    machine = SimpleNamespace(mode=mode, time_in_mode=waited)
    assert run_is_over(machine, True, 0, has_driven) == over
    assert run_is_over(machine, False, 1 << Fault.HANG_UP, has_driven) == over
    assert not run_is_over(machine, False, 1 << Fault.SECOND_WRITER, has_driven)


def test_the_watchdog_waits_for_the_guard_to_start_and_never_forgives():
    watchdog = Watchdog()
    sequences = [-1] * 50 + list(range(50)) + [49] * 11 + [50]
    lost = [watchdog.guard_lost(sequence, 0.004 * n) for n, sequence in enumerate(sequences)]
    assert lost == [False] * 110 + [True] * 2
