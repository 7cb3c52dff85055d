"""The hunt for falls: hours of slammed sticks on field robots, and tighter limits until few fall.

The hours are walked in batches. The robots that tilted or sank furthest there, and some at random,
then make the same moves through the whole stack. A walk that fails in either counts as a fall. With
too many, the hunt goes a rung down the ladder of limits and starts afresh. No earlier walk counts
there, because some policies are less steady when slow.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.deploy.gate.suite import Condition, Suite
from surefoot.evaluation.batches import walk_in_batches
from surefoot.evaluation.preflight import slams
from surefoot.evaluation.preflight.candidate import Candidate, Exercise
from surefoot.evaluation.preflight.checks import Check
from surefoot.evaluation.preflight.conditions import attempt
from surefoot.evaluation.preflight.slams import Fall, Population, Slammed, rate_of
from surefoot.evaluation.preflight.traits import Onset, what_decides
from surefoot.evaluation.rates import FallRate
from surefoot.workers import Workers

NAME = slams.AT_RANDOM
# Shares of the speed that was asked for, and of the yaw rate and both accelerations.
LADDER = (1.0, 1.0), (1.0, 0.6), (0.75, 0.5), (0.5, 0.4), (0.3, 0.3)
LENGTHS = 1, 3  # times the suite's hours: a close call is hunted for longer
PROMISING = 0.7  # of the rate that passes. Above it, a longer hunt would hardly pass either.
# Falls that only the whole stack may have, among the worst. It repeats few of the batch's walks,
# so a second such fall stands for many that nobody saw.
STRAY_FALLS = 1
_GENTLEST = 0.2, 0.4  # m/s^2 and rad/s^2, the least that a config may have
_ROBOTS_OF_A_RUNG = 200_000
_EXAMPLES = 6  # falls of the batch that are tried in the whole stack, for one to show


def risk_on(rung: int) -> float:
    """That a bound is wrong. Each chance to pass, on this rung and before, has a share of 5%."""
    return 0.05 / (len(LENGTHS) * (rung + 1))


@dataclass
class Rung:
    """The hunt within one set of limits."""

    number: int  # in `LADDER`
    candidate: Candidate
    population: Population
    batch: list[Slammed] = field(default_factory=list)
    stack: dict[tuple[str, int], Slammed] = field(default_factory=dict)  # by simulator and seed
    at_random: set[tuple[str, int]] = field(default_factory=set)  # the others there are the worst
    passed: bool = False
    misled: bool = False  # the whole stack fails where the batch gives no warning

    @property
    def rate(self) -> FallRate:
        fallen = {each.seed for each in (*self.batch, *self.stack.values()) if each.failure}
        return FallRate(len(fallen), sum(each.seconds for each in self.batch) / 3600)

    @property
    def stack_rate(self) -> FallRate:
        return rate_of(self.stack.values())

    def strays(self, simulator: str | None = None) -> int:
        """Walks that failed through the whole stack and not in the batch."""
        failed = {
            seed
            for (name, seed), each in self.stack.items()
            if each.failure and simulator in (None, name)
        }
        return len(failed - {each.seed for each in self.batch if each.failure})

    @property
    def counted(self) -> list[Slammed]:
        """The walks behind `stated`: the stack's random ones, if the batch missed a fall there."""
        in_stack = [each for key, each in self.stack.items() if key in self.at_random]
        return in_stack if self.misled and any(each.failure for each in in_stack) else self.batch

    @property
    def stated(self) -> FallRate:
        return self.rate if self.counted is self.batch else rate_of(self.counted)

    @property
    def upper(self) -> float:
        """Falls per hour, at most, with 95% confidence."""
        return self.stated.upper(risk_on(self.number))

    @property
    def scrapes(self) -> int:
        """Walks that went on after the trunk touched the ground."""
        return len({each.seed for each in (*self.batch, *self.stack.values()) if each.scrapes})

    @property
    def text(self) -> str:
        rate = self.stated
        where = " through the whole stack, unlike the batch" * (self.counted is not self.batch)
        if self.misled and not where:
            repeated = f"{len(self.stack)} walks"
            return f"{rate.text}, {self.strays()} of them in the {repeated} of the whole stack"
        return f"{rate.text}{where}, or {rate.per_hour:.3g} an hour" if rate.falls else rate.text

    def walk(self, seed: int, simulator: str | None = None) -> Exercise:
        walk = slams.random_walk(self.candidate, self.population, seed)
        return walk.but(sim={"backend": simulator})

    def falls(self, most: int) -> list[Fall]:
        """Those of the whole stack come first."""
        found: list[tuple[str | None, Slammed]] = [(key[0], s) for key, s in self.stack.items()]
        found += [(None, each) for each in self.batch if not self.misled]
        failed = [(simulator, each) for simulator, each in found if each.failure][:most]
        return [Fall(self.walk(each.seed, simulator), each) for simulator, each in failed]


