"""Scenarios walked in batches, without the stack around the policy: many times faster.

A scenario's robot, ground, shoves and ramped commands are the same as in `scenario.walk`, and so
are the limits on its targets. Left out are the stand-up, the estimator, the supervisor, the catch,
the hold at zero command, and most of the guard. The model is always our own Go2.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, Score
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, MASS
from surefoot.go2.joints import LOWER, MAX_TORQUE, UPPER
from surefoot.go2.kinematics import foot_positions, jacobians
from surefoot.go2.rotations import tilt
from surefoot.kernels import bind
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.safety import target_checks
from surefoot.safety.envelope import Ramp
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
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.endings import COLLAPSE_TIME, FALLEN_TILT, is_down
from surefoot.workers import Workers

Key = TypeVar("Key")

BATCH = 45  # robots. With fewer, Python's share of a tick grows. With more, cores go unshared.
_WILD = (UPPER - LOWER) / 2 + target_checks.TARGET_MARGIN  # rad from the middle of a joint's range
_MIDDLE = (UPPER + LOWER) / 2
_OSCILLATING, _OSCILLATION_TIME = target_checks.MAX_OSCILLATION**2, target_checks.OSCILLATION_TIME
_TILT, _COLLAPSED, _DIVERGED = int(Fault.TILT), int(Fault.COLLAPSED), int(Fault.INVALID_STATE)
_INVALID, _SHAKING = int(Fault.INVALID_TARGET), int(Fault.TARGET_OSCILLATING)


class Trace(NamedTuple):
    """One walk in a batch. Arrays have a row for each tick, up to its end."""

    scenario: Scenario
    fault: Fault  # NONE, or what cut it short: a fall, or targets for which the guard would damp
    time: Array  # s into the walk
    command: Array  # vx, vy and wz after the ramp
    velocity: Array  # the true ones
    position: Array
    tilt: Array  # rad
    power: Array  # W that the motors draw
    load: float  # RMS torque of the hardest-worked motor, as a share of its limit
    scrapes: int  # times that the trunk touched the ground, and the robot walked on

    @property
    def seconds(self) -> float:
        return float(self.time[-1])


def walk_batch(scenarios: Sequence[Scenario], max_tilt: float = FALLEN_TILT) -> list[Trace]:
    """All have one policy, a script, and no scene. The sensors' noise follows the first's seed."""
    first, robots = scenarios[0], len(scenarios)
    policy = BatchedPolicy(first.policy, robots)
    sims = [each.config.virtual_robot() for each in scenarios]
    period, rows = policy.description.period, np.arange(robots)
    rng = np.random.default_rng([sims[0].seed, 9])
    errors = [SensorErrors.of(sim.sensors, sim.seed) for sim in sims]
    bodies, (tiles, tile) = Robots.of(sims, errors), tiles_of(sims)
    world = BatchedWorld(robots, period, tiles, bodies.latency.max())
    world.tile[:] = tile
    world.equip(rows, bodies)
    sensors, mapper = BatchedSensors(world, rng), None
    sensors.equip(rows, errors)
    if policy.description.scan and not first.config.outside.level:
        mapper = BatchedMapper(world, policy.description, rng, [sim.mapper for sim in sims])
    standing = _stand(world, policy)

    lengths = np.array([math.ceil(_script(each).duration / period - 1e-6) for each in scenarios])
    time = period * np.arange(lengths.max())
    commands = np.stack([ramped(each, time) for each in scenarios], 1)
    pushes, watch = _pushes(scenarios, period), _Watch(world, period, max_tilt)
    velocity, pose = np.zeros((len(time), robots, 3)), np.zeros((len(time), robots, 7))
    power, effort = np.zeros((len(time), robots)), np.zeros((robots, 12))
    for tick, now in enumerate(time):
        for row, force in pushes.get(tick, ()):
            world.push(rows[[row]], force[None], world.model.body("base").ipos[None])
        senses = sensors.read(commands[tick])
        if mapper:
            senses = mapper.with_scan(senses)
        with np.errstate(all="ignore"):  # a fallen robot's policy may run away
            targets = policy.step(senses).targets
        watch.judge(targets, tick)
        if not tick:
            transfer = BumplessTransfer(standing, senses.q, targets, policy.kp, BLEND_TIME)
        velocity[tick, :, :2], velocity[tick, :, 2] = sensors.true_velocity[:, :2], world.qvel[:, 5]
        pose[tick], power[tick] = world.qpos[:, :7], world.power
        world.moving &= tick + 1 < lengths
        if not world.moving.any():
            break
        targets = targets + transfer.offset(now) if now < BLEND_TIME else targets
        world.step(targets, policy.kp, policy.kd)
        effort += world.torque_squared
    return [
        Trace(
            scenarios[row],
            Fault(watch.faults[row]),
            time[:end] + period,
            commands[:end, row],
            velocity[:end, row],
            pose[:end, row, :3],
            tilt(pose[:end, row, 3:]),
            power[:end, row],
            float(np.max(np.sqrt(effort[row] / end) / MAX_TORQUE)),
            int(watch.scrapes[row]),
        )
        for row, end in enumerate(watch.ticks)
    ]


def walk_in_batches(
    make: Callable[[Key], Scenario],
    keys: Sequence[Key],
    score: Callable[[Trace], Score],
    workers: Workers,
    label: str,
    max_tilt: float = FALLEN_TILT,
) -> Iterator[list[Score]]:
    """The scores of each key's scenario, in order, a batch at a time.

    The workers make the scenarios, and keep the traces. Their number does not change the result.
    """
    batches = [keys[start : start + BATCH] for start in range(0, len(keys), BATCH)]
    jobs = [partial(_scored, make, batch, score, max_tilt) for batch in batches]
    return workers.in_order(jobs, label)


def _scored(
    make: Callable[[Key], Scenario],
    keys: Sequence[Key],
    score: Callable[[Trace], Score],
    max_tilt: float,
) -> list[Score]:
    return list(map(score, walk_batch(list(map(make, keys)), max_tilt)))


def ramped(scenario: Scenario, time: Array) -> Array:
    """(len(time), 3): the scenario's commands as they leave the guard's ramp."""
    ramp, began, command = Ramp(scenario.config.safety), 0.0, np.zeros(3)
    knots = [(began, *command)]
    for step in _script(scenario).steps:
        change = np.array([step.vx, step.vy, step.wz]) - command
        needed = max(ramp.seconds_for(change), 1e-6)
        command = command + change * min(step.duration / needed, 1.0)
        knots += [(began + min(needed, step.duration), *command), (began + step.duration, *command)]
        began += step.duration
    times, *axes = np.transpose(knots)
    return np.column_stack([np.interp(time, times, axis) for axis in axes])


def _script(scenario: Scenario) -> Script:
    assert isinstance(scenario.plan, Script)
    return scenario.plan


def _stand(world: BatchedWorld, policy: BatchedPolicy) -> Array:
    """Puts every robot at the origin, in the default pose. Returns the torques that carry it."""
    pose, robots = policy.default_pose, len(world.qpos)
    height = FOOT_RADIUS - foot_positions(pose)[:, 2].min()
    torque: Array = -MASS * GRAVITY / 4 * jacobians(pose)[:, 2].ravel()
    qpos = np.array([0, 0, height, 1, 0, 0, 0, *pose])
    world.place(np.arange(robots), qpos, np.zeros(18), targets_for(torque, pose, policy.kp))
    return torque


def _pushes(scenarios: Sequence[Scenario], period: float) -> dict[int, list[tuple[int, Array]]]:
    """By tick: the rows whose force changes then. Whole ticks give each push its impulse."""
    changes = defaultdict(list)
    for row, scenario in enumerate(scenarios):
        for push in scenario.config.sim.pushes:
            start, ticks = (
                round((push.time - WALK_BEGINS) / period),
                math.ceil(push.duration / period),
            )
            changes[start].append((row, np.multiply(push.force, push.duration / (ticks * period))))
            changes[start + ticks].append((row, np.zeros(3)))
    return changes


class _Watch:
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
