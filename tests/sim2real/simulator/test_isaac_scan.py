"""Our height scans against Isaac Lab's, from its sensor's settings to the policy's observation."""

import os
import subprocess
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Mission
from surefoot.files import read_yaml
from surefoot.sim2real.physics.backends import isaac_python
from surefoot.sim2real.physics.isaac.client import _environment
from surefoot.sim2real.robot.mapper import VirtualMapper
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from tests.backends import needs_isaac
from tests.policy_export.test_env_yaml import run, seen, term

pytestmark = needs_isaac
ROOT = Path(__file__).parents[3]


def test_scans_match_isaac_labs_ray_caster(tmp_path):
    box = '<geom type="box" size=".5 .3 .2" pos=".6 .4 0" euler="0 8 25"/>'
    (tmp_path / "scene.xml").write_text(f"<mujoco><worldbody>{box}</worldbody></mujoco>")
    exact = {"rate": 1, "delay": 0, "noise": 0, "drift": 0}
    sim = {"terrain": "rough", "scene": tmp_path / "scene.xml", "start": (-3, 0), "mapper": exact}
    config, random = RunConfig(sim=sim), np.random.default_rng(0)
    positions = random.uniform([-1, -1, 0.3], [1, 1, 0.5], (20, 3))
    turns = Rotation.from_euler("xyz", random.uniform(-1, 1, (20, 3)) * [0.4, 0.4, np.pi])
    with VirtualGo2(config.sim) as robot:
        ground = robot.terrain.mesh(0, 0, 3)._asdict()
        np.savez(tmp_path / "given.npz", poses=np.hstack([positions, turns.as_quat()]), **ground)
        environment = os.environ | _environment(tmp_path) | {"PYTHONPATH": str(ROOT)}
        program = [isaac_python(), ROOT / "tests/programs/isaac_scan.py", tmp_path]
        subprocess.run(program, env=environment, check=True, timeout=1200)
        for name, theirs in np.load(tmp_path / "scans.npz").items():
            terms = {"h": term("height_scan", params={"sensor_cfg": {"name": name}})}
            sensors = {name: read_yaml(tmp_path / f"{name}.yaml")}
            policy = run(tmp_path / name, theirs.shape[1], terms, scene=sensors)
            mapper, ours = VirtualMapper(Mission(facts_of(policy), config), robot), []
            for time, pose in enumerate(
                zip(positions, turns.as_quat(scalar_first=True), strict=True)
            ):
                truth = robot.truth()._replace(time=time, position=pose[0], quaternion=pose[1])
                ours.append(seen(policy, mapper.step(truth).values))
            print(name, theirs.shape, np.abs(ours - theirs).max())
            assert np.ptp(theirs) > 0.3
            np.testing.assert_allclose(ours, theirs, atol=1e-4)
