"""A row of pre-flight's result, and the measures of a walk that several checks share."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.gate.suite import Suite
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.evaluation.preflight.candidate import Candidate, Exercise
from surefoot.evaluation.scenario import Outcome
from surefoot.go2.joints import MAX_TORQUE
from surefoot.policy_export.plausibility import probable_mistakes
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import Mode
from surefoot.safety.motions import BLEND_TIME
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.endings import Ending
from surefoot.trials.summary import walks_of
from surefoot.trials.tables import Table


class CheckKind(Enum):
    """Marks the checks and failures that later steps treat in a way of their own."""

    NEVER_WALKS = "it does not walk"
    WRONG_WAY = "the wrong way"
    NEVER_STOPS = "it does not stop"
    OWN_SCENE = "on the user's own ground"
    CATCH = "with the catcher"


class Check(NamedTuple):
    """One row of the result."""

    name: str
    passed: bool
    detail: str
    walk: Exercise | None = None  # that shows the failure
    required: bool = True  # otherwise it is only reported
    kind: CheckKind | None = None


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


def static_checks(candidate: Candidate, suite: Suite) -> list[Check]:
    policy, limits = candidate.policy, suite.limits
    mistakes = " ".join(probable_mistakes(policy))
    sound = f"{policy.observation_size} observations; symmetric, with a standing pose"
    return [
        Check("description", not mistakes, mistakes or sound),
        _within("period", [policy.description.period], limits.period, "s"),
        _within("kp", policy.description.kp, limits.kp, "N m/rad"),
    ]


def _within(name: str, values: Sequence[float], limits: tuple[float, float], unit: str) -> Check:
    (low, high), least, most = limits, min(values), max(values)
    found = f"{least:g}" if least == most else f"{least:g} to {most:g}"
    passed = low <= least and most <= high
    advice = "" if passed else ". If it really was trained so, widen this limit in your own suite"
    return Check(name, passed, f"{found} {unit}; {low:g} to {high:g} passes{advice}")


def under_policy(outcome: Outcome, table: Table) -> Table:
    """The rows in which the policy alone drove the robot."""
    time, trial, end = table["time"], outcome.trial, _planned_end(outcome.scenario.plan)
    if math.isinf(end):
        end = walks_of(trial.guard)[-1, 1]
    rows: Table = table[(time - WALK_BEGINS > BLEND_TIME) & (time < end)]
    return rows


def _planned_end(plan: Script | Route | None) -> float:
    return WALK_BEGINS + plan.duration if isinstance(plan, Script) else math.inf


def motor_load(outcome: Outcome) -> Array:
    """(n, 12): torque as a share of each motor's limit."""
    torque = under_policy(outcome, outcome.trial.lowstate)["motor_state"]["tau_est"][:, :12]
    load: Array = np.abs(torque) / MAX_TORQUE
    return load


def bypassed_share(outcome: Outcome) -> float:
    return float((under_policy(outcome, outcome.trial.guard)["response"] >= Response.BYPASS).mean())


def column_rms(values: Array) -> Array:
    rms: Array = np.sqrt(np.square(values, dtype=float).mean(axis=0))
    return rms


def mishap(outcome: Outcome, may_scrape: bool = False) -> tuple[float, str] | None:
    """When a walk first went wrong, and a phrase that says how.

    Unless it `may_scrape`, a `finished` ending is not enough: the trunk must not touch the ground.
    """
    summary, guard, truth = outcome.summary, outcome.trial.guard, outcome.trial.truth
    events = []
    if outcome.ending is not Ending.FINISHED:
        stopped = summary["stop_time"]
        events.append((float(truth["time"][-1]) if stopped is None else stopped, _told(outcome)))
    walking = guard["time"][guard["mode"] == Mode.WALKING]
    # A blocked robot's touch is of the obstacle.
    if len(walking) and not may_scrape and outcome.ending is not Ending.BLOCKED:
        on_its_feet = (truth["time"] >= walking[0]) & (truth["time"] <= walking[-1])
        if len(grounded := truth["time"][truth["trunk_contact"] & on_its_feet]):
            hit = "the scene" if outcome.scenario.config.sim.scene else "the ground"
            events.append((float(grounded[0]), f"the trunk hit {hit}"))
    if not events:
        return None
    (time, what), plan = min(events), outcome.scenario.plan
    if not len(walking) or time <= WALK_BEGINS + 0.01:
        return min(time, WALK_BEGINS), f"{what}, before the walk"
    if time >= _planned_end(plan):
        return time, f"{what}, after the walk"
    return time, f"{what}, {time - WALK_BEGINS:.1f} s into the walk"


def _told(outcome: Outcome) -> str:
    if outcome.ending is Ending.BLOCKED:
        return "was blocked"
    if reason := outcome.summary["stop_reason"]:
        return f"stopped because {Fault[reason.upper()].explanation}"
    if outcome.ending is Ending.FELL:
        return "fell over"
    return "was stopped by an error" if outcome.trial.errors else "never got up to walk"
