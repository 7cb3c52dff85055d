"""A few seconds of a policy on the bare virtual robot, only to rank guesses cheaply.

No verdict rests on it: whatever it favours is then walked through the whole stack.
"""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.loops.policy import senses_of
from surefoot.estimation.estimate import Estimate
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.kinematics import foot_positions
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD, RobotState
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

_COMMANDS = np.array([[0.0, 0, 0], [0.5, 0, 0], [0.3, 0, 1.0], [-0.5, 0, 0], [0, 0.4, 0]])
_SECONDS = 0.3, 1.2, 1.0, 1.4, 1.1  # of each; the second half is scored
_FALLEN = 0.6  # rad
_LOADED = 20.0  # N on a foot
_FULL_STICK = np.array([0.5, 0.5, 1.0])  # m/s, m/s and rad/s


def tracking_error(wanted: Array, got: Array) -> float:
    """sum(abs(got - wanted) / full stick), over the three axes."""
    return float(np.abs((got - wanted) / _FULL_STICK).sum())


def probe(policy: Policy, give_up: float = math.inf) -> float:
    """The summed tracking error and tilt. Infinite after a fall, or once it exceeds `give_up`."""
    description, score = policy.description, 0.0
    height = FOOT_RADIUS - foot_positions(policy.default_pose)[:, 2].min()
    with VirtualGo2(SimConfig()) as robot:
        robot.physics.place(np.array([0, 0, height]), np.array([1.0, 0, 0, 0]), policy.default_pose)
        for seconds, command in zip(_SECONDS, _COMMANDS, strict=True):
            wanted = np.clip(command, description.command_low, description.command_high)
            motion = [
                _tick(robot, policy, wanted) for _ in range(round(seconds / description.period))
            ]
            *got, leaning = np.mean(motion[len(motion) // 2 :], axis=0)
            score += tracking_error(wanted, np.array(got)) + leaning
            if not score <= give_up:
                return math.inf
    return score


def _tick(robot: VirtualGo2, policy: Policy, wanted: Array) -> Array:
    """vx, vy, wz and tilt after one of the policy's periods; NaN once it has fallen."""
    truth = robot.truth()
    leaning = float(tilt(truth.quaternion))
    if truth.trunk_contact or not leaning < _FALLEN:
        return np.full(4, np.nan)
    state = robot.step()
    assert state is not None
    known = Estimate(
        truth.velocity, (truth.foot_force > _LOADED).astype(float), truth.position[2], 1.0
    )
    output = policy.step(senses_of(RobotState(state), known, wanted))
    robot.receive(encode_command(position_command(output.targets, output.kp, output.kd)))
    for _ in range(round(policy.description.period / PERIOD) - 1):
        robot.step()
    return np.array([*truth.velocity[:2], truth.angular_velocity[2], leaning])
