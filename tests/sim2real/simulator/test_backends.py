import json
import os
import subprocess
import sys
from ctypes.util import find_library

import numpy as np
import pytest
import yaml

from surefoot.errors import InputError, SurefootError
from surefoot.sim2real.physics.backends import ISAAC_PYTHON_VARIABLE, require_backend
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.viewing import Viewer
from surefoot.sim2real.virtual_go2 import VirtualGo2
from tests.backends import ISAAC_BACKENDS


def walk(folder, policy, sim, *options):
    (folder / "config.yaml").write_text(yaml.safe_dump({"sim": sim}))
    command = [sys.executable, "-m", "surefoot", "run", "--policy", policy, "--json"]
    command += ["--config", "config.yaml", "--controller", "gp-mpc"]
    command += ["--command", "0.5,0,0", "--duration", "6", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("backend", ISAAC_BACKENDS)
def test_a_policy_walks_in_isaac_lab_as_fast_as_in_mujoco(backend, walker_path, tmp_path):
    isaac, notes = walk(tmp_path, walker_path, {"isaac": backend["isaac"]}, "--sim", "isaaclab")
    mujoco, _ = walk(tmp_path, walker_path, {}, "--lockstep")
    assert "lockstep" in notes
    assert not isaac["fell"]
    assert isaac["vx_mean"] == pytest.approx(mujoco["vx_mean"], abs=0.05)


def test_without_isaac_lab_the_error_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.delenv(ISAAC_PYTHON_VARIABLE, raising=False)
    monkeypatch.setattr("surefoot.sim2real.physics.backends._ISAAC_PYTHON", tmp_path / "python")
    with pytest.raises(InputError, match="make isaac"):
        VirtualGo2(SimConfig(backend="isaaclab"))


def test_an_environment_that_lacks_isaac_lab_is_reported(monkeypatch):
    monkeypatch.setenv(ISAAC_PYTHON_VARIABLE, sys.executable)
    with pytest.raises(SurefootError, match="No module named 'isaaclab'"):
        VirtualGo2(SimConfig(backend="isaaclab"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"isaac": {"engine": "physx"}, "foot_softness": 0.05}, "rigid"),
        ({"isaac": {"usd": "absent.usd"}}, "not a file"),
    ],
)
def test_what_isaac_lab_cannot_do_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        require_backend(SimConfig(backend="isaaclab", **settings))


def test_the_viewer_needs_a_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match="needs a display"):
        Viewer(VirtualGo2(SimConfig()))


@pytest.mark.skipif(not find_library("OSMesa"), reason="offscreen rendering needs libosmesa6")
def test_the_camera_sees_the_robot_and_its_payload(tmp_path):
    program = (
        "import numpy; from surefoot.sim2real.viewing import Camera, VirtualGo2;"
        "from surefoot.sim2real.sim_config import SimConfig;"
        "numpy.save('frame', Camera(VirtualGo2(SimConfig(payload=3)), 160, 90).frame())"
    )
    environment = {**os.environ, "MUJOCO_GL": "osmesa"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)
    frame = np.load(tmp_path / "frame.npy").astype(int)
    assert frame.shape == (90, 160, 3)
    red, _, blue = frame[25:55, 65:95].T
    assert (blue > 2 * red + 10).sum() > 20


@pytest.mark.parametrize("backend", ISAAC_BACKENDS)
def test_one_isaac_lab_serves_world_after_world_and_keeps_nothing_of_them(backend, capsys):
    def shoved(**settings):
        with VirtualGo2(SimConfig(**backend, **settings)) as robot:
            robot.push((0, 300, 0), 1.0)  # and still pushed as it is closed
            for _ in range(50):
                robot.step()
            return robot.physics.readings.copy()

    first = shoved()
    capsys.readouterr()
    assert not np.allclose(shoved(payload=5, friction=0.3), first, atol=0.01)
    assert np.array_equal(shoved(), first)
    assert "Starting Isaac Lab" not in capsys.readouterr().err
