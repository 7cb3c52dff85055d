"""The hunt for a fall: slammed sticks on field robots, and tighter limits until none is found.

Two thirds of a round go to random slams. The rest goes back to the robots that tilted furthest,
and repeats the moves that did it. After a fall the hunt goes a rung down the ladder of limits and
starts afresh. No earlier walk counts there, because some policies are less steady when slow.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.deploy.gate.suite import Condition, Suite
from surefoot.deploy.script import Step
from surefoot.evaluation import scenario
from surefoot.evaluation.preflight.candidate import Candidate, Exercise
from surefoot.evaluation.preflight.checks import Check, mishap
from surefoot.evaluation.preflight.conditions import attempt
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD
from surefoot.sim2real.robot.variation import DELAY_STEPS, STRENGTH
from surefoot.sim2real.rough_operator import repeats, slams
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.endings import is_down
from surefoot.workers import Workers

AT_RANDOM, REPEATED = "slammed sticks", "repeated moves"
WALK = 20.0  # s on each robot
_MOVES = 3  # that lead up to a tilt

NAME = AT_RANDOM
# Shares of the speed that was asked for, and of the yaw rate and both accelerations.
LADDER = (1.0, 1.0), (1.0, 0.6), (0.75, 0.5), (0.5, 0.4), (0.3, 0.3)
NEAR_FALL = 0.7  # of the tilt that counts as a fall
WARY_ROUNDS = 3  # in place of one, after a fall or a near one. Each further fall adds one.
_GENTLEST = 0.2, 0.4  # m/s^2 and rad/s^2, the least that a config may have
_ROBOTS_APART = 100_000  # between the robots of one `--seed` and of the next


class Population(NamedTuple):
    """Field robots, but none beyond the policy's margins."""

    delay: float  # s at most, state and command together
    strength: float  # at least

    @property
    def text(self) -> str:
        """Completes "field robots", if it leaves any out."""
        bounds = [f"up to {1000 * self.delay:g} ms of delay"] * (
            self.delay < round(PERIOD * DELAY_STEPS[1], 6)
        )
        bounds += [f"at least {self.strength:.0%} strength"] * (self.strength > STRENGTH[0])
        return f" with {' and '.join(bounds)}" if bounds else ""


class Slammed(NamedTuple):
    """A walk, and how it went."""

    walk: Exercise
    tilt: float  # rad, the most
    time: float  # of that tilt, or of the failure
    failure: str  # empty if there was none

    @property
    def text(self) -> str:
        safety, robot = self.walk.config.safety, self.walk.config.virtual_robot()
        limits = f"{safety.max_speed:g} m/s and {safety.max_acceleration:g} m/s^2"
        traits = (
            f"{1000 * (robot.actuator.delay + robot.sensors.delay):.0f} ms of delay, "
            f"{np.mean(robot.actuator.strength or 1):.0%} strength, friction {robot.friction:.1f}"
        )
        outcome = self.failure or f"stayed up, tilting to {self.tilt:.2f} rad"
        return f"at {limits}, on field robot {robot.seed} ({traits}): {outcome}"

    @property
    def moves(self) -> list[Step]:
        """Those that had begun by then."""
        steps = self.walk.steps
        begun = [steps[name] for name, (start, _) in self.walk.spans.items() if start < self.time]
        return begun or list(steps.values())[:1]


def random_walk(candidate: Candidate, population: Population, seed: int) -> Exercise:
    """Random slams on the field robot of that seed."""
    envelope, safety = candidate.envelope, candidate.config.safety
    ramp = min(envelope.max_speed, envelope.high[0]) / safety.max_acceleration
    steps = slams(np.random.default_rng([seed, 7]), envelope, ramp, WALK)
    return on_field_robot(AT_RANDOM, candidate, population, seed, steps)


