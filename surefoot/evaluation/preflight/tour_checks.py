"""Judging the tours, each check by its worst. Loose tracking or posture is only a remark."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.script import Step
from surefoot.evaluation.preflight.suite import Limits
from surefoot.evaluation.preflight.tour import CHATTER_ABOVE, SATURATED, Tour
from surefoot.evaluation.preflight.verdicts import Check
from surefoot.policy_export.plausibility import FAR_FROM_TRAINING

LYING_HEIGHT = 0.15  # m; a folded robot's base is at 0.11
SLUGGISH = 0.5  # of a command
STANDSTILL = 0.15  # of a command: less ahead is no walk, and more against it is the wrong way
RUNAWAY = np.array([0.25, 0.25, 0.5])  # m/s, m/s and rad/s, when told to stand
NEVER_WALKS, WRONG_WAY, NEVER_STOPS = "it does not walk", "the wrong way", "it does not stop"
_REMARKS = {"sag", "lean", "tilt", "joint_stops"}  # tall policies walk with a knee at its stop
_AXES = (("vx", "m/s"), ("vy", "m/s"), ("wz", "rad/s"))
# By limit: the check's name, the style of a value, and what the value is.
_STATISTICS = {
    "sag": ("height", ".0%", "lower than the default pose"),
    "lean": ("lean", ".2f", "rad of steady lean"),
    "tilt": ("tilt", ".2f", "rad at most"),
    "torque": ("torque", ".0%", "of the motor's limit, RMS"),
    "saturation": ("saturation", ".1%", f"of the time over {SATURATED:.0%} of the motor's limit"),
    "joint_stops": ("joint stops", ".1%", "of the time against a stop"),
    "chatter": ("chatter", ".2f", f"rad/s RMS above {CHATTER_ABOVE:g} Hz"),
    "outliers": ("normaliser", ".1%", f"of ticks over {FAR_FROM_TRAINING:g} deviations out"),
    "bypassed": ("estimate and solver", ".1%", "of the time unhealthy"),
}


class Grade(IntEnum):
    GOOD = 0
    SLUGGISH = 1  # within the suite's limits, but nothing to call a pass
    LOOSE = 2  # outside them
    FAILED = 3


def judge_tours(tours: Sequence[Tour], limits: Limits) -> list[Check]:
    """Steps that a fall kept a tour from reaching are left out."""
    found: dict[str, list[tuple[Tour, Grade, str]]] = {}
    for tour in tours:
        for name, grade, detail in _steps(tour, limits):
            found.setdefault(name, []).append((tour, grade, detail))
    checks = []
    for name, results in found.items():
        worst = max(results, key=lambda result: result[1])
        passed, decides = worst[1] < Grade.LOOSE, worst[1] in (Grade.GOOD, Grade.FAILED)
        shown = results if passed else [worst]
        if not passed or len({detail for _, _, detail in shown}) > 1:
            detail = "; ".join(f"{tour.walk.name}: {detail}" for tour, _, detail in shown)
        else:
            detail = shown[0][2]
        checks.append(Check(name, passed, detail, None if passed else worst[0].walk, decides))
    return [*checks, *_statistics(tours, limits)]


def _steps(tour: Tour, limits: Limits) -> Iterator[tuple[str, Grade, str]]:
    for name, step in tour.walk.steps.items():
        if name not in tour.speeds:
            yield name, Grade.FAILED, tour.mishap
            return
        yield name, *_follows(step, tour.speeds[name], limits)
    down = not tour.mishap and tour.resting_height < LYING_HEIGHT
    detail = tour.mishap or f"came to rest {tour.resting_height:.2f} m up"
    yield "lie down", Grade.GOOD if down else Grade.FAILED, detail


def _follows(step: Step, speeds: Array, limits: Limits) -> tuple[Grade, str]:
    command = np.array([step.vx, step.vy, step.wz])
    stray = limits.drift if command.any() else limits.creep
    shares, grades = limits.speed, []
    ranges = shares.along, shares.sideways, shares.turning if step.vx else shares.on_the_spot
    for (axis, unit), wanted, got, (least, most), runaway in zip(
        _AXES, command, speeds, ranges, RUNAWAY, strict=True
    ):
        allowed = limits.veer if axis == "wz" else stray
        figure = f"{got:z.2f} of {wanted:.2f} {unit}"
        if not wanted:
            if abs(got) > runaway and not command.any():
                grades.append((Grade.FAILED, f"{axis} was {got:.2f} {unit}: {NEVER_STOPS}"))
            elif abs(got) > allowed:
                grades.append(
                    (Grade.LOOSE, f"{axis} was {got:.2f} {unit} unasked, over {allowed:g}")
                )
        elif (share := got / wanted) < -STANDSTILL:
            grades.append((Grade.FAILED, f"{axis} was {figure}: {WRONG_WAY}"))
        elif share < STANDSTILL and axis == "vx" and wanted > 0 and not step.wz:
            grades.append((Grade.FAILED, f"{axis} was {figure}: {NEVER_WALKS}"))
        elif not least <= share <= most:
            grades.append((Grade.LOOSE, f"{axis} was {figure}, outside {least:.0%} to {most:.0%}"))
        else:
            slow = share < SLUGGISH
            grades.append(
                (Grade.SLUGGISH, f"{figure} (sluggish)") if slow else (Grade.GOOD, figure)
            )
    grade, detail = max(grades, default=(Grade.GOOD, ""), key=lambda each: each[0])
    if grade < Grade.LOOSE:
        detail = ", ".join(figure for _, figure in grades) or f"{np.hypot(*speeds[:2]):.2f} m/s"
    return grade, detail


def _statistics(tours: Sequence[Tour], limits: Limits) -> Iterator[Check]:
    for key, (name, style, meaning) in _STATISTICS.items():
        if measured := [tour for tour in tours if key in tour.readings]:
            worst = max(measured, key=lambda tour: tour.readings[key].value)
            (value, where), limit = worst.readings[key], getattr(limits, key)
            passed = value <= limit
            places = ", ".join(filter(None, (where, "" if passed else worst.walk.name)))
            detail = f"{value:{style}} {meaning}{f' ({places})' if value and places else ''}"
            walk, decides = None if passed else worst.walk, passed or key not in _REMARKS
            yield Check(name, bool(passed), f"{detail}; limit {limit:{style}}", walk, bool(decides))
        elif key == "outliers" and any(tour.readings for tour in tours):
            yield Check(name, True, "not judged: the model holds no normaliser", required=False)
