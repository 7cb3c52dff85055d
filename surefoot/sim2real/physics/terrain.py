"""Endless ground. One tile repeats in x and y; the robot starts on a level patch at the origin."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.sim2real.sim_config import SimConfig, TerrainKind

GRID = 0.1  # m between the heights of rough ground
_ROUGH_CELLS = 200  # along each side of its tile
_MARGIN_CELLS = 20  # drawn beyond the tile, for the legs and for motion between two re-centrings
_PATCH_BEHIND, _PATCH_AROUND = 5, 3  # level cells about the origin: just enough to lie on
_START = 0.45  # m from the origin to a ramp or a flight: clear of a lying robot's rear knees
_RAMP_RUN = 30.0  # m: a minute uphill at 0.5 m/s
_RISERS = 4  # in each flight
_TREADS = 0.35, 0.6  # m, shortest and longest
_WIDTH = 20.0  # m, the tile's period in y where the ground does not vary along y


class Box(NamedTuple):
    centre: tuple[float, float, float]  # m
    half_size: tuple[float, float, float]  # m
    pitch: float = 0.0  # rad about y


@dataclass(frozen=True)
class Terrain:
    """The union of a level floor, boxes and a height grid, covering a little more than a tile."""

    period: tuple[float, float] = (_WIDTH, _WIDTH)  # m in x and y
    floor: float = 0.0  # m
    boxes: tuple[Box, ...] = ()
    grid: Array | None = None  # m, [y, x], centred on the origin
    profile: Array | None = None  # (2, n): |x| and the height of the boxes there, over half a tile

    def tile_centre(self, x: float, y: float) -> tuple[float, float]:
        """Where to put the geometry so that it lies under this point."""
        along, across = self.period
        return round(x / along) * along, round(y / across) * across

    def height(self, x: float, y: float) -> float:
        """Of the ground at a point of the world, m."""
        centre_x, centre_y = self.tile_centre(x, y)
        x, y = x - centre_x, y - centre_y
        if self.profile is not None:
            return float(np.interp(abs(x), *self.profile))
        if self.grid is None:
            return self.floor
        middle = len(self.grid) // 2
        (column, u), (row, v) = divmod(x / GRID + middle, 1), divmod(y / GRID + middle, 1)
        cell = self.grid[int(row) :, int(column) :]
        # Each cell is two triangles that share the diagonal from (0, 0) to (1, 1).
        corner = cell[0, 1] if u > v else cell[1, 0]
        return float((1 - max(u, v)) * cell[0, 0] + abs(u - v) * corner + min(u, v) * cell[1, 1])


def make_terrain(config: SimConfig) -> Terrain:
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
    return Terrain((_ROUGH_CELLS * GRID,) * 2, floor=-roughness - 0.1, grid=grid)


def _ramps(angle: float) -> Terrain:
    """Ridges ahead and behind, each made of two slabs 1 m thick."""
    crest, rise = _START + _RAMP_RUN, _RAMP_RUN * math.tan(angle)
    half_size = (_RAMP_RUN / math.cos(angle) / 2, _WIDTH, 0.5)
    inset, height = (_RAMP_RUN - math.sin(angle)) / 2, (rise - math.cos(angle)) / 2
    boxes = tuple(
        Box((ridge + side * inset, 0.0, height), half_size, side * angle)
        for ridge in (-crest, crest)
        for side in (-1, 1)
    )
    return Terrain((2 * crest, _WIDTH), boxes=boxes, profile=np.array([[_START, crest], [0, rise]]))


def _stairs(rise: float, random: np.random.Generator) -> Terrain:
    """Flights up and down again, ahead and behind, each a stack of slabs."""
    *edges, crest = _START + np.cumsum([0.0, *random.uniform(*_TREADS, _RISERS)])
    boxes = tuple(
        # Each slab reaches below the floor, so that a foot is never pushed out underneath one.
        Box((ridge, 0.0, level * rise - 0.5), (crest - edge, _WIDTH, 0.5))
        for ridge in (-crest, crest)
        for level, edge in enumerate(edges, 1)
    )
    levels = np.repeat(np.arange(_RISERS + 1), 2)[1:-1]
    profile = np.array([np.repeat(edges, 2), rise * levels])
    return Terrain((2 * crest, _WIDTH), boxes=boxes, profile=profile)
