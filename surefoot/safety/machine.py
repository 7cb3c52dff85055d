"""The mode machine: faults and requests in, mode out."""

from enum import Enum
from typing import NamedTuple

from surefoot.safety.faults import DAMP, Fault, Response, faults_in
from surefoot.safety.modes import (
    BALANCING,
    DAMPED,
    DOWN,
    IDLE,
    LYING_DOWN,
    STANDING,
    STANDING_UP,
    WALKING,
    Mode,
    Refusal,
    Request,
)

STAND_UP_TIME = 2.0  # s
SETTLE_TIME = 0.6  # s of standing before the next move. The policy runs in shadow meanwhile.
SLOW_DOWN_TIME = 0.5  # s at zero command, once the robot has braked, before a walk is over
LONGEST_SETTLING = 3.0  # s that it waits beyond that for a restless robot to keep still
LIE_DOWN_TIME = 2.0  # s


class Goal(Enum):
    """Where the robot is heading."""

    LIE, STAND, WALK = range(3)


_LIE, _STAND, _WALK = Goal
_CALM = Response.NONE, Fault.NONE


class Conditions(NamedTuple):
    """What a change of mode may wait for."""

    upright: bool = True
    centred: bool = True  # no stick or key asks for motion
    braked: bool = True  # the command has come down to zero
    holdable: bool = True  # the feet stand wide on level ground, where a fixed pose is safe
    restless: bool = False  # the controller is still bringing the legs to a stand
    recovering: bool = False  # the catcher is saving a fall, or offers to
    loaded: bool = True  # the feet carry the robot, and nobody is lifting it


