"""Where spheres on the robot meet the tiles, as tangent planes for the physics engine.

A step against planes takes MuJoCo half the time of one against its own height field, and planes
can also be the upright faces of stairs, which a height field cannot.
"""

import math

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.vectors import Vector, add, cross, dot, scale, subtract
from surefoot.kernels import njit
from surefoot.sim2real.batch.tiles import CELL, CELLS

_UP = (0.0, 0.0, 1.0)
_FAR = 1.0  # m, the distance given to ground that is out of reach
_REACH = 0.004  # m past a sphere's surface, within which ground is looked for

Face = tuple[float, Vector]  # signed distance from a point, and the outward normal


@njit
def _corner(tile: Array, i: int, j: int) -> Vector:
    return i * CELL, j * CELL, tile[i & (CELLS - 1), j & (CELLS - 1)]


@njit
def _height(tile: Array, blocky: bool, x: float, y: float) -> float:
    i, j = math.floor(x / CELL), math.floor(y / CELL)
    first: float = _corner(tile, i, j)[2]
    if blocky:
        return first
    u, v = x / CELL - i, y / CELL - j
    side = _corner(tile, i + 1, j)[2] if u > v else _corner(tile, i, j + 1)[2]
    return first + max(u, v) * (side - first) + min(u, v) * (_corner(tile, i + 1, j + 1)[2] - side)


@njit
def ground_heights(
    heights: Array, blocky: NDArray[np.bool_], tiles: NDArray[np.int64], points: Array
) -> Array:
    """The ground under (robots, k, 2 or 3) points, each robot on its own tile. (robots, k), m."""
    result = np.empty(points.shape[:2])
    for row, tile in enumerate(tiles):
        for k in range(points.shape[1]):
            x, y = points[row, k, 0], points[row, k, 1]
            result[row, k] = _height(heights[tile], blocky[tile], x, y)
    return result


@njit
def _away(offset: Vector) -> Face:
    distance = math.sqrt(dot(offset, offset)) + 1e-12
    return distance, scale(1 / distance, offset)


@njit
def _from_edge(point: Vector, start: Vector, end: Vector) -> Vector:
    edge, offset = subtract(end, start), subtract(point, start)
    return subtract(offset, scale(min(max(dot(offset, edge) / dot(edge, edge), 0.0), 1.0), edge))


@njit
def _triangle(tile: Array, i: int, j: int, half: int, point: Vector, reach: float) -> Face:
    a, b, c = (
        _corner(tile, i, j),
        _corner(tile, i + 1, j + half),
        _corner(tile, i + 1 - half, j + 1),
    )
    if point[2] - max(a[2], b[2], c[2]) > reach:
        return _FAR, _UP
    normal = _away(cross(subtract(b, a), subtract(c, a)))[1]
    distance = dot(subtract(point, a), normal)
    if distance > reach:
        return _FAR, _UP
    u, v = point[0] / CELL - i, point[1] / CELL - j
    along, across = (v, u) if half else (u, v)
    if distance < 0:  # buried, if this is the triangle overhead
        return (distance, normal) if 0 <= across <= along <= 1 else (_FAR, _UP)
    nearest, outside = (_FAR, 0.0, 0.0), False
    for start, end in ((a, b), (b, c), (c, a)):
        if dot(cross(subtract(end, start), subtract(point, start)), normal) < 0:
            offset, outside = _from_edge(point, start, end), True
            if dot(offset, offset) < dot(nearest, nearest):
                nearest = offset
    return _away(nearest) if outside else (distance, normal)


@njit
def _block(tile: Array, i: int, j: int, point: Vector) -> Face:
    x, y, z = subtract(point, _corner(tile, i, j))
    offset = x - min(max(x, 0.0), CELL), y - min(max(y, 0.0), CELL), max(z, 0.0)
    if dot(offset, offset) > 0:
        return _away(offset)
    face = z, _UP  # buried: leave by the top, or by a nearer side that is open
    for di, dj, distance in ((-1, 0, -x), (1, 0, x - CELL), (0, -1, -y), (0, 1, y - CELL)):
        if distance > face[0] and _corner(tile, i + di, j + dj)[2] < point[2]:
            face = distance, (float(di), float(dj), 0.0)
    return face


@njit
def _two_faces(tile: Array, blocky: bool, point: Vector, reach: float) -> tuple[Face, Face]:
    """The nearest face, and the next if the two form a hollow."""
    first = second = (_FAR, _UP)
    for i in range(
        math.floor((point[0] - reach) / CELL), math.floor((point[0] + reach) / CELL) + 1
    ):
        low, high = math.floor((point[1] - reach) / CELL), math.floor((point[1] + reach) / CELL)
        for j in range(low, high + 1):
            for half in range(1 if blocky else 2):
                face = (
                    _block(tile, i, j, point)
                    if blocky
                    else _triangle(tile, i, j, half, point, reach)
                )
                if face[0] < first[0]:
                    first, face = face, first
                    if not _stands_out(second, first):
                        second = (_FAR, _UP)
                if face[0] < second[0] and _stands_out(face, first):
                    second = face
    return first, second


@njit
def _over_level_blocks(tile: Array, point: Vector, reach: float) -> float:
    """The point's height above the blocks within reach, if those are all level. Otherwise -1."""
    left, right = math.floor((point[0] - reach) / CELL), math.floor((point[0] + reach) / CELL)
    low, high = math.floor((point[1] - reach) / CELL), math.floor((point[1] + reach) / CELL)
    height: float = _corner(tile, left, low)[2]
    level = True
    for i in range(left, right + 1):
        for j in range(low, high + 1):
            level &= _corner(tile, i, j)[2] == height
    return point[2] - height if level else -1.0


@njit
def _stands_out(face: Face, nearest: Face) -> bool:
    """Whether the nearest point of `face` lies above the plane of `nearest`."""
    return nearest[0] - face[0] * dot(face[1], nearest[1]) > 1e-4


@njit
def place_planes(
    heights: Array,
    blocky: NDArray[np.bool_],
    tiles: NDArray[np.int64],
    centres: Array,
    radii: Array,
    positions: Array,
    quaternions: Array,
    gaps: Array,
    normals: Array,
) -> None:
    """Set one plane for each sphere, then a second one for each of the first spheres that has one.

    `centres` is (robots, spheres, 3) and `positions` (robots, planes, 3). Also fills each sphere's
    gap to its nearest face, m, and that face's normal.
    """
    spheres, planes = len(radii), positions.shape[1]
    for row, tile in enumerate(tiles):
        ground = heights[tile]
        for k in range(spheres):
            centre = centres[row, k, 0], centres[row, k, 1], centres[row, k, 2]
            reach = radii[k] + _REACH
            above = _over_level_blocks(ground, centre, reach) if blocky[tile] else -1.0
            faces = (min(above, _FAR), _UP), (_FAR, _UP)  # the usual case, and a cheap one
            if above <= 0:
                faces = _two_faces(ground, blocky[tile], centre, reach)
            gaps[row, k] = faces[0][0] - radii[k]
            for axis in range(3):
                normals[row, k, axis] = faces[0][1][axis]
            for which, plane in enumerate(range(k, planes, spheres)):
                distance, normal = faces[which]
                point = add(centre, scale(-distance, normal))
                turn = _away((1 + normal[2], -normal[1], normal[0]))[1]  # z onto the normal
                for axis in range(3):
                    positions[row, plane, axis] = point[axis]
                    quaternions[row, plane, axis] = turn[axis]
