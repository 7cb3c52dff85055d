"""Many Go2s in MuJoCo, each with its own ground, body, motors, latency and sensor errors."""

import time

import mujoco
import numpy as np
from mjbatch import Batch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LEGS, LOWER, UPPER
from surefoot.go2.kinematics import foot_positions
from surefoot.kernels import njit
from surefoot.policy_export.senses import Senses
from surefoot.sim2real.batch.contacts import ground_heights, place_planes
from surefoot.sim2real.batch.ranges import Randomisation
from surefoot.sim2real.batch.tiles import CELL, CELLS, LEVELS, TileSet, make_tiles
from surefoot.sim2real.physics.go2_model import JOINT_FRICTION, go2_mjcf
from surefoot.sim2real.robot.actuator import motor_torque

Rows = NDArray[np.int64]

# Spheres on each calf that can touch the ground: name, centre in the calf's frame and radius, m.
_SPHERES = (
    ("sole", (0.0, 0.0, -0.213), FOOT_RADIUS),
    ("shin", (0.015, 0.0, -0.13), 0.013),
    ("knee", (0.0, 0.0, -0.01), 0.016),
)
_RADII = np.repeat([radius for _, _, radius in _SPHERES], 4)
_ICE = 0.06, 0.3  # friction
# Deviations at the start of an episode that begins in a stumble.
_STUMBLE_TILT = 0.16, 0.12, 0.0  # rad
_STUMBLE_POSE = np.tile([0.15, 0.25, 0.25], 4)  # rad
_STUMBLE_SPEED = np.array([0.5, 0.6, 0.2, 1.2, 0.8, 0.8] + [3.0] * 12)  # as qvel
_PAYLOAD_HEIGHT = 0.1  # m above the base
_SLIDING_SPEED = 0.6  # rad/s at which dry friction is whole; any sharper and a step goes unstable

# Standard deviations of the sensors. Offsets last for an episode.
_GYRO_NOISE = 0.04  # rad/s
_JOINT_NOISE = 0.002  # rad
_SPEED_NOISE = 0.25  # rad/s
_TILT_OFFSET = 0.015  # rad


