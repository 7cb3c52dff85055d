"""Senses to the network's input, for one robot or a batch."""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.joints import JOINT_NAMES, LEGS
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.joint_names import joint_name
from surefoot.policy_export.senses import Senses, neutral, standing_senses
from surefoot.policy_export.terms import (
    USER_TERMS_VARIABLE,
    Memory,
    Origin,
    Reader,
    known_terms,
)
from surefoot.settings import fold, suggestion

MAX_SIZE = 100_000  # values in one observation


class Element(NamedTuple):
    """What one value of the observation is."""

    term: int  # index into the description's `observations`
    element: str
    age: int  # ticks


class _TermReader(NamedTuple):
    read: Reader
    origin: Origin
    elements: tuple[str, ...]  # as `read` returns them
    selected: list[int]  # those that the network sees, in its order
    is_users: bool


class Observer:
    """Builds observations. The model's inputs follow one another, in the order of `inputs`.

    A tick is a few array operations whatever the layout: the terms fill one frame as the robot
    reports them, and a single gather then applies joint order, selection and history.
    """

    def __init__(self, description: PolicyDescription, batch: int | None = None) -> None:
        terms, shape = description.observations, () if batch is None else (batch,)
        sources = [_source(description, index) for index in range(len(terms))]
        starts = np.cumsum([0] + [len(source.elements) for source in sources])
        width = int(starts[-1])
        self.shape, self.origins = shape, [source.origin for source in sources]
        self.slots: list[Element] = []
        self.inputs: dict[str | None, int] = dict.fromkeys((term.input for term in terms), 0)
        gather: list[int] = []
        for index, age in _frame_order(description):
            source = sources[index]
            gather += [age * width + starts[index] + each for each in source.selected]
            self.slots += [Element(index, source.elements[each], age) for each in source.selected]
            self.inputs[terms[index].input] += len(source.selected)
            if len(gather) > MAX_SIZE:
                raise InputError(f"observations: past the limit of {MAX_SIZE} values.")
        self.size = len(gather)

        offset, scale, low, high = np.hstack(list(map(_transform, terms, sources)))
        steps = (np.subtract, offset, 0.0), (np.multiply, scale, 1.0)
        steps += (np.maximum, low, -np.inf), (np.minimum, high, np.inf)  # type: ignore[assignment]
        self._steps: list[tuple[np.ufunc, Array]] = [
            (operation, operand) for operation, operand, idle in steps if np.any(operand != idle)
        ]
        # A bare index array takes numpy's fastest path.
        self._gather = np.array(gather) if batch is None else (slice(None), np.array(gather))
        self._depth = 1 + max(slot.age for slot in self.slots)
        self._history = np.zeros((*shape, self._depth * width))  # newest frame first
        self._frame = self._history[..., :width]
        parts = np.split(self._frame, starts[1:-1], axis=-1)
        reads = [
            functools.partial(_row_by_row, source.read)
            if batch and source.is_users
            else source.read
            for source in sources
        ]
        self._readers = list(zip(reads, parts, strict=True))
        self._newer, self._older = self._history[..., :-width], self._history[..., width:]
        self._repeats = description.history_fill == "repeat"
        self._any_fresh = True
        self._memory = _memory(description, shape)
        self._channels = description.channels

    def reset(self, rows: NDArray[Any] | None = None) -> None:
        """Forgets history, clock and last action: of all rows, or of those indexed or masked."""
        where = ... if rows is None else rows
        self._history[where] = 0.0
        self._memory.action[where] = 0.0
        if self._memory.fresh.ndim:
            self._memory.time[where] = 0.0
        else:
            self._memory.time = 0.0
        self._memory.fresh[where] = self._any_fresh = True

    def set_clock(self, time: Any, rows: NDArray[Any] | None = None) -> None:
        """Moves the gait clocks to `time`, s: of the one robot, or of these rows of a batch."""
        if rows is None:
            self._memory.time = float(time)
        else:
            self._memory.time[rows] = time

    def remember(self, action: Array) -> None:
        """Keeps the clipped action for the next step's `last_action`."""
        self._memory.action[...] = action

    def step(self, senses: Senses) -> Array:
        """Advances one tick. Returns a new array, (size,) or (n, size)."""
        memory, frame = self._memory, self._frame
        memory.time = memory.time + memory.period
        if self._channels and senses.outside is None:
            senses = senses._replace(outside=neutral(self._channels, senses.height))
        if self._depth > 1:
            self._older[...] = self._newer
        for read, part in self._readers:
            part[...] = read(senses, memory)
        for operation, operand in self._steps:
            operation(frame, operand, out=frame)
        if self._any_fresh:
            if self._repeats:
                self._history[memory.fresh] = np.tile(frame[memory.fresh], self._depth)
            memory.fresh[...] = self._any_fresh = False
        return self._history[self._gather]


