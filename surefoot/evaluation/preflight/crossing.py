"""A walk over a scene: to the user's goal, along their route, or else straight across."""

import cmath
import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from surefoot.deploy.gate.passes import real_envelope
from surefoot.deploy.gate.suite import Suite
from surefoot.deploy.route import MAX_COORDINATE, Route, Waypoint
from surefoot.errors import InputError
from surefoot.evaluation.preflight.candidate import Exercise
from surefoot.evaluation.preflight.checks import mishap
from surefoot.evaluation.scenario import Outcome, Walk
from surefoot.sim2real.physics.terrain import make_terrain
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.sim2real.sim_config import SimConfig
from surefoot.trials.summary import walks_of

LONGEST_CROSSING = 50.0  # m
_OPEN_FLOOR = 2.5  # m that are walked if nothing lies ahead
_CLEARANCE = 0.6  # m from an edge to the middle of a robot that is well clear of it
_SAMPLES_APART = 0.005  # m, less than any wall is thick
_RAISED, _DROP = 0.01, 0.1  # m above the floor: part of the scene, and too high to step down from
_NEAR, _DRIFT = 0.4, 0.03  # a waypoint is reached within this many m, and this share of the way
_TURN_TIME = 10.0  # s allowed at each waypoint


def crossing(
    walk: Exercise, route: Route | None, goal: tuple[float, ...] | None, suite: Suite
) -> Exercise:
    """`walk` on its scene, ended if it takes longer than the suite's least progress allows."""
    sim, policy = walk.config.sim, walk.policy
    speed = max(float(real_envelope(policy, walk.config).high[0]), 0.1)
    waypoints = (route or (route_to(goal, sim) if goal else _across(sim))).waypoints
    route = Route(
        waypoints=[each.model_copy(update={"speed": each.speed or speed}) for each in waypoints]
    )
    slowest = min(speed, *(each.speed or speed for each in waypoints))
    allowed = length_of(route) / (max(suite.limits.progress, 0.1) * slowest)
    deadline = WALK_BEGINS + allowed + _TURN_TIME * len(waypoints)
    return replace(walk, plan=route, labels=(), hook=partial(_is_over, deadline))


def route_to(goal: tuple[float, ...], sim: SimConfig) -> Route:
    """`goal` is in the scene's frame, as `sim.start` is. A route is in the frame of its start."""
    origin, heading = _start_of(sim)
    ahead = (complex(*goal) - origin) / heading
    if abs(ahead) > MAX_COORDINATE:
        raise InputError(
            f"goal: it is over {MAX_COORDINATE:g} m from the start. Give it in metres."
        )
    return Route(waypoints=[Waypoint(x=ahead.real, y=ahead.imag)])


def length_of(route: Route) -> float:
    return sum(abs(end - start) for start, end in pairwise(_corners(route)))


def judge_crossing(outcome: Outcome, route: Route) -> tuple[float, str]:
    """The mean speed along the route, and how far the robot got if that was not all the way."""
    origin, heading = _start_of(outcome.scenario.config.sim)
    x, y, _ = outcome.trial.truth["position"].T
    made, arrived = _distance_made((x + 1j * y - origin) / heading, route)
    ended = mishap(outcome)
    if arrived and not ended:
        return made / max(float(np.diff(walks_of(outcome.trial.guard)).sum()), 1.0), ""
    why = ended[1] if ended else "made no more progress"
    where = f"got {made:.1f} m of {length_of(route):.1f} m, to x {x[-1]:z.1f}, y {y[-1]:z.1f}"
    return 0.0, f"{where}: {why}"


def _distance_made(track: np.ndarray, route: Route) -> tuple[float, bool]:
    """By the true track, since odometry creeps on while a robot pushes at a wall."""
    made = 0.0
    for start, end in pairwise(_corners(route)):
        if not (length := abs(end - start)):
            continue
        along = ((track - start) * (end - start).conjugate()).real / length
        reached = along >= length - _NEAR - _DRIFT * (made + length)
        if not reached.any():
            return made + max(float(along.max()), 0.0), False
        made, track = made + length, track[reached.argmax() :]
    return made, True


def _across(sim: SimConfig) -> Route:
    """Past the last thing that lies ahead, or up to its edge if that is a drop."""
    (origin, heading), terrain = _start_of(sim), make_terrain(sim)
    ahead = np.arange(0, LONGEST_CROSSING, _SAMPLES_APART)
    lines = [origin + heading * (ahead + 1j * side) for side in (-0.15, 0.0, 0.15)]
    heights = np.max([terrain.heights(np.column_stack([p.real, p.imag])) for p in lines], axis=0)
    raised = np.flatnonzero(heights > terrain.floor + _RAISED)
    if not len(raised):
        return Route(waypoints=[Waypoint(x=_OPEN_FLOOR, y=0)])
    edge = ahead[raised[-1]]
    landing = heights[(ahead <= edge) & (ahead > edge - 2 * _CLEARANCE)]
    level = np.abs(np.diff(landing)).max(initial=0.0) < _DROP
    stays_up = level and landing[-1] > terrain.floor + _DROP
    goal = max(edge - _CLEARANCE, _CLEARANCE) if stays_up else edge + _CLEARANCE
    return Route(waypoints=[Waypoint(x=round(goal, 2), y=0)])


def _is_over(deadline: float, walk: Walk) -> bool:
    return bool(walk.tick.stop_reason or walk.tick.slowing or walk.time > deadline)


def _start_of(sim: SimConfig) -> tuple[complex, complex]:
    """The place, and the heading as a unit vector."""
    x, y, degrees = (*sim.start, 0.0)[:3]
    return complex(x, y), cmath.rect(1, math.radians(degrees))


def _corners(route: Route) -> list[complex]:
    return [0j, *(complex(each.x, each.y) for each in route.waypoints)]
