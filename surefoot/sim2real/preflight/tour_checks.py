"""Judging the tours. A check passes only if it holds in every one of them."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.script import Step
from surefoot.policy_export.plausibility import FAR_FROM_TRAINING
from surefoot.sim2real.preflight.suite import Limits
from surefoot.sim2real.preflight.tour import CHATTER_ABOVE, SATURATED, Tour
from surefoot.sim2real.preflight.verdicts import Check

LYING_HEIGHT = 0.15  # m; a folded robot's base is at 0.11
SLUGGISH = 0.5  # of a command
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


def judge_tours(tours: Sequence[Tour], limits: Limits) -> list[Check]:
    """Steps that a fall kept a tour from reaching are left out."""
    found: dict[str, list[tuple[Tour, bool, str]]] = {}
    for tour in tours:
        for name, passed, detail in _steps(tour, limits):
            found.setdefault(name, []).append((tour, passed, detail))
    checks = []
    for name, results in found.items():
        failures = [result for result in results if not result[1]]
        shown = failures[:1] or results
        if failures or len({detail for _, _, detail in shown}) > 1:
            detail = "; ".join(f"{tour.walk.name}: {detail}" for tour, _, detail in shown)
        else:
            detail = shown[0][2]
        checks.append(Check(name, not failures, detail, failures[0][0].walk if failures else None))
    return [*checks, *_statistics(tours, limits)]


def _steps(tour: Tour, limits: Limits) -> Iterator[tuple[str, bool, str]]:
    for name, step in tour.walk.steps.items():
        if name not in tour.speeds:
            yield name, False, tour.mishap
            return
        yield name, *_follows(step, tour.speeds[name], limits)
    down = not tour.mishap and tour.resting_height < LYING_HEIGHT
    yield "lie down", down, tour.mishap or f"came to rest {tour.resting_height:.2f} m up"


def _follows(step: Step, speeds: Array, limits: Limits) -> tuple[bool, str]:
    command = np.array([step.vx, step.vy, step.wz])
    stray = limits.drift if command.any() else limits.creep
    shares, figures = limits.speed, []
    ranges = shares.along, shares.sideways, shares.turning if step.vx else shares.on_the_spot
    for (axis, unit), wanted, got, (least, most) in zip(
        _AXES, command, speeds, ranges, strict=True
    ):
        allowed = limits.veer if axis == "wz" else stray
        if wanted:
            figure = f"{got:z.2f} of {wanted:.2f} {unit}"
            if not least <= got / wanted <= most:
                return False, f"{axis} was {figure}; {least:.0%} to {most:.0%} passes"
            figures.append(figure + " (sluggish)" * bool(got / wanted < SLUGGISH))
        elif abs(got) > allowed:
            return False, f"{axis} was {got:.2f} {unit} unasked; the limit is {allowed:g}"
    return True, ", ".join(figures) or f"{np.hypot(*speeds[:2]):.2f} m/s"


def _statistics(tours: Sequence[Tour], limits: Limits) -> Iterator[Check]:
    for key, (name, style, meaning) in _STATISTICS.items():
        if measured := [tour for tour in tours if key in tour.readings]:
            worst = max(measured, key=lambda tour: tour.readings[key].value)
            (value, where), limit = worst.readings[key], getattr(limits, key)
            passed = value <= limit
            places = ", ".join(filter(None, (where, "" if passed else worst.walk.name)))
            detail = f"{value:{style}} {meaning}{f' ({places})' if value and places else ''}"
            yield Check(
                name, passed, f"{detail}; limit {limit:{style}}", None if passed else worst.walk
            )
        elif key == "outliers" and any(tour.readings for tour in tours):
            yield Check(name, True, "not judged: the model holds no normaliser", required=False)
