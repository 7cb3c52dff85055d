"""The gyro's offset from the rate at which the reported orientation turns.

    offset = mean(gyro - 2 vec(conj(q_before) q) / dt)

The firmware holds roll and pitch to gravity, so about those axes this is the gyro's bias, moving
or not. Left in, 0.012 rad/s over legs of 0.3 m reads as 4 mm/s. About the vertical, the reported
yaw may drift with the gyro: the odometer learns that part.
"""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.estimation.smoothing import follow
from surefoot.go2.state import GYRO
from surefoot.go2.vectors import Vector, add, cross, dot, scale, subtract, vector_at
from surefoot.kernels import njit

# The memory: the offset, the last quaternion, and the seconds of samples behind the offset.
OFFSET, LAST_W, LAST_XYZ, AVERAGED_TIME = 0, 3, 4, 7
_GYRO = GYRO.start

FIRST_TIME, LONGEST_TIME = 0.2, 30.0  # s over which the offset is averaged
LONGEST_GAP = 0.005  # s; one gyro sample does not stand for a longer step
LARGEST_MISMATCH = 1.0  # rad/s; past this the orientation has jumped or stuck
LARGEST_OFFSET = 0.05  # rad/s, four times the worst reported; more is a fault, and no bias


def new_gyro_offset() -> Array:
    memory = np.zeros(8)
    memory[AVERAGED_TIME] = FIRST_TIME
    return memory


@njit
def step_gyro_offset(memory: Array, motion: Array, dt: float) -> Vector:
    """The offset, rad/s in the base frame."""
    w0, v0, w, v = memory[LAST_W], vector_at(memory, LAST_XYZ), motion[0], vector_at(motion, 1)
    memory[LAST_W], memory[LAST_XYZ], memory[LAST_XYZ + 1], memory[LAST_XYZ + 2] = w, *v
    alignment = w0 * w + dot(v0, v)  # q and -q are the same orientation
    turn = subtract(scale(w0, v), add(scale(w, v0), cross(v0, v)))
    mismatch = subtract(vector_at(motion, _GYRO), scale(math.copysign(2 / dt, alignment), turn))
    if dt < LONGEST_GAP and alignment != 0 and dot(mismatch, mismatch) < LARGEST_MISMATCH**2:
        for axis in range(3):
            offset = follow(memory[OFFSET + axis], mismatch[axis], dt, memory[AVERAGED_TIME])
            memory[OFFSET + axis] = min(max(offset, -LARGEST_OFFSET), LARGEST_OFFSET)
        memory[AVERAGED_TIME] = min(memory[AVERAGED_TIME] + dt, LONGEST_TIME)
    return vector_at(memory, OFFSET)
