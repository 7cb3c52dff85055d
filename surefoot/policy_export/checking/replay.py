"""What Surefoot computes from a rollout.

Each stage gets the trainer's own input: terms its states and actions, the network its
observations, and the targets its actions. So a mistake in one stage does not spread to the next.
"""

import functools

import numpy as np

from surefoot.arrays import Array
from surefoot.policy_export.action import ActionMap, RunningFilter
from surefoot.policy_export.checking.comparison import Comparison, Series, compare
from surefoot.policy_export.checking.rollout import SENSES, Rollout
from surefoot.policy_export.description import PolicyDescription, Term
from surefoot.policy_export.observation import Observer
from surefoot.policy_export.senses import random_senses
from surefoot.policy_export.terms import known_terms

_FORGOTTEN = 1e-4  # the share of its unknown start that a filter may still hold


class Replay:
    """A rollout, as one description reads it."""

    def __init__(self, rollout: Rollout, description: PolicyDescription) -> None:
        self.rollout, self.description = rollout, description
        self.slots = Observer(description).slots
        self._map = ActionMap(description)
        self.clip = self._map.clipped
        self.clipped = self.clip(rollout.action)
        self.filtered, self._settling = self._filtered()
        self.compare_term = functools.cache(self._compare_term)
        self.lacks = functools.cache(lambda index: self.lacking(description.observations[index]))

    def _filtered(self) -> tuple[Array, int]:
        """The actions after the filter, and the ticks that it needs to forget its start."""
        if (smoothing := self.description.action_filter) is None:
            return self.clipped, 0
        running, filtered = RunningFilter(smoothing, self._map.rest), np.zeros_like(self.clipped)
        for robot, tick in np.ndindex(self.rollout.elapsed.T.shape):
            if not self.rollout.elapsed[tick, robot]:
                running.reset()
            filtered[tick, robot] = running.step(self.clipped[tick, robot])
        slowest = np.abs(np.roots(smoothing.a)).max(initial=_FORGOTTEN)
        return filtered, len(smoothing.b) + int(np.log(_FORGOTTEN) / np.log(slowest))

    def columns(self, index: int) -> list[int]:
        """Where a term lies in the observation: frame after frame, each with all its elements."""
        return [column for column, slot in enumerate(self.slots) if slot.term == index]

    def recorded(self, index: int) -> Array:
        return self.rollout.observation[..., self.columns(index)]

    def elements(self, index: int) -> list[str]:
        return list(dict.fromkeys(slot.element for slot in self.slots if slot.term == index))

    def term(self, term: Term, lead: int = 0) -> Series:
        """`lead` is the number of periods that the clock shows on an episode's first tick."""
        rollout, description = self.rollout, self.description
        ticks, robots = rollout.elapsed.shape
        observer, everyone = Observer(self._only(term), robots), np.arange(robots)
        smoothing = description.action_filter
        after_filter = smoothing is not None and smoothing.observed and term.term == "last_action"
        values = np.zeros((ticks, robots, observer.size))
        times = (rollout.episode_step + lead - 1) * description.period
        for tick, fresh in enumerate(rollout.elapsed == 0):
            if fresh.any():
                observer.reset(fresh)
                observer.set_clock(times[tick], everyone)
            values[tick] = observer.step(rollout.senses_at(tick))
            observer.remember((self.filtered if after_filter else self.clipped)[tick])
        # No frame may come from an episode's first tick: legged_gym's is partly the old episode's.
        valid = rollout.elapsed > max(description.ages(term)) + self._settling * after_filter
        biased = known_terms()[term.term].origin in ("measured", "estimated")
        return Series(values, valid, np.resize(term.scale, observer.size), biased)

    def _compare_term(self, index: int) -> tuple[Series, Comparison]:
        term, recorded = self.description.observations[index], self.recorded(index)
        expected = self.term(term)
        found = compare(expected, recorded, self.rollout.elapsed)
        # A trainer's clock may start at zero or at one period. A walk can begin at any phase.
        if not found.agrees and "period" in term.params:
            ahead = self.term(term, lead=1)
            if (other := compare(ahead, recorded, self.rollout.elapsed)).agrees:
                return ahead, other
        return expected, found

    def lacking(self, term: Term) -> list[str]:
        """The arrays that a term reads and the rollout lacks, found by changing each in turn."""
        description = self._only(unscaled(term))
        pose = description.in_motor_order(description.default_pose)
        usual = random_senses(pose, np.random.default_rng(0), description.channels)
        usual, outside = usual._replace(contacts=np.ones(4)), dict(usual.outside or {})
        changed = {
            name: usual._replace(**{field: getattr(usual, field) - 0.9})
            for field, name in SENSES.items()
        } | {
            name: usual._replace(outside=outside | {name: outside[name] + 0.9}) for name in outside
        }
        seen = Observer(description).step(usual)
        return [
            name
            for name, senses in changed.items()
            if self.rollout.lacks(name) and (Observer(description).step(senses) != seen).any()
        ]

    def _only(self, term: Term) -> PolicyDescription:
        return self.description.model_copy(update={"observations": (term,)})

    def targets(self) -> Series:
        """In motor order. They count as biased, since a trainer may vary the default pose."""
        elapsed = self.rollout.elapsed
        # Targets are read after the step, when a reset may already have cleared them.
        goes_on = np.roll(elapsed, -1, axis=0) > 0
        values = self._map.targets(self.filtered.reshape(-1, 12)).reshape(self.filtered.shape)
        return Series(values, goes_on & (elapsed >= self._settling), biased=True)

    def compare_targets(self) -> tuple[Series, Comparison]:
        assert self.rollout.target is not None
        expected = self.targets()
        return expected, compare(expected, self.rollout.target, self.rollout.elapsed)


def unscaled(term: Term) -> Term:
    return term.model_copy(update={"scale": (1.0,), "offset": (0.0,), "clip": None})
