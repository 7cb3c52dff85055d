"""What programs ask for, on its way to the guard."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from surefoot.deploy.ipc.bus import Port
from surefoot.deploy.mission import Mission
from surefoot.deploy.outside.feed import OutsideFeed
from surefoot.errors import InputError
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
from surefoot.trials import channels
from surefoot.trials.channels import Topic
from surefoot.trials.records import CATCHER, GuardTick, ProgramInput


class CommandInput:
    """The writer of one programs' channel.

    Each message holds all that was asked so far, so the guard misses nothing by reading only the
    newest, and however fast programs call, the channel keeps to its rate.
    """

    def __init__(
        self,
        topic: Topic[ProgramInput],
        mission: Mission,
        port: Port,
        raise_alarm: Callable[[Fault], None],
    ) -> None:
        self.mission, self.port = mission, port
        self.outside = OutsideFeed(mission, port)
        self._topic, self._raise_alarm = topic, raise_alarm
        self._sent = self._asked = ProgramInput(-math.inf, np.zeros(3), arrived=-math.inf)

    @property
    def finished(self) -> bool:
        return self._asked.finished

    def drive(self, velocity: Sequence[float], count: int = 1) -> None:
        """`velocity` is the newest of `count`, and replaces one not yet sent."""
        self._asked = self._asked._replace(
            wanted=np.array(velocity), arrived=self.port.now(), received=self._sent.received + count
        )

    def withdraw(self) -> None:
        """Let the last velocity expire now."""
        self._asked = self._asked._replace(arrived=-math.inf)

    def use_policy(self, name: str) -> None:
        index, newest = self.mission.index_of(name), self.newest()
        if not (newest and newest[0].programs_drive):
            raise InputError(f"The policy cannot be changed to '{name}' until programs drive.")
        self._asked = self._asked._replace(policy=index, choices=self._asked.choices + 1)

    def stop(self) -> None:
        self._asked = self._asked._replace(
            stops=self._asked.stops + 1, resumed=False, arrived=-math.inf
        )

    def resume(self) -> None:
        if self._asked.stops and not self._asked.resumed:
            self._asked = self._asked._replace(resumed=True)

    def finish(self) -> None:
        if not self._asked.finished:
            self._asked = self._asked._replace(finished=True)

    def emergency_stop(self) -> None:
        self._raise_alarm(Fault.OPERATOR_STOP)

    def flush(self) -> float:
        """Publish what is new. Returns the seconds until that is possible, or infinity if done."""
        return min(self.outside.flush(), self._flush_requests())

    def _flush_requests(self) -> float:
        if self._asked is self._sent:
            return math.inf
        now = self.port.now()
        if early := self._topic.too_early_by(self._sent.time, now):
            return early
        self._sent = self._asked = self._asked._replace(time=now)
        self.port.publish(self._topic, self._sent)
        return math.inf

    def policy_in_force(self) -> str:
        tick = self.port.bus[channels.POLICY].latest()[1]
        driver = tick.driver if tick else 0
        return "catch" if driver == CATCHER else self.mission.policies[driver].name

    def newest(self) -> tuple[GuardTick, RobotState] | None:
        """The guard's last tick and the state behind it, once there is one."""
        tick = self.port.bus[channels.GUARD].latest()[1]
        states = self.port.bus[channels.LOWSTATE]
        state = tick and (states.at(tick.state_seq) or states.latest()[1])
        return (tick, state) if tick and state else None
