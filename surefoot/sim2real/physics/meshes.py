"""A concave mesh as ground. Physics engines collide with a mesh's convex hull, which fills pits."""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.sim2real.physics.shapes import HeightField, Mesh, convex_hull

Top = Callable[[float, float], float]  # the mesh's highest point over x, y; -inf beside it

_HOLLOW = 0.005  # m by which a face may lie within the hull of a mesh that counts as convex
_THICKNESS = 0.1  # m, given to a surface that has no underside
_SLIVER, _FLUSH = 1e-6, 1e-4  # m^2 of plan and m of height that count as nothing
_CELL, _MAX_POINTS = 0.02, 1_000_000  # of a height field that stands for a mesh


def is_concave(mesh: Mesh) -> bool:
    corners = (hull := convex_hull(mesh.vertices)).vertices[hull.faces]
    normals = hull.normals / np.maximum(np.linalg.norm(hull.normals, axis=1), 1e-12)[:, None]
    offsets, middles = np.vecdot(normals, corners[:, 0]), mesh.vertices[mesh.faces].mean(axis=1)
    batches = np.array_split(middles, len(middles) // 1000 + 1)
    return any(((offsets - batch @ normals.T).min(axis=1) > _HOLLOW).any() for batch in batches)


def columns(mesh: Mesh, top: Top) -> list[Mesh]:
    """Convex parts that fill the mesh: each upward face, extended down to the undersides below it.

    So a pit stays open, and so does the way under an arch.
    """
    areas = mesh.normals[:, 2] / 2  # in plan; walls have none, and become the columns' sides
    triangles, areas = (
        each[np.abs(areas) > _SLIVER] for each in (mesh.vertices[mesh.faces], areas)
    )
    # Files wind their faces either way. One that is seen from above faces upward.
    seen = np.array([top(x, y) < z + _FLUSH for x, y, z in triangles.mean(axis=1)])
    upward = seen | (areas * areas[seen].sum() > 0)
    undersides, base = triangles[~upward], mesh.vertices[:, 2].min()
    low, high = undersides.min(axis=1), undersides.max(axis=1)
    parts = []
    for face in triangles[upward]:
        start, end = face.min(axis=0), face.max(axis=0)
        overlap = (np.minimum(high, end) - np.maximum(low, start))[:, :2].min(axis=1) > _FLUSH
        below = undersides[overlap & (low[:, 2] < end[2])]
        parts += _columns_under(face, below, base)
    return parts


def as_height_field(mesh: Mesh, top: Top, friction: float | None) -> HeightField:
    """The mesh as it is seen from above, for one with too many faces to make columns of."""
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    cell = max(_CELL, float(np.sqrt((high - low)[:2].prod() / _MAX_POINTS)))
    xs, ys = (np.arange(low[axis] + _FLUSH, high[axis] + cell, cell) for axis in (0, 1))
    grid = np.maximum([[top(x, y) for x in xs] for y in ys], low[2])
    return HeightField(
        grid, (np.ptp(xs) / 2, np.ptp(ys) / 2), (xs.mean(), ys.mean()), 0.0, friction
    )


def _columns_under(face: Array, undersides: Array, base: float) -> list[Mesh]:
    roof, plans, parts = _plane(face), [face[:, :2]], []
    if (undersides[..., 2] < base + _FLUSH).all():  # a flat bottom need not divide the column
        floor = base if len(undersides) else base - _THICKNESS
        return [_column(plans[0], roof, np.array([0.0, 0.0, floor]))]
    beneath = []
    for underside in undersides:
        if len(shared := _divide(plans[0], underside[:, :2])[0]):
            depth = _heights(roof - _plane(underside), shared).mean()
            beneath += [(depth, underside)] * bool(depth > _FLUSH)
    for _, underside in sorted(beneath, key=lambda pair: pair[0]):
        divided = [_divide(plan, underside[:, :2]) for plan in plans]
        parts += [_column(over, roof, _plane(underside)) for over, _ in divided if len(over)]
        plans = [plan for _, beside in divided for plan in beside]
    return parts + [_column(plan, roof, np.array([0.0, 0.0, base - _THICKNESS])) for plan in plans]


def _column(plan: Array, roof: Array, floor: Array) -> Mesh:
    tops = _heights(roof, plan)
    bottoms = np.minimum(_heights(floor, plan), tops - 10 * _FLUSH)
    return convex_hull(np.vstack([np.column_stack([plan, z]) for z in (tops, bottoms)]))


def _plane(triangle: Array) -> Array:
    """a, b, c in z = a x + b y + c"""
    return np.linalg.solve(np.column_stack([triangle[:, :2], np.ones(3)]), triangle[:, 2])


def _heights(plane: Array, points: Array) -> Array:
    return np.asarray(points @ plane[:2] + plane[2])


def _divide(polygon: Array, triangle: Array) -> tuple[Array, list[Array]]:
    """The part of a convex polygon that is within a triangle, and the convex parts that are not."""
    triangle = triangle if _area(triangle) > 0 else triangle[::-1]
    within, beside = polygon, []
    for start, end in zip(triangle, np.roll(triangle, -1, axis=0), strict=True):
        inward = (within - start) @ [start[1] - end[1], end[0] - start[0]]
        beside.append(_positive_part(within, -inward))
        if not len(within := _positive_part(within, inward)):
            return within, [polygon]
    return within, [part for part in beside if len(part)]


def _positive_part(polygon: Array, values: Array) -> Array:
    """Where a linear function, with these values at the corners, is positive. Empty if a sliver."""
    kept = []
    for index in range(len(polygon)):
        before, value = values[index - 1], values[index]
        if before * value < 0:
            kept.append((before * polygon[index] - value * polygon[index - 1]) / (before - value))
        if value >= 0:
            kept.append(polygon[index])
    part = np.reshape(kept, (-1, 2))
    return part if abs(_area(part)) > _SLIVER else part[:0]


def _area(polygon: Array) -> float:
    """Positive if the corners run counter-clockwise."""
    x, y = polygon.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
