"""Every speed target, with ours beside its baseline from the same run. Takes about 4 minutes.

    make bench

Prints a table, and writes the figures behind it to results/bench.json.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line does, before numpy loads

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import driving, onboard, round_trip, supervisor_update, viewer, wire
from benchmarks.commands import command_seconds
from surefoot.deploy.script import Script
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.reader import read_log

CLIENT_CALLS = 750


def unstopped(measure: Callable[[], dict[str, float]]) -> dict[str, float]:
    """The guard rightly stops a walk for a stall of the host. That walk is then taken again."""
    for _ in range(onboard.ATTEMPTS - 1):
        try:
            return measure()
        except Exception as error:
            print(f"Again, after {error!r}", file=sys.stderr)
    return measure()


def simulation() -> dict[str, float]:
    policy, figures = load_policy(Path("default")), {}
    run_lockstep(policy, RunConfig(), Script.constant((0.5, 0, 0), 1))
    for name, terrain in ("lockstep", "rough"), ("lockstep_flat", "flat"):
        config, began = RunConfig(sim={"terrain": terrain}), time.perf_counter()
        trial = run_lockstep(policy, config, Script.constant((0.5, 0, 0), 60))
        figures[name] = trial.guard["time"][-1] / (time.perf_counter() - began)
    with tempfile.TemporaryDirectory() as folder:
        log, first_commands = Path(folder, "long.mcap"), []
        command_seconds("run", "--command", "0.5,0,0", "--duration", 60, "--lockstep", "--log", log)
        began = time.perf_counter()
        figures["replay"] = replay_log(log).seconds / (time.perf_counter() - began)
        short = "run", "--command", "0.5,0,0", "--duration", 1, "--lockstep", "--log"
        runs = [command_seconds(*short, Path(folder, f"short{n}.mcap")) for n in range(5)]
        figures["short_run_s"] = statistics.median(runs)
        for attempt in range(3):
            log, began = Path(folder, f"{attempt}.mcap"), time.time()
            command_seconds(
                "run", "--command", "0.5,0,0", "--duration", 0.1, "--log", log, may_fail=True
            )
            trial = read_log(log)
            first_commands.append(trial.header.started + trial.lowcmd["time"][0] - began)
    figures["first_command_s"] = statistics.median(first_commands)
    figures["help_s"] = statistics.median(command_seconds("--help") for _ in range(5))
    return figures


def main() -> None:
    messages, trip, update = wire.measure(), round_trip.measure(), supervisor_update.measure()
    loops, simulated = onboard.measure(), simulation()
    default_us = supervisor_update.default_update_us()
    client, watched = unstopped(lambda: driving.latency(CLIENT_CALLS)), unstopped(viewer.measure)
    ours, bare = loops["ours"], loops["sdk_loop"]
    period = "period_error_p99_us"
    # Work, ours, baseline, and how many times lower ours should be.
    rows = [
        *((f"{name}, µs", row["ours_us"], row["sdk_us"], 30) for name, row in messages.items()),
        *((f"round trip {k}, µs", r["ours_us"], r["sdk_loop_us"], 4) for k, r in trip.items()),
        ("whole stack, % of a core", 100 * ours["cpu"], 100 * bare["cpu"], 3),
        ("the same with ROS 2", 100 * loops["with_ros"]["cpu"], 100 * bare["cpu"], 1),
        *((f"GP-MPC {k}, µs", r["ours_us"], r["plain_us"], 4) for k, r in update.items()),
        ("default supervisor at 25 Hz, µs", default_us, update["paced_25_hz"]["plain_us"], 1),
        ("policy period error p99, µs", ours[period], bare[period], 2),
        ("lockstep, ms a second", 1000 / simulated["lockstep"], 1000, 40),
        ("replay, ms a second", 1000 / simulated["replay"], 1000, 60),
        ("client's call to policy p99, ms", client["to_policy_p99_ms"], 22, 1),
        ("viewer's lag p95, ms", watched["socket_lag_p95_ms"], 200, 1),
        ("warm lockstep run of 1 s, ms", 1000 * simulated["short_run_s"], 700, 1),
        ("--help, ms", 1000 * simulated["help_s"], 300, 1),
        ("run to first motor command, ms", 1000 * simulated["first_command_s"], 2000, 1),
    ]
    print(f"{'work':36}{'ours':>9}{'baseline':>10}{'ratio':>8}{'target':>8}")
    for work, mine, baseline, target in rows:
        verdict = "" if baseline / mine >= target else "  MISSED"
        work = work.replace("_", " ")
        print(f"{work:36}{mine:9.1f}{baseline:10.1f}{baseline / mine:8.1f}{target:8}{verdict}")
    drifts = ours["drift_ms_per_s"], bare["drift_ms_per_s"]
    print("Policy drift: {:.3f} ms a second, against {:.1f}.".format(*drifts))
    print("Viewer: {cpu:.1%} of a core, and {unwatched_cpu:.1%} unwatched.".format(**watched))
    print(f"Lockstep on flat ground: {simulated['lockstep_flat']:.1f} times real time.")
    everything = {"wire": messages, "round_trip": trip, "gp_mpc": update, **loops, **simulated}
    everything |= {"default_supervisor_us": default_us, "client": client, "viewer": watched}
    Path("results").mkdir(exist_ok=True)
    Path("results/bench.json").write_text(json.dumps(everything, indent=2))


if __name__ == "__main__":
    main()
