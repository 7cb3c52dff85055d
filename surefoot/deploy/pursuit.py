"""Following a route on odometry. It runs in the policy loop, and the guard judges its commands."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.route import Route, Waypoint
from surefoot.safety.envelope import STILL, Envelope
from surefoot.trials.records import GuardTick
from surefoot.trials.track import relative

CRUISE = 0.5  # m/s, where a waypoint names no speed
LOOK_AHEAD = 0.5  # m at CRUISE, and in proportion above it
MAX_CUT, MIN_LOOK_AHEAD = 0.07, 0.15  # m: in a bend it shrinks, so as to cut no more than this
BEND_SPEED = 0.3  # m/s, at least, however tight it is
JITTER = 0.04  # m by which a recorded or planned path may stray from a straight leg
SHORTEST_LEG = 0.12  # m
SHARP = math.radians(50)  # a corner that is walked to, not cut
NEAR = 0.25  # m from a halt, within which the robot steps to it without turning to face it
POSITION_GAIN, HEADING_GAIN = 1.0, 1.8  # 1/s
MAX_TURN = 0.8  # rad/s
CREEP, CREEP_TURN = 0.15, 0.25  # m/s, rad/s: many policies ignore less
ALIGNED, ASKEW = 0.2, 0.9  # rad of heading error, between which the speed falls to zero
CORNER_TOLERANCE, GOAL_TOLERANCE, YAW_TOLERANCE = 0.07, 0.04, 0.06  # m, m, rad
# At the goal it stands for REST_TIME, and tries again unless it is then within these.
RESTING_TOLERANCE, RESTING_YAW, REST_TIME = 0.04, 0.08, 1.5  # m, rad, s
# A policy that cannot step so finely gets a firmer command and a wider target, by up to this
# factor, which grows by one for each LENIENCY_TIME in which it gets no nearer to a halt. The
# goal widens at that rate once the robot has been near it for EXACTING_TIME.
MAX_LENIENCY, LENIENCY_TIME, EXACTING_TIME = 4.0, 3.0, 12.0
_LEAST_GAIN = 0.02  # m/s
# Some policies do not turn on the spot. For each STALL_TIME in which a turn gains less than
# STALL_ANGLE, this and all later turns are walked ARC_STEP faster, up to MAX_ARC_SPEED.
STALL_TIME, STALL_ANGLE, ARC_STEP, MAX_ARC_SPEED = 1.0, 0.1, 0.15, 0.3  # s, rad, m/s, m/s
SPEED_TOLERANCE = 0.02  # m/s
_LONGEST_SPAN = 500  # waypoints; thinning takes the square of this
_STEP = 0.02  # m by which the carrot moves
_MOST_STEPS = 50  # of the carrot in one update, which bounds its time


class _Leg(NamedTuple):
    """The straight line to one waypoint."""

    to: Waypoint
    length: float  # m
    direction: float  # rad
    halts: bool  # the robot must arrive at its end before it looks further


class Steering(NamedTuple):
    """A route's part of a `PolicyTick`."""

    wanted: Array
    advances: int
    arrived: bool


NO_ROUTE = Steering(STILL, 0, False)


def _wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


def _landmarks(points: Sequence[Waypoint]) -> set[int]:
    """The indices of the ends, of where the speed changes, and of the yaws to be met."""
    kept, last = {*range(0, len(points), _LONGEST_SPAN), len(points) - 1}, 0
    speed, yaw = points[1].speed or CRUISE, None

    def since_last(index: int) -> float:
        return math.hypot(points[index].x - points[last].x, points[index].y - points[last].y)

    for index, point in enumerate(points[1:], 1):
        changes = abs((point.speed or CRUISE) - speed) > SPEED_TOLERANCE
        if changes and (last == index - 1 or since_last(index - 1) >= SHORTEST_LEG):
            kept.add(last := index - 1)
            speed = point.speed or CRUISE
        if point.yaw is not None:
            turns = yaw is None or abs(_wrapped(point.yaw - yaw)) > 2 * YAW_TOLERANCE
            if turns or since_last(index) > LOOK_AHEAD / 2:
                kept.add(last := index)
                yaw = point.yaw
    return kept


