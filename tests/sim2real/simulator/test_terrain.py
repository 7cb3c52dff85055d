import mujoco
import numpy as np
import pytest

from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.physics.mujoco_physics import MujocoPhysics
from surefoot.sim2real.physics.terrain import make_terrain
from surefoot.sim2real.sim_config import SimConfig


@pytest.mark.parametrize("kind", TerrainKind)
def test_heights_agree_with_rays_cast_anywhere_within_a_kilometre(kind):
    config = SimConfig(terrain=kind, seed=3)
    terrain = make_terrain(config)
    physics = MujocoPhysics(config, terrain)
    ground_only, down = np.array([1, 0, 0, 0, 0, 0], np.uint8), np.array([0.0, 0, -1])
    random = np.random.default_rng(0)
    for trunk in random.uniform(-1000, 1000, (200, 2)):
        physics.centre_terrain(*terrain.tile_centre(*trunk))
        mujoco.mj_kinematics(physics.model, physics.data)
        x, y = trunk + random.uniform(-1, 1, 2)  # a foot may reach past the tile's edge
        start = np.array([x, y, 50])
        drop = mujoco.mj_ray(physics.model, physics.data, start, down, ground_only, True, -1, None)
        assert terrain.height(x, y) == pytest.approx(50 - drop, abs=1e-5)


@pytest.mark.parametrize("kind", ["rough", "slope", "steps"])
def test_the_start_is_level_and_the_terrain_begins_within_a_short_walk(kind):
    terrain = make_terrain(SimConfig(terrain=kind))
    under_robot = [terrain.height(x, y) for x in (-0.44, 0, 0.29) for y in (-0.29, 0, 0.29)]
    assert under_robot == [0] * 9
    assert terrain.height(0.5, 0.15) != 0
    assert terrain.height(-0.6, 0.15) != 0


def test_terrains_have_their_stated_sizes():
    grid = make_terrain(SimConfig(terrain="rough")).fields[0].grid
    assert (grid.min(), grid.max()) == pytest.approx((-0.05, 0.05), abs=1e-4)
    slope = make_terrain(SimConfig(terrain="slope"))
    assert slope.height(21, 0) - slope.height(20, 0) == pytest.approx(np.tan(np.radians(15)))
    steps = make_terrain(SimConfig(terrain="steps"))
    changes = np.diff([steps.height(x, 0) for x in np.arange(0, 30, 0.01)]).round(9)
    assert set(changes) == {-0.1, 0, 0.1}


@pytest.mark.parametrize("kind", ["rough", "steps"])
def test_the_seed_decides_the_terrain(kind):
    def heights(seed):
        terrain = make_terrain(SimConfig(terrain=kind, seed=seed))
        return [terrain.height(x, 1.0) for x in np.arange(0, 5, 0.05)]

    assert heights(1) == heights(1) != heights(2)
