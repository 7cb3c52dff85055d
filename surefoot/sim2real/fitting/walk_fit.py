"""Fit the whole robot to a log of its states and commands, by the equations of its motion.

Stance tells how strong each joint is against the others and against the robot's weight. The legs'
known masses, in swing, tell how strong they all are. The two together weigh the load.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from surefoot.arrays import Array
from surefoot.go2.body import MASS
from surefoot.go2.state import PERIOD
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.equations import Equations, Rows
from surefoot.sim2real.fitting.prediction import motor_torque
from surefoot.sim2real.fitting.recording import HISTORY, Recording

PASSES = 3  # each decides anew which feet touch
_REWEIGHTINGS = 4
_OUTLIER = 1.2  # times the usual error, at which an equation counts half: a scuff, or a shove
# The share of a fresh, independent measurement that an equation is worth. Most of its error is the
# model's, and comes again with every stride.
_WORTH = 0.2, 0.04  # of a joint in the air, and of the trunk
_FEWEST = 30  # equations of a kind, from which their usual error can be told
_BLOCK = 1000  # steps within which errors may go together
_MOST_DELAY_SAMPLES = 4000

# Deviations of the error that no length of log removes, as measured on simulated robots.
_SCALE_ERROR = 0.014  # of all torques and masses together, since it rests on the legs' masses
_DELAY_ERROR = 0.0006  # s
_MODEL_ERROR = np.zeros_like(p.PRIOR)
for _kind, _covariance in (
    (p.STRENGTH, p.joint_covariance(0, 0.008, 0.008)),
    (p.FRICTION, p.joint_covariance(0, 0.035, 0.025)),
    (p.DAMPING, p.joint_covariance(0, 0.012, 0.008)),
    (p.ARMATURE, p.joint_covariance(0.001, 0.0005, 0)),
    (p.ZERO, p.joint_covariance(0, 0.002, 0.003)),
    (p.LOAD_MOMENT, np.diag([0.03, 0.02, 0.07]) ** 2),
    (p.FORCE_BIAS, np.diag([0.06, 0.06]) ** 2),
):
    _MODEL_ERROR[_kind, _kind] = _covariance


def fit_walk(
    recording: Recording, accelerometer_scale: float, advance: Callable[[], None]
) -> tuple[p.Estimate, bool]:
    """Also whether the robot hung. `advance` is called after each of `PASSES`."""
    equations, values = Equations(recording, accelerometer_scale), p.STOCK
    for _ in range(PASSES):
        swing, trunk = equations.about(values)
        for _ in range(_REWEIGHTINGS):
            information, pulls = np.zeros_like(p.PRIOR), np.zeros((_blocks(recording), len(values)))
            for rows, worth in zip((swing, trunk), _WORTH, strict=True):
                if len(rows.steps) >= _FEWEST:
                    information += _weigh(rows, worth, values, pulls)
            values, beyond = p.newton_step(values, information, pulls.sum(axis=0))
        advance()
    covariance = p.covariance_of(information, pulls.T @ pulls) + _MODEL_ERROR
    scaled = np.zeros_like(values)
    scaled[: p.ZERO.start], scaled[p.LOAD_MASS] = values[: p.ZERO.start], MASS + values[p.LOAD_MASS]
    covariance += _SCALE_ERROR**2 * np.outer(scaled, scaled) + np.outer(beyond, beyond)
    values[p.DELAY], covariance[p.DELAY, p.DELAY] = _delay(recording)
    return p.Estimate(values, covariance), len(trunk.steps) < _FEWEST


def _blocks(recording: Recording) -> int:
    return len(recording.usable) // _BLOCK + 1


def _weigh(rows: Rows, worth: float, values: Array, pulls: Array) -> Array:
    """J'WJ, with each block's J'Wr added to `pulls`.

    The errors are taken per unit of mean strength. Otherwise a robot with no strength and no weight
    would explain everything best.
    """
    errors, slopes = rows.slopes @ values + rows.offsets, rows.slopes.copy()
    slopes[..., p.STRENGTH] -= errors[..., None] / values[p.STRENGTH].sum()
    sizes = np.sqrt((errors**2).mean(axis=1))
    usual = np.median(sizes) * (1.5 if errors.shape[1] == 1 else 1)  # as a deviation
    weighted = slopes * (worth / (usual**2 + (sizes / _OUTLIER) ** 2))[:, None, None]
    np.add.at(pulls, rows.steps // _BLOCK, np.vecmat(errors, weighted))
    return np.tensordot(weighted, slopes, ([0, 1], [0, 1]))


def _delay(recording: Recording) -> tuple[float, float]:
    """The mean, and its variance: the reported torque is a blend of what older commands ask for."""
    rows = recording.starts(1, int(recording.usable.sum()) // _MOST_DELAY_SAMPLES + 1)
    if len(rows) < _FEWEST:
        return p.STOCK[p.DELAY], p.PRIOR[p.DELAY, p.DELAY]
    q, dq, lags = recording.q[rows], recording.dq[rows], np.arange(HISTORY - 1)
    asked = np.stack([motor_torque(recording.commands[rows - n], q, dq) for n in lags], axis=-1)

    def mean_lag(part: NDArray[np.intp]) -> float:
        shares = nnls(asked[part].reshape(-1, len(lags)), recording.torque[rows[part] + 1].ravel())
        return float(PERIOD * lags @ shares[0] / max(shares[0].sum(), 1e-9))

    parts = [mean_lag(part) for part in np.array_split(np.arange(len(rows)), 6)]
    return float(np.median(parts)), float(_DELAY_ERROR**2 + np.var(parts, ddof=1) / 2)
