"""Many Go2s in MuJoCo, each with its own ground, body, motors and latency."""

import functools
import math
import time

import mujoco
import numpy as np
from mjbatch import Batch
from numpy.typing import NDArray

from surefoot.arrays import Array, Rows
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LEGS
from surefoot.go2.model import go2_mjcf
from surefoot.go2.rig import PAYLOAD_CENTRE
from surefoot.kernels import bind
from surefoot.safety.limits import limited_target
from surefoot.sim2real.batch.contacts import ground_heights, place_planes
from surefoot.sim2real.batch.robots import Robots
from surefoot.sim2real.batch.tiles import TileSet
from surefoot.sim2real.physics.robot_spec import payload_inertia
from surefoot.sim2real.robot.actuator import joint_torque, motor_power

# The spheres that can touch the ground: body, centre in its frame and radius, m.
_SPHERES = (
    *((f"{leg}_calf", (0.0, 0.0, -0.213), FOOT_RADIUS) for leg in LEGS),
    *((f"{leg}_calf", (0.015, 0.0, -0.13), 0.013) for leg in LEGS),
    *((f"{leg}_calf", (0.0, 0.0, -0.01), 0.016) for leg in LEGS),
    ("base", (0.293, 0.0, -0.06), 0.047),  # the lidar
    ("base", (-0.145, 0.0, -0.01), 0.047),  # the back of the belly
)
SOLES, SHINS_AND_KNEES, TRUNK = slice(0, 4), slice(4, 12), slice(12, 14)
_RADII = np.array([radius for _, _, radius in _SPHERES])
_PLANES = len(_SPHERES) + 4  # a foot in a hollow touches two faces
_OUT_OF_REACH = 0.0, 0.0, -10.0
_BASE, _PAYLOAD = 1, -1  # among the bodies

LONGEST_STEP = 0.005  # s of physics. Any longer, and stiff joints begin to ring.
# Dry friction as MuJoCo's constraints adds half to the cost of a step. In its place each joint
# drags a damped spring, which slips at the joint's friction.
_STICKING_KP, _STICKING_KD = 60.0, 1.0  # N m/rad, N m s/rad


@functools.cache
def _model(timestep: float) -> mujoco.MjModel:
    """The simulator's Go2, touching only planes that `place_planes` moves."""
    spec = mujoco.MjSpec.from_string(go2_mjcf())
    for element in *spec.geoms, *spec.sites, *spec.actuators:
        spec.delete(element)
    for joint in spec.joints:
        joint.frictionloss = 0
    spec.body("base").add_body(
        pos=PAYLOAD_CENTRE,
        ipos=[0, 0, 0],
        mass=1,
        inertia=payload_inertia(1),
        explicitinertial=True,
    )
    for index, (body, centre, radius) in enumerate(_SPHERES):
        spec.body(body).add_geom(name=f"sphere{index}", pos=centre, size=[radius, 0, 0])
    for index in range(_PLANES):
        # Turned and moved, or the compiler would note that its frame is the world's for good.
        pose = {"pos": _OUT_OF_REACH, "euler": [0, 0, 1]}
        shape = {"type": mujoco.mjtGeom.mjGEOM_PLANE, "size": [0, 0, 1]}
        spec.worldbody.add_geom(name=f"plane{index}", **shape, **pose)
        spec.add_pair(
            geomname1=f"plane{index}", geomname2=f"sphere{index % len(_SPHERES)}", condim=6
        )
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    option = spec.option
    option.timestep, option.iterations, option.tolerance = timestep, 12, 1e-4
    for unused in "ISLAND", "EULERDAMP", "SENSOR", "EQUALITY", "ACTUATION", "FRICTIONLOSS":
        option.disableflags |= getattr(mujoco.mjtDisableBit, f"mjDSBL_{unused}").value
    return spec.compile()


@functools.cache
def _stop_profiling() -> None:
    """MuJoCo's Python module reads the clock around each stage of a step: 8% of its cost.

    Only a reset of all callbacks ends that, so a program that has set one keeps the timer.
    """
    if not any(getattr(mujoco, name)() for name in dir(mujoco) if name.startswith("get_mjcb_")):
        mujoco.mj_resetCallbacks()


