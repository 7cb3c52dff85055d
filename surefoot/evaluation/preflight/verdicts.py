"""What a pre-flight finds."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from surefoot.evaluation.preflight.candidate import Walk

Verdict = Literal["go", "limited", "no-go"]


class Check(NamedTuple):
    """One row of the result."""

    name: str
    passed: bool
    detail: str
    walk: Walk | None = None  # that shows the failure
    required: bool = True  # otherwise it is only reported


def refuses(checks: Iterable[Check]) -> list[Check]:
    """Those that make the verdict no-go."""
    return [check for check in checks if check.required and not check.passed]


class Margin(NamedTuple):
    """How far one thing can get worse, on every seed, before the policy stops walking."""

    name: str
    holds: float | None  # the hardest level at which the policy walked
    fails: float | None  # the next one; None past the end of the search
    check: Check
    rank: int  # how many of the search's levels it walked at
