"""Fit the actuators from legs that touch nothing: hanging, or in the swing of a walk.

There, the motor's torque less what the links need for their measured motion is

    armature * ddq + damping * dq + friction * sign(dq),

which is linear in all but the delay. So each delay gets a linear fit, and the best one is kept.
Both sides pass through the same smoothing window, which removes noise and keeps the equation true.
"""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d, minimum_filter1d
from scipy.optimize import lsq_linear

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.command import DQ, KD, KP, TAU, Q
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.state import PERIOD
from surefoot.sim2real.fitting.recording import LONGEST, JointRecording
from surefoot.sim2real.physics import go2_model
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
_FEWEST_SAMPLES = 600  # over all joints
_OUTLIER = 2.0  # times the median error, at which a sample counts half: a scuff, or a light touch
_REWEIGHTINGS = 4

# Parameters: armature, damping and twelve frictions.
_DEFAULTS = np.r_[go2_model.JOINT_ARMATURE, go2_model.JOINT_DAMPING, go2_model.JOINT_FRICTION]
_BOUNDS = np.r_[0.001, [0] * 13], np.r_[0.2, [5] * 13]
# A weak pull towards the defaults, so that what a recording cannot tell stays as it is.
_PULL = np.diag(np.r_[0.01, 0.1, [0.5] * 12] ** -2.0) * 0.01


class ActuatorFit(NamedTuple):
    config: ActuatorConfig
    error_before: float  # N m, median torque left unexplained by the default settings
    error_after: float  # N m, and by the fitted ones
    seconds: Array  # (12,) of free motion seen at each joint; one with none keeps its friction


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
    terms = np.column_stack([sampled(ddq), sampled(dq), joint * sampled(np.sign(dq))[:, None]])
    links = _link_torque(q, dq, ddq, imu)
    delays = np.arange(0, _LONGEST_DELAY + PERIOD / 2, PERIOD)
    spare = np.array([sampled(_motor_torque(recording, times - d, q, dq) - links) for d in delays])
    best, parameters = _solve(terms, spare)

    usual = round(ActuatorConfig().delay / PERIOD)
    config = ActuatorConfig(
        delay=round(float(delays[best]), 3),
        armature=round(float(parameters[0]), 4),
        damping=round(float(parameters[1]), 3),
        friction=tuple(parameters[2:].round(2).tolist()),
    )
    return ActuatorFit(
        config,
        float(np.median(np.abs(spare[usual] - terms @ _DEFAULTS))),
        float(np.median(np.abs(spare[best] - terms @ parameters))),
        used.sum(axis=0) * _STRIDE * PERIOD,
    )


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


def _solve(terms: Array, spare: Array) -> tuple[int, Array]:
    """The row of `spare` that `terms` explain best, and the parameters that explain it."""
    weights = np.ones(len(terms))
    for _ in range(_REWEIGHTINGS):
        weighted = terms.T * weights
        root = np.linalg.cholesky(weighted @ terms + _PULL)
        goals = np.linalg.solve(root, weighted @ spare.T + (_PULL @ _DEFAULTS)[:, None])
        fits = np.array([lsq_linear(root.T, goal, _BOUNDS, "bvls").x for goal in goals.T])
        errors = spare - fits @ terms.T
        best = int(np.argmin(errors**2 @ weights))
        scale = _OUTLIER * np.median(np.abs(errors[best]))
        weights = 1 / (1 + (errors[best] / scale) ** 2)
    return best, np.clip(fits[best], *_BOUNDS)
