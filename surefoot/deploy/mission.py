"""What one run is to do, and the few facts about its policy that the guard needs."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.injection import TimedFault
from surefoot.deploy.script import Script
from surefoot.errors import InputError
from surefoot.safety.envelope import Envelope


class PolicyFacts(NamedTuple):
    period: float  # s
    standing_pose: Array  # (12,) rad
    command_low: Array  # (3,) the trained range
    command_high: Array
    needs_estimate: bool
    observation_size: int
    action_size: int


class Mission(NamedTuple):
    policy: PolicyFacts
    config: ControlConfig
    script: Script | None = None  # without one, the remote or the keyboard drives
    duration: float | None = None  # s of walking, after which the run ends
    hardware: bool = False
    faults: tuple[TimedFault, ...] = ()

    @property
    def unattended(self) -> bool:
        """Whether the run stands, walks and lies down by itself."""
        return self.script is not None and not self.hardware

    def envelope(self) -> Envelope:
        low, high = self.policy.command_low, self.policy.command_high
        return Envelope(self.config.safety, low, high, self.hardware)

    def check(self, script_source: str = "script") -> None:
        """Refuse a script that the robot would not be allowed to follow."""
        envelope = self.envelope()
        steps = self.script.steps if self.script else ()
        for number, step in enumerate(steps, 1):
            where = f"{script_source}: step {number}" if len(steps) > 1 else script_source
            if np.hypot(step.vx, step.vy) > envelope.max_speed:
                raise InputError(
                    f"{where}: faster than the speed cap of {envelope.max_speed:g} m/s. Ask for "
                    "less, or raise safety.max_speed in the config."
                )
            for name, low, high in zip(
                ("vx", "vy", "wz"), envelope.low, envelope.high, strict=True
            ):
                if not low <= getattr(step, name) <= high:
                    raise InputError(
                        f"{where}: {name} is {getattr(step, name):g}, outside the policy's "
                        f"trained range. Ask for {low:g} to {high:g}."
                    )
