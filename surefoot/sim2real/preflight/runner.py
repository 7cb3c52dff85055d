"""Running a suite: first the tours, drills and margins, and then the hunt within those margins."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from surefoot.policy_export.plausibility import policy_warnings, probable_slips
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.sim2real.experiments.pool import run_jobs
from surefoot.sim2real.preflight import hunt
from surefoot.sim2real.preflight.candidate import Candidate
from surefoot.sim2real.preflight.drill import run_drill
from surefoot.sim2real.preflight.hunt import Hunt, Population
from surefoot.sim2real.preflight.margins import find_margin, try_condition
from surefoot.sim2real.preflight.misreading import FirstTour, take_first_tour
from surefoot.sim2real.preflight.pair import try_pair
from surefoot.sim2real.preflight.static_checks import static_checks
from surefoot.sim2real.preflight.suite import Suite
from surefoot.sim2real.preflight.tour import Tour, take_tour
from surefoot.sim2real.preflight.tour_checks import judge_tours
from surefoot.sim2real.preflight.verdicts import Check, Margin, Verdict, refuses

Finding = FirstTour | Tour | Margin | Check | Hunt
Job = Callable[[Candidate, Suite], Finding]


@dataclass
class Examination:
    """A pre-flight's findings, in the order of its jobs."""

    candidate: Candidate  # under the limits that were found for it
    suite: Suite
    findings: list[Finding] = field(default_factory=list)
    lowered_for: Check | None = None  # the failure that made those limits tighter than asked

    @property
    def verdict(self) -> Verdict:
        return "no-go" if self.failures else "limited" if self.lowered_for else "go"

    @property
    def first_tour(self) -> FirstTour | None:
        return next((each for each in self.findings if isinstance(each, FirstTour)), None)

    @property
    def tours(self) -> list[Tour]:
        first = [self.first_tour.tour] if self.first_tour else []
        return first + [each for each in self.findings if isinstance(each, Tour)]

    @property
    def margins(self) -> list[Margin]:
        return [each for each in self.findings if isinstance(each, Margin)]

    @property
    def hunted(self) -> Hunt | None:
        return next((each for each in self.findings if isinstance(each, Hunt)), None)

    @property
    def checks(self) -> list[Check]:
        """Those that decide, and those that are only reported."""
        checks = []
        for each in self.findings:
            if isinstance(each, FirstTour):
                checks += [*judge_tours(self.tours, self.suite.limits), each.check]
            elif not isinstance(each, Tour):
                checks.append(each if isinstance(each, Check) else each.check)
        return checks

    @property
    def failures(self) -> list[Check]:
        return refuses(self.checks)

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
    def warnings(self) -> list[str]:
        policy = self.candidate.policy
        slips = probable_slips(policy)
        return [warning for warning in policy_warnings(policy) if warning not in slips]


def examine(
    candidate: Candidate, suite: Suite, workers: int | None, fail_fast: bool
) -> Examination:
    """Everything but the real-time run. The result does not depend on this computer's speed."""
    examination = _walk_politely(candidate, suite, workers, fail_fast)
    first = examination.first_tour
    too_fast = candidate.envelope.max_speed > HARDWARE_SPEED_CAP and first and not first.slip
    if too_fast and (failures := examination.failures) and failures[0].walk:
        config = candidate.config.overridden({"safety": {"max_speed": HARDWARE_SPEED_CAP}}, "")
        examination = _walk_politely(candidate._replace(config=config), suite, workers, fail_fast)
        examination.lowered_for = failures[0]
    if not examination.failures and suite.hunt.minutes:
        _hunt(examination, workers)
    return examination


def _walk_politely(
    candidate: Candidate, suite: Suite, workers: int | None, fail_fast: bool
) -> Examination:
    static = static_checks(candidate, suite)
    examination = Examination(candidate, suite, [*static])
    if fail_fast and examination.failures:
        return examination
    jobs: list[Job] = [
        take_first_tour,
        *(partial(take_tour, walk) for walk in candidate.tours()[1:]),
        run_drill,
        try_pair,
        *(partial(find_margin, name) for name, search in suite.margins if search),
        *(partial(try_condition, name) for name in candidate.conditions(suite)),
    ]
    for finding in _in_order(jobs, candidate, suite, workers, "Pre-flight"):
        examination.findings.append(finding)
        # If the bare policy fails on a quiet floor, every later failure would only follow from it.
        if (fail_fast or isinstance(finding, FirstTour)) and examination.failures:
            break
    return examination


def _hunt(examination: Examination, workers: int | None) -> None:
    candidate, suite = examination.candidate, examination.suite
    jobs = [partial(hunt.hunt, each, examination.population) for each in hunt.hunters(suite)]
    hunts = _in_order(jobs, candidate, suite, workers, "Hunting for a fall")
    found = hunt.together([each for each in hunts if isinstance(each, Hunt)])
    examination.findings.append(found)
    if found.fall and found.check.passed:
        examination.candidate = hunt.on_rung(candidate, found.rung)
        examination.lowered_for = Check(hunt.NAME, False, found.fall.text, found.fall.walk)


def _in_order(
    jobs: Sequence[Job], candidate: Candidate, suite: Suite, workers: int | None, label: str
) -> Iterator[Finding]:
    done: dict[int, Finding] = {}
    due, work = 0, partial(_work, candidate, suite)
    for (index, _), finding in run_jobs(work, list(enumerate(jobs)), workers, label):
        done[index] = finding
        while due in done:
            yield done.pop(due)
            due += 1


def _work(candidate: Candidate, suite: Suite, job: tuple[int, Job]) -> Finding:
    return job[1](candidate, suite)
