"""The pass: what a successful pre-flight vouches for."""

import hashlib
import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from surefoot import __version__
from surefoot.deploy.config import ControlConfig
from surefoot.errors import InputError
from surefoot.files import read_text, validate
from surefoot.policy_export.terms import is_user_term, user_term_files
from surefoot.settings import Settings
from surefoot.sim2real.preflight.candidate import Candidate
from surefoot.sim2real.preflight.suite import Suite

Velocity = tuple[float, float, float]


class Pass(Settings):
    """Digests are SHA-256. They catch mistakes, and are no defence against a forger."""

    format_version: Literal[1] = 1
    issued: str
    simulator: str
    suite_name: str
    version: str
    policy: str
    terms: tuple[str, ...]
    suite: str
    control: dict[str, Any]  # by dotted name
    payload: float = Field(ge=0)  # kg; all lighter loads are covered too
    max_speed: float = Field(gt=0)  # m/s
    low: Velocity
    high: Velocity
    delay_margin: float = Field(ge=0)  # s
    catcher: str | None = None  # with which the policy passed as a pair

    def gaps(self, candidate: Candidate, suite: Suite) -> Iterator[str]:
        """Each way in which a run goes beyond this pass. `suite` is the one that lies beside it."""
        if self.version != __version__:
            yield f"it is from Surefoot {self.version}, and this is {__version__}"
            return
        if self.policy != digest(candidate.policy_file):
            yield "it is for other weights or another description"
            return
        if self.terms != _term_digests(candidate):
            yield "the custom observation terms have changed"
        if self.suite != _suite_digest(suite):
            yield "its suite has changed"
        control = _control(candidate)
        for name in sorted(control.keys() | self.control.keys()):
            if (now := control.get(name)) != (then := self.control.get(name)):
                yield f"{name} is {now}, and was tested as {then}"
        if (payload := candidate.config.sim.payload) > self.payload:
            yield f"the payload is {payload:g} kg, and {self.payload:g} kg was tested"
        envelope = candidate.envelope
        if (
            np.any(envelope.low < self.low)
            or np.any(envelope.high > self.high)
            or (envelope.max_speed > self.max_speed)
        ):
            yield f"speeds reach {envelope.max_speed:g} m/s, and {self.max_speed:g} m/s was tested"


def issue_pass(candidate: Candidate, suite: Suite, suite_name: str, delay_margin: float) -> Pass:
    envelope = candidate.envelope
    return Pass(
        issued=datetime.now(UTC).isoformat(timespec="seconds"),
        simulator=candidate.config.sim.backend.value,
        suite_name=suite_name,
        version=__version__,
        policy=digest(candidate.policy_file),
        terms=_term_digests(candidate),
        suite=_suite_digest(suite),
        control=_control(candidate),
        payload=candidate.config.sim.payload,
        max_speed=envelope.max_speed,
        low=envelope.low.tolist(),
        high=envelope.high.tolist(),
        delay_margin=delay_margin,
    )


def read_pass(path: Path) -> Pass:
    try:
        return validate(Pass, json.loads(read_text(path)), path)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON ({error}). Copy the folder again.") from None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def term_files(candidate: Candidate) -> list[Path]:
    """The user's own code, if the policy runs any of it."""
    used = any(is_user_term(term.term) for term in candidate.policy.description.observations)
    return user_term_files() if used else []


def _term_digests(candidate: Candidate) -> tuple[str, ...]:
    return tuple(sorted(digest(path.read_bytes()) for path in term_files(candidate)))


def _suite_digest(suite: Suite) -> str:
    return digest(suite.model_dump_json().encode())


def _control(candidate: Candidate) -> dict[str, Any]:
    """The speed cap is judged as a range. The feet's calibration is measured on the robot, after
    pre-flight, and only gives the estimator a starting point."""
    settings = candidate.config.model_dump(
        mode="json",
        include=set(ControlConfig.model_fields),
        exclude={"catch": True, "safety": {"max_speed"}, "estimator": {"foot_calibration"}},
    )
    return dict(_dotted(settings))


def _dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
