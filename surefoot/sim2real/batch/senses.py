"""What the robots of a batch sense: the truth, with each one's errors.

No estimator runs. Its velocity, contacts and height are stood in for by the truth, the first with
noise. Each foot on the ground reads an equal share of the weight.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array, Rows
from surefoot.go2.body import GRAVITY, MASS
from surefoot.go2.rotations import into_base, roll_pitch_yaw, tilted
from surefoot.go2.state import ACCELEROMETER, GYRO, JOINT_DQ, JOINT_Q, JOINT_TAU, QUATERNION
from surefoot.kernels import bind
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.senses import HEIGHT_SCAN, Senses, neutral
from surefoot.sim2real.batch.world import SOLES, BatchedWorld
from surefoot.sim2real.robot.sensors import FEET, SensorErrors
from surefoot.sim2real.sim_config import MapperConfig

TOUCH = 0.001  # m between a sphere and the ground
VELOCITY = slice(FEET.stop, FEET.stop + 3)
VELOCITY_NOISE = 0.02  # m/s, about the estimator's error
_GYRO, _FORCE, _Q, _DQ = GYRO.start, ACCELEROMETER.start, JOINT_Q.start, JOINT_DQ.start
_TAU, _FEET, _VELOCITY = JOINT_TAU.start, FEET.start, VELOCITY.start


class BatchedSensors:
    """reading = scale * truth + bias + deviation * noise, laid out as in `SensorErrors`."""

    def __init__(self, world: BatchedWorld, rng: np.random.Generator) -> None:
        self._world, self._rng, robots = world, rng, len(world.qpos)
        self.scale = np.ones((robots, VELOCITY.stop))
        self.bias, self.deviation, self._truth = np.zeros((3, *self.scale.shape))
        self.deviation[:, VELOCITY] = VELOCITY_NOISE
        self.tilt = np.tile([1.0, 0.0, 0.0], (robots, 1))
        state = world.qpos, world.qvel, world.acceleration, world.torque, world.joint_zero
        self._measure = bind(_measure, *state, world.gaps, self.tilt, self._truth)

    def equip(self, rows: Rows, errors: Sequence[SensorErrors]) -> None:
        for row, each in zip(rows, errors, strict=True):
            self.scale[row, :_VELOCITY], self.bias[row, :_VELOCITY] = each.scale, each.bias
            self.deviation[row, :_VELOCITY], self.tilt[row] = each.deviation, each.tilt
        self.bias[:, JOINT_Q] = 0.0  # the world has them, since the motors go by them too

    def read(self, command: Array) -> Senses:
        world = self._world
        self._measure()
        values = self._rng.standard_normal(self.scale.shape) * self.deviation
        values += self.scale * self._truth + self.bias
        return Senses(
            quaternion=values[:, QUATERNION],
            gyro=values[:, GYRO],
            accelerometer=values[:, ACCELEROMETER],
            q=values[:, JOINT_Q],
            dq=values[:, JOINT_DQ],
            tau=values[:, JOINT_TAU],
            velocity=values[:, VELOCITY],
            contacts=(world.gaps[:, SOLES] < TOUCH).astype(float),
            height=world.qpos[:, 2] - world.ground(world.centres[:, SOLES]).sum(1) / 4,
            command=command,
            foot_force=values[:, FEET],
        )

    @property
    def true_velocity(self) -> Array:
        """(robots, 3) in the base frame, at the last `read`."""
        return self._truth[:, VELOCITY]


def _measure(
    qpos: Array,
    qvel: Array,
    acceleration: Array,
    torque: Array,
    zeros: Array,
    gaps: Array,
    tilt: Array,
    truth: Array,
) -> None:
    for row in range(len(qpos)):
        turn, out = (qpos[row, 3], qpos[row, 4], qpos[row, 5], qpos[row, 6]), truth[row]
        out[0], out[1], out[2], out[3] = tilted(turn, tilt[row])
        x, y, z = acceleration[row]
        force = into_base(turn, (x, y, z + GRAVITY))
        velocity = into_base(turn, (qvel[row, 0], qvel[row, 1], qvel[row, 2]))
        for axis in range(3):
            out[_GYRO + axis] = qvel[row, 3 + axis]
            out[_FORCE + axis], out[_VELOCITY + axis] = force[axis], velocity[axis]
        for joint in range(12):
            out[_Q + joint] = qpos[row, 7 + joint] + zeros[row, joint]
            out[_DQ + joint], out[_TAU + joint] = qvel[row, 6 + joint], torque[row, joint]
        down = 0
        for foot in range(4):
            down += gaps[row, foot] < TOUCH
        for foot in range(4):
            out[_FEET + foot] = (gaps[row, foot] < TOUCH) * MASS * GRAVITY / max(down, 1)


class BatchedMapper:
    """Height scans. With `configs`, as late, noisy and shifted as each robot's own mapper's.

    The stack corrects a late scan for the change of height since, so only its place is late.
    """

    def __init__(
        self,
        world: BatchedWorld,
        description: PolicyDescription,
        rng: np.random.Generator,
        configs: Sequence[MapperConfig] = (),
    ) -> None:
        assert description.scan
        self._world, self._channels, self._rng = world, description.channels, rng
        self._points = description.scan.points() @ [1, 1j]
        self._rows = np.arange(len(world.qpos))
        rows = [(each.delay + 0.5 / each.rate, each.noise, each.drift) for each in configs]
        age, self._noise, drift = np.array(rows or [(0.0, 0.0, 0.0)]).T[..., None]
        self._age = np.round(age[:, 0] / description.period).astype(int)
        self._drift = rng.normal(0, drift, (len(self._rows), 3))
        self._poses: deque[Array] = deque(maxlen=int(self._age.max()) + 1)  # newest first

    def with_scan(self, senses: Senses) -> Senses:
        """Call it once in every tick. Other outside channels stay at rest."""
        outside = neutral(self._channels, senses.height)
        return senses._replace(outside=outside | {HEIGHT_SCAN: self._scan()})

    def _scan(self) -> Array:
        qpos = self._world.qpos
        self._poses.appendleft(np.column_stack([qpos[:, :2], roll_pitch_yaw(qpos[:, 3:7])[:, 2]]))
        then = np.array(self._poses)[np.minimum(self._age, len(self._poses) - 1), self._rows]
        place = (then[:, :2] + self._drift[:, :2]) @ [1, 1j]
        points = place[:, None] + np.exp(1j * then[:, 2:]) * self._points
        ground = self._world.ground(points[..., None].view(float))
        noise = self._noise * self._rng.standard_normal(ground.shape)
        scan: Array = qpos[:, 2:3] + self._drift[:, 2:] - ground + noise
        return scan
