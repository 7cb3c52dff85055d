"""The robot and the terrain as USD prims. Nothing here refers to a stock asset."""

from pathlib import Path
from typing import Any

import isaaclab.sim as sim_utils
import mujoco_usd_converter
import numpy as np
import trimesh
from isaaclab.sim.spawners.materials import RigidBodyMaterialBaseCfg
from isaaclab.terrains.utils import create_prim_from_mesh
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.go2.joints import LEGS
from surefoot.sim2real.physics.robot_spec import (
    FOOT_SITES,
    Spec,
    payload_inertia,
    trunk_of,
)
from surefoot.sim2real.physics.shapes import HeightField, Solid
from surefoot.sim2real.physics.terrain import Terrain
from surefoot.sim2real.sim_config import SimConfig

# Bodies are named as in NVIDIA's asset, so that either robot can be driven.
TRUNK = "base"
FEET = [f"{leg}_foot" for leg in LEGS]
_FOOT_MASS = 0.002  # kg, moved from the calf: contact is reported by body, and a body needs mass

GROUND = "/World/ground"
_FLOOR_REACH = 200.0  # m about the start, of a floor that does not follow the robot


def convert_robot(spec: Spec, config: SimConfig, folder: Path) -> str:
    """Write the robot of `spec` as USD, with each foot a body of its own. Returns the path."""
    trunk = trunk_of(spec)
    trunk.name, trunk.pos, trunk.quat = TRUNK, [0, 0, 0], [1, 0, 0, 0]
    model = spec.compile()
    feet = [(site.parent, site.pos.copy()) for site in map(spec.site, FOOT_SITES)]
    markers = [body for body in spec.bodies[1:] if model.body_subtreemass[body.id] == 0]
    for element in (*spec.actuators, *spec.sites, *markers):
        spec.delete(element)
    for name, (body, position) in zip(FEET, feet, strict=True):
        if body.joints:
            _split_foot(spec, body, position).name = name
        else:
            body.name = name
    for geom in spec.geoms:
        if geom.contype or geom.conaffinity:
            geom.friction, geom.solref = [config.friction, 0, 0], [config.foot_softness, 1]
            geom.condim, geom.priority, geom.margin = 3, 0, 0
    spec.meshdir = str(Path(spec.modelfiledir, spec.meshdir))
    spec.texturedir = str(Path(spec.modelfiledir, spec.texturedir))
    spec.modelname = "go2"
    source = folder / "go2.xml"
    source.write_text(spec.to_xml())
    converter = mujoco_usd_converter.Converter(layer_structure=False, scene=False)
    return str(converter.convert(str(source), str(folder)).path)


def _split_foot(spec: Spec, calf: Spec, position: Array) -> Spec:
    calf.mass -= _FOOT_MASS
    foot = calf.add_body(
        pos=position, ipos=[0, 0, 0], mass=_FOOT_MASS, inertia=[1e-6] * 3, explicitinertial=True
    )
    for geom in calf.geoms:
        if (geom.contype or geom.conaffinity) and np.array_equal(geom.pos, position):
            foot.add_geom(type=geom.type, size=geom.size, quat=geom.quat, group=3)
            spec.delete(geom)
    return foot


def with_payload(usd: str, mass: float, centre: tuple[float, ...], folder: Path) -> str:
    """The path of a layer over the robot in `usd`, with the payload folded into its trunk."""
    path = str(folder / "loaded_go2.usda")
    layer = Usd.Stage.CreateNew(path)
    robot = layer.DefinePrim("/go2")
    robot.GetReferences().AddReference(usd)
    layer.SetDefaultPrim(robot)
    UsdGeom.SetStageUpAxis(layer, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(layer, 1.0)
    trunk = UsdPhysics.MassAPI(next(p for p in Usd.PrimRange(robot) if p.GetName() == TRUNK))
    own_mass, own_centre = trunk.GetMassAttr().Get(), np.array(trunk.GetCenterOfMassAttr().Get())
    axes = np.array(Gf.Matrix3d(Gf.Quatd(trunk.GetPrincipalAxesAttr().Get())))  # one in each row
    apart = centre - own_centre
    share = mass / (own_mass + mass)
    inertia = (
        axes.T @ np.diag(trunk.GetDiagonalInertiaAttr().Get()) @ axes
        + np.diag(payload_inertia(mass))
        + own_mass * share * (apart @ apart * np.eye(3) - np.outer(apart, apart))
    )
    moments, columns = np.linalg.eigh(inertia)
    axes = columns.T * np.linalg.det(columns)
    trunk.GetMassAttr().Set(own_mass + mass)
    trunk.GetCenterOfMassAttr().Set(Gf.Vec3f(*own_centre + share * apart))
    trunk.GetDiagonalInertiaAttr().Set(Gf.Vec3f(*moments))
    trunk.GetPrincipalAxesAttr().Set(Gf.Quatf(Gf.Matrix3d(axes).ExtractRotation().GetQuat()))
    layer.Save()
    return path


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
