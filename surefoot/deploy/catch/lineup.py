"""The models of one run: the user's policies, the catcher, and the estimate that calls it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from surefoot.deploy.catch.risk import BUNDLED, RiskModel
from surefoot.deploy.config import DEFAULT_CATCHER, NO_CATCH, ControlConfig
from surefoot.errors import InputError
from surefoot.policy_export.policy import Policy

MAX_POLICIES = 8
_CATCHER_FILE, _RISK_FILE, _OTHER_FILE = "catcher.onnx", "risk.npz", "policy-{}.onnx"


def load_catcher(name: str) -> Policy:
    """`name` is as the config has it: "default", a bundled policy or a path."""
    from surefoot.policy_export.loading import load_policy  # late: the controller only reads

    try:
        path = BUNDLED.with_name("catcher.onnx") if name == DEFAULT_CATCHER else Path(name)
        catcher = load_policy(path)
    except InputError as error:
        raise InputError(f"catch: {error}") from None
    if "outside" in catcher.observer.origins:
        raise InputError(f"catch: {name} needs outside input. Name a blind policy.")
    return catcher


class Lineup(NamedTuple):
    """Every model that the policy loop may run. The first of `policies` starts."""

    policies: Sequence[Policy]
    catcher: Policy | None = None
    risk: RiskModel | None = None

    @classmethod
    def of(cls, policies: Sequence[Policy], config: ControlConfig) -> Self:
        """With the catcher that `config` names."""
        if len(policies) > MAX_POLICIES:
            raise InputError(f"--policy: give at most {MAX_POLICIES}, not {len(policies)}.")
        if config.catcher == NO_CATCH:
            return cls(policies)
        return cls(
            policies, load_catcher(config.catcher), RiskModel.from_bytes(BUNDLED.read_bytes())
        )

    @classmethod
    def from_files(cls, first: bytes, files: Mapping[str, bytes]) -> Self:
        """From the first policy's file and `files`. A log with no estimate had no catch."""
        names = map(_OTHER_FILE.format, range(1, MAX_POLICIES))
        models = [first, *(files[name] for name in names if name in files)]
        policies = [Policy.from_bytes(model) for model in models]
        if _RISK_FILE not in files:
            return cls(policies)
        catcher = Policy.from_bytes(files.get(_CATCHER_FILE, first))
        return cls(policies, catcher, RiskModel.from_bytes(files[_RISK_FILE]))

    def files(self) -> dict[str, bytes]:
        """What the controller is sent and the log keeps, besides the first policy."""
        first, *others = (policy.to_bytes() for policy in self.policies)
        files = {_OTHER_FILE.format(number): model for number, model in enumerate(others, 1)}
        if self.catcher and self.risk:
            files[_RISK_FILE] = self.risk.to_bytes()
            if self.catcher.to_bytes() != first:
                files[_CATCHER_FILE] = self.catcher.to_bytes()
        return files
