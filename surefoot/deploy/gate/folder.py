"""The folder that a pre-flight leaves and that travels to the robot, and the search for a pass.

A no-go outranks older passes. Each is kept in its own folder and in the user's state folder, so
that it counts wherever `--output` put it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from surefoot.deploy.config import ControlConfig
from surefoot.deploy.gate.passes import Pass, digest, digests_of, read_pass
from surefoot.deploy.gate.suite import read_suite
from surefoot.errors import InputError
from surefoot.policy_export.policy import Policy

RANDOMISATION = "randomisation.yaml"
RESULTS = "results/preflight"
POLICY, CONFIG, SUITE, PASS = "policy.onnx", "config.yaml", "suite.yaml", "pass.json"
REFUSAL, FAILED_LIMITS = "no-go.json", "failed-limits.json"  # the second beside a `limited` pass
REPORT, RESULT, TRIALS, TERMS = "report.html", "result.json", "trials", "terms"


def folder_of(policy: Path) -> Path | None:
    """The pre-flight folder that `--policy` names, or whose policy file it names."""
    policy = policy.expanduser()
    folder = policy.parent if policy.name == POLICY else policy
    return folder if all((folder / name).is_file() for name in (POLICY, RESULT)) else None


def config_for(policy: Path, given: Path | None) -> Path | None:
    """`--config`, or else the config that travels with the policy."""
    folder = folder_of(policy)
    return given or (folder and folder / CONFIG)


def record_refusal(refusal: Pass, path: Path) -> None:
    text = refusal.model_dump_json(indent=2) + "\n"
    path.write_text(text, "utf-8")
    with suppress(OSError):  # a read-only home must not cost the user the report
        _ledger(refusal.policy).mkdir(parents=True, exist_ok=True)
        (_ledger(refusal.policy) / f"{digest(text.encode())[:16]}.json").write_text(text, "utf-8")


def find_pass(policy: Policy, config: ControlConfig, path: Path) -> tuple[Pass | None, str]:
    """A pass that covers the run, or else why the nearest one does not.

    It is looked for in the folder at `path`, and then among this folder's results, newest first.
    """
    own = folder_of(path)
    if own and not (own / PASS).is_file():  # no other folder's pass speaks for it
        return None, f"{own} holds no pass"
    folders = folders_for(policy)
    nearest: list[tuple[int, str]] = []
    for folder in [own, *folders] if own else folders:
        try:
            held = read_pass(folder / PASS)
            gaps = list(held.gaps(policy, held.enforced_on(config), read_suite(folder / SUITE)))
        except InputError as error:
            if folder is not own:
                continue  # it may be about anything
            gaps = [str(error).rstrip(".")]
        if not gaps:
            refusal = _overruling(held, folder, digests_of(policy))
            if refusal is None:
                return held, ""
            changes = ", ".join(f"sim.{name} {value}" for name, value in refusal.world.items())
            when = refusal.issued[:16].replace("T", " ")
            gaps = [f"the pass is older than a no-go of {when} UTC{changes and ' with '}{changes}"]
        nearest.append((0 if folder is own else len(gaps), f"in {folder}, {'; '.join(gaps)}"))
    absent = f"none for this policy lies beside it or in {RESULTS}"
    return None, min(nearest, key=lambda each: each[0], default=(0, absent))[1]


def folders_for(policy: Policy) -> list[Path]:
    """Those among this folder's results that hold a pass for `policy`, newest first."""
    folders = []
    for path in sorted(Path(RESULTS).glob(f"*/{PASS}"), key=os.path.getmtime)[::-1]:
        with suppress(InputError):  # it may be about anything
            if read_pass(path).policy in digests_of(policy):
                folders.append(path.parent)
    return folders


def _overruling(held: Pass, folder: Path, digests: tuple[str, ...]) -> Pass | None:
    """A no-go since `held`, which lies in `folder`, that outranks it."""
    own = (each for each in _known(folder, digests) if each.policy in digests)
    return next((each for each in own if each.overrules(held)), None)


def _known(folder: Path, digests: tuple[str, ...]) -> Iterator[Pass]:
    places = folder.resolve().parent, Path(RESULTS)
    names = REFUSAL, FAILED_LIMITS
    beside = [path for place in places for name in names for path in place.glob(f"*/{name}")]
    for path in [*beside, *(path for each in digests for path in _ledger(each).glob("*.json"))]:
        with suppress(InputError):  # it may be about anything
            yield read_pass(path)


def _ledger(policy: str) -> Path:
    return platformdirs.user_state_path("surefoot") / "no-go" / policy[:16]
