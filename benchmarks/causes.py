"""How often the report names the right cause: python -m benchmarks.causes

Stages falls and stops of known cause on field robots, in equal numbers of each mishap, with the
walking policies in turn. The rules were set on seeds under 3000. A wrong answer counts as wrong
even if the robot stops for the same reason with nothing done to it, but the output says so.
"""

import argparse
import itertools
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.mishaps import MISHAPS, stage
from benchmarks.walkers import WALKERS
from surefoot.report.cause.finding import Kind
from surefoot.report.collector import Resolution
from surefoot.report.digest import Incident, digest_log

TARGET = 0.9


def first_incident(log: Path) -> Incident:
    return digest_log(log, Resolution(1.0, 10)).incidents[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--keep", type=Path, help="a folder for the logs")
    arguments = parser.parse_args()
    walkers = ["default", *WALKERS]
    seeds = {name: itertools.count(arguments.first_seed) for name in MISHAPS}
    answers = {name: Counter() for name in MISHAPS}
    right = 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in itertools.islice(itertools.cycle(MISHAPS), arguments.count):
            for seed in seeds[name]:
                log = Path(arguments.keep or scratch, f"{name}_{seed}.mcap")
                walker = walkers[seed % len(walkers)]
                if truth := stage(name, seed, walker, log):
                    break
            stop, cause = first_incident(log)
            kind = cause.kind
            # A scrambled policy leaves no sign but its own targets.
            correct = kind == truth or (truth == Kind.UNCLEAR and kind == Kind.POLICY)
            answers[name]["right" if correct else f"called {kind}"] += 1
            right += correct
            if not correct:
                control = Path(scratch, f"spared_{log.name}")
                stops = stage(name, seed, walker, control, spared=True)
                anyway = bool(stops) and first_incident(control).stop.reason == stop.reason
                remark = "; it stops so with nothing done to it" * anyway
                print(f"{log.name}: {truth}, called {cause.title or kind}{remark}", flush=True)
    for name, counts in answers.items():
        tried = next(seeds[name]) - arguments.first_seed
        print(f"{name}: {counts.total()} stops in {tried} walks; {dict(counts)}")
    met = right >= TARGET * arguments.count
    print(f"{'met' if met else 'MISSED'}: right in {right} of {arguments.count}")
    return not met


if __name__ == "__main__":
    sys.exit(main())
