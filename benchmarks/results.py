"""What every benchmark shares: its table, its targets, and its place in docs/results."""

import argparse
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from surefoot.trials.endings import Ending
from surefoot.workers import cores
from tests.programs import stalls

PAGES = Path(__file__).resolve().parents[1] / "docs" / "results"
ATTEMPTS = 5  # of a real-time walk


def parser(description):
    """With the options that all benchmarks take."""
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--workers", type=int, help="default: every core")
    options.add_argument("--write", action="store_true", help="put the tables in docs/results")
    return options


def endings(summaries):
    """Such as "18 finished, 1 blocked, 1 fell". Each walk is counted once."""
    counts = Counter(Ending(summary["ending"]) for summary in summaries)
    return ", ".join(f"{counts[each]} {each}" for each in Ending if counts[each]) or "none"


def finished(summaries):
    return [each for each in summaries if each["ending"] == Ending.FINISHED]


def falls(summaries):
    return sum(each["ending"] == Ending.FELL for each in summaries)


class Table:
    """One result. On its page it lies between `<!-- key -->` and `<!-- /key -->`."""

    def __init__(self, page, key, sample, *columns):
        """`sample` says in a few words what was run, and how often."""
        self.page, self.key, self._sample = page, key, sample
        self._lines, self._targets = [], []
        print(f"\n{sample}.\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells):
        cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
        self._lines.append(f"| {' | '.join(cells)} |")
        print(self._lines[-1], flush=True)

    def target(self, text, met):
        self._targets.append((f"- {'Met' if met else '**Missed**'}: {text}.", bool(met)))

    @property
    def met(self):
        return all(met for _, met in self._targets)

    def verdicts(self):
        return "\n".join(line for line, _ in self._targets)

    def write(self):
        """Replaces its part of the page, or adds one at the end."""
        module = sys.modules["__main__"].__spec__.name
        command = shlex.join(["python", "-m", module, *(a for a in sys.argv[1:] if a != "--write")])
        source = f"{self._sample}. `{command}`, on {machine()}."
        body = "\n\n".join(filter(None, [source, "\n".join(self._lines), self.verdicts()]))
        path, part = PAGES / f"{self.page}.md", f"<!-- {self.key} -->\n{body}\n<!-- /{self.key} -->"
        marked = re.compile(f"<!-- {self.key} -->.*?<!-- /{self.key} -->", re.DOTALL)
        text, found = marked.subn(lambda _: part, path.read_text())
        path.write_text(text if found else f"{text}\n{part}\n")


def conclude(options, *tables):
    """Ends the program, with status 1 if a target was missed."""
    for table in tables:
        if verdicts := table.verdicts():
            print(f"\n{verdicts}")
        if options.write:
            table.write()
    sys.exit(0 if all(table.met for table in tables) else 1)


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    count = "1 core" if cores() == 1 else f"{cores()} cores"
    return f"{count} of {model[1].strip() if model else platform.machine()}"


@contextmanager
def watching_for_stalls():
    """Yields a list, which holds the host's stalls once the block has ended."""
    seen, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, stalls.__file__], text=True, **pipes) as watcher:
        try:
            yield seen
        finally:
            seen += watcher.communicate()[0].splitlines()


def unstalled(measure):
    """`measure(log)`'s figures, and as `stalled` the number of walks that had to be taken again.

    A failure stands, unless a stall of the host during that very walk explains its stop.
    """
    for stalled in range(ATTEMPTS):
        with tempfile.TemporaryDirectory() as folder:
            try:
                with watching_for_stalls() as seen:
                    return measure(Path(folder, "run.mcap")) | {"stalled": stalled}
            except Exception:
                if not stalls.stopped_by_a_stall(folder, seen):
                    raise
        print("A stall of this computer stopped the walk. Taking it again.", file=sys.stderr)
    raise SystemExit(f"Stalls stopped {ATTEMPTS} walks in a row. Use a quieter computer.")
