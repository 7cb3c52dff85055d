"""The ground: a built-in kind that repeats without end, or the user's own scenery."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.physics.shapes import HeightField, Mesh, Scenery, Solid, joined
from surefoot.sim2real.sim_config import SimConfig

GRID = 0.1  # m between the heights of rough ground
_ROUGH_CELLS = 200  # along each side of its tile
_MARGIN_CELLS = 20  # drawn beyond the tile, for the legs and for motion between two re-centrings
_PATCH_BEHIND, _PATCH_AROUND = 5, 3  # level cells about the origin: just enough to lie on
_START = 0.45  # m from the origin to a ramp or a flight: clear of a lying robot's rear knees
_RAMP_RUN = 30.0  # m: a minute uphill at 0.5 m/s
_RISERS = 4  # in each flight
_TREADS = 0.35, 0.6  # m, shortest and longest
_WIDTH = 20.0  # m, the tile's period in y where the ground does not vary along y
_UNDER_SCENERY = 0.002  # m by which an added floor lies lower, so that no foot touches both

LYING_HEIGHT = 0.11  # m, of the base origin: just clear of the ground
_FOOTPRINT = np.mgrid[-0.42:0.29:15j, -0.24:0.24:11j].reshape(2, -1).T  # m, of a lying robot
_HEADROOM = 0.5  # m
_START_UNEVENNESS = 0.12  # m, from the lowest to the highest point about a plane
_START_SLOPE = 25.0  # degrees
# m, as x + iy in the robot's frame: starts to suggest, the nearest first, and then those behind it.
_ELSEWHERE = -np.outer(np.arange(1, 41) / 4, np.exp(2j * np.pi * np.arange(16) / 16)).ravel()


@dataclass(frozen=True, eq=False)
class Terrain:
    """The union of a level floor, solids and height fields.

    With a `period` they cover a little more than one tile, which is kept under the robot.
    """

    period: tuple[float, float] | None = (_WIDTH, _WIDTH)  # m in x and y
    floor: float = 0.0  # m
    solids: tuple[Solid, ...] = ()
    fields: tuple[HeightField, ...] = ()

    def tile_centre(self, x: float, y: float) -> tuple[float, float]:
        """Where to put the geometry so that it lies under this point."""
        if self.period is None:
            return 0.0, 0.0
        along, across = self.period
        return round(x / along) * along, round(y / across) * across

    def height(self, x: float, y: float) -> float:
        """Of the ground at a point of the world, m."""
        return float(self.heights(np.array([[x, y]]))[0])

    def heights(self, points: Array, ceiling: float = math.inf) -> Array:
        """Of the ground at `points` (n, 2), m. What is wholly above `ceiling` does not count."""
        if self.period is not None:
            points = points - np.round(points / self.period) * self.period
        heights = np.full(len(points), self.floor)
        for field in self.fields:
            np.maximum(heights, field.heights(points), out=heights)
        for solid in self._solids_over(points) if self.solids else ():
            np.maximum(heights, solid.heights(points, ceiling), out=heights)
        return heights

    def mesh(self, x: float, y: float, reach: float) -> Mesh:
        """All the ground within `reach` m of a point along x and y, for drawing."""
        square = np.array([x, y]) + reach * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        floor = np.column_stack([square, np.full(4, self.floor)])
        meshes = [Mesh(floor, np.array([[0, 1, 2], [0, 2, 3]]))]
        period = np.array(self.period or (0.0, 0.0))
        first, last = np.round(square[::2] / (self.period or np.inf)).astype(int)
        for tile in np.ndindex(*last - first + 1):
            centre = (first + tile) * period
            parts = [solid.mesh for solid in self._solids_over(square - centre)]
            parts += [field.mesh((x - centre[0], y - centre[1]), reach) for field in self.fields]
            meshes += [Mesh(vertices + np.append(centre, 0), faces) for vertices, faces in parts]
        return joined(meshes)

    def single_field(self, most_points: float = math.inf) -> HeightField | None:
        """All the fields as one, with square cells along x and y, as Isaac Lab needs them."""
        if not self.fields:
            return None
        first, cell = self.fields[0], min(field.cell.min() for field in self.fields)
        plain = len(self.fields) == 1 and not first.yaw and math.isclose(*first.cell)
        corners = np.vstack([field.corners() for field in self.fields])
        low, high = corners.min(axis=0), corners.max(axis=0)
        counts = np.ceil((high - low) / cell - 1e-6).astype(int) + 1
        if counts.prod() > most_points:
            raise InputError(
                f"sim.scene: its height fields make {counts.prod():,} points on one grid, past "
                f"Isaac Lab's limit of {most_points:,}. Crop them, coarsen them, or use MuJoCo."
            )
        if plain:
            return first
        points = np.dstack(np.meshgrid(*map(np.arange, counts))) * cell + low
        bare = Terrain(None, self.floor - _UNDER_SCENERY, fields=self.fields)
        grid = bare.heights(points.reshape(-1, 2)).reshape(counts[::-1])
        reach = cell * (counts - 1) / 2
        return HeightField(grid, tuple(reach), tuple(low + reach), friction=first.friction)

    def lying_pose(self, start: tuple[float, ...]) -> tuple[Array, Array]:
        """The position and quaternion of a robot that lies at x, y and a heading in degrees."""
        x, y, degrees = (*start, 0.0)[:3]
        if self.period and not any(start):  # every built-in kind has a level patch there
            return np.array([0.0, 0.0, LYING_HEIGHT]), np.array([1.0, 0.0, 0.0, 0.0])
        if pose := self._lie_at(x, y, degrees):
            return pose
        places = (_ELSEWHERE * np.exp(1j * math.radians(degrees)) + complex(x, y)).round(1) + 0j
        free = next((at for at in places if self._lie_at(at.real, at.imag, degrees)), None)
        advice = "Nor can it within 10 m. Choose a place with --start X,Y,DEGREES."
        if free is not None:
            advice = f"It can with --start {free.real:g},{free.imag:g},{degrees:g}."
        raise InputError(
            f"sim.start: the robot cannot lie at x {x:g}, y {y:g} m, where the ground is too "
            f"uneven or too steep. {advice}"
        )

    def _lie_at(self, x: float, y: float, degrees: float) -> tuple[Array, Array] | None:
        from scipy.spatial.transform import Rotation  # late: level ground never needs it

        turn = Rotation.from_euler("z", degrees, degrees=True)
        points = _FOOTPRINT @ turn.as_matrix()[:2, :2].T + [x, y]
        ground = self.heights(points, math.inf if self.period else -math.inf)
        while ((higher := self.heights(points, ground.max() + _HEADROOM)) > ground).any():
            ground = higher  # up through a stack, but not onto a roof
        plane = np.column_stack([_FOOTPRINT, np.ones(len(ground))])
        ahead, left, middle = fit = np.linalg.lstsq(plane, ground)[0]
        bumps, slope = ground - plane @ fit, math.degrees(math.atan(math.hypot(ahead, left)))
        if np.ptp(bumps) > _START_UNEVENNESS or slope > _START_SLOPE:
            return None
        turn *= Rotation.from_euler("YX", [-math.atan(ahead), math.atan(left)])
        z = middle + bumps.max() + LYING_HEIGHT / math.cos(math.radians(slope))
        return np.array([x, y, z]), turn.as_quat(scalar_first=True)

    @functools.cached_property
    def _extents(self) -> Array:
        """(2, solids, 2): the lowest and the highest x and y of each."""
        corners = [solid.mesh.vertices[:, :2] for solid in self.solids]
        extents = [[each.min(axis=0), each.max(axis=0)] for each in corners]
        return np.reshape(extents, (-1, 2, 2)).swapaxes(0, 1)

    def _solids_over(self, points: Array) -> list[Solid]:
        low, high = self._extents
        near = ((low <= points.max(axis=0)) & (high >= points.min(axis=0))).all(axis=1)
        return [self.solids[index] for index in np.flatnonzero(near)]


def make_terrain(config: SimConfig) -> Terrain:
    terrain, sceneries = built_in_terrain(config), scenery_of(config)
    solids = tuple(solid for each in sceneries for solid in each.solids)
    fields = tuple(field for each in sceneries for field in each.fields)
    floor = next((each.floor for each in sceneries if each.floor is not None), None)
    if config.scene:  # a model's floor could bury it
        floor = sceneries[0].floor
    if not (solids or fields or floor):
        return terrain
    if floor is None:
        lowest = [field.grid.min() for field in fields] or [_UNDER_SCENERY]
        floor = float(min(*lowest, *(solid.lowest_top() for solid in solids), math.inf))
        floor -= _UNDER_SCENERY
    # One tile of the built-in kind takes the floor's place.
    up = np.array([0.0, 0.0, floor])
    solids += tuple(replace(each, position=each.position + up) for each in terrain.solids)
    fields += tuple(replace(each, grid=each.grid + floor) for each in terrain.fields)
    return Terrain(None, terrain.floor + floor, solids, fields)


def scenery_of(config: SimConfig) -> list[Scenery]:
    """What `scene` holds, and then what `model` holds besides the robot."""
    files = [(config.scene, config.scene_scale)] if config.scene else []
    model = config.model if config.model_scenery else None
    if model and not (config.scene and config.scene.resolve() == model.resolve()):
        files.append((model, None))
    if not files:
        return []
    from surefoot.sim2real.physics.scene_file import read_scenery  # late: it loads MuJoCo

    return [read_scenery(path, scale) for path, scale in files]


def built_in_terrain(config: SimConfig) -> Terrain:
    random = np.random.default_rng([config.seed, 1])
    match config.terrain:
        case TerrainKind.FLAT:
            return Terrain()
        case TerrainKind.ROUGH:
            return _rough(config.roughness, random)
        case TerrainKind.SLOPE:
            return _ramps(math.radians(config.slope_degrees))
        case TerrainKind.STEPS:
            return _stairs(config.step_height, random)


def _rough(roughness: float, random: np.random.Generator) -> Terrain:
    tile = random.uniform(-roughness, roughness, (_ROUGH_CELLS, _ROUGH_CELLS))
    middle = _ROUGH_CELLS // 2
    end = middle + _PATCH_AROUND + 1
    tile[middle - _PATCH_AROUND : end, middle - _PATCH_BEHIND : end] = 0.0
    grid = np.pad(tile, (_MARGIN_CELLS, _MARGIN_CELLS + 1), mode="wrap")
    reach = GRID * (len(grid) - 1) / 2
    field = HeightField(grid, (reach, reach))
    return Terrain((_ROUGH_CELLS * GRID,) * 2, floor=-roughness - 0.1, fields=(field,))


def _slab(x: float, z: float, half_length: float, pitch: float = 0.0) -> Solid:
    """A box 1 m thick, across the whole tile."""
    cos, sin = math.cos(pitch), math.sin(pitch)
    rotation = np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]])
    return Solid("box", np.array([half_length, _WIDTH, 0.5]), np.array([x, 0.0, z]), rotation)


def _ramps(angle: float) -> Terrain:
    """Ridges ahead and behind, each made of two slabs."""
    crest, rise = _START + _RAMP_RUN, _RAMP_RUN * math.tan(angle)
    inset, height = (_RAMP_RUN - math.sin(angle)) / 2, (rise - math.cos(angle)) / 2
    slabs = tuple(
        _slab(ridge + side * inset, height, _RAMP_RUN / math.cos(angle) / 2, side * angle)
        for ridge in (-crest, crest)
        for side in (-1, 1)
    )
    return Terrain((2 * crest, _WIDTH), solids=slabs)


def _stairs(rise: float, random: np.random.Generator) -> Terrain:
    """Flights up and down again, ahead and behind, each a stack of slabs."""
    *edges, crest = _START + np.cumsum([0.0, *random.uniform(*_TREADS, _RISERS)])
    slabs = tuple(
        # Each reaches below the floor, so that a foot is never pushed out underneath one.
        _slab(ridge, level * rise - 0.5, crest - edge)
        for ridge in (-crest, crest)
        for level, edge in enumerate(edges, 1)
    )
    return Terrain((2 * crest, _WIDTH), solids=slabs)
