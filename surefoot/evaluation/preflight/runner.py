"""Running a suite: first the tours, drills and margins, and then the hunt within those margins."""

import os
from collections.abc import Callable, Sequence
from functools import partial

from surefoot.evaluation.preflight import hunt
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.drill import run_drill
from surefoot.evaluation.preflight.examination import Examination
from surefoot.evaluation.preflight.findings import Finding, Findings
from surefoot.evaluation.preflight.margins import find_margin, try_condition
from surefoot.evaluation.preflight.misreading import FirstTour, take_first_tour
from surefoot.evaluation.preflight.pair import try_pair
from surefoot.evaluation.preflight.static_checks import static_checks
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.tour import take_tour
from surefoot.evaluation.preflight.verdicts import Check, refuses
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.sim2real.sim_config import Backend
from surefoot.workers import Workers, cores

_ISAAC_MEMORY = 3 * 2**30  # bytes for each worker, twice what it and its Isaac Lab take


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
    too_fast = candidate.envelope.max_speed > HARDWARE_SPEED_CAP and first and not first.slip
    if too_fast and (failures := examination.failures) and failures[0].walk:
        config = candidate.config.overridden({"safety": {"max_speed": HARDWARE_SPEED_CAP}}, "")
        examination = walk_politely(candidate._replace(config=config))
        examination.lowered_for = failures[0]
    if not examination.failures and suite.hunt.minutes:
        add_hunt(examination, workers)
    return examination


def add_hunt(examination: Examination, workers: Workers) -> None:
    candidate, suite, simulators = examination.candidate, examination.suite, [*examination.findings]
    found = hunt.hunt(candidate, suite, examination.population, workers, simulators)
    examination.hunted = found
    if found.fall and found.check.passed:
        examination.candidate = hunt.on_rung(candidate, found.rung)
        examination.lowered_for = Check(hunt.NAME, False, found.fall_text, found.fall.walk)


def _walk(candidate: Candidate, suite: Suite, workers: Workers, fail_fast: bool) -> Findings:
    findings = Findings(suite.limits, [*static_checks(candidate, suite)])
    if fail_fast and refuses(findings.checks):
        return findings
    tasks: list[Callable[[Candidate, Suite], Finding]] = [
        take_first_tour,
        *(partial(take_tour, walk) for walk in candidate.tours()[1:]),
        run_drill,
        try_pair,
        *(partial(find_margin, name) for name, search in suite.margins if search),
        *(partial(try_condition, name) for name in candidate.conditions(suite)),
    ]
    jobs = [partial(task, candidate, suite) for task in tasks]
    for finding in workers.in_order(jobs, f"Pre-flight in {candidate.config.sim.backend.value}"):
        findings.found.append(finding)
        # If the bare policy fails on a quiet floor, every later failure would only follow from it.
        if (fail_fast or isinstance(finding, FirstTour)) and refuses(findings.checks):
            break
    return findings
