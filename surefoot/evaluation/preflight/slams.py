"""Slammed sticks on a field robot: such a walk, and how it went in a batch or the whole stack."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from surefoot.deploy.script import Step
from surefoot.evaluation import scenario
from surefoot.evaluation.batches import Trace
from surefoot.evaluation.preflight.candidate import Candidate, Exercise
from surefoot.evaluation.preflight.checks import mishap
from surefoot.evaluation.rates import FallRate
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD
from surefoot.safety.faults import Fault
from surefoot.sim2real.robot.variation import DELAY_STEPS, STRENGTH
from surefoot.sim2real.rough_operator import repeats, slams
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.endings import is_down

AT_RANDOM, REPEATED = "slammed sticks", "repeated moves"
WALK = 20.0  # s on each robot, at least
_MOVES = 3  # that lead up to a tilt
_ROBOTS_APART = 1_000_000  # between the robots of one `--seed` and of the next


class Population(NamedTuple):
    """Field robots, but none beyond the policy's margins. By default, all of them."""

    delay: float = 1.0  # s at most, state and command together
    strength: float = 0.0  # at least

    @property
    def text(self) -> str:
        """Completes "field robots", if it leaves any out."""
        bounds = [f"up to {1000 * self.delay:g} ms of delay"] * (
            self.delay < round(PERIOD * DELAY_STEPS[1], 6)
        )
        bounds += [f"at least {self.strength:.0%} strength"] * (self.strength > STRENGTH[0])
        return f" with {' and '.join(bounds)}" if bounds else ""


class Slammed(NamedTuple):
    """How the walk of one robot went. A failure is a fall, a deep stumble or a safety stop."""

    seed: int
    seconds: float  # that it walked
    tilt: float  # rad, the most
    time: float  # s into the walk of that tilt, or of the failure
    failure: str  # empty if there was none
    scrapes: int
    sag: float = 0.0  # m by which the trunk sank at most, in a batch

    @classmethod
    def in_a_batch(cls, trace: Trace) -> Self:
        steepest, seed = int(trace.tilt.argmax()), trace.scenario.config.sim.seed
        time = trace.seconds if trace.fault else float(trace.time[steepest])
        what = "fell" if trace.fault is Fault.TILT else f"stopped because {trace.fault.explanation}"
        failure = f"in the batch it {what}, {time:.1f} s into the walk" if trace.fault else ""
        most, sag = float(trace.tilt[steepest]), trace.position[0, 2] - trace.position[:, 2].min()
        return cls(seed, trace.seconds, most, time, failure, trace.scrapes, float(sag))

    @classmethod
    def in_the_stack(cls, walk: Exercise, max_tilt: float) -> Self:
        outcome, seconds = scenario.walk(walk), walk.script.duration
        times = outcome.trial.truth["time"] - WALK_BEGINS
        tilts = tilt(outcome.trial.truth["quaternion"]) * (times > 0)  # no limit eases a stand-up
        time, failure = float(times[tilts.argmax()]), ""
        if ended := mishap(outcome, may_scrape=True):
            time, failure = ended[0] - WALK_BEGINS, ended[1]
        elif is_down(tilts.max(), max_tilt=max_tilt):
            failure = f"tilted to {tilts.max():.2f} rad, {time:.1f} s into the walk"
        seconds, scrapes = min(time, seconds) if failure else seconds, outcome.summary["scrape"]
        return cls(walk.config.sim.seed, seconds, float(tilts.max()), time, failure, int(scrapes))


