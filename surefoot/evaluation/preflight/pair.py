"""The policy and its catcher together. The result decides the catch, and not the verdict."""

from surefoot.deploy.bringup.finding import Finding
from surefoot.deploy.bringup.shove import judge_shove
from surefoot.deploy.config import NO_CATCH
from surefoot.deploy.script import Script
from surefoot.evaluation.preflight.candidate import Candidate, Walk
from surefoot.evaluation.preflight.suite import Condition, Suite
from surefoot.evaluation.preflight.verdicts import Check
from surefoot.evaluation.preflight.walking import simulate
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.summary import summarise

NAME = "catch"
SHOVES = 150.0, 250.0, 350.0  # N, each from one side and then from the other
_SECONDS = 7.0  # so that a catch is over before the second shove


def rehearse_shove(catcher: Policy, config: RunConfig) -> Finding:
    """The bring-up step on a virtual robot, before anyone shoves a real one."""
    shove = {"time": WALK_BEGINS + 3, "force": (0, SHOVES[0], 0)}
    sim = {"payload": config.sim.payload, "pushes": [shove]}
    settings = RunConfig().overridden(
        {"controller": "policy", "catch": config.catch, "sim": sim}, ""
    )
    return judge_shove(run_lockstep(catcher, settings, Script.constant((0, 0, 0), 8), wire=True))


def try_pair(candidate: Candidate, suite: Suite) -> Check:
    """It passes if nothing is caught on a quiet floor, and no shove ends worse for the catch."""
    catcher = candidate.config.catcher
    if catcher == NO_CATCH:
        return Check(NAME, True, "off", required=False)

    def outcome(walk: Walk, catch: str) -> tuple[bool, int]:
        walk = walk._replace(config=walk.config.model_copy(update={"catch": catch}))
        summary = summarise(simulate(candidate.policy, walk, whole=False))
        return not (summary["fell"] or summary["stop_reason"]), summary["catches"]

    _, needless = outcome(candidate.tours()[0], catcher)
    walks = [candidate.walk(NAME, Condition(push=force), _SECONDS) for force in SHOVES]
    paired = [outcome(walk, catcher) for walk in walks]
    alone = [
        outcome(walk, NO_CATCH)[0] if catches else stood
        for walk, (stood, catches) in zip(walks, paired, strict=True)
    ]
    held, held_alone = sum(stood for stood, _ in paired), sum(alone)
    detail = (
        f"stayed up in {held} of {len(walks)} walks with shoves of {SHOVES[0]:g} to {SHOVES[-1]:g} "
        f"N, and in {held_alone} alone; caught {needless} times on a quiet floor"
    )
    passed = not needless and held >= held_alone
    return Check(NAME, passed, detail + ("" if passed else ". It stays off"), required=False)
