"""What recording and exporting cost: python -m benchmarks.logs [LOG]

LOG walked for 15 s or more; without it, one is simulated. The long logs repeat ten seconds of its
walk, through the real recorder. Needs 2 GB in the temporary folder.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, parser
from surefoot.deploy.ipc.exchange import Exchange, allocate
from surefoot.deploy.processes.recording import INTERVAL, Recording
from surefoot.trials.channels import RECORD_TYPES, codecs
from surefoot.trials.reader import read_log
from surefoot.trials.recorder import Recorder
from surefoot.trials.summary import SETTLING, walks_of
from surefoot.trials.trial import Trial

TILE = 10  # s

Message = tuple[str, int, float, bytes]


def tiles(trial: Trial, count: int) -> Iterator[list[list[Message]]]:
    """The same ten seconds again and again, later each time, in batches as a run drains them."""
    start = walks_of(trial.guard)[0, 0] + SETTLING
    forms = codecs(
        trial.header.observation_size, trial.header.action_size, trial.header.outside_size
    )
    source = {}
    for topic, table in trial.tables.items():
        inside = (table["time"] >= start) & (table["time"] < start + TILE)
        data = b"".join(m for m, keep in zip(trial.messages(topic), inside, strict=True) if keep)
        if data:
            source[topic] = table["time"][inside] - start, bytearray(data)
    for tile in range(count):
        batches: list[list[Message]] = [[] for _ in range(round(TILE / INTERVAL))]
        for topic, (times, data) in source.items():
            if topic in RECORD_TYPES:
                np.frombuffer(data, forms[topic].dtype)["time"] = times + tile * TILE
            size, frozen = len(data) // len(times), bytes(data)
            for n, at in enumerate(times.tolist()):
                payload = frozen[n * size : (n + 1) * size]
                message = topic, tile * len(times) + n, at + tile * TILE, payload
                batches[min(int(at / INTERVAL), len(batches) - 1)].append(message)
        yield batches


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def recording_share(trial: Trial, path: Path, seconds: int) -> float:
    """Of a core, in real time: draining the loops' rings, compressing and writing."""
    exchange = Exchange(allocate(), trial.header)
    recorder = Recorder(path, trial.header, trial.policy_file)
    before = time.process_time() - time.thread_time()
    with Recording(exchange, recorder):
        for batches in tiles(trial, seconds // TILE):
            for batch in batches:  # this thread plays the loops, and is not counted
                for topic, _, at, data in batch:
                    exchange.rings[topic].publish(at, data)
                time.sleep(INTERVAL)
    assert recorder.dropped == 0
    return (time.process_time() - time.thread_time() - before) / seconds


def record(trial: Trial, path: Path, seconds: int) -> list[float]:
    """As fast as possible. Returns this process's memory after each tile."""
    recorder = Recorder(path, trial.header, trial.policy_file)
    memory = []
    for batches in tiles(trial, seconds // TILE):
        for batch in batches:
            for message in batch:
                recorder.write(*message)
            recorder.flush()
        memory.append(resident_megabytes())
    recorder.close()
    assert recorder.dropped == 0, "the disk did not keep up"
    return memory


def command(*arguments: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of a `surefoot` command."""
    began = time.perf_counter()
    line = [sys.executable, "-m", "surefoot", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, f"{arguments} failed"
    return (
        time.perf_counter() - began,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / 1e6,
    )


def given_log(options, folder: str) -> Path:
    """The user's, or that of a new lockstep walk of a minute."""
    if options.log is None:
        walk = "--command", "0.5,0,0", "--duration", 57, "--terrain", "rough"
        command("run", "--lockstep", *walk, "--log", Path(folder, "minute.mcap"))
    return (options.log or Path(folder, "minute.mcap")).resolve()


def main():
    options = parser(__doc__)
    options.add_argument("log", type=Path, nargs="?")
    options.add_argument("--minutes", type=int, default=10, help="of the long log")
    options = options.parse_args()
    table = Table("performance", "logs", f"A log of {options.minutes} minutes", "Figure", "Value")
    with tempfile.TemporaryDirectory() as folder:
        trial, log = read_log(given_log(options, folder)), Path(folder, "long.mcap")
        share = recording_share(trial, Path(folder, "paced.mcap"), 30)
        table.row("Recording in real time, % of a core", 100 * share)
        memory = record(trial, log, 60 * options.minutes)
        table.row("Size, MB", round(log.stat().st_size / 1e6))
        growth = np.median(memory[-6:]) - np.median(memory[6:12])
        table.row("The recorder's growth after the second minute, MB", growth)
        for form in "csv", "parquet":
            wall, _, peak = command("export", log, "--format", form, "--output", Path(folder, form))
            table.row(f"Export to {form}", f"{wall:.1f} s, {peak:.0f} MB of memory")
    table.target("recording takes under 5% of a core", share < 0.05)
    conclude(options, table)


if __name__ == "__main__":
    main()
