"""What a check found, and that as text for a person and as JSON."""

import textwrap
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from surefoot.policy_export.checking.corrections import PER_JOINT
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.importers.user_file import FILE_NAME
from surefoot.policy_export.inference import is_export
from surefoot.policy_export.joint_names import JOINT_ORDERS

_WIDTH = 100


class Status(StrEnum):
    AGREES = "agrees"
    DIFFERS = "differs"
    UNTESTED = "untested"  # the rollout cannot show it, so the check does not pass
    UNRECORDED = "unrecorded"  # an optional part of a rollout


class Place(NamedTuple):
    """Where a difference first shows."""

    tick: int
    robot: int
    element: str
    trainer: float
    surefoot: float


class Finding(NamedTuple):
    subject: str  # a term's name, or another part of the description
    status: Status
    detail: str = ""
    place: Place | None = None


class Outcome(NamedTuple):
    findings: list[Finding]  # in the order of a tick: observation, network, targets
    corrected: PolicyDescription
    notes: list[str]

    @property
    def first(self) -> Finding | None:
        """The first part that differs."""
        return next((each for each in self.findings if each.status == Status.DIFFERS), None)

    @property
    def verdict(self) -> Status:
        found = {each.status for each in self.findings}
        return next((s for s in (Status.DIFFERS, Status.UNTESTED) if s in found), Status.AGREES)


def changes(given: PolicyDescription, corrected: PolicyDescription) -> dict[str, Any]:
    """The keys of a policy's YAML that turn the one into the other."""
    old, new = (each.model_dump(mode="json") for each in (given, corrected))
    keys = [key for key in new if new[key] != old[key]]
    if "joints" in keys:  # a trainer's files give some of these by name, and some by position
        keys += [key for key in PER_JOINT if new[key] and key not in keys]
    found = {key: new[key] for key in keys}
    orders = {order: name for name, order in JOINT_ORDERS.items()}
    for key, value in found.items():
        if key in PER_JOINT and value and value == value[:1] * 12:
            found[key] = value[0]
        elif key.endswith("joints") and value:
            found[key] = orders.get(tuple(value), value)
    if "observations" in found:
        found["observations"] = [_term(each, given) for each in corrected.observations]
    return found


def _term(term: Term, given: PolicyDescription) -> dict[str, Any] | str:
    """An option that returns to its default is written out, or a preset would fill it in again."""
    stated = [term, *(each for each in given.observations if each.term == term.term)]
    keys = {key for each in stated for key in each.model_dump(exclude_defaults=True)}
    fields = term.model_dump(mode="json", include=keys)
    for key in fields.keys() & {"scale", "offset"}:
        fields[key] = fields[key] if len(fields[key]) > 1 else fields[key][0]
    return fields if len(fields) > 1 else term.term


def as_json(outcome: Outcome, given: PolicyDescription) -> dict[str, Any]:
    findings = [
        each._asdict() | {"place": each.place and each.place._asdict()} for each in outcome.findings
    ]
    return {
        "verdict": outcome.verdict,
        "first": outcome.first and outcome.first.subject,
        "findings": findings,
        "changes": changes(given, outcome.corrected),
        "notes": outcome.notes,
    }


def as_text(outcome: Outcome, given: PolicyDescription, sources: list[Path]) -> str:
    """`sources` are the files that the policy was read from, the model first."""
    width = max(len(each.subject) for each in outcome.findings) + 2
    lines = [_row(each, width) for each in outcome.findings]
    lines += ["", *outcome.notes] * bool(outcome.notes)
    lines += ["", _verdict(outcome)]
    if fields := changes(given, outcome.corrected):
        where = f"the policy's own YAML, such as {FILE_NAME} in its folder"
        if len(sources) == 1 and is_export(sources[0]):
            where = "a YAML, and give that as the policy"
            fields = {"model": str(sources[0].absolute())} | fields
        text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=_WIDTH)
        if text.startswith("{"):  # it has only plain values
            text = yaml.safe_dump(fields, sort_keys=False)
        lines += [f"Write this in {where}. Then check again.", "", textwrap.indent(text, "    ")]
    return "\n".join(lines).rstrip()


def _row(finding: Finding, width: int) -> str:
    status = finding.status.upper() if finding.status == Status.DIFFERS else finding.status
    head, parts = f"{finding.subject:{width}}{status:12}", [finding.detail]
    if place := finding.place:
        parts.append(
            f"First at tick {place.tick} of robot {place.robot}, in {place.element}: the trainer "
            f"has {place.trainer:.4g}, and Surefoot {place.surefoot:.4g}."
        )
    indents: dict[str, Any] = {"initial_indent": head, "subsequent_indent": " " * len(head)}
    return textwrap.fill(" ".join(parts), _WIDTH, **indents) or head.rstrip()


def _verdict(outcome: Outcome) -> str:
    def those(status: Status) -> str:
        return ", ".join(each.subject for each in outcome.findings if each.status == status)

    if outcome.first:
        return f"DIFFERS from the trainer, first in: {outcome.first.subject}."
    if untested := those(Status.UNTESTED):
        return f"UNTESTED: nothing differs, but this rollout cannot test: {untested}."
    unrecorded = those(Status.UNRECORDED)
    return f"AGREES with the trainer.{f' Not recorded: {unrecorded}.' if unrecorded else ''}"
