"""The hunt for a fall: slammed sticks on field robots, and tighter limits until none is found.

Each hunter walks robots of its own. Two thirds of its time go to random slams. The rest goes back
to the robots that tilted furthest, and repeats the moves that did it. After a fall, or a near one,
it goes a rung down the ladder of limits and starts afresh, with that case among those repeated.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.deploy.script import Step
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD
from surefoot.sim2real.preflight.candidate import Candidate, Walk
from surefoot.sim2real.preflight.slamming import repeats, slams
from surefoot.sim2real.preflight.suite import Suite
from surefoot.sim2real.preflight.verdicts import Check
from surefoot.sim2real.preflight.walking import mishap, simulate, spans
from surefoot.sim2real.run_config import WALK_BEGINS

NAME = "slammed sticks"
WALK = 20.0  # s on each robot
HUNTERS = 4  # at most. It is fixed, so that the result does not depend on the number of cores.
# Shares of the speeds and of the accelerations that were asked for.
LADDER = (1.0, 1.0), (0.8, 0.6), (0.6, 0.5), (0.45, 0.4), (0.3, 0.3)
_GENTLEST = 0.2, 0.4  # m/s^2 and rad/s^2, the least that a config may have
_MOVES = 3  # that lead up to a tilt
_WALKS_APART = 10_000  # between the seeds of two hunters


class Population(NamedTuple):
    """Field robots, but none beyond the policy's margins."""

    delay: float  # s at most, state and command together
    strength: float  # at least


class Slammed(NamedTuple):
    """One walk of a hunt."""

    walk: Walk
    tilt: float  # rad, the most
    time: float  # of that tilt, or of the failure
    failure: str  # empty if there was none

    @property
    def text(self) -> str:
        config = self.walk.config
        limits = f"{config.safety.max_speed:g} m/s and {config.safety.max_acceleration:g} m/s^2"
        return f"at {limits}, field robot {config.sim.seed}: {self.failure}"


class Hunt(NamedTuple):
    """What one hunter found, or all of them."""

    rung: int  # of `LADDER`, at which nothing fell; past its end if there is none
    random_seconds: float  # walked without a fall at that rung or above
    aimed_seconds: float
    robots: int
    tilt: float  # rad, the most in those walks
    fall: Slammed | None  # the one on the lowest rung, shortened

    @property
    def minutes_per_fall(self) -> float:
        """At least, with 95% confidence: no event in a time T puts the rate under 3 / T."""
        return self.random_seconds / 60 / 3

    @property
    def check(self) -> Check:
        if self.rung == len(LADDER):
            assert self.fall
            return Check(NAME, False, self.fall.text, self.fall.walk)
        detail = (
            f"no fall in {self.random_seconds / 60:.1f} minutes at random and "
            f"{self.aimed_seconds / 60:.1f} of the worst moves, on {self.robots} field robots, "
            f"tilting up to {self.tilt:.2f} rad. That supports under one fall in "
            f"{self.minutes_per_fall:.1f} minutes of such handling, at 95% confidence"
        )
        return Check(NAME, True, detail)


def hunters(suite: Suite) -> range:
    return range(min(math.ceil(_walks(suite) / 3), HUNTERS))


def on_rung(candidate: Candidate, rung: int) -> Candidate:
    """`candidate` under tighter limits."""
    if not rung:
        return candidate
    envelope, safety = candidate.envelope, candidate.config.safety
    (speed, rate), reach = LADDER[rung], np.maximum(envelope.high, -envelope.low)
    limits = {
        "max_speed": max(round(speed * reach[:2].max(), 2), 0.05),
        "max_yaw_rate": max(round(speed * reach[2], 2), 0.05),
        "max_acceleration": max(round(rate * safety.max_acceleration, 2), _GENTLEST[0]),
        "max_yaw_acceleration": max(round(rate * safety.max_yaw_acceleration, 2), _GENTLEST[1]),
    }
    return candidate._replace(config=candidate.config.overridden({"safety": limits}, NAME))


