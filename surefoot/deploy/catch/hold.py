"""Standing still, for a policy that goes on stepping or drifts when it is told zero."""

import math
from typing import NamedTuple, Self

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.catch.catch import CREEP, STEP_FOR, start_in_stride
from surefoot.go2.body import END, GRAVITY, MASS, SIDE
from surefoot.go2.kinematics import foot_positions, inverse_kinematics, jacobians
from surefoot.go2.rotations import downward
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import Senses
from surefoot.safety.envelope import STILL
from surefoot.trials.records import Hold

PERIOD = 0.02  # s
KP, KD = np.full(12, 70.0), np.full(12, 3.0)
CENTRE_OF_MASS = np.array([-0.015, 0.0, 0.0])  # m from the base origin, with the legs down
FALL_TIME = 0.19  # s, sqrt(height / g). At velocity v, the point of rest is v times this away.

GRACE = 0.4  # s at zero command in which a policy may finish its stride
RESTLESS_TIME = 0.3  # s; within this a shove shows as one
MAX_DRIFT, MAX_TURN = 0.025, 0.1  # m, rad
STEPPING, MARCHING, STEP_SMOOTHING = 0.6, 2.0, 0.2  # rad/s of the fastest joint, over so many s
SHOVED, SPEED_SMOOTHING = 0.4, 0.1  # m/s over so many s. The robot then needs its policy's steps.
NARROW = 0.07  # m from under the centre of mass to the feet's outline; a sound stance has 0.13
WIDEN_AFTER, LONGEST_WIDENING = 0.5, 2.0  # s: of restlessness, and of the catcher's steps

# A hold begins with the point of rest this far inside the feet, m, and less after a wait, s.
MARGINS, MARGIN_WAIT = (0.07, 0.03), 1.0
LATENCY = 0.08  # s until its first targets act
MAX_TWIST = 0.03  # m of one diagonal above the other, and as much again for each second of waiting
HEIGHTS, CENTRED = (0.24, 0.32), 0.015  # m: the trunk comes within these, over the feet's middle
SHIFT_RATE, SHIFT_SPEEDS = 3.0, np.array([0.06, 0.06, 0.1])  # 1/s; m/s ahead, left and down
LANDING_SPEED, PROBING_SPEED = 0.4, 0.04  # m/s of a foot in the air: at first, and then
LANDING_TIME, SETTLE_TIME = 0.2, 1.0  # s
PUSHED = 0.2  # m/s of a robot that had settled
BALANCE_GAIN, BALANCE_RAMP = 0.5, 0.3  # and the s over which it comes in
VELOCITY_GAIN = 0.15  # s. Under FALL_TIME, so that a slow link cannot shake the trunk.
_PAIRS = ~np.eye(4, dtype=bool)


class Footing(NamedTuple):
    """The feet and the velocity on level axes, from the centre of mass: ahead, left and down."""

    axes: Array  # (3, 3) those, as rows in the base frame
    feet: Array  # (4, 3) m
    velocity: Array  # (2,) m/s

    @classmethod
    def of(cls, senses: Senses) -> Self:
        x, y, z = downward(*senses.quaternion.tolist())
        across = math.hypot(y, z) + 1e-9
        ahead, left = (across, -x * y / across, -x * z / across), (0.0, -z / across, y / across)
        axes = np.array([ahead, left, (x, y, z)])
        feet = (foot_positions(senses.q) - CENTRE_OF_MASS) @ axes.T
        return cls(axes, feet, axes[:2] @ senses.velocity)

    @property
    def narrow(self) -> bool:
        return self.margin(0.0) < NARROW

    def margin(self, seconds: float) -> float:
        """How far inside the feet's outline the centre of mass is, so many seconds on. In m."""
        corners = (self.feet[:, :2] - seconds * self.velocity) @ (1, 1j)
        edges = (corners[:, None] - corners)[_PAIRS]
        # The outline's normals are among these. Along each, the furthest foot bounds it.
        normals = 1j * edges / (np.abs(edges) + 1e-9)
        return float((corners[:, None] * normals.conj()).real.max(axis=0).min())


class DriftWatch:
    """Tells when a robot that has been told zero does not keep still, and when to hold it.

    While the legs step, its drift is the integral of its velocity. Between steps that would only
    add up the estimator's bias, so there it is the trunk's lean over its feet.
    """

    def __init__(self) -> None:
        self._velocity, self._fastest_joint = 0j, 0.0
        self.reset()

    def reset(self) -> None:
        self._waited, self._drift, self._turn, self._middle = 0.0, 0j, 0.0, 0j
        self.restless_for = 0.0  # s

    @property
    def keeps_still(self) -> bool:
        return self._waited > GRACE and not self.restless_for

    def step(self, senses: Senses, footing: Footing, dt: float, restless: bool) -> None:
        """Call it at every tick of a zero command. The caller may know that it is `restless`."""
        velocity, fastest = complex(*footing.velocity), float(np.abs(senses.dq).max())
        self._velocity += (velocity - self._velocity) * dt / (dt + SPEED_SMOOTHING)
        self._fastest_joint += (fastest - self._fastest_joint) * dt / (dt + STEP_SMOOTHING)
        if abs(self._velocity) > SHOVED:
            self.reset()
        self._waited += dt
        before, self._middle = self._middle, complex(*footing.feet[:, :2].mean(axis=0))
        restless = (restless and self._waited > GRACE) or self._fastest_joint > MARCHING
        if self._waited > GRACE:
            stepping = self._fastest_joint > STEPPING
            self._drift += velocity * dt if stepping else before - self._middle
            self._turn += senses.gyro.item(2) * dt * stepping
            restless |= abs(self._drift) > MAX_DRIFT or abs(self._turn) > MAX_TURN
            restless |= self.restless_for > 0
        self.restless_for = self.restless_for + dt if restless else 0.0

    def may_hold(self, senses: Senses, footing: Footing) -> bool:
        """Whether the feet are all but down, around the point where the robot would rest."""
        if (waited := self.restless_for - RESTLESS_TIME) <= 0:
            return False
        planted = (senses.contacts > 0.5).sum() >= 3 and np.abs(senses.dq).max() < MARCHING
        landing = abs(footing.feet[:, 2] @ (END * SIDE)) / 2 < MAX_TWIST * (1 + waited)
        least = np.interp(waited, (0.0, MARGIN_WAIT), MARGINS)
        return bool((planted or landing) and footing.margin(FALL_TIME + LATENCY) > least)


