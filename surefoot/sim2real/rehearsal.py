"""A rehearsal: a virtual Go2 that the stack takes for a real one, and a simulated operator.

The robot is on a loopback domain of its own, so nothing can reach a real one. Its profile and its
catcher's proof go to a scratch folder, which no real run reads.
"""

import math
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.deploy.bringup.profile import Step
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.mission import Mission
from surefoot.deploy.processes.child import Child
from surefoot.errors import InputError, SurefootError
from surefoot.go2.remote import L2, R1, SELECT, START, A, B, Remote
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.safety.faults import Fault
from surefoot.safety.machine import SETTLE_TIME
from surefoot.safety.modes import DOWN, ON_ITS_FEET, Mode
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.stock_controller import StockController
from surefoot.trials.records import GuardTick, Truth

ATTEMPTS = 4  # at a step that a busy computer spoils
STOCK_MOVE = 2.5  # s in which the stock controller stands up or lies down
PRESS, BETWEEN_PRESSES = 0.2, 0.3  # s
PATIENCE = 20.0  # s for the robot to answer a button
SHOVE = (0.0, 150.0, 0.0), 0.1  # N to the left, and s
_LONGEST_LOOK = 0.05  # s. A stall of this process does not count as time waited.
_BUTTONS = {"L2": L2, "A": A, "B": B, "Start": START, "Select": SELECT}

Part = Iterator[None]  # what an operator does. It yields to let time pass.


@contextmanager
def rehearsal_network() -> Iterator[Network]:
    with free_domain() as domain, tempfile.TemporaryDirectory(prefix="rehearsal-") as scratch:
        yield Network(domain, rehearsal=Path(scratch))


class RehearsalRobot:
    """A process that plays a Go2 in real time, and another that plays its stock controller.

    It starts out standing under that, as a real one does after it is switched on.
    """

    def __init__(self, network: Network, config: SimConfig) -> None:
        if network.interface is not None:
            raise InputError("A virtual robot stays on loopback. Use `rehearsal_network`.")
        self._child = Child(f"{__package__}.robot.rehearsal_process")
        try:
            self._child.send((network, config))
            self._child.answer()
            self.stock = StockController(network)
        except BaseException:
            self._child.end(grace=0.0)
            raise
        self.wait(STOCK_MOVE)

    def place(self, config: SimConfig) -> None:
        """Lay it on that ground, or hang it."""
        self._child.send(("place", config))
        self._child.answer()

    def hold(self, remote: Remote | None) -> None:
        """None switches the remote off."""
        self._child.send(("remote", remote))

    def push(self, force: tuple[float, ...], duration: float) -> None:
        self._child.send(("push", (force, duration)))

    def truth(self) -> Truth:
        self._child.send(("truth", None))
        truth: Truth = self._child.answer()
        return truth

    def wait(self, seconds: float) -> None:
        """By the robot's own clock."""
        end = self.truth().time + seconds
        while self.truth().time < end:
            time.sleep(0.1)

    def close(self) -> None:
        self.stock.close()
        self._child.end(grace=0.0)


