"""Faults injected into the stack itself, to prove in simulation that each check works."""

from collections.abc import Iterable

from pydantic import Field

from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.settings import Settings
from surefoot.trials.records import GuardTick

THAW_AFTER = 0.5  # s for which a frozen guard stays frozen

STACK_FAULTS = {
    "controller-kill": "the controller process is killed (SIGKILL)",
    "controller-freeze": "the controller process is frozen (SIGSTOP)",
    "controller-error": "the policy loop raises an exception",
    "guard-kill": "the guard process is killed (SIGKILL)",
    "guard-freeze": f"the guard process is frozen (SIGSTOP), and thaws {THAW_AFTER} s later",
    "target-nan": "the policy's targets become NaN",
    "target-stale": "the policy keeps giving its targets for one old state",
    "target-oscillating": "the policy's targets swing by 0.15 rad at half its rate",
    "policy-wild": "the policy's targets are 1.5 rad off from the start, whatever the time given",
    "solver-failure": "the supervisor's solver is fed NaN",
    "supervisor-dead": "the supervisor stops updating",
    "outside-lost": "the simulator's height scans stop, which only a seeing policy minds",
    "second-writer": "another program starts writing rt/lowcmd",
    "operator-stop": "the stop key is pressed",
    "hang-up": "the terminal is lost (SIGHUP)",
    "disk-full": "the recorder reports that it is losing data",
}
# These do nothing but raise the alarm that their real cause raises.
INJECTED_ALARMS = {
    "operator-stop": Fault.OPERATOR_STOP,
    "hang-up": Fault.HANG_UP,
    "disk-full": Fault.LOG_FAILING,
}


class InjectedError(RuntimeError):
    """The exception of `controller-error`."""


class TimedFault(Settings):
    name: str
    at: float = Field(ge=0)  # s into the walk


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
