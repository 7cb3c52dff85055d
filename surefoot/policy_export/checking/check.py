"""Holds each part of a policy's description to a rollout, and corrects what it can.

A correction counts only if the part then agrees. Later parts are read with it, so one mistake,
such as the joint order, makes one finding.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.joints import JOINT_NAMES
from surefoot.policy_export.checking import corrections, fitting
from surefoot.policy_export.checking.comparison import (
    MIN_SAMPLES,
    RELATIVE,
    Comparison,
    Series,
    correlation,
)
from surefoot.policy_export.checking.corrections import Correction, corrected, numbers
from surefoot.policy_export.checking.findings import Finding, Outcome, Place, Status
from surefoot.policy_export.checking.network import check_network
from surefoot.policy_export.checking.replay import Replay, unscaled
from surefoot.policy_export.checking.rollout import Rollout, unused_arrays
from surefoot.policy_export.joint_names import motor_indices
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.terms import known_terms

_UNEXPLAINED = (
    "No factor, offset, order, clip or lag explains it. Compare it with the trainer's code, and "
    "record with randomisation off."
)


def check_policy(policy: Policy, rollout: Rollout) -> Outcome:
    check = _Check(policy, rollout)
    check.period()
    check.observation()
    check.history_fill()
    check.findings.append(check_network(policy, check.replay))
    check.targets()
    check.gains()
    return Outcome(check.findings, check.replay.description, check.notes)


class _Check:
    """The findings so far, and a replay under the description as corrected so far."""

    def __init__(self, policy: Policy, rollout: Rollout) -> None:
        self.policy, self.replay = policy, Replay(rollout, policy.description)
        self.findings: list[Finding] = []
        self.notes = unused_arrays(rollout, policy)

    def _add(self, subject: str, status: Status, detail: str = "") -> None:
        self.findings.append(Finding(subject, status, detail))

    def _adopt(self, correction: Correction, place: Place | None = None) -> None:
        self.replay = corrected(self.replay, correction) or self.replay
        self.findings.append(Finding(correction.subject, Status.DIFFERS, correction.how, place))

    def period(self) -> None:
        theirs, ours = self.replay.rollout.period, self.replay.description.period
        if theirs is None:
            self._add("period", Status.UNRECORDED, "Record `period`.")
        elif abs(theirs - ours) <= RELATIVE * ours:
            self._add("period", Status.AGREES)
        else:
            how = f"The trainer's period is {theirs:.4g} s, not {ours:g} s."
            self._adopt(Correction("period", how, {"period": fitting.rounded(theirs, 0.0)}))

    def observation(self) -> None:
        if _differing(self.replay):
            _refuse_swapped_quaternion(self.replay)
            if self._normaliser_is_missing():
                return
            rearranged = corrections.layout(self.replay)
            if rearranged and _explains_more(corrected(self.replay, rearranged), self.replay):
                self._adopt(rearranged, _first_place(self.replay))
        self._joint_order()
        for index in range(len(self.replay.description.observations)):
            self._term(index)

    def _normaliser_is_missing(self) -> bool:
        """If instead the rollout was recorded behind the model's own normaliser, undoes that."""
        replay, differing = self.replay, _differing(self.replay)
        if normaliser := read_normaliser(self.policy):
            raw = replay.rollout.observation * normaliser.deviation + normaliser.mean
            undone = Replay(replay.rollout._replace(observation=raw), replay.description)
            if len(_differing(undone)) < len(differing) / 2:
                self.replay = undone
                self.notes.append("The observations were recorded after the model's normaliser.")
            return False
        testable = sum(not replay.lacks(i) for i in range(len(replay.description.observations)))
        if len(differing) < max(testable, 3) or not _looks_normalised(replay):
            return False
        how = (
            "Each recorded value is ours with a shift and a scale of its own, and the model holds "
            "no normaliser. Export it again, with its normaliser."
        )
        self.findings.append(Finding("normaliser", Status.DIFFERS, how, _first_place(replay)))
        return True

    def _joint_order(self) -> None:
        replay, description = self.replay, self.replay.description
        given = description.observation_joints or description.joints
        acting, observed = corrections.acting_order(replay), self._observed_order()
        if acting is None:  # the actions usually follow the observations
            acting = description.joints if description.observation_joints else observed or given
        observed = observed or description.observation_joints or acting
        if (acting, observed) == (description.joints, given):
            return
        options = list(corrections.joint_orders(description, acting, observed))
        trials = [(each, other) for each in options if (other := corrected(replay, each))]
        best = min(trials, key=lambda trial: _disagreements(trial[1]))[0] if trials else options[0]
        if replay.rollout.target is None:
            best = best._replace(how=f"{best.how} Record `target` to confirm that of the actions.")
        self._adopt(best, _first_place(replay))

    def _observed_order(self) -> tuple[str, ...] | None:
        """That of the first term of joints which agrees, or can be corrected."""
        for index, term in enumerate(self.replay.description.observations):
            is_of_joints = known_terms()[term.term].elements == JOINT_NAMES
            if is_of_joints and term.select is None and not self.replay.lacks(index):
                if self.replay.compare_term(index)[1].agrees:
                    return tuple(self.replay.elements(index))
                mending = _mending(self.replay, index)
                if mending and (mended := corrected(self.replay, mending)):
                    return tuple(mended.elements(index))
        return None

    def _term(self, index: int) -> None:
        replay, term = self.replay, self.replay.description.observations[index]
        if lacking := replay.lacks(index):
            self._add(term.term, Status.UNTESTED, f"Record `{'` and `'.join(lacking)}`.")
            return
        _, found = replay.compare_term(index)
        if found.agrees:
            self.findings.append(_agreement(term.term, found, _untested(replay, index, found)))
        else:
            unexplained = Correction(term.term, _UNEXPLAINED, {})
            self._adopt(_mending(self.replay, index) or unexplained, _term_place(replay, index))

    def history_fill(self) -> None:
        replay, description = self.replay, self.replay.description
        subject, starts = "history fill", replay.rollout.episode_step == 0
        zeros, repeats = [], []
        for index, term in enumerate(description.observations):
            if len(ages := np.array(description.ages(term))) > 1:
                recorded = replay.recorded(index)
                frames = recorded.reshape(*starts.shape, len(ages), -1)[starts]
                zeros.append(np.abs(frames[:, ages > 0]).max(axis=(1, 2), initial=0) < 1e-4)
                repeats.append(np.ptp(frames, axis=1).max(axis=1) < 1e-4)
        if not zeros or _differing(replay):
            return
        if not starts.any():
            self._add(subject, Status.UNRECORDED, "Record the start of an episode.")
            return
        shown = {"zeros": np.all(zeros, axis=0), "repeat": np.all(repeats, axis=0)}
        fills = [name for name, where in shown.items() if where.mean() > 0.5]
        if description.history_fill in fills:
            self._add(subject, Status.AGREES)
        elif fills:
            how = f"The trainer starts a history with `{fills[0]}`."
            self._adopt(Correction(subject, how, {"history_fill": fills[0]}))
        else:
            self._add(subject, Status.UNRECORDED, "The trainer does not clear it at a reset.")

    def targets(self) -> None:
        replay, subject = self.replay, "joint targets"
        if replay.rollout.target is None:
            self._add(subject, Status.UNRECORDED, "Record `target`, to test the action's scale.")
            return
        expected, found = replay.compare_targets()
        if found.agrees:
            still = [name for name, ok in zip(JOINT_NAMES, found.tested, strict=True) if not ok]
            self.findings.append(_agreement(subject, found, still))
            return
        options = corrections.target_corrections(replay, expected)
        mending = _working(replay, options, lambda other: _confirms(other.compare_targets()[1]))
        self._adopt(mending or Correction(subject, _UNEXPLAINED, {}), _target_place(replay))

    def gains(self) -> None:
        if not self.replay.rollout.gains:
            self._add("gains", Status.UNRECORDED, "Record `kp` and `kd`.")
        elif other := _other_gains(self.replay):
            ours = {name: numbers(getattr(self.replay.description, name)) for name in other}
            parts = [f"{name} is {numbers(other[name])}, not {ours[name]}" for name in other]
            self._adopt(Correction("gains", corrections.sentence(parts), dict(other)))
        else:
            lacking = {"kp", "kd"} - self.replay.rollout.gains.keys()
            self._add("gains", Status.AGREES, "".join(f"`{n}` was not recorded." for n in lacking))