def _needed(points: Sequence[Waypoint]) -> list[Waypoint]:
    """Without those that lie on the way between others, by Douglas and Peucker's method."""
    places, kept = np.array([complex(each.x, each.y) for each in points]), _landmarks(points)
    spans = list(pairwise(sorted(kept)))
    while spans:
        first, last = spans.pop()
        chord = places[last] - places[first]
        along = (places[first : last + 1] - places[first]) * np.exp(-1j * np.angle(chord))
        reached = np.minimum(np.maximum.accumulate(along.real), abs(chord))
        off = np.abs(along - reached)  # to the side, beyond the end, or back the way it came
        # A point beside either end would make a leg too short to have a direction.
        off *= np.minimum(np.abs(along), np.abs(along - abs(chord))) > SHORTEST_LEG
        if off.max() > JITTER:
            worst = first + int(off.argmax())
            kept.add(worst)
            spans += [(first, worst), (worst, last)]
    return [points[index] for index in sorted(kept)]


def _legs(points: Sequence[Waypoint]) -> list[_Leg]:
    legs = []
    for last, point in pairwise(points):
        dx, dy = point.x - last.x, point.y - last.y
        legs.append(_Leg(point, math.hypot(dx, dy), math.atan2(dy, dx), True))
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


def _is_past(x: float, y: float, point: Waypoint, direction: float) -> bool:
    return (x - point.x) * math.cos(direction) + (y - point.y) * math.sin(direction) >= 0


