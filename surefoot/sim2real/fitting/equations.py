"""A moving robot's equations of motion, as linear functions of the parameters.

With `links` the torque that the stock links need for the measured motion, each joint is left with

    u = links + armature * ddq + damping * dq + friction * sign(dq) - strength * torque.

In the air u = 0. On the ground u = J'F, which gives the force F on that foot. The wrenches G u of
all feet must then move the trunk, its load and the legs as the IMU measured:

    links + load = sum(G u).

That holds on any ground and through impacts. Each equation is smoothed only after it is formed,
which removes the noise of differencing and keeps it true. All vectors are in the base frame.
"""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from scipy.sparse import csr_array

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, IMU_POSITION, MASS
from surefoot.go2.kinematics import foot_positions, jacobians
from surefoot.go2.model import go2_mjcf
from surefoot.go2.state import PERIOD
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.recording import Recording

WINDOW = 41  # steps of smoothing. It must fit inside a swing.
_STRIDE = 20  # steps between equations; closer ones say the same
_SLIDING, _STUCK = 0.05, 0.1  # rad/s. A slower joint may be stuck, and its friction anything.
_TOUCHING, _TOUCH_STEPS = 15.0, 9  # N on a foot, over so many steps
_CARRIED, _CARRIED_STEPS = 0.4 * MASS * GRAVITY, 250  # N on the feet of a robot that does not hang
_ROLLING_SPEEDS = 0.3, 3.0  # rad/s, at which each of the two resistances saturates
_SPINNING = 2.0  # times the resistance to rolling

# What the equations leave out, as deviations. Only their ratios matter.
_TORQUE_ERROR, _STUCK_SHARE = 0.04, 0.7  # N m at a joint, and the share of its friction
_CONTACT_ERROR, _ROLLING_SHARE = 0.0005, 0.2  # m of a foot's centre of pressure
_TRUNK_ERROR = np.repeat([0.8, 0.1], 3)  # N, N m

# Which parameter multiplies each of a joint's signals.
_OF_SIGNALS = np.eye(len(p.STOCK))[
    np.column_stack(
        [np.r_[kind] for kind in (p.STRENGTH, p.FRICTION, p.DAMPING, p.ARMATURE)]
        + [np.full(12, p.TORQUE_LAG)]
    )
]


class Rows(NamedTuple):
    """Groups of k equations, `slopes @ values + offsets = 0`, each with an error of about one."""

    slopes: Array  # (m, k, parameters)
    offsets: Array  # (m, k)
    steps: NDArray[np.intp]  # (m,) where in the recording


