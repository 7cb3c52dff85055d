"""The policy loop's end of the outside channel."""

import math
from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.ipc import channels
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.outside.layout import OutsideLayout
from surefoot.errors import InputError
from surefoot.policy_export.outside import neutral
from surefoot.policy_export.policy import Policy
from surefoot.safety.modes import ON_ITS_FEET
from surefoot.safety.outside_checks import OutsideCheck
from surefoot.trials.records import GuardTick


def layout_of(policies: Sequence[Policy]) -> OutsideLayout:
    """All that these policies need. They must agree on whatever they share."""
    grids = {policy.description.scan for policy in policies} - {None}
    if len(grids) > 1:
        raise InputError("--policy: these scan the ground on different grids. Run them apart.")
    rest: dict[str, Array] = {}
    for policy in sorted(policies, key=lambda each: each.description.scan is None):
        for name, values in neutral(policy.description.channels, 0.0).items():
            if not np.array_equal(rest.setdefault(name, values), values):
                raise InputError(f"--policy: these differ on outside.{name}. Run them apart.")
    return OutsideLayout(rest, next((grid.points() for grid in grids if grid), None))


class OutsideReader:
    """The newest outside observations that passed their check. Call `step` once in every tick."""

    def __init__(self, mission: Mission, bus: Bus) -> None:
        layout, config = mission.policy.outside, mission.config.outside
        self._channel, self._parts = bus[channels.OUTSIDE], {} if config.level else layout.parts
        self._check = OutsideCheck(config.timeout, layout.scan_points)
        self.sequence, self._waited = -1, 0.0  # s, for the first sample
        # None is level ground: when that was asked for, or in shadow before the first sample.
        self.values: dict[str, Array] | None = None

    def step(self, now: float, guard: GuardTick, dt: float) -> int:
        """Returns the faults. Under one, the policy slows to a stand on the last good values."""
        if not self._parts:
            return 0
        self.sequence, sample = self._channel.latest()
        if sample is None:
            self._waited = math.inf if guard.mode in ON_ITS_FEET else self._waited + dt
            return self._check.faults(self._waited, True, dt)
        agrees = guard.mode not in ON_ITS_FEET or self._check.agrees(sample.values, guard.height)
        if agrees:
            self.values = {name: sample.values[part] for name, part in self._parts.items()}
        return self._check.faults(now - sample.measured, agrees, dt)