class Pursuit:
    """Pure pursuit for a robot that can also step sideways.

    A carrot slides along the path to stay a look-ahead from the robot, and waits at each halt.
    At distance d from it, v = min(cruise, k d) towards it, and wz = k' (heading error). Where the
    path bends by an angle a between them, the robot cuts about d a / 2, which bounds d.
    """

    def __init__(self, route: Route, envelope: Envelope) -> None:
        points = _needed([Waypoint(x=0, y=0), *route.waypoints])
        self._second_lap = len(points) - 1  # the index of its first leg
        if route.loop:  # two more laps, so that the second has a leg after its last
            points += _needed([points[-1], *route.waypoints])[1:] * 2
        self._legs, self._envelope = _legs(points), envelope
        self._lap = (len(self._legs) - self._second_lap) // 2  # legs; none unless it loops
        self._bends: deque[tuple[Waypoint, float, float]] = deque()  # between robot and carrot
        self._index, self._left = 0, self._legs[0].length  # the carrot: m before its leg's end
        self._heading = 0.0  # rad, wanted
        self._near_for = self._in_vain_for = self._rest_left = 0.0  # s
        self._rests = 0  # at the goal
        self._least_left = math.inf  # m of distance and turn, near this halt
        self._arc_speed, self._stalled_for, self._stalled_at = 0.0, 0.0, 0.0  # m/s, s, rad
        self.advances = 0  # rises whenever the carrot moves on, and with each try at the goal
        self.arrived = False

    def step(self, x: float, y: float, yaw: float, dt: float) -> Array:
        """vx, vy, wz at this pose, in the route's frame."""
        leg, dx, dy = self._lead(x, y)
        distance, bearing = math.hypot(dx, dy), math.atan2(dy, dx)
        near = leg.halts and self._left == 0 and distance < NEAR * (1 + (self._near_for > 0))
        near |= self._rests > 0
        self._near_for = self._near_for + dt if near else 0.0
        if leg.to.yaw is not None and (near or leg.length <= LOOK_AHEAD):
            self._heading = leg.to.yaw
        elif not near:
            self._heading = bearing
        error = _wrapped(self._heading - yaw)
        if self._rest_left > 0:
            self._rest(leg, distance, abs(error), dt)
            return STILL
        least = CREEP
        if not (leg.halts and self._left == 0):  # a bend is no reason to go slower than it can turn
            least = min(max(MAX_TURN * distance / (self._bend + 1e-9), BEND_SPEED), CRUISE)
        speed = min(leg.to.speed or CRUISE, max(POSITION_GAIN * distance, least))
        turn = min(HEADING_GAIN * abs(error), MAX_TURN)
        if near:
            speed, turn = self._settle(leg, distance, abs(error), speed, turn, dt)
        else:
            speed *= min(max((ASKEW - abs(error)) / (ASKEW - ALIGNED), 0.0), 1.0)
        across = bearing - yaw
        ahead, left = speed * math.cos(across), speed * math.sin(across)
        if arc_speed := self._least_speed(yaw, abs(error) > 2 * ALIGNED, dt):
            ahead = max(ahead, arc_speed)
        return self._envelope.cap(np.array([ahead, left, math.copysign(turn, error)]))

    @property
    def _bend(self) -> float:
        """How far the path turns from the robot's leg before the carrot, rad."""
        return max(map(abs, accumulate(turn for _, _, turn in self._bends)), default=0.0)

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
        while self._bends and _is_past(x, y, *self._bends[0][:2]):
            self._bends.popleft()
        for _ in range(_MOST_STEPS):
            leg = self._legs[self._index]
            dx = leg.to.x - self._left * math.cos(leg.direction) - x
            dy = leg.to.y - self._left * math.sin(leg.direction) - y
            reach = LOOK_AHEAD * max((leg.to.speed or CRUISE) / CRUISE, 1.0)
            reach = min(reach, max(2 * MAX_CUT / (self._bend + 1e-9), MIN_LOOK_AHEAD))
            if math.hypot(dx, dy) >= reach or (leg.halts and self._left == 0):
                break
            if self._left == 0:
                self._next_leg()
            else:
                self._left = max(self._left - _STEP, 0.0)
                self.advances += 1
        return leg, dx, dy

    def _settle(
        self, leg: _Leg, distance: float, error: float, speed: float, turn: float, dt: float
    ) -> tuple[float, float]:
        """The speed and turn rate near a halt, which is passed once both are within tolerance."""
        last = self._index == len(self._legs) - 1
        if (left := distance + NEAR * error) > self._least_left - _LEAST_GAIN * dt:
            self._in_vain_for += dt
        self._least_left = min(self._least_left, left)
        firmness = min(1 + self._in_vain_for / LENIENCY_TIME, MAX_LENIENCY)
        leniency = max(firmness, self._leniency)
        placed = distance <= leniency * (GOAL_TOLERANCE if last else CORNER_TOLERANCE)
        turned = leg.to.yaw is None or error <= leniency * YAW_TOLERANCE
        if placed and turned and last:
            self._rest_left, self._rests = REST_TIME, self._rests + 1
        elif placed and turned:
            self._next_leg()
        return (
            0.0 if placed and (last or not turned) else max(speed, min(firmness * CREEP, CRUISE)),
            turn if turned else max(turn, min(firmness * CREEP_TURN, MAX_TURN)),
        )

    @property
    def _leniency(self) -> float:
        return min(1 + max(self._near_for - EXACTING_TIME, 0.0) / LENIENCY_TIME, MAX_LENIENCY)

    def _rest(self, leg: _Leg, distance: float, error: float, dt: float) -> None:
        """A robot coasts and sways as it stops, so it has arrived only if it then stands there."""
        self._rest_left -= dt
        if self._rest_left <= 0:
            miss = max(distance / RESTING_TOLERANCE, (leg.to.yaw is not None) * error / RESTING_YAW)
            self.arrived = miss <= self._leniency or self._leniency == MAX_LENIENCY
            self._least_left, self._in_vain_for = math.inf, 0.0
            self.advances += 1

    def _next_leg(self) -> None:
        leg, onward = self._legs[self._index : self._index + 2]
        turn = _wrapped(onward.direction - leg.direction)
        if leg.halts:
            self._bends.clear()
        else:
            self._bends.append((leg.to, leg.direction + turn / 2, turn))
        self._index += 1
        if self._lap and self._index == self._second_lap + self._lap:
            self._index = self._second_lap
        self._left, self._near_for = self._legs[self._index].length, 0.0
        self._least_left, self._in_vain_for = math.inf, 0.0
        self.advances += 1


class RouteFollower:
    """A `Pursuit` on the guard's odometry, from where the route first had control."""

    def __init__(self, route: Route, envelope: Envelope) -> None:
        self._pursuit = Pursuit(route, envelope)
        self._origin: Array | None = None

    def step(self, guard: GuardTick, dt: float) -> Steering:
        pursuit, wanted = self._pursuit, STILL
        if guard.following and not pursuit.arrived:
            if self._origin is None:
                self._origin = guard.pose.copy()
            place, yaw = relative(self._origin, guard.pose)
            wanted = pursuit.step(place.real, place.imag, yaw, dt)
        return Steering(wanted, pursuit.advances, pursuit.arrived)
