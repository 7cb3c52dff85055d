"""Fit the joints of a robot that is fixed in the air to its angles and targets alone.

Without torques or true speeds, the surest measure is how a simulation strays from the recording.
Gauss-Newton minimises that. Fixed legs do not feel each other, so one nudged robot gives the slopes
of the same value in all four.
"""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.prediction import predict, recorded
from surefoot.sim2real.fitting.recording import Recording
from surefoot.sim2real.sim_config import SimConfig

PASSES = 5
HANGING = SimConfig(suspended=True)
_STRETCH, _MOST_STRETCHES, _STRIDE = 500, 12, 10  # steps, of those, and steps between samples
# The independent measurements that each joint's record is worth, per stretch. Most of the error is
# the model's, so this is far fewer than its samples.
_WORTH = 3.0
_LEAST_ERROR = 0.003  # rad; no model of a real leg does better
_SHARES = np.array([0.3, 0.6, 1.0])  # of a step, tried side by side
_NUDGE = np.r_[np.repeat([0.02, 0.03, 0.01, 0.001, 0.003], 12), 0.001]  # over sticking's jumps
# The sets of values that are nudged together: one of each leg, and last the delay.
_TOGETHER = [np.arange(k + j, k + 12, 3) for k in range(0, p.JOINTS.stop, 12) for j in range(3)]
# A trunk that sways passes for strong motors, and no motor gives much more than it is told.
_BOUNDS = p.BOUNDS[0], p.BOUNDS[1].copy()
_BOUNDS[1][p.STRENGTH] = 1.05
_LEG_OF_JOINT = np.arange(12) // 3


def fit_tracking(recording: Recording, advance: Callable[[], None]) -> p.Estimate:
    """`advance` is called after each of `PASSES`."""
    steps = next((n for n in (_STRETCH, _STRETCH // 4) if len(recording.starts(n, n))), 0)
    if not steps:
        return p.Estimate(p.STOCK, p.PRIOR)
    starts = recording.starts(steps, steps)
    starts = starts[np.unique(np.linspace(0, len(starts) - 1, _MOST_STRETCHES).round().astype(int))]
    wanted = recorded(recording, starts, steps)[:, ::_STRIDE]
    worth = _WORTH * _STRIDE / _STRETCH

    def errors_of(robots: Array) -> Array:
        angles = predict(recording, starts, steps, robots, HANGING)[:, :, ::_STRIDE]
        return (angles - wanted).reshape(len(robots), -1, 12)

    values, nudges = p.STOCK, np.zeros((len(_TOGETHER) + 1, len(p.STOCK)))
    for nudge, which in zip(nudges, [*_TOGETHER, p.DELAY], strict=True):
        nudge[which] = _NUDGE[which]
    (errors,) = errors_of(values[None])
    for _ in range(PASSES):
        slopes = _slopes(errors_of(values + nudges) - errors)
        weight = worth / max((errors**2).mean(), _LEAST_ERROR**2)
        information = weight * slopes.T @ slopes
        goal, beyond = p.newton_step(values, information, weight * errors.ravel() @ slopes, _BOUNDS)
        tried = values + _SHARES[:, None] * (goal - values)
        outcomes = [(values, errors), *zip(tried, errors_of(tried), strict=True)]
        costs = [weight * (e**2).sum() + p.prior_cost(v) for v, e in outcomes]
        values, errors = outcomes[int(np.argmin(costs))]
        advance()
    # A recording that asks for an impossible robot is not as the model has it: trust it less.
    return p.Estimate(values, p.covariance_of(information) + np.outer(beyond, beyond))


def _slopes(changes: Array) -> Array:
    """(samples * 12, parameters), from the change in the errors that each nudge made."""
    slopes = np.zeros((*changes.shape[1:], len(p.STOCK)))
    for change, which in zip(changes, _TOGETHER, strict=False):
        slopes[:, np.arange(12), which[_LEG_OF_JOINT]] = change / _NUDGE[which[0]]
    slopes[..., p.DELAY] = changes[-1] / _NUDGE[p.DELAY]
    return slopes.reshape(-1, len(p.STOCK))
