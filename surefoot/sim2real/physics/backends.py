"""Which physics engine a config asks for, and whether it can run here."""

import functools
import os
import sys
from pathlib import Path

from surefoot.errors import InputError
from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.physics.interface import Physics
from surefoot.sim2real.physics.terrain import Terrain, make_terrain, scenery_of
from surefoot.sim2real.sim_config import Backend, IsaacEngine, SimConfig

ISAAC_PYTHON_VARIABLE = "SUREFOOT_ISAAC_PYTHON"
_ISAAC_FIELD_POINTS = 1_100_000
_ISAAC_PYTHON = Path(".venv-isaac/bin/python")


def make_physics(config: SimConfig, terrain: Terrain) -> Physics:
    if config.backend == Backend.ISAACLAB:
        from surefoot.sim2real.physics.isaac.client import IsaacPhysics

        require_backend(config)
        return IsaacPhysics(isaac_python(), config, terrain)
    from surefoot.sim2real.physics.mujoco_physics import MujocoPhysics

    return MujocoPhysics(config, terrain)


def keeps_real_time(config: SimConfig) -> bool:
    """Whether the engine can be relied on for 500 steps a second beside the control stack."""
    return config.backend == Backend.MUJOCO


def require_backend(config: SimConfig) -> None:
    """Refuse a simulator that cannot start, without starting it. Warn of what it will alter."""
    if config.model is not None:
        from surefoot.sim2real.physics.robot_spec import joint_warnings

        for warning in joint_warnings(config):
            _warn_once(warning)
    if config.scene_scale and not config.scene:
        raise InputError("sim.scene_scale: is for a height map, and no --scene names one.")
    for scenery in scenery_of(config):
        for note in scenery.notes:
            _warn_once(note)
    terrain = make_terrain(config)
    if terrain.period is None and config.terrain != TerrainKind.FLAT:
        _warn_once(f"Beside scenery, `{config.terrain}` covers one tile and does not repeat.")
    terrain.lying_pose(config.start)
    if config.backend != Backend.ISAACLAB:
        return
    terrain.single_field(_ISAAC_FIELD_POINTS)
    isaac, softness = config.isaac, SimConfig.model_fields["foot_softness"].default
    if isaac.engine != IsaacEngine.NEWTON and config.foot_softness != softness:
        raise InputError("sim.foot_softness: PhysX contacts are rigid. Remove it, or use newton.")
    if config.rolling_friction:
        raise InputError("sim.rolling_friction: only MuJoCo has it. Remove it.")
    if isaac.usd is not None and config.model is not None:
        raise InputError("sim.isaac.usd and sim.model each name a robot. Keep one.")
    if isaac.usd is not None and not isaac.usd.is_file():
        raise InputError(f"sim.isaac.usd: {isaac.usd} is not a file. Give a local go2.usd.")
    isaac_python()


@functools.cache
def _warn_once(warning: str) -> None:
    print(f"warning: {warning}", file=sys.stderr)


def isaac_python() -> Path:
    """The interpreter of the environment that holds Isaac Lab."""
    if chosen := os.environ.get(ISAAC_PYTHON_VARIABLE):
        if not Path(chosen).is_file():
            raise InputError(f"{ISAAC_PYTHON_VARIABLE} names {chosen}, which is not a file.")
        return Path(chosen).absolute()
    for folder in (Path.cwd(), Path(__file__).parents[3]):
        if (folder / _ISAAC_PYTHON).is_file():
            return folder / _ISAAC_PYTHON
    raise InputError(
        "Isaac Lab is not set up. Run `make isaac` in Surefoot's source folder (8 GB), or set"
        f" {ISAAC_PYTHON_VARIABLE} to the Python of an environment that has Isaac Lab 3.0."
    )
