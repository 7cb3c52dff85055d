"""The record of no-go verdicts, and of limits that had to be lowered. Both outrank older passes.

Each is kept in its own folder, which may travel, and in the user's state folder, so that it counts
wherever `--output` put it.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from surefoot.errors import InputError
from surefoot.evaluation.preflight import layout
from surefoot.evaluation.preflight.passes import Pass, digest, read_pass


def record(refusal: Pass, path: Path) -> None:
    text = refusal.model_dump_json(indent=2) + "\n"
    path.write_text(text, "utf-8")
    with suppress(OSError):  # a read-only home must not cost the user the report
        _ledger(refusal.policy).mkdir(parents=True, exist_ok=True)
        (_ledger(refusal.policy) / f"{digest(text.encode())[:16]}.json").write_text(text, "utf-8")


def overruling(held: Pass, folder: Path) -> Pass | None:
    """A no-go since `held`, which lies in `folder`, that outranks it."""
    return next((each for each in _known(held, folder) if each.overrules(held)), None)


def _known(held: Pass, folder: Path) -> Iterator[Pass]:
    places = folder.resolve().parent, Path(layout.RESULTS)
    names = layout.REFUSAL, layout.FAILED_LIMITS
    beside = [path for place in places for name in names for path in place.glob(f"*/{name}")]
    for path in [*beside, *_ledger(held.policy).glob("*.json")]:
        with suppress(InputError):  # it may be about anything
            yield read_pass(path)


def _ledger(policy: str) -> Path:
    return platformdirs.user_state_path("surefoot") / "no-go" / policy[:16]
