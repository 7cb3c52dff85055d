"""One trial of an experiment, from its plan to its score."""

from surefoot.deploy.mission import Mission
from surefoot.deploy.policy_loop import facts_of
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.experiments.plan import Walk
from surefoot.sim2real.experiments.scoring import Score, score
from surefoot.sim2real.lockstep import Lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, describe_run
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.trial import MemorySink


class Walker:
    """A picklable function from a Walk to its Score."""

    def __init__(self, policies: dict[str, Policy]) -> None:
        self._files = {name: (each.model, each.description) for name, each in policies.items()}
        self._opened: dict[str, Policy] = {}

    def __call__(self, walk: Walk) -> Score:
        name, script = walk.cell.policy, walk.cell.script
        if name not in self._opened:
            self._opened[name] = Policy(*self._files[name])
        policy = self._opened[name]
        config = walk.cell.config.overridden({"sim": {"seed": walk.seed}}, "seeds")
        mission = Mission(facts_of(policy), config, script, faults=config.faults)
        sink = MemorySink(describe_run(config, mission, config.sim.backend.value, True, name))
        end = WALK_BEGINS + script.duration
        with VirtualGo2(config.virtual_robot()) as robot:
            run = Lockstep(policy, mission, robot, wire=False, true_velocity=config.true_velocity)
            for now in run.steps(sink):
                # Lying down is not scored. A stopped robot is watched to the end: it may yet fall.
                guard = run.bus.guard.latest()[1] if now > end else None
                if guard is not None and guard.slowing and not guard.stop_reason:
                    break
        return score(sink.trial(), script, config.supervisor.time_constants.vx)
