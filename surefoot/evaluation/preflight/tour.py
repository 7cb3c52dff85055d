"""Measuring a tour: each command's result, and statistics of the gait."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfiltfilt

from surefoot.arrays import Array
from surefoot.evaluation.preflight.candidate import Candidate, Walk
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.walking import (
    SETTLING,
    bypassed_share,
    column_rms,
    mishap,
    motor_load,
    simulate,
    spans,
    velocity_of,
    walking,
)
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import JOINT_NAMES, LOWER, UPPER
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


class Reading(NamedTuple):
    value: float
    where: str = ""  # the joint, input or step that has it


class Tour(NamedTuple):
    walk: Walk
    speeds: dict[str, Array]  # mean vx, vy and wz of each step that was completed
    mishap: str  # what cut the tour short, if anything did
    resting_height: float  # m, of the base at the end
    readings: dict[str, Reading]  # by their names in `Limits`; none after a mishap
    trace: Array  # (n, 4): s into the walk, then vx, vy and wz without the stride's ripple
    torques: Array  # (2, 12): RMS and peak, as shares of each motor's limit


def take_tour(walk: Walk, candidate: Candidate, _: Suite) -> Tour:
    trial = simulate(candidate.policy, walk)
    ended, problem = mishap(trial, walk) or (np.inf, "")
    time, velocity = trial.truth["time"], velocity_of(trial)
    scored = {
        name: (time > start + SETTLING) & (time < end)
        for name, (start, end) in spans(walk).items()
        if end < ended
    }
    speeds = {name: velocity[during].mean(axis=0) for name, during in scored.items()}
    smooth = [moving_mean(time, axis) for axis in velocity.T]
    trace = np.column_stack([time - WALK_BEGINS, *smooth])[time > WALK_BEGINS][::_TRACE_STEP]
    resting_height = float(trial.truth["position"][-1, 2])
    if problem:
        return Tour(walk, speeds, problem, resting_height, {}, trace, np.zeros((2, 0)))

    motors = walking(walk, trial.lowstate)["motor_state"][:, :12]
    load = motor_load(trial, walk)
    clearance = np.minimum(motors["q"] - LOWER, UPPER - motors["q"])
    highpass = butter(2, CHATTER_ABOVE, "highpass", fs=1 / PERIOD, output="sos")
    per_joint = {
        "torque": column_rms(load),
        "saturation": (load > SATURATED).mean(axis=0),
        "joint_stops": (clearance < AT_THE_STOP).mean(axis=0),
        "chatter": column_rms(sosfiltfilt(highpass, motors["dq"], axis=0)),
    }
    readings = {
        **_posture(trial, candidate.policy, scored),
        **{
            name: Reading(float(values.max()), JOINT_NAMES[values.argmax()].removesuffix("_joint"))
            for name, values in per_joint.items()
        },
        **_outliers(candidate.policy, walking(walk, trial.policy)["observation"]),
        "bypassed": Reading(bypassed_share(trial, walk)),
    }
    torques = np.array([per_joint["torque"], load.max(axis=0)])
    return Tour(walk, speeds, "", resting_height, readings, trace, torques)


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
