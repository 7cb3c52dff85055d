"""Pre-flight each walker, and then slam the sticks within its pass on robots that it never met.

    python -m benchmarks.verdicts [POLICY...] [--seed N] [--minutes M] [--workers N]

The fresh walks go through the whole stack, with an operator of their own who uses any stick
position as well as the extremes. Each ends by lying down. The catch is off. Each pre-flight has one
core, and leaves out its run in real time.
"""

import time
from functools import partial

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS, load_walker, starred
from surefoot.deploy.gate.suite import find_suite, read_suite
from surefoot.deploy.script import Step
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.page import diagnose
from surefoot.evaluation.preflight.slams import Population, on_field_robot
from surefoot.evaluation.scenario import walk
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import Summary
from surefoot.workers import Workers, run_jobs

WALK = 60.0  # s on each fresh robot
FIRST_FRESH_SEED = 2**31
SUITE = read_suite(find_suite("default"))


def fresh_walk(candidate: Candidate, population: Population, seed: int) -> Summary:
    random = np.random.default_rng(seed)
    envelope, steps = candidate.envelope, []
    while (left := WALK - sum(step.duration for step in steps)) > 0.01:
        extreme = np.choose(random.integers(3, size=3), [envelope.low, np.zeros(3), envelope.high])
        commands = extreme, extreme, np.zeros(3), random.uniform(envelope.low, envelope.high)
        vx, vy, wz = 0.999 * envelope.cap(commands[random.integers(4)])
        steps.append(Step(duration=min(random.uniform(0.3, 3.0), left), vx=vx, vy=vy, wz=wz))
    return walk(on_field_robot("fresh", candidate, population, seed, steps)).summary


def judge(options, name: str) -> tuple[list, float | None, list[Summary]]:
    """The verdict's cells of the table; and after a pass, its bound and the fresh walks."""
    config, began = RunConfig(sim={"seed": options.seed}), time.process_time()
    found = examine(Candidate(name, load_walker(name), config), SUITE, Workers(1, quiet=True))
    hunted, cells = found.hunted, [found.verdict, f"{time.process_time() - began:.0f}"]
    first = hunted and hunted.rungs[0]
    cells.append((first.stack_rate if first.misled else first.rate).text if first else "")
    decides = [each.trait for each in hunted.onsets[:1]] if hunted else []
    cells.append(", ".join([*hunted.onsets[0].given, *decides]) if decides else "")
    if found.failures:
        return [*cells, diagnose(found).cause.split(":")[0].rstrip(".")], None, []
    candidate, population = found.candidate, found.population
    envelope, safety = candidate.envelope, candidate.config.safety
    within = f"{envelope.max_speed:g} m/s, {envelope.high[2]:g} rad/s, "
    within += f"{safety.max_acceleration:g} m/s²{population.text}"
    seeds = FIRST_FRESH_SEED + 1000 * options.seed + np.arange(round(60 * options.minutes / WALK))
    walks = [fresh_walk(candidate, population, int(seed)) for seed in seeds]
    return [*cells, within], hunted.rung.upper, walks


def failed(summary: Summary) -> bool:
    """As the hunt counts it."""
    return summary["ending"] != "finished" or summary["tilt_max"] > SUITE.hunt.tilt


def main():
    options = parser(__doc__)
    options.add_argument("policies", nargs="*", default=["default", *WALKERS])
    options.add_argument("--seed", type=int, default=1000, help="the limits were set on lower ones")
    options.add_argument("--minutes", type=float, default=60.0)
    options = options.parse_args()
    columns = "Policy", "Verdict", "CPU s", "As asked", "What decides", "Within, or why"
    columns += "Bound", "Fresh falls", "Their endings"
    sample = f"{options.minutes:g} fresh minutes after each pass"
    table, passed, beyond = Table("preflight", "verdicts", sample, *columns), [], []
    found = run_jobs(partial(judge, options), options.policies, options.workers, "Policies")
    for name, (cells, bound, walks) in zip(options.policies, found, strict=True):
        falls = sum(map(failed, walks))
        fresh = (f"{bound:.2f}", falls, endings(walks)) if bound else ("", "", "")
        table.row(starred(name), *cells, *fresh)
        passed += [bool(bound)] * (name != "default")
        beyond += [f"`{name}`"] * bool(bound and falls > bound * options.minutes / 60)
    share = f"{sum(passed)} of {len(passed)} did"
    table.target(f"9 in 10 outside policies pass; {share}", sum(passed) >= 0.9 * len(passed))
    outside = f"; not so {', '.join(beyond)}" * bool(beyond)
    table.target(f"the fresh falls of every pass stay within its bound{outside}", not beyond)
    conclude(options, table)


if __name__ == "__main__":
    main()
