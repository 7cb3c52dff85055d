"""Run the trials of a plan that are not yet on disk, or gather those that were run elsewhere."""

from collections.abc import Sequence
from pathlib import Path

from surefoot.errors import InputError
from surefoot.evaluation.experiments.journal import Journal, read_journals
from surefoot.evaluation.experiments.plan import Plan, PlannedTrial
from surefoot.evaluation.experiments.scoring import Score
from surefoot.evaluation.experiments.walking import Walker
from surefoot.workers import run_jobs


def run_walks(
    plan: Plan, walks: Sequence[PlannedTrial], folder: Path, workers: int | None
) -> tuple[dict[str, Score], int]:
    """The scores in `folder` once `walks` are among them, and how many had to be run."""
    scores = read_journals(folder)
    if left := [walk for walk in walks if walk.key not in scores]:
        journal = Journal(folder)
        found = run_jobs(Walker(plan.policies), left, workers, "Trials")
        for walk, score in zip(left, found, strict=True):
            journal.store(walk.key, score)
            scores[walk.key] = score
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