def hunt(hunter: int, population: Population, candidate: Candidate, suite: Suite) -> Hunt:
    count = math.ceil(_walks(suite) / len(hunters(suite)))
    first_seed = (candidate.config.sim.seed * HUNTERS + hunter) * _WALKS_APART
    seeds, fall = (seed % 2**32 for seed in itertools.count(first_seed)), None
    for rung in range(len(LADDER)):
        walked: list[Slammed] = []
        limited = on_rung(candidate, rung)
        for each in _walks_on_a_rung(limited, population, suite, seeds, count, fall):
            if each.failure:
                fall = each
                break
            walked.append(each)
        else:
            seconds = {True: 0.0, False: 0.0}
            for each in walked:
                seconds[each.walk.name == NAME] += each.walk.script.duration
            robots = len({each.walk.config.sim.seed for each in walked})
            steepest = max(each.tilt for each in walked)
            shown = fall and _shortened(candidate, suite, fall)
            return Hunt(rung, seconds[True], seconds[False], robots, steepest, shown)
    return Hunt(len(LADDER), 0.0, 0.0, 0, 0.0, fall and _shortened(candidate, suite, fall))


def together(hunts: Sequence[Hunt]) -> Hunt:
    lowest = max(hunts, key=lambda each: each.rung)
    return lowest._replace(
        random_seconds=sum(each.random_seconds for each in hunts),
        aimed_seconds=sum(each.aimed_seconds for each in hunts),
        robots=sum(each.robots for each in hunts),
        tilt=max(each.tilt for each in hunts),
    )


def random_walk(candidate: Candidate, population: Population, seed: int) -> Walk:
    """Random slams on the field robot of that seed."""
    envelope, safety = candidate.envelope, candidate.config.safety
    ramp = min(envelope.max_speed, envelope.high[0]) / safety.max_acceleration
    steps = slams(np.random.default_rng([seed, 7]), envelope, ramp, WALK)
    return on_field_robot(NAME, candidate, population, seed, steps)


def slam(candidate: Candidate, suite: Suite, walk: Walk) -> Slammed:
    trial = simulate(candidate.policy, walk, whole=False, wire=False)
    times = trial.truth["time"]
    tilts = tilt(trial.truth["quaternion"]) * (times > WALK_BEGINS)  # no limit eases a stand-up
    time, failure = mishap(trial, walk) or (float(times[tilts.argmax()]), "")
    if not failure and tilts.max() > suite.hunt.tilt:
        failure = f"tilted to {tilts.max():.2f} rad, {time - WALK_BEGINS:.1f} s into the walk"
    return Slammed(walk, float(tilts.max()), time, failure)


def _walks(suite: Suite) -> int:
    return math.ceil(60 * suite.hunt.minutes / WALK)


def _walks_on_a_rung(
    candidate: Candidate,
    population: Population,
    suite: Suite,
    seeds: Iterator[int],
    count: int,
    fall: Slammed | None,
) -> Iterator[Slammed]:
    def again(lead: Slammed) -> Slammed:
        random, seed = np.random.default_rng([next(seeds), 8]), lead.walk.config.sim.seed
        steps = repeats(random, _steps_before(lead)[-_MOVES:], candidate.envelope, WALK)
        return slam(
            candidate, suite, on_field_robot("repeated moves", candidate, population, seed, steps)
        )

    if fall:  # first, since it is the likeliest to fail
        yield again(fall)
    walked = []
    for _ in range(count - count // 3):
        walked.append(slam(candidate, suite, random_walk(candidate, population, next(seeds))))
        yield walked[-1]
    yield from map(again, sorted(walked, key=lambda each: -each.tilt)[: count // 3])


def on_field_robot(
    name: str, candidate: Candidate, population: Population, seed: int, steps: Sequence[Step]
) -> Walk:
    config = candidate.world({"sim": {"variation": "field", "seed": seed}})
    robot = config.virtual_robot()
    assert robot.actuator.strength
    within: dict[str, object] = {
        "strength": np.maximum(robot.actuator.strength, population.strength).tolist()
    }
    if robot.actuator.delay + robot.sensors.delay > population.delay + PERIOD / 2:
        within["delay"] = population.delay  # which is then the whole delay
    config = config.overridden({"sim": {"actuator": within}}, name)
    return Walk(name, config, {f"move {n}": step for n, step in enumerate(steps, 1)})


def _steps_before(slammed: Slammed) -> list[Step]:
    walk = slammed.walk
    begun = [walk.steps[name] for name, (start, _) in spans(walk).items() if start < slammed.time]
    return begun or list(walk.steps.values())[:1]


def _shortened(candidate: Candidate, suite: Suite, fall: Slammed) -> Slammed:
    """The fewest last moves that fail again."""
    steps = dict(zip(fall.walk.steps, _steps_before(fall), strict=False))
    for count in sorted({min(count, len(steps)) for count in (2, 4, len(steps))}):
        walk = fall.walk._replace(steps=dict(list(steps.items())[-count:]))
        if (shorter := slam(candidate, suite, walk)).failure:
            return shorter
    return fall
