"""One policy on a batch of robots that start from a stand, watched for falls."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, MASS
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.kinematics import foot_positions, jacobians
from surefoot.kernels import bind
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import Senses
from surefoot.safety import target_checks
from surefoot.safety.faults import Fault
from surefoot.safety.motions import BLEND_TIME
from surefoot.safety.support_checks import MIN_HEIGHT
from surefoot.safety.target_checks import follow_oscillation
from surefoot.safety.transfer import BumplessTransfer, targets_for
from surefoot.sim2real.batch.robots import Robots
from surefoot.sim2real.batch.senses import BatchedMapper, BatchedSensors
from surefoot.sim2real.batch.tiles import tiles_of
from surefoot.sim2real.batch.world import TRUNK, BatchedWorld
from surefoot.sim2real.robot.sensors import SensorErrors
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.endings import COLLAPSE_TIME, FALLEN_TILT, is_down

_WILD = (UPPER - LOWER) / 2 + target_checks.TARGET_MARGIN  # rad from the middle of a joint's range
_MIDDLE = (UPPER + LOWER) / 2
_OSCILLATING, _OSCILLATION_TIME = target_checks.MAX_OSCILLATION**2, target_checks.OSCILLATION_TIME
_TILT, _COLLAPSED, _DIVERGED = int(Fault.TILT), int(Fault.COLLAPSED), int(Fault.INVALID_STATE)
_INVALID, _SHAKING = int(Fault.INVALID_TARGET), int(Fault.TARGET_OSCILLATING)


class Fleet:
    """The robots of these drawn configs. In each tick, call `decide` and then `move`.

    The sensors' noise follows the first one's seed.
    """

    def __init__(
        self,
        policy: Policy,
        sims: Sequence[SimConfig],
        max_tilt: float = FALLEN_TILT,
        level_scan: bool = False,
    ) -> None:
        robots, self.period = len(sims), policy.description.period
        self._policy, rows = BatchedPolicy(policy, robots), np.arange(robots)
        rng = np.random.default_rng([sims[0].seed, 9])
        errors = [SensorErrors.of(sim.sensors, sim.seed) for sim in sims]
        bodies, (tiles, tile) = Robots.of(sims, errors), tiles_of(sims)
        self.world = world = BatchedWorld(robots, self.period, tiles, bodies.latency.max())
        world.tile[:] = tile
        world.equip(rows, bodies)
        self._sensors, self._mapper = BatchedSensors(world, rng), None
        self._sensors.equip(rows, errors)
        if policy.description.scan and not level_scan:
            mappers = [sim.mapper for sim in sims]
            self._mapper = BatchedMapper(world, policy.description, rng, mappers)
        self._standing = _stand(world, self._policy)
        self.watch, self._tick = Watch(world, self.period, max_tilt), 0

    @property
    def velocity(self) -> Array:
        """(robots, 3): the true vx, vy and wz, after `decide`."""
        return np.column_stack([self._sensors.true_velocity[:, :2], self.world.qvel[:, 5]])

    def decide(self, commands: Array) -> Senses:
        """Run the policy, and judge its targets. Returns what it sensed."""
        senses, kp = self._sensors.read(commands), self._policy.kp
        if self._mapper:
            senses = self._mapper.with_scan(senses)
        with np.errstate(all="ignore"):  # a fallen robot's policy may run away
            self._targets = targets = self._policy.step(senses).targets
        self.watch.judge(targets, self._tick)
        if not self._tick:
            self._transfer = BumplessTransfer(self._standing, senses.q, targets, kp, BLEND_TIME)
        return senses

    def move(self) -> None:
        now, targets = self._tick * self.period, self._targets
        targets = targets + self._transfer.offset(now) if now < BLEND_TIME else targets
        self.world.step(targets, self._policy.kp, self._policy.kd)
        self._tick += 1


def _stand(world: BatchedWorld, policy: BatchedPolicy) -> Array:
    """Puts every robot at the origin, in the default pose. Returns the torques that carry it."""
    pose, robots = policy.default_pose, len(world.qpos)
    height = FOOT_RADIUS - foot_positions(pose)[:, 2].min()
    torque: Array = -MASS * GRAVITY / 4 * jacobians(pose)[:, 2].ravel()
    qpos = np.array([0, 0, height, 1, 0, 0, 0, *pose])
    world.place(np.arange(robots), qpos, np.zeros(18), targets_for(torque, pose, policy.kp))
    return torque


class Watch:
    """Ends the walk of each robot that falls, or that the guard would damp for its targets."""

    def __init__(self, world: BatchedWorld, period: float, max_tilt: float) -> None:
        robots = len(world.qpos)
        self.faults, self.ticks, self.scrapes = counts = np.zeros((3, robots), np.int64)
        self._targets, self._settings = np.zeros((robots, 12)), (period, max_tilt)
        state = (
            world.moving,
            world.clock,
            world.qpos,
            world.centres,
            world.gaps[:, TRUNK],
            self._targets,
        )
        self._judge = bind(_judge, *state, np.zeros((robots, 4, 12)), np.zeros((3, robots)), counts)

    def judge(self, targets: Array, tick: int) -> None:
        self._targets[:] = targets
        self._judge(tick, *self._settings)


def _judge(
    moving: NDArray[np.bool_],
    clock: Array,
    qpos: Array,
    centres: Array,
    trunk_gaps: Array,
    targets: Array,
    memory: Array,
    seconds: Array,
    counts: NDArray[np.int64],
    tick: int,
    period: float,
    max_tilt: float,
) -> None:
    """`memory` has the last targets, and the three rows that `follow_oscillation` takes."""
    smoothing = 1 - math.exp(-period / target_checks.OSCILLATION_MEMORY)
    down_for, shaking_for, clear_for = seconds[0], seconds[1], seconds[2]
    for row in np.flatnonzero(moving):
        last, step, oscillation, fault = memory[row, 0], memory[row, 1], memory[row, 3], 0
        for joint in range(12):
            step[joint] = (targets[row, joint] - last[joint]) * (tick > 0)
            last[joint] = targets[row, joint]
            if not abs(last[joint] - _MIDDLE[joint]) <= _WILD[joint]:
                fault = _INVALID
        worst = follow_oscillation(step, memory[row, 2], oscillation, smoothing)
        shaking_for[row] = (shaking_for[row] + period) * (oscillation[worst] > _OSCILLATING)
        touches = trunk_gaps[row].min() < 0
        low = qpos[row, 2] - centres[row, :4, 2].min() < MIN_HEIGHT
        down_for[row] = (down_for[row] + period) * (touches or low)
        # A touch is a scrape once the robot has been clear of the ground for as long again.
        clear_for[row] = COLLAPSE_TIME if touches else clear_for[row] - period
        counts[2, row] += -period < clear_for[row] <= 0 and tick > 0
        lean = math.acos(max(1 - 2 * (qpos[row, 4] ** 2 + qpos[row, 5] ** 2), -1.0))
        if clock[row] < (tick - 0.1) * period:
            fault = _DIVERGED
        if shaking_for[row] > _OSCILLATION_TIME:
            fault = _SHAKING
        if is_down(lean, down_for[row] >= COLLAPSE_TIME, max_tilt):
            fault = _TILT if lean > max_tilt else _COLLAPSED
        counts[0, row], counts[1, row], moving[row] = fault, tick + 1, not fault
