"""What reports cost: python -m benchmarks.reports LOG

LOG is a run of about a minute. The ten-minute log repeats ten seconds of its walk through the real
recorder, and the folder holds 100 links to it. Needs 400 MB in the temporary folder.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.logs import command, record
from surefoot.trials.reader import read_log


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    log = parser.parse_args().log.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        long, page, day, table = (Path(scratch, n) for n in ("a.mcap", "a.html", "day", "table"))
        record(read_log(log), long, 600)
        command("report", log, "--output", Path(scratch, "warm.html"))  # compiles, the first time
        wall, cpu, peak = command("report", long, "--output", page)
        size = page.stat().st_size / 1e6
        print(f"ten minutes: {wall:.1f} s ({cpu:.1f} s of CPU), {peak:.0f} MB; page {size:.1f} MB")
        day.mkdir()
        for n in range(100):
            (day / f"{n}.mcap").symlink_to(log)
        table_wall, cpu, peak = command("report", day, "--output", table)
        written = sum(path.stat().st_size for path in table.rglob("*")) / 1e6
        print(f"100 logs: {table_wall:.1f} s ({cpu:.1f} s of CPU), {written:.0f} MB written")
    targets = {
        "a ten-minute report under 5 s and 15 MB": wall < 5 and size < 15,
        "a table of 100 one-minute logs under 20 s": table_wall < 20,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return not all(targets.values())


if __name__ == "__main__":
    sys.exit(main())