class StanceHold:
    """One stand, with the feet where they are. Those in the air go straight down.

    The legs are stiff, and also balance the robot as an inverted pendulum. Its centre of pressure
    goes beyond the point of rest, to push that back towards the middle of the feet:

        pressure = rest + BALANCE_GAIN (rest - middle)
        q* = IK(feet) + J^T f / KP       f: each foot's share of the force from there to the trunk
    """

    def __init__(self, senses: Senses) -> None:
        self._feet, self._touched = foot_positions(senses.q), senses.contacts > 0.5
        self._elapsed = 0.0

    @property
    def settled(self) -> bool:
        return self._elapsed > SETTLE_TIME

    def needs_a_step(self, footing: Footing) -> bool:
        """Whether the point of rest has left the feet, or a push may be about to take it there."""
        pushed = self.settled and math.hypot(*footing.velocity) > PUSHED
        return pushed or not footing.margin(FALL_TIME) > 0

    def step(self, senses: Senses, footing: Footing, dt: float) -> Array:
        """The joints' targets."""
        self._elapsed += dt
        if not self.settled:
            self._settle(senses, footing, dt)
        places, middle = footing.feet[:, :2], footing.feet.mean(axis=0)
        rest, gain = VELOCITY_GAIN * footing.velocity, min(self._elapsed / BALANCE_RAMP, 1.0)
        pressure = rest + gain * BALANCE_GAIN * (rest - middle[:2])
        # The least shares that add up to one, with no moment about the centre of pressure.
        levers = np.column_stack([np.ones(4), places - pressure]).T
        levers *= self._touched | (self._touched.sum() < 2)
        shares = np.linalg.solve(levers.T @ levers + 1e-4 * np.eye(4), levers[0]).clip(0.0)
        shares /= shares.sum() + 1e-9
        push = np.append(shares @ places / max(middle[2], HEIGHTS[0]), 1.0) @ footing.axes
        forces = np.outer(shares * MASS * GRAVITY, push)
        torque = np.einsum("lij,li->lj", jacobians(senses.q), forces).ravel()
        targets: Array = inverse_kinematics(self._feet) + torque / KP
        return targets

    def _settle(self, senses: Senses, footing: Footing, dt: float) -> None:
        """Find the ground with every foot, and bring the trunk over their middle."""
        touching = senses.contacts > 0.5
        self._touched |= touching
        speed = LANDING_SPEED if self._elapsed < LANDING_TIME else PROBING_SPEED
        self._feet += np.outer(dt * speed * ~touching, footing.axes[2])
        middle = footing.feet.mean(axis=0)
        off = middle - middle.clip((-CENTRED, -CENTRED, HEIGHTS[0]), (CENTRED, CENTRED, HEIGHTS[1]))
        off[2] *= not footing.narrow  # bent knees would let a narrow stance roll
        self._feet -= dt * (SHIFT_RATE * off).clip(-SHIFT_SPEEDS, SHIFT_SPEEDS) @ footing.axes


class Standstill:
    """Who has the legs at zero command: the policy if it keeps still, and otherwise a hold.

    Where there is a catcher and the policy offers no sound stance, the catcher steps into one.
    """

    def __init__(self, catcher: Policy | None) -> None:
        self._catcher, self._watch = catcher, DriftWatch()
        self.reset()

    def reset(self) -> None:
        self._watch.reset()
        self._hold: StanceHold | None = None
        self._widened_for, self._watching = 0.0, False

    @property
    def state(self) -> Hold:
        if self._hold or self._widened_for:
            return Hold.STILL if self._hold and self._hold.settled else Hold.SETTLING
        return Hold.WAITING if self._watching and not self._watch.keeps_still else Hold.NONE

    @property
    def period(self) -> float | None:
        """None while the policy has the legs."""
        if self._catcher and self._widened_for:
            return self._catcher.description.period
        return PERIOD if self._hold else None

    def step(self, senses: Senses, dt: float) -> tuple[Array, ...] | None:
        """Targets, kp and kd, or None to leave the legs to the policy."""
        footing, watch, self._watching = Footing.of(senses), self._watch, True
        if self._hold and self._hold.needs_a_step(footing):
            self.reset()
        if not self._hold:
            narrow = footing.narrow  # its policy would need a step now and then
            watch.step(senses, footing, dt, restless=narrow or self._widened_for > 0)
            may_widen = self._catcher is not None and self._widened_for < LONGEST_WIDENING
            if not (narrow and may_widen) and watch.may_hold(senses, footing):
                self._hold, self._widened_for = StanceHold(senses), 0.0
        if self._hold:
            return self._hold.step(senses, footing, dt), KP, KD
        widens = self._widened_for or watch.restless_for > WIDEN_AFTER
        if not (self._catcher and widens):
            return None
        if not self._widened_for:
            start_in_stride(self._catcher, senses)
        self._widened_for += self._catcher.description.period
        command = CREEP if self._widened_for < STEP_FOR else STILL
        return self._catcher.step(senses._replace(command=command))[:3]
