"""The policies of a comparison: found, imported once, and held to the same commands."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.deploy.gate.passes import digest, real_envelope, term_files
from surefoot.errors import InputError
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.locating import policies_in
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers

MAX_POLICIES = 200
Commands = dict[str, tuple[float, float]]  # the lowest and highest vx, vy and wz
_AXES = "vx", "vy", "wz"


class Entrant(NamedTuple):
    """One policy. Its weights stay on the disk, so that 200 take no more memory than one."""

    name: str
    source: Path
    export: Path
    digest: str  # of the export, and of any code of the user's that it runs
    commands: Commands

    def candidate(self, config: RunConfig) -> Candidate:
        policy = Policy.from_bytes(self.export.read_bytes())
        narrowed = policy.described_as(policy.description.changed(commands=self.commands))
        return Candidate(self.name, narrowed, config)


def find_policies(paths: Sequence[Path]) -> list[Path]:
    found = [each for path in paths for each in policies_in(path)]
    if len(found) > MAX_POLICIES:
        raise InputError(
            f"These are {len(found)} policies, past the limit of {MAX_POLICIES}. Name every tenth "
            "checkpoint, as in RUN/model_*000.pt."
        )
    if len(found) < 2:
        raise InputError(
            f"{found[0]} is one policy. Give two or more, or a folder of checkpoints. "
            "`surefoot preflight` examines a single one."
        )
    return found


def enter(
    sources: Sequence[Path], named: Sequence[Path], config: RunConfig, into: Path, workers: Workers
) -> tuple[list[Entrant], dict[str, str]]:
    """Also why each of a folder's checkpoints that cannot be read was left out.

    One that the user `named` must be read.
    """
    names, entrants, unread = _names(sources), [], dict[str, str]()
    jobs = [
        partial(_entrant, name, path, config, into)
        for name, path in zip(names, sources, strict=True)
    ]
    for name, path, found in zip(names, sources, workers.in_order(jobs, "Importing"), strict=True):
        if isinstance(found, Entrant):
            entrants.append(found)
        elif path in named or len(unread) + 2 >= len(sources):
            raise InputError(found)
        else:
            unread[name] = found
    ranges = np.array([list(each.commands.values()) for each in entrants])
    common = zip(ranges[..., 0].max(0).tolist(), ranges[..., 1].min(0).tolist(), strict=True)
    commands = dict(zip(_AXES, common, strict=True))
    if not commands["vx"][1]:
        still = entrants[ranges[:, 0, 1].argmin()].name
        raise InputError(
            f"{still} takes no forward command, so it cannot be compared. Leave it out."
        )
    return [each._replace(commands=commands) for each in entrants], unread


def _entrant(name: str, source: Path, config: RunConfig, into: Path) -> Entrant | str:
    try:
        policy = load_policy(source)
    except InputError as error:
        return str(error)
    data, envelope = policy.to_bytes(), real_envelope(policy, config)
    export = into / f"{digest(name.encode(errors='replace'))}.onnx"
    export.write_bytes(data)
    ranges = zip(envelope.low.tolist(), envelope.high.tolist(), strict=True)
    whole = digest(b"".join([data, *(path.read_bytes() for path in term_files(policy))]))
    return Entrant(name, source, export, whole, dict(zip(_AXES, ranges, strict=True)))


def _names(sources: Sequence[Path]) -> list[str]:
    """Each file's name. Where two share one, the paths from the folder that holds them all."""
    names = [os.path.basename(os.path.abspath(path)) for path in sources]  # noqa: PTH100, PTH119
    if len(set(names)) < len({path.resolve() for path in sources}):
        above = os.path.commonpath([path.resolve().parent for path in sources])
        names = [str(path.resolve().relative_to(above)) for path in sources]
    counts = [names[: n + 1].count(name) for n, name in enumerate(names)]
    return [name + f" ({count})" * (count > 1) for name, count in zip(names, counts, strict=True)]
