"""Running a suite, first the tours and margins and then the hunt, and the verdict that follows."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from surefoot.deploy.gate.passes import Verdict
from surefoot.deploy.gate.suite import Suite
from surefoot.evaluation.preflight import hunt
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.checks import Check, CheckKind, Margin, refuses, static_checks
from surefoot.evaluation.preflight.conditions import find_margin, run_drill, try_condition, try_pair
from surefoot.evaluation.preflight.findings import (
    Disagreement,
    Findings,
    Found,
    disagreements,
    worst_checks,
    worst_margins,
)
from surefoot.evaluation.preflight.hunt import Hunt
from surefoot.evaluation.preflight.misreading import FirstTour, take_first_tour
from surefoot.evaluation.preflight.slams import Population
from surefoot.evaluation.preflight.slowest import Slowest, slowest_speeds, slowest_text
from surefoot.evaluation.preflight.tour import Tour, stop_unheld, take_tour, tour_slowly
from surefoot.evaluation.preflight.traits import TRAITS
from surefoot.policy_export.plausibility import policy_warnings, probable_mistakes
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.sim2real.running import time_in_real_time
from surefoot.sim2real.sim_config import Backend
from surefoot.workers import Workers, cores

_ISAAC_MEMORY = 3 * 2**30  # bytes for each worker, twice what it and its Isaac Lab take


@dataclass
class Examination:
    """With several simulators, each check and margin is the worst of theirs."""

    candidate: Candidate  # under the limits that were found for it
    suite: Suite
    findings: dict[str, Findings]  # by simulator
    hunted: Hunt | None = None
    slowest: dict[str, Slowest | None] | None = None  # by the way in which it goes
    real_time: Check | None = None
    lowered_for: Check | None = None  # the failure that made those limits tighter than asked

    @property
    def verdict(self) -> Verdict:
        return "no-go" if self.failures else "limited" if self.lowered_for else "go"

    @property
    def first_tour(self) -> FirstTour | None:
        """One that names a mistake, if any does, or else the one that tried the most."""
        tours = [tour for each in self.findings.values() if (tour := each.first_tour)]
        return max(tours, key=lambda tour: (bool(tour.mistake), tour.tried), default=None)

    @property
    def doubtful(self) -> bool:
        """Whether the policy may be misread or untrained, and is not merely frail."""
        first, described = self.first_tour, static_checks(self.candidate, self.suite)
        return bool((first and first.doubt) or refuses(described))

    @property
    def tours(self) -> list[Tour]:
        several = len(self.findings) > 1
        return [
            tour._replace(walk=replace(tour.walk, name=tour.walk.name + f", {name}" * several))
            for name, each in self.findings.items()
            for tour in each.tours
        ]

    @property
    def margins(self) -> list[Margin]:
        return worst_margins(self.findings)

    @property
    def checks(self) -> list[Check]:
        """Those that decide, and those that are only reported."""
        slowest = self.slowest and Check("slowest", True, slowest_text(self.slowest), None, False)
        last = self.hunted and self.hunted.check, self.real_time, slowest
        return [*worst_checks(self.findings), *(each for each in last if isinstance(each, Check))]

    @property
    def failures(self) -> list[Check]:
        return refuses(self.checks)

    @property
    def disagreements(self) -> list[Disagreement]:
        found = list(disagreements(self.findings))
        if self.hunted and self.hunted.disputed:
            found.append(Disagreement(hunt.NAME, self.hunted.disputed))
        return found

    @property
    def delay_margin(self) -> float:
        return next((each.holds or 0.0 for each in self.margins if each.name == "delay"), 0.0)

    @property
    def population(self) -> Population:
        sim = self.candidate.config.sim
        weakest = next((each.holds or 1.0 for each in self.margins if each.name == "strength"), 0.0)
        return Population(
            round(sim.actuator.delay + sim.sensors.delay + self.delay_margin, 6),
            round(weakest * min(sim.actuator.strength or [1.0]), 3),
        )

    @property
    def traits_to_train(self) -> list[str]:
        """Those that decide its falls, and those of the margins that it lacks."""
        lacking = [each.name for each in self.margins if refuses([each.check])]
        names = ["low friction" if name == "friction" else name for name in lacking]
        onsets = self.hunted.onsets if self.hunted else ()
        if self.hunted and self.hunted.fall and not onsets:  # so any of them may
            names += TRAITS.keys() - {"payload"}
        return names + [name for each in onsets for name in (each.trait, *each.given)]

    @property
    def warnings(self) -> list[str]:
        policy = self.candidate.policy
        mistakes = probable_mistakes(policy)
        return [warning for warning in policy_warnings(policy) if warning not in mistakes]


def usual_workers(simulators: Sequence[str]) -> int:
    if Backend.ISAACLAB not in simulators:
        return cores()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(min(cores(), memory // _ISAAC_MEMORY), 1)


def examine(
    candidate: Candidate,
    suite: Suite,
    workers: Workers,
    fail_fast: bool = False,
    simulators: Sequence[str] = (),
) -> Examination:
    """Everything but the real-time run. The result depends on neither the computer nor `workers`.

    The policy must pass in each of `simulators`; without any, in its config's.
    """
    simulators = simulators or [candidate.config.sim.backend.value]

    def walk_politely(candidate: Candidate) -> Examination:
        examination = Examination(candidate, suite, {})
        for name in simulators:
            examination.findings[name] = _walk(candidate.within(name), suite, workers, fail_fast)
            if fail_fast and examination.failures:
                break
        return examination

    examination = walk_politely(candidate)
    first = examination.first_tour
    too_fast = candidate.envelope.max_speed > HARDWARE_SPEED_CAP and first and not first.mistake
    if too_fast and (failures := examination.failures) and failures[0].walk:
        config = candidate.config.overridden({"safety": {"max_speed": HARDWARE_SPEED_CAP}}, "")
        examination = walk_politely(candidate._replace(config=config))
        # What fails on a flat floor too says more than the user's scene does.
        examination.lowered_for = min(failures, key=lambda each: each.kind is CheckKind.OWN_SCENE)
    # A policy that is refused, but walks, is hunted too: that tells what to mend.
    walks = not (fail_fast and examination.failures) and not examination.doubtful
    if walks and suite.hunt.minutes:
        add_hunt(examination, workers)
        examination.slowest = slowest_speeds(examination.candidate, workers)
    return examination


def add_hunt(examination: Examination, workers: Workers) -> None:
    candidate, suite, simulators = examination.candidate, examination.suite, [*examination.findings]
    sound = not examination.failures
    population = examination.population if sound else Population()
    examination.hunted = found = hunt.hunt(candidate, suite, population, workers, simulators, sound)
    if found.fall and found.rung.passed:
        examination.candidate = hunt.on_rung(candidate, found.rung.number)
        examination.lowered_for = Check(hunt.NAME, False, found.fall_text, found.fall.walk)


def add_real_time(examination: Examination) -> None:
    """The e-stop drill on this computer's clock, judged against the delay margin."""
    candidate = examination.candidate.within(Backend.MUJOCO)
    passed, detail = time_in_real_time(candidate.policy, candidate.config, examination.delay_margin)
    walk = replace(candidate.drill(), name="real time", lockstep=False)
    examination.real_time = Check(walk.name, passed, detail, None if passed else walk)


def _walk(candidate: Candidate, suite: Suite, workers: Workers, fail_fast: bool) -> Findings:
    findings = Findings(suite.limits, [*static_checks(candidate, suite)])
    if fail_fast and refuses(findings.checks):
        return findings
    unheld = candidate.unheld_stop()
    jobs: list[Callable[[], Found]] = [
        partial(take_first_tour, candidate, suite),
        *(partial(take_tour, walk) for walk in candidate.tours()[1:]),
        partial(tour_slowly, candidate.slow_tour()),
        *([partial(stop_unheld, unheld, suite.limits)] if unheld else []),
        partial(run_drill, candidate.drill()),
        partial(try_pair, candidate, suite),
        *(partial(find_margin, name, candidate, suite) for name, each in suite.margins if each),
        *(partial(try_condition, name, candidate, suite) for name in candidate.conditions(suite)),
    ]
    for finding in workers.in_order(jobs, f"Pre-flight in {candidate.config.sim.backend.value}"):
        findings.found.append(finding)
        # If the bare policy fails on a quiet floor, every later failure would only follow from it.
        if (fail_fast or isinstance(finding, FirstTour)) and refuses(findings.checks):
            break
    return findings
