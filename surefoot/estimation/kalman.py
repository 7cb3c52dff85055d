"""A Kalman filter for the IMU's velocity and the accelerometer's bias, in the base frame.

    v' = v + dt (a - b - w x v)      a: the accelerometer less gravity; w: the gyro
    b' = b                           both take a random walk
    z = v + noise                    z: one leg's measurement

The bias b also absorbs an error in the reported tilt. Noise is the same along every axis, so the
three axes share one 2x2 covariance.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.state import PERIOD
from surefoot.go2.vectors import Vector, cross, dot, subtract, vector_at
from surefoot.kernels import njit

# The filter's memory: three vectors, then the covariance.
VELOCITY, BIAS, LAST_ACCELERATION = 0, 3, 6
VELOCITY_VARIANCE, COVARIANCE, BIAS_VARIANCE = 9, 10, 11

VELOCITY_WALK = 0.045  # m/s in a second, from the accelerometer's noise
BIAS_WALK = 0.03  # m/s^2 in a second, mostly from the reported tilt wandering
JOLT_SHARE = 0.1  # of a jump between two samples that may have been missed or misread
UNSEEN_ACCELERATION = 3.0  # m/s^2, how much a walking trunk's may vary while states are lost
FIRST_VELOCITY = 0.3  # m/s, deviation at the start
FIRST_BIAS = 0.3  # m/s^2


def new_filter() -> Array:
    memory = np.zeros(12)
    memory[VELOCITY_VARIANCE], memory[BIAS_VARIANCE] = FIRST_VELOCITY**2, FIRST_BIAS**2
    return memory


@njit
def predict(x: Array, acceleration: Vector, gyro: Vector, dt: float) -> None:
    """`acceleration` is the accelerometer's reading less gravity, m/s^2."""
    turn = cross(gyro, vector_at(x, VELOCITY))
    jolt = subtract(acceleration, vector_at(x, LAST_ACCELERATION))
    for axis in range(3):
        x[VELOCITY + axis] += dt * (acceleration[axis] - x[BIAS + axis] - turn[axis])
        x[LAST_ACCELERATION + axis] = acceleration[axis]
    x[VELOCITY_VARIANCE] += dt * (dt * x[BIAS_VARIANCE] - 2 * x[COVARIANCE])
    x[COVARIANCE] -= dt * x[BIAS_VARIANCE]
    x[VELOCITY_VARIANCE] += (JOLT_SHARE * dt) ** 2 * dot(jolt, jolt)
    x[VELOCITY_VARIANCE] += (UNSEEN_ACCELERATION * max(dt - PERIOD, 0.0)) ** 2
    add_process_noise(x, VELOCITY_WALK, BIAS_WALK, dt)


@njit
def add_process_noise(x: Array, velocity_walk: float, bias_walk: float, dt: float) -> None:
    """Let the velocity and the bias each take a random walk of this size per second."""
    x[VELOCITY_VARIANCE] += dt * velocity_walk**2
    x[BIAS_VARIANCE] += dt * bias_walk**2


@njit
def fade(x: Array, kept: float) -> None:
    """Shrink the velocity to this share of itself."""
    for axis in range(3):
        x[VELOCITY + axis] *= kept
    x[VELOCITY_VARIANCE] *= kept**2
    x[COVARIANCE] *= kept


@njit
def correct(x: Array, measured: Vector, precision: float) -> None:
    """Take a measurement of the velocity. `precision` is 1 / its variance, and may be zero."""
    gain = precision / (1 + precision * x[VELOCITY_VARIANCE])
    for axis in range(3):
        step = gain * (measured[axis] - x[VELOCITY + axis])
        x[VELOCITY + axis] += step * x[VELOCITY_VARIANCE]
        x[BIAS + axis] += step * x[COVARIANCE]
    x[BIAS_VARIANCE] -= gain * x[COVARIANCE] ** 2
    x[COVARIANCE] *= 1 - gain * x[VELOCITY_VARIANCE]
    x[VELOCITY_VARIANCE] *= 1 - gain * x[VELOCITY_VARIANCE]
