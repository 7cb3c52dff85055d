"""Body velocity, contacts and height from the IMU and the legs."""

from typing import NamedTuple

import numpy as np
from numba import njit

from surefoot.arrays import Array
from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.legs import read_leg
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, IMU_POSITION
from surefoot.go2.state import PERIOD, RobotState
from surefoot.go2.vectors import cross, dot, vector_at


class Estimate(NamedTuple):
    velocity: Array  # (3,) of the base origin in the base frame, m/s
    contacts: Array  # (4,) 0 to 1
    height: float  # of the base above the ground under the stance feet, m
    health: float  # 0 to 1; under 0.5 the velocity should not be acted on


class Estimator:
    def __init__(self, config: EstimatorConfig) -> None:
        self._x = np.zeros((6, 3))
        self._x[2], self._x[4], self._x[5] = 0.01, 0.04, 1.0
        self._last: float | None = None
        _step(self._x.copy(), np.ones(46), PERIOD, np.empty(7))

    def step(self, state: RobotState, now: float) -> Estimate:
        dt = PERIOD if self._last is None else min(max(now - self._last, 0.0), 0.05)
        self._last = now
        out = np.empty(7)
        height, health = _step(self._x, state.motion, dt, out)
        return Estimate(out[:3], out[3:], height, health)


@njit(cache=True, error_model="numpy")
def _step(s: Array, motion: Array, dt: float, out: Array) -> tuple[float, float]:
    v, bias, pvv, pvb, pbb = s[0], s[1], s[2], s[3], s[4]
    w, x, y, z = motion[0], motion[1], motion[2], motion[3]
    up = 2 * (x * z - w * y), 2 * (w * x + y * z), 1 - 2 * (x * x + y * y)
    gyro = vector_at(motion, 4)
    turn = cross(gyro, vector_at(v, 0))
    for i in range(3):
        v[i] += dt * (motion[7 + i] - bias[i] - GRAVITY * up[i] - turn[i])
        pvv[i] += dt * (1e-3 - 2 * pvb[i])
        pvb[i] -= dt * pbb[i]
        pbb[i] += dt * 1e-3
    depth, total, lowest = 0.0, 0.0, 0.0
    for leg in range(4):
        foot, force, measured = read_leg(leg, motion, up)
        contact = min(max((dot(force, up) - 15.0) / 15.0, 0.0), 1.0)
        out[3 + leg] = contact
        depth -= contact * dot(foot, up)
        lowest = max(lowest, -dot(foot, up))
        total += contact
        miss = (measured[0] - v[0], measured[1] - v[1], measured[2] - v[2])
        for i in range(3):
            gain = contact / (pvv[i] + 0.003 + 4 * dot(miss, miss))
            v[i] += gain * pvv[i] * miss[i]
            bias[i] += gain * pvb[i] * miss[i]
            pbb[i] -= gain * pvb[i] ** 2
            pvb[i] -= gain * pvb[i] * pvv[i]
            pvv[i] -= gain * pvv[i] ** 2
    lying = lowest < 0.14
    if lying and total == 0:
        v *= 0.9
    s[5, 0] += dt / 0.5 * ((1.0 if lying else min(total, 1.0)) - s[5, 0])
    lever = cross(gyro, vector_at(IMU_POSITION, 0))
    for i in range(3):
        out[i] = v[i] - lever[i]
    return FOOT_RADIUS + (depth / total if total > 0 else lowest), s[5, 0]
