"""Body velocity, contacts and height from the IMU and the legs."""

import math

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.contact import new_feet, sensor_works, step_contact
from surefoot.estimation.estimate import Estimate, StateClock
from surefoot.estimation.grip import new_grips, new_travel, step_precision, step_slide, step_speeds
from surefoot.estimation.gyro_offset import OFFSET, new_gyro_offset, step_gyro_offset
from surefoot.estimation.health import adrift, lifted, new_health, step_health
from surefoot.estimation.kalman import (
    BIAS,
    VELOCITY,
    VELOCITY_VARIANCE,
    add_process_noise,
    correct,
    fade,
    new_filter,
    predict,
)
from surefoot.estimation.legs import LYING_DEPTH, joints_of, leg_velocity, read_leg, upward
from surefoot.estimation.smoothing import ramp
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, IMU_POSITION, MASS
from surefoot.go2.state import ACCELEROMETER, GYRO, MOTION_SLOTS, RobotState
from surefoot.go2.vectors import cross, dot, scale, subtract, vector_at
from surefoot.kernels import bind

_GYRO, _ACCELEROMETER = GYRO.start, ACCELEROMETER.start

STILL_SPEED = 0.15  # m/s over the ground, under which a foot is not slipping or swinging
SWING_SPEEDS = 0.6, 0.3  # m/s over the ground: surely swinging, and perhaps only sliding
LYING_UPRIGHT = 0.7  # cosine of the tilt
LYING_LOAD = 0.5  # of the weight, on the feet
LYING_DEVIATION = 0.05  # m/s, about zero
LIFTED_TIME = 0.5  # s in which the velocity fades to zero when nothing can correct it
ADRIFT_VELOCITY_WALK = 0.3  # m/s in a second
ADRIFT_BIAS_WALK = 0.5  # m/s^2 in a second
ABSURD_SPEED = 15.0  # m/s, three times what a Go2 can run
ABSURD = 1e6  # far more than all of a sound memory adds up to


class Estimator:
    """A Kalman filter on the IMU, corrected by each leg whose foot grips.

    Call `step` once for each new state. States may be skipped.
    """

    def __init__(self, config: EstimatorConfig) -> None:
        self._config = config
        self._clock = StateClock()
        self._memory = self._new_memory()
        self._motion, self._counts = np.zeros(len(MOTION_SLOTS)), np.zeros(4, np.int16)
        self.gyro_offset = self._memory[-2][OFFSET : OFFSET + 3]  # a view, so always current
        self._out = np.zeros(8)
        self._step = bind(_step, *self._memory, self._motion, self._counts, self._out)

    def step(self, state: RobotState, now: float) -> Estimate:
        self._motion[...], self._counts[...] = state.motion, state.foot_force
        health = self._step(self._clock.elapsed(state.tick, now))
        if math.isnan(health):
            for part, new in zip(self._memory, self._new_memory(), strict=True):
                part[...] = new
            self._memory[-1][:] = 0.0  # health has to be earned again
            return Estimate(np.zeros(3), np.zeros(4), 0.0, 0.0)
        out = self._out.copy()
        return Estimate(out[:3], out[3:7], out.item(7), health)

    def _new_memory(self) -> tuple[Array, ...]:
        legs = new_feet(self._config.foot_calibration), new_grips(), new_travel()
        return new_filter(), *legs, new_gyro_offset(), new_health()


def _step(
    x: Array,
    feet: Array,
    grips: Array,
    travel: Array,
    gyro_offset: Array,
    vitals: Array,
    motion: Array,
    counts: NDArray[np.int16],
    out: Array,
    dt: float,
) -> float:
    """Fills `out` with velocity, contacts and height. Returns health, or NaN if broken."""
    up = upward(motion)
    gyro = subtract(vector_at(motion, _GYRO), step_gyro_offset(gyro_offset, motion, dt))
    predict(x, subtract(vector_at(motion, _ACCELEROMETER), scale(GRAVITY, up)), gyro, dt)
    predicted, variance, aloft = vector_at(x, VELOCITY), x[VELOCITY_VARIANCE], lifted(vitals)

    total_load = gripping = stance_depth = stance = 0.0
    lowest = -math.inf
    for leg in range(4):
        depth, load = read_leg(leg, motion, up)
        q, dq = joints_of(leg, motion)
        speed = step_slide(grips[leg], subtract(leg_velocity(leg, q, dq, gyro), predicted), dt)
        contact = step_contact(feet[leg], load, counts[leg], speed < STILL_SPEED, dt)
        precision = step_precision(grips[leg], contact, speed, variance, dt)
        speeds = step_speeds(travel[leg], q, dq, precision > 0, dt)
        correct(x, leg_velocity(leg, q, speeds, gyro), 0.0 if aloft else precision)
        gripping = max(gripping, contact * ramp(speed, 1.5 * STILL_SPEED, STILL_SPEED / 2))
        if not sensor_works(feet[leg]):  # torque alone takes the effort of a swing for a load
            contact *= ramp(speed, *SWING_SPEEDS)
        out[3 + leg] = contact
        total_load += load
        lowest = max(lowest, depth)
        stance_depth += contact * depth
        stance += contact

    folded = lowest < LYING_DEPTH and up[2] > LYING_UPRIGHT
    if folded and total_load < LYING_LOAD * MASS * GRAVITY:  # the trunk lies on the ground
        correct(x, (0.0, 0.0, 0.0), 1 / LYING_DEVIATION**2)
        total_load, gripping = MASS * GRAVITY, 1.0
    if aloft:
        fade(x, 1 - dt / LIFTED_TIME)
    # When every foot disagrees for long, the filter may be the one that is wrong.
    lost = adrift(vitals)
    add_process_noise(x, lost * ADRIFT_VELOCITY_WALK, 0.0 if aloft else lost * ADRIFT_BIAS_WALK, dt)

    velocity = subtract(vector_at(x, VELOCITY), cross(gyro, vector_at(IMU_POSITION, 0)))
    out[0], out[1], out[2] = velocity
    bias = vector_at(x, BIAS)
    health = step_health(vitals, total_load, gripping, math.sqrt(dot(bias, bias)), dt)
    out[7] = FOOT_RADIUS + (stance_depth / stance if stance > 0 else lowest)
    remembered = abs(x.sum()) + abs(feet.sum()) + abs(grips.sum()) + abs(vitals.sum())
    sound = remembered < ABSURD and dot(velocity, velocity) < ABSURD_SPEED**2  # false for a NaN
    return health if sound else math.nan
