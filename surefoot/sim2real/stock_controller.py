"""The virtual Go2's stock controller, so that the hand-over can be rehearsed without a robot.

`StockBehaviour` moves and answers, with no I/O. `robot/stock_process.py` connects it to DDS.
"""

import json
from enum import StrEnum
from typing import Self

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes.child import Child
from surefoot.go2.command import MotorCommand, position_command
from surefoot.go2.joints import FOLDED_POSE, STANDING_POSE

MODE = "mcf"  # its name since firmware 1.1.6
LIE_DOWN = "lie-down"  # the one message to its process that is no fault
_BAD_NAME, _RELEASE_FAILED = 7004, 7008
# The gains and the pace of the SDK's stand example.
_KP, _KD = 60.0, 5.0
_MOVE_S = 1.0

Reply = tuple[int, str] | None  # status code and JSON, or no answer


class StockFault(StrEnum):
    RETURNS = "returns"  # starts again unasked
    REFUSES = "refuses"  # fails every release
    STAYS_STANDING = "stays-standing"  # accepts a lie-down and does nothing
    KEEPS_WRITING = "keeps-writing"  # reports itself released and goes on commanding
    MUTE = "mute"  # answers no call
    MUTE_AFTER_RELEASE = "mute-after-release"  # accepts a release, ignores it and answers no more


class StockBehaviour:
    """Each call takes its request's JSON parameter."""

    def __init__(self) -> None:
        self._faults: set[StockFault] = set()
        self._mode = MODE
        self._writing = True
        self._waypoints: list[Array] = [FOLDED_POSE, STANDING_POSE]
        self._start: tuple[float, Array] | None = None  # time and pose at which the motion began
        self._limp = False

    def inject(self, fault: StockFault) -> None:
        self._faults.add(fault)
        if fault is StockFault.RETURNS:
            self._stand()

    def step(self, q: Array, now: float) -> MotorCommand | None:
        """The command to write, None once released."""
        if not self._writing:
            return None
        if self._limp:
            self._writing = False
            return position_command(0.0, 0.0, _KD)  # the motors keep their last command
        self._start = self._start or (now, q)
        poses = np.array([self._start[1], *self._waypoints])
        progress = (now - self._start[0]) / _MOVE_S
        weights = np.clip(progress - np.arange(len(self._waypoints)), 0.0, 1.0)
        return position_command(poses[0] + weights @ np.diff(poses, axis=0), _KP, _KD)

    def check_mode(self, _: str) -> Reply:
        return self._reply(0, form="0", name=self._mode)

    def select_mode(self, parameter: str) -> Reply:
        if json.loads(parameter).get("name") != MODE:
            return self._reply(_BAD_NAME)
        if not self._mode:
            self._stand()
        return self._reply(0)

    def release_mode(self, _: str) -> Reply:
        if StockFault.REFUSES in self._faults:
            return self._reply(_RELEASE_FAILED)
        reply = self._reply(0)
        if StockFault.MUTE_AFTER_RELEASE in self._faults:
            self._faults.add(StockFault.MUTE)
        else:
            self._mode = ""
            self._limp = StockFault.KEEPS_WRITING not in self._faults
        return reply

    def stand_down(self, _: str) -> Reply:
        if StockFault.STAYS_STANDING not in self._faults:
            self._waypoints, self._start = [FOLDED_POSE], None
        return self._reply(0)

    def _stand(self) -> None:
        self._mode, self._writing, self._limp = MODE, True, False
        self._waypoints, self._start = [FOLDED_POSE, STANDING_POSE], None

    def _reply(self, code: int, **fields: str) -> Reply:
        return None if StockFault.MUTE in self._faults else (code, json.dumps(fields))


class StockController:
    """A process that stands the robot on `network` up and holds it there until released."""

    def __init__(self, network: Network) -> None:
        self._child = Child(f"{__package__}.robot.stock_process")
        self._child.send(network)
        self._child.answer("Run `surefoot doctor`.")

    def inject(self, fault: StockFault) -> None:
        self._child.send(fault)

    def lie_down(self) -> None:
        """As its remote would tell it to."""
        self._child.send(LIE_DOWN)

    def close(self) -> None:
        self._child.end(grace=0.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
