"""Driving by waypoints, by the client and by ROS 2.

    python -m benchmarks.driving square --seeds 100 110   a 5 m square, on field robots
    python -m benchmarks.driving latency                  from `drive` to the policy's input
    python -m benchmarks.driving cpu                      the stack with ROS 2, beside an SDK loop

`cpu` needs `make test-ros` first, and a network namespace of its own, for it starts a stock node:
    unshare --net --map-root-user sh -c 'ip link set lo up && python -m benchmarks.driving cpu'
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import onboard
from benchmarks.results import unstalled
from benchmarks.walkers import WALKERS, load_walker
from surefoot.client import connect
from surefoot.deploy.link.interfaces import interfaces
from surefoot.deploy.route import Route
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials import channels
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise, walks_of
from surefoot.trials.tables import latest

SQUARE = Route(waypoints=[{"x": x, "y": y} for x, y in ((5, 0), (5, 5), (0, 5), (0, 0))])


def square(name: str, seed: int, terrain: str) -> dict[str, object]:
    config = RunConfig(sim={"variation": "field", "seed": seed, "terrain": terrain})
    trial = run_lockstep(load_walker(name), config, SQUARE)
    summary, walks, truth = summarise(trial), walks_of(trial.guard), trial.truth
    if not len(walks):
        return {"policy": name, "seed": seed, "miss": np.inf, "stop": summary["stop_reason"]}
    walking = trial.guard[trial.guard["time"] >= walks[0, 0]]
    standing = walking[np.argmax(walking["mode"] != walking["mode"][0])]
    first, last = truth[latest(truth["time"], [walks[0, 0], standing["time"]])]
    turned = np.diff(roll_pitch_yaw(np.array([first["quaternion"], last["quaternion"]]))[:, 2])[0]
    heading = turned - (standing["pose"][2] - walking["pose"][0, 2])
    miss = float(np.hypot(*(last["position"] - first["position"])[:2]))
    return {
        "policy": name,
        "seed": seed,
        "miss": np.inf if summary["stop_reason"] else miss,
        "miss_by_odometry": float(np.hypot(*(standing["pose"] - walking["pose"][0])[:2])),
        "heading_error": float(np.angle(np.exp(1j * heading))),
        "seconds": summary["walk_seconds"],
        "stop": summary["stop_reason"],
        "fell": summary["fell"],
    }


def squares(names: list[str], seeds: range, terrain: str) -> dict[str, object]:
    """Each policy meets other robots. A run that is stopped counts as a miss by infinity."""
    runs = []
    for index, name in enumerate(names):
        for seed in seeds:
            runs.append(square(name, seed + 1000 * index, terrain))
            print(json.dumps(runs[-1]), flush=True)
    misses = np.array([run["miss"] for run in runs])
    return {
        "runs": len(runs),
        "stopped": int(np.isinf(misses).sum()),
        "within_0.2_m": int((misses <= 0.2).sum()),
        "median_miss": np.median(misses),
        "by_policy": dict(zip(names, np.median(misses.reshape(len(names), -1), 1), strict=True)),
    }


def latency(calls: int, log: Path) -> dict[str, float]:
    """To the start of the first policy tick whose command comes of the call, before the ramp."""
    random, sent = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SUREFOOT_SOCKET"] = f"{folder}/socket"
        command = [*onboard.SUREFOOT, "run", "--listen", "--log", log]
        with (
            onboard.started(command, stdout=subprocess.DEVNULL) as run,
            connect(timeout=60) as robot,
        ):
            robot.wait_for_control()
            for _ in range(calls):
                time.sleep(random.uniform(0.01, 0.03))
                called = time.monotonic()
                robot.drive(0.4)
                sent.append((called, time.monotonic()))
            robot.finish()
            assert run.wait() == 0
        trial = read_log(log)
    (called, returned), messages = np.array(sent).T, trial.tables[channels.CLIENT][:calls]
    epoch = (returned - messages["arrived"]).min()  # at the latest, which overstates the latency
    consumed = trial.guard["client_seq"][trial.policy["guard_seq"]]
    used = trial.policy["time"][np.searchsorted(consumed, messages["sequence"])]
    spans = {"to_policy": used + epoch - called, "call": returned - called}
    return {
        f"{name}_p{share}_ms": 1000 * np.percentile(span, share)
        for name, span in spans.items()
        for share in (50, 99)
    }


def with_ros() -> float:
    """The stack's share of a core, while a node drives at 20 Hz and hears every sensor."""
    root = Path(__file__).resolve().parents[1]
    peer = [root / ".venv-ros/bin/python", "-I", root / "tests/programs/ros_node.py"]
    with onboard.virtual_robot() as domain, tempfile.TemporaryDirectory() as folder:
        options = ["--attach", str(domain), "--ros", "0", "--log", f"{folder}/run.mcap"]
        with (
            onboard.started([*onboard.SUREFOOT, "run", *options], stdout=subprocess.DEVNULL) as run,
            subprocess.Popen(
                peer, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as node,
        ):
            kinds = "DiagnosticArray", "Odometry", "Imu", "JointState"
            topics = "diagnostics", "odom", "imu", "joint_states"
            lines = [f"subscribe({k}, {t!r})" for k, t in zip(kinds, topics, strict=True)]
            for line in (*lines, "spin(until=lambda: status()['in_control'] == 'true')"):
                print(line, file=node.stdin, flush=True)
                assert json.loads(node.stdout.readline())
            print(f"drive(0.5, 0, {onboard.SECONDS + 1})", file=node.stdin, flush=True)
            share = onboard.cpu_share(onboard.onboard_processes(run.pid), onboard.SECONDS)
            node.communicate()
            return share


def cpu() -> dict[str, float]:
    if any(each.connected for each in interfaces().values()):
        raise SystemExit("Run this in a network namespace: a stock node multicasts.")
    ours, bare = with_ros(), onboard.bare()["cpu"]
    return {"with_ros": ours, "sdk_loop": bare, "ratio": bare / ours}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["square", "latency", "cpu"])
    parser.add_argument("--policies", nargs="+", default=["default", *WALKERS])
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 110], metavar=("FIRST", "END"))
    parser.add_argument("--terrain", default="flat")
    parser.add_argument("--calls", type=int, default=2000)
    given = parser.parse_args()
    measures = {
        "square": lambda: squares(given.policies, range(*given.seeds), given.terrain),
        "latency": lambda: unstalled(partial(latency, given.calls)),
        "cpu": cpu,
    }
    print(json.dumps(measures[given.what](), indent=2))
