"""The physics interface on MuJoCo."""

import math

import mujoco
import numpy as np

from surefoot.arrays import Array
from surefoot.errors import SurefootError
from surefoot.go2.body import GRAVITY
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.state import ACCELEROMETER, PERIOD
from surefoot.sim2real.physics.robot_spec import (
    FOOT_SITES,
    IMU_SITE,
    Spec,
    feet_of,
    robot_spec,
    trunk_of,
)
from surefoot.sim2real.physics.shapes import HeightField, Solid
from surefoot.sim2real.physics.terrain import Terrain
from surefoot.sim2real.sim_config import SimConfig

GROUND = "surefoot_ground"


def world_spec(config: SimConfig, terrain: Terrain) -> Spec:
    """The robot on its terrain, with sensors laid out as `Physics.readings`."""
    spec = robot_spec(config)
    spec.option.timestep = PERIOD
    spec.option.gravity = 0, 0, -GRAVITY
    _add_ground(spec, config, terrain)
    _add_sensors(spec)
    return spec


class MujocoPhysics:
    def __init__(self, config: SimConfig, terrain: Terrain) -> None:
        spec = world_spec(config, terrain)
        self.model = model = spec.compile()
        self.data = data = mujoco.MjData(model)
        self._trunk = trunk_of(spec).id
        self.readings: Array = data.sensordata
        self.torque: Array = data.ctrl
        self._suspended = config.suspended
        self._joints = np.array([model.joint(name).qposadr[0] for name in JOINT_NAMES])
        self._blow_ups = data.warning.number[int(mujoco.mjtWarning.mjWARN_BADQACC) :]
        self._ground = data.mocap_pos[model.body(GROUND).mocapid[0], :2]

    def step(self) -> None:
        # The two halves of mj_step in this order leave the sensors describing the new state.
        mujoco.mj_step2(self.model, self.data)
        mujoco.mj_step1(self.model, self.data)
        if self._suspended:  # MuJoCo's accelerometer reads zero on a body that cannot move
            self.readings[ACCELEROMETER] = 0.0, 0.0, GRAVITY

    def push(self, wrench: Array) -> None:
        self.data.xfrc_applied[self._trunk] = wrench

    def centre_terrain(self, x: float, y: float) -> None:
        # MuJoCo restarts a diverged simulation by itself, which would pass for a result.
        if self._blow_ups[0]:
            raise SurefootError("the simulation diverged. Check the model's masses and contacts.")
        self._ground[:] = x, y

    def place(self, position: Array, quaternion: Array, q: Array) -> None:
        if not self._suspended:
            self.data.qpos[:7] = *position, *quaternion
        self.data.qpos[self._joints] = q
        self.data.qvel[:] = 0.0
        mujoco.mj_forward(self.model, self.data)

    def close(self) -> None:
        pass


def _add_ground(spec: Spec, config: SimConfig, terrain: Terrain) -> None:
    ground = spec.worldbody.add_body(name=GROUND, mocap=True)
    shapes = mujoco.mjtGeom
    foot, rolling = feet_of(spec)[0], config.rolling_friction
    surface = {
        # The higher priority makes these the contact's values. The model's feet keep their
        # resistance to spinning and rolling, if they have any.
        "priority": 1 + max(geom.priority for geom in spec.geoms),
        "friction": [config.friction, *((2 * rolling, rolling) if rolling else foot.friction[1:])],
        "solref": [config.foot_softness, 1],
        "condim": 6 if rolling else max(foot.condim, 3),
        "contype": 0xFFFF,
        "conaffinity": 0xFFFF,
        "group": 0,
    }
    ground.add_geom(type=shapes.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, terrain.floor], **surface)

    def add(shape: Solid | HeightField, **geometry: object) -> None:
        geom = ground.add_geom(**geometry, **surface)
        if shape.friction is not None:
            geom.friction[0] = shape.friction

    meshes: dict[int, str] = {}
    for solid in terrain.solids:
        turn, mesh = np.zeros(4), ""
        mujoco.mju_mat2Quat(turn, solid.rotation.ravel())
        if solid.hull and not (mesh := meshes.get(id(solid.hull), "")):
            mesh = meshes[id(solid.hull)] = f"{GROUND}_{len(meshes)}"
            vertices, faces = (part.ravel().tolist() for part in solid.hull)
            spec.add_mesh(name=mesh, uservert=vertices, userface=faces, scale=[1, 1, 1])
        kind = getattr(shapes, f"mjGEOM_{solid.kind.upper()}")
        add(solid, type=kind, pos=solid.position, size=solid.size, quat=turn, meshname=mesh)
    for index, field in enumerate(terrain.fields):
        # MuJoCo rescales the heights to run from 0 to size[2].
        name, (rows, columns) = f"{GROUND}_{index}", field.grid.shape
        size = [*field.reach, max(np.ptp(field.grid), 1e-6), 0.1]
        asset = spec.add_hfield(name=name, nrow=rows, ncol=columns, size=size)
        asset.userdata = field.grid.ravel().tolist()
        turn = np.array([math.cos(field.yaw / 2), 0, 0, math.sin(field.yaw / 2)])
        lowest = [*field.centre, field.grid.min()]
        add(field, type=shapes.mjGEOM_HFIELD, hfieldname=name, pos=lowest, quat=turn)


def _add_sensors(spec: Spec) -> None:
    kinds, objects = mujoco.mjtSensor, mujoco.mjtObj
    trunk = trunk_of(spec)
    trunk.name = trunk.name or "surefoot_trunk"
    trunk.add_site(name="surefoot_origin", group=4)
    for kind, target, names in (
        (kinds.mjSENS_FRAMEQUAT, objects.mjOBJ_SITE, [IMU_SITE]),
        (kinds.mjSENS_GYRO, objects.mjOBJ_SITE, [IMU_SITE]),
        (kinds.mjSENS_ACCELEROMETER, objects.mjOBJ_SITE, [IMU_SITE]),
        (kinds.mjSENS_JOINTPOS, objects.mjOBJ_JOINT, JOINT_NAMES),
        (kinds.mjSENS_JOINTVEL, objects.mjOBJ_JOINT, JOINT_NAMES),
        (kinds.mjSENS_TOUCH, objects.mjOBJ_SITE, FOOT_SITES),
        (kinds.mjSENS_FRAMEPOS, objects.mjOBJ_SITE, ["surefoot_origin"]),
        (kinds.mjSENS_VELOCIMETER, objects.mjOBJ_SITE, ["surefoot_origin"]),
    ):
        for name in names:
            spec.add_sensor(type=kind, objtype=target, objname=name)
    spec.add_sensor(
        type=kinds.mjSENS_CONTACT,
        objtype=objects.mjOBJ_BODY,
        objname=trunk.name,
        reftype=objects.mjOBJ_BODY,
        refname=GROUND,
        intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND), 0, 1],  # one slot: the count
    )
