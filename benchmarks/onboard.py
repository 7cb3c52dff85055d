"""What the whole stack costs in real time, beside a bare loop on unitree_sdk2py.

    python -m benchmarks.onboard              CPU and the policy's period, 20 s each
    python -m benchmarks.onboard --soak 1800  one long walk: memory, rates and stops
    python -m benchmarks.onboard --soak 1800 --ros --viewer
    python -m benchmarks.onboard --soak 60 --hogs 4 --ordinary-priority

Both sides drive a `surefoot sim`, whose own cost is not counted, with the bundled policy and the
same real-time priority. The bare loop is written as the SDK's examples are: a subscriber keeps
the last state, a 500 Hz thread writes, and the policy loop sleeps one period after its work.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.policy_tick import PlainRunner
from benchmarks.results import Table, conclude, finished, parser, unstalled
from benchmarks.ros_peer import ros_peer
from benchmarks.walkers import wandering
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
def virtual_robot(*options: str) -> Iterator[int]:
    with (
        free_domain() as domain,
        started(
            [*SUREFOOT, "sim", "--domain", str(domain), *options], stderr=subprocess.PIPE
        ) as sim,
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
    while time.monotonic() < began + seconds:
        time.sleep(1)
        after = used()  # which raises once a process has ended
    return (after - before) / (time.monotonic() - began)


def megabytes(pids: list[int], field: str) -> float:
    lines = (Path(f"/proc/{pid}/smaps_rollup").read_text().split(f"\n{field}:")[1] for pid in pids)
    return sum(int(line.split()[0]) for line in lines) * 1024 / 1e6


def await_walk(log: Path, run: subprocess.Popen) -> None:
    while not (log.exists() and Mode.WALKING in read_log(log, ["/guard"]).guard["mode"]):
        if run.poll() is not None:
            return
        time.sleep(0.5)


def timing(ticks: np.ndarray) -> dict[str, float]:
    error = np.diff(ticks) - PERIOD
    return {
        "period_error_p99_us": 1e6 * float(np.percentile(np.abs(error), 99)),
        "drift_ms_per_s": 1000 * float(error.mean() / PERIOD),
    }


def ours(log: Path, ros: bool = False) -> dict[str, float]:
    """With `ros`, a node drives."""
    with ExitStack() as stack:
        options = ["--attach", stack.enter_context(virtual_robot()), "--duration", SECONDS + 3]
        if ros:
            domain, heard = stack.enter_context(ros_peer(lambda: (0.5, 0.0, 0.0)))
        options += ["--ros", domain] if ros else ["--command", "0.5,0,0"]
        command = [*SUREFOOT, "run", *map(str, options), "--log", str(log), "--json"]
        run = stack.enter_context(started(command, stdout=subprocess.PIPE))
        await_walk(log, run)
        with suppress(OSError):  # it has ended
            cpu = cpu_share(onboard_processes(run.pid), SECONDS)
        summary = json.loads(run.communicate()[0])
        assert finished([summary]), summary["stop_reason"]
        assert not ros or heard["odom"] > 40 * SECONDS, heard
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
    return {
        "ours": unstalled(ours),
        "sdk_loop": bare(),
        "with_ros": unstalled(partial(ours, ros=True)),
    }


@contextmanager
def watching() -> Iterator[tuple[int, list[int]]]:
    """`surefoot view` with a client on its socket. Yields its pid, and the frames received."""
    import viser
    from websockets.exceptions import ConnectionClosed
    from websockets.sync.client import connect

    frames, protocol = [0], [f"viser-v{viser.__version__}"]

    def receive() -> None:
        with suppress(ConnectionClosed):
            for _ in client:
                frames[0] += 1

    with started([*SUREFOOT, "view", "--port", "0"], stdout=subprocess.PIPE) as view:
        address = "ws" + view.stdout.readline().strip().removeprefix("http")
        options = {"max_size": None, "proxy": None, "open_timeout": 60, "ping_timeout": None}
        with connect(address, subprotocols=protocol, **options) as client:
            threading.Thread(target=receive, daemon=True).start()
            yield view.pid, frames


def soak(
    seconds: int, hogs: int, ordinary_priority: bool, ros: bool, viewer: bool
) -> dict[str, object]:
    """With `ros`, a node sends the same changing commands that a script otherwise does."""
    script, began, figures = wandering(0, seconds), time.monotonic(), defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = folder / "run.mcap"
        options = ["--terrain", "rough", "--catch", "default", "--log", log, "--json"]
        if ros:
            peer = ros_peer(
                lambda: script.command_at((time.monotonic() - began) % seconds).tolist()
            )
            domain, figures["ros_messages"] = stack.enter_context(peer)
            options += ["--ros", domain, "--duration", seconds]
        else:
            (folder / "wander.yaml").write_text(script.model_dump_json())
            options += ["--script", folder / "wander.yaml"]
        demoted = ["setpriv", "--bounding-set=-sys_nice", "prlimit", "--rtprio=0"]
        command = [*demoted * ordinary_priority, *SUREFOOT, "run", *map(str, options)]
        run = stack.enter_context(started(command, stdout=subprocess.PIPE))
        await_walk(log, run)
        if run.poll() is not None:
            return json.loads(run.communicate()[0])
        walk_began, groups = time.monotonic(), {"onboard": onboard_processes(run.pid)}
        if viewer:
            pid, figures["viewer_frames"] = stack.enter_context(watching())
            groups["viewer"] = [pid]
        for _ in range(hogs):  # each in a session of its own, so that each gets a full share
            hog = ["timeout", str(seconds + 60), sys.executable, "-c", "while True: pass"]
            stack.enter_context(started(hog, start_new_session=True))
        for tenth in range(1, 11):
            with suppress(subprocess.TimeoutExpired):
                run.wait(walk_began + tenth * (seconds - 3) / 10 - time.monotonic())
                break
            for name, pids in groups.items():
                with suppress(ProcessLookupError, FileNotFoundError):  # the run is ending
                    memory = [round(megabytes(pids, field), 1) for field in ("Pss", "Rss")]
                    figures[f"{name}_pss_and_rss_mb"].append(memory)
        summary = json.loads(run.communicate()[0])
        return {**figures, "log_mb": log.stat().st_size / 1e6, **summary}


def main():
    options = parser(__doc__)
    options.add_argument("--soak", type=int, metavar="SECONDS")
    options.add_argument("--hogs", type=int, default=0)
    options.add_argument("--ordinary-priority", action="store_true")
    options.add_argument("--ros", action="store_true")
    options.add_argument("--viewer", action="store_true")
    given = options.parse_args()
    if not given.soak:
        return print(json.dumps(measure(), indent=2))
    found = soak(given.soak, given.hogs, given.ordinary_priority, given.ros, given.viewer)
    table = Table("performance", "soak", f"One real-time walk of {given.soak} s", "Figure", "Value")
    keys = "ending", "stop_reason", "faults", "catches", "log_dropped", "log_mb", "hint"
    keys += "policy_hz", "supervisor_hz", "lowcmd_hz", "guard_lateness_p99", "guard_lateness_max"
    for key in keys:
        table.row(f"`{key}`", found.get(key))
    for group in "onboard", "viewer":
        if memory := found.get(f"{group}_pss_and_rss_mb"):
            table.row(f"{group} PSS at each tenth, MB", ", ".join(f"{m:.0f}" for m, _ in memory))
    table.target("the walk finishes", finished([found]))
    return conclude(given, table)


if __name__ == "__main__":
    main()
