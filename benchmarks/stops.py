"""How soon a stop reaches the virtual robot, at random gait phases.

    python -m benchmarks.stops [--lockstep-only] [--repeats N]

A stop is timed from its cause to the first damping command that the robot receives. For tilt the
cause is the start of the physics step in which the trunk passes the limit. In real time this
process is the robot, `surefoot run --attach` drives it over DDS, and the signals are real.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, endings, parser, unstalled
from benchmarks.walkers import load_walker
from surefoot.deploy.ipc.latch import request_stop
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.operator.automatic import FIRST_STAND_DELAY
from surefoot.deploy.processes import realtime, undamped
from surefoot.deploy.processes.realtime import realtime_link
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.go2.command import only_damps
from surefoot.go2.rotations import tilt
from surefoot.go2.state import PERIOD
from surefoot.safety.config import SafetyConfig
from surefoot.sim2real.robot.faults import inject
from surefoot.sim2real.robot.serving import serve_robot
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.summary import summarise_log

ROBOT_CAUSES = ("remote-estop", "tilt", "imu-nan")
PROCESS_CAUSES = ("controller-kill", "controller-freeze", "guard-kill", "guard-freeze")
# ms, for the robot's causes and the processes': of the worst in lockstep, and the real-time median.
TARGETS = {"lockstep": (max, 4, 60), "real time": (np.median, 10, 60)}
COMMAND = (0.5, 0.0, 0.0)
MAX_TILT = SafetyConfig().max_tilt


class Witness:
    """Notes when a fault was injected, when its cause arose, and when damping reached the robot."""

    def __init__(self, robot: VirtualGo2, cause: str, clock: Callable[[], float]) -> None:
        self.robot, self.cause, self.clock = robot, cause, clock
        self.driven = self.injected = self.tilted = self.damped = None
        self._step, robot.step = robot.step, self.step
        self._receive, robot.receive = robot.receive, self.receive

    def step(self) -> bytes | None:
        began, state = self.clock(), self._step()
        if self.tilted is None and tilt(self.robot.truth().quaternion) > MAX_TILT:
            self.tilted = began
        return state

    def receive(self, lowcmd: bytes) -> None:
        self._receive(lowcmd)
        self.driven = self.driven or self.clock()
        if self.damped is None and only_damps(lowcmd):
            self.damped = self.clock()

    def latency_ms(self) -> float | None:
        """None if the IMU's offset stopped the robot just before its true tilt passed the limit."""
        if self.damped is None or self.injected is None or self.damped < self.injected:
            raise RuntimeError(f"{self.cause}: there was no stop, or one before the injection")
        caused = self.tilted if self.cause == "tilt" else self.injected
        return None if caused is None or caused > self.damped else 1000 * (self.damped - caused)


def onset(seed: int) -> float:
    """Seconds into the walk."""
    return float(np.random.default_rng(seed).uniform(0.6, 1.1))


def in_lockstep(cause: str, seed: int) -> dict:
    config = RunConfig(faults=[{"name": cause, "at": onset(seed)}], sim={"seed": seed})
    with Walk(Scenario(load_walker("default"), config, Script.constant(COMMAND, 5))) as run:
        witness = Witness(run.robot, cause, lambda: run.time)
        if run.wait(until=lambda _: run.run.injected.begun):
            witness.injected = run.time - PERIOD
        run.wait()
        return run.outcome().summary | {"ms": witness.latency_ms()}


def in_real_time(cause: str, seed: int, log: Path) -> dict:
    with free_domain() as domain, VirtualGo2(SimConfig(seed=seed)) as robot:
        network, witness = Network.loopback(domain), Witness(robot, cause, time.monotonic)
        command = ["run", "--attach", str(domain), "--command", ",".join(map(str, COMMAND))]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        run = subprocess.Popen([sys.executable, "-m", "surefoot", *command, "--log", log], **quiet)
        with realtime_link(network, realtime.VIRTUAL_ROBOT) as link:
            deadline, delay = time.monotonic() + 60, WALK_BEGINS - FIRST_STAND_DELAY + onset(seed)
            for _ in serve_robot(robot, link):
                if witness.damped or (now := time.monotonic()) > deadline:
                    break
                if not witness.injected and witness.driven and now > witness.driven + delay:
                    cause_it(witness, run.pid)
        request_stop(network)
        run.wait()
        undamped.forget(network)
    return summarise_log(log) | {"ms": witness.latency_ms()}


def cause_it(witness: Witness, launcher: int) -> None:
    if witness.cause in ROBOT_CAUSES:
        witness.injected = time.monotonic()
        return inject(witness.robot, witness.cause)
    role, action = witness.cause.split("-")
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    (pid,) = (p for p in children if f"{role}_process" in Path(f"/proc/{p}/cmdline").read_text())
    witness.injected = time.monotonic()
    return os.kill(int(pid), signal.SIGKILL if action == "kill" else signal.SIGSTOP)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lockstep-only", action="store_true")
    options.add_argument("--repeats", type=int, default=2)
    options = options.parse_args()
    clocks = {"lockstep": in_lockstep}
    if not options.lockstep_only:
        clocks["real time"] = lambda *case: unstalled(partial(in_real_time, *case))
    columns = "Median, ms", "Worst, ms", "Before the true tilt", "Endings", "Repeated for a stall"
    sample = f"{options.repeats} stops of each kind"
    table, late = Table("safety", "stop-times", sample, "Cause", "Clock", *columns), []
    for cause, (clock, trial) in product(ROBOT_CAUSES + PROCESS_CAUSES, clocks.items()):
        runs = [trial(cause, seed) for seed in range(options.repeats)]
        times = [run["ms"] for run in runs if run["ms"] is not None]
        figures = (np.median(times), max(times)) if times else ("", "")
        stalled = sum(run.get("stalled", 0) for run in runs)
        table.row(f"`{cause}`", clock, *figures, len(runs) - len(times), endings(runs), stalled)
        statistic, *limits = TARGETS[clock]
        late.append(times and statistic(times) > limits[cause in PROCESS_CAUSES] + 1e-6)
    text = "4 ms in lockstep and a median of 10 in real time, or 60 for a lost process"
    table.target(text, not any(late))
    conclude(options, table)


if __name__ == "__main__":
    main()