def repeated_walk(
    candidate: Candidate, population: Population, seed: int, lead: Slammed
) -> Exercise:
    """The moves that tilted `lead`'s robot, on that robot, at phases drawn by `seed`."""
    steps = repeats(
        np.random.default_rng([seed, 8]), lead.moves[-_MOVES:], candidate.envelope, WALK
    )
    return on_field_robot(REPEATED, candidate, population, lead.walk.config.sim.seed, steps)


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
    walk = replace(walk.but(sim={"actuator": within}), wire=False)
    return walk.following({f"move {n}": step for n, step in enumerate(steps, 1)})


def slam(walk: Exercise, suite: Suite) -> Slammed:
    outcome = scenario.walk(walk)
    times, quaternions = outcome.trial.truth["time"], outcome.trial.truth["quaternion"]
    tilts = tilt(quaternions) * (times > WALK_BEGINS)  # no limit eases a stand-up
    time, failure = mishap(outcome) or (float(times[tilts.argmax()]), "")
    if not failure and is_down(tilts.max(), max_tilt=suite.hunt.tilt):
        failure = f"tilted to {tilts.max():.2f} rad, {time - WALK_BEGINS:.1f} s into the walk"
    return Slammed(walk, float(tilts.max()), time, failure)


def shortened(fall: Slammed, suite: Suite) -> Slammed:
    """The fewest last moves that fail again."""
    steps = dict(zip(fall.walk.steps, fall.moves, strict=False))
    for count in sorted({min(count, len(steps)) for count in (2, 4, len(steps))}):
        walk = fall.walk.following(dict(list(steps.items())[-count:]))
        if (shorter := slam(walk, suite)).failure:
            return shorter
    return fall


class Hunt(NamedTuple):
    """What a hunt found."""

    rung: int  # of `LADDER`, at which nothing fell, if `walked` holds any walks
    population: Population
    walked: list[Slammed]  # on that rung, in all simulators
    fall: Slammed | None  # the last one, shortened
    disputed: dict[str, str]  # how that walk went in each simulator, if it stayed up in one
    stalled: str = ""  # why the next rung was not tried

    @property
    def minutes(self) -> float:
        return sum(each.walk.script.duration for each in self.walked) / 60

    @property
    def random_minutes(self) -> float:
        return sum(each.walk.script.duration for each in self.walked if each.walk.name == NAME) / 60

    @property
    def robots(self) -> int:
        return len({each.walk.config.sim.seed for each in self.walked})

    @property
    def minutes_per_fall(self) -> float:
        """At least, with 95% confidence: exp(-T / minutes_per_fall) = 0.05 / the rungs tried."""
        return self.random_minutes / math.log(20 * (self.rung + 1))

    @property
    def fall_text(self) -> str:
        assert self.fall
        simulator = self.fall.walk.config.sim.backend.value
        return f"in {simulator}, " * bool(self.disputed) + self.fall.text

    @property
    def check(self) -> Check:
        if not self.walked:
            detail = self.fall_text + (self.stalled and f"; any slower, {self.stalled}")
            return Check(NAME, False, detail, self.fall.walk if self.fall else None)
        detail = (
            f"no fall in {self.random_minutes:.1f} minutes at random and "
            f"{self.minutes - self.random_minutes:.1f} of the worst moves, on {self.robots} field "
            f"robots{self.population.text}, tilting up to "
            f"{max(each.tilt for each in self.walked):.2f} rad. That supports under one fall in "
            f"{self.minutes_per_fall:.1f} minutes of such handling, at 95% confidence"
        )
        return Check(NAME, True, detail)


def on_rung(candidate: Candidate, rung: int) -> Candidate:
    """`candidate` under tighter limits."""
    if not rung:
        return candidate
    envelope, safety = candidate.envelope, candidate.config.safety
    (speed, rate), reach = LADDER[rung], np.maximum(envelope.high, -envelope.low)
    limits = {
        "max_speed": max(round(speed * reach[:2].max(), 2), 0.05),
        "max_yaw_rate": max(round(rate * reach[2], 2), 0.05),
        "max_acceleration": max(round(rate * safety.max_acceleration, 2), _GENTLEST[0]),
        "max_yaw_acceleration": max(round(rate * safety.max_yaw_acceleration, 2), _GENTLEST[1]),
    }
    return candidate._replace(config=candidate.config.overridden({"safety": limits}, NAME))


