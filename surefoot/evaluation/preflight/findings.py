"""What was found in each simulator. The worse of each counts, and the differences are shown."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from surefoot.deploy.gate.suite import Limits
from surefoot.evaluation.preflight.checks import Check, Margin
from surefoot.evaluation.preflight.misreading import FirstTour
from surefoot.evaluation.preflight.tour import Tour, judge_tours

Found = FirstTour | Tour | Margin | Check

SPEEDS_APART = np.array([0.1, 0.1, 0.2])  # m/s, m/s and rad/s: a fifth of a usual full stick
LEVELS_APART = 1  # of a margin's search; another seed moves it as far


@dataclass
class Findings:
    """In the order of the jobs that made them."""

    limits: Limits
    found: list[Found] = field(default_factory=list)

    @property
    def first_tour(self) -> FirstTour | None:
        return next((each for each in self.found if isinstance(each, FirstTour)), None)

    @property
    def tours(self) -> list[Tour]:
        first = [self.first_tour.tour] if self.first_tour else []
        return first + [each for each in self.found if isinstance(each, Tour)]

    @property
    def margins(self) -> list[Margin]:
        return [each for each in self.found if isinstance(each, Margin)]

    @property
    def checks(self) -> list[Check]:
        """Those that decide, and those that are only reported."""
        checks = []
        for each in self.found:
            if isinstance(each, FirstTour):
                checks += [*judge_tours(self.tours, self.limits), each.check]
            elif not isinstance(each, Tour):
                checks.append(each if isinstance(each, Check) else each.check)
        return checks


class Disagreement(NamedTuple):
    """One thing on which the simulators differ."""

    name: str
    details: dict[str, str]  # by simulator


def worst_margins(findings: Mapping[str, Findings]) -> list[Margin]:
    worst = []
    for margins in _margins_by_name(findings).values():
        simulator = min(margins, key=lambda each: margins[each].rank)
        alike = len({margin.rank for margin in margins.values()}) == 1
        check = margins[simulator].check
        worst.append(margins[simulator]._replace(check=check if alike else _in(simulator, check)))
    return worst


def worst_checks(findings: Mapping[str, Findings]) -> list[Check]:
    """Where a check's detail is not the same in all, it names its simulator."""
    of_margins = {margin.check.name: margin.check for margin in worst_margins(findings)}
    worst = []
    for (name, _), checks in _checks_by_name(findings).items():
        simulator = max(checks, key=lambda each: _severity(checks[each]))
        alike = [check.detail for check in checks.values()] == [checks[simulator].detail] * len(
            findings
        )
        if checks[simulator] in [margin.check for margin in findings[simulator].margins]:
            worst.append(of_margins[name])
        else:
            worst.append(checks[simulator] if alike else _in(simulator, checks[simulator]))
    return worst


def disagreements(findings: Mapping[str, Findings]) -> Iterator[Disagreement]:
    """Checks that pass in only one, and margins or speeds that lie far apart."""
    apart = {
        f"{name} margin"
        for name, margins in _margins_by_name(findings).items()
        if np.ptp([margin.rank for margin in margins.values()]) > LEVELS_APART
    }
    for tours in zip(*(each.tours for each in findings.values()), strict=False):
        for step in set.intersection(*(set(tour.speeds) for tour in tours)):
            if (np.ptp([tour.speeds[step] for tour in tours], axis=0) > SPEEDS_APART).any():
                apart.add(step)
    for (name, _), checks in _checks_by_name(findings).items():
        if name in apart or len({check.passed for check in checks.values()}) > 1:
            yield Disagreement(name, {each: check.detail for each, check in checks.items()})


def _margins_by_name(findings: Mapping[str, Findings]) -> dict[str, dict[str, Margin]]:
    margins: dict[str, dict[str, Margin]] = {}
    for simulator, each in findings.items():
        for margin in each.margins:
            margins.setdefault(margin.name, {})[simulator] = margin
    return margins


def _checks_by_name(findings: Mapping[str, Findings]) -> dict[tuple[str, int], dict[str, Check]]:
    """The number tells apart a suite's condition and a built-in check of the same name."""
    checks: dict[tuple[str, int], dict[str, Check]] = {}
    for simulator, each in findings.items():
        names: list[str] = []
        for check in each.checks:
            checks.setdefault((check.name, names.count(check.name)), {})[simulator] = check
            names.append(check.name)
    return checks


def _severity(check: Check) -> int:
    """A pass, a passing remark, a failed remark, a refusal."""
    return (not check.required) if check.passed else 2 + check.required


def _in(simulator: str, check: Check) -> Check:
    return check._replace(detail=f"in {simulator}, {check.detail}")
