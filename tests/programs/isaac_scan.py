"""Isaac Lab's own ray caster and height_scan term, on the ground and at the poses in a folder.

It leaves the scans there, and each sensor's settings as a training run would store them.
"""

import sys
from pathlib import Path
from types import SimpleNamespace

from surefoot.sim2real.physics.isaac.server import _leave_the_network

_leave_the_network()

import isaaclab.sim as sim_utils  # noqa: E402
import numpy as np  # noqa: E402
import trimesh  # noqa: E402
import warp as wp  # noqa: E402
from isaaclab.app import launch_simulation  # noqa: E402
from isaaclab.assets import AssetBaseCfg, RigidObjectCfg  # noqa: E402
from isaaclab.envs.mdp.observations import height_scan  # noqa: E402
from isaaclab.scene import InteractiveScene, InteractiveSceneCfg  # noqa: E402
from isaaclab.sensors import RayCasterCfg, patterns  # noqa: E402
from isaaclab.terrains.utils import create_prim_from_mesh  # noqa: E402
from isaaclab.utils.io import dump_yaml  # noqa: E402
from isaaclab_ov.physics import OvPhysxCfg  # noqa: E402

folder = Path(sys.argv[1])
given = np.load(folder / "given.npz")
cpu = wp.get_device("cpu")
cpu.pinned_allocator = cpu.default_allocator
settings = sim_utils.SimulationCfg(device="cpu", physics=OvPhysxCfg(), save_logs_to_file=False)
layout = InteractiveSceneCfg(num_envs=1, env_spacing=1.0)
layout.ground = AssetBaseCfg(prim_path="/World/ground")
layout.base = RigidObjectCfg(
    prim_path="{ENV_REGEX_NS}/base",
    spawn=sim_utils.CuboidCfg(size=(0.1,) * 3, rigid_props=sim_utils.RigidBodyBaseCfg()),
)
grids = {
    "stock": ((0.0, 0.0), {"resolution": 0.1, "size": [1.6, 1.0]}),
    "other": ((0.4, -0.1), {"resolution": 0.15, "size": [1.0, 0.6], "ordering": "yx"}),
}
for name, (centre, grid) in grids.items():
    sensor = RayCasterCfg(
        prim_path="{ENV_REGEX_NS}/base",
        offset=RayCasterCfg.OffsetCfg(pos=(*centre, 20.0)),
        ray_alignment="yaw",
        pattern_cfg=patterns.GridPatternCfg(**grid),
        mesh_prim_paths=["/World/ground"],
    )
    dump_yaml(str(folder / f"{name}.yaml"), sensor)
    setattr(layout, name, sensor)

with launch_simulation(settings, {"visualizer": "none"}):
    import torch

    simulation = sim_utils.SimulationContext(settings)
    ground = trimesh.Trimesh(given["vertices"], given["faces"], process=False)
    create_prim_from_mesh("/World/ground", ground)
    scene = InteractiveScene(layout)
    simulation.reset()
    scans = {name: [] for name in grids}
    for pose in given["poses"]:
        scene["base"].write_root_link_pose_to_sim_index(root_pose=torch.tensor(pose[None]).float())
        simulation.forward()
        scene.update(1.0)
        for name, found in scans.items():
            scan = height_scan(SimpleNamespace(scene=scene), SimpleNamespace(name=name))
            found.append(scan[0].numpy().copy())
    np.savez(folder / "scans.npz", **scans)
