"""The virtual Go2's stock controller, so that the hand-over can be rehearsed without a robot."""

from typing import Self

from surefoot.deploy.link.helper import start_helper
from surefoot.deploy.link.network import Network
from surefoot.errors import SurefootError
from surefoot.sim2real.robot.stock_behaviour import StockFault


class StockController:
    """A process that stands the robot on `network` up and holds it there until released."""

    def __init__(self, network: Network) -> None:
        self._helper = start_helper(f"{__package__}.stock_helper", network)
        assert self._helper.stdout
        if not self._helper.stdout.readline():
            self.close()
            raise SurefootError(
                "The virtual stock controller did not start. Run `surefoot doctor`."
            )

    def inject(self, fault: StockFault) -> None:
        print(fault, file=self._helper.stdin, flush=True)

    def close(self) -> None:
        self._helper.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
