"""Leg kinematics: joint angles in motor order to foot centres in the base frame, and back.

The `leg_*` kernels take one leg and return tuples, so compiled callers allocate nothing.
"""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import CALF_LENGTH, HIP_LENGTH, HIP_POSITIONS, SIDE, THIGH_LENGTH
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.vectors import Vector, add, cross, dot, scale, subtract, vector_at
from surefoot.kernels import njit

TOLERANCE = 1e-7  # m; a closed-form solution this near its target needs no refinement
REFINEMENTS = 12
DAMPING = 1e-4  # m^2, keeps the pseudo-inverse bounded where the Jacobian loses rank


def foot_positions(q: Array) -> Array:
    """Foot centres, m. (..., 12) to (..., 4, 3)."""
    feet = np.empty((*q.shape[:-1], 4, 3))
    _foot_positions(_rows(q), feet.reshape(-1, 4, 3))
    return feet


def jacobians(q: Array) -> Array:
    """Each foot's velocity per joint speed of its leg. (..., 12) to (..., 4, 3 axes, 3 joints)."""
    return _jacobians(_rows(q)).reshape(*q.shape[:-1], 4, 3, 3)


def inverse_kinematics(feet: Array) -> Array:
    """Joint angles within their limits, rad. (..., 4, 3) to (..., 12).

    A foot that cannot reach its target goes to a nearest point that it can reach.
    """
    return _inverse_kinematics(_rows(feet)).reshape(*feet.shape[:-2], 12)


def _rows(values: Array) -> Array:
    """One array type for every caller, since a second would compile in the middle of a run."""
    return np.array(values, np.float64, order="C").reshape(-1, 12)


@njit
def leg_kinematics(leg: int, q: Vector) -> tuple[Vector, tuple[Vector, Vector, Vector]]:
    """The foot centre, and the columns of its Jacobian: hip, thigh, calf."""
    sin, cos = math.sin(q[0]), math.cos(q[0])
    # Forward and downward extents in the plane of the leg, from the knee and from the thigh joint.
    calf_x, calf_down = -CALF_LENGTH * math.sin(q[1] + q[2]), CALF_LENGTH * math.cos(q[1] + q[2])
    x, down = calf_x - THIGH_LENGTH * math.sin(q[1]), calf_down + THIGH_LENGTH * math.cos(q[1])
    sideways = SIDE[leg] * HIP_LENGTH
    y, z = sideways * cos + down * sin, sideways * sin - down * cos
    foot = add(vector_at(HIP_POSITIONS[leg], 0), (x, y, z))
    return foot, (
        (0.0, -z, y),
        (-down, x * sin, -x * cos),
        (-calf_down, calf_x * sin, -calf_x * cos),
    )


@njit
def solve(columns: tuple[Vector, Vector, Vector], b: Vector) -> Vector:
    """The x for which the matrix with these columns, times x, is b. Not finite if singular."""
    first, second, third = columns
    rows = cross(second, third), cross(third, first), cross(first, second)
    return scale(1.0 / dot(first, rows[0]), (dot(rows[0], b), dot(rows[1], b), dot(rows[2], b)))


@njit
def _limited(leg: int, joint: int, angle: float) -> float:
    """The angle within the joint's range that is nearest, going either way round."""
    lower, upper = LOWER[3 * leg + joint], UPPER[3 * leg + joint]
    start = (lower + upper) / 2 - math.pi
    angle = start + (angle - start) % math.tau
    return float(lower if angle < lower else upper if angle > upper else angle)  # keeps a NaN


