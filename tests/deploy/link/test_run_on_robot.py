"""`surefoot run --robot`, end to end, with the virtual Go2 at the far end of a cable."""

import json
import os
import select
import signal
import time

import pytest

from surefoot.trials.reader import read_log
from tests.networks import SUREFOOT, ask, eventually, program

pytestmark = pytest.mark.realtime


class Bench:
    """An operator who reads the panel and holds the remote of a standing robot."""

    def __init__(self, start, computer, robot, log):
        self.go2 = start([*robot.enter, *program("go2", "eth0", "--stock")])
        self._start, self.log = start, log
        self._command = [*computer.enter, *SUREFOOT, "run", "--robot", "eth0", "--json"]
        self._command += ["--controller", "policy", "--log", log, "--skip-preflight"]
        self.screen, self.terminal = os.openpty()
        eventually(lambda: self.height() > 0.28, 60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.screen)
        os.close(self.terminal)

    def height(self):
        return float(ask(self.go2, "height()"))

    def run(self, *options):
        self.process = self._start([*self._command, *options], stderr=self.terminal)

    def sees(self, text):
        shown = b""
        deadline = time.monotonic() + 60
        while text.encode() not in shown:
            assert time.monotonic() < deadline, shown[-2000:].decode(errors="replace")
            if select.select([self.screen], [], [], 0.1)[0]:
                shown += os.read(self.screen, 65536)

    def press(self, *keys):
        ask(self.go2, f"hold(*{keys})")
        time.sleep(0.2)
        ask(self.go2, "hold()")

    def stand_up(self):
        self.press("L2", "B")
        self.sees("L2+A stands")
        self.press("L2", "A")
        self.sees("Start walks")

    def summary(self):
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            if select.select([self.screen], [], [], 0.1)[0]:  # a full terminal blocks its writer
                os.read(self.screen, 65536)
        return json.loads(self.process.communicate(timeout=60)[0])


@pytest.fixture
def bench(start, computer, robot, tmp_path):
    with Bench(start, computer, robot, tmp_path / "run.mcap") as bench:
        yield bench


def test_the_robot_is_taken_over_walked_and_given_back(bench):
    bench.run("--command", "0.4,0,0", "--duration", "2", "--restore")
    bench.sees("Press L2+B once")
    bench.press("L2", "A")
    time.sleep(2.0)
    assert bench.height() < 0.15  # laid down by the hand-over, and not armed
    bench.stand_up()
    time.sleep(1.0)
    bench.press("START")
    bench.sees("Hold R1")
    ask(bench.go2, "hold('R1')")
    assert bench.summary()["stop_reason"] is None
    assert bench.process.returncode == 0
    assert read_log(bench.log).header.overrides[0].startswith("--skip-preflight: no pass covers")
    assert float(ask(bench.go2, "robot.truth().position[0]")) > 0.3
    eventually(lambda: bench.height() > 0.28)


def test_a_robot_left_stiff_by_a_pulled_cable_is_reported_then_damped(bench, computer, robot):
    bench.run("--command", "0,0,0")
    bench.sees("Press L2+B once")
    bench.stand_up()
    robot.ip("link set eth0 down")
    bench.process.send_signal(signal.SIGINT)
    bench.sees("MAY NOT BE DAMPED")
    assert bench.process.wait(30) == 1
    assert "MAY NOT BE DAMPED" in read_log(bench.log).errors[0]
    robot.ip("link set eth0 up")
    assert bench.height() > 0.25
    stop = computer.run([*SUREFOOT, "stop"])
    assert (stop.returncode, stop.stdout) == (0, "Damped the robot on eth0.\n")
    eventually(lambda: bench.height() < 0.15)
    assert "No run is alive" in computer.run([*SUREFOOT, "stop"]).stdout