class SimulatedOperator:
    """Does what the instructions ask of a person, watches the panel, and says what it does."""

    def __init__(self, robot: RehearsalRobot, config: RunConfig) -> None:
        self._robot, self._floor = robot, bringup_floor(config)
        self._attempts: Counter[Step] = Counter()
        self._mark, self._clock, self._looked = (0.0, 0.0), 0.0, 0.0
        self._begin(iter(()))

    def ready(self, step: Step) -> bool:
        self._attempts[step] += 1
        if self._attempts[step] > ATTEMPTS:
            raise SurefootError(
                f"This computer spoilt the {step} step {ATTEMPTS} times. Close other programs, and "
                "see `surefoot doctor`."
            )
        if step == Step.REMOTE:
            _say("lays the robot down with its remote")
            self._robot.stock.lie_down()
            self._robot.wait(STOCK_MOVE)
        elif step != Step.SHADOW:
            _say("hangs the robot" if step.hangs else "lays the robot on the floor")
            self._robot.place(self._floor.model_copy(update={"suspended": step.hangs}))
        self._mark = tuple(self._robot.truth().position[:2])
        parts: dict[Step, Callable[[], Part]] = {
            Step.SHADOW: lambda: iter(()),
            Step.REMOTE: self._switch_off,
            Step.WIGGLE: self._start,
            Step.SILENCE: self._raise_the_legs,
            Step.STOPS: self._try_the_stops,
            Step.FEET: self._follow_the_plan,
            Step.TAPE: self._follow_the_plan,
            Step.CATCH: self._shove,
        }
        self._begin(parts[step](), expects_stops=step == Step.STOPS)
        return True

    def ready_for_hand_over(self) -> None:
        _say("leaves the robot on the floor")

    def ready_for(self, mission: Mission) -> None:
        """For an ordinary run."""
        if mission.planned:
            self._begin(self._follow_the_plan())
        elif mission.drivers.programs:
            self._begin(self._hand_to_programs())
        else:
            self._begin(self._drive(mission.duration or math.inf))

    def saw_each_joint_move(self) -> bool:
        return True  # a virtual robot's joints are where their encoders say

    def measure(self) -> float:
        distance = round(math.dist(self._mark, self._robot.truth().position[:2]), 2)
        _say(f"measures {distance:.2f} m")
        return max(distance, 0.01)

    def look(self, now: float, tick: GuardTick | None, latch: Latch | None) -> None:
        """Call it all through a step or a run. Only a run has a tick and a latch."""
        self._clock += min(max(now - self._looked, 0.0), _LONGEST_LOOK)
        self._looked = now
        if latch:
            if tick is None:
                return
            self._tick, self._latch = tick, latch
            if tick.stop_reason and not self._expects_stops:
                self._give_up("ends the run, which the guard has stopped")
        try:
            next(self._part, None)
        except TimeoutError:
            self._give_up("ends the run, because the robot does not answer")

    def _begin(self, part: Part, expects_stops: bool = False) -> None:
        self._part, self._expects_stops = part, expects_stops
        self._clock, self._looked = 0.0, 0.0
        self._robot.hold(Remote())

    def _give_up(self, remark: str) -> None:
        _say(remark)
        self._begin(iter(()), expects_stops=True)
        self._latch.raise_alarm(Fault.HANG_UP)

    def _switch_off(self) -> Part:
        yield from self._wait(3.0)
        _say("holds the left stick forward, and switches the remote off")
        self._robot.hold(Remote(left_y=1.0))
        yield from self._wait(1.0)
        self._robot.hold(None)

    def _raise_the_legs(self) -> Part:
        for buttons in "L2+B", "L2+A":
            _say(f"presses {buttons}")
            yield from self._tap(buttons)

    def _start(self) -> Part:
        yield from self._press("L2+B", lambda tick: tick.estop_proven)
        yield from self._stand()
        yield from self._press("Start", lambda tick: tick.mode == Mode.WALKING or tick.stop_reason)

    def _stand(self) -> Part:
        yield from self._press("L2+Select", lambda tick: not tick.stop_reason)
        yield from self._press("L2+A", lambda tick: tick.mode not in DOWN)
        yield from self._until(lambda tick: tick.mode in ON_ITS_FEET)
        yield from self._wait(2 * SETTLE_TIME)

    def _try_the_stops(self) -> Part:
        yield from self._start()
        yield from self._wait(1.5)
        if self._tick.stop_reason:  # the policy flailed
            yield from self._stand()
        yield from self._press("L2+B", lambda tick: tick.mode == Mode.DAMPED)
        yield from self._stand()
        _say("presses space")
        self._latch.raise_alarm(Fault.OPERATOR_STOP)

    def _follow_the_plan(self) -> Part:
        yield from self._start()
        _say("holds R1")
        self._robot.hold(Remote(R1))

    def _hand_to_programs(self) -> Part:
        yield from self._start()
        _say("presses L2+Start, and holds R1")
        yield from self._tap("L2+Start")
        self._robot.hold(Remote(R1))

    def _drive(self, seconds: float) -> Part:
        yield from self._start()
        _say("pushes the left stick forward")
        self._robot.hold(Remote(left_y=1.0))
        yield from self._wait(seconds / 3)
        _say("turns left with the right stick")
        self._robot.hold(Remote(right_x=-1.0))

    def _shove(self) -> Part:
        yield from self._start()
        yield from self._wait(5.0)
        _say("shoves the robot's side")
        self._robot.push(*SHOVE)

    def _press(self, buttons: str, done: Callable[[GuardTick], object]) -> Part:
        """Again and again, until the panel shows that it worked."""
        deadline = self._clock + PATIENCE
        if not done(self._tick):
            _say(f"presses {buttons}")
        while not done(self._tick):
            if self._clock > deadline:
                raise TimeoutError
            yield from self._tap(buttons)

    def _tap(self, buttons: str) -> Part:
        self._robot.hold(Remote(sum(_BUTTONS[name] for name in buttons.split("+"))))
        yield from self._wait(PRESS)
        self._robot.hold(Remote())
        yield from self._wait(BETWEEN_PRESSES)

    def _until(self, done: Callable[[GuardTick], object]) -> Part:
        deadline = self._clock + PATIENCE
        while not done(self._tick):
            if self._clock > deadline:
                raise TimeoutError
            yield

    def _wait(self, seconds: float) -> Part:
        end = self._clock + seconds
        while self._clock < end:
            yield


def bringup_floor(config: RunConfig) -> SimConfig:
    """The config's robot, on level ground."""
    return config.on_a_quiet_floor(HARDWARE_SPEED_CAP).virtual_robot()


def _say(action: str) -> None:
    print(f"  > The operator {action}.", file=sys.stderr, flush=True)
