"""One Go2 in an Isaac Lab scene. Isaac Lab's quaternions are xyzw; ours are wxyz."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import isaaclab.sim as sim_utils
import numpy as np
import torch
import warp as wp
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.app import launch_simulation
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveScene, InteractiveSceneCfg
from isaaclab.sensors import ContactSensorCfg
from isaaclab.sim.spawners.materials import RigidBodyMaterialBaseCfg
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg
from isaaclab_ov.physics import OvPhysxCfg
from isaaclab_physx.physics import PhysxCfg
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY, IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.state import ACCELEROMETER, GYRO, JOINT_DQ, JOINT_Q, PERIOD, QUATERNION
from surefoot.sim2real.physics import interface as physics
from surefoot.sim2real.physics.isaac import ground, stage
from surefoot.sim2real.physics.robot_spec import robot_spec
from surefoot.sim2real.physics.terrain import Terrain
from surefoot.sim2real.sim_config import IsaacEngine, SimConfig

_UNLIMITED = 1000.0  # N m and rad/s: the motor model has already applied the real limits
_NO_TELEMETRY = "--/telemetry/enableAnonymousData=false --/structuredLog/enable=false"


@contextlib.contextmanager
def isaac_world(config: SimConfig, terrain: Terrain, folder: Path) -> Iterator["World"]:
    isaac = config.isaac
    if isaac.device != "cpu" and not wp.is_cuda_available():
        raise SystemExit(f"sim.isaac.device is {isaac.device}, and there is no CUDA device.")
    if not wp.is_cuda_available():  # PhysX asks for pinned memory, which needs a CUDA driver
        cpu = wp.get_device("cpu")
        cpu.pinned_allocator = cpu.default_allocator
    simulation = sim_utils.SimulationCfg(
        device=isaac.device,
        dt=PERIOD,
        gravity=(0.0, 0.0, -GRAVITY),
        render_interval=10,
        physics=_engine(config),
        physics_material=RigidBodyMaterialBaseCfg(
            static_friction=config.friction, dynamic_friction=config.friction
        ),
        save_logs_to_file=False,
    )
    options = {"visualizer": "kit" if isaac.window else "none", "kit_args": _NO_TELEMETRY}
    with launch_simulation(simulation, options), torch.inference_mode():
        yield World(sim_utils.SimulationContext(simulation), config, terrain, folder)


def _engine(config: SimConfig) -> Any:
    match config.isaac.engine:
        case IsaacEngine.NEWTON:
            solver = MJWarpSolverCfg(cone="elliptic", impratio=10.0, njmax=400, nconmax=100)
            engine = NewtonCfg(solver_cfg=solver, use_cuda_graph=config.isaac.device != "cpu")
            # Newton turns these back into MuJoCo's time constant, critically damped.
            shapes = engine.default_shape_cfg
            shapes.ke, shapes.kd = config.foot_softness**-2, 2 / config.foot_softness
            shapes.mu = config.friction
            return engine
        case IsaacEngine.PHYSX:
            _keep_physx_on_one_thread()
            return OvPhysxCfg()
        case IsaacEngine.ISAACSIM:
            return PhysxCfg()


def _keep_physx_on_one_thread() -> None:
    """Isaac Lab always asks for eight workers. With one robot they only wait for each other."""
    import ovphysx

    make_config = ovphysx.PhysXConfig
    ovphysx.PhysXConfig = lambda **settings: make_config(**settings | {"num_threads": 0})


def _scene(config: SimConfig, material: Any, lift: float, folder: Path) -> Any:
    spec = robot_spec(config.model_copy(update={"payload": 0.0, "suspended": False}))
    joints = {name: spec.joint(name) for name in JOINT_NAMES}
    friction = {name: float(joint.frictionloss) for name, joint in joints.items()}
    motors = ImplicitActuatorCfg(
        joint_names_expr=list(JOINT_NAMES),
        stiffness=0.0,
        damping=0.0,
        joint_effort_limit=_UNLIMITED,
        joint_velocity_limit=_UNLIMITED,
        armature={name: float(joint.armature) for name, joint in joints.items()},
        friction=friction,
        dynamic_friction=friction,
        viscous_friction={name: float(joint.damping[0]) for name, joint in joints.items()},
    )
    given = config.isaac.usd
    usd = str(given.absolute()) if given else stage.convert_robot(spec, config, folder)
    spawn = sim_utils.UsdFileCfg(
        usd_path=stage.with_payload(usd, config.payload, folder) if config.payload else usd,
        activate_contact_sensors=True,
        physics_material=material,
        fix_root_link=config.suspended or None,
    )
    scene = InteractiveSceneCfg(num_envs=1, env_spacing=1.0)
    scene.ground = AssetBaseCfg(prim_path=ground.GROUND, collision_group=-1)
    scene.robot = ArticulationCfg(
        prim_path="{ENV_REGEX_NS}/Robot",
        spawn=spawn,
        actuators={"motors": motors},
        joint_ordering=JOINT_NAMES,
        init_state=ArticulationCfg.InitialStateCfg(
            pos=(0.0, 0.0, physics.SUSPENDED_HEIGHT + lift), joint_pos={".*_calf_joint": -1.5}
        ),
    )
    scene.contacts = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/.*(_foot|base|Head_.*er)")
    return scene


class World:
    """The physics interface, with lists for arguments and the torque passed to `step`."""

    def __init__(self, simulation: Any, config: SimConfig, terrain: Terrain, folder: Path) -> None:
        self.readings: Array = np.zeros(physics.READINGS)
        self._simulation, self._config = simulation, config
        material = simulation.cfg.physics_material
        lift = ground.add_terrain(simulation.stage, terrain, config)
        self._scene = InteractiveScene(_scene(config, material, lift, folder))
        simulation.reset()
        self._robot, self._contacts = self._scene["robot"], self._scene["contacts"]
        self._trunk = [self._robot.body_names.index(stage.TRUNK)]
        touching = self._contacts.body_names
        self._feet = [touching.index(name) for name in stage.FEET]
        self._trunk_parts = [i for i, name in enumerate(touching) if name not in stage.FEET]
        self._origin = np.array([0.0, 0.0, -lift])  # of the stage, in the world
        self._imu_velocity = np.zeros(3)
        self._graph: Any = None

    def step(self, torque: list[float]) -> None:
        self._robot.actuators.target_command.set_effort_index(value=self._tensor(torque))
        self._scene.write_data_to_sim()
        self._advance()
        self._scene.update(PERIOD)
        self._read()

    def push(self, wrench: list[float]) -> None:
        composer = self._robot.permanent_wrench_composer
        composer.reset()
        if any(wrench):
            forces, torques = self._tensor([wrench[:3]]), self._tensor([wrench[3:]])
            composer.set_forces_and_torques_index(
                forces=forces, torques=torques, body_ids=self._trunk, is_global=True
            )

    def centre_terrain(self, x: float, y: float) -> None:
        """The terrain is static, so the robot moves the other way, and `_read` hides the move."""
        shift = np.array([x - self._origin[0], y - self._origin[1], 0.0])
        if shift.any():
            self._origin += shift
            pose = self._robot.data.root_link_pose_w.torch.clone()
            pose[:, :3] -= self._tensor(shift.tolist())
            self._robot.write_root_link_pose_to_sim_index(root_pose=pose)
            self._simulation.forward()

    def place(self, position: list[float], quaternion: list[float], q: list[float]) -> None:
        robot = self._robot
        if not self._config.suspended:
            pose = [*(position - self._origin), *quaternion[1:], quaternion[0]]
            robot.write_root_link_pose_to_sim_index(root_pose=self._tensor(pose))
            robot.write_root_com_velocity_to_sim_index(root_velocity=self._tensor([0.0] * 6))
        robot.write_joint_position_to_sim_index(position=self._tensor(q))
        robot.write_joint_velocity_to_sim_index(velocity=self._tensor([0.0] * 12))
        self._simulation.forward()
        self._imu_velocity[:] = 0.0
        self._read()

    def _tensor(self, values: list[Any]) -> Any:
        return torch.tensor([values], dtype=torch.float32, device=self._config.isaac.device)

    def _advance(self) -> None:
        isaac = self._config.isaac
        if self._graph is not None:
            wp.capture_launch(self._graph)
            return
        self._simulation.step(render=isaac.window)
        if isaac.engine == IsaacEngine.NEWTON and isaac.device == "cpu" and not isaac.window:
            # Replaying the step's kernels is twenty times faster than launching them from Python.
            with wp.ScopedCapture(device="cpu") as capture:
                self._simulation.step(render=False)
            self._graph = capture.graph

    def _read(self) -> None:
        data, readings = self._robot.data, self.readings
        pose, twist = _first(data.root_link_pose_w), _first(data.root_link_vel_w)
        to_world = Rotation.from_quat(pose[3:]).as_matrix()
        imu_velocity = twist[:3] + np.cross(twist[3:], to_world @ IMU_POSITION)
        acceleration = (imu_velocity - self._imu_velocity) / PERIOD
        self._imu_velocity = imu_velocity
        forces = np.linalg.norm(_first(self._contacts.data.net_normal_forces_w), axis=1)

        readings[QUATERNION] = pose[[6, 3, 4, 5]]
        readings[GYRO] = twist[3:] @ to_world
        readings[ACCELEROMETER] = (acceleration + np.array([0.0, 0.0, GRAVITY])) @ to_world
        readings[JOINT_Q], readings[JOINT_DQ] = _first(data.joint_pos), _first(data.joint_vel)
        readings[physics.FOOT_FORCE] = forces[self._feet]
        readings[physics.POSITION] = pose[:3] + self._origin
        readings[physics.VELOCITY] = twist[:3] @ to_world
        readings[physics.TRUNK_CONTACT] = forces[self._trunk_parts].sum()


def _first(values: Any) -> Array:
    """The only environment's row of an Isaac Lab array."""
    return np.array(values.torch.cpu().numpy()[0], np.float64)
