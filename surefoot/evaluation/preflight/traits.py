"""What decides a policy's falls, and the value at which they begin.

The robots that fell repeat their last moves, which makes a rare fall common. Then one trait at a
time is eased, on the same robots and moves. Where that ends the falls, a bisection finds how far
it must be eased. If none does, the one that helps most stays eased while the others are tried.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.batches import BATCH, walk_batch
from surefoot.evaluation.preflight import slams
from surefoot.evaluation.preflight.candidate import Candidate, Exercise
from surefoot.evaluation.preflight.slams import Fall, Slammed
from surefoot.sim2real.sim_config import Backend
from surefoot.supervisor.config import Controller
from surefoot.workers import Workers

SECONDS = 10.0  # of each repeated walk
_IN_THE_STACK = 8  # repeated walks, in place of a batch
_ENOUGH, _MOST_BATCHES = 16, 3  # falls, and the batches that may be walked for them
_FEWEST = 4  # falls, under which chance could make any trait seem to end them
_ENDED, _HELPED = 8, 1.5  # times fewer falls
_SHOWN, _TOGETHER, _RETRIED = 3, 3, 4  # traits
SUPERVISOR = "supervisor"


class Trait(NamedTuple):
    """Something about a robot, its floor or its moves, which can be eased."""

    unit: str
    easiest: float
    step: float  # from one level to the next, harder one
    read: Callable[[Exercise], float]
    eased: Callable[[Exercise, float], Exercise]  # so that it is no harder than this level
    wording: str  # of a value, which `scale` multiplies. Without a value it is there or not.
    scale: float = 1.0

    def level(self, index: int) -> float:
        return round(self.easiest + index * self.step, 6)

    def hardest(self, walks: Sequence[Exercise]) -> int:
        """The index of the level that eases none of these."""
        return max(math.ceil((self.read(w) - self.easiest) / self.step - 1e-6) for w in walks)

    def text(self, value: float) -> str:
        return self.wording.format(self.scale * value)


def _of_robot(
    unit: str, easiest: float, step: float, key: str, wording: str, scale: float = 1.0
) -> Trait:
    """`key` is one of `sim`, or of its actuators."""
    section, _, name = key.rpartition(".")
    bound, hardest = (np.minimum, np.max) if step > 0 else (np.maximum, np.min)

    def values(walk: Exercise) -> Array:
        sim = walk.config.sim
        return np.array(getattr(sim.actuator if section else sim, name) or 0.0)

    def eased(walk: Exercise, level: float) -> Exercise:
        change = {name: bound(values(walk), level).tolist()}
        return walk.but(sim={section: change} if section else change)

    return Trait(unit, easiest, step, lambda w: float(hardest(values(w))), eased, wording, scale)


def _of_moves(unit: str, step: float, axis: str, signs: tuple[int, ...], wording: str) -> Trait:
    def read(walk: Exercise) -> float:
        return max(sign * float(getattr(s, axis)) for s in walk.script.steps for sign in signs)

    def eased(walk: Exercise, level: float) -> Exercise:
        low, high = -level if -1 in signs else -np.inf, level if 1 in signs else np.inf
        steps = [
            each.model_copy(update={axis: min(max(getattr(each, axis), low), high)})
            for each in walk.script.steps
        ]
        return slams.with_moves(walk, steps)

    return Trait(unit, 0.0, step, read, eased, wording)


def _delay(walk: Exercise) -> float:
    return walk.config.sim.actuator.delay + walk.config.sim.sensors.delay


def _sooner(walk: Exercise, level: float) -> Exercise:
    whole = {"actuator": {"delay": level}, "sensors": {"delay": 0.0}}
    return walk.but(sim=whole) if _delay(walk) > level else walk


def _stops(walk: Exercise) -> bool:
    return not all(step.vx or step.vy or step.wz for step in walk.script.steps)


def _without_stops(walk: Exercise, _: float) -> Exercise:
    """Each stop gives way to the move before it."""
    moves = [step for step in walk.script.steps if step.vx or step.vy or step.wz]
    steps = [moves[-1] if moves else walk.script.steps[0]]
    for step in walk.script.steps:
        held = steps[-1].model_copy(update={"duration": step.duration})
        steps.append(step if step in moves else held)
    return slams.with_moves(walk, steps[1:])


OF_MOVES = {
    "walking forward": _of_moves("m/s", 0.05, "vx", (1,), "{:g} m/s forward"),
    "walking backward": _of_moves("m/s", 0.05, "vx", (-1,), "{:g} m/s backward"),
    "walking sideways": _of_moves("m/s", 0.05, "vy", (1, -1), "{:g} m/s sideways"),
    "turning": _of_moves("rad/s", 0.1, "wz", (1, -1), "turns of {:g} rad/s"),
    "stopping": Trait("", 0.0, 1.0, _stops, _without_stops, "letting go of the sticks"),
}
TRAITS = {
    "delay": Trait("s", 0.004, 0.002, _delay, _sooner, "{:g} ms of delay", 1000),
    "strength": _of_robot("", 1.0, -0.025, "actuator.strength", "{:.3g}% motor strength", 100),
    "low friction": _of_robot("", 1.2, -0.1, "friction", "a floor friction as low as {:g}"),
    "high friction": _of_robot("", 0.5, 0.1, "friction", "a floor friction of {:g}"),
    "rolling friction": _of_robot("m", 0, 0.002, "rolling_friction", "{:g} m of rolling friction"),
    "joint friction": _of_robot("N m", 0.1, 0.2, "actuator.friction", "{:g} N m of joint friction"),
    "payload": _of_robot("kg", 0.0, 0.5, "payload", "a load of {:g} kg"),
    **OF_MOVES,
    SUPERVISOR: Trait(
        "",
        0.0,
        1.0,
        lambda walk: walk.config.controller is not Controller.POLICY,
        lambda walk, _: walk.but(controller="policy"),
        "the supervisor",
    ),
}


class Onset(NamedTuple):
    """The level of one trait at which the falls begin."""

    trait: str
    holds: float  # the hardest level at which they have ended
    begins: float  # the next one
    room: float  # the share of the trait's levels that hold
    walks: int
    falls: int  # in those, as they were
    falls_left: int  # at `holds`
    given: tuple[str, ...]  # other traits that had to be at their easiest as well

    @property
    def text(self) -> str:
        trait, others = TRAITS[self.trait], [_easiest_text(TRAITS[name]) for name in self.given]
        counts = f"{self.falls_left} of {self.walks} repeated walks fall, against {self.falls}"
        lead = f"No one thing decides. With {' and '.join(others)}, the" if others else "The"
        if not trait.wording.count("{"):
            return f"{lead} falls come with {trait.wording}. Without that, {counts}"
        begins, holds = trait.text(self.begins), trait.text(self.holds)
        return f"{lead} falls begin at {begins}. At {holds}, {counts}"


def _easiest_text(trait: Trait) -> str:
    valued = trait.wording.count("{")
    return trait.text(trait.easiest) if valued else f"no {trait.wording.removeprefix('the ')}"


class _Probe(NamedTuple):
    """Repeated walks, and how they are judged."""

    walks: list[Exercise]
    max_tilt: float
    in_stack: bool
    falls: int = 0  # of the walks before any trait was eased
    given: tuple[str, ...] = ()

    def eased(self, name: str, index: int = 0) -> "_Probe":
        trait = TRAITS[name]
        return self._replace(walks=[trait.eased(walk, trait.level(index)) for walk in self.walks])

    def fallen(self, name: str = "", index: int = 0) -> int:
        """How many fall, with this trait eased to that level."""
        walks = self.eased(name, index).walks if name else self.walks
        if self.in_stack:
            return sum(bool(Slammed.in_the_stack(each, self.max_tilt).failure) for each in walks)
        return sum(bool(trace.fault) for trace in walk_batch(walks, self.max_tilt))

    def onset(self, name: str, left: int) -> Onset:
        """Of a trait at whose easiest level only so many falls are `left`."""
        trait = TRAITS[name]
        holds, begins = 0, (levels := trait.hardest(self.walks))
        while begins - holds > 1:
            if (count := self.fallen(name, index := (holds + begins) // 2)) <= self.falls // _ENDED:
                holds, left = index, count
            else:
                begins = index
        counts = len(self.walks), self.falls, left
        room = holds / levels
        return Onset(name, trait.level(holds), trait.level(begins), room, *counts, self.given)


def what_decides(
    candidate: Candidate, falls: Sequence[Fall], max_tilt: float, workers: Workers, in_stack: bool
) -> list[Onset]:
    """The most telling first. It is empty if the falls do not come again, or nothing ends them.

    Falls that the batch does not show need `in_stack`, which has fewer walks.
    """
    falls = [fall._replace(walk=_as_drawn(fall.walk)) for fall in falls]
    count, probe = _IN_THE_STACK if in_stack else BATCH, _Probe([], max_tilt, in_stack)
    while probe.falls < _ENOUGH and len(probe.walks) < (1 if in_stack else _MOST_BATCHES) * count:
        numbers = range(len(probe.walks), len(probe.walks) + count)
        walks = [slams.repeated_walk(candidate, falls[n % len(falls)], n, SECONDS) for n in numbers]
        (more,) = workers.in_order([probe._replace(walks=walks).fallen], "Repeating the falls")
        probe = probe._replace(walks=probe.walks + walks, falls=probe.falls + more)
    if probe.falls < _FEWEST:
        return []
    names = [name for name, trait in TRAITS.items() if trait.hardest(probe.walks) > 0]
    names, left = [name for name in names if in_stack or name != SUPERVISOR], probe.falls
    for _ in range(1 if in_stack else _TOGETHER):
        jobs = [partial(probe.fallen, name) for name in names]
        counts = dict(zip(names, workers.in_order(jobs, "Easing each trait"), strict=True))
        if ended := {name: n for name, n in counts.items() if n <= probe.falls // _ENDED}:
            searches = [partial(probe.onset, *each) for each in ended.items()]
            return _most_telling([*workers.in_order(searches, "Finding where the falls begin")])
        best, *names = sorted(names, key=counts.__getitem__)[: 1 + _RETRIED]
        if counts[best] > left / _HELPED or not names:
            break
        probe, left = probe.eased(best)._replace(given=(*probe.given, best)), counts[best]
    return []


def _most_telling(onsets: list[Onset]) -> list[Onset]:
    """Any fall needs some move, and a trait that must be at its very easiest says little."""
    onsets.sort(key=lambda each: (each.trait != SUPERVISOR, -each.room))
    moves = [each for each in onsets if each.trait in OF_MOVES]
    others = [each for each in onsets if each.trait not in OF_MOVES]
    return [*others[: _SHOWN - bool(moves)], *moves][:_SHOWN]


def _as_drawn(walk: Exercise) -> Exercise:
    """With every trait written out. Isaac Lab would take too long over so many walks."""
    return replace(walk, config=walk.config.as_drawn()).but(sim={"backend": Backend.MUJOCO})
