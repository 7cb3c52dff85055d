"""The robot as USD prims. Nothing here refers to a stock asset."""

from pathlib import Path

import mujoco_usd_converter
import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics

from surefoot.arrays import Array
from surefoot.go2.joints import LEGS
from surefoot.sim2real.physics.robot_spec import (
    FOOT_SITES,
    PAYLOAD_CENTRE,
    Spec,
    payload_inertia,
    trunk_of,
)
from surefoot.sim2real.sim_config import SimConfig

# Bodies are named as in NVIDIA's asset, so that either robot can be driven.
TRUNK = "base"
FEET = [f"{leg}_foot" for leg in LEGS]
_FOOT_MASS = 0.002  # kg, moved from the calf: contact is reported by body, and a body needs mass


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


def with_payload(usd: str, mass: float, folder: Path) -> str:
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
    apart = PAYLOAD_CENTRE - own_centre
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
