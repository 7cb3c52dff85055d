"""Telling that the robot pushes at something and gets nowhere, and making it stop pushing.

A vector on the ground is a complex number, ahead + left j, on level axes that turn with the trunk.
"""

import cmath
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from surefoot.arrays import Array
from surefoot.go2.state import RobotState
from surefoot.safety.envelope import STILL
from surefoot.safety.faults import Fault

INTERVAL = 0.027  # s between looks; no divisor of a policy's period
SAMPLE = 0.25  # s of looks in one `_Sample`
# s of getting nowhere. A climb may take 4 s over one step. A wall leaves no such doubt.
PATIENCE, SHORT_PATIENCE = 6.0, 3.0
PROGRESS = 0.15  # m beyond the furthest point so far; a robot leans by 0.1
BOUNCE = 0.6  # m to and fro. A shove throws the robot further, and it then has ground to regain.
LEAST_ASKED = 0.4  # m that the command must have added up to
SLOWEST = 0.05  # m/s of command, under which it asks for nothing
OFTEN_IGNORED = 0.2  # m/s, under which a policy may stop of its own accord
PAUSE = 1.0  # s of no command, after which the next is a fresh attempt
SAME_WAY = math.cos(math.radians(60))
# N. Friction in the joints hides 20 of the thrust and 12 of a stub.
THRUST, STUB, SURE_THRUST, SURE_STUB = 18.0, 12.0, 28.0, 30.0
STUB_SMOOTHING = 0.1  # s, which removes the effort of swinging a leg
GRIP = 0.6  # a foot that is held back by more than this share of its load touches something
STEPPING = 1.5  # rad/s of the fastest joint, on average
# To follow a command is to make this share of it, and more m than a lean and a step, in so many s.
FOLLOWED, PROOF_DISTANCE, PROOF = 0.35, 0.3, 2.0

_BLOCKED, _STUMBLES = 1 << Fault.BLOCKED, 1 << Fault.REPEATED_CATCHES

# For each foot: the ground's force on it along the ground, and upwards.
Forces = tuple[Sequence[complex], Sequence[float]]


class _Sample(NamedTuple):
    """Sums over a stretch of an attempt. All are along the command."""

    position: float = 0.0  # m, at its end, from where the attempt began
    asked: float = 0.0  # m, while the policy had the legs
    thrust: float = 0.0  # N s: the ground's push on all the feet, which something must balance
    stub: float = 0.0  # N, the most by which a foot was held back
    stepped: float = 0.0  # rad
    speed: float = 0.0  # m/s, the command's greatest


