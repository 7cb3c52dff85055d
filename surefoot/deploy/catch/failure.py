"""Tells that a policy has failed, before its output reaches the guard."""

import numpy as np

from surefoot.arrays import Array
from surefoot.policy_export.policy import PolicyOutput
from surefoot.safety.target_checks import is_sane

WILD_JUMP = 1.0  # rad between successive targets, averaged over the joints
FROZEN_FOR = 0.05  # s
_MOVED = 0.01  # rad/s: a change of joint speed that no working policy ignores to the last bit


class FailureMonitor:
    """A policy has failed if its output is impossible, leaps, or freezes while the robot moves."""

    def __init__(self) -> None:
        self._targets: Array | None = None
        self._dq = np.zeros(12)
        self._frozen_for = -np.inf  # until it first changes: a constant policy is not a frozen one

    def failed(self, output: PolicyOutput, dq: Array, dt: float) -> bool:
        if not is_sane(output.targets, output.kp, output.kd):
            return True
        before, self._targets = self._targets, output.targets
        if before is None:
            return False
        jump = np.abs(output.targets - before).sum() / 12
        if jump:
            self._frozen_for, self._dq = 0.0, dq
        elif np.abs(dq - self._dq).max() > _MOVED:
            self._frozen_for += dt
        return bool(jump > WILD_JUMP or self._frozen_for > FROZEN_FOR)
