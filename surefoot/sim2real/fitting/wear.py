"""Joints that differ from a healthy robot's, and joints that have changed between logs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import SHORT_NAMES
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.twin import DEVIATIONS, Twin
from surefoot.sim2real.robot.variation import JOINT_FRICTION, STRENGTH_SPREAD

_WEAKER = 2 * STRENGTH_SPREAD  # than the others, by more than healthy joints differ
_STICKIEST = 0.25  # N m s/rad; real joints have been fitted at up to 0.15
# A change must pass this many deviations, since every joint and every day is tried.
_SURE = 4.0
_LEAST_CHANGE = {"strength": 0.05, "friction": 0.15}
# What a degree Celsius may explain, as a share. A neodymium magnet loses 0.12% of its flux. The
# figure for grease is plausible, and not measured.
_BY_HEAT = {"strength": 0.0012, "friction": 0.01}


class Complaint(NamedTuple):
    """What is wrong with a joint, or has changed in it."""

    joint: str
    kind: str  # weak or binding; for a change, weaker, stronger, stiffer or looser
    text: str
    since: int = 0  # the first of the logs that show a change


def relative_strength(twin: Twin) -> tuple[Array, Array]:
    """Each joint's less that of the middle two of its kind, and the variance of that.

    The error that all hips, thighs or calves share cancels.
    """
    strength = twin.estimate.values[p.STRENGTH]
    middle = np.isin(np.argsort(np.argsort(strength.reshape(4, 3), axis=0), axis=0), [1, 2])
    against = np.eye(12) - np.tile(np.eye(3), (4, 4)) * middle.ravel() / 2
    covariance = against @ twin.estimate.covariance[p.STRENGTH, p.STRENGTH] @ against.T
    return against @ strength, np.diag(covariance)


def complaints(twin: Twin) -> Iterator[Complaint]:
    """Only what the whole interval shows."""
    behind, variance = relative_strength(twin)
    joints = zip(twin.of("strength"), twin.of("friction"), twin.of("damping"), strict=True)
    for index, (strength, friction, damping) in enumerate(joints):
        joint, healthy = strength.part, JOINT_FRICTION[1][index]
        if behind[index] + DEVIATIONS * np.sqrt(variance[index]) < -_WEAKER:
            others = strength.value - behind[index]
            text = f"it gives {strength.value:.0%} of its torque, and the other legs' {others:.0%}"
            yield Complaint(joint, "weak", f"{joint} is weak: {text}.")
        if friction.low > healthy:
            text = (
                f"its friction is {friction.value:.2f} N m, and a healthy one's at most {healthy}"
            )
            yield Complaint(joint, "binding", f"{joint} binds: {text}.")
        elif damping.low > _STICKIEST + np.median(twin.estimate.values[p.DAMPING]):
            text = f"its damping is {damping.value:.2f} N m s/rad, far above the others'"
            yield Complaint(joint, "binding", f"{joint} binds: {text}.")


def changes(twins: Sequence[Twin]) -> Iterator[Complaint]:
    """Of logs in the order of their dates. Strength is judged against the other joints'."""
    relative = np.array([relative_strength(twin) for twin in twins])
    friction = [(v[p.FRICTION], np.diag(c)[p.FRICTION]) for v, c in (t.estimate for t in twins)]
    heat = np.nan_to_num([twin.heat for twin in twins])
    measures = {
        "strength": (relative, "weaker", "stronger", ""),
        "friction": (np.array(friction), "looser", "stiffer", " N m"),
    }
    for name, (series, less, more, unit) in measures.items():
        for index, joint in enumerate(SHORT_NAMES):
            values, variances = series[:, :, index].T
            level = np.array([twin.of(name)[index].value for twin in twins])
            by_heat = _BY_HEAT[name] * level.mean() * heat[:, index]
            if since := _step(values, variances, by_heat, _LEAST_CHANGE[name]):
                before, after = _means(level, 1 / variances, since)
                kind = more if np.subtract(*_means(values, 1 / variances, since)) < 0 else less
                text = f"{joint} has become {kind}: its {name} was {before:.2f}{unit}"
                yield Complaint(joint, kind, f"{text}, and has since averaged {after:.2f}.", since)


def _means(values: Array, weights: Array, since: int) -> tuple[float, float]:
    parts = slice(since), slice(since, None)
    before, after = (float(np.average(values[part], weights=weights[part])) for part in parts)
    return before, after


def _step(values: Array, variances: Array, by_heat: Array, least: float) -> int:
    """Where the clearest step begins that neither chance nor heat explains, or 0."""
    weights, sureness = 1 / variances, {0: _SURE}
    for since in range(1, len(values)):
        step, heat = (abs(np.subtract(*_means(x, weights, since))) for x in (values, by_heat))
        if step - heat > least:
            variance = 1 / weights[:since].sum() + 1 / weights[since:].sum()
            sureness[since] = (step - heat) / np.sqrt(variance)
    return max(sureness, key=sureness.__getitem__)
