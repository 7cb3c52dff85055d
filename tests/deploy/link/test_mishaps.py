"""Whatever befalls a run, in whatever order, the robot ends damped or the user is told.

MISHAP_SEEDS=30 tries more orders. Each run has a network namespace to itself, since `surefoot stop`
stops every run in its own.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from tests.cli.command_line import alive, children
from tests.networks import SUREFOOT, ask, eventually, program

pytestmark = pytest.mark.realtime

DOMAIN = 7
WARNING = "MAY NOT BE DAMPED"
SIGNALS = [
    *(
        f"{role} {name}"
        for role in ("launcher", "guard", "controller")
        for name in ("KILL", "STOP")
    ),
    *("launcher INT", "launcher TERM", "launcher HUP", "guard TERM", "controller INT"),
]
MISHAPS = [*SIGNALS, "freeze all", "kill all", "thaw", "stop", "stale note", "lose the notes"]
MISHAPS += ["pull the cable"] * 5 + ["replug"] * 2


class Scene:
    """A run that has begun to stand a robot up."""

    def __init__(self, start, computer, folder):
        self.computer, self.folder = computer, folder
        self.go2 = start([*computer.enter, *program("go2", DOMAIN)])
        ask(self.go2, "height()")
        run = ["run", "--attach", str(DOMAIN), "--controller", "policy", "--command", "0.3,0,0"]
        run += ["--duration", "60", "--log", folder / "run.mcap"]
        self.run = start([*computer.enter, *SUREFOOT, *run], stderr=subprocess.PIPE)
        eventually(lambda: not self.damped(), 60)
        self.pids = {"launcher": self.run.pid, **children(self.run.pid)}

    def damped(self):
        return ask(self.go2, "damped()") == "True"

    def signal(self, number, *roles):
        for pid in filter(alive, map(self.pids.get, roles or self.pids)):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self):
        """`surefoot stop` succeeds only with the robot damped, and otherwise warns."""
        stop = self.computer.run([*SUREFOOT, "stop"])
        assert "Traceback" not in stop.stderr
        assert (stop.returncode == 1) == (WARNING in stop.stderr)
        assert self.damped() or f"domain {DOMAIN} {WARNING}" in stop.stderr, stop

    def befall(self, mishap):
        if mishap in SIGNALS:
            role, name = mishap.split()
            self.signal(signal.Signals[f"SIG{name}"], role)
        elif mishap in ("freeze all", "kill all"):
            self.signal(signal.SIGSTOP)
            if mishap == "kill all":
                self.signal(signal.SIGKILL)
        elif mishap == "thaw":
            self.signal(signal.SIGCONT)
        elif mishap == "stop":
            self.stop()
        elif mishap == "stale note":  # of a run on an interface that has since vanished
            code = "from surefoot.deploy.processes.undamped import *; note(Network(0, 'gone0'))"
            self.computer.run([sys.executable, "-c", code], check=True)
        elif mishap == "lose the notes":
            shutil.rmtree(self.folder / "surefoot", ignore_errors=True)
        else:
            ask(self.go2, f"setattr(robot, 'cable_connected', {mishap == 'replug'})")


@pytest.fixture
def scene(start, computer, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    scene = Scene(start, computer, tmp_path)
    yield scene
    scene.signal(signal.SIGKILL)


def mishaps_of(seed):
    draw = random.Random(seed)
    while True:
        mishaps = draw.choices(MISHAPS, k=4)
        # With the launcher killed and the notes deleted by hand, nothing may be left that knows.
        if "lose the notes" not in mishaps or not {"kill all", "launcher KILL"} & set(mishaps):
            return mishaps


@pytest.mark.parametrize("seed", range(2, 2 + int(os.environ.get("MISHAP_SEEDS", 2))))
def test_any_order_of_mishaps_ends_damped_or_with_a_plain_warning(scene, seed):
    draw = random.Random(seed)
    time.sleep(draw.uniform(0.0, 3.5))  # standing up, standing or walking
    for mishap in mishaps_of(seed):
        print(mishap)
        scene.befall(mishap)
        time.sleep(draw.choice([0.0, 0.03, 0.3]))
    scene.signal(signal.SIGINT, "launcher")
    scene.signal(signal.SIGCONT, "launcher")
    if scene.run.wait(60) >= 0:  # it lived to speak
        assert scene.damped() or (scene.run.returncode and WARNING in scene.run.stderr.read())
    if "lose the notes" not in mishaps_of(seed):
        scene.stop()
        scene.befall("replug")
        scene.stop()
        scene.befall("thaw")
        time.sleep(0.3)
        assert scene.damped()


def test_stop_needs_no_file_to_find_a_frozen_run_and_outlasts_a_stale_note(scene):
    for mishap in ("freeze all", "lose the notes", "stale note"):
        scene.befall(mishap)
    assert not scene.damped()
    stop = scene.computer.run([*SUREFOOT, "stop"])
    assert stop.returncode == 1 and f"gone0 {WARNING}" in stop.stderr
    assert scene.damped()
    scene.befall("thaw")
    assert scene.run.wait(60) == 1
    assert scene.damped()