class ObstacleChecks:
    """The judge of each attempt to go one way. A robot is blocked if it gets nowhere, and resists.

    A policy that ignores a command gets nowhere too. So either the legs' forces must be beyond
    doubt, or the policy has followed so slow a command that way before, and now struggles.
    While `blocked`, commands towards the obstacle count as zero.
    """

    def __init__(self, forces: Callable[[RobotState], Forces]) -> None:
        self._forces = forces
        self._slowest_followed = [math.inf] * 4  # m/s: ahead, left, back, right
        self._pose, self._waited, self._idle = (0.0, 0.0), 0.0, 0.0
        self._way = 1 + 0j
        self.blocked = False
        self._start_afresh()

    def permitted(self, wanted: Array) -> Array:
        """A command that leads away, or turns on the spot, ends the block."""
        if not self.blocked:
            return wanted
        vx, vy, wz = wanted.tolist()
        speed = math.hypot(vx, vy)
        towards = _along(complex(vx, vy), self._way) > SAME_WAY * speed
        if max(speed, abs(wz)) < SLOWEST or (towards and speed >= SLOWEST):
            return STILL
        self.forget()
        return wanted

    def forget(self) -> None:
        """Let the robot try again."""
        self.blocked = False
        self._start_afresh()

    def step(self, command: Array, pose: Array, state: RobotState, faults: int, dt: float) -> int:
        """The fault, as a bit. `pose` is by odometry, and `faults` are those found so far."""
        self._waited += dt
        if self._waited >= INTERVAL:
            if not self.blocked:
                self._look(command, pose, state, faults, self._waited)
            self._waited = 0.0
        if faults & _STUMBLES and not self.blocked:  # the walk ends now: is it on an obstacle?
            self.blocked = self._is_blocked(SHORT_PATIENCE)
        return _BLOCKED if self.blocked else 0

    def _start_afresh(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=2 * round(PATIENCE / SAMPLE))
        self._sums, self._summed, self._stubs = _Sample(), 0.0, [0.0] * 4
        self._speed = 0.0

    def _look(self, command: Array, pose: Array, state: RobotState, faults: int, dt: float) -> None:
        (vx, vy, _), (x, y, yaw) = command.tolist(), pose.tolist()
        moved = (complex(x, y) - complex(*self._pose)) * cmath.exp(-1j * yaw)
        self._pose, speed = (x, y), math.hypot(vx, vy)
        self._idle = self._idle + dt if speed < SLOWEST else 0.0
        if self._idle > PAUSE or faults >> Fault.ESTIMATOR_UNHEALTHY & 1:
            self._start_afresh()
        elif not self._idle:
            way = complex(vx, vy) / speed
            if _along(way, self._way) < SAME_WAY:
                self._start_afresh()
            if not self._samples:
                self._way = way
            self._speed = speed
            self._add(way, moved, state, 0.0 if faults >> Fault.CAUGHT & 1 else dt, dt)

    def _add(self, way: complex, moved: complex, state: RobotState, led: float, dt: float) -> None:
        """`led` is the part of `dt` for which the policy had the legs."""
        level, upward = self._forces(state)
        pushes = [_along(force, way) for force in level]
        for foot, push in enumerate(pushes):
            held_back = -push - GRIP * max(upward[foot], 0.0)
            self._stubs[foot] += (held_back - self._stubs[foot]) * dt / (dt + STUB_SMOOTHING)
        position, asked, thrust, stub, stepped, fastest = self._sums
        self._sums = _Sample(
            position + _along(moved, way),
            asked + self._speed * led,
            thrust + sum(pushes) * led,
            max(stub, *self._stubs) if led else stub,
            stepped + max(map(abs, state.dq.tolist())) * dt,
            max(fastest, self._speed),
        )
        self._summed += dt
        if self._summed >= SAMPLE:
            self._samples.append(self._sums)
            self._sums, self._summed = _Sample(self._sums.position), self._summed - SAMPLE
            self._note_following()
            self.blocked = self._is_blocked(PATIENCE) or self._is_pinned()

    @property
    def _quarter(self) -> int:
        return round(cmath.phase(self._way) / (math.pi / 2)) % 4

    def _last(self, seconds: float) -> list[_Sample]:
        """The samples of so many seconds and the one before, or none if the attempt is younger."""
        count = round(seconds / SAMPLE) + 1
        return list(self._samples)[-count:] if len(self._samples) >= count else []

    def _note_following(self) -> None:
        if samples := self._last(PROOF):
            speed, known = max(each.speed for each in samples), self._slowest_followed
            gained = samples[-1].position - samples[0].position
            if gained > max(FOLLOWED * speed * PROOF, PROOF_DISTANCE):
                known[self._quarter] = min(known[self._quarter], speed)

    def _in_vain(self, seconds: float) -> list[_Sample]:
        """The samples of the last `seconds`, if the robot was asked on and got nowhere in them."""
        if not (samples := self._last(seconds)):
            return []
        positions = [sample.position for sample in self._samples]
        before, lately = positions[: 1 - len(samples)], positions[-len(samples) :]
        stuck = max(lately) < max(before) + PROGRESS and max(lately) - min(lately) < BOUNCE
        return samples if stuck and sum(each.asked for each in samples) >= LEAST_ASKED else []

    def _is_pinned(self) -> bool:
        samples = self._in_vain(SHORT_PATIENCE)
        return sum(each.thrust for each in samples[1:]) > SURE_THRUST * SHORT_PATIENCE

    def _is_blocked(self, patience: float) -> bool:
        if not (samples := self._in_vain(patience)):
            return False
        thrust = sum(each.thrust for each in samples[1:]) / patience
        stub = sorted(each.stub for each in samples)[-2]  # a lone one may be a clumsy step
        stepping = sum(each.stepped for each in samples[1:]) / patience > STEPPING
        speed = min(each.speed for each in samples)
        able = speed > max(0.9 * self._slowest_followed[self._quarter], OFTEN_IGNORED)
        struggles = thrust > THRUST or stub > STUB or stepping
        return thrust > SURE_THRUST or stub > SURE_STUB or (able and struggles)


def _along(vector: complex, way: complex) -> float:
    return vector.real * way.real + vector.imag * way.imag
