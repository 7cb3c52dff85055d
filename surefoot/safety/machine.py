"""The mode machine: faults and requests in, mode out."""

from enum import Enum

from surefoot.safety.faults import Fault, Response, faults_in
from surefoot.safety.modes import Mode, Request
from surefoot.safety.responses import response_to

STAND_UP_TIME = 2.0  # s
SETTLE_TIME = 0.6  # s of standing before the next move. The policy runs in shadow meanwhile.
SLOW_DOWN_TIME = 1.0  # s from the end of a walk until the legs are held
LIE_DOWN_TIME = 2.0  # s


class Goal(Enum):
    """Where the robot is heading."""

    LIE, STAND, WALK = range(3)


class ModeMachine:
    """The robot's mode, and the only place where it changes.

    A stop is a response of STAND or worse. It latches, with its reason, until re-armed.
    """

    def __init__(self, estop_proven: bool) -> None:
        """Unless `estop_proven`, the robot will not stand until L2+B has been seen."""
        self.estop_proven = estop_proven
        self.mode = Mode.IDLE
        self.response = Response.NONE
        self.stop_reason = Fault.NONE
        self.time_in_mode = 0.0
        self._stop = Response.NONE
        self._goal = Goal.LIE
        self.slowed_for = 0.0
        self._lasted: dict[Fault, float] = {}

    @property
    def slowing(self) -> bool:
        return self.mode == Mode.WALKING and self._goal != Goal.WALK

    @property
    def cruising(self) -> bool:
        return self.mode == Mode.WALKING and self._goal == Goal.WALK

    def step(self, faults: int, request: Request, ready: bool, dt: float) -> None:
        """`ready` means that the robot is upright and the sticks are centred."""
        self.time_in_mode += dt
        self.slowed_for = self.slowed_for + dt if self.slowing else 0.0
        self._lasted = {f: self._lasted.get(f, -dt) + dt for f in faults_in(faults)}
        self.estop_proven |= Fault.REMOTE_ESTOP in self._lasted
        response, fault = self._worst(self.mode)
        self._latch(response, fault)
        self._obey(request, ready)
        self.response = max(response, self._stop)
        mode = self._next_mode()
        if mode != self.mode:
            self.mode, self.time_in_mode = mode, 0.0

    def _worst(self, mode: Mode) -> tuple[Response, Fault]:
        worst = Response.NONE, Fault.NONE
        for fault, lasted in self._lasted.items():
            response = response_to(fault, mode, lasted)
            if response > worst[0]:
                worst = response, fault
        return worst

    def _latch(self, response: Response, fault: Fault) -> None:
        if response >= Response.STAND:
            self.stop_reason = self.stop_reason or fault
            self._stop = max(self._stop, response)
            stays_up = self._stop == Response.STAND and self._goal != Goal.LIE
            self._goal = Goal.STAND if stays_up else Goal.LIE

    def _obey(self, request: Request, ready: bool) -> None:
        if request == Request.LIE_DOWN:
            self._goal = Goal.LIE
        elif request == Request.STAND and self.cruising:
            self._goal = Goal.STAND
        elif request == Request.STAND and self.mode == Mode.IDLE:
            self._ask_to_stand(ready)
        elif request == Request.WALK and self._settled() and self._goal == Goal.STAND:
            # What would stop a walk refuses it, and is reported as the reason.
            response, fault = self._worst(Mode.WALKING)
            self._latch(min(response, Response.STAND), fault)
            if ready and not self._stop:
                self._goal = Goal.WALK
        elif request == Request.REARM and ready and self._may_rearm():
            self._stop, self.stop_reason = Response.NONE, Fault.NONE

    def _ask_to_stand(self, ready: bool) -> None:
        if self.estop_proven:
            self._latch(*self._worst(Mode.STANDING_UP))
            if ready and not self._stop:
                self._goal = Goal.STAND

    def _may_rearm(self) -> bool:
        at_rest = self.mode == Mode.DAMPED or self._settled()
        return at_rest and self._worst(Mode.WALKING)[0] < Response.STAND

    def _settled(self) -> bool:
        return self.mode == Mode.STANDING and self.time_in_mode >= SETTLE_TIME

    def _next_mode(self) -> Mode:
        if self._stop == Response.DAMP:
            return Mode.DAMPED
        if self.mode in (Mode.IDLE, Mode.DAMPED):
            if self._stop:
                return Mode.DAMPED
            return Mode.IDLE if self._goal == Goal.LIE else Mode.STANDING_UP
        if self.mode == Mode.STANDING_UP:
            if self._goal == Goal.LIE:
                return Mode.LYING_DOWN
            return Mode.STANDING if self.time_in_mode >= STAND_UP_TIME else self.mode
        if self.mode == Mode.STANDING:
            if self._goal == Goal.LIE and self._settled():
                return Mode.LYING_DOWN
            return Mode.WALKING if self._goal == Goal.WALK else self.mode
        if self.mode == Mode.WALKING:
            return Mode.STANDING if self.slowed_for >= SLOW_DOWN_TIME else self.mode
        if self.time_in_mode < LIE_DOWN_TIME:
            return self.mode
        return Mode.DAMPED if self._stop else Mode.IDLE