class Equations:
    """Those of one recording. A sample is the step from one of its rows to the next."""

    def __init__(self, recording: Recording, accelerometer_scale: float) -> None:
        q, dq, spin = recording.q[:-1], recording.dq[:-1], recording.gyro[:-1]
        ddq, spin_rate = (np.diff(x, axis=0) / PERIOD for x in (recording.dq, recording.gyro))
        turning = _skew(spin_rate) + _skew(spin) @ _skew(spin)  # a point's acceleration, per m
        force = recording.accelerometer[1:] / accelerometer_scale - turning @ IMU_POSITION
        self._q, self._up, self._spin = q, recording.up[:-1], spin
        self._links = _link_forces(q, np.hstack([spin, dq]), np.hstack([force, spin_rate, ddq]))
        # Encoders resolve a slow speed better than the reported one does.
        both = np.gradient(recording.q, PERIOD, axis=0) + recording.dq
        self._speeds = uniform_filter1d(both / 2, 3, axis=0)[1:]
        torque, sliding = recording.torque[1:], np.tanh(self._speeds / _SLIDING)
        self._signals = np.stack(
            [-torque, sliding, dq, ddq, -np.gradient(torque, PERIOD, axis=0)], axis=-1
        )

        self._starts = starts = recording.starts(WINDOW, _STRIDE)
        window = np.hanning(WINDOW + 2)[1:-1] * 2 / (WINDOW + 1)
        places = (starts[:, None] + np.arange(WINDOW)).ravel(), WINDOW * np.arange(len(starts) + 1)
        self._windows = csr_array((np.tile(window, len(starts)), *places), (len(starts), len(q)))
        self._stuck = self._smooth(np.exp(-((self._speeds / _STUCK) ** 2)))
        self._joint_slopes = np.einsum("mjk,jkp->mjp", self._smooth(self._signals), _OF_SIGNALS)
        load = np.zeros((len(q), 6, 7))  # the wrench that a rigid load needs
        load[:, :3, 0], load[:, :3, 1:4], load[:, 3:, 1:4] = force, turning, -_skew(force)
        load[:, 3:, 4:] = spin_rate[:, None] * np.eye(3) + _skew(spin) * spin[:, None]
        self._load = self._smooth(load)

    def about(self, values: Array) -> tuple[Rows, Rows]:
        """Of the joints in the air, and of the trunk. `values` decide which feet touch."""
        surplus = self._links[:, 6:] + np.vecdot(self._signals, _OF_SIGNALS @ values)
        wrenches, axes = _levers(self._q - values[p.ZERO], self._up)
        forces = np.matvec(wrenches[:, :, :3], surplus.reshape(-1, 4, 3))
        felt = np.linalg.norm(uniform_filter1d(forces, _TOUCH_STEPS, axis=0), axis=-1)
        touches = ~minimum_filter1d(felt < _TOUCHING, _TOUCH_STEPS, axis=0)
        weights = np.maximum(np.vecdot(forces, self._up[:, None]), 0) * touches
        errors = np.hypot(_TORQUE_ERROR, _STUCK_SHARE * values[p.FRICTION] * self._stuck)

        free = np.repeat(self._smooth(1.0 * touches) < 1e-3, 3, axis=1)
        swing = Rows(
            (self._joint_slopes[free] / errors[free, None])[:, None],
            (self._smooth(self._links[:, 6:]) / errors)[free, None],
            self._starts[np.nonzero(free)[0]],
        )
        wrenches *= touches[..., None, None]
        slopes = self._trunk_slopes(values, _by_joint(wrenches))
        offsets = self._smooth(
            self._links[:, :6] - np.matvec(_by_joint(wrenches), self._links[:, 6:])
        )
        slopes[..., p.ZERO] = self._zero_slopes(values, surplus * np.repeat(touches, 3, axis=1))
        offsets -= slopes[..., p.ZERO] @ values[p.ZERO]
        # A moment M at a foot acts on the trunk, and also passes for a part of u.
        moments = (np.eye(6)[:, 3:] - wrenches @ axes.mT) * weights[..., None, None]
        slopes[..., p.ROLLING] = self._smooth((moments @ self._rolling(axes)).sum(axis=1))

        offcentre = _CONTACT_ERROR + _ROLLING_SHARE * abs(values[p.ROLLING][::2].sum())
        by_torques = self._smooth(_by_joint(wrenches)) * errors[:, None]
        by_moments = self._smooth(_by_joint(moments)) * offcentre
        covariance = by_torques @ by_torques.mT + by_moments @ by_moments.mT
        whiten = np.linalg.inv(np.linalg.cholesky(covariance + np.diag(_TRUNK_ERROR**2)))
        stands = uniform_filter1d(weights.sum(axis=1), _CARRIED_STEPS)[self._starts] > _CARRIED
        trunk = Rows(whiten @ slopes, np.matvec(whiten, offsets), self._starts)
        return swing, Rows._make(each[stands] for each in trunk)

    def _trunk_slopes(self, values: Array, wrenches: Array) -> Array:
        signals = np.moveaxis(self._signals, -1, 0)
        smooth = np.stack([self._smooth(wrenches * each[:, None]) for each in signals], axis=-1)
        slopes = -np.tensordot(smooth, _OF_SIGNALS)
        slopes[..., p.LOAD] = self._load
        slopes[..., p.FORCE_BIAS] = -(MASS + values[p.LOAD_MASS]) * np.eye(6)[:, :2]
        return slopes

    def _zero_slopes(self, values: Array, surplus: Array) -> Array:
        """A wrong zero moves a foot, and so changes the wrench that the leg's torques stand for."""
        middles, nudge = self._starts + WINDOW // 2, 1e-4
        q, up = self._q[middles] - values[p.ZERO], self._up[middles]
        surplus, usual = self._smooth(surplus).reshape(-1, 4, 3), _levers(q, up)[0]
        nudged = [_levers(q + nudge * np.tile(kind, 4), up)[0] - usual for kind in np.eye(3)]
        return _by_joint(np.stack([np.matvec(each, surplus) for each in nudged], axis=-1)) / nudge

    def _rolling(self, axes: Array) -> Array:
        """(n, 4, 3, 4): the moment on a foot, per newton that it carries and per m of ROLLING."""
        up = self._up[:, None]
        turn = self._spin[:, None] + np.matvec(axes, self._speeds.reshape(-1, 4, 3))
        spin = np.vecdot(turn, up)[..., None] * up
        roll = turn - spin
        speed = np.linalg.norm(roll + _SPINNING * spin, axis=-1, keepdims=True)
        parts = roll, _SPINNING**2 * spin
        return np.stack([x / np.hypot(speed, v) for v in _ROLLING_SPEEDS for x in parts], axis=-1)

    def _smooth(self, samples: Array) -> Array:
        means: Array = self._windows @ samples.reshape(len(samples), -1)
        return means.reshape(len(means), *samples.shape[1:])


def _skew(vectors: Array) -> Array:
    """The matrices that take a cross product with them."""
    return np.cross(vectors[..., None, :], -np.eye(3))


def _by_joint(by_leg: Array) -> Array:
    """(n, 4, 6, 3) to (n, 6, 12)."""
    return by_leg.swapaxes(1, 2).reshape(len(by_leg), 6, 12)


def _levers(q: Array, up: Array) -> tuple[Array, Array]:
    """G (n, 4, 6, 3) for the point where each foot touches, and the joints' axes as columns."""
    axes, hips = np.zeros((len(q), 4, 3, 3)), q[:, ::3, None]
    axes[..., 0, 0], axes[..., 1, 1:], axes[..., 2, 1:] = 1, np.cos(hips), np.sin(hips)
    soles = foot_positions(q) - FOOT_RADIUS * up[:, None]
    columns = (jacobians(q) + FOOT_RADIUS * _skew(up)[:, None] @ axes).mT
    # J'^-1 by cofactors, with a floor under the determinant for a leg that is straight or flat.
    cofactors = np.cross(np.roll(columns, -1, axis=-2), np.roll(columns, -2, axis=-2))
    volume = np.vecdot(columns[..., 0, :], cofactors[..., 0, :])[..., None, None]
    forces = cofactors.mT * volume / (volume**2 + 1e-10)
    return np.concatenate([forces, _skew(soles) @ forces], axis=2), axes


def _link_forces(q: Array, speeds: Array, accelerations: Array) -> Array:
    """(n, 18) by inverse dynamics, in which the accelerometer stands in for gravity."""
    model = mujoco.MjModel.from_xml_string(go2_mjcf())
    model.opt.gravity[:] = 0.0
    data = mujoco.MjData(model)
    forces = np.empty_like(accelerations)
    for row, speed in enumerate(speeds):
        data.qpos[7:], data.qvel[3:], data.qacc[:] = q[row], speed, accelerations[row]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, forces[row])
    return forces
