"""Walks in harder worlds: conditions, margins, the e-stop drill, and shoves with the catcher."""

from dataclasses import replace

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.bringup.shove import judge_shove
from surefoot.deploy.bringup.steps import StepResult
from surefoot.deploy.config import NO_CATCH
from surefoot.deploy.gate.suite import Condition, Limits, Search, Suite
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.evaluation import scenario
from surefoot.evaluation.preflight.candidate import PUSH_TIME, Candidate, Exercise
from surefoot.evaluation.preflight.checks import (
    Check,
    CheckKind,
    Margin,
    bypassed_share,
    column_rms,
    mishap,
    motor_load,
)
from surefoot.evaluation.preflight.crossing import crossing, judge_crossing, length_of
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.go2.rotations import tilt
from surefoot.policy_export.policy import Policy
from surefoot.safety.faults import Fault
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.endings import Ending
from surefoot.trials.summary import walks_of

UNITS = {
    "delay": "s",
    "payload": "kg",
    "push": f"N for {PUSH_TIME:g} s",
    "friction": "",
    "strength": "",
}
_HARDER_IF_LOWER = "friction", "strength"

LONGEST_REACTION = 0.02  # s from the press to the last command with any stiffness

CATCH = "catch"
SHOVES = 150.0, 250.0, 350.0  # N, each from one side and then from the other
_SHOVED_SECONDS = 7.0  # so that a catch is over before the second shove


def level_text(name: str, level: float) -> str:
    if name == "strength":
        return f"{level:.0%}"
    if name == "delay":
        return f"+{1000 * level:g} ms"
    return f"{'+' * (name == 'payload')}{level:g} {UNITS[name].split(' ')[0]}".strip()


def try_condition(name: str, candidate: Candidate, suite: Suite) -> Check:
    """A walk ahead, or on a scene a walk to its goal."""
    condition, found = candidate.conditions(suite)[name], []
    own = name not in suite.conditions
    kind = CheckKind.OWN_SCENE if own else None
    for seed in range(condition.seeds):
        walk = candidate.walk(name, condition, suite.walk_seconds, seed)
        if condition.scene:
            walk = crossing(walk, candidate.route if own else None, condition.goal, suite)
        speed, failure = attempt(walk, suite)
        if failure:
            detail = f"{failure} (seed {walk.config.sim.seed})"
            return Check(name, False, detail, walk, condition.required, kind)
        found.append(speed)
    way = f"all {length_of(walk.plan):.1f} m " if isinstance(walk.plan, Route) else ""
    seeds = f", the slowest of {len(found)} seeds" if len(found) > 1 else ""
    detail = f"walked {way}at {min(found):.2f} m/s{seeds}"
    return Check(name, True, detail, None, condition.required, kind)


def in_order_of_difficulty(name: str, search: Search) -> list[float]:
    levels = {*search.levels, search.needed or search.levels[0]}
    return sorted(levels, reverse=name in _HARDER_IF_LOWER)


def find_margin(name: str, candidate: Candidate, suite: Suite) -> Margin:
    """Bisects, but for delay: a gait can fail at one delay and survive a longer one, and a robot's
    host is judged against this margin. So delays are walked one by one, up to the first failure.
    Further seeds then start from the level found, and ease it until they walk too.
    """
    search: Search = getattr(suite.margins, name)
    needed = search.needed
    levels = in_order_of_difficulty(name, search)
    holds, fails = -1, len(levels)
    failure, failed_walk = "", None

    def walks(index: int, seed: int = 0) -> bool:
        nonlocal fails, failure, failed_walk
        label = f"{name} {level_text(name, levels[index])}"
        walk = candidate.walk(label, Condition(**{name: levels[index]}), suite.walk_seconds, seed)
        if problem := attempt(walk, suite)[1]:
            fails, failure, failed_walk = index, problem, walk
        return not problem

    # The level that decides the check is always walked, never inferred.
    decisive = [levels.index(needed)] if needed else []
    while fails - holds > 1:
        following = holds + 1 if name == "delay" else (holds + fails) // 2
        index = decisive.pop() if decisive else following
        holds = index if walks(index) else holds
    for seed in range(1, search.seeds):
        while holds >= 0 and not walks(holds, seed):
            holds -= 1

    held, failed = (levels[i] if 0 <= i < len(levels) else None for i in (holds, fails))
    seeds = f" on {search.seeds} seeds" if search.seeds > 1 else ""
    parts = [
        needed and f"needs {level_text(name, needed)}",
        held and f"walks at {level_text(name, held)}{seeds}",
        f"at {level_text(name, failed)}, {failure}" if failed else "the search ends there",
    ]
    passed = needed is None or holds >= levels.index(needed)
    detail = "; ".join(part for part in parts if part)
    check = Check(f"{name} margin", passed, detail, failed_walk, bool(needed))
    return Margin(name, held, failed, check, holds + 1)


