"""What a pre-flight finds."""

from typing import NamedTuple

from surefoot.sim2real.preflight.candidate import Walk


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str
    walk: Walk | None = None  # that shows the failure
    required: bool = True  # otherwise it is only reported


class Margin(NamedTuple):
    name: str
    holds: float | None  # the hardest level at which the policy walked
    fails: float | None  # the next one; None past the end of the search
    check: Check
