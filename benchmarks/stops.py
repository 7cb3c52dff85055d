"""How soon a stop reaches the virtual robot: median and worst of 20, at random gait phases.

    python -m benchmarks.stops [--lockstep-only] [--repeats 20]

A stop is timed from its cause to the first damping command that the robot receives. For tilt the
cause is the start of the physics step in which the trunk passes the limit. In real time this
process is the robot, `surefoot run --attach` drives it over DDS, and the signals are real.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from surefoot.deploy.ipc.latch import request_stop
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.automatic import FIRST_STAND_DELAY
from surefoot.deploy.processes import realtime, undamped
from surefoot.deploy.processes.realtime import realtime_link
from surefoot.deploy.script import Script
from surefoot.go2.command import only_damps
from surefoot.go2.rotations import tilt
from surefoot.policy_export.loading import load_policy
from surefoot.safety.config import SafetyConfig
from surefoot.sim2real.lockstep import Lockstep
from surefoot.sim2real.robot.faults import inject
from surefoot.sim2real.robot.serving import serve_robot
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

ROBOT_CAUSES = ("remote-estop", "tilt", "imu-nan")
PROCESS_CAUSES = ("controller-kill", "controller-freeze", "guard-kill", "guard-freeze")
COMMAND = (0.5, 0.0, 0.0)
MAX_TILT = SafetyConfig().max_tilt


class Witness(VirtualGo2):
    """Notes when the cause arose and when damping arrived."""

    def __init__(self, seed: int, cause: str, clock: Callable[[], float] | None = None) -> None:
        super().__init__(SimConfig(seed=seed))
        self.clock = clock or (lambda: self.time)
        self.cause = cause
        self.driven = self.caused = self.damped = None

    def step(self) -> bytes | None:
        began = self.clock()
        state = super().step()
        if self.cause == "tilt" and not self.caused and tilt(self.truth().quaternion) > MAX_TILT:
            self.caused = began
        return state

    def receive(self, lowcmd: bytes) -> None:
        super().receive(lowcmd)
        self.driven = self.driven or self.clock()
        if not self.damped and only_damps(lowcmd):
            self.damped = self.clock()

    @property
    def latency_ms(self) -> float:
        # The IMU's offset can stop the robot a step before its true tilt is past the limit.
        return 1000 * (self.damped - (self.caused or self.damped))


class Nowhere:
    def write(self, *_: object) -> None:
        pass


def onset(seed: int) -> float:
    """Seconds into the walk."""
    return float(np.random.default_rng(seed).uniform(0.6, 1.1))


def in_lockstep(cause: str, seed: int) -> float:
    policy = load_policy(Path("default"))
    config = RunConfig(faults=[{"name": cause, "at": onset(seed)}])
    mission = Mission(facts_of(policy), config, Script.constant(COMMAND, 5))
    with Witness(seed, cause) as robot:
        run, before = Lockstep(policy, mission, robot), 0.0
        for now in run.steps(Nowhere()):
            if run.injected.begun and cause != "tilt":
                robot.caused = robot.caused or before
            if robot.damped:
                return robot.latency_ms
            before = now
    raise AssertionError(f"{cause} never stopped the robot")


def in_real_time(cause: str, seed: int) -> float:
    with (
        free_domain() as domain,
        tempfile.TemporaryDirectory() as folder,
        Witness(seed, cause, time.monotonic) as robot,
    ):
        network = Network.loopback(domain)
        command = ["run", "--attach", str(domain), "--command", ",".join(map(str, COMMAND))]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        run = subprocess.Popen([sys.executable, "-m", "surefoot", *command], cwd=folder, **quiet)
        with realtime_link(network, realtime.VIRTUAL_ROBOT) as link:
            pending, deadline = True, time.monotonic() + 60
            delay = WALK_BEGINS - FIRST_STAND_DELAY + onset(seed)
            for _ in serve_robot(robot, link):
                if robot.damped or time.monotonic() > deadline:
                    break
                if pending and robot.driven and time.monotonic() > robot.driven + delay:
                    pending = False
                    provoke(robot, run.pid)
        request_stop(network)
        run.wait()
        undamped.forget(network)
    assert robot.damped and not pending, f"{cause}: no stop, or one before its cause"
    return robot.latency_ms


def provoke(robot: Witness, launcher: int) -> None:
    if robot.cause in ROBOT_CAUSES:
        robot.caused = None if robot.cause == "tilt" else time.monotonic()
        return inject(robot, robot.cause)
    role, action = robot.cause.split("-")
    children = Path(f"/proc/{launcher}/task/{launcher}/children").read_text().split()
    (pid,) = (p for p in children if f"{role}_process" in Path(f"/proc/{p}/cmdline").read_text())
    robot.caused = time.monotonic()
    return os.kill(int(pid), signal.SIGKILL if action == "kill" else signal.SIGSTOP)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockstep-only", action="store_true")
    parser.add_argument("--repeats", type=int, default=20)
    options = parser.parse_args()
    print("| Cause | Lockstep, median and worst, ms | Real time, median and worst, ms |")
    for cause in ROBOT_CAUSES + PROCESS_CAUSES:
        cells = [cause]
        for trial in (in_lockstep, in_real_time)[: 2 - options.lockstep_only]:
            latencies = [trial(cause, seed) for seed in range(options.repeats)]
            cells.append(f"{np.median(latencies):.1f}, {max(latencies):.1f}")
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
