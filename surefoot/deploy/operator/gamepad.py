"""A USB gamepad as a command source. `sdl` reads it, in the launcher."""

import numpy as np

from surefoot.deploy.ipc.bus import Channel
from surefoot.deploy.operator.remote import RemoteSource
from surefoot.deploy.operator.source import Demand, Situation
from surefoot.go2.remote import Remote
from surefoot.safety.envelope import Envelope
from surefoot.safety.gamepad import GamepadChecks
from surefoot.trials.records import GamepadInput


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
