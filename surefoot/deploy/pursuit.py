"""Following a route on odometry. Plain floats, because it runs inside the guard."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.route import Route, Waypoint
from surefoot.safety.envelope import Envelope

CRUISE = 0.5  # m/s, where a waypoint names no speed
LOOK_AHEAD = 0.5  # m at CRUISE, and in proportion above it
SHARP = math.radians(50)  # a corner that is walked to, not cut
NEAR = 0.25  # m from a halt, within which the robot steps to it without turning to face it
POSITION_GAIN, HEADING_GAIN = 1.0, 1.8  # 1/s
MAX_TURN = 0.8  # rad/s
CREEP, CREEP_TURN = 0.15, 0.25  # m/s, rad/s: many policies ignore less
ALIGNED, ASKEW = 0.2, 0.9  # rad of heading error, between which the speed falls to zero
CORNER_TOLERANCE, GOAL_TOLERANCE, YAW_TOLERANCE = 0.12, 0.04, 0.06  # m, m, rad
# A policy that cannot step so finely gets a firmer command and a wider target, by up to this
# factor, which grows by one for each LENIENCY_TIME spent near a halt.
MAX_LENIENCY, LENIENCY_TIME = 4.0, 3.0
# Some policies do not turn on the spot. For each STALL_TIME in which a turn gains less than
# STALL_ANGLE, this and all later turns are walked ARC_STEP faster, up to MAX_ARC_SPEED.
STALL_TIME, STALL_ANGLE, ARC_STEP, MAX_ARC_SPEED = 1.0, 0.1, 0.15, 0.3  # s, rad, m/s, m/s
_STEP = 0.02  # m by which the carrot moves
_MOST_STEPS = 50  # of the carrot in one update, which bounds its time


class _Leg(NamedTuple):
    """The straight line to one waypoint."""

    to: Waypoint
    length: float  # m
    direction: float  # rad
    halts: bool  # the robot must arrive at its end before it looks further


def _wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def _legs(route: Route) -> list[_Leg]:
    """Waypoints that a recorded path repeats, or only jitters around, are left out."""
    legs, last = [], Waypoint(x=0, y=0)
    for point in route.waypoints:
        length = math.hypot(point.x - last.x, point.y - last.y)
        turns = point.yaw is not None and (
            last.yaw is None or abs(_wrapped(point.yaw - last.yaw)) > 2 * YAW_TOLERANCE
        )
        if length >= CORNER_TOLERANCE or turns or point is route.waypoints[-1]:
            legs.append(_Leg(point, length, math.atan2(point.y - last.y, point.x - last.x), True))
            last = point
    for index, (leg, onward) in enumerate(list(pairwise(legs))):
        halts = abs(_wrapped(onward.direction - leg.direction)) > SHARP
        if leg.to.yaw is not None:  # passed on the move only if the robot faces that way anyhow
            off = max(abs(_wrapped(_facing(each) - leg.to.yaw)) for each in (leg, onward))
            halts |= off > 2 * ALIGNED
        legs[index] = leg._replace(halts=halts)
    return legs


def _facing(leg: _Leg) -> float:
    """Along a long leg, and as its waypoint says on a short one, such as a planner's."""
    return leg.to.yaw if leg.to.yaw is not None and leg.length <= LOOK_AHEAD else leg.direction


class Pursuit:
    """Pure pursuit for a robot that can also step sideways.

    A carrot slides along the path to stay a look-ahead from the robot, and waits at each halt.
    At distance d from it, v = min(cruise, k d) towards it, and wz = k' (heading error).
    """

    def __init__(self, route: Route, envelope: Envelope) -> None:
        self._legs, self._envelope = _legs(route), envelope
        self._index, self._left = 0, self._legs[0].length  # the carrot: m before its leg's end
        self._heading = 0.0  # rad, wanted
        self._near_for = 0.0  # s
        self._arc_speed, self._stalled_for, self._stalled_at = 0.0, 0.0, 0.0  # m/s, s, rad
        self.advances = 0  # rises whenever the carrot moves on
        self.arrived = False

    def step(self, x: float, y: float, yaw: float, dt: float) -> Array:
        """vx, vy, wz at this pose, in the route's frame."""
        leg, dx, dy = self._lead(x, y)
        distance, bearing = math.hypot(dx, dy), math.atan2(dy, dx)
        near = leg.halts and self._left == 0 and distance < NEAR * (1 + (self._near_for > 0))
        self._near_for = self._near_for + dt if near else 0.0
        if leg.to.yaw is not None and (near or leg.length <= LOOK_AHEAD):
            self._heading = leg.to.yaw
        elif not near:
            self._heading = bearing
        error = _wrapped(self._heading - yaw)
        speed = min(leg.to.speed or CRUISE, max(POSITION_GAIN * distance, CREEP))
        turn = min(HEADING_GAIN * abs(error), MAX_TURN)
        if near:
            speed, turn = self._settle(leg, distance, abs(error), speed, turn)
        else:
            speed *= min(max((ASKEW - abs(error)) / (ASKEW - ALIGNED), 0.0), 1.0)
        across = bearing - yaw
        ahead, left = speed * math.cos(across), speed * math.sin(across)
        if arc_speed := self._least_speed(yaw, abs(error) > 2 * ALIGNED, dt):
            ahead = max(ahead, arc_speed)
        return self._envelope.cap(np.array([ahead, left, math.copysign(turn, error)]))

    def _least_speed(self, yaw: float, turning: bool, dt: float) -> float:
        self._stalled_for += dt
        if not turning or abs(yaw - self._stalled_at) > STALL_ANGLE:
            self._stalled_for, self._stalled_at = 0.0, yaw
        elif self._stalled_for > STALL_TIME:
            self._stalled_for = 0.0
            self._arc_speed = min(self._arc_speed + ARC_STEP, MAX_ARC_SPEED)
        return self._arc_speed * turning

    def _lead(self, x: float, y: float) -> tuple[_Leg, float, float]:
        """Move the carrot on. Returns its leg, and its offset from the robot."""
        for _ in range(_MOST_STEPS):
            leg = self._legs[self._index]
            dx = leg.to.x - self._left * math.cos(leg.direction) - x
            dy = leg.to.y - self._left * math.sin(leg.direction) - y
            reach = LOOK_AHEAD * max((leg.to.speed or CRUISE) / CRUISE, 1.0)
            if math.hypot(dx, dy) >= reach or (leg.halts and self._left == 0):
                break
            if self._left == 0:
                self._next_leg()
            else:
                self._left = max(self._left - _STEP, 0.0)
                self.advances += 1
        return leg, dx, dy

    def _settle(
        self, leg: _Leg, distance: float, error: float, speed: float, turn: float
    ) -> tuple[float, float]:
        """The speed and turn rate near a halt, which is passed once both are within tolerance."""
        last = self._index == len(self._legs) - 1
        leniency = min(1 + self._near_for / LENIENCY_TIME, MAX_LENIENCY)
        placed = distance <= leniency * (GOAL_TOLERANCE if last else CORNER_TOLERANCE)
        turned = leg.to.yaw is None or error <= leniency * YAW_TOLERANCE
        if placed and turned and last:
            self.arrived = True
        elif placed and turned:
            self._next_leg()
        return (
            0.0 if placed and (last or not turned) else max(speed, min(leniency * CREEP, CRUISE)),
            turn if turned else max(turn, min(leniency * CREEP_TURN, MAX_TURN)),
        )

    def _next_leg(self) -> None:
        self._index += 1
        self._left, self._near_for = self._legs[self._index].length, 0.0
        self.advances += 1
