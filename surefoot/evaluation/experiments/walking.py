"""One trial of an experiment, from its plan to its score."""

from surefoot.evaluation.experiments.plan import PlannedTrial
from surefoot.evaluation.experiments.scoring import Score, score
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.records import GuardTick


class Walker:
    """A picklable function from a PlannedTrial to its Score."""

    def __init__(self, policies: dict[str, Policy]) -> None:
        self._files = {name: (each.model, each.description) for name, each in policies.items()}
        self._opened: dict[str, Policy] = {}

    def __call__(self, walk: PlannedTrial) -> Score:
        name, script = walk.cell.policy, walk.cell.script
        if name not in self._opened:
            self._opened[name] = Policy(*self._files[name])
        config = walk.cell.config.overridden({"sim": {"seed": walk.seed}}, "seeds")
        config = config if config.catch else config.without_catch()  # it would hide falls
        end = WALK_BEGINS + script.duration

        def finished(tick: GuardTick) -> bool:
            # Lying down is not scored. A stopped robot is watched to the end: it may yet fall.
            return tick.time > end and tick.slowing and not tick.stop_reason

        trial = run_lockstep(self._opened[name], config, script, until=finished)
        return score(trial, script, config.supervisor.time_constants.vx)
