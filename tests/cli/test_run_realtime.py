"""Real processes over DDS on loopback. These check outcomes; timing is for the benchmarks."""

import os
import pty
import resource
import signal
import subprocess
import sys
import termios
import threading
from contextlib import closing, suppress

import numpy as np
import pytest

from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.loops.guard import DAMPING_MESSAGE
from surefoot.errors import SurefootError
from surefoot.go2.command import KP, decode_command, only_damps
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.trials.reader import read_log
from tests.cli.command_line import alive, children, finish, invoke, start
from tests.networks import eventually

pytestmark = pytest.mark.realtime

PATIENCE = 60.0  # s, since these waits take in the start of a whole run
# Another run's virtual robot, which has fallen behind on this run's controller's core.
BUSY_SIMULATOR = """
import time
from surefoot.deploy.processes import realtime
realtime.go_realtime(realtime.VIRTUAL_ROBOT._replace(core=realtime.POLICY.core))
for _ in range(4):
    until = time.monotonic() + 0.045
    while time.monotonic() < until:
        pass
    time.sleep(0.4)
"""


class LiveRun:
    def __init__(self, folder, *arguments, **options):
        self.log = folder / "run.mcap"
        self.process = start("run", "--log", self.log, "--json", *arguments, cwd=folder, **options)
        self.pids = {}

    def modes(self):
        with suppress(SurefootError):
            return read_log(self.log, ["/guard"]).guard["mode"].tolist()
        return []

    def reach(self, mode):
        eventually(lambda: mode in self.modes() or self.process.poll() is not None, PATIENCE)
        assert self.process.poll() is None, self.process.communicate()
        self.pids = children(self.process.pid)
        return self

    def finish(self):
        result = finish(self.process)
        assert not any(map(alive, self.pids.values()))
        return result

    def close(self):
        for pid in filter(alive, [self.process.pid, *self.pids.values()]):
            os.kill(pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def run(tmp_path, walker_path):
    runs = []

    def launch(*arguments, command=("--command", "0.4,0,0", "--duration", 60), **options):
        runs.append(LiveRun(tmp_path, "--policy", walker_path, *command, *arguments, **options))
        return runs[-1]

    yield launch
    for each in runs:
        each.close()


@pytest.fixture
def robot(tmp_path):
    """A `surefoot sim`: its domain, and a reader of the commands that it is sent."""
    with free_domain() as domain, Link(Network.loopback(domain)) as link:
        process = start("sim", "--domain", domain, "--duration", 90, cwd=tmp_path)
        process.stderr.readline()
        yield domain, link.reader(LOWCMD_TOPIC)
        process.terminate()
        assert process.wait(10) == 0


def test_a_walk_beside_a_busy_simulator_ends_normally_and_replays_exactly(run):
    walk = run("--duration", 4, "--terrain", "rough").reach(Mode.WALKING)
    assert walk.pids.keys() == {"guard", "controller", "simulator"}
    subprocess.run([sys.executable, "-c", BUSY_SIMULATOR], check=True)
    status, summary = walk.finish()
    ticks = read_log(walk.log, ["/policy"]).policy
    assert 0 < ticks["computed"].sum() < ticks["time"][-1] and ticks["queued"].sum() > 0
    assert (status, summary["stop_reason"], summary["fell"]) == (0, None, False)
    assert summary["vx_mean"] > 0.2 and summary["log_dropped"] == 0
    status, text = invoke("replay", walk.log)
    assert status == 0 and "No divergence" in text and "cut" not in text


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("controller-kill", "controller_lost"),
        ("controller-freeze", "controller_lost"),
        ("controller-error", "software_error"),
        ("guard-kill", "guard_lost"),
        ("second-writer", "second_writer"),
        ("cable-pulled", "state_stale"),
    ],
)
def test_injected_faults_stop_the_robot_and_leave_no_process(run, fault, reason):
    walk = run("--fault", f"{fault}@1").reach(Mode.STANDING_UP)
    status, summary = walk.finish()
    assert (status, summary["stop_reason"]) == (1, reason)
    if fault != "cable-pulled":
        assert not summary["fell"] and read_log(walk.log).truth["position"][-1, 2] < 0.2


