"""What the viewer does to a real-time run, and how late it is: python -m benchmarks.viewer

One simulated walk is divided into phases, in which the viewer and Chromium start, freeze and die.
The lag is from a guard's tick to its time standing in the page, and to its arrival at the socket.
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import viser
import zstandard
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from benchmarks.results import Table, conclude, parser
from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.live import live_runs
from surefoot.safety.modes import Mode
from surefoot.trials import channels
from surefoot.trials.reader import read_log
from tests.browser.chromium import PATIENCE, launch, viewer

MOST_LAG, MOST_CHANGE = 0.2, 0.01  # s; a share of a loop's rate
NOTE_CHANGES = """() => {
  window.seen = [];
  const note = () => seen.push([Date.now() / 1000, +document.getElementById("time").textContent]);
  const panel = document.getElementById("status").parentElement;
  new MutationObserver(note).observe(panel, { childList: true });
}"""


@contextmanager
def walking(log: Path) -> Iterator[Exchange]:
    """A real-time run, from when it walks."""
    options = ["--command", "0.4,0,0.2", "--duration", "600", "--log", log, "--note", log]
    command = [sys.executable, "-m", "surefoot", "run", *options]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:

        def wait_for(find):
            while not (found := find()):
                assert process.poll() is None, "the run did not begin to walk"
                time.sleep(0.2)
            return found

        try:
            run = wait_for(lambda: [r for r in live_runs() if r.header.notes == str(log)])[
                0
            ].watch()
            wait_for(lambda: is_walking(run))
            time.sleep(1)
            yield run
        finally:
            process.terminate()


def is_walking(run: Exchange) -> bool:
    tick = run.bus[channels.GUARD].latest()[1]
    return tick is not None and tick.mode == Mode.WALKING


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def serving(pid: int, address: str, run: Exchange, seconds: float) -> dict[str, float]:
    """The viewer's share of a core with no client and with one, which draws nothing; its lag."""
    time.sleep(1)  # until it has found the run
    began, before = run.now(), cpu_seconds(pid)
    time.sleep(seconds / 2)
    figures = {"unwatched_cpu": (cpu_seconds(pid) - before) / (run.now() - began)}
    protocol = [f"viser-v{viser.__version__}"]
    with connect("ws" + address[4:], subprotocols=protocol, max_size=None, proxy=None) as client:

        def lags(seconds: float) -> Iterator[float]:
            end = run.now() + seconds
            while run.now() < end:
                message = client.recv(timeout=PATIENCE / 1000)
                packed = message[16 : 16 + int.from_bytes(message[8:16], "little")]
                if times := re.findall(rb'id="time">([\d.]+)', zstandard.decompress(packed)):
                    yield run.now() - float(times[-1])

        list(lags(1))  # the scene itself
        began, before = run.now(), cpu_seconds(pid)
        figures |= percentiles("socket", list(lags(seconds)))
        return figures | {"cpu": (cpu_seconds(pid) - before) / (run.now() - began)}


def percentiles(name: str, lags: list[float]) -> dict[str, float]:
    values = 1e3 * np.percentile(lags, [50, 95, 100])
    keys = (f"{name}_lag_{key}_ms" for key in ("median", "p95", "max"))
    return dict(zip(keys, values.tolist(), strict=True)) | {f"{name}_frames": len(lags)}


def measure(log: Path, seconds: float = 5.0) -> dict[str, float]:
    """For `make bench`, with no browser: `cpu`, `unwatched_cpu`, `socket_lag_p95_ms` and more."""
    with walking(log) as run, viewer() as (process, address):
        figures = serving(process.pid, address, run, seconds)
        assert is_walking(run), "the walk was stopped"
        return figures


def descendants(pid: int) -> list[int]:
    children = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, task.read_text().split())
    return children + [each for child in children for each in descendants(child)]


def signal_all(pids: list[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def phases(run: Exchange, seconds: float, figures: dict[str, float]) -> Iterator[str]:
    """Yields each phase's name as it begins."""
    yield "alone"
    time.sleep(seconds)
    yield "viewer starting"
    with viewer() as (process, address):
        time.sleep(1)
        yield "viewer serving"
        figures |= serving(process.pid, address, run, seconds)
        yield "browser starting"
        before = set(descendants(os.getpid()))
        with sync_playwright() as playwright:
            driver = set(descendants(os.getpid())) - before
            page = launch(playwright).new_page(viewport={"width": 800, "height": 500})
            page.goto(address, timeout=PATIENCE)
            page.wait_for_selector("#time", timeout=PATIENCE)
            page.wait_for_timeout(3000)
            page.evaluate(NOTE_CHANGES)
            yield "browser drawing"
            page.wait_for_timeout(1000 * seconds)
            zero = time.time() - run.now()
            figures |= percentiles("page", [at - zero - tick for at, tick in page.evaluate("seen")])
            browser = [pid for parent in driver for pid in descendants(parent)]
            yield "browser frozen"
            signal_all(browser, signal.SIGSTOP)
            try:
                time.sleep(seconds)
                yield "viewer frozen, browser killed"
                process.send_signal(signal.SIGSTOP)
            finally:
                signal_all(browser, signal.SIGKILL)
            time.sleep(seconds)
        yield "viewer killed"
    time.sleep(seconds)
    yield "end"


def main():
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=6.0, help="of each phase")
    options = options.parse_args()
    seconds, figures, marks = options.seconds, {}, []
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "run.mcap")
        with walking(log) as run, closing(phases(run, seconds, figures)) as names:
            for name in names:
                assert is_walking(run), f"stopped: {run.bus[channels.GUARD].latest()[1]}\n{marks}"
                marks.append((name, run.now()))
        trial = read_log(log, [channels.GUARD, channels.POLICY, channels.SUPERVISOR])

    columns = "Guard, Hz", "Policy, Hz", "Supervisor, Hz", "Policy's lateness p99, ms"
    table, rates = Table("performance", "viewer", "One real-time walk", "While", *columns), []
    for (name, start), (_, end) in pairwise(marks):
        loops = (trial.guard, trial.policy, trial.supervisor)
        ticks = [loop[(loop["time"] >= start) & (loop["time"] < end)] for loop in loops]
        rates.append([(len(each) - 1) / np.ptp(each["time"]) for each in ticks])
        late = 1e3 * np.percentile(ticks[1]["lateness"], 99)
        table.row(name, *(f"{rate:.1f}" for rate in rates[-1]), late)
    change, lag = np.abs(np.divide(rates, rates[0]) - 1).max(), figures["page_lag_p95_ms"]
    table.target("no loop's rate changes by 1%", change < MOST_CHANGE)
    table.target(f"the page is under 200 ms behind at p95; it was {lag:.0f}", lag < 1e3 * MOST_LAG)
    conclude(options, table)


if __name__ == "__main__":
    main()
