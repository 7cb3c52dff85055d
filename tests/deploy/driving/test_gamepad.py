"""A gamepad, played by SDL's own virtual joystick, and the keyboard as a virtual remote."""

import json
import os
import pty
import subprocess
import termios

import pytest

from surefoot.deploy.link.endpoints import LOWSTATE_TOPIC, Link
from surefoot.deploy.link.listening import wait_for_state
from surefoot.deploy.operator.sdl import Gamepad, sdl2
from surefoot.errors import InputError, SurefootError
from surefoot.go2 import remote as keys
from surefoot.go2.remote import Remote
from surefoot.safety.modes import Mode
from surefoot.sim2real.replaying import replay_log
from surefoot.trials.reader import read_log
from tests.networks import SUREFOOT, eventually, network, program, start, tell  # noqa: F401
from tests.programs.gamepad import VirtualPad

# ruff: noqa: F811


@pytest.fixture(autouse=True)
def no_real_gamepad(monkeypatch):
    """So that one on a developer's desk takes no part."""
    monkeypatch.setenv("SDL_GAMECONTROLLER_IGNORE_DEVICES_EXCEPT", "0x0000/0x0000")


def test_a_gamepad_reads_as_the_remote_and_may_be_unplugged():
    pad, gamepad = VirtualPad(), Gamepad()
    try:
        for name in ("A", "B", "X", "Y", "SELECT", "START", "L1", "R1", "L2", "R2", "UP"):
            pad.hold(**{name: 1})
            assert gamepad.read() == Remote(getattr(keys, name))
        pad.hold(left_y=-1, right_x=1, left_x=0.1)
        assert gamepad.read() == Remote(left_y=1, right_x=1)
        pad.unplug()
        assert gamepad.read() is None and gamepad.read() is None
        with pytest.raises(InputError, match="none was found"):
            Gamepad()
        pad.plug()
        assert gamepad.read() == Remote()
    finally:
        gamepad.close()
        sdl2.SDL_Quit()


@pytest.mark.realtime
def test_a_gamepad_is_the_remote_of_a_spawned_robot(start, tmp_path):
    log = tmp_path / "run.mcap"
    run = start(program("gamepad", "run", "--gamepad", "--json", "--log", log))

    def hold(held, until):
        def reached():
            try:
                return until(read_log(log, ["/guard"]).guard[-1])
            except (SurefootError, IndexError):
                return False

        tell(run, f"pad.{held}")
        eventually(reached, 60)

    hold("hold()", lambda tick: tick["time"] > 1.5)
    hold("hold(L2=1, A=1)", lambda tick: tick["mode"] == Mode.STANDING_UP)
    hold("hold()", lambda tick: tick["mode"] == Mode.STANDING)
    stood = read_log(log, ["/guard"]).guard["time"][-1]
    hold("hold()", lambda tick: tick["time"] > stood + 1)
    hold("hold(START=1)", lambda tick: tick["mode"] == Mode.WALKING)
    hold("hold(left_y=-0.6)", lambda tick: tick["wanted"][0] > 0.1)
    hold("unplug()", lambda tick: tick["mode"] == Mode.WALKING and not tick["wanted"].any())
    hold("plug()", lambda tick: not tick["faults"])
    hold("hold(L2=1, B=1)", lambda tick: tick["mode"] == Mode.DAMPED)
    run.terminate()
    assert json.loads(run.stdout.read())["stop_reason"] == "remote_estop"
    assert max(replay_log(log).largest.values()) == 0


@pytest.mark.realtime
def test_the_keyboard_is_the_remote_of_a_robot_served_alone(start, network):
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", *SUREFOOT, "sim", "--domain", str(network.domain)]
    sim = start(command, stdin=terminal, stderr=subprocess.DEVNULL)
    with Link(network) as link:
        states = link.reader(LOWSTATE_TOPIC)
        wait_for_state(link, states, 60)
        for key, remote in (
            (b" ", Remote(keys.L2 | keys.B)),
            (b"", Remote()),
            (b"w", Remote(left_y=pytest.approx(0.6))),
            (b"o", None),
        ):
            os.write(keyboard, key)
            eventually(lambda: wait_for_state(link, states).remote == remote)  # noqa: B023
    sim.terminate()
    sim.wait()
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(keyboard), os.close(terminal)
