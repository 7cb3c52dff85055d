"""What ground is made of: convex solids and height fields, fixed in the world."""

import functools
import hashlib
import itertools
from dataclasses import astuple, dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array

Kind = Literal["box", "sphere", "ellipsoid", "cylinder", "capsule", "mesh"]
Faces = NDArray[np.intp]
_SIDES = 32  # of a round shape's polygon, which then lies within 1% of its radius
_ROUNDING = 2e-5  # m; MuJoCo holds a mesh's vertices in single precision


class Mesh(NamedTuple):
    """Triangles, each counter-clockwise when seen from outside."""

    vertices: Array  # (n, 3) m
    faces: Faces  # (m, 3)

    @property
    def normals(self) -> Array:
        """(m, 3), each as long as twice its face's area."""
        a, b, c = self.vertices[self.faces.T]
        return np.cross(b - a, c - a)


def joined(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def convex_hull(points: Array) -> Mesh:
    from scipy.spatial import ConvexHull  # late: level ground never needs it

    # A point that rounding lifts just off a face or an edge is no corner. MuJoCo's search for the
    # deepest contact stops at one, and throws the robot.
    points = points[ConvexHull(points, qhull_options=f"C-{_ROUNDING}").vertices]
    hull = ConvexHull(points)
    faces = hull.simplices.astype(np.intp)
    inward = np.vecdot(Mesh(points, faces).normals, hull.equations[:, :3]) < 0
    faces[inward] = faces[inward, ::-1]
    used, renumbered = np.unique(faces, return_inverse=True)
    return Mesh(points[used], renumbered.reshape(-1, 3))


@functools.cache
def _unit(kind: Kind) -> Mesh:
    """A shape of size 1. A capsule's two halves are 2 apart."""
    if kind == "box":
        return convex_hull(np.array([*itertools.product([-1.0, 1.0], repeat=3)]))
    angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
    latitudes = [0.0] if kind == "cylinder" else angles[: _SIDES // 4 + 1]
    lift = float(kind in ("cylinder", "capsule"))
    half = np.array(
        [
            [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up) + lift]
            for up in latitudes
            for around in angles
        ]
    )
    return convex_hull(np.unique(np.vstack([half, half * [1, 1, -1]]).round(12), axis=0))


@dataclass(frozen=True, eq=False)
class Solid:
    """A convex body."""

    kind: Kind
    size: Array  # (3,) m, as MuJoCo gives it: half extents, or the radius and half the length
    position: Array  # (3,) m
    rotation: Array  # (3, 3), its frame to the world's
    friction: float | None = None  # None is the config's
    hull: Mesh | None = None  # of a mesh, in its own frame

    @functools.cached_property
    def mesh(self) -> Mesh:
        vertices, faces = self.hull or _unit(self.kind)
        radius, half_length, _ = self.size
        if self.kind == "capsule":
            ends = np.sign(vertices[:, 2:]) * [0, 0, 1]
            vertices = radius * (vertices - ends) + half_length * ends
        elif self.kind != "mesh":
            scales = {"sphere": [radius] * 3, "cylinder": [radius, radius, half_length]}
            vertices = vertices * scales.get(self.kind, self.size)
        return Mesh(vertices @ self.rotation.T + self.position, faces)

    @functools.cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """z <= (x, y, 1) . each column of the first, and z >= that of the second."""
        normals = self.mesh.normals
        lengths = np.linalg.norm(normals, axis=1)
        real = lengths > 1e-12
        normals = normals[real] / lengths[real, None]
        offsets = np.vecdot(normals, self.mesh.vertices[self.mesh.faces[real, 0]])
        upward = np.where(np.abs(normals[:, 2]) < 1e-9, 1e-9, normals[:, 2])  # a wall is very steep
        planes = np.array([-normals[:, 0], -normals[:, 1], offsets]) / upward
        return planes[:, upward > 0], planes[:, upward < 0]

    def heights(self, points: Array, ceiling: float) -> Array:
        """Of its top over `points` (n, 2); -inf beside it, and where it is all above `ceiling`."""
        above, below = (points @ planes[:2] + planes[2] for planes in self._bounds)
        top, bottom = above.min(axis=1), below.max(axis=1)
        return np.where((bottom <= top) & (bottom <= ceiling), top, -np.inf)

    def lowest_top(self) -> float:
        """The lowest point that could be stood on."""
        normals = self.mesh.normals
        upward = normals[:, 2] > 0.5 * np.linalg.norm(normals, axis=1)
        return float(self.mesh.vertices[self.mesh.faces[upward], 2].min(initial=np.inf))


@dataclass(frozen=True, eq=False)
class HeightField:
    """Heights on a grid. Each cell is two triangles that share the diagonal (0, 0) to (1, 1)."""

    grid: Array  # m in the world, [y, x]
    reach: tuple[float, float]  # m from its centre to its edges, along its own x and y
    centre: tuple[float, float] = (0.0, 0.0)  # m
    yaw: float = 0.0  # rad
    friction: float | None = None  # None is the config's

    @property
    def cell(self) -> Array:
        """(2,) m"""
        cell: Array = 2 * np.array(self.reach) / (np.array(self.grid.shape[::-1]) - 1)
        return cell

    @functools.cached_property
    def _to_grid(self) -> Array:
        """(2, 2): takes rows of offsets in the world to columns and rows of the grid."""
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        return np.asarray(np.array([[cos, -sin], [sin, cos]]) / self.cell)

    def corners(self) -> Array:
        """(4, 2) m"""
        signs = np.array([*itertools.product([-1, 1], repeat=2)])
        corners: Array = signs * self.reach / self.cell @ np.linalg.inv(self._to_grid) + self.centre
        return corners

    def heights(self, points: Array) -> Array:
        """Over `points` (n, 2); -inf beside it."""
        last = np.array(self.grid.shape[::-1]) - 1
        place = (points - self.centre) @ self._to_grid + last / 2
        corner = np.minimum(np.maximum(place, 0), last - 1).astype(np.intp)
        (column, row), (u, v) = corner.T, (place - corner).T
        most, least, grid = np.maximum(u, v), np.minimum(u, v), self.grid
        height = (1 - most) * grid[row, column] + least * grid[row + 1, column + 1]
        height += (most - least) * grid[row + (u <= v), column + (u > v)]
        return np.where((least >= -1e-9) & (most <= 1 + 1e-9), height, -np.inf)

    def mesh(self, near: tuple[float, float] = (0.0, 0.0), within: float = np.inf) -> Mesh:
        """At least the part that is `within` m of `near` along x and y."""
        last = np.array(self.grid.shape[::-1]) - 1
        middle = np.subtract(near, self.centre) @ self._to_grid + last / 2
        span = within * (abs(np.cos(self.yaw)) + abs(np.sin(self.yaw))) / self.cell + 1
        first, end = np.clip([middle - span, middle + span], 0, last).astype(int)
        columns, rows = np.meshgrid(*map(np.arange, first, end + 1))
        level = (np.dstack([columns, rows]) - last / 2) @ np.linalg.inv(self._to_grid) + self.centre
        width = columns.shape[1]
        corners = np.arange(columns.size).reshape(columns.shape)[:-1, :-1].reshape(-1, 1, 1)
        faces = corners + np.array([[0, 1, width + 1], [0, width + 1, width]])
        return Mesh(
            np.dstack([level, self.grid[rows, columns]]).reshape(-1, 3), faces.reshape(-1, 3)
        )


@dataclass(frozen=True, eq=False)
class Scenery:
    """The ground that a file of the user's describes."""

    solids: tuple[Solid, ...] = ()
    fields: tuple[HeightField, ...] = ()
    floor: float | None = None  # m, of its level plane if it has one
    notes: tuple[str, ...] = ()  # whatever is not simulated as the file has it

    @functools.cached_property
    def digest(self) -> str:
        """Of its shapes, from whichever included files and assets they came."""
        digest = hashlib.sha256(repr(self.floor).encode())
        for part in itertools.chain(*map(astuple, self.solids), *map(astuple, self.fields)):
            values = part.vertices if isinstance(part, Mesh) else part
            digest.update(b"-" if values is None else np.array(values).tobytes())
        return digest.hexdigest()
