"""Measure a policy's map from command to motion, on a batch of field robots.

Each robot goes one way. From rest its command rises slowly, which shows what starts the gait. A
square wave then shows the lag. Last the command falls slowly, which shows the gait's speed, and
where it stops.
"""

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.rotations import tilt
from surefoot.policy_export.policy import Policy
from surefoot.safety.config import SafetyConfig
from surefoot.sim2real.batch.fleet import Fleet
from surefoot.sim2real.robot.variation import drawn
from surefoot.sim2real.sim_config import SimConfig, Variation
from surefoot.supervisor.command_map import MOVES, SCALES, WAYS, CommandMap, Response
from surefoot.supervisor.response_fit import STEP, fit_axis

ROBOTS = 6  # for each way
TOP = 0.6  # m/s, unless the policy was trained on less
STAIR = 0.4  # s, about a stride
TIPPING = 0.2  # rad before the first step. Sound policies lean by half of this.
LEAST_PUSH = 0.3  # m/s, for a robot that is stiffer than any of these
GAINS = 0.6, 1.3  # a line through few points may have any slope
LONGEST_LAG = 0.35  # s. A longer one is fitted to a policy that stalled in the square wave.
_FIRST_SEED = 2**30  # robots that nothing else walks
# Shares of the top command, each for one stair.
_RISE = np.linspace(0.1, 1.0, 10)
_SQUARE = np.repeat([1.0, 0.55, 1.0, 0.55], [1, 2, 2, 2])
_FALL = np.concatenate([[1.0], np.linspace(1.0, 0.1, 13)])
_PLAN = np.concatenate([_RISE, _SQUARE, _FALL])
_MIRRORS = [0, 1, 3, 2, 5, 4]  # of each way


def probe(policy: Policy) -> CommandMap:
    """It takes about a second."""
    description = policy.description
    reaches = np.maximum(description.command_high, 0), -np.minimum(description.command_low, 0)
    tops = np.array([min(TOP / SCALES[w.axis], reaches[w.sign < 0][w.axis]) for w in WAYS])
    told, made, tilts = _walk(policy, tops)
    ticks = len(made) // len(_PLAN)  # of a stair
    square = slice(len(_RISE) * ticks, (2 - len(_FALL)) * ticks)
    lags = _lags(told[square], made[square], description.period)
    stairs, tilts = (each.reshape(len(_PLAN), ticks, len(WAYS), ROBOTS) for each in (made, tilts))
    speeds, levels = stairs.mean(axis=1), np.outer(_PLAN, tops)
    rise, fall = slice(len(_RISE)), slice(-len(_FALL), None)
    starts = _starts(levels[rise], speeds[rise])
    planted_tilts = tilts[rise].max(axis=1) * (levels[rise, :, None] < starts)
    tips = (np.isnan(speeds[-1]) | (planted_tilts.max(axis=0) > TIPPING)).mean(axis=1) >= 0.5
    ways = []
    for index, way in enumerate(WAYS):
        response = _steady(levels[fall, index], speeds[fall, index], lags[way.axis])
        least = min(LEAST_PUSH / SCALES[way.axis], tops[index])
        starting = {
            "start": round(float(np.median(starts[index])), 3),
            "push": round(float(max(np.sort(starts[index])[-2], least)), 3),
            "may_push": not (response.slowest is None or tips[index] or tips[_MIRRORS[index]]),
        }
        ways.append(response.model_copy(update=starting))
    return CommandMap(ways=tuple(ways), lags=lags)


def _walk(policy: Policy, tops: Array) -> Array:
    """Commands, speeds and tilts, each by tick, way and robot. A speed is NaN after a fall."""
    period, safety = policy.description.period, SafetyConfig()
    seeds = range(_FIRST_SEED, _FIRST_SEED + ROBOTS)
    sims = [drawn(SimConfig(variation=Variation.FIELD, seed=seed)) for seed in seeds]
    fleet = Fleet(policy, sims * len(WAYS))
    directions = np.repeat([way.sign * np.eye(3)[way.axis] for way in WAYS], ROBOTS, axis=0)
    rates = safety.max_acceleration, safety.max_acceleration, safety.max_yaw_acceleration
    step, command = period * np.abs(directions) @ rates, np.zeros(len(directions))
    told = np.outer(_PLAN.repeat(max(round(STAIR / period), 1)), tops.repeat(ROBOTS))
    made, tilts = np.full_like(told, np.nan), np.zeros_like(told)
    for tick, goal in enumerate(told):
        told[tick] = command = command + np.clip(goal - command, -step, step)
        fleet.decide(command[:, None] * directions)
        if not (up := fleet.world.moving).any():
            break
        made[tick, up] = (fleet.velocity * directions).sum(axis=1)[up]
        tilts[tick] = tilt(fleet.world.qpos[:, 3:7])
        fleet.move()
    return np.reshape([told, made, tilts], (3, -1, len(WAYS), ROBOTS))


def _steady(levels: Array, speeds: Array, lag: float) -> Response:
    """From the falling stairs. `speeds` are by stair and robot, and the first only settles."""
    levels, speeds = levels[1:], speeds[1:]
    walkers = (speeds[0] > MOVES * levels[0]) & np.isfinite(speeds[-1])
    if not (levels[0] > 0 and walkers.any()):
        return Response(slowest=None)
    made = np.median(speeds[:, walkers], axis=1)
    steady = max(int(np.append(made > MOVES * levels, False).argmin()), 2)
    acting, made = levels[:steady] + lag * (levels[0] - levels[1]) / STAIR, made[:steady]
    gain = float(np.clip(np.polyfit(acting, made, 1)[0], *GAINS))
    dead_band, slowest = float(np.mean(acting - made / gain)), max(float(made[-1]), 0.0)
    return Response(gain=round(gain, 3), dead_band=round(dead_band, 3), slowest=round(slowest, 3))


def _starts(levels: Array, speeds: Array) -> Array:
    """The level at which each robot starts, by way and robot, from the rising stairs."""
    stands = ~(speeds > MOVES * levels[..., None])
    # A lean passes for speed, so a robot has started only once it never stands for two stairs.
    stood = (stands[:-1] & stands[1:]) * np.vstack([levels[2:], levels[-1:]])[..., None]
    starts: Array = np.maximum(stood.max(axis=0), levels[0, :, None])
    return starts


def _lags(told: Array, made: Array, period: float) -> tuple[float, float, float]:
    """From the mean of the robots that walked on each axis, in which their strides cancel."""
    walked, lags = made.mean(axis=0) > MOVES * told.mean(axis=0), list(CommandMap().lags)
    walked &= told.any(axis=0)
    ticks = (np.arange(0, period * (len(told) - 1), STEP) / period).round().astype(int)
    for axis in range(3):
        if (rows := walked & np.array([[way.axis == axis] for way in WAYS])).any():
            fit = fit_axis(*([each[ticks][:, rows].mean(axis=1)] for each in (told, made)))
            lags[axis] = (
                round(min(fit.time_constant, LONGEST_LAG), 3) if fit.follows else lags[axis]
            )
    return lags[0], lags[1], lags[2]
