"""The robot to simulate: ours or the user's MJCF, checked, with its payload and joint settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.files import read_bytes
from surefoot.go2.body import CALF_LENGTH, HIP_POSITIONS, IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES, LEGS
from surefoot.go2.model import (
    JOINT_ARMATURE,
    JOINT_DAMPING,
    JOINT_FRICTION,
    TRUNK_HALF_SIZE,
    go2_mjcf,
)
from surefoot.sim2real.physics.interface import SUSPENDED_HEIGHT
from surefoot.sim2real.sim_config import SimConfig

Spec = Any  # mujoco.MjSpec, mujoco.MjModel and their elements, which ship no types
_MAX_BYTES = 5_000_000

IMU_SITE = "surefoot_imu"
FOOT_SITES = tuple(f"surefoot_{leg}_foot" for leg in LEGS)

_GROUND_ONLY = 0x8000  # a contact type that the ground has an affinity for, and no robot
_JOINT_SETTINGS = {  # a Go2's, the most that passes without a warning, and the unit
    "damping": (JOINT_DAMPING, 0.4, "N m s/rad"),
    "friction": (float(JOINT_FRICTION.mean().round(1)), 1.5, "N m"),
    "armature": (JOINT_ARMATURE, 0.06, "kg m^2"),
}
_TOLERANCE = 0.03  # m by which a hip or foot may differ from a Go2's
_PAYLOAD_HALF_SIZE = 0.11, 0.07, 0.04  # m


def read_mjcf(path: Path, edit: Callable[[Spec], None] = lambda _: None) -> tuple[Spec, Spec]:
    """Its spec after `edit`, and the model that it compiles to."""
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Give the path of an MJCF (.xml).")
    if path.suffix.lower() != ".xml":
        raise InputError(f"{path}: MuJoCo reads an MJCF only if its name ends in .xml. Rename it.")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path}: an MJCF may be at most 5 MB. Keep meshes in their own files.")
    try:
        name = str(path.absolute().with_suffix(".xml"))  # MuJoCo knows no .XML
        spec = mujoco.MjSpec.from_file(name, include={name: read_bytes(path, _MAX_BYTES)})
        edit(spec)
        return spec, spec.compile()
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{path}: MuJoCo cannot load this model: {reason}") from error


def robot_spec(config: SimConfig) -> Spec:
    """The robot alone, with a site at the IMU and at each foot, and motors in motor order."""
    spec = _read(config.model) if config.model else mujoco.MjSpec.from_string(go2_mjcf())
    trunk = trunk_of(spec)
    # A file's scenery comes back as terrain. Its motors and sensors give way to ours.
    props = [body for body in spec.worldbody.bodies if body != trunk]
    scenery = *spec.worldbody.geoms, *spec.flexes, *props, *spec.hfields
    for element in (*spec.keys, *spec.sensors, *spec.actuators, *scenery):
        spec.delete(element)
    if not any(geom.contype or geom.conaffinity for geom in trunk.geoms):
        # Trainers' models often collide only at the feet, and a run starts by lying on the trunk.
        box = mujoco.mjtGeom.mjGEOM_BOX
        trunk.add_geom(
            type=box, size=TRUNK_HALF_SIZE, contype=_GROUND_ONLY, conaffinity=0, mass=0, group=3
        )
    trunk.add_site(name=IMU_SITE, pos=IMU_POSITION, group=4)

    actuator = config.actuator
    for index, name in enumerate(JOINT_NAMES):
        joint = spec.joint(name)
        if actuator.damping is not None:
            joint.damping[0] = np.broadcast_to(actuator.damping, 12)[index]
        if actuator.armature is not None:
            joint.armature = np.broadcast_to(actuator.armature, 12)[index]
        if actuator.friction is not None:
            joint.frictionloss = actuator.friction[index]
        motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.set_to_motor()
        motor.gear[0], motor.ctrllimited, motor.forcelimited = 1.0, False, False
    for site, foot in zip(FOOT_SITES, feet_of(spec), strict=True):
        # A touch sensor counts the contacts inside its site, which must enclose the foot.
        foot.parent.add_site(
            name=site, pos=foot.pos, type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.026] * 3, group=4
        )
    if config.suspended:
        spec.delete(trunk.joints[0])
        trunk.pos, trunk.quat = [0, 0, SUSPENDED_HEIGHT], [1, 0, 0, 0]
    if config.payload > 0:
        _add_payload(trunk, config.payload, config.payload_at)
    return spec


def trunk_of(spec: Spec) -> Spec:
    return spec.joint(JOINT_NAMES[0]).parent.parent


def feet_of(spec: Spec) -> list[Spec]:
    """For each leg, the collision shape at the end of its calf, or None."""
    feet = []
    for name in JOINT_NAMES[2::3]:
        calf = spec.joint(name).parent
        shapes = [(geom.pos, geom) for geom in calf.geoms]
        shapes += [(body.pos + geom.pos, geom) for body in calf.bodies for geom in body.geoms]
        found = (
            geom
            for position, geom in shapes
            if (geom.contype or geom.conaffinity)
            and np.linalg.norm(position - [0, 0, -CALF_LENGTH]) < _TOLERANCE
        )
        feet.append(next(found, None))
    return feet


def _read(path: Path) -> Spec:
    spec, model = read_mjcf(path)
    hinge = mujoco.mjtJoint.mjJNT_HINGE
    hinges = {joint.name for joint in spec.joints if joint.type == hinge}
    if missing := [name for name in JOINT_NAMES if name not in hinges]:
        raise InputError(
            f"{path}: no hinge joint is named {', '.join(missing)}. Use Unitree's joint names."
        )
    trunk = trunk_of(spec)
    if [joint.type for joint in trunk.joints] != [mujoco.mjtJoint.mjJNT_FREE]:
        raise InputError(
            f"{path}: the body that carries the hips, '{trunk.name}', needs a <freejoint/>."
            " To fix the trunk in the air, set sim.suspended."
        )
    for index, name in enumerate(JOINT_NAMES):
        leg, part = divmod(index, 3)
        joint, axis = model.joint(name), [0, 1, 0] if part else [1, 0, 0]
        if not np.allclose(joint.axis, axis, atol=0.01):
            raise InputError(f"{path}: {name} must turn about {axis}, as a Go2's does.")
        offset = model.body_pos[joint.bodyid[0]] - HIP_POSITIONS[leg]
        if part == 0 and np.linalg.norm(offset) > _TOLERANCE:
            raise InputError(f"{path}: {name} must be at {HIP_POSITIONS[leg]} m in the trunk.")
    _replace_ground_pairs(spec, trunk)
    for name, foot in zip(LEGS, feet_of(spec), strict=True):
        if foot is None:
            raise InputError(
                f"{path}: the {name} calf has no foot."
                f' Add a colliding <geom size="0.022" pos="0 0 -{CALF_LENGTH}"/>.'
            )
    return spec


def _replace_ground_pairs(spec: Spec, trunk: Spec) -> None:
    """A part of the robot that a <pair> lets touch some of the scenery touches all the ground."""
    parts = {geom.name: geom for geom in trunk.find_all(mujoco.mjtObj.mjOBJ_GEOM)}
    for pair in spec.pairs:
        own = [parts[name] for name in (pair.geomname1, pair.geomname2) if name in parts]
        if len(own) < 2:
            spec.delete(pair)
            for geom in own:
                geom.contype = geom.contype or _GROUND_ONLY


def joint_warnings(config: SimConfig) -> list[str]:
    """Of a model's joint settings that are far from a Go2's, unless the config replaces them."""
    spec = robot_spec(config)
    joints = [spec.joint(name) for name in JOINT_NAMES]
    found = {
        "damping": max(joint.damping[0] for joint in joints),
        "friction": max(joint.frictionloss for joint in joints),
        "armature": max(joint.armature for joint in joints),
    }
    return [
        f"{config.model}: joint {name} is {found[name]:g} {unit}, and a Go2's is about {usual:g}, "
        f"so a policy may walk slowly or fall. Set sim.actuator.{name} to replace it."
        for name, (usual, most, unit) in _JOINT_SETTINGS.items()
        if found[name] > most and getattr(config.actuator, name) is None
    ]


def payload_inertia(mass: float) -> Array:
    """(3,) kg m^2 about its own centre."""
    squares = np.square(_PAYLOAD_HALF_SIZE)
    return np.asarray(mass * (squares.sum() - squares) / 3)


def _add_payload(trunk: Spec, mass: float, centre: tuple[float, ...]) -> None:
    payload = trunk.add_body(
        name="surefoot_payload",
        pos=centre,
        ipos=[0, 0, 0],
        mass=mass,
        inertia=payload_inertia(mass),
        explicitinertial=True,
    )
    payload.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=_PAYLOAD_HALF_SIZE,
        contype=0,
        conaffinity=0,
        group=2,
        rgba=[0.2, 0.4, 0.7, 1],
    )
