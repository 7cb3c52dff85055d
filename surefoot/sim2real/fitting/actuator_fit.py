"""Fit the actuators from legs that touch nothing: hanging, or in the swing of a walk.

There, with `links` the torque that the links need for their measured motion,

    strength * motor = links + armature * ddq + damping * dq + friction * sign(dq).

Divided by `strength`, that is linear in all but the delay. So each delay gets a linear fit, and the
best one is kept. Both sides pass through one smoothing window, which removes noise and keeps the
equation true.

What is left over is mostly the model's error and not noise, so more samples do not average it out.
The intervals allow for that. With the fit as theta = A y, and residuals e, each block b of half a
second of one joint pulls the parameters by s_b = A_b e_b. Were all to pull one way, the parameters
would move by sum(abs(s_b)), and that is the interval's half-width. A parameter with a wide interval
keeps its default, and the others are fitted again.
"""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d, minimum_filter1d
from scipy.optimize import lsq_linear

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2 import model as go2_model
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.command import DQ, KD, KP, TAU, Q
from surefoot.go2.joints import LOWER, SHORT_NAMES, UPPER
from surefoot.go2.state import PERIOD
from surefoot.sim2real.fitting.recording import LONGEST, JointRecording
from surefoot.sim2real.robot.actuator import limit_torque
from surefoot.sim2real.sim_config import ActuatorConfig

_LONGEST_DELAY = 0.06  # s
# Steps in the smoothing window. It must fit inside a swing. Hanging legs move slowly, and their
# small accelerations need a longer one to stand clear of the noise.
_SWING_WINDOW, _HANGING_WINDOW = 21, 61
_CLEAR_STEPS = 10  # beyond the window, for which the leg must also be free
_STRIDE = 3  # steps between samples; closer ones say the same
_MOVING = 0.1  # rad/s; a slower joint may be stuck, and then its friction is anything
_LIMIT_CLEARANCE = 0.02  # rad
_FEWEST_SAMPLES, _FEWEST_OF_A_JOINT = 600, 50
_OUTLIER = 2.0  # times the median error, at which a sample counts half: a scuff, or a light touch
_REWEIGHTINGS = 4
_BLOCK = 0.5  # s

NAMES = ("delay", "strength", "armature", "damping", *(f"friction {name}" for name in SHORT_NAMES))
DEFAULTS = np.r_[
    ActuatorConfig().delay,
    1.0,
    go2_model.JOINT_ARMATURE,
    go2_model.JOINT_DAMPING,
    go2_model.JOINT_FRICTION,
]
# The half-width of the widest interval that counts as known. s, 1, kg m^2, N m s/rad, N m.
_WIDEST = np.r_[0.003, 0.1, 0.004, 0.06, [0.3] * 12]
# Of the linear fit, which has 1 / strength, and all that follows divided by strength.
_BOUNDS = np.r_[0, 0.7, 0.001, [0] * 13], np.r_[_LONGEST_DELAY, 2.5, 0.2, [5] * 13]
# A weak pull towards the defaults, so that the equations always have one solution.
_PULL = np.r_[0.01, 0.3, 0.01, 0.1, [0.5] * 12] ** -2.0 * 0.01
_PINNED = 1e9  # times that pull, which holds a parameter at its default


class ActuatorFit(NamedTuple):
    """What a recording says of the actuators. Vectors are in the order of `NAMES`."""

    config: ActuatorConfig  # sets only what is known
    low: Array  # of each interval
    high: Array
    known: NDArray[np.bool_]  # the others keep their defaults
    error_before: float  # N m, median torque left unexplained by the default settings
    error_after: float  # N m, and by the fitted ones


