"""The ground of a batch: square tiles, of a config's terrain or of training's levels.

A tile repeats in x and y, so a robot can never walk off it.
"""

import itertools
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array, Rows
from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.physics.terrain import built_in_terrain
from surefoot.sim2real.sim_config import SimConfig

CELL = 0.1  # m
CELLS = 128  # along each side; a power of two, so that a mask wraps an index
LEVELS = 6

# At the top level. Each is a little past the ground that a policy is scored on.
_ROUGHNESS = 0.06  # m, either way
_SLOPE = np.tan(np.radians(20))
_STEP = 0.125  # m
_RISER = 0.115  # m, on treads of 0.4 m; steps and stairs grow with a stage's `riser`
_OBSTACLE = 0.12  # m
_GAP_DEPTH = 0.12  # m, one cell wide: without sight, a wider gap cannot be crossed on purpose

# Cells from the nearest valley, along x.
_RIDGE = np.abs((np.arange(CELLS) + 32) % 64 - 32.0)[:, None]


class Ground(StrEnum):
    """The kinds of tile."""

    FLAT = "flat"
    ROUGH = "rough"
    SLOPES = "slopes"
    STEPS = "steps"
    STAIRS = "stairs"
    OBSTACLES = "obstacles"
    GAPS = "gaps"


class TileSet(NamedTuple):
    """The ground on which the robots of a batch stand, each on one of these tiles."""

    heights: Array  # (tiles, CELLS in x, CELLS in y), m
    blocky: NDArray[np.bool_]  # cells are level with upright sides; else heights are corners


def _steps(rng: np.random.Generator) -> Array:
    """Raised and sunken bands of random length across x."""
    edges = np.cumsum(rng.integers(4, 13, CELLS))
    return _STEP * (np.searchsorted(edges, np.arange(CELLS)) % 2.0)[:, None]


def _obstacles(rng: np.random.Generator) -> Array:
    blocks = rng.uniform(0.3, 1, (CELLS // 4,) * 2) * (rng.random((CELLS // 4,) * 2) < 0.4)
    return _OBSTACLE * blocks.repeat(4, 0).repeat(4, 1)


# Heights at the top level, and whether they are blocky.
_SHAPES: dict[Ground, tuple[Callable[[np.random.Generator], Array], bool]] = {
    Ground.FLAT: (lambda _: np.zeros(1), True),
    Ground.ROUGH: (lambda rng: rng.uniform(-_ROUGHNESS, _ROUGHNESS, (CELLS, CELLS)), False),
    Ground.SLOPES: (lambda _: _SLOPE * CELL * np.clip(_RIDGE, 3, 29), False),
    Ground.STEPS: (_steps, True),
    Ground.STAIRS: (lambda _: _RISER * np.clip(_RIDGE // 4, 1, 6), True),
    Ground.OBSTACLES: (_obstacles, True),
    Ground.GAPS: (lambda rng: -_GAP_DEPTH * (np.arange(CELLS) % 8 == 0)[:, None], True),
}


def make_tiles(rng: np.random.Generator, riser: float = _RISER) -> TileSet:
    """Tile `LEVELS * kind + level`, with kinds in the order of `Ground`."""
    shapes = [_SHAPES[kind] for kind in Ground]
    growth = {Ground.STAIRS: riser / _RISER, Ground.STEPS: max(riser / _STEP, 1)}
    heights = [
        np.broadcast_to(shape(rng) * growth.get(kind, 1) * (level + 1) / LEVELS, (CELLS, CELLS))
        for kind, (shape, _) in zip(Ground, shapes, strict=True)
        for level in range(LEVELS)
    ]
    return TileSet(np.array(heights), np.repeat([blocky for _, blocky in shapes], LEVELS))


def tiles_of(configs: Sequence[SimConfig]) -> tuple[TileSet, Rows]:
    """The terrain of each config within half a tile of the origin, and the index of its tile."""
    uneven = [sim.terrain != TerrainKind.FLAT for sim in configs]
    heights, blocky = np.zeros((1 + sum(uneven), CELLS, CELLS)), np.ones(1 + sum(uneven), bool)
    corners = np.fft.fftfreq(CELLS) * CELLS * CELL  # from 0 up, and then from the most negative
    for tile, sim in enumerate(itertools.compress(configs, uneven), 1):
        blocky[tile] = sim.terrain == TerrainKind.STEPS
        across = corners if sim.terrain == TerrainKind.ROUGH else [0.0]
        grid = np.dstack(np.meshgrid(corners + blocky[tile] * CELL / 2, across, indexing="ij"))
        heights[tile] = built_in_terrain(sim).heights(grid.reshape(-1, 2)).reshape(CELLS, -1)
    return TileSet(heights, blocky), np.cumsum(uneven) * uneven
