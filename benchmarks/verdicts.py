"""Pre-flight each walker, and then slam the sticks within its pass on robots that it never met.

    python -m benchmarks.verdicts [POLICY...] [--seed N] [--minutes M] [--workers N]

The fresh minutes have an operator of their own, with any stick position as well as the extremes,
and each walk ends by lying down. The catch is off. The real-time run, and what decides nothing,
are left out.
"""

from functools import partial

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS, load_walker
from surefoot.deploy.gate.suite import Searches, Suite, find_suite, read_suite
from surefoot.deploy.script import Step
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.hunt import Population, on_field_robot
from surefoot.evaluation.preflight.page import diagnose
from surefoot.evaluation.scenario import walk
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import Summary
from surefoot.workers import Workers, run_jobs

WALK = 30.0  # s on each fresh robot
FIRST_FRESH_SEED = 2**31
POLICIES = "default", "himloco", "rough45", "stairs_him", "stiff", "weak48"


def fresh_walk(candidate: Candidate, population: Population, seed: int) -> Summary:
    random = np.random.default_rng(seed)
    envelope, steps = candidate.envelope, []
    while (left := WALK - sum(step.duration for step in steps)) > 0.01:
        extreme = np.choose(random.integers(3, size=3), [envelope.low, np.zeros(3), envelope.high])
        commands = extreme, extreme, np.zeros(3), random.uniform(envelope.low, envelope.high)
        vx, vy, wz = 0.999 * envelope.cap(commands[random.integers(4)])
        steps.append(Step(duration=min(random.uniform(0.3, 3.0), left), vx=vx, vy=vy, wz=wz))
    return walk(on_field_robot("fresh", candidate, population, seed, steps)).summary


def deciding_part(suite: Suite) -> Suite:
    searches = {name: each for name, each in suite.margins if each and each.needed}
    conditions = {name: each for name, each in suite.conditions.items() if each.required}
    return suite.model_copy(update={"conditions": conditions, "margins": Searches(**searches)})


def judge(options, name: str) -> tuple[list, list[Summary]]:
    """The verdict's cells of the table, and the fresh walks after a pass."""
    config = RunConfig(catch="none", sim={"seed": options.seed})
    suite = deciding_part(read_suite(find_suite("default")))
    found = examine(Candidate(name, load_walker(name), config), suite, Workers(1, quiet=True))
    if found.failures:
        return [found.verdict, diagnose(found).cause, ""], []
    candidate, population = found.candidate, found.population
    envelope, safety = candidate.envelope, candidate.config.safety
    within = (
        f"{envelope.max_speed:g} m/s, {envelope.high[2]:g} rad/s, {safety.max_acceleration:g} "
        f"m/s², robots{population.text or ' of any kind'}"
    )
    seeds = FIRST_FRESH_SEED + 1000 * options.seed + np.arange(round(60 * options.minutes / WALK))
    walks = [fresh_walk(candidate, population, int(seed)) for seed in seeds]
    return [found.verdict, within, round(found.hunted.minutes)], walks


def main():
    options = parser(__doc__)
    options.add_argument("policies", nargs="*", default=POLICIES, help="or `all`")
    options.add_argument("--seed", type=int, default=1000, help="the limits were set on lower ones")
    options.add_argument("--minutes", type=float, default=5.0)
    options = options.parse_args()
    names = ["default", *WALKERS] if options.policies == ["all"] else options.policies
    columns = "Policy", "Verdict", "Within, or why", "Hunt, min", "Endings of the fresh walks"
    sample = f"{options.minutes:g} fresh minutes after each pass"
    table, passed, rollovers = Table("preflight", "verdicts", sample, *columns), [], 0
    found = run_jobs(partial(judge, options), names, options.workers, "Policies")
    for name, (cells, walks) in zip(names, found, strict=True):
        table.row(f"`{name}`", *cells, endings(walks))
        passed += [cells[0] != "no-go"] * (name != "default")
        rollovers += sum(each["rollover"] for each in walks)
    share = f"{sum(passed)} of {len(passed)} did"
    table.target(f"9 in 10 outside policies pass; {share}", sum(passed) >= 0.9 * len(passed))
    table.target(f"none rolls over after a pass; {rollovers} did", not rollovers)
    conclude(options, table)


if __name__ == "__main__":
    main()
