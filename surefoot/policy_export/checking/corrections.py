"""Changes to a description that may make it agree with a rollout. The check tries each."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.policy_export.checking import fitting
from surefoot.policy_export.checking.comparison import MIN_SAMPLES, Series, correlation
from surefoot.policy_export.checking.fitting import Line
from surefoot.policy_export.checking.replay import Replay, unscaled
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.joint_names import JOINT_ORDERS, motor_indices
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.terms import VELOCITY_POINTS, known_terms

PER_JOINT = (
    "default_pose",
    "kp",
    "kd",
    "action_scale",
    "action_offset",
    "action_clip",
    "target_clip",
)
MAX_LAG = 3  # ticks
_MAX_MATCHED = 2000  # values in an observation; matching them takes the cube of that
# Terms that trainers call by the same name.
_LOOKALIKES = [
    {"joint_pos", "joint_pos_rel"},
    {"base_ang_vel", "world_ang_vel"},
    {"base_lin_vel", "world_lin_vel"},
    {"projected_gravity", "base_euler"},
]


class Correction(NamedTuple):
    subject: str  # what was misdescribed: a term's name, or such as "joint order"
    how: str  # a sentence
    fields: dict[str, Any]  # of a `PolicyDescription`


def corrected(replay: Replay, correction: Correction) -> Replay | None:
    """None if that would be no valid description."""
    with suppress(ValidationError, InputError):
        other = Replay(replay.rollout, replay.description.changed(**correction.fields))
        return other if len(other.slots) == len(replay.slots) else None
    return None


def layout(replay: Replay) -> Correction | None:
    """Another order of terms or frames, from the value that each recorded one is most like."""
    description, slots = replay.description, replay.slots
    series = [replay.term(unscaled(term)) for term in description.observations]
    valid = np.logical_and.reduce([each.valid for each in series])
    if len(slots) > _MAX_MATCHED or valid.sum() < MIN_SAMPLES:
        return None
    expected = np.zeros((valid.sum(), len(slots)))
    for index, each in enumerate(series):
        expected[:, replay.columns(index)] = each.values[valid]
    alike = fitting.likeness(replay.rollout.observation[valid], expected)
    matched = fitting.best_match(alike)
    weights = np.minimum(alike[np.arange(len(slots)), matched], 1.0)
    terms, ages = np.array([(slots[each].term, slots[each].age) for each in matched]).T

    def score(option: tuple[Correction, list[int]]) -> float:
        """The values that it puts in their term and frame, whatever the order of the joints."""
        correction, order = option
        placed = Observer(description.model_copy(update=correction.fields)).slots
        right = terms == [order[slot.term] for slot in placed]
        right = right * (1 + (ages == [slot.age for slot in placed]))
        return float(weights @ right) - bool(correction.fields)  # a change must gain something

    best, _ = max(_layouts(description, terms), key=score)
    return best if best.fields else None


def _layouts(
    description: PolicyDescription, found: Array
) -> Iterator[tuple[Correction, list[int]]]:
    """`found` is the term of each recorded value. Each layout comes with its order of the terms."""
    terms, given = description.observations, description.history_layout
    frames = max(len(description.ages(term)) for term in terms)
    other = "term_major" if given == "frame_major" else "frame_major"
    usual = list(range(len(terms)))
    for kind in (given, other)[:frames]:
        places = np.arange(len(found)) % (len(found) // (frames if kind == "frame_major" else 1))
        order = sorted(usual, key=lambda index: float(np.median(places[found == index])))
        for arranged in [usual, order][: 1 + (order != usual)]:
            for backwards in (False, True)[:frames]:
                yield _layout(description, kind, arranged, backwards), arranged


def _layout(
    description: PolicyDescription, kind: str | None, order: list[int], backwards: bool
) -> Correction:
    terms, said = [description.observations[index] for index in order], {}
    fields: dict[str, Any] = {}
    if order != sorted(order):
        said["term order"] = f"terms are in the order {', '.join(term.term for term in terms)}"
    if kind != description.history_layout:
        said["history layout"], fields["history_layout"] = f"history is {kind}", kind
    if backwards:
        ages = max(map(description.ages, terms), key=len)
        first = "newest_first" if ages[0] > ages[-1] else "oldest_first"
        said["history order"] = f"history is {first}"
        terms = [_with(term, ages=term.ages and term.ages[::-1]) for term in terms]
        if any(term.history > 1 for term in terms):
            fields["history_order"] = first
    if tuple(terms) != description.observations:
        fields["observations"] = tuple(terms)
    return Correction(next(iter(said), ""), sentence(list(said.values())), fields)


def acting_order(replay: Replay) -> tuple[str, ...] | None:
    """The joint that each action moves, where the targets show it."""
    description, target = replay.description, replay.rollout.target
    valid = replay.targets().valid
    if target is None or description.action_type != "joint_offset" or valid.sum() < MIN_SAMPLES:
        return None
    moved = target[valid][:, motor_indices(description.joints)]
    order = fitting.other_order(replay.filtered[valid], moved)
    return tuple(description.joints[each] for each in order or range(12))


def joint_orders(
    description: PolicyDescription, acting: tuple[str, ...], observed: tuple[str, ...]
) -> Iterator[Correction]:
    """The lists of values for each joint may have been right by name, or right by position."""
    said = [f"actions are in the order {_order_name(acting)}"]
    if observed != acting:
        said.append(f"observations are in the order {_order_name(observed)}")
    fields = {"joints": acting, "observation_joints": None if observed == acting else observed}
    by_name = {
        name: [values[description.joints.index(joint)] for joint in acting]
        for name in PER_JOINT
        if (values := getattr(description, name))
    }
    for lists in by_name, {}:
        yield Correction("joint order", sentence(said), fields | lists)


def _order_name(joints: tuple[str, ...]) -> str:
    names = {order: name for name, order in JOINT_ORDERS.items()}
    return names.get(joints, listed(joints))


def term_corrections(replay: Replay, index: int) -> Iterator[Correction]:
    """The simplest first."""
    term = replay.description.observations[index]
    variants = [each for each in _variants(replay, index) if _fits_in(replay, index, each)]
    for variant in variants:
        yield _term_correction(replay, index, variant)
    nearest = max([term, *variants], key=lambda each: _nearness(replay, index, each))
    for base in [term, nearest][: 1 + (nearest != term)]:
        for fitted in _fitted(replay, index, base):
            yield from _wider_causes(replay, term, fitted)
            yield _term_correction(replay, index, fitted)


def silenced(replay: Replay, index: int) -> Correction:
    """For a term that the trainer holds at zero."""
    term = replay.description.observations[index]
    return _term_correction(replay, index, _with(term, scale=(0.0,)))


def _fits_in(replay: Replay, index: int, term: Term) -> bool:
    """Whether `term` can take that place, and the rollout holds what it reads."""
    return bool(corrected(replay, _term_correction(replay, index, term))) and not replay.lacking(
        term
    )


def _variants(replay: Replay, index: int) -> Iterator[Term]:
    """The term with another meaning, parameter or age."""
    term = replay.description.observations[index]
    for name in sorted(next((each for each in _LOOKALIKES if term.term in each), {term.term})):
        if name != term.term:
            yield _with(term, term=name)
    kind = known_terms()[term.term]
    options: dict[str, Sequence[Any]] = {"at": list(VELOCITY_POINTS), "positive_w": [False, True]}
    for name in options.keys() & kind.parameters():
        yield from (_with(term, params=term.params | {name: each}) for each in options[name])
    if "period" in term.params and not kind.is_users:
        yield from _clocks(replay, index)
    elif kind.origin != "constant":
        ages = np.array(replay.description.ages(term))
        for lag in range(-min(ages.min(), MAX_LAG), MAX_LAG + 1):
            if lag:
                yield _with(term, ages=tuple((ages + lag).tolist()), history=1)


def _clocks(replay: Replay, index: int) -> Iterator[Term]:
    rollout, term = replay.rollout, replay.description.observations[index]
    frame, params = _youngest(replay, index, term, replay.recorded(index)), dict(term.params)
    running = np.abs(frame).max(axis=-1) > 0
    if term.term == "gait_phase":
        speeds, later = np.linalg.norm(rollout.senses.command, axis=-1), rollout.elapsed > 0
        low, high = speeds[later & ~running].max(initial=0), speeds[later & running].min(initial=10)
        if not running[later].all() or high < params.get("stand_below", 0):
            least = fitting.rounded((low + high) / 2, 0.49 * abs(high - low))
            params["stand_below"] = 0.0 if running[later].all() else least
    # Three successive values of a sine obey y[t - 1] + y[t + 1] = 2 cos(step) y[t].
    whole = running[2:] & running[1:-1] & running[:-2] & (rollout.elapsed[2:] > 2)
    middle, sides = frame[1:-1][whole], (frame[2:] + frame[:-2])[whole]
    if abs(cosine := np.sum(middle * sides) / (2 * np.sum(middle**2) + 1e-12)) < 1:
        period = math.tau * replay.description.period / math.acos(cosine)
        params["period"] = fitting.rounded(period, 1e-4 * period)
    yield _with(term, params=params)


def _youngest(replay: Replay, index: int, term: Term, values: Array) -> Array:
    """A term's newest frame."""
    ages = replay.description.ages(term)
    return values.reshape(*values.shape[:-1], len(ages), -1)[..., int(np.argmin(ages)), :]


