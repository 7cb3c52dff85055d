"""The virtual Go2's stock controller, so that the hand-over can be rehearsed without a robot."""

from typing import Self

from surefoot.deploy.link.network import Network
from surefoot.deploy.processes.child import Child
from surefoot.sim2real.robot.stock_behaviour import StockFault


class StockController:
    """A process that stands the robot on `network` up and holds it there until released."""

    def __init__(self, network: Network) -> None:
        self._child = Child(f"{__package__}.robot.stock_process")
        self._child.send(network)
        self._child.answer("Run `surefoot doctor`.")

    def inject(self, fault: StockFault) -> None:
        self._child.send(fault)

    def close(self) -> None:
        self._child.end(grace=0.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
