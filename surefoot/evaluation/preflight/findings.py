"""What the tours, drills and margins found in one simulator."""

from dataclasses import dataclass, field

from surefoot.evaluation.preflight.misreading import FirstTour
from surefoot.evaluation.preflight.suite import Limits
from surefoot.evaluation.preflight.tour import Tour
from surefoot.evaluation.preflight.tour_checks import judge_tours
from surefoot.evaluation.preflight.verdicts import Check, Margin

Finding = FirstTour | Tour | Margin | Check


@dataclass
class Findings:
    """In the order of the jobs that made them."""

    limits: Limits
    found: list[Finding] = field(default_factory=list)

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