def _samples(replay: Replay, index: int, term: Term) -> tuple[Array, Array]:
    """The term's value before its offset and scale, and what was recorded: (n, elements) each."""
    raw = replay.term(unscaled(term))
    x, y = (_youngest(replay, index, term, each) for each in (raw.values, replay.recorded(index)))
    return x[raw.valid], y[raw.valid]


def _nearness(replay: Replay, index: int, term: Term) -> float:
    return float(np.abs(correlation(*_samples(replay, index, term))).sum())


def _fitted(replay: Replay, index: int, term: Term) -> Iterator[Term]:
    x, y = _samples(replay, index, term)
    if len(x) < MIN_SAMPLES:
        return
    options, seen = [(term, x)], [term]
    if x.shape[1] <= _MAX_MATCHED and (order := fitting.other_order(y, x)):
        names = replay.elements(index)
        options.insert(0, (_with(term, select=tuple(names[each] for each in order)), x[:, order]))
    clips: list[dict[str, Any]] = [{}, {"clip": None}]
    if bounds := fitting.saturation(y):
        clips.append({"clip": bounds, "scale_first": True})
    for base, values in options:
        for line in fitting.lines(values, y, Line(term.scale, term.offset)):
            for clip in clips:
                if (fitted := _with(base, **line._asdict(), **clip)) not in seen:
                    seen.append(fitted)
                    yield fitted


