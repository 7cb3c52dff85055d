"""What can be judged from the description alone."""

from collections.abc import Sequence

from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.verdicts import Check
from surefoot.policy_export.plausibility import probable_slips


def static_checks(candidate: Candidate, suite: Suite) -> list[Check]:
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
