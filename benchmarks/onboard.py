"""What the whole stack costs in real time, beside a bare loop on unitree_sdk2py.

    python -m benchmarks.onboard              CPU and the policy's period, 20 s each
    python -m benchmarks.onboard --soak 1800  one long walk: memory, rates and stops
    python -m benchmarks.onboard --soak 60 --hogs 4 --ordinary-priority

Both sides drive a `surefoot sim`, whose own cost is not counted, with the bundled policy and the
same real-time priority. The bare loop is written as the SDK's examples are: a subscriber keeps
the last state, a 500 Hz thread writes, and the policy loop sleeps one period after its work.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.policy_tick import PlainRunner
from benchmarks.safety import wandering
from benchmarks.wire import sdk_command_filler
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.link.sdk import join_with_sdk
from surefoot.deploy.processes import realtime
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.senses import standing_senses
from surefoot.safety.modes import Mode
from surefoot.trials.reader import read_log

SUREFOOT = [sys.executable, "-m", "surefoot"]
SECONDS, PERIOD = 20, 0.02


@contextmanager
def started(command: list[str], **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def virtual_robot() -> Iterator[int]:
    with (
        free_domain() as domain,
        started([*SUREFOOT, "sim", "--domain", str(domain)], stderr=subprocess.PIPE) as sim,
    ):
        sim.stderr.readline()
        yield domain


def onboard_processes(launcher: int) -> list[int]:
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    commands = {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in children}
    return [launcher, *(pid for pid, command in commands.items() if "simulator" not in command)]


def cpu_share(pids: list[int], seconds: float) -> float:
    def used() -> float:
        threads = (task for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())
        return sum(int((task / "schedstat").read_text().split()[0]) for task in threads) / 1e9

    before, began = used(), time.monotonic()
    time.sleep(seconds)
    return (used() - before) / (time.monotonic() - began)


def megabytes(pids: list[int], field: str) -> float:
    lines = (Path(f"/proc/{pid}/smaps_rollup").read_text().split(f"\n{field}:")[1] for pid in pids)
    return sum(int(line.split()[0]) for line in lines) * 1024 / 1e6


def await_walk(log: Path) -> None:
    while not (log.exists() and Mode.WALKING in read_log(log, ["/guard"]).guard["mode"]):
        time.sleep(0.5)


def timing(ticks: np.ndarray) -> dict[str, float]:
    error = np.diff(ticks) - PERIOD
    return {
        "period_error_p99_us": 1e6 * float(np.percentile(np.abs(error), 99)),
        "drift_ms_per_s": 1000 * float(error.mean() / PERIOD),
    }


def ours() -> dict[str, float]:
    with virtual_robot() as domain, tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "run.mcap")
        options = ["--attach", domain, "--command", "0.5,0,0", "--duration", SECONDS + 3]
        command = [*SUREFOOT, "run", *map(str, options), "--log", str(log)]
        with started(command, stdout=subprocess.DEVNULL) as run:
            await_walk(log)
            cpu = cpu_share(onboard_processes(run.pid), SECONDS)
            assert run.wait() == 0
        ticks = read_log(log, ["/policy"]).policy
    return {"cpu": cpu, **timing(ticks["time"][ticks["wanted"][:, 0] > 0])}


def sdk_loop(domain: int, results) -> None:
    policy = load_policy(Path("default"))
    runner, senses = PlainRunner(policy), standing_senses(policy.default_pose)
    realtime.go_realtime(realtime.POLICY)
    os.sched_setaffinity(0, range(os.cpu_count()))
    with join_with_sdk(Network.loopback(domain)):
        from unitree_sdk2py.core.channel import ChannelPublisher, ChannelSubscriber
        from unitree_sdk2py.idl.unitree_go.msg.dds_ import LowCmd_, LowState_
        from unitree_sdk2py.utils.thread import RecurrentThread

        fill, latest, ticks = sdk_command_filler(), {}, []
        publisher = ChannelPublisher("rt/lowcmd", LowCmd_)
        subscriber = ChannelSubscriber("rt/lowstate", LowState_)
        publisher.Init()
        subscriber.Init(lambda state: latest.update(state=state), 10)
        latest["rows"] = [[q, 0.0, 0.0, 60.0, 5.0] for q in policy.default_pose.tolist()]
        RecurrentThread(0.002, lambda: publisher.Write(fill(latest["rows"]))).Start()
        time.sleep(2)
        results.put("walking")
        while len(ticks) < (SECONDS + 1) / PERIOD:
            ticks.append(time.monotonic())
            imu, motors = latest["state"].imu_state, latest["state"].motor_state[:12]
            senses = senses._replace(
                quaternion=np.array(imu.quaternion),
                gyro=np.array(imu.gyroscope),
                q=np.array([motor.q for motor in motors]),
                dq=np.array([motor.dq for motor in motors]),
                command=np.array([0.5, 0.0, 0.0]),
            )
            gains = zip(runner.step(senses).tolist(), policy.kp, policy.kd, strict=True)
            latest["rows"] = [[q, 0.0, 0.0, kp, kd] for q, kp, kd in gains]
            time.sleep(PERIOD)
        results.put(ticks)
        time.sleep(60)


def bare() -> dict[str, float]:
    context = get_context("spawn")
    results = context.Queue()
    with virtual_robot() as domain:
        loop = context.Process(target=sdk_loop, args=(domain, results))
        loop.start()
        try:
            results.get(timeout=60)
            cpu = cpu_share([loop.pid], SECONDS)
            return {"cpu": cpu, **timing(np.array(results.get(timeout=60)))}
        finally:
            loop.kill()
            loop.join()


def measure() -> dict[str, dict[str, float]]:
    return {"ours": ours(), "sdk_loop": bare()}


def soak(seconds: int, hogs: int, ordinary_priority: bool) -> dict[str, object]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        script, log = folder / "wander.yaml", folder / "run.mcap"
        script.write_text(wandering(0, seconds).model_dump_json())
        options = ["--terrain", "rough", "--script", script, "--log", log, "--json"]
        demoted = ["setpriv", "--bounding-set=-sys_nice", "prlimit", "--rtprio=0"]
        command = [*demoted * ordinary_priority, *SUREFOOT, "run", *map(str, options)]
        run = stack.enter_context(started(command, stdout=subprocess.PIPE))
        await_walk(log)
        for _ in range(hogs):  # each in a session of its own, so that each gets a full share
            hog = ["timeout", str(seconds + 60), sys.executable, "-c", "while True: pass"]
            stack.enter_context(started(hog, start_new_session=True))
        pids, memory = onboard_processes(run.pid), []
        for _ in range(10):
            time.sleep((seconds - 3) / 10)
            if run.poll() is not None:
                break
            memory.append([round(megabytes(pids, field)) for field in ("Pss", "Rss")])
        return {"pss_and_rss_mb": memory, **json.loads(run.communicate()[0])}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=int, metavar="SECONDS")
    parser.add_argument("--hogs", type=int, default=0)
    parser.add_argument("--ordinary-priority", action="store_true")
    given = parser.parse_args()
    result = soak(given.soak, given.hogs, given.ordinary_priority) if given.soak else measure()
    print(json.dumps(result, indent=2))