class BatchedWorld:
    """The physics of a batch. Arrays have a row for each robot, and are updated in place."""

    def __init__(
        self,
        robots: int,
        period: float,
        tiles: TileSet,
        longest_latency: float,
        substeps: int | None = None,
        threads: int = 1,
    ) -> None:
        self._substeps = substeps or math.ceil(period / LONGEST_STEP - 1e-6)
        self._timestep, self.tiles = period / self._substeps, tiles
        _stop_profiling()
        self.model = model = _model(self._timestep)
        self._batch = batch = Batch(model, robots, threads)
        self.qpos, self.qvel = batch.bind("qpos"), batch.bind("qvel")
        self.clock = batch.bind("time")  # s. MuJoCo restarts a robot that diverges, and this too.
        applied = batch.bind("qfrc_applied")
        self.wrench = applied[:, :6]  # force in the world, torque in the base
        self.physics_seconds = 0.0

        self.tile = np.zeros(robots, np.int64)
        self.moving = np.ones(robots, bool)  # the others stay as they are, and cost little
        self.centres, self.normals, self.velocities, self._previous = np.zeros(
            (4, robots, len(_RADII), 3)
        )  # of the spheres, in the world frame
        self.gaps = np.zeros((robots, len(_RADII)))  # m to the ground, if that is close
        # Means over the last period. The power is what the motors draw, W.
        self.torque_squared, self.power = np.zeros((robots, 12)), np.zeros(robots)
        # In the last physics step: as the motors report it, and of the base in the world frame.
        self.torque, self.acceleration = np.zeros((robots, 12)), np.zeros((robots, 3))
        self.friction, self.extra_mass, self.latency = np.zeros((3, robots))
        # Of `Robots`, and the gains of this period.
        self._motors = np.zeros((7, robots, 12))
        self.strength, self._dry_friction, self.joint_zero = self._motors[:3]
        self.stiffness, self._damping, self._kp, self._kd = self._motors[3:]
        self._stuck = np.zeros((robots, 12))  # N m in the springs of dry friction
        self._recent = np.zeros((robots, int(longest_latency / period) + 3, 12))

        self._geoms = batch.bind("geom_xpos")
        self._spheres = np.array([model.geom(f"sphere{n}").id for n in range(len(_SPHERES))])
        self._planes = [batch.expand(name)[:, :_PLANES] for name in ("geom_pos", "geom_quat")]
        state = self.moving, self.qpos, self.qvel, self._recent, self.latency, self._motors
        driven = self._stuck, applied, self.torque, self.torque_squared, self.power
        self._drive = bind(_drive, *state, *driven)
        spheres = self._geoms, self._spheres, self._previous, self.centres, self.velocities
        self._follow = bind(_follow, *spheres)
        ground = *tiles, self.tile, self.centres, _RADII
        self._touch = bind(place_planes, *ground, *self._planes, self.gaps, self.normals)

    def ground(self, points: Array) -> Array:
        """Height of the ground under (robots, k, 2 or 3) points."""
        return ground_heights(*self.tiles, self.tile, points)

    def push(self, rows: Rows, force: Array, lever: Array) -> None:
        """Hold a force, N, at a point, m, until `wrench` is cleared. Both are in the base frame."""
        w, z = self.qpos[rows, 3], self.qpos[rows, 6]
        level = (force[:, 0] + 1j * force[:, 1]) * np.exp(2j * np.arctan2(z, w))
        torque = np.cross(lever, force)
        self.wrench[rows] = np.column_stack([level.real, level.imag, force[:, 2], torque])

    def place(self, rows: Rows, qpos: Array, qvel: Array, targets: Array) -> None:
        """Put these robots in a state, with `targets` on their way to the motors."""
        self.qpos[rows], self.qvel[rows], self.velocities[rows] = qpos, qvel, 0
        self._recent[rows] = targets[..., None, :]
        self.torque[rows] = self.acceleration[rows] = self._stuck[rows] = 0
        positions, attitudes = self._planes
        positions[rows], attitudes[rows] = _OUT_OF_REACH, (1, 0, 0, 0)
        self._batch.forward(rows)
        self.centres[rows] = self._previous[rows] = centres = self._geoms[rows][:, self._spheres]
        touch = positions[rows], attitudes[rows], self.gaps[rows], self.normals[rows]
        place_planes(*self.tiles, self.tile[rows], np.ascontiguousarray(centres), _RADII, *touch)
        positions[rows], attitudes[rows], self.gaps[rows], self.normals[rows] = touch

    def set_friction(self, rows: Rows, friction: Array) -> None:
        self.friction[rows] = friction
        self._batch.expand("pair_friction")[rows, :, :2] = friction[:, None, None]

    def equip(self, rows: Rows, robots: Robots) -> None:
        """Give these rows other bodies and motors."""
        expand, model = self._batch.expand, self.model
        self.set_friction(rows, robots.friction)
        expand("pair_solref")[rows, :, 0] = robots.softness[:, None]
        # Feet that resist rolling make a step twice as slow, and under PGS five times.
        resists, solvers = robots.rolling > 0, mujoco.mjtSolver
        expand("pair_dim")[rows] = np.where(resists, 6, 3)[:, None]
        expand("pair_friction")[rows, :, 2:] = robots.rolling[:, None, None] * [2, 1, 1]
        expand("solver")[rows] = np.where(resists, solvers.mjSOL_CG.value, solvers.mjSOL_PGS.value)

        mass = model.body_mass * np.broadcast_to(robots.mass, (len(rows), model.nbody))
        mass[:, _PAYLOAD] = robots.payload
        expand("body_mass")[rows] = mass
        self.extra_mass[rows] = mass.sum(1) - model.body_mass[:_PAYLOAD].sum()
        expand("body_inertia")[rows, _PAYLOAD] = np.outer(robots.payload, payload_inertia(1))
        expand("body_pos")[rows, _PAYLOAD] = robots.payload_at
        expand("body_ipos")[rows, _BASE] = model.body_ipos[_BASE] + robots.mass_centre
        expand("dof_armature")[rows, 6:] = robots.armature
        expand("dof_damping")[rows, 6:] = robots.damping
        self._batch.set_const(rows)

        self.latency[rows], self.joint_zero[rows] = robots.latency, robots.joint_zero
        self.strength[rows], self._dry_friction[rows] = robots.strength, robots.dry_friction
        self.stiffness[rows], self._damping[rows] = robots.kp, robots.kd

    def step(self, targets: Array, kp: Array, kd: Array) -> None:
        """Advance one policy period."""
        self._recent[:, 1:] = self._recent[:, :-1]
        self._recent[:, 0] = targets
        np.multiply(kp, self.stiffness, out=self._kp)
        np.multiply(kd, self._damping, out=self._kd)
        self.torque_squared[:] = self.power[:] = 0
        for substep in range(self._substeps):
            self._drive(substep, self._substeps, self._timestep)
            self.acceleration[:] = self.qvel[:, :3]
            started = time.perf_counter()
            self._batch.step(self.moving)
            self.physics_seconds += time.perf_counter() - started
            self._follow(self._timestep)
            self._touch()
        self.acceleration[:] = (self.qvel[:, :3] - self.acceleration) / self._timestep


