"""The pass: what a successful pre-flight vouches for."""

import hashlib
import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field

from surefoot import __version__
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.gate.suite import Suite
from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Mission
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.files import read_text, validate
from surefoot.go2.rig import Rig
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.terms import is_user_term, user_term_files
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.safety.envelope import Envelope
from surefoot.settings import Settings, dotted

Config = TypeVar("Config", bound=ControlConfig)
Velocity = tuple[float, float, float]
Verdict = Literal["go", "limited", "no-go"]

# The sections and keys of `sim` that describe the robot and its floor.
WORLD = {"actuator", "sensors", "friction", "rolling_friction", "foot_softness"}
# Where a lower value is known to be no harder. Any other change of the world may be.
_EASIER_IF_LOWER = {"actuator.delay", "actuator.jitter", "sensors.delay", "sensors.jitter"}
_ACCEPTED_VERSIONS = __version__, "0.1.0"  # release 0.2.0 wrote "0.1.0"
_RATES = "max_acceleration", "max_yaw_acceleration"


def _with_time_zone(time: str) -> str:
    if datetime.fromisoformat(time).tzinfo is None:
        raise ValueError("lacks a time zone")
    return time


class Pass(Settings):
    """What one pre-flight examined, and its verdict. A no-go is recorded in the same form.

    Digests are SHA-256. They catch mistakes, and are no defence against a forger.
    """

    format_version: Literal[1] = 1
    verdict: Verdict = "go"
    issued: Annotated[str, AfterValidator(_with_time_zone)]
    simulator: str  # or several, joined by " and "
    disagreements: tuple[str, ...] = ()  # the checks on which they differed
    suite_name: str
    version: str
    policy: str
    terms: tuple[str, ...]
    suite: str
    scene: str | None = None  # of a no-go that failed only on the user's own ground
    control: dict[str, Any]  # by dotted name
    payload: float = Field(ge=0)  # kg; all lighter loads are covered too
    max_speed: float = Field(gt=0)  # m/s
    low: Velocity
    high: Velocity
    max_acceleration: float | None = Field(None, gt=0)  # m/s^2
    max_yaw_acceleration: float | None = Field(None, gt=0)  # rad/s^2
    world: dict[str, Any] = Field(default_factory=dict)  # where `sim` left its defaults
    delay_margin: float = Field(ge=0)  # s
    min_strength: float = Field(0.0, ge=0)  # of the robots on which a fall was hunted
    catcher: str | None = None  # with which the policy passed as a pair

    def enforced_on(self, config: Config) -> Config:
        """`config`, lowered to this pass's limits if its verdict is `limited`."""
        if self.verdict != "limited":
            return config
        limits = {name: getattr(self, name) for name in ("max_speed", *_RATES)}
        limits["max_yaw_rate"] = max(self.high[2], -self.low[2]) or None
        safety = config.safety
        asked = dict(safety, max_speed=safety.max_speed or HARDWARE_SPEED_CAP)
        lowered = {k: min(v, asked[k] or v) for k, v in limits.items() if v}
        return config.model_copy(update={"safety": safety.model_copy(update=lowered)})

    def gaps(self, policy: Policy, config: ControlConfig, suite: Suite) -> Iterator[str]:
        """Each way in which a run goes beyond this pass. `suite` is the one beside it."""
        if self.verdict == "no-go":
            yield "its verdict is no-go"
            return
        if self.version not in _ACCEPTED_VERSIONS:
            yield f"it is from Surefoot {self.version}, and this is {__version__}"
            return
        if self.policy not in digests_of(policy):
            yield "it is for other weights or another description"
            return
        if self.terms != _term_digests(policy):
            yield "the custom observation terms have changed"
        if self.suite != _suite_digest(suite):
            yield "its suite has changed"
        control, tested = _control(config), self._whole_control
        for name in sorted(control.keys() | tested.keys()):
            if (now := control.get(name)) != (then := tested.get(name)):
                yield f"{name} is {now}, and was tested as {then}"
        if (payload := config.sim.payload) > self.payload:
            yield f"the payload is {payload:g} kg, and {self.payload:g} kg was tested"
        envelope = real_envelope(policy, config)
        beyond = (envelope.low < self.low) | (envelope.high > self.high)
        if beyond[2]:
            yield f"turns reach {envelope.high[2]:g} rad/s, and {self.high[2]:g} was tested"
        if beyond[:2].any() or envelope.max_speed > self.max_speed:
            yield f"speeds reach {envelope.max_speed:g} m/s, and {self.max_speed:g} m/s was tested"
        for name in _RATES:
            if (now := getattr(config.safety, name)) > (getattr(self, name) or 0.0):
                yield f"safety.{name} is {now:g}, and was tested as {getattr(self, name)}"
        usual, world = _world(type(config.sim)()), _world(config.sim)
        for name in world | self.world:
            now, then = world.get(name), self.world.get(name, usual.get(name))
            if now != then and not (name in _EASIER_IF_LOWER and now is not None and now < then):
                yield f"sim.{name} is {now}, and was tested as {then}"

    @property
    def _whole_control(self) -> dict[str, Any]:
        """A setting that is newer than the pass counts as tested at its default."""
        return _control(ControlConfig()) | self.control

    def overrules(self, held: "Pass") -> bool:
        """Whether this no-go is the later word on what `held`, a pass of the same policy, covers.

        It is, unless it asked more of the policy: a scene, another suite or controller, more load,
        speed or acceleration. A different `sim` is no excuse: it is the newer picture of the robot.
        """
        return (
            self.verdict == "no-go"
            and datetime.fromisoformat(self.issued) >= datetime.fromisoformat(held.issued)
            and self.scene is None
            and (self.terms, self.suite) == (held.terms, held.suite)
            and self._whole_control == held._whole_control
            and self.payload <= held.payload
            and self.max_speed <= max(held.max_speed, HARDWARE_SPEED_CAP)
            and all((getattr(self, key) or 0) <= (getattr(held, key) or math.inf) for key in _RATES)
        )


