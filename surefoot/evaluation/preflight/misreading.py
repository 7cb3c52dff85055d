"""Whether a policy that walks badly is misread: does one of the usual slips make it walk well?"""

import math
from typing import NamedTuple

import numpy as np

from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.probe import probe, tracking_error
from surefoot.evaluation.preflight.slips import Slip, usual_slips
from surefoot.evaluation.preflight.static_checks import static_checks
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.tour import Tour, take_tour
from surefoot.evaluation.preflight.tour_checks import judge_tours
from surefoot.evaluation.preflight.untrained import looks_untrained
from surefoot.evaluation.preflight.verdicts import Check, refuses

NAME = "misread"
TOURED = 2  # slips, of those that the probe ranks first
# A loose walker is called misread only if a slip leaves this share of its tracking error, and
# nothing loose; or else the second share.
MENDED, TRANSFORMED = 0.85, 0.5


class FirstTour(NamedTuple):
    """The bare policy's tour, and the slip that explains what was wrong with it, if any."""

    tour: Tour
    slip: Slip | None = None
    tried: int = 0  # slips
    untrained: bool = False

    @property
    def check(self) -> Check:
        if self.slip:
            return Check(NAME, False, f"it walks better with {self.slip.remedy}", self.tour.walk)
        tried = f"none of {self.tried} usual slips explains its faults"
        return Check(NAME, True, tried if self.tried else "nothing suggests it")


def take_first_tour(candidate: Candidate, suite: Suite) -> FirstTour:
    tour, checks = _judged(candidate, suite)
    if all(check.passed for check in checks):
        return FirstTour(tour)
    if refuses(checks) and looks_untrained(candidate.policy):
        return FirstTour(tour, untrained=True)
    slips = usual_slips(candidate.policy)
    for slip in _likeliest(candidate, slips):
        mended = candidate.policy.described_as(slip.description).to_bytes()
        other, other_checks = _judged(candidate._replace(policy_file=mended), suite)
        if refuses(other_checks):
            continue
        share = MENDED if all(check.passed for check in other_checks) else TRANSFORMED
        if refuses(checks) or _error(other) <= share * _error(tour):
            return FirstTour(tour, slip, len(slips))
    return FirstTour(tour, None, len(slips))


def _judged(candidate: Candidate, suite: Suite) -> tuple[Tour, list[Check]]:
    tour = take_tour(candidate.tours()[0], candidate, suite)
    return tour, [*static_checks(candidate, suite), *judge_tours([tour], suite.limits)]


def _likeliest(candidate: Candidate, slips: list[Slip]) -> list[Slip]:
    best: list[tuple[float, int]] = []
    for index, slip in enumerate(slips):
        bar = best[-1][0] if len(best) == TOURED else math.inf
        score = probe(candidate.policy.described_as(slip.description), bar)
        if score < bar:
            best = sorted([*best, (score, index)])[:TOURED]
    return [slips[index] for _, index in best]


def _error(tour: Tour) -> float:
    wanted = {name: np.array([s.vx, s.vy, s.wz]) for name, s in tour.walk.steps.items()}
    return sum(tracking_error(wanted[name], got) for name, got in tour.speeds.items())
