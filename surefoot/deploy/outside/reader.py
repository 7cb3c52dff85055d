"""The policy loop's end of the outside channel."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.outside.layout import OutsideLayout
from surefoot.errors import InputError
from surefoot.estimation.estimate import HEALTHY
from surefoot.go2.rotations import projected_gravity
from surefoot.go2.state import RobotState
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import HEIGHT_SCAN, neutral
from surefoot.safety.modes import ON_ITS_FEET
from surefoot.safety.outside_checks import OutsideCheck
from surefoot.trials import channels
from surefoot.trials.records import GuardTick

_TRACKED_TICKS = 50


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
    """The newest outside observations that passed their check. Call `step` once in every tick.

    Policies take a scan for their own height too, and bounce or fall on a late one. So a scan is
    given as scan + z(now) - z(measured), where z integrates the estimated vertical velocity.
    """

    def __init__(self, mission: Mission, bus: Bus) -> None:
        layout, config = mission.policy.outside, mission.config.outside
        self._channel, self._parts = bus[channels.OUTSIDE], {} if config.level else layout.parts
        self._check = OutsideCheck(config.timeout, layout.scan_points)
        self._track: deque[tuple[float, float]] = deque(maxlen=_TRACKED_TICKS)  # time, z
        self._z = self._z_measured = 0.0  # m
        self._good: dict[str, Array] | None = None
        self._taken = self.sequence = -1
        self._waited = 0.0  # s, for the first sample

    @property
    def values(self) -> dict[str, Array] | None:
        """None is level ground: when that was asked for, or in shadow before the first sample."""
        if self._good is None or HEIGHT_SCAN not in self._good:
            return self._good
        return self._good | {HEIGHT_SCAN: self._good[HEIGHT_SCAN] + (self._z - self._z_measured)}

    def step(self, now: float, guard: GuardTick, state: RobotState, dt: float) -> int:
        """Returns the faults. Under one, the policy slows to a stand on the last good values."""
        if not self._parts:
            return 0
        rise = -float(projected_gravity(state.quaternion) @ guard.velocity) * dt
        self._z += rise if guard.estimate_health >= HEALTHY and math.isfinite(rise) else 0.0
        self._track.append((now, self._z))
        self.sequence, sample = self._channel.latest()
        if sample is None:
            self._waited = math.inf if guard.mode in ON_ITS_FEET else self._waited + dt
            return self._check.faults(self._waited, True, dt)
        agrees = guard.mode not in ON_ITS_FEET or self._check.agrees(sample.values, guard.height)
        if agrees and self._taken != self.sequence:
            self._good = {name: sample.values[part] for name, part in self._parts.items()}
            times, heights = zip(*self._track, strict=True)
            self._z_measured = float(np.interp(sample.measured, times, heights))
            self._taken = self.sequence
        return self._check.faults(now - sample.measured, agrees, dt)