def real_envelope(policy: Policy, config: ControlConfig) -> Envelope:
    """The commands that a real robot would be allowed."""
    return Mission(facts_of(policy), config, target=Target.REAL).envelope()


def issue_pass(
    policy: Policy,
    config: ControlConfig,
    suite: Suite,
    suite_name: str,
    simulator: str,
    delay_margin: float,
) -> Pass:
    envelope, usual = real_envelope(policy, config), _world(type(config.sim)())
    return Pass(
        issued=datetime.now(UTC).isoformat(),
        simulator=simulator,
        suite_name=suite_name,
        version=__version__,
        policy=policy.digest,
        terms=_term_digests(policy),
        suite=_suite_digest(suite),
        control=_control(config),
        payload=config.sim.payload,
        max_speed=envelope.max_speed,
        low=envelope.low.tolist(),
        high=envelope.high.tolist(),
        max_acceleration=config.safety.max_acceleration,
        max_yaw_acceleration=config.safety.max_yaw_acceleration,
        world={k: v for k, v in _world(config.sim).items() if v != usual[k]},
        delay_margin=delay_margin,
    )


def read_pass(path: Path) -> Pass:
    try:
        return validate(Pass, json.loads(read_text(path)), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}). Copy the folder again.") from None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digests_of(policy: Policy) -> tuple[str, str]:
    """What a pass may call this policy. Releases before 0.3.0 hashed its samples too."""
    return policy.digest, digest(policy.to_bytes())


def term_files(policy: Policy) -> list[Path]:
    """The user's own code, if the policy runs any of it."""
    used = any(is_user_term(term.term) for term in policy.description.observations)
    return user_term_files() if used else []


def _term_digests(policy: Policy) -> tuple[str, ...]:
    return tuple(sorted(digest(path.read_bytes()) for path in term_files(policy)))


def _suite_digest(suite: Suite) -> str:
    return digest(suite.model_dump_json().encode())


def _control(config: ControlConfig) -> dict[str, Any]:
    """Limits of speed and acceleration are judged as ranges. The feet's calibration is measured on
    the robot, after pre-flight, and only gives the estimator a starting point."""
    settings = config.model_dump(
        mode="json",
        include=set(ControlConfig.model_fields) - {"catch", "faults", "sim"},
        exclude={
            "safety": {"max_speed", "max_yaw_rate", *_RATES},
            "estimator": {"foot_calibration"},
            "outside": {"from_program"},
        },
    )
    return dict(dotted(settings))


def _world(sim: Rig) -> dict[str, Any]:
    return dict(dotted(sim.model_dump(mode="json", include=WORLD)))
