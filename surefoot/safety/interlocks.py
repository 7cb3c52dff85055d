"""When the robot may be moved at all, and when a run is over."""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.remote import R1, Remote
from surefoot.safety.faults import Fault, mask_of
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Mode, Request

DEAD_MAN_BUTTON = R1
DAMPED_TIME = 1.5  # s for which a stopped robot is damped, and logged, before a run ends
IDLE_TIME = 0.2  # s, the same after an orderly lie-down

CLOCK_SLACK = 0.1  # s by which a message may be newer than the tick that reads it
ESTOPS = mask_of(Fault.REMOTE_ESTOP, Fault.OPERATOR_STOP)  # damped even if nothing was sent before

# Alarms that come from this computer end the run: nobody is left to re-arm it.
FINAL_ALARMS = mask_of(
    Fault.OPERATOR_STOP,
    Fault.GUARD_LOST,
    Fault.SOFTWARE_ERROR,
    Fault.CONTROLLER_LOST,
    Fault.HANG_UP,
)


def may_move(remote: Remote | None, hardware: bool) -> bool:
    """A real robot with no remote has no e-stop."""
    return remote is not None or not hardware


def dead_man_held(remote: Remote | None, hardware: bool) -> bool:
    """A script drives a real robot only while the operator holds the button."""
    return not hardware or (remote is not None and remote.holds(DEAD_MAN_BUTTON))


def command_is_sane(wanted: Array, request: int, age: float) -> bool:
    """For a message of another process. One from the future would never expire."""
    return bool(np.isfinite(wanted).all()) and request in set(Request) and age >= -CLOCK_SLACK


def gives_way(faults: int, time_in_mode: float) -> bool:
    """Two writers make the motors judder, so once the robot is down the other one has them."""
    contested = faults & mask_of(Fault.SECOND_WRITER, Fault.REMOTE_ESTOP)
    return contested == 1 << Fault.SECOND_WRITER and time_in_mode > DAMPED_TIME


def run_is_over(machine: ModeMachine, ending: bool, alarms: int, has_driven: bool) -> bool:
    """Whether the run was told to end, or has to, and the robot has come to rest."""
    if not (ending or alarms & FINAL_ALARMS):
        return False
    if machine.mode == Mode.DAMPED:
        return machine.time_in_mode >= DAMPED_TIME or not has_driven
    return machine.mode == Mode.IDLE and machine.time_in_mode >= IDLE_TIME
