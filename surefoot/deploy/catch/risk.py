"""The risk of a fall, learned from the stumbles of many policies. It reads only raw sensors."""

import io
import math
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.estimation.legs import upward
from surefoot.go2.kinematics import leg_kinematics
from surefoot.go2.vectors import add, cross, dot, scale, vector_at
from surefoot.kernels import bind
from surefoot.policy_export.senses import Senses

BUNDLED = Path(__file__).parents[2] / "policies" / "risk.npz"
# Level gravity (2), rates (3), command (3), for each foot its position (3) and velocity (3),
# specific force (3) and torques (12).
FRAME, FEET, FORCE, TORQUES = 47, 8, 32, 35  # its size, and where those parts begin
_JOLT = 30.0  # m/s^2; beyond it, a reading is a footfall's ringing
MEMORIES = np.array([0.0, 0.05, 0.4])  # s: the frame as it is, and its two running means


def _frames(
    quaternion: Array,
    gyro: Array,
    force: Array,
    q: Array,
    dq: Array,
    tau: Array,
    command: Array,
    frames: Array,
) -> None:
    """Feet, from the base, and force are on axes that are level and face where the trunk does."""
    for row, frame in enumerate(frames):
        up = upward(quaternion[row])
        left = scale(1 / math.sqrt(up[1] ** 2 + up[2] ** 2 + 1e-9), (0.0, up[2], -up[1]))
        axes = cross(left, up), left, up
        frame[0], frame[1] = up[0], up[1]
        for axis in range(3):
            frame[2 + axis], frame[5 + axis] = gyro[row, axis], command[row, axis]
            felt = dot(axes[axis], vector_at(force[row], 0))
            frame[FORCE + axis] = min(max(felt, -_JOLT), _JOLT)
        for joint in range(12):
            frame[TORQUES + joint] = tau[row, joint]
        for leg in range(4):
            foot, columns = leg_kinematics(leg, vector_at(q[row], 3 * leg))
            velocity = cross(vector_at(gyro[row], 0), foot)
            for joint in range(3):
                velocity = add(velocity, scale(dq[row, 3 * leg + joint], columns[joint]))
            for axis in range(3):
                frame[FEET + 6 * leg + axis] = dot(axes[axis], foot)
                frame[FEET + 3 + 6 * leg + axis] = dot(axes[axis], velocity)


def _remember(frames: Array, means: Array, fresh: NDArray[np.bool_], dt: float) -> None:
    for row, frame in enumerate(frames):
        for memory, mean in enumerate(means[row]):
            gain = 1.0 if fresh[row] else -math.expm1(-dt / (MEMORIES[memory] + 1e-9))
            for index in range(FRAME):
                mean[index] += gain * (frame[index] - mean[index])
        fresh[row] = False


class Posture:
    """What the risk is judged from: trunk and feet, now and lately. For `robots` at once."""

    def __init__(self, robots: int = 1) -> None:
        self._means = np.zeros((robots, len(MEMORIES), FRAME))
        self.fresh = np.ones(robots, bool)  # set it to forget a robot's past
        self._parts = [np.zeros((robots, size)) for size in (4, 3, 3, 12, 12, 12, 3)]
        frames = np.zeros((robots, FRAME))
        self._frames = bind(_frames, *self._parts, frames)
        self._remember = bind(_remember, frames, self._means, self.fresh)

    def step(self, senses: Senses, dt: float) -> Array:
        """(robots, 3 FRAME). mean += (1 - exp(-dt / memory)) (frame - mean)"""
        imu = senses.quaternion, senses.gyro, senses.accelerometer
        parts = *imu, senses.q, senses.dq, senses.tau, senses.command
        for held, part in zip(self._parts, parts, strict=True):
            held[...] = part
        self._frames()
        self._remember(dt)
        return self._means.reshape(len(self._means), -1)


class RiskModel(NamedTuple):
    """A perceptron with ReLUs, from a `Posture` to the log odds of a fall."""

    layers: list[Array]  # each (inputs + 1, outputs); the last row is the bias

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls([layer.astype(float) for layer in np.load(io.BytesIO(data)).values()])

    def to_bytes(self) -> bytes:
        np.savez(data := io.BytesIO(), *(layer.astype(np.float32) for layer in self.layers))
        return data.getvalue()

    def odds(self, posture: Array) -> Array:
        """For each row."""
        value = posture
        for layer in self.layers[:-1]:
            value = np.maximum(value @ layer[:-1] + layer[-1], 0)
        odds: Array = value @ self.layers[-1][:-1, 0] + self.layers[-1][-1, 0]
        return odds

    def risk(self, posture: Array) -> Array:
        """0 to 1, for each row."""
        risk: Array = expit(self.odds(posture))
        return risk


def expit(odds: Any) -> Any:
    """As scipy's, which the controller does not import."""
    return 0.5 + 0.5 * np.tanh(odds / 2)
