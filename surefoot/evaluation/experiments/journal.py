"""Finished trials on disk, a line each, so that a study can be resumed, split and merged."""

import contextlib
import json
import uuid
from pathlib import Path

from surefoot.errors import InputError
from surefoot.evaluation.experiments.scoring import Score


def read_journals(folder: Path) -> dict[str, Score]:
    """The scores by key, from every journal beneath `folder`."""
    scores = {}
    for path in sorted(folder.rglob("trials-*.jsonl")):
        for line in path.read_bytes().splitlines():
            # A line cut short by a kill or a full disk is a trial to run again.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                entry = json.loads(line)
                scores[entry["key"]] = entry["score"]
    return scores


class Journal:
    """A new file in `folder`. No two runs share one, even on a shared disk."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "journal" / f"trials-{uuid.uuid4().hex[:12]}.jsonl"
        self._append("")  # fail before the first trial, not after it

    def store(self, key: str, score: Score) -> None:
        self._append(json.dumps({"key": key, "score": score}) + "\n")

    def _append(self, text: str) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(text)
        except OSError as error:
            raise InputError(
                f"cannot write {self._path}: {error.strerror}. Choose another --output."
            ) from None