def _drive(
    moving: NDArray[np.bool_],
    qpos: Array,
    qvel: Array,
    recent: Array,
    latency: Array,
    motors: Array,
    stuck: Array,
    applied: Array,
    reported: Array,
    squared: Array,
    power: Array,
    substep: int,
    substeps: int,
    dt: float,
) -> None:
    """Set the joints' torques for one physics step. `recent` has the targets, newest first."""
    strength, dry_friction, zeros, kp, kd = motors[0], motors[1], motors[2], motors[5], motors[6]
    for row in np.flatnonzero(moving):
        # A change of target that falls within a physics step is blended across it.
        late = max(latency[row] / dt - substep, 0.0)
        age = int(late // substeps)
        blend = min(late - age * substeps, 1.0)
        for joint in range(12):
            newer, older = recent[row, age, joint], recent[row, age + 1, joint]
            q, dq = qpos[row, 7 + joint] + zeros[row, joint], qvel[row, 6 + joint]
            gains = kp[row, joint], kd[row, joint]
            target = limited_target(joint, newer + blend * (older - newer), q, dq, *gains)
            torque = joint_torque(joint, gains[0] * (target - q) - gains[1] * dq, dq)
            most = dry_friction[row, joint]
            spring = min(max(stuck[row, joint] + _STICKING_KP * dq * dt, -most), most)
            rubbing = min(max(spring + _STICKING_KD * dq, -most), most)
            stuck[row, joint], reported[row, joint] = spring, torque
            applied[row, 6 + joint] = strength[row, joint] * torque - rubbing
            squared[row, joint] += torque * torque / substeps
            power[row] += motor_power(joint, torque * torque, max(torque * dq, 0.0)) / substeps


def _follow(
    geoms: Array, spheres: Rows, previous: Array, centres: Array, velocities: Array, dt: float
) -> None:
    """MuJoCo's positions are those from before the step, so carry their motion on."""
    for row in range(len(centres)):
        for k, geom in enumerate(spheres):
            for axis in range(3):
                before = geoms[row, geom, axis]
                moved = before - previous[row, k, axis]
                previous[row, k, axis], centres[row, k, axis] = before, before + moved
                velocities[row, k, axis] = moved / dt
