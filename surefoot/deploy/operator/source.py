"""What every source of commands looks like to the pilot."""

from typing import NamedTuple, Protocol

from surefoot.arrays import Array
from surefoot.go2.remote import Remote
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Request
from surefoot.trials.records import PolicyTick


class Situation(NamedTuple):
    """What a source may know. All of it is in the log or follows from it, so replay is exact."""

    now: float  # s
    elapsed: float  # s since the last tick
    machine: ModeMachine
    faults: int  # those that the checks have found in this tick, as bits
    remote: Remote | None
    loss_shows: bool  # a lost remote would read as None, and not as an idle one
    controller: PolicyTick | None  # its newest
    located: bool  # the estimate behind odometry is healthy
    manual: bool  # a stick or key asked for motion in the last tick
    following: bool  # a script, a route or programs had control in it
    followed: float  # s for which they have had it


class Demand(NamedTuple):
    """One source's wish in one tick."""

    wanted: Array | None = None  # vx, vy, wz. None, as after expiry, lets the next source speak.
    request: Request = Request.NONE
    faults: int = 0  # as bits
    policy: int | None = None  # for one tick: switch to this one of the mission's `policies`


SILENT = Demand()


class CommandSource(Protocol):
    manual: bool  # a person's hand: the robot does not stand or start until it lets go

    def step(self, situation: Situation) -> Demand:
        """Called at every tick of the guard, whether or not the source is heard."""