def _row_by_row(read: Reader, senses: Senses, memory: Memory) -> list[ArrayLike]:
    """A user's term was written for one robot, and on a batch it might give wrong values."""
    one, values = Memory(memory.period, memory.default_pose, ()), []
    for row in range(len(memory.action)):
        one.action, one.fresh = memory.action[row], memory.fresh[row, ...]
        one.time = float(memory.time[row])
        values.append(read(senses.row(row), one))
    return values


def _memory(description: PolicyDescription, shape: tuple[int, ...]) -> Memory:
    return Memory(description.period, description.in_motor_order(description.default_pose), shape)


def _frame_order(description: PolicyDescription) -> list[tuple[int, int]]:
    """(term, age) in the network's order. Frames interleave neighbours of the same history."""
    terms, order = description.observations, []
    for name in dict.fromkeys(term.input for term in terms):
        members = [index for index, term in enumerate(terms) if term.input == name]
        for ages, group in itertools.groupby(members, lambda i: description.ages(terms[i])):
            run = list(group)
            if description.history_layout == "frame_major":
                order += [(index, age) for age in ages for index in run]
            else:
                order += [(index, age) for index in run for age in ages]
    return order


def _source(description: PolicyDescription, index: int) -> _TermReader:
    term, kinds = description.observations[index], known_terms()
    where = f"observations[{index}] ({term.term})"
    if (kind := kinds.get(term.term)) is None:
        raise InputError(
            f"{where}: unknown term. {suggestion(term.term, kinds)} For a term of your own, set "
            f"{USER_TERMS_VARIABLE} to the Python file that registers it."
        )
    if unknown := [name for name in term.params if not kind.accepts(name)]:
        known = suggestion(unknown[0], kind.parameters()) if kind.parameters() else "Remove it."
        raise InputError(f"{where}: params.{unknown[0]}: unknown parameter. {known}")
    read = functools.partial(kind.read, **term.params) if term.params else kind.read
    memory = _memory(description, ())
    senses = standing_senses(memory.default_pose)
    senses = senses._replace(outside=neutral(description.channels, senses.height))
    try:
        value = np.asarray(read(senses, memory), float)
    except Exception as error:  # the term may be the user's own code
        raise InputError(f"{where}: fails with params {term.params}: {error}.") from error
    elements = kind.elements or tuple(map(str, range(value.size)))
    if value.shape != (len(elements),) or not np.isfinite(value).all():
        raise InputError(f"{where}: must give a row of {len(elements)} finite values, not {value}.")
    if elements == LEGS and term.select is None:
        raise InputError(f"{where}: state the order of the feet, as in select: [FL, FR, RL, RR].")
    joints = description.observation_joints or description.joints
    names = term.select or (joints if elements == JOINT_NAMES else elements)
    positions = {fold(element): position for position, element in enumerate(elements)}
    selected = [positions.get(fold(joint_name(name) or name), -1) for name in names]
    if -1 in selected or len(set(selected)) < len(selected):
        raise InputError(f"{where}: select: name each element once. {suggestion('', elements)}")
    for field, values in ("scale", term.scale), ("offset", term.offset):
        if len(values) not in (1, len(selected)):
            raise InputError(f"{where}: {field}: has {len(values)} values. Give {len(selected)}.")
    return _TermReader(read, kind.origin, elements, selected, kind.is_users)


def _transform(term: Term, source: _TermReader) -> Array:
    """Rows of offset, scale, and the bounds after scaling, for each value that is read."""
    rows = np.tile([[0.0], [1.0], [-np.inf], [np.inf]], len(source.elements))
    rows[0, source.selected], rows[1, source.selected] = term.offset, term.scale
    if term.clip is not None:
        rows[2:] = np.sort(np.outer(term.clip, 1.0 if term.scale_first else rows[1]), axis=0)
    return rows