class ModeMachine:
    """The robot's mode, and the only place where it changes.

    A stop is a response of STAND or worse. It latches, with its reason, until re-armed.
    """

    def __init__(self, estop_proven: bool) -> None:
        """Unless `estop_proven`, the robot will not stand until L2+B has been seen."""
        self.estop_proven = estop_proven
        self.mode = IDLE
        self.response = Response.NONE
        self.stop_reason = Fault.NONE
        self.time_in_mode = 0.0
        self._stop = Response.NONE
        self._goal = _LIE
        self.refusal = Refusal.NONE  # of the last request
        self._braked_for = 0.0
        self._lasted: dict[Fault, float] = {}

    @property
    def slowing(self) -> bool:
        return self.mode == WALKING and self._goal != _WALK

    @property
    def cruising(self) -> bool:
        return self.mode == WALKING and self._goal == _WALK

    @property
    def settled(self) -> bool:
        """Whether the robot stands, and may start to walk."""
        waited = self.mode == STANDING and self.time_in_mode >= SETTLE_TIME
        return waited or self.mode == BALANCING

    def step(self, faults: int, request: Request, conditions: Conditions, dt: float) -> None:
        self.time_in_mode += dt
        self._braked_for = self._braked_for + dt if self.slowing and conditions.braked else 0.0
        response, _ = _CALM
        if faults or self._lasted:
            self._lasted = {f: self._lasted.get(f, -dt) + dt for f in faults_in(faults)}
            self.estop_proven |= Fault.REMOTE_ESTOP in self._lasted
            response, fault = self._worst(self.mode)
            self._latch(response, fault)
        if request:
            self.refusal = self._obey(request, conditions)
        self.response = response if response > self._stop else self._stop
        mode = self._next_mode(conditions)
        if mode != self.mode:
            self.mode, self.time_in_mode = mode, 0.0

    def _worst(self, mode: Mode) -> tuple[Response, Fault]:
        worst = _CALM
        for fault, lasted in self._lasted.items():
            response = fault.rule.response(mode, lasted)
            if response > worst[0]:
                worst = response, fault
        return worst

    def _latch(self, response: Response, fault: Fault) -> None:
        if response >= Response.STAND:
            self.stop_reason = self.stop_reason or fault
            self._stop = max(self._stop, response)
            stays_up = self._stop == Response.STAND and self._goal != _LIE
            self._goal = _STAND if stays_up else _LIE

    def _obey(self, request: Request, conditions: Conditions) -> Refusal:
        if request == Request.STAND:
            return self._ask_to_stand(conditions)
        if request == Request.WALK:
            return self._ask_to_walk(conditions)
        if request == Request.REARM:
            return self._ask_to_rearm(conditions)
        self._goal = _LIE
        return Refusal.NONE

    def _ask_to_stand(self, conditions: Conditions) -> Refusal:
        if self.cruising:
            self._goal = _STAND
        if self._goal != _LIE:
            return Refusal.NONE
        if self.mode not in DOWN:
            return Refusal.STILL_MOVING
        if not self.estop_proven:
            return Refusal.ESTOP_UNPROVEN
        self._latch(*self._worst(STANDING_UP))
        return self._head_for(_STAND, conditions)

    def _ask_to_walk(self, conditions: Conditions) -> Refusal:
        if self.cruising:
            return Refusal.NONE
        if self.mode in DOWN:
            return Refusal.STOP_LATCHED if self._stop else Refusal.NOT_STANDING
        if not self.settled or self._goal == _LIE:
            return Refusal.STILL_MOVING
        # What would stop a walk refuses it, and is reported as the reason.
        response, fault = self._worst(WALKING)
        self._latch(min(response, Response.STAND), fault)
        upright = conditions.upright or self.mode == BALANCING  # the policy has the legs
        return self._head_for(_WALK, conditions._replace(upright=upright))

    def _head_for(self, goal: Goal, conditions: Conditions) -> Refusal:
        refusal = Refusal.STOP_LATCHED if self._stop else _unready(conditions)
        if not refusal:
            self._goal = goal
        return refusal

    def _ask_to_rearm(self, conditions: Conditions) -> Refusal:
        if not self._stop:
            return Refusal.NONE
        if not (self.mode == DAMPED or self.settled):
            return Refusal.STILL_MOVING
        if self._worst(WALKING)[0] >= Response.STAND:
            return Refusal.CAUSE_REMAINS
        if not (refusal := _unready(conditions)):
            self._stop, self.stop_reason = Response.NONE, Fault.NONE
        return refusal

    def _next_mode(self, conditions: Conditions) -> Mode:
        if self._stop == DAMP:
            return DAMPED
        if self.mode in DOWN:
            if self._stop:
                return DAMPED
            return IDLE if self._goal == _LIE else STANDING_UP
        if self.mode == STANDING_UP:
            if self._goal == _LIE:
                return LYING_DOWN
            return STANDING if self.time_in_mode >= STAND_UP_TIME else self.mode
        if self.mode == WALKING:
            at_rest = STANDING if conditions.holdable else BALANCING
            waits = LONGEST_SETTLING if conditions.restless and not self._stop else 0.0
            return at_rest if self._braked_for >= SLOW_DOWN_TIME + waits else self.mode
        if self.mode == LYING_DOWN:
            down = DAMPED if self._stop else IDLE
            return down if self.time_in_mode >= LIE_DOWN_TIME else self.mode
        return WALKING if self._goal == _WALK else self._at_rest(conditions)

    def _at_rest(self, conditions: Conditions) -> Mode:
        """From standing or balancing. A shove gives the catcher the legs, if it may have them."""
        may_step = conditions.loaded and self._worst(BALANCING)[0] < DAMP
        if conditions.recovering and (may_step or self.mode == BALANCING):
            return BALANCING
        if self._goal == _LIE and self.settled:
            return LYING_DOWN
        return STANDING if conditions.holdable else self.mode


def _unready(conditions: Conditions) -> Refusal:
    if not conditions.upright:
        return Refusal.NOT_UPRIGHT
    return Refusal.NONE if conditions.centred else Refusal.NOT_CENTRED
