"""What the viewer does to a real-time run, and how late it is: python -m benchmarks.viewer

One simulated walk is divided into phases, in which the viewer and Chromium start, freeze and die.
The lag is from a guard's tick to its time standing in the page, and to its arrival at the socket.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import viser
import zstandard
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from surefoot.deploy.ipc import channels
from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.live import live_runs
from surefoot.safety.modes import Mode
from surefoot.trials.reader import read_log
from tests.browser.chromium import PATIENCE, launch, viewer

MOST_LAG, MOST_CHANGE = 0.2, 0.01  # s; a share of a loop's rate
NOTE_CHANGES = """() => {
  window.seen = [];
  const note = () => seen.push([Date.now() / 1000, +document.getElementById("time").textContent]);
  const panel = document.getElementById("status").parentElement;
  new MutationObserver(note).observe(panel, { childList: true });
}"""


def socket_lags(address: str, run: Exchange, seconds: float) -> list[float]:
    """As a client that draws nothing."""
    lags, began = [], run.now()
    protocol = [f"viser-v{viser.__version__}"]
    with connect("ws" + address[4:], subprotocols=protocol, max_size=None, proxy=None) as client:
        while run.now() < began + seconds:
            message = client.recv(timeout=seconds)
            packed = message[16 : 16 + int.from_bytes(message[8:16], "little")]
            if times := re.findall(rb'id="time">([\d.]+)', zstandard.decompress(packed)):
                lags.append(run.now() - float(times[-1]))
    return lags[5:]  # after the scene itself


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


def phases(run: Exchange, seconds: float, lags: dict[str, list[float]]) -> Iterator[str]:
    """Yields each phase's name as it begins."""
    yield "alone"
    time.sleep(seconds)
    yield "viewer starting"
    with viewer() as (process, address):
        yield "viewer serving"
        lags["socket"] = socket_lags(address, run, seconds)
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
            lags["page"] = [at - zero - shown for at, shown in page.evaluate("seen")]
            browser = [pid for parent in driver for pid in descendants(parent)]
            yield "browser frozen"
            signal_all(browser, signal.SIGSTOP)
            time.sleep(seconds)
            yield "viewer frozen, browser killed"
            process.send_signal(signal.SIGSTOP)
            signal_all(browser, signal.SIGKILL)
            time.sleep(seconds)
        yield "viewer killed"
    time.sleep(seconds)
    yield "end"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6.0, help="of each phase")
    seconds, lags = parser.parse_args().seconds, {}
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "run.mcap")
        options = ["--command", "0.4,0,0.2", "--duration", "600", "--log", log, "--note", scratch]
        command = [sys.executable, "-m", "surefoot", "run", *options]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
            try:
                while not (runs := [run for run in live_runs() if run.header.notes == scratch]):
                    assert process.poll() is None, "the run did not start"
                    time.sleep(0.2)
                run = runs[0].watch()
                time.sleep(6)
                marks = []
                with closing(phases(run, seconds, lags)) as names:
                    for name in names:
                        assert process.poll() is None, f"the run ended before: {name}"
                        marks.append((name, run.now()))
            finally:
                process.terminate()
        trial = read_log(log, [channels.GUARD, channels.POLICY, channels.SUPERVISOR])

    rates = []
    for (name, start), (_, end) in pairwise(marks):
        loops = (trial.guard, trial.policy, trial.supervisor)
        ticks = [loop[(loop["time"] >= start) & (loop["time"] < end)] for loop in loops]
        assert (ticks[0]["mode"] == Mode.WALKING).all(), f"the walk ended in: {name}"
        rates.append([(len(each) - 1) / np.ptp(each["time"]) for each in ticks])
        figures = ", ".join(f"{rate:.1f}" for rate in rates[-1])
        late = 1e3 * np.percentile(ticks[1]["lateness"], 99)
        print(f"{name}: {end - start:.0f} s; {figures} Hz; policy's lateness p99 {late:.1f} ms")
    for name, values in lags.items():
        median, p95, worst = 1e3 * np.percentile(values, [50, 95, 100])
        print(f"lag at the {name}, {len(values)} frames: {median:.0f}, {p95:.0f}, {worst:.0f} ms")
    targets = {
        "no loop's rate changes": np.abs(np.divide(rates, rates[0]) - 1).max() < MOST_CHANGE,
        "the page is under 0.2 s behind": np.percentile(lags["page"], 95) < MOST_LAG,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return not all(targets.values())


if __name__ == "__main__":
    sys.exit(main())
