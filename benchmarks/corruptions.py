"""Misdescribe sound policies in the usual ways, and report whether the default suite notices.

    python -m benchmarks.corruptions [POLICY...] [--seed N] [--only TEXT...] [--workers N]

The hunt, what is only reported and the real-time run are left out: they could only fail more cases.
A case that passes is walked for 10 s at 0.5 m/s, to see whether the robot falls. For one that is
caught, the mistake that pre-flight names should be of the kind that was made.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from benchmarks.results import Table, conclude, endings, finished, parser
from benchmarks.walkers import load_walker
from surefoot.deploy.gate.suite import Hunting, Searches, Suite, find_suite, read_suite
from surefoot.deploy.script import Script
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.scenario import Scenario, walk
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.joint_names import motor_indices
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers, run_jobs

TARGET, NAMING_TARGET = 39 / 42, 0.8
WALKERS = ("rl_lab_isaac_order", "history_two_outputs", "himloco")


def inverted_map(right: PolicyDescription) -> PolicyDescription:
    return right.changed(joints=[JOINT_NAMES[i] for i in np.argsort(motor_indices(right.joints))])


def swapped_legs(pairs: dict[str, str], right: PolicyDescription) -> PolicyDescription:
    pairs = pairs | {other: one for one, other in pairs.items()}
    return right.changed(joints=[pairs.get(name[:2], name[:2]) + name[2:] for name in right.joints])


def rescaled(name: str, factor: float, right: PolicyDescription) -> PolicyDescription:
    return right.changed(
        observations=[
            term.model_copy(update={"scale": tuple(factor * scale for scale in term.scale)})
            if term.term == name
            else term
            for term in right.observations
        ]
    )


def swapped_terms(one: str, other: str, right: PolicyDescription) -> PolicyDescription:
    terms = {term.term: term for term in right.observations}
    terms[one], terms[other] = terms[other], terms[one]
    return right.changed(observations=list(terms.values()))


def reversed_history(right: PolicyDescription) -> PolicyDescription:
    return right.changed(
        observations=[
            term.model_copy(update={"ages": right.ages(term)[::-1], "history": 1})
            if len(right.ages(term)) > 1
            else term
            for term in right.observations
        ]
    )


def multiplied(factor: float, fields: list[str], right: PolicyDescription) -> PolicyDescription:
    return right.changed(**{f: np.multiply(factor, getattr(right, f)).tolist() for f in fields})


def posed(leg: tuple[float, float, float], right: PolicyDescription) -> PolicyDescription:
    return right.changed(default_pose=[leg[i % 3] for i in motor_indices(right.joints)])


CORRUPTIONS: dict[str, Callable[[PolicyDescription], PolicyDescription]] = {
    "inverted joint map": inverted_map,
    "legs: left and right": partial(swapped_legs, {"FL": "FR", "RL": "RR"}),
    "legs: the front pair": partial(swapped_legs, {"FL": "FR"}),
    "scale: gyro x 4": partial(rescaled, "base_ang_vel", 4),
    "scale: joint speed x 20": partial(rescaled, "joint_vel", 20),
    "scale: joint speed x 2": partial(rescaled, "joint_vel", 2),
    "terms: gyro and gravity": partial(swapped_terms, "base_ang_vel", "projected_gravity"),
    "terms: angles and speeds": partial(swapped_terms, "joint_pos_rel", "joint_vel"),
    "reversed history": reversed_history,
    "doubled action scale": partial(multiplied, 2, ["action_scale"]),
    "halved gains": partial(multiplied, 0.5, ["kp", "kd"]),
    "pose: 0, 0.9, -1.8": partial(posed, (0.0, 0.9, -1.8)),
    "pose: 0, 0.8, -1.5": partial(posed, (0.0, 0.8, -1.5)),
    "period: doubled": partial(multiplied, 2, ["period"]),
    "period: halved": partial(multiplied, 0.5, ["period"]),
}


# The kind of mistake, by how a corruption's name begins.
KINDS = {
    "inverted": "joint order",
    "legs:": "joint order",
    "scale: gyro": "base_ang_vel scale",
    "scale: joint": "joint_vel scale",
    "terms:": "term order",
    "reversed": "history order",
    "doubled": "action scale",
    "halved": "gains",
    "pose:": "default pose",
    "period:": "period",
}


class Tried(NamedTuple):
    caught: bool
    walk: dict | None  # the summary of one that was missed
    mistake: str = ""  # the kind that was named


def deciding_part(suite: Suite) -> Suite:
    searches = {name: each for name, each in suite.margins if each and each.needed}
    conditions = {name: each for name, each in suite.conditions.items() if each.required}
    return suite.model_copy(update={"conditions": conditions, "margins": Searches(**searches)})


def shortest(suite: Suite) -> Suite:
    """With no hunt, and each margin walked only at the level that it needs."""
    searches = {
        name: search.model_copy(update={"levels": (search.needed,)})
        for name, search in deciding_part(suite).margins
        if search
    }
    changes = {"margins": Searches(**searches), "hunt": Hunting(minutes=0)}
    return deciding_part(suite).model_copy(update=changes)


def try_case(suite: Suite, config: RunConfig, case: tuple[str, str]) -> Tried | None:
    """None if that changes nothing. With no `corruption`, the policy as it is."""
    right, corruption = load_walker(case[0]), case[1]
    try:
        wrong = CORRUPTIONS[corruption](right.description) if corruption else right.description
    except ValidationError:
        return Tried(True, None)
    if corruption and wrong == right.description:
        return None
    policy = right.described_as(wrong)
    examination = examine(Candidate("", policy, config), suite, Workers(1, quiet=True))
    if examination.failures:
        mistake = examination.first_tour.mistake
        return Tried(True, None, mistake.kind if mistake else "")
    summary = walk(Scenario(policy, config, Script.constant((0.5, 0, 0), 10))).summary
    return Tried(False, summary)


def main():
    options = parser(__doc__)
    options.add_argument("policies", nargs="*", default=WALKERS)
    options.add_argument("--seed", type=int, default=1000, help="the limits were set on lower ones")
    options.add_argument("--only", nargs="+", default=[""], help="cases whose names hold this text")
    options = options.parse_args()
    suite = shortest(read_suite(find_suite("default")))
    config = RunConfig(catch="none", sim={"seed": options.seed})
    names = [name for name in ("", *CORRUPTIONS) if any(text in name for text in options.only)]
    columns = "Mistake", "Refused", "Named rightly", "Endings of those that passed"
    table = Table("preflight", "corruptions", f"{len(options.policies)} policies", *columns)
    jobs = [(walker, name) for name in names for walker in options.policies]
    found = run_jobs(partial(try_case, suite, config), jobs, options.workers, "Cases")
    cases, named = [], 0
    for name in names:
        own = list(filter(None, islice(found, len(options.policies))))
        kind = next((kind for start, kind in KINDS.items() if name.startswith(start)), None)
        refused, right = sum(c.caught for c in own), sum(c.mistake == kind for c in own)
        passed = [case.walk for case in own if case.walk]
        table.row(name or "none", f"{refused} of {len(own)}", right, endings(passed))
        if name:
            cases, named = cases + own, named + right
        else:
            table.target("the policies pass as they are", not refused)
    caught, missed = sum(c.caught for c in cases), [c.walk for c in cases if c.walk]
    enough, share = caught >= TARGET * len(cases), f"{caught} of {len(cases)} were"
    table.target(f"{TARGET:.0%} are refused; {share}", enough)
    table.target("each that passes finishes its walk", finished(missed) == missed)
    table.target(f"{NAMING_TARGET:.0%} of those refused are named", named >= NAMING_TARGET * caught)
    conclude(options, table)


if __name__ == "__main__":
    main()
