"""Pre-flight each walker, and then slam the sticks within its pass on robots that it never met.

    python -m benchmarks.verdicts [POLICY...] [--seed N] [--minutes 30] [--quick] [--hunt MINUTES]

The fresh minutes have an operator of their own, with any stick position as well as the extremes,
and each walk ends by lying down. --quick leaves out what the suite only reports. The real-time run
is always left out.
"""

import argparse
import contextlib
import io
import sys
import time

import numpy as np

from benchmarks.corruptions import deciding_part
from benchmarks.walkers import WALKERS, load_walker
from surefoot.deploy.script import Step
from surefoot.sim2real.preflight.candidate import Candidate
from surefoot.sim2real.preflight.hunt import on_field_robot
from surefoot.sim2real.preflight.runner import Examination, examine
from surefoot.sim2real.preflight.suite import Hunting, find_suite, read_suite
from surefoot.sim2real.preflight.walking import simulate
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import Summary, summarise

WALK = 30.0  # s on each fresh robot
FIRST_FRESH_SEED = 2**31


def fresh_walk(examination: Examination, seed: int) -> Summary:
    candidate, random = examination.candidate, np.random.default_rng(seed)
    envelope, steps = candidate.envelope, []
    while (left := WALK - sum(step.duration for step in steps)) > 0.01:
        extreme = np.choose(random.integers(3, size=3), [envelope.low, np.zeros(3), envelope.high])
        commands = extreme, extreme, np.zeros(3), random.uniform(envelope.low, envelope.high)
        vx, vy, wz = 0.999 * envelope.cap(commands[random.integers(4)])
        steps.append(Step(duration=min(random.uniform(0.3, 3.0), left), vx=vx, vy=vy, wz=wz))
    walk = on_field_robot("fresh", candidate, examination.population, seed, steps)
    return summarise(simulate(candidate.policy, walk, wire=False))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", default=list(WALKERS))
    parser.add_argument("--seed", type=int, default=2, help="the limits were set on 0 and 1")
    parser.add_argument("--minutes", type=float, default=30.0)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--hunt", type=float, help="minutes, in place of the suite's")
    options = parser.parse_args()
    suite = read_suite(find_suite("default"))
    suite = deciding_part(suite) if options.quick else suite
    if options.hunt is not None:
        suite = suite.model_copy(update={"hunt": Hunting(minutes=options.hunt)})
    config = RunConfig(sim={"seed": options.seed}, catch="none" if options.quick else None)
    passes = rollovers = 0
    for name in options.policies:
        began, candidate = (
            time.process_time(),
            Candidate(name, load_walker(name).to_bytes(), config),
        )
        with contextlib.redirect_stderr(io.StringIO()):  # the progress
            examination = examine(candidate, suite, 1, False)
        print(f"{name}: {examination.verdict}, in {time.process_time() - began:.0f} s of CPU")
        for check in [*examination.checks, *filter(None, [examination.lowered_for])]:
            if not check.passed or "margin" in check.name or "slam" in check.name:
                print(f"  {'' if check.required else 'note, '}{check.name}: {check.detail}")
        if not examination.failures:
            passes += 1
            seeds = FIRST_FRESH_SEED + np.arange(round(60 * options.minutes / WALK))
            walks = [fresh_walk(examination, int(seed)) for seed in seeds]
            rollovers += sum(walk["rollover"] for walk in walks)
            print(
                f"  {sum(walk['walk_seconds'] for walk in walks) / 60:.1f} fresh minutes at "
                f"{examination.candidate.envelope.max_speed:g} m/s: "
                f"{sum(walk['rollover'] for walk in walks)} rollovers; stops: "
                f"{[walk['stop_reason'] for walk in walks if walk['stop_reason']]}"
            )
        sys.stdout.flush()
    print(f"{passes} of {len(options.policies)} passed; the target is 9 in 10, with no rollover.")
    return int(rollovers > 0 or passes < 0.9 * len(options.policies))


if __name__ == "__main__":
    sys.exit(main())
