"""The scores of a finished experiment, and the flat tables made from them."""

import itertools
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.experiments.metrics import METRICS, Score
from surefoot.evaluation.experiments.plan import Plan, PlannedTrial
from surefoot.report.pages.blocks import Record
from surefoot.supervisor.config import Controller
from surefoot.trials.endings import Ending
from surefoot.trials.statistics import compare, mean_and_deviation, rate_interval

HARM_METRICS = "vx_rmse", "vy_rmse", "wz_rmse", "roll_rmse", "pitch_rmse"
HARM_RATIO, HARM_MARGIN = 1.1, 0.005


def harms(value: float, bare: float) -> bool:
    """Whether a supervisor's figure for one of HARM_METRICS is too far above the bare policy's."""
    return bool(value > max(HARM_RATIO * bare, bare + HARM_MARGIN))


class Results:
    """A score for each seed of each of a plan's cells."""

    def __init__(self, plan: Plan, scores: dict[str, Score]) -> None:
        self.plan, self.experiment = plan, plan.experiment
        self.policies = list(plan.policies)
        self.conditions = list(dict.fromkeys(cell.condition for cell in plan.cells))
        self.variants = list(plan.experiment.variants)
        self._scores = {
            cell[:3]: [scores[PlannedTrial(cell, seed).key] for seed in plan.seeds]
            for cell in plan.cells
        }

    def sample(self, policy: str, condition: str, variant: str, metric: str) -> Array:
        """A value for each seed, NaN where there was nothing to measure."""
        scores = self._scores[policy, condition, variant]
        return np.array([score[metric] for score in scores], dtype=float)

    @cached_property
    def tables(self) -> dict[str, list[Record]]:
        return {
            "trials": list(self._trials()),
            "summary": list(self._summary()),
            "comparisons": list(self._comparisons()),
            "overall": list(self._overall()),
            "harm": list(self._harm()),
        }

    def _trials(self) -> Iterator[Record]:
        for cell, scores in self._scores.items():
            for seed, score in zip(self.plan.seeds, scores, strict=True):
                yield {**_named(*cell), "seed": seed, **score}

    def _summary(self) -> Iterator[Record]:
        for cell, scores in self._scores.items():
            successes = sum(score["success"] for score in scores)
            endings = Counter(score["ending"] for score in scores)
            record = {
                **_named(*cell),
                "trials": len(scores),
                "falls": endings[Ending.FELL],
                "distance": sum(score["distance"] or 0.0 for score in scores),
                "stops": sum(score["stop_reason"] is not None for score in scores),
                **{each.value: endings[each] for each in Ending},
                "success_rate": successes / len(scores),
            }
            record["success_low"], record["success_high"] = rate_interval(successes, len(scores))
            for metric in (*METRICS, "vx_bias", "estimate_vx_bias"):
                sample = self.sample(*cell, metric)
                record[metric], record[f"{metric}_sd"] = mean_and_deviation(sample)
            yield record

    def _comparisons(self) -> Iterator[Record]:
        for policy, condition, (variant, baseline), metric in itertools.product(
            self.policies, self.conditions, self.experiment.pairs, self.experiment.metrics
        ):
            samples = [self.sample(policy, condition, each, metric) for each in (variant, baseline)]
            names = _named(policy, condition, variant) | {"baseline": baseline, "metric": metric}
            yield names | compare(*samples)._asdict()

    def _overall(self) -> Iterator[Record]:
        """Over the conditions, the ratios of a variant's mean to its baseline's."""
        groups = {policy: [policy] for policy in self.policies}
        if len(groups) > 1:
            groups["all policies"] = self.policies
        for (group, policies), (variant, baseline), metric in itertools.product(
            groups.items(), self.experiment.pairs, self.experiment.metrics
        ):
            places = list(itertools.product(policies, self.conditions))
            means = [
                [mean_and_deviation(self.sample(*place, each, metric))[0] for place in places]
                for each in (variant, baseline)
            ]
            with np.errstate(all="ignore"):  # a baseline at zero has no ratio
                ratios = np.divide(means[0], means[1])
                worst = int(np.argmax(ratios))
                yield {
                    "policy": group,
                    "variant": variant,
                    "baseline": baseline,
                    "metric": metric,
                    "geometric_mean_ratio": float(np.exp(np.log(ratios).mean())),
                    "mean_ratio": float(ratios.mean()),
                    "worst_ratio": float(ratios[worst]),
                    "worst_condition": ", ".join(places[worst][len(policies) == 1 :]),
                    "falls": self._falls(places, variant),
                    "baseline_falls": self._falls(places, baseline),
                }

    def _harm(self) -> Iterator[Record]:
        """Each supervisor beside the bare policy, on the seeds on which that succeeded."""
        controllers = {cell[:3]: cell.config.controller for cell in self.plan.cells}
        for policy, condition, (variant, baseline) in itertools.product(
            self.policies, self.conditions, self.experiment.pairs
        ):
            walks = self.sample(policy, condition, baseline, "success") == 1
            if controllers[policy, condition, baseline] != Controller.POLICY or not walks.any():
                continue
            for metric in HARM_METRICS:
                value, bare = (
                    float(self.sample(policy, condition, each, metric)[walks].mean())
                    for each in (variant, baseline)
                )
                yield _named(policy, condition, variant) | {
                    "metric": metric,
                    "pairs": int(walks.sum()),
                    "mean": value,
                    "bare_mean": bare,
                    "harms": harms(value, bare),
                }

    def _falls(self, places: list[tuple[str, str]], variant: str) -> int:
        return int(sum(self.sample(*place, variant, "fell").sum() for place in places))


def _named(policy: str, condition: str, variant: str) -> Record:
    return {"policy": policy, "condition": condition, "variant": variant}