def hunt(
    candidate: Candidate,
    suite: Suite,
    population: Population,
    workers: Workers,
    simulators: Sequence[str],
) -> Hunt:
    """Each simulator gets the whole time, on robots of its own."""
    first_seed = candidate.config.sim.seed * _ROBOTS_APART
    seeds, falls = (seed % 2**32 for seed in itertools.count(first_seed)), list[Slammed]()
    stalled = ""
    for rung in range(len(LADDER)):
        limited, walked = on_rung(candidate, rung), list[Slammed]()
        hunters = [_Hunter(limited.within(name), suite, population, workers) for name in simulators]
        if rung and (stalled := hunters[0].stalls()):
            break
        fall = next(filter(None, (each.search(seeds, falls, walked) for each in hunters)), None)
        if not fall:
            break
        falls.append(fall)
        walked = []
    found = Hunt(len(falls), population, walked, None, {}, stalled)
    if falls:
        explain = partial(_explained, found, suite, falls[-1], simulators)
        (found,) = workers.in_order([explain], "Shortening the fall")
    return found


class _Hunter(NamedTuple):
    """The hunt on one rung, in one simulator."""

    candidate: Candidate
    suite: Suite
    population: Population
    workers: Workers

    def stalls(self) -> str:
        """Why it does not walk within these limits, if so. Standing still is no pass."""
        walk = self.candidate.walk(NAME, Condition(), self.suite.walk_seconds)
        job = partial(attempt, walk, self.suite)
        ((_, failure),) = self.workers.in_order([job], "Trying lower limits")
        return failure

    def search(
        self, seeds: Iterator[int], falls: Sequence[Slammed], walked: list[Slammed]
    ) -> Slammed | None:
        """The first new fall. Walks without one are added to `walked`."""
        count, own = math.ceil(60 * self.suite.hunt.minutes / WALK), list[Slammed]()
        at_random = partial(random_walk, self.candidate, self.population)
        again = partial(repeated_walk, self.candidate, self.population)
        for number in range(WARY_ROUNDS + len(falls[1:])):
            near = any(each.tilt > NEAR_FALL * self.suite.hunt.tilt for each in own)
            if number and not (falls or near):
                break
            walks = [again(next(seeds), fall) for fall in falls]  # first: they fail most often
            walks += [at_random(next(seeds)) for _ in range(count - count // 3)]
            if fall := self._first_fall(walks, own, "Slamming the sticks"):
                return fall
            steepest = sorted(own, key=lambda each: -each.tilt)[: count // 3]
            walks = [again(next(seeds), lead) for lead in steepest]
            if fall := self._first_fall(walks, own, "Repeating the worst moves"):
                return fall
        walked += own
        return None

    def _first_fall(
        self, walks: list[Exercise], clean: list[Slammed], label: str
    ) -> Slammed | None:
        config, envelope = self.candidate.config, self.candidate.envelope
        label += f" in {config.sim.backend.value}, at {envelope.max_speed:g} m/s"
        label += f" and {config.safety.max_acceleration:g} m/s^2"
        jobs = [partial(slam, walk, self.suite) for walk in walks]
        for each in self.workers.in_order(jobs, label):
            if each.failure:
                return each
            clean.append(each)
        return None


def _explained(found: Hunt, suite: Suite, fall: Slammed, simulators: Sequence[str]) -> Hunt:
    """With the fall shortened, and tried in the other simulators."""
    fall = shortened(fall, suite)
    outcomes = dict.fromkeys(simulators, fall)
    for name in set(simulators) - {fall.walk.config.sim.backend}:
        outcomes[name] = slam(fall.walk.but(sim={"backend": name}), suite)
    agreed = all(each.failure for each in outcomes.values())
    disputed = {} if agreed else {name: each.text for name, each in outcomes.items()}
    return found._replace(fall=fall, disputed=disputed)
