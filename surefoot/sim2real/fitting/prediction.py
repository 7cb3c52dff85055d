"""What virtual robots do with a recording's commands, open loop."""

import mujoco
import numpy as np
from mjbatch import Batch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.command import DQ, KD, KP, TAU, Q
from surefoot.go2.kinematics import foot_positions, jacobians
from surefoot.go2.state import PERIOD, QUATERNION
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.recording import Recording
from surefoot.sim2real.physics.mujoco_physics import world_spec
from surefoot.sim2real.physics.terrain import make_terrain
from surefoot.sim2real.robot.actuator import limit_torque
from surefoot.sim2real.sim_config import SimConfig
from surefoot.workers import cores

_DOWN = 0.008  # m above the lowest foot, within which another is on the ground too
_NEARBY = np.arange(-3, 4)  # steps over which the trunk's velocity is averaged


def motor_torque(commands: Array, q: Array, dq: Array) -> Array:
    """What the motors make of (..., 5, 12) commands, as they would report it."""
    asked = np.moveaxis(commands, -2, 0)
    return limit_torque(asked[TAU] + asked[KP] * (asked[Q] - q) + asked[KD] * (asked[DQ] - dq), dq)


def predict(
    recording: Recording, starts: NDArray[np.intp], steps: int, robots: Array, body: SimConfig
) -> Array:
    """(robots, starts, steps, 12): the angles that each would report, from the step after a start.

    `robots` has a vector of parameters for each, which gives its joints and its delay. `body` gives
    the rest. Each begins in the recorded state, on a flat floor unless it is suspended.
    """
    model = world_spec(body, make_terrain(body)).compile()
    unused = mujoco.mjtDisableBit
    model.opt.disableflags |= unused.mjDSBL_SENSOR.value | unused.mjDSBL_ISLAND.value
    model.opt.disableflags |= unused.mjDSBL_CONTACT.value * body.suspended
    values, rows = np.repeat(robots, len(starts), axis=0), np.tile(starts, len(robots))
    batch = Batch(model, len(rows), cores())
    kinds = {"frictionloss": p.FRICTION, "damping": p.DAMPING, "armature": p.ARMATURE}
    for name, kind in kinds.items():
        batch.expand(f"dof_{name}")[:, -12:] = values[:, kind]
    batch.set_const()
    qpos, qvel, torque = map(batch.bind, ("qpos", "qvel", "ctrl"))
    q, dq, zeros = qpos[:, -12:], qvel[:, -12:], values[:, p.ZERO]
    q[:], dq[:] = recording.q[rows] - zeros, recording.dq[rows]
    if not body.suspended:
        qpos[:, :7], qvel[:, :6] = _trunk_state(recording, rows, zeros)

    late, blend = np.divmod(values[:, p.DELAY] / PERIOD, 1)  # a delay may fall between steps
    sent, blend = rows - late.astype(int), blend[:, None, None]
    angles = np.empty((len(rows), steps, 12))
    for step in range(steps):
        newer, older = recording.commands[sent + step], recording.commands[sent + step - 1]
        asked = motor_torque(newer + blend * (older - newer), q + zeros, dq)
        torque[:] = values[:, p.STRENGTH] * asked
        batch.step()
        angles[:, step] = q + zeros
    return angles.reshape(len(robots), len(starts), steps, 12)


def recorded(recording: Recording, starts: NDArray[np.intp], steps: int) -> Array:
    """(starts, steps, 12): the angles that `predict` is to match."""
    return np.asarray(recording.q[starts[:, None] + 1 + np.arange(steps)])


def _trunk_state(recording: Recording, rows: NDArray[np.intp], zeros: Array) -> tuple[Array, Array]:
    """MuJoCo's position and velocity, if the lowest feet stand still on the floor."""
    nearby = rows[:, None] + _NEARBY
    q, spin = recording.q[nearby] - zeros[:, None], recording.gyro[nearby]
    feet, dq = foot_positions(q), recording.dq[nearby].reshape(*q.shape[:2], 4, 3)
    slips = (np.cross(spin[:, :, None], feet) + np.matvec(jacobians(q), dq)).mean(axis=1)
    heights = np.vecdot(feet.mean(axis=1), recording.up[rows, None])
    lowest = heights.min(axis=1, keepdims=True)
    down = heights < lowest + _DOWN
    velocity = -np.vecmat(down / down.sum(axis=1, keepdims=True), slips)
    turn = recording.motion[rows, QUATERNION]
    position = np.hstack([np.zeros((len(rows), 2)), FOOT_RADIUS - lowest, turn])
    velocity = Rotation.from_quat(turn, scalar_first=True).apply(velocity)
    return position, np.hstack([velocity, spin.mean(axis=1)])