def test_a_guard_that_thaws_only_damps(run):
    walk = run("--fault", "guard-freeze@0.5")
    assert walk.finish()[1]["stop_reason"] == "guard_lost"
    trial = read_log(walk.log)
    thaw = np.diff(trial.lowcmd["time"]).argmax() + 1
    sent = list(trial.messages("/lowcmd"))[thaw:]
    assert all(map(only_damps, sent)) and sent[-1] == DAMPING_MESSAGE
    assert not (trial.guard["faults"] >> Fault.SECOND_WRITER & 1).any()  # it was our watchdog


@pytest.mark.parametrize(
    ("number", "reason", "lies_down"),
    [(signal.SIGINT, "operator_stop", False), (signal.SIGTERM, "hang_up", True)],
)
def test_signals(run, number, reason, lies_down):
    walk = run().reach(Mode.WALKING)
    walk.process.send_signal(number)
    status, summary = walk.finish()
    assert (status, summary["stop_reason"], summary["fell"]) == (1, reason, False)
    assert (Mode.LYING_DOWN in walk.modes()) == lies_down


def test_when_the_launcher_is_killed_the_robot_lies_down_and_all_leave(run, robot):
    domain, commands = robot
    walk = run("--attach", domain).reach(Mode.WALKING)
    walk.process.kill()
    eventually(lambda: decode_command(commands.take(1))[KP].min() == 60, PATIENCE)
    eventually(lambda: not any(map(alive, walk.pids.values())), PATIENCE)
    assert commands.take(1) == DAMPING_MESSAGE  # the last that was sent
    assert read_log(walk.log).losses.cut


@pytest.mark.parametrize("everything_dead", [False, True])
def test_stop_from_another_shell(run, robot, tmp_path, everything_dead):
    domain, commands = robot
    walk = run("--attach", domain).reach(Mode.WALKING)
    if everything_dead:
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in (walk.process.pid, *walk.pids.values()):
                os.kill(pid, number)
        assert decode_command(commands.take(1))[KP].all()  # what the robot is left holding
    stop = start("stop", "--attach", domain, cwd=tmp_path)
    eventually(lambda: commands.take(1) == DAMPING_MESSAGE, PATIENCE)
    assert "Damped" in stop.communicate()[0] and stop.returncode == 0
    if not everything_dead:
        assert walk.finish()[1]["stop_reason"] == "operator_stop"


def test_with_guard_and_controller_both_frozen_the_launcher_damps(run):
    walk = run().reach(Mode.WALKING)
    for role in ("controller", "guard"):
        os.kill(walk.pids[role], signal.SIGSTOP)
    assert walk.finish()[1]["stop_reason"] == "guard_lost"
    assert read_log(walk.log).truth["position"][-1, 2] < 0.2


def test_a_full_disk_is_reported_and_the_robot_walks_on(run):
    walk = run("--duration", 2).reach(Mode.STANDING_UP)
    resource.prlimit(walk.process.pid, resource.RLIMIT_FSIZE, (walk.log.stat().st_size,) * 2)
    status, summary = walk.finish()
    assert (summary["stop_reason"], summary["fell"]) == (None, None)
    assert (status, summary["ending"]) == (1, "unknown")  # its log cannot say
    assert "log_failing" in summary["faults"] and summary["log_dropped"] > 0


def test_a_stop_is_reported_even_if_the_log_missed_it(run):
    walk = run("--fault", "remote-estop@0.5").reach(Mode.STANDING_UP)
    resource.prlimit(walk.process.pid, resource.RLIMIT_FSIZE, (walk.log.stat().st_size,) * 2)
    status, summary = walk.finish()
    assert (status, summary["stop_reason"]) == (1, "remote_estop")


