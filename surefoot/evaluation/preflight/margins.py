"""Walks in harder worlds: named conditions, and searches for the level at which a policy fails."""

from surefoot.evaluation.preflight.candidate import PUSH_TIME, Candidate, Walk
from surefoot.evaluation.preflight.suite import Condition, Search, Suite
from surefoot.evaluation.preflight.verdicts import Check, Margin
from surefoot.evaluation.preflight.walking import (
    SETTLING,
    bypassed_share,
    column_rms,
    mishap,
    motor_load,
    simulate,
    spans,
    velocity_of,
)

UNITS = {
    "delay": "s",
    "payload": "kg",
    "push": f"N for {PUSH_TIME:g} s",
    "friction": "",
    "strength": "",
}
_HARDER_IF_LOWER = "friction", "strength"


def level_text(name: str, level: float) -> str:
    if name == "strength":
        return f"{level:.0%}"
    if name == "delay":
        return f"+{1000 * level:g} ms"
    return f"{'+' * (name == 'payload')}{level:g} {UNITS[name].split(' ')[0]}".strip()


def try_condition(name: str, candidate: Candidate, suite: Suite) -> Check:
    condition, speeds = candidate.conditions(suite)[name], []
    for seed in range(condition.seeds):
        walk = candidate.walk(name, condition, suite.walk_seconds, seed)
        speed, failure = attempt(candidate, suite, walk)
        if failure:
            detail = f"{failure} (seed {walk.config.sim.seed})"
            return Check(name, False, detail, walk, condition.required)
        speeds.append(speed)
    seeds = f", the slowest of {len(speeds)} seeds" if len(speeds) > 1 else ""
    return Check(name, True, f"walked at {min(speeds):.2f} m/s{seeds}", None, condition.required)


def find_margin(name: str, candidate: Candidate, suite: Suite) -> Margin:
    """Bisects, but for delay: a gait can fail at one delay and survive a longer one, and a robot's
    host is judged against this margin. So delays are walked one by one, up to the first failure.
    Further seeds then start from the level found, and ease it until they walk too.
    """
    search: Search = getattr(suite.margins, name)
    needed = search.needed
    levels = sorted({*search.levels, needed or search.levels[0]}, reverse=name in _HARDER_IF_LOWER)
    holds, fails = -1, len(levels)
    failure, failed_walk = "", None

    def walks(index: int, seed: int = 0) -> bool:
        nonlocal fails, failure, failed_walk
        label = f"{name} {level_text(name, levels[index])}"
        walk = candidate.walk(label, Condition(**{name: levels[index]}), suite.walk_seconds, seed)
        if problem := attempt(candidate, suite, walk)[1]:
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


def attempt(candidate: Candidate, suite: Suite, walk: Walk) -> tuple[float, str]:
    """The mean speed, and what went wrong, if anything did."""
    trial = simulate(candidate.policy, walk, whole=False)
    if ended := mishap(trial, walk):
        return 0.0, ended[1]
    (start, end), time = spans(walk)["walk"], trial.truth["time"]
    speed = float(velocity_of(trial)[(time > start + SETTLING) & (time < end), 0].mean())
    wanted = walk.steps["walk"].vx
    if wanted and speed < suite.limits.progress * wanted:
        return speed, f"made only {speed:z.2f} of {wanted:.2f} m/s"
    if (torque := column_rms(motor_load(trial, walk)).max()) > suite.limits.torque:
        return speed, f"a motor ran at {torque:.0%} of its limit, RMS"
    bypassed = bypassed_share(trial, walk)
    if bypassed > suite.limits.bypassed and not walk.config.sim.pushes:  # a push lifts the feet
        return speed, f"the estimate or the solver was unhealthy {bypassed:.0%} of the time"
    return speed, ""
