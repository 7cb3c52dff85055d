"""What programs ask for, on its way to the guard."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from surefoot.deploy.ipc.bus import Port
from surefoot.deploy.mission import Mission
from surefoot.deploy.outside.feed import OutsideFeed
from surefoot.errors import InputError
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
from surefoot.trials import channels
from surefoot.trials.channels import Topic
from surefoot.trials.records import CATCHER, GuardTick, Hold, ProgramInput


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
        self._stoppers: set[Hashable] = set()  # behind the stop that holds
        self._request_seq = -1  # of the message with the last stop, pause or resume

    @property
    def pending(self) -> bool:
        """Whether the guard has yet to see the last stop, pause or resume."""
        tick = self.port.bus[channels.GUARD].latest()[1]
        return (getattr(tick, f"{self._topic.name}_seq") if tick else -1) < self._request_seq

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

    def stop(self, caller: Hashable = None) -> None:
        newest = self.newest()
        if not (self.pending or (newest and newest[0].stopped)):
            self._stoppers.clear()
        self._stoppers.add(caller)
        self._request(stops=self._asked.stops + 1, resumed=False, arrived=-math.inf)

    def pause(self) -> None:
        self._request(pauses=self._asked.pauses + 1, resumed=False)

    def resume(self) -> None:
        """Lift every program's stop and pause, and let a blocked robot try again."""
        newest = self.newest()
        if self.mission.hardware and newest and newest[0].stopped:
            raise InputError(
                "A program cannot restart a real robot after `stop`: the operator does, with "
                "Start. To hold it and go on, use `pause` and `resume`."
            )
        self._stoppers.clear()
        self._request(resumes=self._asked.resumes + 1, resumed=True)

    def take_back_stop(self, caller: Hashable) -> None:
        """If this caller alone has stopped the robot."""
        if self._stoppers == {caller} and not self._asked.resumed:
            self._request(resumed=True)

    def stopped_alone_by(self, caller: Hashable) -> bool:
        return self._stoppers == {caller}

    def finish(self) -> None:
        if not self._asked.finished:
            self._asked = self._asked._replace(finished=True)

    def emergency_stop(self) -> None:
        self._raise_alarm(Fault.OPERATOR_STOP)

    def flush(self) -> float:
        """Publish what is new. Returns the seconds until that is possible, or infinity if done."""
        return min(self.outside.flush(), self._flush_requests())

    def _request(self, **changes: Any) -> None:
        self._asked = self._asked._replace(**changes)
        self._request_seq = self.port.bus[self._topic].latest()[0] + 1

    def _flush_requests(self) -> float:
        if self._asked is self._sent:
            return math.inf
        now = self.port.now()
        if early := self._topic.too_early_by(self._sent.time, now):
            return early
        self._sent = self._asked = self._asked._replace(time=now)
        self.port.publish(self._topic, self._sent)
        return math.inf

    def coming_to_rest(self) -> bool:
        """Whether the policy is still told to move, or has yet to keep still."""
        tick = self.port.bus[channels.POLICY].latest()[1]
        moving = tick and (tick.applied.any() or tick.faults >> Fault.CAUGHT & 1)
        return bool(moving or (tick and tick.hold in (Hold.WAITING, Hold.SETTLING)))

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
