"""One `surefoot refine`, from the checks to the offer, in a folder from which it can resume."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from surefoot import __version__
from surefoot.deploy.gate.passes import digest
from surefoot.deploy.gate.suite import Suite, find_suite, read_suite
from surefoot.errors import InputError
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.misreading import doubt_about
from surefoot.policy_export.locating import REFINE_START
from surefoot.policy_export.policy import ORIGIN_KEY, Policy, save_policy
from surefoot.training.learners import Rank, assisted
from surefoot.training.refining.changes import Changes, compare
from surefoot.training.refining.refiner import Refiner
from surefoot.training.refining.survey import Survey
from surefoot.training.trainer import assist
from surefoot.trials.disk import check_destination, creating
from surefoot.workers import Workers, progress

POLICY, START, RESULT = "policy.onnx", REFINE_START, "refined.json"
Result = dict[str, Any]  # what `refine --json` prints

# The comparison has a batch of slams for so many seconds of a worker's time, up to two hours.
_SECONDS_A_BLOCK, _MOST_BLOCKS = 90, 8
_LEAST_TRAINING = 0.4  # of the budget, however long the rest takes


def refine(candidate: Candidate, folder: Path, seconds: float, workers: int) -> Result:
    """Takes about `seconds` on the clock. Writes the policy only if it is better."""
    began, suite = time.monotonic(), read_suite(find_suite("default"))
    blocks = int(np.clip(seconds * workers // _SECONDS_A_BLOCK, 1, _MOST_BLOCKS))
    start = _earlier_start(candidate, folder)
    with Workers(workers) as pool:
        start = start or _start(candidate, suite, folder, pool)
        survey = Survey(**start["survey"])
        lesson = survey.lesson(candidate)
        # The survey walks as much as three batches of slams do.
        comparing = start["seconds"] / 3 * (2.5 * blocks + 5)
        training = max(seconds - (time.monotonic() - began) - comparing, _LEAST_TRAINING * seconds)
        make = partial(Refiner, lesson, training, candidate.config.sim.seed, folder)
        refiner = make(Rank(0, workers))
        with assisted(workers, partial(assist, make)):
            _train(refiner)
        refined = candidate._replace(policy=refiner.policy())
        changes = compare([candidate, refined], suite, survey.stair, blocks, pool)
    origin = {
        **start["original"],
        "trained": "its last layers" if lesson.split.tail else "a correction beside it",
        "steps": refiner.steps,
        "cpu_seconds": round(refiner.cpu_seconds),
        "stopped": "it gained no more" if refiner.plateau else "the time was up",
        "shift": round(changes.shift, 4),
        "surefoot": __version__,
    }
    return _offer(refined.policy, origin, changes, folder)


def _original(candidate: Candidate) -> dict[str, Any]:
    """All that a run depends on, as JSON gives it back."""
    used = {"sim", "safety", "outside"}
    config = candidate.config.model_dump(mode="json", include=used, exclude_defaults=True)
    return {"name": candidate.name, "sha256": digest(candidate.policy.to_bytes()), "config": config}


def _earlier_start(candidate: Candidate, folder: Path) -> dict[str, Any] | None:
    """That of an interrupted run, which must have been of the same policy and config."""
    if not (folder / START).is_file():
        check_destination(folder, "")
        return None
    if (folder / RESULT).exists():
        raise InputError(f"--output: {folder} holds a finished run. Name a new folder.")
    try:
        start: dict[str, Any] = json.loads((folder / START).read_bytes())
        Survey(**start["survey"])
        before, now = start["original"], _original(candidate)
        differs = [key for key in ("sha256", "config") if before[key] != now[key]]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / START}: is damaged. Name a new folder.") from None
    if differs:
        what = "policy" if "sha256" in differs else "config, payload or seed"
        raise InputError(f"--output: {folder} was begun with another {what}. Name a new folder.")
    print(f"Going on from {folder}.", file=sys.stderr)
    return start


def _start(candidate: Candidate, suite: Suite, folder: Path, pool: Workers) -> dict[str, Any]:
    if not np.any([candidate.envelope.low, candidate.envelope.high]):
        raise InputError(f"{candidate.name}: takes no commands, so it has no walk to refine.")
    if doubt := doubt_about(candidate.policy):
        raise InputError(
            f"{candidate.name}: {doubt} Refining would hide that. Hold its description to a "
            "rollout of your trainer, with `surefoot policy check`."
        )
    began, survey = time.monotonic(), Survey.of(candidate, suite, pool)
    seconds = round(time.monotonic() - began, 1)
    start = {"original": _original(candidate), "survey": survey._asdict(), "seconds": seconds}
    with creating(folder) as draft:
        draft.mkdir()
        (draft / START).write_text(json.dumps(start))
    return start


def _train(refiner: Refiner) -> None:
    with progress("Refining", 100) as advance:
        done = 0
        for _ in refiner.run():
            while done < int(100 * refiner.share_done):
                advance()
                done += 1


def _offer(policy: Policy, origin: dict[str, Any], changes: Changes, folder: Path) -> Result:
    if changes.improved:
        model = onnx.load_from_string(policy.model)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        metadata[ORIGIN_KEY] = json.dumps([*policy.lineage, origin])
        onnx.helper.set_model_props(model, metadata)
        offered = Policy(model.SerializeToString(), policy.description)
        save_policy(offered, folder / POLICY, overwrite=True)
    result = {
        "improved": changes.improved,
        "policy": str(folder / POLICY) if changes.improved else None,
        "origin": origin,
        "changes": [each._asdict() for each in (*changes.falls, *changes.others)],
    }
    (folder / RESULT).write_text(json.dumps(result, indent=1) + "\n")
    return result
