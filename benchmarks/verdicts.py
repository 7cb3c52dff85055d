"""Pre-flight each walker, and then slam the sticks within its pass on robots that it never met.

    python -m benchmarks.verdicts [POLICY...] [--seed N] [--minutes 30] [--workers N]

The fresh minutes have an operator of their own, with any stick position as well as the extremes,
and each walk ends by lying down. The catch is off. The real-time run is left out. Each policy's row
of the table is printed when it is ready.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.walkers import WALKERS, load_walker
from surefoot.deploy.script import Step
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.hunt import Population, on_field_robot
from surefoot.evaluation.preflight.page import diagnose
from surefoot.evaluation.preflight.suite import find_suite, read_suite
from surefoot.evaluation.scenario import walk
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import Summary
from surefoot.workers import Workers

WALK = 30.0  # s on each fresh robot
FIRST_FRESH_SEED = 2**31
AT_ONCE = 5  # policies: enough to keep the workers busy, and few enough that rows come early


class Outcome(NamedTuple):
    name: str
    passed: bool
    rollovers: int
    row: str


def fresh_walk(candidate: Candidate, population: Population, seed: int) -> Summary:
    random = np.random.default_rng(seed)
    envelope, steps = candidate.envelope, []
    while (left := WALK - sum(step.duration for step in steps)) > 0.01:
        extreme = np.choose(random.integers(3, size=3), [envelope.low, np.zeros(3), envelope.high])
        commands = extreme, extreme, np.zeros(3), random.uniform(envelope.low, envelope.high)
        vx, vy, wz = 0.999 * envelope.cap(commands[random.integers(4)])
        steps.append(Step(duration=min(random.uniform(0.3, 3.0), left), vx=vx, vy=vy, wz=wz))
    return walk(on_field_robot("fresh", candidate, population, seed, steps)).summary


def judge(name: str, seed: int, minutes: float, workers: Workers) -> Outcome:
    candidate = Candidate(name, load_walker(name), RunConfig(sim={"seed": seed}))
    examination = examine(candidate, read_suite(find_suite("default")), workers)
    row = f"| `{name}` | {examination.verdict} |"
    if examination.failures:
        return Outcome(name, False, 0, f"{row} {diagnose(examination).cause} | | | | |")
    candidate, population = examination.candidate, examination.population
    envelope, safety = candidate.envelope, candidate.config.safety
    row += (
        f" {envelope.max_speed:g} m/s, {envelope.high[2]:g} rad/s, {safety.max_acceleration:g} "
        f"m/s², robots{population.text or ' of any kind'} | {examination.hunted.minutes:.0f} |"
    )
    print(f"{name}: {examination.verdict}", file=sys.stderr, flush=True)
    seeds = FIRST_FRESH_SEED + 1000 * seed + np.arange(round(60 * minutes / WALK))
    jobs = [partial(fresh_walk, candidate, population, int(each)) for each in seeds]
    walks = list(workers.in_order(jobs, name))
    rollovers = sum(walk["rollover"] for walk in walks)
    others = [
        walk["stop_reason"] or "collapse"
        for walk in walks
        if not walk["rollover"] and (walk["stop_reason"] or walk["collapse"])
    ]
    walked = sum(walk["walk_seconds"] for walk in walks) / 60
    row += f" {walked:.0f} | {rollovers} | {', '.join(others) or 'none'} |"
    return Outcome(name, True, rollovers, row)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=[*WALKERS, "default"])
    parser.add_argument("--seed", type=int, default=1000, help="the limits were set on lower ones")
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    print("| Policy | Verdict | Within, or why | Hunt, min | Fresh, min | Rollovers | Stops |")
    print("|---" * 7 + "|", flush=True)
    outcomes = []
    with (
        Workers(options.workers, quiet=True) as workers,
        ThreadPoolExecutor(
            min(options.workers, AT_ONCE)
        ) as threads,  # each waits on one policy's walks
    ):
        work = partial(judge, seed=options.seed, minutes=options.minutes, workers=workers)
        for done in as_completed([threads.submit(work, name) for name in options.policies]):
            outcomes.append(done.result())
            print(outcomes[-1].row, flush=True)
    outside = [each.passed for each in outcomes if each.name != "default"]
    rollovers = sum(each.rollovers for each in outcomes)
    print(f"\n{sum(outside)} of {len(outside)} outside policies passed; the target is 9 in 10.")
    print(f"{rollovers} rollovers after a pass; the target is none.")
    return int(rollovers > 0 or sum(outside) < 0.9 * len(outside))


if __name__ == "__main__":
    sys.exit(main())