def _wider_causes(replay: Replay, term: Term, fitted: Term) -> Iterator[Correction]:
    """Where the same effect comes from a key that the joint targets also depend on."""
    description = replay.description
    if term.term == "joint_pos_rel" and _with(fitted, offset=term.offset) == term:
        names = replay.elements(description.observations.index(term))
        shifts = np.resize(fitted.offset, len(names)) - term.offset
        pose = dict(zip(description.joints, description.default_pose, strict=True))
        for name, shift in zip(names, shifts, strict=True):
            pose[name] = fitting.rounded(pose[name] + shift, 1e-6)
        how = sentence([_change("default pose", description.default_pose, [*pose.values()])])
        yield Correction("default pose", how, {"default_pose": pose})
    unclipped = _with(fitted, clip=term.clip, scale_first=term.scale_first)
    if term.term == "last_action" and unclipped == term:
        bounds = fitted.clip and sorted(np.divide(fitted.clip, term.scale[0] or 1).tolist())
        how = sentence([f"actions are {_clipped(bounds)}"])
        yield Correction("action clip", how, {"action_clip": bounds})


def _term_correction(replay: Replay, index: int, new: Term) -> Correction:
    description, said = replay.description, []
    terms, old = list(description.observations), description.observations[index]
    terms[index], fields = new, dict[str, Any]()
    if new.term != old.term:
        said.append(f"term is {new.term}")
    said += [f"`{k}` is {value}" for k, value in new.params.items() if value != old.params.get(k)]
    if lag := min(description.ages(new)) - min(description.ages(old)):
        fields["history_fill"] = description.history_fill or "repeat"
        said.append(f"values are {_ticks(abs(lag))} {'older' if lag > 0 else 'newer'}")
    if new.select != old.select:
        said.append(f"elements are in the order {listed(new.select or ())}")
    for name in "scale", "offset":
        if getattr(new, name) != getattr(old, name):
            said.append(_change(name, getattr(old, name), getattr(new, name)))
    if new.clip != old.clip:
        said.append(f"values are {_clipped(new.clip)}")
    how = sentence(said)
    if lag > 0:
        how += " Change nothing if it simulates a delay, or the state was recorded after the step."
    return Correction(old.term, how, fields | {"observations": terms})


