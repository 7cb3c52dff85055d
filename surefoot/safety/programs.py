"""What a program or a route may do to the robot, and when. Both are trusted less than a person."""

from typing import Protocol

from surefoot.arrays import Array
from surefoot.go2.remote import L2, START, Remote
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import CLOCK_SLACK, dead_man_held
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Request
from surefoot.safety.timing import Debounce

COMMAND_LIFETIME = 0.45  # s from a velocity's arrival
HAND_OVER_BUTTONS = L2 | START
# Past these no Go2 can go, so the sender is broken and capping would hide that.
IMPOSSIBLE_SPEED, IMPOSSIBLE_TURN = 5.0, 10.0  # m/s, rad/s
DISTRUST_TIME = 0.5  # s for which a bad or flooding sender counts as asking for zero
MAX_RATE = 1500.0  # velocities a second. The fastest real senders make 1000.
MAX_BURST = 300.0  # velocities above that rate
BLOCKED_TIME = 15.0  # s without progress. A half turn takes a sluggish policy about 8.
UNLOCATED_TIME = 1.0  # s for which a route is followed on an unhealthy estimate
_NO_REQUEST = Request.NONE


def fresh(age: float) -> bool:
    """Whether a velocity that arrived `age` seconds ago still holds."""
    return -CLOCK_SLACK <= age < COMMAND_LIFETIME


def possible(vx: float, vy: float, wz: float) -> bool:
    """False for NaN too."""
    return (
        abs(vx) <= IMPOSSIBLE_SPEED and abs(vy) <= IMPOSSIBLE_SPEED and abs(wz) <= IMPOSSIBLE_TURN
    )


class CommandChecks:
    """The checks on one stream of velocities: each is possible, and they come at a sane rate."""

    def __init__(self) -> None:
        self._received = 0
        self._backlog = 0.0  # a leaky bucket: d(backlog)/dt = rate - MAX_RATE
        self._distrust = {Fault.PROGRAM_INVALID: 0.0, Fault.PROGRAM_FLOOD: 0.0}  # s left

    def step(self, wanted: Array, received: int, dt: float) -> int:
        """Faults as bits. `wanted` is the newest of the `received` velocities so far."""
        new, self._received = received - self._received, received
        self._backlog = max(self._backlog - MAX_RATE * dt, 0.0) + new
        seen = not (new == 0 or possible(*wanted)), self._backlog > MAX_BURST
        self._backlog = min(self._backlog, MAX_BURST)
        faults = 0
        for (fault, left), now in zip(self._distrust.items(), seen, strict=True):
            self._distrust[fault] = left = DISTRUST_TIME if now else left - dt
            faults |= (left > 0) << fault
        return faults


class HandOver:
    """The operator's leave for programs to drive. A virtual robot needs none.

    Where a lost remote looks like an idle one, the dead-man button must be held as well: nothing
    else would stop a robot that has walked out of its e-stop's range.
    """

    def __init__(self, hardware: bool) -> None:
        self._hardware = hardware
        self._granted = False
        self._held = True  # buttons that are down from the start are not a press

    def step(
        self, remote: Remote | None, machine: ModeMachine, manual: bool, loss_shows: bool = True
    ) -> bool:
        """Whether programs drive now. `manual` says that a stick or key is asking for motion."""
        held = remote is None or remote.holds(HAND_OVER_BUTTONS)
        pressed, self._held = held and not self._held, held
        free = machine.cruising and not manual
        self._granted = (self._granted or pressed) and free and remote is not None
        attended = loss_shows or dead_man_held(remote, self._hardware)
        return self._granted and attended if self._hardware else free


class Asked(Protocol):
    """What the programs of one channel have asked for so far."""

    @property
    def stops(self) -> int: ...
    @property
    def pauses(self) -> int: ...
    @property
    def resumes(self) -> int: ...
    @property
    def resumed(self) -> bool: ...


class ProgramHolds:
    """The stops and pauses of all programs. Each holds until someone deliberately resumes.

    A stop ends the walk, and a program may start it again only on a virtual robot. A pause leaves
    the robot walking at zero command, so a program may lift it on a real one too.
    """

    def __init__(self, hardware: bool) -> None:
        self._hardware = hardware
        self._counts: dict[str, tuple[int, int, int]] = {}
        self._stopped_by: set[str] = set()
        self._ending = self._restarting = False
        self.paused = False
        self.resumed = False  # someone has resumed, since its reader last cleared this

    @property
    def stopped(self) -> bool:
        return bool(self._stopped_by)

    @property
    def walk_is_theirs(self) -> bool:
        """Whether a walk that is not under way waits for programs, and for nobody else."""
        return self.stopped or self._restarting

    def hear(self, channel: str, asked: Asked) -> None:
        """Call it with each new message, before `step`."""
        stops, pauses, resumes = self._counts.get(channel, (0, 0, 0))
        self._counts[channel] = asked.stops, asked.pauses, asked.resumes
        if asked.stops != stops:
            self._stopped_by.add(channel)
            self._ending = True
        self.paused |= asked.pauses != pauses
        if not asked.resumed:
            return
        lifted = {channel}
        if asked.resumes != resumes:
            lifted, self.paused, self.resumed = self._stopped_by, False, True
        if not self._hardware and self._stopped_by & lifted:
            self._stopped_by, self._restarting = self._stopped_by - lifted, True

    def step(self, machine: ModeMachine, started: bool) -> Request:
        """`started` says that a person has pressed Start, which resumes too."""
        if self._ending:
            self._ending = machine.cruising
            # To a robot that is lying, STAND would mean "stand up".
            return Request.STAND if machine.cruising else Request.NONE
        if started and (machine.cruising or machine.settled):
            self._stopped_by, self.paused, self.resumed = set(), False, True
        self._restarting = self._restarting and not machine.cruising
        return _NO_REQUEST


class RouteChecks:
    """The checks on following a route: the robot gets on, and knows where it is."""

    def __init__(self) -> None:
        self._advances = 0
        self._stuck, self._unlocated = Debounce(BLOCKED_TIME), Debounce(UNLOCATED_TIME)

    def step(self, advances: int, located: bool, dt: float) -> int:
        """Faults as bits. `advances` changes with every bit of progress."""
        blocked = self._stuck.exceeded(advances == self._advances, dt)
        lost = self._unlocated.exceeded(not located, dt)
        self._advances = advances
        return blocked << Fault.ROUTE_BLOCKED | lost << Fault.ESTIMATE_MISSING

    def pause(self) -> None:
        self._stuck.exceeded(False, 0.0)
        self._unlocated.exceeded(False, 0.0)
