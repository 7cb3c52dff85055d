"""Driving by waypoints, by the client and by ROS 2.

square   a 5 m square of waypoints, on field robots with default settings
latency  from `drive` to the policy's input
cpu      the stack with ROS 2, beside an SDK loop. It needs `make test-ros` first, and a network
         namespace of its own, for it starts a stock node:
    unshare --net --map-root-user sh -c 'ip link set lo up && python -m benchmarks.driving cpu'
"""

import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import onboard
from benchmarks.results import Table, conclude, endings, finished, parser, unstalled
from benchmarks.walkers import WALKERS, field_walk
from surefoot.client import connect
from surefoot.deploy.link.interfaces import interfaces
from surefoot.deploy.route import Route
from surefoot.evaluation.scenario import walk_all
from surefoot.trials import channels
from surefoot.trials.reader import read_log

SQUARE = Route(waypoints=[{"x": x, "y": y} for x, y in ((5, 0), (5, 5), (0, 5), (0, 0))])


def misses(outcome):
    """The true distances from the last waypoint at the end, and from the worst corner."""
    path = outcome.trial.truth["position"][:, :2] - outcome.trial.truth["position"][0, :2]
    corners = [np.hypot(*(path - (each.x, each.y)).T).min() for each in SQUARE.waypoints[:-1]]
    return outcome.summary | {"miss": np.hypot(*path[-1]), "corner": max(corners)}


def square(options):
    scenarios = [
        field_walk(name, 100 + 1000 * index, SQUARE, controller="adaptive", catch="default")
        for index, name in enumerate(["default", *WALKERS])
    ]
    walks = list(walk_all(scenarios, misses, options.workers))
    sample = f"{len(walks)} policies, one field robot each"
    table = Table("driving", "square", sample, "Endings", "Of those finished", "Median", "Worst")
    for key, name in ("miss", "from the goal, m"), ("corner", "from the worst corner, m"):
        values = [each[key] for each in finished(walks)]
        table.row(endings(walks), name, f"{np.median(values):.2f}", f"{max(values):.2f}")
    counted = [each["miss"] if finished([each]) else np.inf for each in walks]
    table.target(
        "a median miss of 0.2 m, with any other ending as a miss", np.median(counted) <= 0.2
    )
    return table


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


def cpu(_):
    if any(each.connected for each in interfaces().values()):
        raise SystemExit("Run this in a network namespace: a stock node multicasts.")
    ours, bare = with_ros(), onboard.bare()["cpu"]
    sample = f"{onboard.SECONDS} s of walking, while a node drives at 20 Hz and hears four topics"
    table = Table("driving", "ros", sample, "The stack with its bridge", "A bare SDK loop", "Ratio")
    table.row(f"{ours:.0%} of a core", f"{bare:.0%}", bare / ours)
    table.target("lighter than the bare loop", ours < bare)
    return table


def latencies(options):
    found = unstalled(partial(latency, options.calls))
    table = Table("driving", "latency", f"{options.calls} calls", "Median, ms", "p99, ms")
    table.row(found["to_policy_p50_ms"], found["to_policy_p99_ms"])
    table.target("22 ms at p99, where the policy's period is 20", found["to_policy_p99_ms"] <= 22)
    return table


if __name__ == "__main__":
    measures = {"square": square, "latency": latencies, "cpu": cpu}
    options = parser(__doc__)
    options.add_argument("what", choices=measures)
    options.add_argument("--calls", type=int, default=1500)
    options = options.parse_args()
    conclude(options, measures[options.what](options))