def target_corrections(replay: Replay, expected: Series) -> Iterator[Correction]:
    """Of the way from actions to joint targets."""
    description, target = replay.description, replay.rollout.target
    if target is None or description.action_type != "joint_offset":
        return
    target = target[..., motor_indices(description.joints)]
    y, offset = target[expected.valid], description.action_offset or description.default_pose
    if description.target_clip:
        yield Correction(
            "target clip", sentence(["targets are not clipped"]), {"target_clip": None}
        )
    free = replay.filtered[expected.valid] * description.action_scale + offset
    if bounds := _joint_bounds(free, y):
        yield Correction("target clip", sentence(["targets are clipped"]), {"target_clip": bounds})
    # The action is the fit's y, so that its offset is in radians.
    given = Line(tuple(1 / (each or 1.0) for each in description.action_scale), offset)
    yield from _filters(replay, (target - offset) * given.scale, expected)
    for line in fitting.lines(y, replay.filtered[expected.valid], given):
        if line == given or not all(line.scale):
            continue
        scale = [fitting.rounded(1 / each, 1e-4 / abs(each)) for each in np.resize(line.scale, 12)]
        new, said = np.resize(line.offset, 12).tolist(), {}
        fields: dict[str, Any] = {}
        if not np.allclose(scale, description.action_scale, rtol=1e-3):
            fields["action_scale"] = scale
            said["action scale"] = _change("action scale", description.action_scale, scale)
        if line.offset != offset:
            observed = any(term.term == "joint_pos_rel" for term in description.observations)
            name = "action offset" if observed or description.action_offset else "default pose"
            fields[name.replace(" ", "_")], said[name] = new, _change(name, offset, new)
        yield Correction(next(iter(said), ""), sentence(list(said.values())), fields)


def _joint_bounds(free: Array, recorded: Array) -> list[tuple[float, float]] | None:
    """Each joint's recorded range, on the sides where unclipped targets go beyond it."""
    low, high = recorded.min(axis=0), recorded.max(axis=0)
    below, above = free.min(axis=0) < low - 0.01, free.max(axis=0) > high + 0.01
    bounds = np.array([np.where(below, low, -100), np.where(above, high, 100)]).T.round(4)
    return list(map(tuple, bounds.tolist())) if (below | above).any() else None


def _filters(replay: Replay, applied: Array, expected: Series) -> Iterator[Correction]:
    """`applied` is the action that each recorded target stands for."""
    subject, rows = "action filter", expected.valid[1:] & (replay.rollout.elapsed[1:] > 0)
    if replay.description.action_filter:
        yield Correction(subject, sentence(["actions are not filtered"]), {"action_filter": None})
    wanted, made = ((each[1:] - applied[:-1])[rows] for each in (replay.clipped, applied))
    share = fitting.rounded(np.sum(wanted * made) / (np.sum(wanted**2) + 1e-12), 1e-4)
    if 0 < share < 1:
        how = sentence([f"targets move {share:g} of the way to each new action"])
        yield Correction(subject, how, {"action_filter": share})
    how = sentence(["targets are 1 tick late"]) + " Change nothing if it simulates a delay."
    yield Correction(subject, how, {"action_filter": {"b": [0, 1]}})


def _with(term: Term, /, **fields: Any) -> Term:
    return term.model_copy(update=fields)


def sentence(parts: list[str]) -> str:
    return f"The trainer's {', and its '.join(parts)}."


def _change(name: str, old: Sequence[float], new: Sequence[float]) -> str:
    """Such as "scale is 0.25, not 1"."""
    text = f"{name} is {numbers(new)}, not {numbers(old)}"
    flipped = np.allclose(np.abs(new), np.abs(old))
    return f"{text}: a sign differs" if flipped else text


def numbers(values: Sequence[float]) -> str:
    shown = [f"{value:.4g}" for value in values]
    return shown[0] if len(set(shown)) == 1 else f"[{listed(shown)}]"


def listed(names: Sequence[str]) -> str:
    return ", ".join(name.removesuffix("_joint") for name in names[:12]) + ", ..." * (
        len(names) > 12
    )


def _clipped(bounds: Sequence[float] | None) -> str:
    return f"clipped to [{bounds[0]:g}, {bounds[1]:g}]" if bounds else "not clipped"


def _ticks(count: int) -> str:
    return f"{count} tick{'s' * (count != 1)}"
