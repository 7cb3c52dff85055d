"""Unitree's remote as a command source."""

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.go2.remote import L2, LEFT, RIGHT, SELECT, START, A, Remote
from surefoot.safety.envelope import Envelope
from surefoot.safety.modes import Mode, Request
from surefoot.safety.remote_checks import DEAD_ZONE

_ALL_KEYS = 0xFFFF


class RemoteSource:
    """The sticks span the envelope, and the buttons are those of Unitree's own policy runner."""

    manual = True

    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._held = _ALL_KEYS  # a button that is down from the start is not a press
        self._idle: Remote | None = None  # the last reading, if it was untouched

    def step(self, situation: Situation) -> Demand:
        remote = situation.remote
        if remote is None:
            self._held = _ALL_KEYS
            return SILENT
        if remote is self._idle and not self._held:
            return SILENT
        demand = Demand(self._sticks(remote), self._buttons(remote, situation.machine.mode))
        self._idle = None if remote.keys or demand.wanted is not None else remote
        return demand

    def _sticks(self, remote: Remote) -> Array | None:
        sticks = remote.left_y, -remote.left_x, -remote.right_x
        if max(map(abs, sticks)) <= DEAD_ZONE:
            return None
        travel = np.maximum(np.abs(sticks) - DEAD_ZONE, 0.0) / (1 - DEAD_ZONE)
        full = np.where(np.array(sticks) > 0, self._envelope.high, self._envelope.low)
        return self._envelope.cap(travel * full)

    def _buttons(self, remote: Remote, mode: Mode) -> Request:
        pressed, self._held = remote.keys & ~self._held, remote.keys
        if pressed & A and remote.holds(L2):
            return Request.STAND if mode in (Mode.IDLE, Mode.WALKING) else Request.LIE_DOWN
        if pressed & SELECT and remote.holds(L2):
            return Request.REARM
        if pressed & (RIGHT | LEFT):
            return Request.NEXT_POLICY if pressed & RIGHT else Request.PREVIOUS_POLICY
        return Request.WALK if pressed & START and not remote.holds(L2) else Request.NONE
