"""3-vectors as tuples, for compiled code: they live in registers, where arrays would allocate."""

from surefoot.arrays import Array
from surefoot.kernels import njit

Vector = tuple[float, float, float]


@njit
def vector_at(values: Array, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@njit
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@njit
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@njit
def scale(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@njit
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@njit
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