def fit_actuators(recording: JointRecording) -> ActuatorFit:
    start = recording.times[0]
    times = np.arange(start, min(recording.times[-1], start + 2 * LONGEST), PERIOD)
    q, imu = (_resample(times, recording.times, values) for values in (recording.q, recording.imu))
    dq = np.gradient(q, PERIOD, axis=0)
    ddq = np.diff(q, 2, axis=0, prepend=q[:1], append=q[-1:]) / PERIOD**2
    width = _HANGING_WINDOW if recording.free.mean() > 0.8 else _SWING_WINDOW
    window = np.hanning(width + 2)[1:-1] * 2 / (width + 1)
    used = _free_of_contact(recording, times, q, width + _CLEAR_STEPS)
    used &= np.abs(convolve1d(dq, window, axis=0)) > _MOVING
    used[np.arange(len(times)) % _STRIDE > 0] = False
    if used.sum() < _FEWEST_SAMPLES:
        raise InputError(
            "the legs hardly moved through the air, so there is nothing to fit. Record at least"
            " five seconds of walking, or of legs moving with the robot suspended."
        )

    def sampled(values: Array) -> Array:
        return np.asarray(convolve1d(values, window, axis=0)[used])

    joint = np.eye(12)[np.nonzero(used)[1]]
    smooth = map(sampled, (_link_torque(q, dq, ddq, imu), ddq, dq))
    terms = np.column_stack([*smooth, joint * sampled(np.sign(dq))[:, None]])
    delays = np.arange(0, _LONGEST_DELAY + PERIOD / 2, PERIOD)
    motor = np.array([sampled(_motor_torque(recording, times - d, q, dq)) for d in delays])
    best, parameters, weights = _solve(terms, motor, _PULL[1:])
    # A longer delay lowers `motor` as a larger parameter would raise the right-hand side.
    all_terms = np.column_stack([-np.gradient(motor, PERIOD, axis=0)[best], terms])
    step, which = np.nonzero(used)
    blocks = 12 * (step // round(_BLOCK / PERIOD)) + which
    linear = np.r_[delays[best], parameters]
    centre = _physical(linear)
    # The change of each physical parameter with each linear one.
    slopes = np.array([_physical(linear + 1e-6 * each) - centre for each in np.eye(len(NAMES))])
    pulls = _pulls(all_terms, motor[best] - terms @ parameters, weights)
    spread = np.array([np.abs(np.bincount(blocks, each)).sum() for each in 1e6 * slopes.T @ pulls])
    spread[0] = max(spread[0], PERIOD)  # delays are tried a step apart, and links jitter
    spread[-12:][used.sum(axis=0) < _FEWEST_OF_A_JOINT] = np.inf
    known = spread <= _WIDEST

    usual = round(DEFAULTS[0] / PERIOD)
    tried = np.arange(len(delays)) if known[0] else np.array([usual])
    row, parameters, _ = _solve(terms, motor[tried], np.where(known, _PULL, _PULL * _PINNED)[1:])
    found = np.where(known, _physical(np.r_[delays[tried[row]], parameters]), DEFAULTS).tolist()
    fields: dict[str, Any] = {
        NAMES[i]: round(found[i], digits) for i, digits in enumerate((3, 2, 4, 3)) if known[i]
    }
    if known[-12:].any():
        fields["friction"] = [round(each, 2) for each in found[-12:]]
    return ActuatorFit(
        ActuatorConfig.model_validate(fields),
        np.maximum(centre - spread, 0.0),
        centre + spread,
        known,
        float(np.median(np.abs(motor[usual] - terms @ DEFAULTS[1:]))),
        float(np.median(np.abs(motor[tried[row]] - terms @ parameters))),
    )


def _physical(linear: Array) -> Array:
    physical: Array = np.r_[linear[0], np.r_[1.0, linear[2:]] / linear[1]]
    return physical


def _pulls(terms: Array, errors: Array, weights: Array) -> Array:
    """Each sample's A e, with A = (X' W X + P)^-1 X' W."""
    weighted = terms.T * weights
    return np.asarray(np.linalg.solve(weighted @ terms + np.diag(_PULL), weighted * errors))


def _resample(times: Array, known_at: Array, values: Array) -> Array:
    return np.column_stack([np.interp(times, known_at, column) for column in values.T])


def _free_of_contact(
    recording: JointRecording, times: Array, q: Array, steps: int
) -> NDArray[np.bool_]:
    """(n, 12): whether, for `steps` about each time, a joint was seen clear of ground and stops."""
    gaps = np.diff(recording.times)
    row = np.minimum(np.searchsorted(recording.times, times, "right") - 1, len(gaps) - 1)
    unbroken = gaps[row] < 2.5 * np.median(gaps)
    commanded = times > recording.command_times[0] + _LONGEST_DELAY
    clear = (
        np.repeat(recording.free[row], 3, axis=1)
        & (unbroken & commanded)[:, None]
        & (q > LOWER + _LIMIT_CLEARANCE)
        & (q < UPPER - _LIMIT_CLEARANCE)
    )
    return np.asarray(minimum_filter1d(clear, steps, axis=0, mode="constant"))


def _motor_torque(recording: JointRecording, sent_by: Array, q: Array, dq: Array) -> Array:
    newest = np.searchsorted(recording.command_times, sent_by + PERIOD / 2) - 1
    command = recording.commands[np.maximum(newest, 0)].swapaxes(0, 1)
    wanted = command[TAU] + command[KP] * (command[Q] - q) + command[KD] * (command[DQ] - dq)
    return limit_torque(wanted, dq)


def _link_torque(q: Array, dq: Array, ddq: Array, imu: Array) -> Array:
    """Inverse dynamics in the trunk's frame, where the accelerometer stands in for gravity."""
    model = mujoco.MjModel.from_xml_string(go2_model.go2_mjcf())
    model.opt.gravity[:] = 0.0
    data = mujoco.MjData(model)
    spin = imu[:, :3]
    spin_rate = np.gradient(spin, PERIOD, axis=0)
    lever = np.cross(spin_rate, IMU_POSITION) + np.cross(spin, np.cross(spin, IMU_POSITION))
    accelerations = np.hstack([imu[:, 3:] - lever, spin_rate, ddq])
    torque = np.empty_like(accelerations)
    for row, speeds in enumerate(np.hstack([spin, dq])):
        data.qpos[7:], data.qvel[3:], data.qacc[:] = q[row], speeds, accelerations[row]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, torque[row])
    return torque[:, 6:]


def _solve(terms: Array, motor: Array, pull: Array) -> tuple[int, Array, Array]:
    """The row of `motor` that `terms` explain best, its parameters, and each sample's weight."""
    bounds = _BOUNDS[0][1:], _BOUNDS[1][1:]
    weights = np.ones(len(terms))
    for _ in range(_REWEIGHTINGS):
        weighted = terms.T * weights
        root = np.linalg.cholesky(weighted @ terms + np.diag(pull))
        goals = np.linalg.solve(root, weighted @ motor.T + (pull * DEFAULTS[1:])[:, None])
        fits = np.array([lsq_linear(root.T, goal, bounds, "bvls").x for goal in goals.T])
        errors = motor - fits @ terms.T
        best = int(np.argmin(errors**2 @ weights))
        scale = _OUTLIER * np.median(np.abs(errors[best]))
        weights = 1 / (1 + (errors[best] / scale) ** 2)
    return best, np.clip(fits[best], *bounds), weights