def test_attaching_to_nothing_says_so_and_leaves_no_log(run):
    with free_domain() as domain:
        walk = run("--attach", domain)
        assert "No peer" in walk.process.communicate(timeout=60)[1]
    assert walk.process.returncode == 1 and not walk.log.exists()


def test_the_demo_needs_nothing_and_ends_with_a_picture(tmp_path):
    demo = start("demo", cwd=tmp_path)
    output, errors = demo.communicate(timeout=180)
    assert demo.returncode == 0, errors
    assert output.count("ended normally") == 2
    assert (tmp_path / "results/demo/gain.png").read_bytes().startswith(b"\x89PNG")


def test_bringup_listens_without_writing(robot, tmp_path):
    domain, commands = robot
    shadow = start("bringup", "shadow", "--attach", domain, "--duration", 0.5, cwd=tmp_path)
    assert "not standing" in shadow.communicate(timeout=60)[0] and shadow.returncode == 1
    remote = start("bringup", "remote", "--attach", domain, "--duration", 0.5, cwd=tmp_path)
    assert "never seen forward" in remote.communicate(timeout=60)[0] and remote.returncode == 1
    assert commands.take() is None


def test_a_refused_run_leaves_none_of_the_processes_that_it_started_early(tmp_path):
    os.mkfifo(tmp_path / "slow.yaml")
    refused = start("run", "--command", "0.4,0,0", "--config", "slow.yaml", cwd=tmp_path)
    with (tmp_path / "slow.yaml").open("w") as config:
        pids = children(refused.pid)
        config.write("safety: {max_tilts: 1}")
    assert "max_tilts" in refused.communicate(timeout=60)[1] and refused.returncode == 2
    assert len(pids) == 3 and not any(map(alive, pids.values()))


class Terminal:
    def __init__(self):
        self.keys, self.tty = pty.openpty()
        self.screen = ""
        self.options = {"stdin": self.tty, "stderr": self.tty, "preexec_fn": self._control}
        self.options["env"] = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}

    def _control(self):
        os.setsid()
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    def watch(self):
        def read():
            with suppress(OSError):
                while True:
                    self.screen += os.read(self.keys, 65536).decode(errors="replace")

        threading.Thread(target=read, daemon=True).start()

    def close(self):
        for fd in (self.tty, self.keys):
            with suppress(OSError):
                os.close(fd)


def test_the_keyboard_drives_and_stops_and_the_panel_shows_it(run):
    with closing(Terminal()) as terminal:
        usual = termios.tcgetattr(terminal.tty)
        terminal.watch()
        walk = run(command=(), **terminal.options).reach(Mode.IDLE)
        os.write(terminal.keys, b"u")
        walk.reach(Mode.STANDING_UP)
        eventually(lambda: os.write(terminal.keys, b"g") and Mode.WALKING in walk.modes(), PATIENCE)
        eventually(lambda: os.write(terminal.keys, b"w") and "+0.50" in terminal.screen, PATIENCE)
        os.write(terminal.keys, b" ")
        assert walk.finish()[1]["stop_reason"] == "operator_stop"
        for shown in ("walking", "Hz", "battery", "the operator stopped the run"):
            assert shown in terminal.screen
        assert termios.tcgetattr(terminal.tty) == usual
    status, text = invoke("replay", walk.log)
    assert status == 0, text


def test_a_stalled_terminal_blocks_nothing_and_a_lost_one_lays_the_robot_down(run):
    with closing(Terminal()) as terminal:
        termios.tcflow(terminal.tty, termios.TCOOFF)
        walk = run(**terminal.options).reach(Mode.WALKING)
    status, summary = walk.finish()
    assert (status, summary["stop_reason"]) == (1, "hang_up")
    assert Mode.LYING_DOWN in walk.modes()
