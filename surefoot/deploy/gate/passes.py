"""The pass: what a successful pre-flight vouches for."""

import hashlib
import json
import math
import operator
from collections.abc import Callable, Iterator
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
from surefoot.go2.rig import PAYLOAD_CENTRE, BasePoint, Rig
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.terms import is_user_term, user_term_files
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.safety.envelope import Envelope
from surefoot.settings import Settings, dotted
from surefoot.supervisor.config import Controller

Config = TypeVar("Config", bound=ControlConfig)
Velocity = tuple[float, float, float]
Verdict = Literal["go", "limited", "no-go"]

# Of the delay margin. The rest is left for the cable, the robot's firmware and a wrong model.
HOST_SHARE = 0.5
_LOAD_SHIFT = (
    0.15  # kg m, as 5 kg moved by 3 cm. It moves the robot's centre of mass by under 1 cm.
)

# The sections and keys of `sim` that describe the robot and its floor.
WORLD = {"actuator", "sensors", "friction", "rolling_friction", "foot_softness"}
_ROBOT = "actuator.", "sensors."  # those of them that can be measured on a robot
# Where a lower value is known to be no harder. Any other change of the world may be.
_DELAYS = "actuator.delay", "actuator.jitter", "sensors.delay", "sensors.jitter"
_STRENGTH = "actuator.strength"

# The limits at which the guard stops, each with the function that picks the stricter of two.
STOPS: dict[str, Callable[[float, float], float]] = {
    "safety.max_tilt": min,
    "safety.motor_warm": min,
    "safety.motor_hot": min,
    "safety.motor_overheated": min,
    "safety.battery_low": max,
    "safety.battery_empty": max,
    "outside.timeout": min,
}
_CORRECTION = "safety.max_correction"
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
    payload_at: BasePoint = PAYLOAD_CENTRE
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
        control, tested = _in_effect(_control(config)), self._whole_control
        for name in sorted(control.keys() & tested.keys()):
            if not _as_strict(name, now := control[name], then := tested[name]):
                yield f"{name} is {now}, and was tested as {then}"
        if (payload := config.sim.payload) > self.payload:
            yield f"the payload is {payload:g} kg, and {self.payload:g} kg was tested"
        if self._sits_elsewhere(payload, at := config.sim.payload_at):
            yield f"sim.payload_at is {list(at)}, and was tested as {list(self.payload_at)}"
        envelope = real_envelope(policy, config)
        beyond = (envelope.low < self.low) | (envelope.high > self.high)
        if beyond[2]:
            yield f"turns reach {envelope.high[2]:g} rad/s, and {self.high[2]:g} was tested"
        if beyond[:2].any() or envelope.max_speed > self.max_speed:
            yield f"speeds reach {envelope.max_speed:g} m/s, and {self.max_speed:g} m/s was tested"
        for name in _RATES:
            if (now := getattr(config.safety, name)) > (getattr(self, name) or 0.0):
                yield f"safety.{name} is {now:g}, and was tested as {getattr(self, name)}"
        for name, (now, then) in self._other_world(config.sim).items():
            if not self._allows_for(name, config.sim):
                yield f"sim.{name} is {now}, and was tested as {then}"

    def untested(self, config: ControlConfig) -> list[str]:
        """The traits of the robot that `config` declares, and that pre-flight did not simulate."""
        return [f"sim.{name}" for name in self._other_world(config.sim)]

    def _sits_elsewhere(self, payload: float, centre: BasePoint) -> bool:
        return payload * math.dist(centre, self.payload_at) > _LOAD_SHIFT

    def _other_world(self, sim: Rig) -> dict[str, tuple[Any, Any]]:
        """Each value of `sim` that may be harder than the tested one, and that one."""
        world = _world(sim)
        tested = _world(type(sim)()) | self.world
        pairs = {name: (world.get(name), then) for name, then in tested.items()}
        return {
            name: (now, then)
            for name, (now, then) in pairs.items()
            if now != then and not (name in _DELAYS and now is not None and now < then)
        }

    def _allows_for(self, name: str, sim: Rig) -> bool:
        """Whether the pass stands although `sim` differs in `name`.

        Measuring a robot does not make it worse. So a measured trait ends a pass only if it shows
        the robot to be beyond the margins, or contradicts the robot that was declared for the test.
        """
        world, other = _world(sim), self._other_world(sim)
        if not name.startswith(_ROBOT) or world.get(name) == _world(type(sim)()).get(name):
            return False
        if name in _DELAYS:
            added = sum(other[each][0] - other[each][1] for each in _DELAYS if each in other)
            return bool(round(added, 6) <= round((1 - HOST_SHARE) * self.delay_margin, 6))
        if name == _STRENGTH:
            return bool(0 < self.min_strength <= min(world[name]))
        return name not in self.world

    @property
    def _whole_control(self) -> dict[str, Any]:
        """A setting that is newer than the pass counts as tested at its default."""
        return _in_effect(_control(ControlConfig()) | self.control)

    def overrules(self, held: "Pass") -> bool:
        """Whether this no-go is the later word on what `held`, a pass of the same policy, covers.

        It is, unless it asked more of the policy: a scene, another suite or controller, an earlier
        stop, a load elsewhere, more load, speed, acceleration or correction. A different `sim` is
        no excuse: it is the newer picture of the robot.
        """
        ours, theirs = self._whole_control, held._whole_control
        return (
            self.verdict == "no-go"
            and datetime.fromisoformat(self.issued) >= datetime.fromisoformat(held.issued)
            and self.scene is None
            and (self.terms, self.suite) == (held.terms, held.suite)
            and all(
                _as_strict(name, theirs[name], ours[name])
                if name in STOPS
                else _as_strict(name, ours[name], theirs[name])
                for name in ours.keys() & theirs.keys()
            )
            and self.payload <= held.payload
            and not held._sits_elsewhere(self.payload, self.payload_at)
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
        payload_at=config.sim.payload_at,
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


def _in_effect(control: dict[str, Any]) -> dict[str, Any]:
    """Without the measured facts that change nothing about how the robot walks."""
    inert = ["safety.idle_remote"]
    if control["controller"] in (Controller.POLICY, Controller.ADAPTIVE):
        inert.append("supervisor.time_constants.")  # from `surefoot fit`, for the other controllers
    return {name: value for name, value in control.items() if not name.startswith(tuple(inert))}


def _as_strict(name: str, value: Any, other: Any) -> bool:
    """Whether a setting is the same as `other`, or a stricter limit."""
    if name in STOPS:
        return bool(STOPS[name](value, other) == value)
    if name == _CORRECTION:
        return all(map(operator.le, value, other))
    return bool(value == other)


def _world(sim: Rig) -> dict[str, Any]:
    return dict(dotted(sim.model_dump(mode="json", include=WORLD)))