def _working(
    replay: Replay, options: Iterable[Correction], agrees: Callable[[Replay], bool]
) -> Correction | None:
    trials = ((each, corrected(replay, each)) for each in options)
    return next((each for each, other in trials if other and agrees(other)), None)


def _mending(replay: Replay, index: int) -> Correction | None:
    is_clock = "period" in replay.description.observations[index].params  # zero while standing
    if not (is_clock or replay.recorded(index).any()):
        return corrections.silenced(replay, index)
    options = corrections.term_corrections(replay, index)
    return _working(replay, options, lambda other: _confirms(other.compare_term(index)[1]))


def _explains_more(new: Replay | None, old: Replay) -> bool:
    """Whether fewer terms differ, or else fewer of them that cannot be corrected."""

    def unexplained(replay: Replay) -> int:
        return sum(not _mending(replay, index) for index in _differing(replay))

    if new is None:
        return False
    return len(_differing(new)) < len(_differing(old)) or unexplained(new) < unexplained(old)


def _confirms(found: Comparison) -> bool:
    """Agreement shows nothing if the rollout tests no element: any scale fits a still term."""
    return found.agrees and bool(found.tested.any())


def _agreement(subject: str, found: Comparison, untested: Sequence[str]) -> Finding:
    if found.samples < MIN_SAMPLES:
        return Finding(subject, Status.UNTESTED, "The episodes are too short. Record longer ones.")
    if untested:
        advice = "with the noise off, and " * bool(found.noise) + "with varied commands"
        detail = f"Too little happens in {corrections.listed(untested)}. Record more, {advice}."
        return Finding(subject, Status.UNTESTED, detail)
    noise = f"Within the trainer's noise, {found.noise:.2g} RMS." if found.noise else ""
    return Finding(subject, Status.AGREES, noise)


