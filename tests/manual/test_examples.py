"""The tutorial's commands and the manual's programs, run as written on a network of their own."""

import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from surefoot.policy_export.policy import Policy
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise_log
from tests.manual.pages import DOCS, PAGES, ROOT, blocks
from tests.networks import computer, eventually, start  # noqa: F401
from tests.policy_export.samples import describe, linear_model

PROGRAMS = {
    f"{page.stem}-{number}": source
    for page in PAGES
    for number, source in enumerate(blocks(page, "python"), 1)
}


class Terminals:
    """A reader's shells, in an empty folder."""

    def __init__(self, host, start_process, folder, socket):
        self._host, self._start, self.socket = host, start_process, Path(socket)
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "PYTHONPATH": str(ROOT), "SUREFOOT_SOCKET": socket}
        self._options = {"cwd": folder, "env": os.environ | variables}

    def run(self, commands):
        done = self._host.run(["bash", "-ec", commands], timeout=900, **self._options)
        assert done.returncode == 0, f"{commands}\n{done.stdout}\n{done.stderr}"
        return done.stdout + done.stderr

    def leave_running(self, command):
        line = [*self._host.enter, "bash", "-c", f"exec {command}"]
        streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        return self._start(line, **streams, **self._options)

    def serve_robot(self, command):
        robot = self.leave_running(command)
        assert select.select([robot.stdout], [], [], 120)[0], "it said nothing"
        assert any("is up" in line for line in robot.stdout)
        return robot


@pytest.fixture
def terminals(computer, start, tmp_path):  # noqa: F811
    with tempfile.TemporaryDirectory() as short:  # as a socket's path must be
        yield Terminals(computer, start, tmp_path, f"{short}/socket")


@pytest.mark.realtime
def test_the_tutorial_does_what_it_says(terminals, tmp_path):
    printed = "".join(map(terminals.run, blocks(DOCS / "tutorial.md", "sh")))
    assert printed.count("ended normally") == 2 and "GO" in printed
    assert "Bring-up is complete" in printed and "--skip-preflight" not in printed
    assert "surefoot rehearse --policy results/preflight/walk\n" in printed  # pre-flight's advice
    assert printed.count("Taking over") == 1  # never while the robot hangs
    rehearsed = read_log(tmp_path / "curve.mcap").header
    assert (rehearsed.source, rehearsed.config["catch"]) == ("rehearsal", "default")
    assert rehearsed.config["safety"]["idle_remote"] == "sends"
    assert all(rehearsed.config["estimator"]["foot_calibration"]["gain"])
    state = Path(os.environ["XDG_STATE_HOME"], "surefoot")
    assert not [*state.glob("robots/*"), *state.glob("catchers/*")]
    assert (tmp_path / "results/preflight/walk/pass.json").exists()
    assert summarise_log(tmp_path / "curve.mcap")["distance"] > 1
    assert (tmp_path / "results/curve.html").exists()
    assert "Likely cause" in (tmp_path / "results/fall.html").read_text()


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=list(PROGRAMS))
def test_a_program_runs(source, terminals, tmp_path):
    (tmp_path / "program.py").write_text(source)
    run = None
    if "read_log(" in source:
        terminals.run("surefoot run --lockstep --command 0.3,0,0 --duration 1 --log dry.mcap")
    elif "Network.loopback(1)" in source:
        terminals.serve_robot("surefoot sim")
    elif "surefoot.client" in source:
        options = "--command 0.3,0,0 --duration 4" if "pause()" in source else ""
        if "height_scan" in source:
            scan = {"x": [-0.1, 0.1], "y": [-0.1, 0.1], "fastest": "x"}
            seeing = Policy(linear_model(4), describe(observations=["height_scan"], scan=scan))
            (tmp_path / "seeing.onnx").write_bytes(seeing.to_bytes())
            options = "--policy seeing.onnx --outside program"
        run = terminals.leave_running(f"surefoot run --lockstep --listen {options}")
        eventually(terminals.socket.exists, timeout_s=120)  # a first run compiles
    printed = terminals.run("python program.py")
    assert bool(printed) == ("print(" in source)
    if run:
        assert "ended normally" in run.communicate(timeout=60)[0]
