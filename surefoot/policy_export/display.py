"""A policy laid out for a person to check against the training code."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.description import Range, Term
from surefoot.policy_export.joint_names import JOINT_ORDERS, joint_name
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy


def render(policy: Policy) -> RenderableType:
    observations, joints = _observations(policy), _joints(policy)
    return Group(_table((), _summary(policy)), "", observations, "", joints)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(box=None, show_header=bool(header), pad_edge=False)
    listed = list(rows)
    for index in range(len(listed[0])):
        table.add_column(header[index] if header else "", overflow="fold")
    for row in listed:
        table.add_row(*map(Text, row))  # names come from users' files and are not markup
    return table


def _numbers(values: Sequence[float]) -> str:
    return " ".join(f"{value:g}" for value in (values if len(set(values)) > 1 else values[:1]))


def _range(pair: Range) -> str:
    return f"{pair[0]:g} to {pair[1]:g}"


def _summary(policy: Policy) -> Iterator[tuple[str, str]]:
    description, inference = policy.description, policy.inference
    yield "Period", f"{1000 * description.period:g} ms ({1 / description.period:.4g} Hz)"
    vx, vy, wz = map(_range, zip(description.command_low, description.command_high, strict=True))
    yield "Commands", f"vx {vx} m/s, vy {vy} m/s, wz {wz} rad/s"
    for label, tensors in ("Inputs", inference.inputs), ("Outputs", inference.outputs):
        yield label, ", ".join(f"{name} ({tensor.size})" for name, tensor in tensors.items())
    if inference.states:
        yield (
            "State",
            ", ".join(f"{state.output} feeds {state.input}" for state in inference.states),
        )
    yield "Normaliser", "none found" if read_normaliser(policy) is None else "in the model"
    if any(slot.age for slot in policy.observer.slots):
        layout = (description.history_layout or "term_major").replace("_", "-")
        start = "zeros" if description.history_fill == "zeros" else "the first frame repeated"
        yield "History", f"{layout}, starting as {start}; ages are in ticks, 0 is now"
    if grid := description.scan:
        (x0, y0), (x1, y1) = grid.points()[[0, -1]]
        span = f"x {x0:g} to {x1:g} m, y {y0:g} to {y1:g} m; {grid.fastest} changes fastest"
        yield "Height scan", f"z_base - z_ground at {len(grid.points())} points: {span}"
    for name, channel in description.outside.items():
        yield "Outside", f"{name} ({channel.size}); a simulator holds it at {channel.rest:g}"
    feet = description.action_type == "foot_position"
    action = "foot positions in the base frame, through IK" if feet else "joint angles"
    yield "Actions", f"{action}: offset + scale * output"
    for label, clip in ("Output", description.action_clip), ("Target", description.target_clip):
        if clip:
            yield f"{label} clip", ", ".join(map(_range, clip if len(set(clip)) > 1 else clip[:1]))
    if smoothing := description.action_filter:
        seen = "after" if smoothing.observed else "before"
        yield "Filter", f"b {list(smoothing.b)}, a {list(smoothing.a)}; last_action is {seen} it"
    names = {joints: name for name, joints in JOINT_ORDERS.items()}
    yield "Joint order", names.get(description.joints, "its own")
    if observed := description.observation_joints:
        yield "Observed order", names.get(observed, " ".join(observed))


def _observations(policy: Policy) -> Table:
    description, slots, rows = policy.description, policy.observer.slots, []
    for index, term in enumerate(description.observations):
        places = [place for place, slot in enumerate(slots) if slot.term == index]
        breaks = [end for end, start in itertools.pairwise(places) if start != end + 1]
        span = f"{places[0]}-{breaks[0]}, ..." if breaks else f"{places[0]}-{places[-1]}"
        ages = list(map(str, description.ages(term)))
        if len(ages) > 3 and term.ages is None:
            ages[1:-1] = ["..."]
        details = "; ".join(_details(term, description.joints))
        origin = policy.observer.origins[index]
        rows.append((span, term.term, origin, _numbers(term.scale), " ".join(ages), details))
    return _table(("Index", "Term", "Origin", "Scale", "Ages", "Details"), rows)


def _details(term: Term, joints: tuple[str, ...]) -> Iterator[str]:
    if term.input:
        yield f"to {term.input}"
    if term.select and tuple(map(joint_name, term.select)) != joints:
        yield " ".join(name.removesuffix("_joint") for name in term.select)
    yield from (f"{name} {value}" for name, value in term.params.items())
    if any(term.offset):
        yield f"less {_numbers(term.offset)}"
    if term.clip:
        yield f"clip {_range(term.clip)}" + (" once scaled" if term.scale_first else "")


def _joints(policy: Policy) -> Table:
    description = policy.description
    columns: dict[str, Sequence[float | str]] = {
        "Index": range(12),
        "Joint": description.joints,
        "Motor": [JOINT_NAMES.index(name) for name in description.joints],
        "Default": description.default_pose,
        "kp": description.kp,
        "kd": description.kd,
    }
    if description.action_type == "foot_position":
        legs = dict.fromkeys(name[:2] for name in description.joints)
        columns["Action"] = [f"{leg} foot {axis}" for leg in legs for axis in "xyz"]
    columns["Scale"] = description.action_scale
    columns["Offset"] = description.action_offset or ["default"] * 12
    rows = zip(*columns.values(), strict=True)
    text = ([cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row] for row in rows)
    return _table(list(columns), text)