def attempt(walk: Exercise, suite: Suite) -> tuple[float, str]:
    """The mean speed, and what went wrong, if anything did."""
    outcome = scenario.walk(replace(walk, hook=walk.hook or _at_a_stop))
    if isinstance(walk.plan, Route):
        speed, failure = judge_crossing(outcome, walk.plan)
        if failure:
            return speed, failure
    else:
        if ended := mishap(outcome):
            return 0.0, ended[1]
        speed = speed_ahead(walk, outcome.trial.truth["time"], outcome.velocity)
    wanted = 0.0 if isinstance(walk.plan, Route) else walk.steps["walk"].vx
    if failure := shortfall(speed, wanted, column_rms(motor_load(outcome)).max(), suite.limits):
        return speed, failure
    bypassed = bypassed_share(outcome)
    if bypassed > suite.limits.bypassed and not walk.config.sim.pushes:  # a push lifts the feet
        return speed, f"the estimate or the solver was unhealthy {bypassed:.0%} of the time"
    return speed, ""


def speed_ahead(walk: Exercise, time: Array, velocity: Array) -> float:
    """The mean over the judged part of `Candidate.walk`, m/s. `time` is on the run's clock."""
    start, end = walk.judged["walk"]
    return float(velocity[(time > start) & (time < end), 0].mean())


def shortfall(speed: float, wanted: float, load: float, limits: Limits) -> str:
    """Why a walk that stayed up still fails, if it does. `load` is the worst motor's RMS share."""
    if wanted and speed < limits.progress * wanted:
        return f"made only {speed:z.2f} of {wanted:.2f} m/s"
    return f"a motor ran at {load:.0%} of its limit, RMS" if load > limits.torque else ""


def _at_a_stop(walk: Walk) -> bool:
    """Ends a walk with its script, or at the first stop."""
    return bool(walk.tick.stop_reason or walk.tick.slowing)


def run_drill(walk: Exercise) -> Check:
    """L2+B at full speed must damp the robot at once, and land it upright."""
    outcome = scenario.walk(walk)
    trial, summary = outcome.trial, outcome.summary
    if summary["stop_reason"] != Fault.REMOTE_ESTOP.label:
        ended = mishap(outcome)
        return Check(walk.name, False, ended[1] if ended else "L2+B stopped nothing", walk)
    pressed = walks_of(trial.guard)[0, 0] + walk.config.faults[0].at
    commands, truth = trial.lowcmd, trial.truth[trial.truth["time"] >= pressed]
    stiff = commands["motor_cmd"]["kp"].any(axis=1)
    reaction = commands["time"][min(np.flatnonzero(stiff)[-1] + 1, len(commands) - 1)] - pressed
    travel = np.linalg.norm(truth["position"][-1, :2] - truth["position"][0, :2])
    height, steepest = truth["position"][-1, 2], tilt(truth["quaternion"]).max()
    fell = outcome.ending is Ending.FELL
    passed = reaction <= LONGEST_REACTION and not fell
    detail = (
        f"damped after {1000 * reaction:.0f} ms; {'fell' if fell else 'sank'} to "
        f"{height:.2f} m within {travel:.2f} m, tilting up to {steepest:.2f} rad"
    )
    return Check(walk.name, bool(passed), detail, None if passed else walk)


def rehearse_shove(catcher: Policy, config: RunConfig) -> StepResult:
    """The bring-up step on a virtual robot, before anyone shoves a real one."""
    shove = {"time": WALK_BEGINS + 3, "force": (0, SHOVES[0], 0)}
    sim = {"payload": config.sim.payload, "pushes": [shove]}
    settings = RunConfig().overridden(
        {"controller": "policy", "catch": config.catch, "sim": sim}, ""
    )
    standing = Scenario(catcher, settings, Script.constant((0, 0, 0), 8), wire=True)
    return judge_shove(scenario.walk(standing).trial)


def try_pair(candidate: Candidate, suite: Suite) -> Check:
    """The policy and its catcher together. This decides the catch, and not the verdict.

    It passes if nothing is caught on a quiet floor, and no shove ends worse for the catch.
    """
    catcher = candidate.config.catcher
    if catcher == NO_CATCH:
        return Check(CATCH, True, "off", required=False)

    def outcome(walk: Exercise, catch: str) -> tuple[bool, int]:
        summary = scenario.walk(replace(walk.but(catch=catch), hook=_at_a_stop)).summary
        return summary["ending"] == Ending.FINISHED, summary["catches"]

    _, needless = outcome(candidate.tours()[0], catcher)
    walks = [candidate.walk(CATCH, Condition(push=force), _SHOVED_SECONDS) for force in SHOVES]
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
    detail += "" if passed else ". It stays off"
    return Check(CATCH, passed, detail, required=False, kind=CheckKind.CATCH)
