"""What reports cost: python -m benchmarks.reports [LOG]

LOG is a run of about a minute. The ten-minute log repeats ten seconds of its walk through the real
recorder, and the folder holds 100 links to it. Needs 400 MB in the temporary folder.
"""

import tempfile
from pathlib import Path

from benchmarks.logs import command, given_log, record
from benchmarks.results import Table, conclude, parser
from surefoot.trials.reader import read_log


def main():
    options = parser(__doc__)
    options.add_argument("log", type=Path, nargs="?")
    options = options.parse_args()
    table = Table("performance", "reports", "Once each", "", "Wall, s", "CPU, s", "Written, MB")
    with tempfile.TemporaryDirectory() as scratch:
        log = given_log(options, scratch)
        long, page, day, index = (Path(scratch, n) for n in ("a.mcap", "a.html", "day", "index"))
        record(read_log(log), long, 600)
        command("report", log, "--output", Path(scratch, "warm.html"))  # compiles, the first time
        wall, cpu, _ = command("report", long, "--output", page)
        table.row("One report of ten minutes", wall, cpu, size := page.stat().st_size / 1e6)
        table.target("that report takes under 5 s and 15 MB", wall < 5 and size < 15)
        day.mkdir()
        for n in range(100):
            (day / f"{n}.mcap").symlink_to(log)
        wall, cpu, _ = command("report", day, "--output", index)
        written = sum(path.stat().st_size for path in index.rglob("*")) / 1e6
        table.row("A folder of 100 one-minute logs", wall, cpu, written)
        table.target("that folder takes under 20 s", wall < 20)
    conclude(options, table)


if __name__ == "__main__":
    main()
