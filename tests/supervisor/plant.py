"""A walking robot reduced to what a supervisor sees: a delayed lag from command to velocity."""

from collections import deque
from types import SimpleNamespace

import numpy as np

from surefoot.supervisor.interface import COMMANDED, SupervisorInput

LOW, HIGH = np.array([-1.0, -0.6, -1.0]), np.array([1.0, 0.6, 1.0])
PERIOD = 0.04
STRIDE_RATE = 2 * np.pi * 1.8  # rad/s


def sample(**changes):
    level = np.array([1.0, 0, 0, 0])
    still = SupervisorInput(
        np.zeros(3), np.zeros(3), np.zeros(6), level, 0.3, np.ones(4), np.zeros(12), 1.0
    )
    return still._replace(**changes)


class Plant:
    def __init__(self, gain=1.0, time_constant=0.15, delay=1, offset=0.0, noise=0.0, ripple=0.0):
        self.gain, self.offset, self.noise, self.ripple = gain, offset, noise, ripple
        self.pitch = self.yaw = 0.0
        # Its legs step from a command of `start` on, and until one falls below `stop`.
        self.dead_band = self.start = self.stop = 0.0
        self.stepping = True
        self.kept = np.exp(-PERIOD / time_constant)
        self.commands = deque([np.zeros(3)] * delay)
        self.random = np.random.default_rng(0)
        self.velocity, self.applied = np.zeros(3), np.zeros(3)
        self.time, self.health, self.contacts = 0.0, 1.0, np.array([1.0, 0, 0, 1])

    def sample(self, wanted):
        twist = self.random.normal(0, self.noise, 6)
        twist[COMMANDED] += self.velocity
        pitch, yaw = np.exp(0.5j * self.pitch), np.exp(0.5j * self.yaw)
        swing = 0.2 * self.stepping * np.sin(STRIDE_RATE * self.time)
        return sample(
            quaternion=np.array(
                [
                    yaw.real * pitch.real,
                    -yaw.imag * pitch.imag,
                    yaw.real * pitch.imag,
                    yaw.imag * pitch.real,
                ]
            ),
            q=np.kron([1, -1, -1, 1], [0, swing, 0]),
            wanted=np.array(wanted, float),
            applied=self.applied,
            twist=twist,
            contacts=self.contacts,
            health=self.health,
            heading=self.yaw,
        )

    def advance(self, command):
        self.applied = command
        self.commands.append(command)
        acting = self.commands.popleft()
        self.stepping = np.abs(acting).max() >= (self.stop if self.stepping else self.start)
        acting = acting - np.clip(acting, -self.dead_band, self.dead_band)
        steady = self.stepping * (self.gain * acting + self.offset)
        before, self.velocity = self.velocity, steady + self.kept * (self.velocity - steady)
        self.velocity[0] += self.ripple * np.sin(2 * STRIDE_RATE * self.time)
        self.yaw += PERIOD * (before[2] + self.velocity[2]) / 2
        self.time += PERIOD


def walk(supervisor, plant, wanted, seconds):
    """Carries on from where the plant is. Without a supervisor, the policy gets `wanted`."""
    samples, outputs, applied, velocity = [], [], [], []
    for _ in range(round(seconds / PERIOD)):
        samples.append(plant.sample(wanted))
        if supervisor:
            outputs.append(supervisor.step(samples[-1], plant.time))
        plant.advance(outputs[-1].command if supervisor else samples[-1].wanted)
        applied.append(plant.applied)
        velocity.append(plant.velocity)
    return SimpleNamespace(
        samples=samples, outputs=outputs, applied=np.array(applied), velocity=np.array(velocity)
    )
