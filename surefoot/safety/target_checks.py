"""Checks on the controller: that it is alive, and that its targets are fresh and sane."""

from typing import Protocol

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.command import MotorCommand, position_command
from surefoot.go2.joints import LOWER, UPPER
from surefoot.go2.state import ticks_between
from surefoot.safety.faults import Fault
from surefoot.safety.limits import MAX_KD, MAX_KP
from surefoot.safety.modes import Mode
from surefoot.safety.timing import Debounce, Heartbeat

HEARTBEAT_TIMEOUT = 0.05  # s of running time: two missed ticks, and damping within 60 ms
USUAL_PERIOD = 0.02  # s. A slower policy gets the difference added to its heartbeat timeout.
MAX_STATE_AGE = 0.06  # s, beyond one policy period
TARGET_MARGIN = 2.0  # rad past a joint's range. Healthy policies reach 0.4.
WILD_STEP = 1.0  # rad from the standing pose. Healthy first outputs stay under 0.7.
WILD_MEMORY = 0.4  # s for which a wild output bars the walk


class Targets(Protocol):
    """One output of the policy loop."""

    @property
    def state_tick(self) -> int: ...
    @property
    def active(self) -> bool: ...
    @property
    def targets(self) -> Array: ...
    @property
    def kp(self) -> Array: ...
    @property
    def kd(self) -> Array: ...


class TargetChecks:
    """After each step, `command` is the newest output that passed, if any has."""

    def __init__(self, period: float, standing_pose: Array) -> None:
        self._standing_pose = standing_pose
        self._heartbeat = Heartbeat(HEARTBEAT_TIMEOUT + max(period - USUAL_PERIOD, 0.0))
        self._max_age_ms = 1000 * (period + MAX_STATE_AGE)
        # After a pause of the host, the controller gets its turn before it is blamed.
        self._too_old = Debounce(2 * period)
        self._checked = -1
        self._invalid = False
        self._wild_for = 0.0
        self.command: MotorCommand | None = None

    def step(self, sequence: int, output: Targets | None, tick: int, mode: Mode, dt: float) -> int:
        """The faults, as bits, given the newest output and the robot's present tick."""
        lost = self._heartbeat.lost(sequence, dt)
        if output is None:
            return lost << Fault.CONTROLLER_LOST
        self._wild_for -= dt
        if sequence != self._checked:
            self._checked = sequence
            self._inspect(output, mode)
        too_old = ticks_between(output.state_tick, tick) > self._max_age_ms
        stale = self._too_old.exceeded(too_old, dt) or (mode == Mode.WALKING and not output.active)
        return (
            lost << Fault.CONTROLLER_LOST
            | stale << Fault.TARGET_STALE
            | self._invalid << Fault.INVALID_TARGET
            | (mode == Mode.STANDING and self._wild_for > 0) << Fault.POLICY_WILD
        )

    def _inspect(self, output: Targets, mode: Mode) -> None:
        targets, kp, kd = output.targets, output.kp, output.kd
        sane = (  # false for NaN
            (targets >= LOWER - TARGET_MARGIN)
            & (targets <= UPPER + TARGET_MARGIN)
            & (kp >= 0)
            & (kp <= MAX_KP)
            & (kd >= 0)
            & (kd <= MAX_KD)
        )
        self._invalid = output.active and not sane.all()
        if output.active and not self._invalid:
            self.command = position_command(targets, kp, kd)
        if output.active and mode == Mode.STANDING:
            calm = np.abs(targets - self._standing_pose) <= WILD_STEP
            self._wild_for = self._wild_for if calm.all() else WILD_MEMORY