class Hunt(NamedTuple):
    """What a hunt found."""

    rungs: list[Rung]  # all but the last have failed
    decides: bool  # otherwise the policy is refused already, and this is only reported
    stalled: str = ""  # why the next was not tried
    fall: Fall | None = None  # on the last rung that failed, shortened
    disputed: dict[str, str] | None = None  # how it went in each simulator, if it stayed up in one
    onsets: Sequence[Onset] = ()  # what decides the falls within the limits that were asked for

    @property
    def rung(self) -> Rung:
        """The one that passed, or else the first."""
        return self.rungs[-1] if self.rungs[-1].passed else self.rungs[0]

    @property
    def fall_text(self) -> str:
        assert self.fall
        failed = [each for each in self.rungs if not each.passed][-1]
        simulator = f"in {self.fall.walk.config.sim.backend.value}, " * bool(self.disputed)
        return f"{failed.text}; for one, {simulator}{self.fall.text}"

    @property
    def check(self) -> Check:
        if not (rung := self.rung).passed:
            detail = self.fall_text + (self.stalled and f"; any slower, {self.stalled}")
            return Check(NAME, False, detail, self.fall.walk if self.fall else None, self.decides)
        scrapes = f"{rung.scrapes or 'none'} scraped the ground and walked on"
        detail = (
            f"{rung.rate.text}, so under {rung.upper:.2f} an hour at 95% confidence. Of "
            f"{len(rung.batch)} field robots{rung.population.text}, {scrapes}. The whole stack "
            f"repeated {60 * rung.stack_rate.hours:.0f} minutes, mostly the worst"
        )
        return Check(NAME, True, detail, None, self.decides)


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
    decides: bool = True,
) -> Hunt:
    """The batch is MuJoCo's. Each of `simulators` gets the suite's minutes of the whole stack."""
    hunter, found = _Hunter(suite, workers, simulators), Hunt([], decides)
    for number in range(len(LADDER) if decides else 1):
        rung = Rung(number, on_rung(candidate, number).within(simulators[0]), population)
        if number and (stalled := hunter.stalls(rung.candidate)):
            found = found._replace(stalled=stalled)
            break
        found.rungs.append(rung)
        rung.passed = hunter.passes(rung)
        if rung.passed:
            break
    if not (failed := [each for each in found.rungs if not each.passed]):
        return found
    fall, disputed = hunter.example(failed[-1])
    first = failed[0]
    onsets = what_decides(first.candidate, first.falls(15), suite.hunt.tilt, workers, first.misled)
    return found._replace(fall=fall, disputed=disputed, onsets=onsets)


