"""Running the trials of a plan that are not yet on disk, or gathering those run elsewhere.

Finished trials are kept in journals, a line each, so that a study can be resumed, split and merged.
"""

import contextlib
import json
import uuid
from collections.abc import Sequence
from pathlib import Path

from surefoot.errors import InputError
from surefoot.evaluation.experiments.metrics import Score, score
from surefoot.evaluation.experiments.plan import Plan, PlannedTrial
from surefoot.evaluation.scenario import walk_all


def run_walks(
    plan: Plan, walks: Sequence[PlannedTrial], folder: Path, workers: int | None
) -> tuple[dict[str, Score], int]:
    """The scores in `folder` once `walks` are among them, and how many had to be run."""
    scores = read_journals(folder)
    if left := [walk for walk in walks if walk.key not in scores]:
        journal = Journal(folder)
        found = walk_all(map(plan.scenario, left), score, workers, "Trials")
        for walk, result in zip(left, found, strict=True):
            journal.store(walk.key, result)
            scores[walk.key] = result
    return scores, len(left)


def merge_walks(plan: Plan, folders: Sequence[Path]) -> dict[str, Score]:
    """The scores in `folders`, which must hold every trial of the plan between them."""
    scores: dict[str, Score] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"--merge: {folder} is not a folder. Name a shard's --output.")
        scores |= read_journals(folder)
    walks = plan.walks()
    if missing := [walk for walk in walks if walk.key not in scores]:
        cell, seed = missing[0]
        raise InputError(
            f"--merge: {len(missing)} of {len(walks)} trials are missing, such as {cell.policy}, "
            f"'{cell.condition}', '{cell.variant}', seed {seed}. Finish every shard, with the same "
            "experiment, policies, options and installed versions as here."
        )
    return scores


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
