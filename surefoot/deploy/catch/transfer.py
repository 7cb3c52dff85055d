"""A bumpless transfer of the legs from one policy to another."""

from surefoot.arrays import Array
from surefoot.policy_export.policy import PolicyOutput
from surefoot.policy_export.senses import Senses

TRANSFER_TIME = 0.12  # s: half a swing


class Transfer:
    """The new policy's first command gives the old one's torque, and the difference then fades.

    kp (q* + offset - q) - kd dq = kp_old (q*_old - q) - kd_old dq
    """

    def __init__(self, old: PolicyOutput) -> None:
        self._old, self._left = old, TRANSFER_TIME
        self._offset: Array | None = None

    def step(self, new: PolicyOutput, senses: Senses, dt: float) -> PolicyOutput:
        if self._offset is None:
            old, q = self._old, senses.q
            torque = old.kp * (old.targets - q) + (new.kd - old.kd) * senses.dq
            self._offset = q + torque / new.kp.clip(1.0) - new.targets
        self._left = max(self._left - dt, 0.0)
        return new._replace(targets=new.targets + self._offset * (self._left / TRANSFER_TIME))
