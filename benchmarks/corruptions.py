"""Misdescribe sound policies in the usual ways, and report whether the default suite notices.

    python -m benchmarks.corruptions [POLICY...] [--seed N] [--only TEXT...] [--workers N]

The hunt, what is only reported and the real-time run are left out: they could only fail more cases.
A case that passes is walked for 10 s at 0.5 m/s, to see whether the robot falls. For one that is
caught, the slip that pre-flight names should be of the kind that was made.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import ValidationError

from benchmarks.walkers import load_walker
from surefoot.deploy.script import Script
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.suite import Hunting, Searches, Suite, find_suite, read_suite
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import PolicyDescription
from surefoot.policy_export.joint_names import motor_indices
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import summarise
from surefoot.workers import Workers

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


# The kind of slip, by how a corruption's name begins.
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


class Case(NamedTuple):
    caught: bool
    harmful: bool  # it was missed, and then fell or was stopped
    slip: str  # the kind that was named
    detail: str


def deciding_part(suite: Suite) -> Suite:
    searches = {
        name: search.model_copy(update={"levels": (search.needed,)})
        for name, search in suite.margins
        if search and search.needed
    }
    conditions = {name: each for name, each in suite.conditions.items() if each.required}
    return suite.model_copy(update={"conditions": conditions, "margins": Searches(**searches)})


def try_case(walker: str, corruption: str, suite: Suite, config: RunConfig) -> Case | None:
    """None if that changes nothing. With no `corruption`, the policy as it is."""
    right = load_walker(walker)
    try:
        wrong = CORRUPTIONS[corruption](right.description) if corruption else right.description
    except ValidationError as error:
        return Case(True, False, "", f"refused on loading: {error.errors()[0]['msg']}")
    if corruption and wrong == right.description:
        return None
    policy = right.described_as(wrong)
    examination = examine(Candidate("", policy, config), suite, Workers(1, quiet=True))
    if failures := examination.failures:
        slip = examination.first_tour.mistake
        detail = f"{failures[0].name}; {slip.remedy if slip else failures[0].detail}"
        return Case(True, False, slip.kind if slip else "", detail)
    summary = summarise(run_lockstep(policy, config, Script.constant((0.5, 0, 0), 10)))
    return Case(False, bool(summary["fell"] or summary["stop_reason"]), "", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=WALKERS)
    parser.add_argument("--seed", type=int, default=1000, help="the limits were set on lower ones")
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose names hold this text")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    suite = deciding_part(read_suite(find_suite("default")))
    suite = suite.model_copy(update={"hunt": Hunting(minutes=0)})
    config = RunConfig(catch="none").overridden({"sim": {"seed": arguments.seed}}, "--seed")
    names = [name for name in ("", *CORRUPTIONS) if any(text in name for text in arguments.only)]
    pairs = [(walker, name) for walker in arguments.policies for name in names]
    jobs = [partial(try_case, *pair, suite, config) for pair in pairs]
    cases, sound, named = [], True, 0
    with Workers(arguments.workers, quiet=True) as workers:
        for (walker, name), case in zip(pairs, workers.in_order(jobs, ""), strict=True):
            if case and not name:
                sound &= not case.caught
                print(f"{walker}, as it is: {case.detail or 'passes'}", flush=True)
            elif case:
                cases.append(case)
                outcome = "caught" if case.caught else "FALLS" if case.harmful else "MISSED"
                right = any(name.startswith(k) and case.slip == v for k, v in KINDS.items())
                named += right
                print(
                    f"{walker:21}{name:26}{outcome:8}{'named' * right:7}{case.detail}", flush=True
                )
    caught = sum(case.caught for case in cases)
    harmful = sum(case.harmful for case in cases)
    print(f"Caught {caught} of {len(cases)}; the target is {TARGET:.0%}.")
    print(f"Missed {harmful} that fall or are stopped; the target is none.")
    print(f"Named the right slip for {named} of {caught}; the target is {NAMING_TARGET:.0%}.")
    enough = caught >= TARGET * len(cases) and named >= NAMING_TARGET * caught
    return int(harmful or not (sound and enough))


if __name__ == "__main__":
    sys.exit(main())
