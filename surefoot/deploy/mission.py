"""What one run is to do, who may drive it, and what the guard needs to know of its policies."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.link.interfaces import interfaces
from surefoot.deploy.outside.layout import OutsideConfig, OutsideLayout
from surefoot.deploy.ros.settings import RosSettings
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.safety.config import SafetyConfig
from surefoot.safety.envelope import Envelope
from surefoot.settings import Settings
from surefoot.supervisor.command_map import CommandMap
from surefoot.trials.header import Header, Source


class Drivers(Settings):
    """The command sources that a run has only if they are asked for."""

    listen: bool = False  # for `surefoot.client`
    ros: RosSettings | None = None
    route: Route | None = None
    gamepad: bool = False

    @property
    def programs(self) -> bool:
        return self.listen or self.ros is not None

    def require_possible(self, lockstep: bool, scripted: bool) -> None:
        if scripted and self.route:
            raise InputError("A run follows a script or waypoints, not both. Leave one out.")
        if lockstep and (self.ros or self.gamepad):
            raise InputError(
                "--ros and --gamepad need the wall clock, and this run is in lockstep. Run MuJoCo "
                "in real time, or use --listen."
            )
        if self.ros and self.ros.interface is not None:
            usable = {name: each for name, each in interfaces().items() if each.address}
            if self.ros.interface not in usable:
                listed = ", ".join(map(str, usable.values())) or "none but loopback, the default"
                raise InputError(
                    f"--ros-interface: no interface {self.ros.interface!r} has an IPv4 address. "
                    f"Those that do: {listed}."
                )


class PolicyFacts(NamedTuple):
    period: float  # s
    standing_pose: Array  # (12,) rad
    command_low: Array  # (3,) the trained range
    command_high: Array
    needs_estimate: bool
    observation_size: int
    action_size: int
    name: str = "policy"
    outside: OutsideLayout = OutsideLayout()  # of the first policy, for them all


class Mission(NamedTuple):
    """A run as its loops see it."""

    policy: PolicyFacts
    config: ControlConfig
    script: Script | None = None  # without one, the remote or the keyboard drives
    duration: float | None = None  # s of walking, after which the run ends
    target: Target = Target.SPAWNED
    others: tuple[PolicyFacts, ...] = ()  # that the operator may switch to
    catcher: PolicyFacts | None = None
    drivers: Drivers = Drivers()
    maps: tuple[CommandMap, ...] = ()  # of `policies`, if they were measured

    @property
    def policies(self) -> tuple[PolicyFacts, ...]:
        return self.policy, *self.others

    @property
    def longest_period(self) -> float:
        return max(each.period for each in (*self.policies, self.catcher) if each)

    def slowest_speeds(self) -> dict[str, dict[str, float | None]]:
        """By policy and way. Empty unless the maps were measured."""
        pairs = zip(self.policies, self.maps, strict=False)
        return {each.name: measured.slowest_speeds(self.config.safety) for each, measured in pairs}

    def index_of(self, name: str) -> int:
        """Of the policy with this name, whatever its case, and with or without `.onnx`."""
        names = [each.name for each in self.policies]
        for index, each in enumerate(names):
            if each.lower().removesuffix(".onnx") == name.lower().removesuffix(".onnx"):
                return index
        raise InputError(f"this run has no policy '{name}'. Name one of: {', '.join(names)}.")

    @property
    def hardware(self) -> bool:
        return self.target is Target.REAL

    @property
    def planned(self) -> bool:
        """Whether the walk is laid down beforehand."""
        return self.script is not None or self.drivers.route is not None

    @property
    def unattended(self) -> bool:
        """Whether the run stands, walks and lies down by itself."""
        return (self.planned or self.drivers.programs) and not self.hardware

    @property
    def needs_outside(self) -> bool:
        """Whether something must supply outside observations."""
        return bool(self.policy.outside.rest) and not self.config.outside.level

    @property
    def takes_outside(self) -> bool:
        """Whether that is a program of the user's, and not the run's own simulator."""
        own = self.target == Target.SPAWNED and not self.config.outside.from_program
        return self.needs_outside and not own

    def envelope(self, index: int | None = None) -> Envelope:
        """Of one policy, or one that spans them all."""
        policies = self.policies if index is None else [self.policies[index]]
        low = np.min([each.command_low for each in policies], axis=0)
        high = np.max([each.command_high for each in policies], axis=0)
        return Envelope(self.config.safety, low, high, self.hardware)

    def check(self, script_source: str = "script") -> None:
        """Refuse a script that the robot would not be allowed to follow, or a policy unfed."""
        if self.takes_outside and not self.drivers.programs:
            raise InputError(
                f"The policy sees {', '.join(self.policy.outside.rest)}, and nothing in this run "
                "supplies that. Feed it from a program of yours, with --listen or --ros. On ground "
                "that you know to be level, say --outside level."
            )
        envelopes = [self.envelope(index) for index in range(len(self.policies))]
        envelope = envelopes[0]
        steps = self.script.steps if self.script else ()
        for number, step in enumerate(steps, 1):
            where = f"{script_source}: step {number}" if len(steps) > 1 else script_source
            if step.policy:
                try:
                    envelope = envelopes[self.index_of(step.policy)]
                except InputError as error:
                    raise InputError(f"{where}: {error}") from None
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

    def header(self, source: Source, **sections: object) -> Header:
        """What replay needs besides the policy and signals. `sections` join the config."""
        script = self.script and self.script.model_dump(mode="json")
        config = self.config.model_dump(mode="json")
        config["catch"] = self.config.catcher
        if drivers := self.drivers.model_dump(mode="json", exclude_defaults=True):
            config["drivers"] = drivers
        return Header(
            config={**config, "script": script, "duration": self.duration, **sections},
            source=source,
            policy_name="policy",
            other_policies=[each.name for each in self.others],
            observation_size=self.policy.observation_size,
            action_size=self.policy.action_size,
            outside_size=self.policy.outside.size,
            overrides=self._overrides(),
            command_maps=[each.model_dump(mode="json") for each in self.maps],
        )

    def _overrides(self) -> list[str]:
        """Every setting that changes what the guard stops for."""
        safety, outside = self.config.safety, self.config.outside
        changed = {f"safety.{key}": value for key, value in set(safety) - set(SafetyConfig())}
        if self.policy.outside.rest:
            unusual = set(outside) - set(OutsideConfig()) - {("from_program", True)}
            changed |= {f"outside.{key}": value for key, value in unusual}
        if self.config.sim.suspended and self.target != Target.SPAWNED:
            changed["sim.suspended"] = True
        return [f"{key} = {value}" for key, value in sorted(changed.items())]