def _untested(replay: Replay, index: int, found: Comparison) -> list[str]:
    """The elements in which a mistake would not have shown."""
    term, names = replay.description.observations[index], replay.elements(index)
    origin = known_terms()[term.term].origin
    if origin == "constant" or term.term == "first_tick" or not any(term.scale):
        return []
    tested = found.tested.reshape(-1, len(names)).max(axis=0)
    if origin == "commanded":  # two that are always equal could be swapped
        values = replay.term(unscaled(term)).values[..., : len(names)]
        equal = np.isclose(values[..., None], values[..., None, :]).all(axis=(0, 1))
        tested &= equal.sum(axis=0) == 1
    return [name for name, ok in zip(names, tested, strict=True) if not ok]


def _differing(replay: Replay) -> list[int]:
    return [
        index
        for index in range(len(replay.description.observations))
        if not replay.lacks(index) and not replay.compare_term(index)[1].agrees
    ]


def _disagreements(replay: Replay) -> int:
    targets = replay.rollout.target is not None and not replay.compare_targets()[1].agrees
    return len(_differing(replay)) + targets + len(_other_gains(replay))


def _place(expected: Series, recorded: Array, found: Comparison, names: Sequence[str]) -> Place:
    assert found.first is not None
    tick, robot, column = at = found.first
    return Place(tick, robot, names[column], float(recorded[at]), float(expected.values[at]))


def _term_place(replay: Replay, index: int) -> Place:
    expected, found = replay.compare_term(index)
    name, slots = replay.description.observations[index].term, replay.slots
    names = [
        f"observation[{each}], {name} {slots[each].element}"
        + f" of age {slots[each].age}" * bool(slots[each].age)
        for each in replay.columns(index)
    ]
    return _place(expected, replay.recorded(index), found, names)


def _target_place(replay: Replay) -> Place | None:
    if replay.rollout.target is None:
        return None
    expected, found = replay.compare_targets()
    names = [f"target of {name}" for name in JOINT_NAMES]
    return None if found.agrees else _place(expected, replay.rollout.target, found, names)


def _first_place(replay: Replay) -> Place | None:
    differing = _differing(replay)
    return _term_place(replay, differing[0]) if differing else _target_place(replay)


def _refuse_swapped_quaternion(replay: Replay) -> None:
    rollout, differing = replay.rollout, set(_differing(replay))
    given, other = sorted(("quat_wxyz", "quat_xyzw"), key=lambda name: name not in rollout.names)
    turned = np.roll(rollout.senses.quaternion, 1 if given == "quat_wxyz" else -1, axis=-1)
    swapped = rollout._replace(senses=rollout.senses._replace(quaternion=turned))
    for index in differing:  # base_quat is left out: there, the description may be what is wrong
        if replay.description.observations[index].term == "projected_gravity" and _confirms(
            Replay(swapped, replay.description).compare_term(index)[1]
        ):
            raise InputError(f"{given}: the trainer's gravity shows that it is {other}. Rename it.")


def _looks_normalised(replay: Replay) -> bool:
    """Whether the recorded values follow ours, and all have a deviation near 1."""
    alike, deviations = [], []
    for index in _differing(replay):
        expected = replay.compare_term(index)[0]
        recorded = replay.recorded(index)[expected.valid]
        alike.append(np.median(correlation(expected.values[expected.valid], recorded)))
        deviations.append(np.median(recorded.std(axis=0)))
    return bool(np.median(alike) > 0.5 and 0.2 < np.median(deviations) < 3)


def _other_gains(replay: Replay) -> dict[str, list[float]]:
    """The trainer's, where they differ. If it draws them for each robot, their means."""
    other, order = {}, motor_indices(replay.description.joints)
    for name, rows in replay.rollout.gains.items():
        rows, ours = np.unique(rows[:, order], axis=0), getattr(replay.description, name)
        mean, doubt = rows.mean(axis=0), 5 * rows.std(axis=0).mean() / np.sqrt(len(rows))
        if (np.abs(mean - ours) > RELATIVE * mean + doubt).any():
            other[name] = [fitting.rounded(each, doubt / 2) for each in mean]
    return other
