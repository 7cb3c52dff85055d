"""Running a suite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from surefoot.policy_export.plausibility import policy_warnings, probable_slips
from surefoot.sim2real.experiments.pool import run_jobs
from surefoot.sim2real.preflight.candidate import Candidate
from surefoot.sim2real.preflight.drill import run_drill
from surefoot.sim2real.preflight.margins import find_margin, try_condition
from surefoot.sim2real.preflight.pair import try_pair
from surefoot.sim2real.preflight.suite import Suite
from surefoot.sim2real.preflight.tour import Tour, take_tour
from surefoot.sim2real.preflight.tour_checks import judge_tours
from surefoot.sim2real.preflight.verdicts import Check, Margin

Finding = Tour | Margin | Check
Job = Callable[[Candidate, Suite], Finding]


@dataclass
class Examination:
    candidate: Candidate
    suite: Suite
    findings: list[Finding] = field(default_factory=list)

    @property
    def tours(self) -> list[Tour]:
        return [each for each in self.findings if isinstance(each, Tour)]

    @property
    def margins(self) -> list[Margin]:
        return [each for each in self.findings if isinstance(each, Margin)]

    @property
    def checks(self) -> list[Check]:
        """Those that decide, and those that are only reported."""
        checks, tours = [], self.tours
        for each in self.findings:
            if not isinstance(each, Tour):
                checks.append(each.check if isinstance(each, Margin) else each)
            elif each is tours[0]:
                checks += judge_tours(tours, self.suite.limits)
        return checks

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.required and not check.passed]

    @property
    def delay_margin(self) -> float:
        return next((each.holds or 0.0 for each in self.margins if each.name == "delay"), 0.0)

    @property
    def warnings(self) -> list[str]:
        policy = self.candidate.policy
        slips = probable_slips(policy)
        return [warning for warning in policy_warnings(policy) if warning not in slips]


def examine(
    candidate: Candidate, suite: Suite, workers: int | None, fail_fast: bool
) -> Examination:
    """Everything but the real-time run. The result does not depend on this computer's speed."""
    static = _static_checks(candidate, suite)
    examination = Examination(candidate, suite, [*static])
    if fail_fast and examination.failures:
        return examination
    jobs = list(enumerate(_jobs(candidate, suite)))
    done: dict[int, Finding] = {}
    for (index, _), finding in run_jobs(
        partial(_work, candidate, suite), jobs, workers, "Pre-flight"
    ):
        done[index] = finding
        examination.findings = [*static, *(done[each] for each in sorted(done))]
        if fail_fast and examination.failures:
            break
    return examination


def _jobs(candidate: Candidate, suite: Suite) -> list[Job]:
    return [
        *(partial(take_tour, walk) for walk in candidate.tours()),
        run_drill,
        try_pair,
        *(partial(find_margin, name) for name, search in suite.margins if search),
        *(partial(try_condition, name) for name in candidate.conditions(suite)),
    ]


def _work(candidate: Candidate, suite: Suite, job: tuple[int, Job]) -> Finding:
    return job[1](candidate, suite)


def _static_checks(candidate: Candidate, suite: Suite) -> list[Check]:
    policy, limits = candidate.policy, suite.limits
    slips = " ".join(probable_slips(policy))
    sound = f"{policy.observation_size} observations; symmetric, with a standing pose"
    return [
        Check("description", not slips, slips or sound),
        _within("period", [policy.description.period], limits.period, "s"),
        _within("kp", policy.description.kp, limits.kp, "N m/rad"),
    ]


def _within(name: str, values: Sequence[float], limits: tuple[float, float], unit: str) -> Check:
    (low, high), least, most = limits, min(values), max(values)
    found = f"{least:g}" if least == most else f"{least:g} to {most:g}"
    passed = low <= least and most <= high
    advice = "" if passed else ". If it really was trained so, widen this limit in your own suite"
    return Check(name, passed, f"{found} {unit}; {low:g} to {high:g} passes{advice}")
