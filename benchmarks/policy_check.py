"""Misdescribe sound policies as `corruptions` does, and see what `policy check` says of each.

    python -m benchmarks.policy_check [--only POLICY...] [--seed N]

The rollouts come from a plain play loop on Unitree's model, which shares no code with Surefoot's
runner. A case is named if the first difference is the mistake that was made, and mended if the
corrected description then gives the right one's targets and gains, at its period.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from benchmarks import corruptions
from benchmarks.results import Table, conclude, parser
from benchmarks.walkers import HELD_OUT, UNITREE_MODEL, WALKERS, load_walker
from surefoot.policy_export.checking.check import check_policy
from surefoot.policy_export.checking.findings import Status
from surefoot.policy_export.checking.rollout import read_rollout
from surefoot.workers import run_jobs
from tests.policy_export.samples import targets
from tests.policy_export.trainer import record

TARGET = 40 / 42
ROBOTS, TICKS = 16, 300  # as the manual's lines record
FEWER = 3  # robots for the misdescribed cases, which is quicker and harder


class Case(NamedTuple):
    name: str
    refused: bool  # by the import, so that there is nothing to check
    named: bool = False
    mended: bool = False
    said: str = ""


def behaves_alike(one, other):
    return one.description.period == other.description.period and all(
        np.allclose(get(one), get(other), atol=0.01, rtol=0.01)
        for get in (targets, lambda policy: policy.kp, lambda policy: policy.kd)
    )


def misdescribed(right, rollout):
    """A case for each corruption that changes something."""
    for name, corrupt in corruptions.CORRUPTIONS.items():
        try:
            wrong = corrupt(right.description)
        except ValidationError:
            yield Case(name, refused=True)
            continue
        except KeyError:  # it lacks one of the terms to swap
            continue
        if wrong != right.description:
            outcome = check_policy(right.described_as(wrong), rollout)
            kind = next(k for start, k in corruptions.KINDS.items() if name.startswith(start))
            said = outcome.first.subject if outcome.first else outcome.verdict
            mended = behaves_alike(right, right.described_as(outcome.corrected))
            yield Case(name, False, kind in (said, f"{said} scale"), mended, said)


def as_read(arrays, policy):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "rollout.npz"), **arrays)
        return read_rollout(path, policy)


def try_policy(seed, job):
    """The verdict on the policy as it is, and the cases."""
    right, noise = load_walker(job[0]), job[1]
    whole = record(right, ROBOTS, TICKS, noise, seed, UNITREE_MODEL)
    part = {key: each[:, :FEWER] if np.ndim(each) > 1 else each for key, each in whole.items()}
    verdict = check_policy(right, as_read(whole, right)).verdict
    return verdict, list(misdescribed(right, as_read(part, right)))


def main():
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", default=list(WALKERS), choices=WALKERS)
    options.add_argument("--seed", type=int, default=1000, help="tuning used lower ones")
    options = options.parse_args()
    tuned = [name for name in WALKERS if name not in HELD_OUT]
    groups = [("Pre-flight's three", corruptions.WALKERS, noise) for noise in (False, True)]
    groups += [("Used in tuning", tuned, True), ("Held out", HELD_OUT, True)]
    jobs = sorted({(n, noise) for _, names, noise in groups for n in names if n in options.only})
    results = run_jobs(partial(try_policy, options.seed), jobs, options.workers, "Policies")
    found = dict(zip(jobs, results, strict=True))
    columns = "Policies", "Noise", "Agree as they are", "Cases", "Refused on import", "Named"
    sample = f"{TICKS} ticks of {ROBOTS} robots for a sound policy, and of {FEWER} for a case"
    table = Table("policies", "check", sample, *columns, "Mended")
    for title, names, noise in groups:
        own = [found[name, noise] for name in names if name in options.only]
        cases = [case for _, each in own for case in each]
        refused, named, mended = (sum(case[field] for case in cases) for field in (1, 2, 3))
        agree = f"{sum(verdict == Status.AGREES for verdict, _ in own)} of {len(own)}"
        switch = "on" if noise else "off"
        table.row(title, switch, agree, len(cases), refused, named, mended)
        if names is corruptions.WALKERS:
            text = f"{TARGET:.0%} of pre-flight's cases are named, noise {switch}"
            table.target(text, named >= TARGET * len(cases))
    verdicts = [verdict for verdict, _ in found.values()]
    table.target("no sound policy is said to differ", Status.DIFFERS not in verdicts)
    for (name, _), (verdict, cases) in found.items():
        if verdict != Status.AGREES:
            print(name, "as it is:", verdict)
        for case in cases:
            if not (case.named and case.mended):
                print(name, case)
    conclude(options, table)


if __name__ == "__main__":
    main()
