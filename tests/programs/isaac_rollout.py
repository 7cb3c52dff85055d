"""Isaac Lab's stock rough Go2 task, set up as its play script does, and then the given lines.

The working folder holds `record.py`. It gains what a training run leaves: `params` and `exported`.
The robot is ours and the ground is small, because the stock assets are on NVIDIA's servers.
"""

import runpy
from importlib.metadata import version
from pathlib import Path

from surefoot.sim2real.physics.isaac.server import _leave_the_network

_leave_the_network()

import warp as wp  # noqa: E402
from isaaclab.app import launch_simulation  # noqa: E402
from isaaclab.utils.io import dump_yaml  # noqa: E402
from isaaclab_tasks.core.velocity.config.go2.agents import rsl_rl_ppo_cfg  # noqa: E402
from isaaclab_tasks.core.velocity.config.go2.rough_env_cfg import (  # noqa: E402
    UnitreeGo2RoughEnvCfg,
)
from isaaclab_tasks.utils.hydra import resolve_presets  # noqa: E402

from surefoot.sim2real.physics.isaac.stage import convert_robot  # noqa: E402
from surefoot.sim2real.physics.isaac.world import _keep_physx_on_one_thread  # noqa: E402
from surefoot.sim2real.physics.robot_spec import robot_spec  # noqa: E402
from surefoot.sim2real.sim_config import SimConfig  # noqa: E402

cpu = wp.get_device("cpu")
cpu.pinned_allocator = cpu.default_allocator
_keep_physx_on_one_thread()

task = resolve_presets(UnitreeGo2RoughEnvCfg(), ["ovphysx"])
task.seed, task.episode_length_s = 0, 1.5  # so that the recording has resets
task.sim.device, task.sim.save_logs_to_file = "cpu", False
scene, ground = task.scene, task.scene.terrain.terrain_generator
scene.num_envs, scene.sky_light, scene.terrain.visual_material = 4, None, None
ground.num_rows, ground.num_cols, ground.size, ground.border_width = 1, 1, (4.0, 4.0), 1.0
ground.sub_terrains = {"random_rough": ground.sub_terrains["random_rough"]}
scene.terrain.max_init_terrain_level = 0
Path("usd").mkdir()
scene.robot.spawn.usd_path = convert_robot(robot_spec(SimConfig()), SimConfig(), Path.cwd() / "usd")
scene.height_scanner.prim_path = "{ENV_REGEX_NS}/Robot/Geometry/base"
task.commands.base_velocity.debug_vis = False
scene.contact_forces = task.terminations.base_contact = task.curriculum.terrain_levels = None
for name in vars(task.rewards):
    setattr(task.rewards, name, None)

with launch_simulation(task, {"visualizer": "none"}):
    from isaaclab.envs import ManagerBasedRLEnv
    from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper, handle_deprecated_rsl_rl_cfg
    from rsl_rl.runners import OnPolicyRunner

    agent = rsl_rl_ppo_cfg.UnitreeGo2RoughPPORunnerCfg(device="cpu")
    agent = handle_deprecated_rsl_rl_cfg(agent, version("rsl-rl-lib"))
    env = RslRlVecEnvWrapper(ManagerBasedRLEnv(task), clip_actions=agent.clip_actions)
    dump_yaml("params/env.yaml", task)
    dump_yaml("params/agent.yaml", agent)
    runner = OnPolicyRunner(env, agent.to_dict(), device="cpu")
    policy = runner.get_inference_policy(device="cpu")
    runner.export_policy_to_onnx(path="exported", filename="policy.onnx")
    runpy.run_path("record.py", {"env": env, "policy": policy})
