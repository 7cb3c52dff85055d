"""Every speed target, with ours beside its baseline from the same run. Takes about 10 minutes.

    make bench

Prints a table, and writes the figures behind it to results/bench.json. A missed target gives
status 1.
"""

import json
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import batch, driving, onboard, ranking, round_trip, supervisor_update, viewer, wire
from benchmarks.commands import command_seconds
from benchmarks.results import Table, conclude, finished, parser, unstalled
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, walk
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.reader import read_log

CLIENT_CALLS = 750


def first_command(log: Path) -> dict[str, float]:
    began = time.time()
    command_seconds("run", "--command", "0.5,0,0", "--duration", 0.1, "--log", log)
    trial = read_log(log)
    return {"seconds": trial.header.started + trial.lowcmd["time"][0] - began}


def simulation() -> dict[str, float]:
    policy, figures = load_policy(Path("default")), {}
    walk(Scenario(policy, RunConfig(), Script.constant((0.5, 0, 0), 1)))
    for name, terrain in ("lockstep", "rough"), ("lockstep_flat", "flat"):
        config, began = RunConfig(sim={"terrain": terrain}), time.perf_counter()
        outcome = walk(Scenario(policy, config, Script.constant((0.5, 0, 0), 60)))
        figures[name] = outcome.trial.guard["time"][-1] / (time.perf_counter() - began)
        assert finished([outcome.summary]), outcome.summary
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "long.mcap")
        command_seconds("run", "--command", "0.5,0,0", "--duration", 60, "--lockstep", "--log", log)
        began = time.perf_counter()
        figures["replay"] = replay_log(log).seconds / (time.perf_counter() - began)
        short = "run", "--command", "0.5,0,0", "--duration", 1, "--lockstep", "--log"
        runs = [command_seconds(*short, Path(folder, f"short{n}.mcap")) for n in range(5)]
        figures["short_run_s"] = statistics.median(runs)
    starts = [unstalled(first_command) for _ in range(3)]
    figures["first_command_s"] = statistics.median(each["seconds"] for each in starts)
    figures["stalled"] = sum(each["stalled"] for each in starts)
    figures["help_s"] = statistics.median(command_seconds("--help") for _ in range(5))
    return figures


def evidence() -> dict[str, float]:
    """The batch, pre-flight and compare. All use the bundled policy, which is a plain MLP."""
    figures = {f"batch_{cores}": batch.times_real_time(cores) for cores in (1, 2)}
    with tempfile.TemporaryDirectory() as folder:
        passed = Path(folder, "preflight")
        figures["preflight_s"] = command_seconds("preflight", "-o", passed, may_fail=True)
        figures["hunt_minutes"] = json.loads((passed / "result.json").read_text())["hunt"][
            "minutes"
        ]
        figures["compare_s"] = ranking.compared(ranking.checkpoints(Path(folder, "run")))["seconds"]
    return figures


def main() -> None:
    options = parser(__doc__).parse_args()
    messages, trip, update = wire.measure(), round_trip.measure(), supervisor_update.measure()
    loops, simulated = onboard.measure(), simulation() | evidence()
    default_us = supervisor_update.default_update_us()
    client, watched = unstalled(partial(driving.latency, CLIENT_CALLS)), unstalled(viewer.measure)
    ours, bare = loops["ours"], loops["sdk_loop"]
    hunted = simulated["hunt_minutes"] / 60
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
        ("batch on one core, ms a minute", 60_000 / simulated["batch_1"], 60_000, 400),
        ("the same on two", 60_000 / simulated["batch_2"], 60_000 / simulated["batch_1"], 1.8),
        (f"pre-flight that hunts {hunted:.1f} hours, s", simulated["preflight_s"], 120, 1),
        ("compare of ten checkpoints, s", simulated["compare_s"], 300, 1),
        ("client's call to policy p99, ms", client["to_policy_p99_ms"], 22, 1),
        ("viewer's lag p95, ms", watched["socket_lag_p95_ms"], 200, 1),
        ("warm lockstep run of 1 s, ms", 1000 * simulated["short_run_s"], 700, 1),
        ("--help, ms", 1000 * simulated["help_s"], 300, 1),
        ("run to first motor command, ms", 1000 * simulated["first_command_s"], 2000, 1),
    ]
    stalled = sum(each["stalled"] for each in (ours, loops["with_ros"], simulated, client, watched))
    sample = f"One run. All walks finished, except {stalled} that were repeated after a stall"
    table = Table("performance", "speed", sample, "Work", "Ours", "Baseline", "Ratio", "Target")
    for work, mine, baseline, target in rows:
        bold = "**" if baseline < target * mine else ""
        ratio = f"{bold}{baseline / mine:.1f}{bold}"
        table.row(work.replace("_", " "), f"{mine:.1f}", f"{baseline:.1f}", ratio, target)
    drifts = (f"{each['drift_ms_per_s']:z.3f}" for each in (ours, bare))
    table.row("policy drift, ms a second", *drifts, "", "")
    table.row("replay, times real time", simulated["replay"], "", "", "")
    table.row("lockstep on rough ground, times real time", simulated["lockstep"], "", "", "")
    table.row("lockstep on flat ground, times real time", simulated["lockstep_flat"], "", "", "")
    table.row("viewer, % of a core", 100 * watched["cpu"], "", "", "")
    missed = sum(baseline < target * mine for _, mine, baseline, target in rows)
    table.target(f"every ratio reaches its target; {missed} do not, in bold", not missed)
    everything = {"wire": messages, "round_trip": trip, "gp_mpc": update, **loops, **simulated}
    everything |= {"default_supervisor_us": default_us, "client": client, "viewer": watched}
    Path("results").mkdir(exist_ok=True)
    Path("results/bench.json").write_text(json.dumps(everything, indent=2))
    conclude(options, table)


if __name__ == "__main__":
    main()
