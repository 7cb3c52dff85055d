"""The terrain as USD prims. Nothing here refers to a stock asset."""

from typing import Any

import isaaclab.sim as sim_utils
import numpy as np
import trimesh
from isaaclab.sim.spawners.materials import RigidBodyMaterialBaseCfg
from isaaclab.terrains.utils import create_prim_from_mesh
from pxr import Sdf, UsdGeom, UsdPhysics
from scipy.spatial.transform import Rotation

from surefoot.sim2real.physics.shapes import HeightField, Solid
from surefoot.sim2real.physics.terrain import Terrain
from surefoot.sim2real.sim_config import SimConfig

GROUND = "/World/ground"
_FLOOR_REACH = 200.0  # m about the start, of a floor that does not follow the robot


def add_terrain(stage: Any, terrain: Terrain, config: SimConfig) -> float:
    """Returns how much higher the stage is than the world, m.

    Newton 1.6 puts a heightfield's lowest point at zero wherever it should be, so it must be there.
    """
    field = terrain.single_field()
    lift = -float(field.grid.min()) if field else 0.0
    UsdGeom.Xform.Define(stage, GROUND).AddTranslateOp().Set((0.0, 0.0, lift))
    centre = (0.0, 0.0) if terrain.period else config.start[:2]
    size = np.array([*(terrain.period or (_FLOOR_REACH, _FLOOR_REACH)), 0.5])
    floor = Solid("box", size, np.array([*centre, terrain.floor - 0.5]), np.eye(3))
    for index, solid in enumerate((floor, *terrain.solids)):
        _add_solid(stage, f"{GROUND}/solid{index}", solid, _material(solid, config))
    if field:
        path = f"{GROUND}/field"
        mesh = trimesh.Trimesh(*field.mesh(), process=False)
        create_prim_from_mesh(path, mesh, physics_material=_material(field, config))
        # Newton would otherwise collide with the mesh's convex hull.
        prim, double = stage.GetPrimAtPath(path), Sdf.ValueTypeNames.Double
        prim.CreateAttribute("newton:heightfield:resolution", double).Set(float(field.cell[0]))
    return lift


def _material(shape: Solid | HeightField, config: SimConfig) -> Any:
    friction = config.friction if shape.friction is None else shape.friction
    return RigidBodyMaterialBaseCfg(static_friction=friction, dynamic_friction=friction)


def _add_solid(stage: Any, path: str, solid: Solid, material: Any) -> None:
    if solid.kind == "box":
        box = sim_utils.CuboidCfg(
            size=tuple((2.0 * solid.size).tolist()),
            collision_props=[sim_utils.UsdPhysicsCollisionCfg(collision_enabled=True)],
            physics_material=material,
        )
        turn = Rotation.from_matrix(solid.rotation).as_quat()  # xyzw
        box.func(path, box, tuple(solid.position.tolist()), tuple(turn.tolist()))
    else:
        create_prim_from_mesh(path, trimesh.Trimesh(*solid.mesh), physics_material=material)
        collider = UsdPhysics.MeshCollisionAPI.Apply(stage.GetPrimAtPath(f"{path}/mesh"))
        collider.CreateApproximationAttr(UsdPhysics.Tokens.convexHull)