@njit
def _closed_form(leg: int, target: Vector, branch: float) -> Vector:
    """`branch` is 1 for a foot below the thigh joint in the plane of the leg, -1 for one above."""
    x, y, z = subtract(target, vector_at(HIP_POSITIONS[leg], 0))
    sideways = SIDE[leg] * HIP_LENGTH
    down = branch * math.sqrt(max(y * y + z * z - sideways**2, 0.0))
    hip = _limited(leg, 0, math.atan2(z, y) - math.atan2(-down, sideways))
    down = y * math.sin(hip) - z * math.cos(hip)  # differs if the hip met its limit
    bend = (x * x + down * down - THIGH_LENGTH**2 - CALF_LENGTH**2) / (
        2 * THIGH_LENGTH * CALF_LENGTH
    )
    calf = _limited(leg, 2, -math.acos(min(max(bend, -1.0), 1.0)))
    lean = math.atan2(CALF_LENGTH * math.sin(calf), THIGH_LENGTH + CALF_LENGTH * math.cos(calf))
    return hip, _limited(leg, 1, math.atan2(-x, down) - lean), calf


@njit
def _miss(leg: int, q: Vector, target: Vector) -> float:
    error = subtract(target, leg_kinematics(leg, q)[0])
    return math.sqrt(dot(error, error))


@njit
def _free_column(index: int, angle: float, column: Vector, error: Vector) -> Vector:
    """The Jacobian's column, or zero if the error presses this joint against a limit."""
    pull = dot(column, error)
    pressed = (angle <= LOWER[index] and pull < 0) or (angle >= UPPER[index] and pull > 0)
    return (0.0, 0.0, 0.0) if pressed else column


@njit
def _refined(leg: int, q: Vector, target: Vector) -> Vector:
    """Steps of the damped pseudo-inverse, (J'J + damping)^-1 J' error, while they help."""
    miss, damping = _miss(leg, q, target), DAMPING
    for _ in range(REFINEMENTS):
        if not miss > TOLERANCE:
            break
        foot, columns = leg_kinematics(leg, q)
        error = subtract(target, foot)
        a = _free_column(3 * leg, q[0], columns[0], error)
        b = _free_column(3 * leg + 1, q[1], columns[1], error)
        c = _free_column(3 * leg + 2, q[2], columns[2], error)
        normal = (
            (dot(a, a) + damping, dot(a, b), dot(a, c)),
            (dot(a, b), dot(b, b) + damping, dot(b, c)),
            (dot(a, c), dot(b, c), dot(c, c) + damping),
        )
        moved = add(q, solve(normal, (dot(a, error), dot(b, error), dot(c, error))))
        moved = _limited(leg, 0, moved[0]), _limited(leg, 1, moved[1]), _limited(leg, 2, moved[2])
        moved_miss = _miss(leg, moved, target)
        if moved_miss < miss:
            q, miss = moved, moved_miss
        else:
            damping *= 10
    return q


@njit
def _leg_angles(leg: int, target: Vector) -> Vector:
    below = _refined(leg, _closed_form(leg, target, 1.0), target)
    miss = _miss(leg, below, target)
    if not miss > TOLERANCE:
        return below
    above = _refined(leg, _closed_form(leg, target, -1.0), target)
    return above if _miss(leg, above, target) < miss - TOLERANCE else below


@njit
def _foot_positions(q: Array, feet: Array) -> None:
    for row in range(len(q)):
        for leg in range(4):
            foot = feet[row, leg]
            foot[0], foot[1], foot[2] = leg_kinematics(leg, vector_at(q[row], 3 * leg))[0]


@njit
def _jacobians(q: Array) -> Array:
    result = np.empty((len(q), 4, 3, 3))
    for row in range(len(q)):
        for leg in range(4):
            columns = leg_kinematics(leg, vector_at(q[row], 3 * leg))[1]
            for joint in range(3):
                for axis in range(3):
                    result[row, leg, axis, joint] = columns[joint][axis]
    return result


@njit
def _inverse_kinematics(feet: Array) -> Array:
    q = np.empty((len(feet), 4, 3))
    for row in range(len(feet)):
        for leg in range(4):
            q[row, leg] = _leg_angles(leg, vector_at(feet[row], 3 * leg))
    return q
