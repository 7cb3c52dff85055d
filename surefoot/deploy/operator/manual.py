"""A person's hands as command sources: Unitree's remote, a USB gamepad and the keyboard."""

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Channel
from surefoot.deploy.operator.source import SILENT, Demand, Situation
from surefoot.go2.remote import L2, LEFT, RIGHT, SELECT, START, A, Remote
from surefoot.safety.envelope import Envelope
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import command_is_sane
from surefoot.safety.modes import Mode, Request
from surefoot.safety.remote_checks import DEAD_ZONE, GamepadChecks
from surefoot.trials.records import GamepadInput, OperatorInput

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


def gamepad_input(now: float, reading: Remote | None) -> GamepadInput:
    keys, *sticks = reading or Remote()
    return GamepadInput(now, reading is not None, int(keys), np.array(sticks))


class GamepadReader:
    """The gamepad's channel as a remote, which is None while the gamepad cannot be trusted."""

    def __init__(self, channel: Channel[GamepadInput]) -> None:
        self._channel, self._checks = channel, GamepadChecks()
        self.sequence = -1  # of the message that the last step consumed

    def step(self, now: float) -> tuple[Remote | None, int]:
        """The remote, and faults as bits."""
        self.sequence, message = self._channel.latest()
        if message is None:
            return None, 0
        reading = Remote(message.keys, *message.sticks.tolist()) if message.plugged else None
        faults = self._checks.step(reading, now - message.time)
        return self._checks.remote, faults


class GamepadSource:
    """A second remote. It is not the robot's own, so it proves no e-stop and hands nothing over."""

    manual = True

    def __init__(self, channel: Channel[GamepadInput], envelope: Envelope, heard: bool) -> None:
        """Unless `heard` it only reports faults: the gamepad plays a virtual robot's remote."""
        self._reader, self._as_remote, self._heard = (
            GamepadReader(channel),
            RemoteSource(envelope),
            heard,
        )

    @property
    def sequence(self) -> int:
        return self._reader.sequence

    def step(self, situation: Situation) -> Demand:
        remote, faults = self._reader.step(situation.now)
        demand = self._as_remote.step(situation._replace(remote=remote if self._heard else None))
        return demand._replace(faults=faults) if faults else demand


KEY_LIFETIME = 0.5  # s for which a keyboard command holds


class KeySource:
    """The newest message of the operator channel, until it expires."""

    manual = True

    def __init__(self, channel: Channel[OperatorInput], envelope: Envelope) -> None:
        self._channel, self._envelope = channel, envelope
        self._request_count = 0
        self._held = SILENT
        self.sequence = -1  # of the message that the last step consumed

    def step(self, situation: Situation) -> Demand:
        seen, (self.sequence, typed) = self.sequence, self._channel.latest()
        if typed is None:
            return SILENT
        age = situation.now - typed.time
        if self.sequence == seen:
            return self._held if age < KEY_LIFETIME else SILENT
        self._held = SILENT
        if not command_is_sane(typed.wanted, typed.request, age):
            return Demand(faults=1 << Fault.INVALID_COMMAND)
        if age < KEY_LIFETIME and typed.wanted.any():
            self._held = Demand(self._envelope.cap(typed.wanted))
        new, self._request_count = typed.request_count != self._request_count, typed.request_count
        return self._held._replace(request=Request(typed.request)) if new else self._held