def _model(timestep: float) -> mujoco.MjModel:
    """The simulator's Go2, touching only planes that `place_planes` moves."""
    spec = mujoco.MjSpec.from_string(go2_mjcf())
    for geom in list(spec.geoms):
        spec.delete(geom)
    for joint in spec.joints:
        joint.frictionloss = 0  # as constraints it adds half to the cost of a step
    names = [f"{leg}_{name}" for name, _, _ in _SPHERES for leg in LEGS]
    for name, centre, radius in _SPHERES:
        for leg in LEGS:
            spec.body(f"{leg}_calf").add_geom(name=f"{leg}_{name}", pos=centre, size=[radius, 0, 0])
    for index, name in enumerate(names + names[:4]):  # a foot in a hollow touches two faces
        body = spec.worldbody.add_body(mocap=True, pos=[0, 0, -10])
        body.add_geom(name=f"plane{index}", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        spec.add_pair(geomname1=f"plane{index}", geomname2=name, condim=6)
    for geom in spec.geoms:
        geom.contype = geom.conaffinity = 0
    option, disable = spec.option, mujoco.mjtDisableBit
    option.timestep, option.iterations, option.tolerance = timestep, 12, 1e-4
    option.disableflags |= disable.mjDSBL_ISLAND.value | disable.mjDSBL_EULERDAMP.value
    return spec.compile()


@njit
def _delayed(recent: Array, lag: Array) -> Array:
    """Each robot's targets `lag` periods ago, from (robots, newest first, 12)."""
    targets = np.empty((len(recent), 12))
    for row in range(len(recent)):
        age = int(lag[row])
        blend = lag[row] - age
        for joint in range(12):
            newer, older = recent[row, age, joint], recent[row, age + 1, joint]
            targets[row, joint] = newer + blend * (older - newer)
    return targets


class BatchedWorld:
    """The physics of a batch. Arrays have a row per robot; spheres are soles, shins, then knees."""

    def __init__(
        self,
        robots: int,
        period: float,
        substeps: int,
        ranges: Randomisation,
        threads: int,
        rng: np.random.Generator,
        tiles: TileSet | None = None,
    ) -> None:
        self._ranges, self._rng, self._substeps = ranges, rng, substeps
        self._timestep = period / substeps
        self._tiles = tiles or make_tiles(rng)
        self._model = model = _model(self._timestep)
        self._batch = batch = Batch(model, robots, threads)
        self.qpos, self.qvel = batch.bind("qpos"), batch.bind("qvel")
        self.wrench = batch.bind("qfrc_applied")[:, :6]  # force in the world, torque in the base
        self._sphere_ids = np.array(
            [model.geom(f"{leg}_{name}").id for name, _, _ in _SPHERES for leg in LEGS]
        )
        self._geoms = batch.bind("geom_xpos")
        self.physics_seconds = 0.0

        self.tile = np.zeros(robots, np.int64)
        self.centres, self.normals = np.zeros((2, robots, len(_RADII), 3))  # world frame
        self.velocities = np.zeros_like(self.centres)
        self.gaps = np.zeros((robots, len(_RADII)))  # m to the ground, if that is close
        self.torque_squared = np.zeros((robots, 12))  # mean over the last period
        # In the last physics step: as the motors report it, and of the base in the world frame.
        self.torque, self.acceleration = np.zeros((robots, 12)), np.zeros((robots, 3))
        self.friction, self.extra_mass, self.latency = np.zeros((3, robots))
        self.stiffness, self._damping, self._dry_friction, self.strength = np.ones((4, robots, 12))
        self._recent = np.zeros((robots, int(ranges.latency[1] / period) + 3, 12))
        self._previous = np.zeros_like(self.centres)

    def ground(self, points: Array) -> Array:
        """Height of the ground under (robots, k, 2 or 3) points."""
        return ground_heights(*self._tiles, self.tile, points)

    def push(self, rows: Rows, force: Array, lever: Array) -> None:
        """Hold a force, N, at a point, m, until `wrench` is cleared. Both are in the base frame."""
        w, z = self.qpos[rows, 3], self.qpos[rows, 6]
        level = (force[:, 0] + 1j * force[:, 1]) * np.exp(2j * np.arctan2(z, w))
        torque = np.cross(lever, force)
        self.wrench[rows] = np.column_stack([level.real, level.imag, force[:, 2], torque])

    def reset(
        self, rows: Rows, pose: Array, yaw: Array, stumbling: NDArray[np.bool_] | bool = False
    ) -> None:
        """Stand these robots at random places on their tiles, with new bodies and motors."""
        self._randomise(rows)
        q = pose + self._rng.uniform(-0.1, 0.1, (len(rows), 12))
        upset = np.broadcast_to(stumbling, len(rows))[:, None]
        q += upset * self._rng.normal(0, _STUMBLE_POSE, q.shape)
        q = np.clip(q, LOWER + 0.1, UPPER - 0.1)
        angles = upset * self._rng.normal(0, _STUMBLE_TILT, (len(rows), 3))
        angles[:, 2] = yaw
        attitude = Rotation.from_euler("xyz", angles)
        place = self._rng.uniform(0, CELLS * CELL, (len(rows), 1, 2))
        feet = foot_positions(q) @ attitude.as_matrix().mT
        under = place + feet[..., :2]
        ground = ground_heights(*self._tiles, self.tile[rows], under)
        height = (ground - feet[..., 2]).max(1) + FOOT_RADIUS + 0.005
        qpos = np.column_stack([place[:, 0], height, attitude.as_quat(scalar_first=True), q])
        self.place(rows, qpos, upset * self._rng.normal(0, _STUMBLE_SPEED, (len(rows), 18)), pose)

    def place(self, rows: Rows, qpos: Array, qvel: Array, targets: Array) -> None:
        """Put these robots in a state, with `targets` on their way to the motors."""
        self.qpos[rows], self.qvel[rows], self.velocities[rows] = qpos, qvel, 0
        self._recent[rows] = targets[..., None, :]
        self.torque[rows] = self.acceleration[rows] = 0
        positions, attitudes = self._batch.bind("mocap_pos"), self._batch.bind("mocap_quat")
        positions[rows], attitudes[rows] = (0, 0, -10), (1, 0, 0, 0)
        self._batch.forward(rows)
        self.centres[rows] = self._previous[rows] = centres = self._geoms[rows][:, self._sphere_ids]
        touch = positions[rows], attitudes[rows], self.gaps[rows], self.normals[rows]
        place_planes(*self._tiles, self.tile[rows], np.ascontiguousarray(centres), _RADII, *touch)
        positions[rows], attitudes[rows], self.gaps[rows], self.normals[rows] = touch

    def set_friction(self, rows: Rows, friction: Array) -> None:
        self.friction[rows] = friction
        self._batch.expand("pair_friction")[rows, :, :2] = friction[:, None, None]

    def _randomise(self, rows: Rows) -> None:
        ranges, rng, count = self._ranges, self._rng, len(rows)
        expand, model = self._batch.expand, self._model
        friction = rng.uniform(*ranges.friction, count)
        icy = (self.tile[rows] < LEVELS) & (rng.random(count) < ranges.ice)
        friction[icy] = rng.uniform(*_ICE, icy.sum())
        self.set_friction(rows, friction)
        expand("pair_solref")[rows, :, 0] = rng.uniform(*ranges.foot_softness, (count, 1))

        # Feet that resist rolling need the Newton solver, and make a step about twice as slow.
        resists, solvers = rng.random(count) < ranges.rolling_share, mujoco.mjtSolver
        expand("pair_dim")[rows] = np.where(resists, 6, 3)[:, None]
        rolling = rng.uniform(*ranges.rolling, (count, 1, 1))
        expand("pair_friction")[rows, :, 2:] = rolling * [2, 1, 1]  # spin, roll, roll
        expand("solver")[rows] = np.where(
            resists, solvers.mjSOL_NEWTON.value, solvers.mjSOL_PGS.value
        )

        mass = model.body_mass * rng.uniform(*ranges.mass, (count, model.nbody))
        payload = rng.uniform(0, ranges.payload, count) * (rng.random(count) < 0.5)
        mass[:, 1] += payload
        centre = model.body_ipos[1] + rng.uniform(-1, 1, (count, 3)) * ranges.mass_centre
        centre[:, 2] += _PAYLOAD_HEIGHT * payload / mass[:, 1]
        expand("body_mass")[rows], expand("body_ipos")[rows, 1] = mass, centre
        self.extra_mass[rows] = mass.sum(1) - model.body_mass.sum()
        armature = rng.uniform(*ranges.armature, (count, 1))
        expand("dof_armature")[rows] = model.dof_armature * armature
        self._batch.set_const(rows)

        def each_motor(span: tuple[float, float]) -> Array:  # alike on one robot, but not equal
            return 0.75 * rng.uniform(*span, (count, 1)) + 0.25 * rng.uniform(*span, (count, 12))

        self.stiffness[rows], self._damping[rows] = (
            each_motor(ranges.gains),
            each_motor(ranges.gains),
        )
        self._dry_friction[rows] = JOINT_FRICTION * each_motor(ranges.joint_friction)
        low, high = ranges.latency
        usual = np.clip(ranges.usual_latency, low, high)
        self.latency[rows] = rng.triangular(low, usual, high + 1e-9, count)
        self.strength[rows] = np.minimum(each_motor(ranges.strength), 1)

    def step(self, targets: Array, kp: Array, kd: Array) -> None:
        """Advance one policy period."""
        self._recent[:, 1:] = self._recent[:, :-1]
        self._recent[:, 0] = targets
        kp, kd = kp * self.stiffness, kd * self._damping
        q, dq, bind = self.qpos[:, 7:], self.qvel[:, 6:], self._batch.bind
        self.torque_squared[:] = 0
        for substep in range(self._substeps):
            # A change of target that falls within a physics step is blended across it.
            late = np.maximum(self.latency / self._timestep - substep, 0)
            periods, rest = np.divmod(late, self._substeps)
            self.torque = motor_torque(
                _delayed(self._recent, periods + np.minimum(rest, 1)), kp, kd, q, dq
            )
            self.torque_squared += self.torque**2 / self._substeps
            torque, velocity = self.torque * self.strength, self.qvel[:, :3].copy()
            bind("ctrl")[:] = torque - self._dry_friction * np.clip(dq / _SLIDING_SPEED, -1, 1)
            started = time.perf_counter()
            self._batch.step()
            self.physics_seconds += time.perf_counter() - started
            # MuJoCo's positions are those from before the step, so carry their motion on.
            before = self._geoms[:, self._sphere_ids]
            moved = before - self._previous
            self._previous, self.centres = before, before + moved
            planes = bind("mocap_pos"), bind("mocap_quat")
            place_planes(
                *self._tiles, self.tile, self.centres, _RADII, *planes, self.gaps, self.normals
            )
        self.velocities = moved / self._timestep
        self.acceleration = (self.qvel[:, :3] - velocity) / self._timestep


class BatchedSensors:
    """What a batch senses: the truth, with a real Go2's errors and some to spare."""

    def __init__(self, world: BatchedWorld, joint_zero: float, rng: np.random.Generator) -> None:
        self._world, self._joint_zero, self._rng = world, joint_zero, rng
        self._mount = np.zeros((len(world.qpos), 4, 4))
        self._joint_offset = np.zeros((len(world.qpos), 12))

    def reset(self, rows: Rows) -> None:
        x, y = self._rng.normal(0, _TILT_OFFSET / 2, (2, len(rows)))
        w, z = np.sqrt(1 - x * x - y * y), np.zeros(len(rows))
        # Multiplies a quaternion from the right by (w, x, y, z).
        product = [[w, -x, -y, -z], [x, w, z, -y], [y, -z, w, x], [z, y, -x, w]]
        self._mount[rows] = np.transpose(product, (2, 0, 1))
        self._joint_offset[rows] = self._rng.normal(0, self._joint_zero, (len(rows), 12))

    def read(self, command: Array) -> Senses:
        """The senses that a trained policy does not observe are left empty."""
        qpos, qvel = self._world.qpos, self._world.qvel
        noise = self._rng.standard_normal((len(qpos), 27))
        unused = np.empty((len(qpos), 0))
        return Senses(
            quaternion=np.einsum("nij,nj->ni", self._mount, qpos[:, 3:7]),
            gyro=qvel[:, 3:6] + _GYRO_NOISE * noise[:, :3],
            q=qpos[:, 7:] + self._joint_offset + _JOINT_NOISE * noise[:, 3:15],
            dq=qvel[:, 6:] + _SPEED_NOISE * noise[:, 15:],
            command=command,
            accelerometer=unused,
            tau=unused,
            velocity=unused,
            contacts=unused,
            height=unused,
        )
