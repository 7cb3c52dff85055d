"""Whether a foot bears weight, from joint torque and from a foot sensor calibrated against it.

Torque needs no calibration, but takes the effort of swinging a leg for a load. The foot sensor
knows better, but has its own offset and gain, drifts, and is absent from some Go2s.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.config import FootCalibration
from surefoot.estimation.smoothing import follow, ramp
from surefoot.kernels import njit

# A foot's memory. Loads are from torque, in N; the rest is in the sensor's counts or in seconds.
LOAD, COUNTS, ZERO, NOISE, FREE_TIME, PRESSED_COUNTS, PRESSED_LOAD, PRESSED_TIME = range(8)

SMOOTHING_TIME = 0.008  # s
FREE_LOAD = 8.0  # N by torque, under which the sensor is taken to read its zero
FIRM_LOAD = 28.0  # N by torque; a standing robot puts 37 on each foot
CALIBRATION_TIME = 1.0  # s of samples that a level is averaged over
MIN_TIME = 0.1  # s of samples before a level is used
MIN_CONTRAST = 4.0  # counts between free and pressed, beyond the noise, in a working sensor
LIGHT_TOUCH = 8.0  # N at which contact starts to rise from 0
FULL_TOUCH = 16.0  # N at which it reaches 1


def new_feet(calibration: FootCalibration | None) -> Array:
    """(4, 8) memory for `step_contact`, a row for each foot."""
    feet = np.zeros((4, 8))
    if calibration is not None:
        feet[:, ZERO] = calibration.offset
        feet[:, PRESSED_COUNTS] = feet[:, ZERO] + FIRM_LOAD * np.array(calibration.gain)
        feet[:, PRESSED_LOAD] = FIRM_LOAD
        feet[:, [FREE_TIME, PRESSED_TIME]] = MIN_TIME
    return feet


@njit
def step_contact(foot: Array, load: float, counts: float, still: bool, dt: float) -> float:
    """Contact, 0 to 1. `load` is from torque, N. `still` says that the foot is not moving."""
    smoothing = SMOOTHING_TIME if foot[FREE_TIME] + foot[PRESSED_TIME] > 0 else 0.0
    load = foot[LOAD] = follow(foot[LOAD], load, dt, smoothing)
    counts = foot[COUNTS] = follow(foot[COUNTS], counts, dt, smoothing)
    if load < FREE_LOAD:
        _learn_free(foot, counts, dt)
    # A still foot that is pressed down stands on something, even if its sensor has just died.
    if still and load > FIRM_LOAD:
        _learn_pressed(foot, counts, load, dt)
    elif sensor_works(foot):
        share = (counts - foot[ZERO]) / (foot[PRESSED_COUNTS] - foot[ZERO])
        load = min(load, share * foot[PRESSED_LOAD])
    return ramp(load, LIGHT_TOUCH, FULL_TOUCH)


@njit
def _learn_free(foot: Array, counts: float, dt: float) -> None:
    memory = foot[FREE_TIME]
    if memory >= MIN_TIME:
        # The spike of a touchdown reaches the sensor before it reaches the motors.
        reach = 3 * foot[NOISE] + 1.0
        counts = min(max(counts, foot[ZERO] - reach), foot[ZERO] + reach)
    foot[ZERO] = follow(foot[ZERO], counts, dt, memory)
    foot[NOISE] = follow(foot[NOISE], abs(counts - foot[ZERO]), dt, memory)
    foot[FREE_TIME] = min(memory + dt, CALIBRATION_TIME)


@njit
def _learn_pressed(foot: Array, counts: float, load: float, dt: float) -> None:
    memory = foot[PRESSED_TIME]
    foot[PRESSED_COUNTS] = follow(foot[PRESSED_COUNTS], counts, dt, memory)
    foot[PRESSED_LOAD] = follow(foot[PRESSED_LOAD], load, dt, memory)
    foot[PRESSED_TIME] = min(memory + dt, CALIBRATION_TIME)


@njit
def sensor_works(foot: Array) -> bool:
    """Whether the foot's sensor has been seen to tell a load from none."""
    contrast = foot[PRESSED_COUNTS] - foot[ZERO]
    seen = min(foot[FREE_TIME], foot[PRESSED_TIME]) >= MIN_TIME
    return bool(seen and contrast > 3 * foot[NOISE] + MIN_CONTRAST)
