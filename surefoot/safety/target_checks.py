"""Checks on the controller: that it is alive, and that its targets are fresh and sane."""

import math
from functools import partial
from operator import le
from typing import Protocol

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.command import MotorCommand, Q, position_command
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.state import ticks_between
from surefoot.safety.binding import Bind
from surefoot.safety.faults import Evidence, Fault, mask_of
from surefoot.safety.limits import MAX_KD, MAX_KP
from surefoot.safety.modes import BALANCING, POLICY_DRIVES, STANDING, Mode
from surefoot.safety.timing import Debounce, Heartbeat

HEARTBEAT_TIMEOUT = 0.05  # s of running time: two missed ticks, and damping within 60 ms
USUAL_PERIOD = 0.02  # s. A slower policy gets the difference added to its heartbeat timeout.
MAX_STATE_AGE = 0.06  # s, beyond one policy period
TARGET_MARGIN = 2.0  # rad past a joint's range. Healthy policies reach 0.4.
WILD_STEP = 1.0  # rad from the standing pose. Healthy first outputs stay under 0.7.
WILD_MEMORY = 0.4  # s for which a wild output bars the walk
MAX_OSCILLATION = 0.08  # rad, the amplitude of a target that reverses at every tick
MAX_REVERSAL = 2 * MAX_OSCILLATION  # rad counted for one tick, so that a lone kick soon fades
OSCILLATION_MEMORY, OSCILLATION_TIME = 0.12, 0.6  # s: of the mean, and that it must last
CATCH_GRACE = 1.0  # s at the start of a catch, in which a scramble is not taken for oscillation
# What a controller is in a position to know. Any other bit from it is itself a fault.
CONTROLLER_FAULTS = mask_of(
    Fault.OUTSIDE_STALE,
    Fault.SCAN_MISMATCH,
    Fault.SUPERVISOR_LATE,
    Fault.SOLVER_FAILED,
    Fault.CAUGHT,
    Fault.POLICY_FAILED,
)

_CAUGHT = mask_of(Fault.CAUGHT)
# Of targets, kp and kd, end to end.
_LEAST = np.concatenate([LOWER - TARGET_MARGIN, np.zeros(24)]).tolist()
_MOST = np.concatenate([UPPER + TARGET_MARGIN, np.repeat([MAX_KP, MAX_KD], 12)]).tolist()


class Targets(Protocol):
    """One output of the policy loop."""

    @property
    def state_tick(self) -> int: ...
    @property
    def active(self) -> bool: ...
    @property
    def faults(self) -> int: ...
    @property
    def targets(self) -> Array: ...
    @property
    def kp(self) -> Array: ...
    @property
    def kd(self) -> Array: ...


def is_sane(targets: Array, kp: Array, kd: Array) -> bool:
    """False for NaN. In plain floats: at 50 Hz the caches are cold, and numpy is slow to start."""
    values = targets.tolist() + kp.tolist() + kd.tolist()
    return all(map(le, _LEAST, values)) and all(map(le, values, _MOST))


class TargetChecks:
    """The judge of the controller. `command` is its newest output that passed, if any has.

    Oscillation is the running mean of max(-step[k] step[k-1] / 4, 0) of a joint's targets. That is
    A^2 for one that alternates by +-A, and nearly nothing for a smooth gait.
    """

    def __init__(self, period: float, standing_pose: Array, bind: Bind = partial) -> None:
        self._standing_pose = standing_pose
        self._heartbeat = Heartbeat(HEARTBEAT_TIMEOUT + max(period - USUAL_PERIOD, 0.0))
        self._max_age_ms = 1000 * (period + MAX_STATE_AGE)
        # After a pause of the host, the controller gets its turn before it is blamed.
        self._too_old = Debounce(2 * period)
        self._checked = -1
        self._invalid = False
        self._wild_for = 0.0
        self._smoothing = 1 - math.exp(-period / OSCILLATION_MEMORY)
        self._lasting_oscillation = Debounce(OSCILLATION_TIME)
        self._long_catch = Debounce(CATCH_GRACE)
        self._step, self._oscillation = np.zeros(12), np.zeros(12)
        self._follow = bind(follow_oscillation, self._step, np.zeros(12), self._oscillation)
        self._oscillating = False
        self.evidence: dict[Fault, Evidence] = {}
        self.command: MotorCommand | None = None

    def step(self, sequence: int, output: Targets | None, tick: int, mode: Mode, dt: float) -> int:
        """The faults, as bits, given the newest output and the robot's present tick."""
        lost = self._heartbeat.lost(sequence, dt)
        if output is None:
            return lost << Fault.CONTROLLER_LOST
        self._wild_for -= dt * (mode != BALANCING)  # a catch does not clear a wild policy
        if sequence != self._checked:
            self._checked = sequence
            self._inspect(output, mode)
        too_old = ticks_between(output.state_tick, tick) > self._max_age_ms
        stale = self._too_old.exceeded(too_old, dt) or (mode in POLICY_DRIVES and not output.active)
        caught = output.faults & _CAUGHT != 0
        scrambling = not self._long_catch.exceeded(caught, dt) and caught
        faults = output.faults & CONTROLLER_FAULTS
        if lost:
            faults |= 1 << Fault.CONTROLLER_LOST
        if stale:
            faults |= 1 << Fault.TARGET_STALE
        if self._invalid:
            faults |= 1 << Fault.INVALID_TARGET
        if self._lasting_oscillation.exceeded(self._oscillating and not scrambling, dt):
            faults |= 1 << Fault.TARGET_OSCILLATING
        if self._wild_for > 0 and mode in (STANDING, BALANCING):
            faults |= 1 << Fault.POLICY_WILD
        return faults

    def _inspect(self, output: Targets, mode: Mode) -> None:
        targets, kp, kd = output.targets, output.kp, output.kd
        forged = bool(output.faults & ~CONTROLLER_FAULTS)
        self._invalid = forged or (output.active and not is_sane(targets, kp, kd))
        last = self.command
        if output.active and not self._invalid:
            self.command = position_command(targets, kp, kd)
        if mode in POLICY_DRIVES and last is not None and self.command is not None:
            self._follow_oscillation(self.command[Q] - last[Q])
        else:
            self._oscillation[:], self._oscillating = 0.0, False
        if output.active and mode == STANDING and not output.faults & _CAUGHT:
            self._judge_shadow(np.abs(targets - self._standing_pose))

    def _follow_oscillation(self, step: Array) -> None:
        self._step[...] = step
        joint = self._follow(self._smoothing)
        amplitude = math.sqrt(self._oscillation[joint])
        self._oscillating = amplitude > MAX_OSCILLATION
        self.evidence[Fault.TARGET_OSCILLATING] = Evidence(joint, amplitude)

    def _judge_shadow(self, distance: Array) -> None:
        joint = int(distance.argmax())
        if distance[joint] > WILD_STEP:
            self._wild_for = WILD_MEMORY
            self.evidence[Fault.POLICY_WILD] = Evidence(joint, distance[joint])


def follow_oscillation(step: Array, last_step: Array, oscillation: Array, smoothing: float) -> int:
    """Takes the targets' newest step into the running means. Returns the joint with the largest."""
    worst = 0
    for joint in range(12):
        reversal = min(max(step[joint] * last_step[joint] / -4, 0.0), MAX_REVERSAL**2)
        oscillation[joint] += smoothing * (reversal - oscillation[joint])
        last_step[joint] = step[joint]
        if oscillation[joint] > oscillation[worst]:
            worst = joint
    return worst
