"""Checks that the robot is on its feet: not in someone's hands, and not on its belly."""

from collections.abc import Callable, Sequence

from surefoot.go2.body import GRAVITY, MASS
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
from surefoot.safety.timing import Debounce

INTERVAL = 0.013  # s between samples; no divisor of a policy's period
SMOOTHING = 0.12  # s, the time constant of load and height
STRIDE_SMOOTHING = 0.4  # s, that of each foot's depth
MAX_FOOT_LOAD = 400.0  # N either way: near a straight leg, torque says little about force
MIN_LOAD = 0.35 * MASS * GRAVITY  # N. Feet in the air carry nothing on average.
MIN_HEIGHT = 0.135  # m above the two lowest feet. Folded legs give 0.10, a low walk 0.2.
UNLOADED_TIME, LOW_TIME = 0.25, 0.3  # s; a stumble or a drop from a step is over sooner
LEVEL_GROUND = 0.045  # m between the highest foot and the lowest, over a stride
MIN_REACH = 0.3  # of each side's feet from the centre line, over the height; usually 0.47

PerFoot = Sequence[float]
Stance = tuple[PerFoot, PerFoot, PerFoot]  # depth, load and reach


class SupportChecks:
    """The low-passed load and height of the feet.

    `holdable` says that they stand wide and on level ground, where a fixed pose is safe.
    """

    def __init__(self, stance: Callable[[RobotState], Stance], hangs: bool) -> None:
        """A robot that `hangs` is not judged."""
        self._stance, self._hangs = stance, hangs
        self._waited, self._faults = 0.0, 0
        self._load, self._height, self._depths = 0.0, 0.0, [0.0] * 4
        self._unloaded, self._low = Debounce(UNLOADED_TIME), Debounce(LOW_TIME)
        self._reaches, self.holdable = [0.0] * 4, True

    @property
    def loaded(self) -> bool:
        return self._load >= MIN_LOAD

    def step(self, state: RobotState, on_its_feet: bool, dt: float) -> int:
        """The faults, as bits, in a valid state of a robot that should be `on_its_feet`."""
        self._waited += dt
        if self._waited >= INTERVAL:
            self._sample(state, on_its_feet and not self._hangs, self._waited)
            self._waited = 0.0
        return self._faults

    def _sample(self, state: RobotState, judged: bool, dt: float) -> None:
        depths, loads, reaches = self._stance(state)
        load = sum([max(-MAX_FOOT_LOAD, min(MAX_FOOT_LOAD, each)) for each in loads])
        self._load += (load - self._load) * dt / SMOOTHING
        self._height += (sum(sorted(depths)[2:]) / 2 - self._height) * dt / SMOOTHING
        self._depths = _over_a_stride(self._depths, depths, dt)
        self._reaches = _over_a_stride(self._reaches, reaches, dt)
        front_right, front_left, rear_right, rear_left = self._reaches
        wide = min(front_right + rear_right, front_left + rear_left) / 2 > MIN_REACH * self._height
        level = max(self._depths) - min(self._depths) < LEVEL_GROUND
        self.holdable = self._hangs or (level and wide)
        low = judged and self._height < MIN_HEIGHT
        lifted = self._unloaded.exceeded(judged and not low and not self.loaded, dt)
        self._faults = lifted << Fault.LIFTED | self._low.exceeded(low, dt) << Fault.COLLAPSED


def _over_a_stride(means: PerFoot, values: PerFoot, dt: float) -> list[float]:
    share = dt / STRIDE_SMOOTHING
    return [mean + (values[foot] - mean) * share for foot, mean in enumerate(means)]