class Fall(NamedTuple):
    """A walk that failed, or that is tried again because it did."""

    walk: Exercise
    slammed: Slammed

    @property
    def text(self) -> str:
        safety, robot = self.walk.config.safety, self.walk.config.virtual_robot()
        limits = f"{safety.max_speed:g} m/s and {safety.max_acceleration:g} m/s^2"
        traits = (
            f"{1000 * (robot.actuator.delay + robot.sensors.delay):.0f} ms of delay, "
            f"{np.mean(robot.actuator.strength or 1):.0%} strength, friction {robot.friction:.1f}"
        )
        outcome = self.slammed.failure or f"stayed up, tilting to {self.slammed.tilt:.2f} rad"
        return f"at {limits}, on field robot {robot.seed} ({traits}): {outcome}"

    @property
    def moves(self) -> list[Step]:
        """Those that had begun by then."""
        steps, time = self.walk.steps, WALK_BEGINS + self.slammed.time
        begun = [steps[name] for name, (start, _) in self.walk.spans.items() if start < time]
        return begun or list(steps.values())[:1]


def rate_of(walks: Collection[Slammed]) -> FallRate:
    seconds = sum(max(each.seconds, 1.0) for each in walks)  # one may fail before it walks
    return FallRate(sum(bool(each.failure) for each in walks), seconds / 3600)


def worst_first(walks: Sequence[Slammed]) -> list[int]:
    """Their seeds: those that failed, and then the steepest and the lowest by turns.

    A batch has no thighs or hips to snag, so there a robot that sinks may rise again.
    """
    steepest = sorted(walks, key=lambda each: -each.tilt)
    lowest = sorted(steepest, key=lambda each: -each.sag)
    ranked = [each for each in steepest if each.failure]
    ranked += chain.from_iterable(zip(steepest, lowest, strict=True))
    return list(dict.fromkeys(each.seed for each in ranked))


def robot_seeds(candidate: Candidate, first: int, count: int) -> list[int]:
    """Of field robots that belong to the config's seed."""
    start = candidate.config.sim.seed * _ROBOTS_APART + first
    return [seed % 2**32 for seed in range(start, start + count)]


def random_walk(candidate: Candidate, population: Population, seed: int) -> Exercise:
    """Random slams on the field robot of that seed."""
    envelope, safety = candidate.envelope, candidate.config.safety
    ramp = min(envelope.max_speed, envelope.high[0]) / safety.max_acceleration
    steps = slams(np.random.default_rng([seed, 7]), envelope, ramp, WALK)
    return on_field_robot(AT_RANDOM, candidate, population, seed, steps)


def repeated_walk(candidate: Candidate, fall: Fall, phases: int, seconds: float) -> Exercise:
    """The last moves before a fall, on its robot, again and again at phases drawn by `phases`."""
    random = np.random.default_rng([phases, 8])
    steps = repeats(random, fall.moves[-_MOVES:], candidate.envelope, seconds)
    return with_moves(replace(fall.walk, name=REPEATED), steps)


def on_field_robot(
    name: str, candidate: Candidate, population: Population, seed: int, steps: Sequence[Step]
) -> Exercise:
    walk = candidate.exercise(name, {"sim": {"variation": "field", "seed": seed}})
    robot = walk.config.virtual_robot()
    assert robot.actuator.strength
    within: dict[str, object] = {
        "strength": np.maximum(robot.actuator.strength, population.strength).tolist()
    }
    if robot.actuator.delay + robot.sensors.delay > population.delay + PERIOD / 2:
        within["delay"] = population.delay  # which is then the whole delay
    return with_moves(replace(walk.but(sim={"actuator": within}), wire=False), steps)


def with_moves(walk: Exercise, steps: Sequence[Step]) -> Exercise:
    return walk.following({f"move {n}": step for n, step in enumerate(steps, 1)})


def shortened(fall: Fall, max_tilt: float) -> Fall:
    """The fewest last moves that fail again in the whole stack."""
    moves = fall.moves
    for count in sorted({min(count, len(moves)) for count in (2, 4, len(moves))}):
        walk = with_moves(fall.walk, moves[-count:])
        if (slammed := Slammed.in_the_stack(walk, max_tilt)).failure:
            return Fall(walk, slammed)
    return fall
