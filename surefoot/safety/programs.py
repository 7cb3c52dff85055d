"""What a program or a route may do to the robot, and when. Both are trusted less than a person."""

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


class ProgramStop:
    """A stop that a program asked for. It can only bring the robot nearer to rest.

    Only on a virtual robot may a program take its own stop back.
    """

    def __init__(self, hardware: bool) -> None:
        self._hardware = hardware
        self._stops, self._pending = 0, False
        self.holding = False  # the robot stands because of it

    def step(self, stops: int, resumed: bool, machine: ModeMachine) -> Request:
        """`stops` counts those asked for so far, and `resumed` takes the last one back."""
        self._pending, self._stops = self._pending or stops != self._stops, stops
        if self._pending:
            self._pending, self.holding = machine.cruising, True
            # To a robot that is lying, STAND would mean "stand up".
            return Request.STAND if machine.cruising else Request.NONE
        self.holding &= not machine.cruising
        return Request.WALK if self.holding and resumed and not self._hardware else Request.NONE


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
