"""The tour: full stick in every direction, measured and then judged.

Each check is judged by its worst tour. Loose tracking or posture is only a remark.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfiltfilt

from surefoot.arrays import Array
from surefoot.deploy.gate.suite import Limits
from surefoot.deploy.script import Step
from surefoot.evaluation import scenario
from surefoot.evaluation.preflight.candidate import UNHELD, Exercise
from surefoot.evaluation.preflight.checks import (
    Check,
    CheckKind,
    bypassed_share,
    column_rms,
    mishap,
    motor_load,
    under_policy,
)
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LOWER, SHORT_NAMES, UPPER
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import roll_pitch_yaw, tilt
from surefoot.go2.state import PERIOD
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.plausibility import FAR_FROM_TRAINING
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.metrics import moving_mean
from surefoot.trials.trial import Trial

SATURATED = 0.9  # of a motor's torque limit
AT_THE_STOP = 0.02  # rad from the end of a joint's range
CHATTER_ABOVE = 12.0  # Hz; a trot's stride and its first harmonics lie below
_TRACE_STEP = 5  # truth samples between the points of a plot

Mask = NDArray[np.bool_]

LYING_HEIGHT = 0.15  # m; a folded robot's base is at 0.11
SLUGGISH = 0.5  # of a command
STANDSTILL = 0.15  # of a command: less ahead is no walk, and more against it is the wrong way
RUNAWAY = np.array([0.25, 0.25, 0.5])  # m/s, m/s and rad/s, when told to stand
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


class Reading(NamedTuple):
    value: float
    where: str = ""  # the joint, input or step that has it


class Tour(NamedTuple):
    walk: Exercise
    speeds: dict[str, Array]  # mean vx, vy and wz of each step that was completed
    mishap: str  # what cut the tour short, if anything did
    resting_height: float  # m, of the base at the end
    readings: dict[str, Reading]  # by their names in `Limits`; none after a mishap
    trace: Array  # (n, 4): s into the walk, then vx, vy and wz without the stride's ripple
    torques: Array  # (2, 12): RMS and peak, as shares of each motor's limit


def take_tour(walk: Exercise) -> Tour:
    outcome = scenario.walk(walk)
    trial, velocity = outcome.trial, outcome.velocity
    (ended, problem), time = mishap(outcome) or (np.inf, ""), trial.truth["time"]
    scored = {
        name: (time > start) & (time < end)
        for name, (start, end) in walk.judged.items()
        if end < ended
    }
    speeds = {name: velocity[during].mean(axis=0) for name, during in scored.items()}
    smooth = [moving_mean(time, axis) for axis in velocity.T]
    trace = np.column_stack([time - WALK_BEGINS, *smooth])[time > WALK_BEGINS][::_TRACE_STEP]
    resting_height = float(trial.truth["position"][-1, 2])
    if problem:
        return Tour(walk, speeds, problem, resting_height, {}, trace, np.zeros((2, 0)))

    motors = under_policy(outcome, trial.lowstate)["motor_state"][:, :12]
    load = motor_load(outcome)
    clearance = np.minimum(motors["q"] - LOWER, UPPER - motors["q"])
    highpass = butter(2, CHATTER_ABOVE, "highpass", fs=1 / PERIOD, output="sos")
    per_joint = {
        "torque": column_rms(load),
        "saturation": (load > SATURATED).mean(axis=0),
        "joint_stops": (clearance < AT_THE_STOP).mean(axis=0),
        "chatter": column_rms(sosfiltfilt(highpass, motors["dq"], axis=0)),
    }
    readings = {
        **_posture(trial, walk.policy, scored),
        **{
            name: Reading(float(values.max()), SHORT_NAMES[values.argmax()])
            for name, values in per_joint.items()
        },
        **_outliers(walk.policy, under_policy(outcome, trial.policy)["observation"]),
        "bypassed": Reading(bypassed_share(outcome)),
    }
    torques = np.array([per_joint["torque"], load.max(axis=0)])
    return Tour(walk, speeds, "", resting_height, readings, trace, torques)


def tour_slowly(walk: Exercise) -> Check:
    """It only has to stay up. How well it follows is told."""
    tour = take_tour(walk)
    figures = [
        f"{got:z.2f} of {wanted:g} {unit} {way}"
        for name, way in (("walk forward", "forward"), ("turn left", "on the spot"))
        if name in tour.speeds
        for (axis, unit), got in zip(_AXES, tour.speeds[name], strict=True)
        if (wanted := getattr(walk.steps[name], axis))
    ]
    detail = tour.mishap or ", ".join(["stayed up in every direction", *figures])
    return Check(walk.name, not tour.mishap, detail, walk if tour.mishap else None)


def stop_unheld(walk: Exercise, limits: Limits) -> Check:
    """What the policy does at zero command, which the stance hold hides in a tour.

    The hold lets go for a shove. So a policy that walks on is refused, unless the hold stops it
    again once it is under way. Then it is a remark.
    """
    tour, last = take_tour(walk), walk.labels[-1]
    if last not in tour.speeds:
        return Check(walk.name, False, tour.mishap, walk)
    alone, in_the_end = (_follows(Step(duration=1), tour.speeds[n], limits) for n in (UNHELD, last))
    detail = f"without the stance hold, {alone.detail}"
    if in_the_end.grade is Grade.FAILED:
        return Check(
            walk.name, False, f"under way, {in_the_end.detail}", walk, True, in_the_end.kind
        )
    if alone.grade is Grade.GOOD:
        return Check(walk.name, True, detail)
    return Check(walk.name, False, detail + " until it is held" * bool(alone.kind), walk, False)


def _posture(trial: Trial, policy: Policy, scored: dict[str, Mask]) -> dict[str, Reading]:
    truth = trial.truth
    standing = FOOT_RADIUS - foot_positions(policy.default_pose)[:, 2].mean()
    height, attitude = truth["position"][:, 2], roll_pitch_yaw(truth["quaternion"])[:, :2]
    tilts = tilt(truth["quaternion"])
    measures: dict[str, Callable[[Mask], float]] = {
        "sag": lambda during: max(1 - height[during].mean() / standing, 0.0),
        "lean": lambda during: np.hypot(*attitude[during].mean(axis=0)),
        "tilt": lambda during: tilts[during].max(),
    }
    return {
        name: max(Reading(float(measure(during)), step) for step, during in scored.items())
        for name, measure in measures.items()
    }


def _outliers(policy: Policy, observations: Array) -> dict[str, Reading]:
    if (normaliser := read_normaliser(policy)) is None:
        return {}
    shares = (np.abs(normaliser.scores(observations)) > FAR_FROM_TRAINING).mean(axis=0)
    slot = policy.observer.slots[shares.argmax()]
    where = f"{policy.description.observations[slot.term].term}.{slot.element}"
    return {"outliers": Reading(float(shares.max()), where if shares.any() else "")}


class Grade(IntEnum):
    GOOD = 0
    SLUGGISH = 1  # within the suite's limits, but nothing to call a pass
    LOOSE = 2  # outside them
    FAILED = 3


class Graded(NamedTuple):
    """How one step of a tour went."""

    grade: Grade
    detail: str
    kind: CheckKind | None = None


def judge_tours(tours: Sequence[Tour], limits: Limits) -> list[Check]:
    """Steps that a fall kept a tour from reaching are left out."""
    found: dict[str, list[tuple[Exercise, Graded]]] = {}
    for tour in tours:
        for name, graded in _steps(tour, limits):
            found.setdefault(name, []).append((tour.walk, graded))
    checks = []
    for name, results in found.items():
        walk, (grade, detail, kind) = worst = max(results, key=lambda result: result[1].grade)
        passed, decides = grade < Grade.LOOSE, grade in (Grade.GOOD, Grade.FAILED)
        shown = results if passed else [worst]
        if not passed or len({graded.detail for _, graded in shown}) > 1:
            detail = "; ".join(f"{each.name}: {graded.detail}" for each, graded in shown)
        checks.append(Check(name, passed, detail, None if passed else walk, decides, kind))
    return [*checks, *_statistics(tours, limits)]


def _steps(tour: Tour, limits: Limits) -> Iterator[tuple[str, Graded]]:
    for name, step in tour.walk.steps.items():
        if name not in tour.speeds:
            yield name, Graded(Grade.FAILED, tour.mishap)
            return
        yield name, _follows(step, tour.speeds[name], limits)
    down = not tour.mishap and tour.resting_height < LYING_HEIGHT
    detail = tour.mishap or f"came to rest {tour.resting_height:.2f} m up"
    yield "lie down", Graded(Grade.GOOD if down else Grade.FAILED, detail)


def _follows(step: Step, speeds: Array, limits: Limits) -> Graded:
    command = np.array([step.vx, step.vy, step.wz])
    stray = limits.drift if command.any() else limits.creep
    shares, axes = limits.speed, []
    ranges = shares.along, shares.sideways, shares.turning if step.vx else shares.on_the_spot
    for (axis, unit), wanted, got, (least, most), runaway in zip(
        _AXES, command, speeds, ranges, RUNAWAY, strict=True
    ):
        allowed = limits.veer if axis == "wz" else stray
        figure, unasked = f"{got:z.2f} of {wanted:.2f} {unit}", f"{axis} was {got:.2f} {unit}"
        if not wanted:
            if abs(got) > runaway and not command.any():
                axes.append(_failed(unasked, CheckKind.NEVER_STOPS))
            elif abs(got) > allowed:
                axes.append(Graded(Grade.LOOSE, f"{unasked} unasked, over {allowed:g}"))
        elif (share := got / wanted) < -STANDSTILL:
            axes.append(_failed(f"{axis} was {figure}", CheckKind.WRONG_WAY))
        elif share < STANDSTILL and axis == "vx" and wanted > 0 and not step.wz:
            axes.append(_failed(f"{axis} was {figure}", CheckKind.NEVER_WALKS))
        elif not least <= share <= most:
            outside = f"{axis} was {figure}, outside {least:.0%} to {most:.0%}"
            axes.append(Graded(Grade.LOOSE, outside))
        elif share < SLUGGISH:
            axes.append(Graded(Grade.SLUGGISH, f"{figure} (sluggish)"))
        else:
            axes.append(Graded(Grade.GOOD, figure))
    worst = max(axes, default=Graded(Grade.GOOD, ""), key=lambda each: each.grade)
    if worst.grade >= Grade.LOOSE:
        return worst
    figures = ", ".join(each.detail for each in axes) or f"{np.hypot(*speeds[:2]):.2f} m/s"
    return Graded(worst.grade, figures)


def _failed(figure: str, kind: CheckKind) -> Graded:
    return Graded(Grade.FAILED, f"{figure}: {kind.value}", kind)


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
