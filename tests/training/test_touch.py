"""The tangent planes against brute force, and against MuJoCo's own height field."""

import mujoco
import numpy as np
import pytest

from surefoot.sim2real.batch.contacts import ground_heights, place_planes
from surefoot.sim2real.batch.tiles import CELL, CELLS, LEVELS, Ground, make_tiles

RADIUS = 0.022
TILES = make_tiles(np.random.default_rng(0))


def hardest(kind):
    return LEVELS * (list(Ground).index(kind) + 1) - 1


def heights(tile, points):
    return ground_heights(*TILES, np.array([tile]), np.ascontiguousarray(points[None]))[0]


def touch(tile, centres):
    count = len(centres)
    positions, quaternions = np.zeros((count, 2, 3)), np.zeros((count, 2, 4))
    gaps, normals = np.zeros((count, 1)), np.zeros((count, 1, 3))
    spheres = np.ascontiguousarray(centres[:, None]), np.array([RADIUS])
    place_planes(*TILES, np.full(count, tile), *spheres, positions, quaternions, gaps, normals)
    return gaps[:, 0], normals[:, 0], positions, quaternions


def resting_spheres(tile, count):
    points = np.random.default_rng(1).uniform(0.3, 2.7, (count, 3))
    points[:, 2] = heights(tile, points) + RADIUS
    return points


def test_rough_ground_meets_a_foot_where_mujocos_height_field_does():
    tile = hardest(Ground.ROUGH)
    grid = TILES.heights[tile, :31, :31].T
    spec = mujoco.MjSpec()
    field = spec.add_hfield(name="f", nrow=31, ncol=31, size=[1.5, 1.5, np.ptp(grid), 0.1])
    field.userdata = grid.ravel().tolist()
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="f", pos=[1.5, 1.5, grid.min()]
    )
    ball = spec.worldbody.add_body()
    ball.add_freejoint()
    ball.add_geom(size=[RADIUS, 0, 0])
    model = spec.compile()
    data = mujoco.MjData(model)
    centres = resting_spheres(tile, 200) - [0, 0, 0.001]
    expected = []
    for centre in centres:
        data.qpos[:3] = centre
        mujoco.mj_forward(model, data)
        expected.append(data.contact.dist.min())
    np.testing.assert_allclose(touch(tile, centres)[0], expected, atol=2e-4)


def test_a_riser_is_upright_and_a_foot_at_its_base_touches_it_and_the_tread():
    tile = hardest(Ground.STAIRS)
    profile = TILES.heights[tile, :, 0]
    cell = np.flatnonzero(np.diff(profile) > 0)[0]
    wall = (cell + 1) * CELL
    gaps, normals, positions, _ = touch(tile, np.array([[wall - 0.02, 0.1, profile[cell] + 0.021]]))
    assert gaps[0] == pytest.approx(-0.002)
    np.testing.assert_allclose(normals[0], [-1, 0, 0], atol=1e-9)
    assert positions[0, 0, 0] == pytest.approx(wall)
    assert positions[0, 1, 2] == pytest.approx(profile[cell])


@pytest.mark.parametrize("kind", list(Ground))
def test_a_buried_foot_is_pushed_out(kind):
    centres = resting_spheres(hardest(kind), 100) - [0, 0, RADIUS + 0.003]
    gaps, normals, _, quaternions = touch(hardest(kind), centres)
    assert (gaps < -RADIUS + 0.003).all()
    assert (normals[:, 2] >= 0).all()
    turned = np.zeros(3)
    for normal, turn in zip(normals, quaternions[:, 0], strict=True):
        mujoco.mju_rotVecQuat(turned, np.array([0, 0, 1.0]), turn / np.linalg.norm(turn))
        np.testing.assert_allclose(turned, normal, atol=1e-6)


@pytest.mark.parametrize("kind", [kind for kind in Ground if kind != Ground.FLAT])
def test_tiles_repeat_and_grow_harder(kind):
    tile, points = hardest(kind), np.random.default_rng(2).uniform(-9, 9, (50, 3))
    np.testing.assert_allclose(
        heights(tile, points), heights(tile, points - CELL * CELLS), atol=1e-9
    )
    assert (np.diff(np.ptp(TILES.heights[tile + 1 - LEVELS : tile + 1], (1, 2))) > 0).all()