class _Hunter(NamedTuple):
    """What all rungs of a hunt share."""

    suite: Suite
    workers: Workers
    simulators: Sequence[str]

    def stalls(self, candidate: Candidate) -> str:
        """Why it does not walk within these limits, if so. Standing still is no pass."""
        walk = candidate.walk(NAME, Condition(), self.suite.walk_seconds)
        job = partial(attempt, walk, self.suite)
        ((_, failure),) = self.workers.in_order([job], "Trying lower limits")
        return failure

    def passes(self, rung: Rung) -> bool:
        allowed = self.suite.hunt.falls_per_hour
        # Never so short that a hunt without a fall could not show that rate.
        hours = max(self.suite.hunt.hours, FallRate(0, allowed).upper(risk_on(rung.number)))
        for length in LENGTHS:
            for batch in self._in_batches(rung, length * hours):
                rung.batch += batch
                if rung.rate.falls > PROMISING * allowed * length * hours:
                    return False
            if rung.upper < allowed:
                rung.misled = not all(self._confirms(rung, name) for name in self.simulators)
                if rung.misled or rung.upper < allowed:
                    return not rung.misled
            if self._hopeless(rung):
                break
        return False

    def _hopeless(self, rung: Rung) -> bool:
        allowed = self.suite.hunt.falls_per_hour
        return rung.rate.per_hour > PROMISING * allowed and rung.upper >= allowed

    def _in_batches(self, rung: Rung, hours: float) -> Iterator[list[Slammed]]:
        """The walks that bring the rung's to so many hours."""
        done, count = len(rung.batch), math.ceil(3600 * hours / slams.WALK)
        first = rung.number * _ROBOTS_OF_A_RUNG + done
        seeds = slams.robot_seeds(rung.candidate, first, count - done)
        make = partial(slams.random_walk, rung.candidate, rung.population)
        label = f"Slamming the sticks for {hours:.2g} hours, {_limits(rung)}"
        tilt = self.suite.hunt.tilt
        return walk_in_batches(make, seeds, Slammed.in_a_batch, self.workers, label, tilt)

    def _confirms(self, rung: Rung, simulator: str) -> bool:
        """Whether the whole stack fails only where the batch fell or came nearest to it."""
        count = math.ceil(60 * self.suite.hunt.minutes / slams.WALK)
        while True:  # another round follows one that finds a fall which the batch did not
            left = [each for each in rung.batch if (simulator, each.seed) not in rung.stack]
            worst = slams.worst_first(left)[: count - count // 3]
            others = [each.seed for each in left if each.seed not in worst][: count // 3]
            walks = [rung.walk(seed, simulator) for seed in worst + others]
            before = strays = rung.strays(simulator)
            for slammed in self._in_stack(walks, f"The worst in {simulator}, {_limits(rung)}"):
                rung.stack[simulator, slammed.seed] = slammed
                rung.at_random |= {(simulator, slammed.seed)} if slammed.seed in others else set()
                if rung.strays(simulator) > strays:
                    strays += 1
                    if slammed.seed in others or strays > STRAY_FALLS or self._hopeless(rung):
                        return False
            if strays == before:
                return True

    def _in_stack(self, walks: Sequence[Exercise], label: str) -> Iterator[Slammed]:
        jobs = [partial(Slammed.in_the_stack, walk, self.suite.hunt.tilt) for walk in walks]
        return self.workers.in_order(jobs, label)

    def example(self, rung: Rung) -> tuple[Fall, dict[str, str]]:
        """A short walk that fails in the whole stack, if one is found; and `Hunt.disputed`."""
        falls = rung.falls(_EXAMPLES)
        walks = [each.walk for each in falls]
        walks += [slams.repeated_walk(rung.candidate, each, 0, slams.WALK) for each in falls]
        tried = map(Fall, walks, self._in_stack(walks, "Repeating a fall"))
        if not (fall := next((each for each in tried if each.slammed.failure), None)):
            return falls[0], {}
        job = partial(_explained, fall, self.suite.hunt.tilt, self.simulators)
        (explained,) = self.workers.in_order([job], "Shortening the fall")
        return explained


def _limits(rung: Rung) -> str:
    speed, safety = rung.candidate.envelope.max_speed, rung.candidate.config.safety
    return f"at {speed:g} m/s and {safety.max_acceleration:g} m/s^2"


def _explained(
    fall: Fall, max_tilt: float, simulators: Sequence[str]
) -> tuple[Fall, dict[str, str]]:
    """The fall shortened, and tried in the other simulators."""
    fall = slams.shortened(fall, max_tilt)
    outcomes = dict.fromkeys(simulators, fall)
    for name in set(simulators) - {fall.walk.config.sim.backend}:
        walk = fall.walk.but(sim={"backend": name})
        outcomes[name] = Fall(walk, Slammed.in_the_stack(walk, max_tilt))
    agreed = all(each.slammed.failure for each in outcomes.values())
    return fall, {} if agreed else {name: each.text for name, each in outcomes.items()}
