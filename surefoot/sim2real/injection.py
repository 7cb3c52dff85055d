"""Faults injected into the stack itself, to prove in simulation that each check works."""

import math
import signal
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from surefoot.deploy.config import TimedFault
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.processes.child import CONTROLLER, GUARD, Child
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.trials.records import GuardTick

THAW_AFTER = 0.5  # s for which a frozen guard stays frozen


class StackFault(NamedTuple):
    """One that can be injected. Those with no effect here are `faulty_loops`' or the robot's."""

    description: str
    alarm: Fault = Fault.NONE  # it does nothing but raise this, as its real cause does
    process: str | None = None  # it silences this one
    silenced_by: signal.Signals = signal.SIGKILL
    lasts: float = math.inf  # s


STACK_FAULTS = {
    "controller-kill": StackFault("the controller process is killed (SIGKILL)", process=CONTROLLER),
    "controller-freeze": StackFault(
        "the controller process is frozen (SIGSTOP)", process=CONTROLLER, silenced_by=signal.SIGSTOP
    ),
    "controller-error": StackFault("the policy loop raises an exception"),
    "guard-kill": StackFault("the guard process is killed (SIGKILL)", process=GUARD),
    "guard-freeze": StackFault(
        f"the guard process is frozen (SIGSTOP), and thaws {THAW_AFTER} s later",
        process=GUARD,
        silenced_by=signal.SIGSTOP,
        lasts=THAW_AFTER,
    ),
    "target-nan": StackFault("the policy's targets become NaN"),
    "target-stale": StackFault("the policy keeps giving its targets for one old state"),
    "target-oscillating": StackFault("the policy's targets swing by 0.15 rad at half its rate"),
    "policy-wild": StackFault(
        "the policy's targets are 1.5 rad off from the start, whatever the time given"
    ),
    "solver-failure": StackFault("the supervisor's solver is fed NaN"),
    "supervisor-dead": StackFault("the supervisor stops updating"),
    "outside-lost": StackFault(
        "the simulator's height scans stop, which only a seeing policy minds"
    ),
    "second-writer": StackFault("another program starts writing rt/lowcmd"),
    "operator-stop": StackFault("the stop key is pressed", Fault.OPERATOR_STOP),
    "hang-up": StackFault("the terminal is lost (SIGHUP)", Fault.HANG_UP),
    "disk-full": StackFault("the recorder reports that it is losing data", Fault.LOG_FAILING),
}


class InjectedError(RuntimeError):
    """The exception of `controller-error`."""


class FaultSchedule:
    """The times at which faults begin, counted from `origin` or else from the start of the walk."""

    def __init__(self, faults: Iterable[TimedFault], origin: float | None = None) -> None:
        self._pending = sorted(faults, key=lambda fault: fault.at)
        self._walk_began = origin
        # The shadow check must see a wild policy before there is a walk.
        self.begun = {fault.name for fault in self._pending} & {"policy-wild"}

    def due(self, guard: GuardTick | None, now: float) -> list[str]:
        """The faults that begin now. They join `begun`."""
        if not self._pending:
            return []
        if self._walk_began is None and guard is not None and guard.mode == Mode.WALKING:
            self._walk_began = now
        if self._walk_began is None:
            return []
        names = [fault.name for fault in self._pending if fault.at <= now - self._walk_began]
        del self._pending[: len(names)]
        self.begun.update(names)
        return names


def inject_into_processes(
    schedule: FaultSchedule,
    children: Mapping[str, Child],
    latch: Latch,
    guard: GuardTick | None,
    now: float,
) -> None:
    """What the launcher of a simulated real-time run calls at each look at its children."""
    for fault in filter(None, map(STACK_FAULTS.get, schedule.due(guard, now))):
        if fault.alarm:
            latch.raise_alarm(fault.alarm)
        if fault.process:
            process = children[fault.process].process
            process.send_signal(fault.silenced_by)
            if fault.lasts < math.inf:
                time.sleep(fault.lasts)
                process.send_signal(signal.SIGCONT)
