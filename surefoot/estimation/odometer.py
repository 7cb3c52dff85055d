"""Dead reckoning on level ground, from the estimated velocity and the reported yaw."""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.estimate import Estimate, StateClock
from surefoot.estimation.legs import upward
from surefoot.estimation.odometry import PlanarPose
from surefoot.estimation.yaw_drift import DRIFT, TIME, VARIANCE, new_yaw_drift, step_yaw_drift
from surefoot.go2.state import MOTION_SLOTS, RobotState
from surefoot.go2.vectors import add, cross, scale, vector_at
from surefoot.kernels import bind, njit

# The memory: the pose and the last reported yaw; then the covariance of the pose's error, within
# itself and with the drift's.
X, Y, YAW, REPORTED_YAW = range(4)
XX, XY, X_YAW, YY, Y_YAW, YAW_YAW, X_DRIFT, Y_DRIFT, YAW_DRIFT = range(4, 13)

DECIMATION = 5  # states to an update: 100 Hz is plenty, and spares the guard
SCALE_DEVIATION = 0.008  # of the distance from the origin: a robot's steady error in its velocity
POSITION_WALK = 0.01  # m in a metre, from slips
LOST_POSITION_WALK = 0.5  # m in a second, at no health
YAW_WALK = 3e-4  # rad in a second, from the gyro's noise
FIRST_DEVIATION = 1e-3  # m and rad, so that no covariance is singular


class Odometer:
    """A dead reckoner of the base's position p and yaw. Call `step` once for each new state.

        yaw' = yaw + (change of the reported yaw) - dt drift
        p'   = p + dt R v          R: the reported tilt, at this yaw; v: the estimated velocity

    The covariance is that of the errors in (p, yaw, drift), carried through the same equations.
    The pose is never corrected, so it has no jumps.
    """

    def __init__(self) -> None:
        self._clock, self._states = StateClock(), 0
        x = np.zeros(13)
        x[REPORTED_YAW], x[[XX, YY, YAW_YAW]] = math.nan, FIRST_DEVIATION**2
        self._inputs = np.zeros(3), np.zeros(len(MOTION_SLOTS)), np.zeros(3), np.zeros(4)
        self._out = np.zeros(12)
        self._step = bind(_step, x, new_yaw_drift(), *self._inputs, self._out)

    def step(
        self, state: RobotState, estimate: Estimate, gyro_offset: Array, now: float
    ) -> PlanarPose:
        """`state` must be finite. `estimate` and `gyro_offset` are the estimator's."""
        if self._states % DECIMATION == 0:
            dt = self._clock.elapsed(state.tick, now)
            self._pose = self.advance(state.motion, estimate, gyro_offset, dt)
        self._states += 1
        return self._pose

    def advance(self, motion: Array, estimate: Estimate, offset: Array, dt: float) -> PlanarPose:
        """One update, `dt` seconds after the last. `motion` is laid out as a state's."""
        held_offset, held_motion, velocity, contacts = self._inputs
        held_offset[...], held_motion[...] = offset, motion
        velocity[...], contacts[...], _, health = estimate
        self._step(health, dt)
        out = self._out.copy()
        return PlanarPose(out[:3], out[3:9], out[9:])


def _step(
    x: Array,
    drift: Array,
    gyro_offset: Array,
    motion: Array,
    velocity: Array,
    contacts: Array,
    out: Array,
    health: float,
    dt: float,
) -> None:
    """Fills `out` with the fields of a `PlanarPose`."""
    w, i, j, k = motion[0], motion[1], motion[2], motion[3]
    reported = math.atan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k))
    turn = (reported - x[REPORTED_YAW] + math.pi) % math.tau - math.pi
    turn, x[REPORTED_YAW] = 0.0 if math.isnan(turn) else turn, reported
    x[YAW] += turn - dt * drift[DRIFT]

    v, axis = vector_at(velocity, 0), (i, j, k)
    twice = scale(2.0, cross(axis, v))
    east, north, _ = add(add(v, scale(w, twice)), cross(axis, twice))
    sin, cos = math.sin(x[YAW] - reported), math.cos(x[YAW] - reported)
    dx, dy = dt * (cos * east - sin * north), dt * (sin * east + cos * north)
    x[X] += dx
    x[Y] += dy
    _propagate(x, drift[VARIANCE], dx, dy, health, dt)

    before, spell = drift[DRIFT], drift[TIME] + dt
    gain = step_yaw_drift(drift, motion, turn, min(contacts), dt)
    x[YAW] -= spell * (drift[DRIFT] - before)  # that spell's turn was drift, too
    for entry in (X_DRIFT, Y_DRIFT, YAW_DRIFT):
        x[entry] *= 1 - gain

    out[0], out[1], out[2] = vector_at(x, X)
    for entry in range(6):
        out[3 + entry] = x[XX + entry]
    steady = SCALE_DEVIATION**2 * (x[X] ** 2 + x[Y] ** 2)
    out[3] += steady
    out[6] += steady
    offset = vector_at(gyro_offset, 0)
    out[9], out[10], out[11] = add(offset, scale(drift[DRIFT], upward(motion)))


@njit
def _propagate(
    x: Array, drift_variance: float, dx: float, dy: float, health: float, dt: float
) -> None:
    """P' = F P F^T + Q, where a yaw error turns the step (dx, dy) and a drift error adds to it."""
    noise = POSITION_WALK**2 * math.hypot(dx, dy) + dt * (LOST_POSITION_WALK * (1 - health)) ** 2
    x[XX] += dy * (dy * x[YAW_YAW] - 2 * x[X_YAW]) + noise
    x[YY] += dx * (dx * x[YAW_YAW] + 2 * x[Y_YAW]) + noise
    x[XY] += dx * x[X_YAW] - dy * x[Y_YAW] - dx * dy * x[YAW_YAW]
    x[X_DRIFT] -= dy * x[YAW_DRIFT]
    x[Y_DRIFT] += dx * x[YAW_DRIFT]
    x[X_YAW] -= dy * x[YAW_YAW] + dt * x[X_DRIFT]
    x[Y_YAW] += dx * x[YAW_YAW] - dt * x[Y_DRIFT]
    x[YAW_YAW] += dt * (dt * drift_variance - 2 * x[YAW_DRIFT] + YAW_WALK**2)
    x[YAW_DRIFT] -= dt * drift_variance
