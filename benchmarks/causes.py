"""How often the report names the right cause: python -m benchmarks.causes

Stages falls and stops of known cause on field robots, in equal numbers of each mishap, with the
walking policies in turn. The rules were set on seeds under 3000. A wrong answer counts as wrong
even if the robot would have stopped for the same reason with nothing done to it.
"""

import itertools
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.mishaps import MISHAPS, stage
from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS
from surefoot.report.cause.finding import Incident, Kind
from surefoot.report.digest import Resolution, digest_log
from surefoot.workers import run_jobs

TARGET = 0.9


def first_incident(log: Path) -> Incident:
    return digest_log(log, Resolution(1.0, 10)).incidents[0]


def staged(first_seed: int, count: int, name: str) -> list[dict]:
    """Walks with one mishap, until `count` of them have been stopped by it."""
    walkers, walks = ["default", *WALKERS], []
    for seed in itertools.count(first_seed):
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "walk.mcap")
            truth, summary = stage(name, seed, walkers[seed % len(walkers)], log)
            called = truth and first_incident(log).cause.kind
        # A scrambled policy leaves no sign but its own targets.
        right = called == truth or (truth == Kind.UNCLEAR and called == Kind.POLICY)
        walks.append(summary | {"called": called, "right": bool(truth and right)})
        if sum(bool(each["called"]) for each in walks) == count:
            return walks
    return None


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--count", type=int, default=54, help="stops in all")
    options.add_argument("--first-seed", type=int, default=5000)
    options = options.parse_args()
    count, right = max(options.count // len(MISHAPS), 1), 0
    columns = "Mishap", "Endings of all walks", "Named rightly", "Called instead"
    table = Table("safety", "causes", f"{count} stops for each mishap", *columns)
    found = run_jobs(
        partial(staged, options.first_seed, count), [*MISHAPS], options.workers, "Kinds"
    )
    for name, walks in zip(MISHAPS, found, strict=True):
        wrong = [str(each["called"]) for each in walks if each["called"] and not each["right"]]
        table.row(name.replace("_", " "), endings(walks), count - len(wrong), ", ".join(wrong))
        right += count - len(wrong)
    stops = count * len(MISHAPS)
    table.target(f"{TARGET:.0%} are right; {right} of {stops} were", right >= TARGET * stops)
    conclude(options, table)


if __name__ == "__main__":
    main()
