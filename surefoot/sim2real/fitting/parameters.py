"""The one vector of all that a fit may find, and what is believed of it beforehand."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import lsq_linear

from surefoot.arrays import Array
from surefoot.go2.model import JOINT_ARMATURE, JOINT_DAMPING, JOINT_FRICTION
from surefoot.sim2real.sim_config import ActuatorConfig

LONGEST_DELAY = 0.06  # s

_stock: list[float] = []
_priors: list[Array] = []
_bounds: list[tuple[float, float]] = []


def _add(stock: Array, prior: Array, bounds: tuple[float, float] = (-np.inf, np.inf)) -> slice:
    _stock.extend(stock)
    _priors.append(prior)
    _bounds.extend([bounds] * len(stock))
    return slice(len(_stock) - len(stock), len(_stock))


def joint_covariance(shared: float, by_kind: float, own: float) -> Array:
    """From three deviations: of all joints, of all hips, thighs or calves, and of each alone."""
    return np.asarray(shared**2 + by_kind**2 * np.tile(np.eye(3), (4, 4)) + own**2 * np.eye(12))


def _independent(*deviations: float) -> slice:
    return _add(np.zeros(len(deviations)), np.diag(deviations) ** 2)


STRENGTH = _add(np.ones(12), joint_covariance(0.2, 0.05, 0.1), (0.1, 1.5))
FRICTION = _add(JOINT_FRICTION, joint_covariance(0.2, 0.2, 0.5), (0, 5))  # N m
DAMPING = _add(np.full(12, JOINT_DAMPING), joint_covariance(0.1, 0.05, 0.05), (0, 5))
ARMATURE = _add(np.full(12, JOINT_ARMATURE), joint_covariance(0.01, 0.007, 0.0005), (0.001, 0.2))
ZERO = _add(np.zeros(12), joint_covariance(0, 0, 0.015), (-0.2, 0.2))  # rad that an encoder adds
JOINTS = slice(STRENGTH.start, ZERO.stop)
# s, from a state to the torque that answers it.
DELAY = _add(np.array([ActuatorConfig().delay]), np.diag([0.015]) ** 2, (0, LONGEST_DELAY)).start
# What the trunk carries: kg, its first moments in kg m, and its moments of inertia in kg m^2.
LOAD = _independent(8, 1, 0.3, 1, 0.1, 0.2, 0.2)
LOAD_MASS, LOAD_MOMENT = LOAD.start, slice(LOAD.start + 1, LOAD.start + 4)
FORCE_BIAS = _independent(0.15, 0.15)  # m/s^2, of the accelerometer's x and y
# No setting takes these two. They are fitted so that they do not pass for something else.
TORQUE_LAG = _independent(0.002).start  # s by which a reported torque trails the motion
ROLLING = _independent(*[0.01] * 4)  # m: a foot's resistance to rolling and spinning, at two speeds

STOCK, PRIOR = np.array(_stock), block_diag(*_priors)
BOUNDS = np.array(_bounds)[:, 0], np.array(_bounds)[:, 1]
_PRECISION = np.linalg.inv(PRIOR)


class Estimate(NamedTuple):
    """The whole vector. What a recording says nothing of is as in `STOCK` and `PRIOR`."""

    values: Array
    covariance: Array


def newton_step(
    values: Array, information: Array, gradient: Array, bounds: tuple[Array, Array] = BOUNDS
) -> tuple[Array, Array]:
    """The next values, and how far beyond them they would go without bounds.

    `information` and `gradient` are the data's J'WJ and J'Wr.
    """
    curvature = information + _PRECISION
    free = values - np.linalg.solve(curvature, gradient + _PRECISION @ (values - STOCK))
    root = np.linalg.cholesky(curvature).T
    bounded = lsq_linear(root, root @ free, bounds, "bvls").x.clip(*bounds)
    return bounded, free - bounded


def prior_cost(values: Array) -> float:
    return float((values - STOCK) @ _PRECISION @ (values - STOCK))


def covariance_of(information: Array, scatter: Array | float = 0.0) -> Array:
    """`scatter` is the covariance of the gradient, where that is more than `information` says."""
    inverse = np.linalg.inv(information + _PRECISION)
    return np.asarray(inverse @ (information + scatter + _PRECISION) @ inverse)
