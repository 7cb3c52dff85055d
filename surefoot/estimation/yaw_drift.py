"""The rate at which the reported yaw drifts, learnt whenever the robot keeps still.

Each still spell of `SPELL` seconds gives a scalar Kalman filter one measurement,

    drift = (change of the reported yaw - the trunk's turn over its feet) / SPELL

The feet count only while they stand: the limp legs of a lying robot creep, and its trunk does not.
"""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.legs import LYING_DEPTH, joints_of, upward
from surefoot.go2.kinematics import leg_kinematics
from surefoot.go2.state import JOINT_Q
from surefoot.go2.vectors import add, cross, dot, scale, subtract, vector_at
from surefoot.kernels import njit

# The memory: the drift and its variance; the spell's length so far, and the reported turn and the
# least contact in it; and the upward vector and the joint angles at its start.
DRIFT, VARIANCE, TIME, TURN, CONTACT, UP, Q = 0, 1, 2, 3, 4, 5, 8
_Q = JOINT_Q.start

SPELL = 0.2  # s
STILL_JOINT, STILL_TILT = 0.01, 0.002  # rad by which each may change in a still spell
LARGEST_DRIFT = 0.03  # rad/s, over twice the worst reported; a faster turn is a real one
FIRST_DEVIATION = 0.008  # rad/s
DRIFT_WALK = 1e-5  # rad/s in a second, as the gyro warms
LYING_DEVIATION, STANDING_DEVIATION = 2e-4, 8e-4  # rad/s, of one measurement
OUTLIER = 4.0  # deviations, past which a measurement's pull falls off


def new_yaw_drift() -> Array:
    memory = np.zeros(20)
    memory[VARIANCE], memory[TIME] = FIRST_DEVIATION**2, SPELL  # the first state starts a spell
    return memory


@njit
def step_yaw_drift(memory: Array, motion: Array, turn: float, contact: float, dt: float) -> float:
    """Takes the reported yaw's change, and the least of the feet's contacts.

    Returns the Kalman gain, which is zero unless a still spell has just ended.
    """
    memory[VARIANCE] += dt * DRIFT_WALK**2
    memory[TIME] += dt
    memory[TURN] += turn
    memory[CONTACT] = min(memory[CONTACT], contact)
    if memory[TIME] < SPELL:
        return 0.0
    measured, variance = _measure(memory, motion)
    gain = 0.0
    if abs(measured) < LARGEST_DRIFT:  # false for a NaN
        surprise = measured - memory[DRIFT]
        gain = memory[VARIANCE] / max(memory[VARIANCE] + variance, (surprise / OUTLIER) ** 2)
        memory[DRIFT] += gain * surprise
        memory[VARIANCE] *= 1 - gain
    memory[TIME], memory[TURN], memory[CONTACT] = 0.0, 0.0, 1.0
    memory[UP], memory[UP + 1], memory[UP + 2] = upward(motion)
    for joint in range(12):
        memory[Q + joint] = motion[_Q + joint]
    return gain


@njit
def _measure(memory: Array, motion: Array) -> tuple[float, float]:
    """The spell's drift and the variance of that, or NaN if the robot was not still."""
    up = upward(motion)
    lean = subtract(up, vector_at(memory, UP))
    still = dot(lean, lean) < STILL_TILT**2
    for joint in range(12):
        still &= abs(motion[_Q + joint] - memory[Q + joint]) < STILL_JOINT
    # The least-squares turn of the four feet about their centre, in the base frame.
    centre = shift = (0.0, 0.0, 0.0)
    swept = inertia = lowest = 0.0
    for leg in range(4):
        foot = leg_kinematics(leg, joints_of(leg, motion)[0])[0]
        lowest = max(lowest, -dot(foot, up))
        moved = subtract(foot, leg_kinematics(leg, vector_at(memory, Q + 3 * leg))[0])
        foot = subtract(foot, scale(dot(foot, up), up))
        centre, shift = add(centre, scale(0.25, foot)), add(shift, moved)
        swept += dot(up, cross(foot, moved))
        inertia += dot(foot, foot)
    if still and lowest < LYING_DEPTH:
        return memory[TURN] / memory[TIME], LYING_DEVIATION**2
    if still and memory[CONTACT] > 0.5:
        feet_turn = (swept - dot(up, cross(centre, shift))) / (inertia - 4 * dot(centre, centre))
        return (memory[TURN] + feet_turn) / memory[TIME], STANDING_DEVIATION**2
    return math.nan, math.nan
