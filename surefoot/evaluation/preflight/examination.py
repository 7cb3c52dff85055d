"""The whole of what a pre-flight found, and the verdict that follows."""

from dataclasses import dataclass

from surefoot.evaluation.preflight import hunt, simulators
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.findings import Findings
from surefoot.evaluation.preflight.hunt import Hunt
from surefoot.evaluation.preflight.misreading import FirstTour
from surefoot.evaluation.preflight.simulators import Disagreement
from surefoot.evaluation.preflight.slamming import Population
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.tour import Tour
from surefoot.evaluation.preflight.verdicts import Check, Margin, Verdict, refuses
from surefoot.policy_export.plausibility import policy_warnings, probable_slips


@dataclass
class Examination:
    """With several simulators, each check and margin is the worst of theirs."""

    candidate: Candidate  # under the limits that were found for it
    suite: Suite
    findings: dict[str, Findings]  # by simulator
    hunted: Hunt | None = None
    real_time: Check | None = None
    lowered_for: Check | None = None  # the failure that made those limits tighter than asked

    @property
    def verdict(self) -> Verdict:
        return "no-go" if self.failures else "limited" if self.lowered_for else "go"

    @property
    def simulators(self) -> str:
        return " and ".join(self.findings)

    @property
    def first_tour(self) -> FirstTour | None:
        """One that names a slip, if any does, or else the one that tried the most."""
        tours = [tour for each in self.findings.values() if (tour := each.first_tour)]
        return max(tours, key=lambda tour: (bool(tour.slip), tour.tried), default=None)

    @property
    def tours(self) -> list[Tour]:
        several = len(self.findings) > 1
        return [
            tour._replace(walk=tour.walk._replace(name=tour.walk.name + f", {name}" * several))
            for name, each in self.findings.items()
            for tour in each.tours
        ]

    @property
    def margins(self) -> list[Margin]:
        return simulators.worst_margins(self.findings)

    @property
    def checks(self) -> list[Check]:
        """Those that decide, and those that are only reported."""
        last = self.hunted and self.hunted.check, self.real_time
        return [*simulators.worst_checks(self.findings), *filter(None, last)]

    @property
    def failures(self) -> list[Check]:
        return refuses(self.checks)

    @property
    def disagreements(self) -> list[Disagreement]:
        found = list(simulators.disagreements(self.findings))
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
    def warnings(self) -> list[str]:
        policy = self.candidate.policy
        slips = probable_slips(policy)
        return [warning for warning in policy_warnings(policy) if warning not in slips]
