"""One Go2 in an Isaac Lab scene. Isaac Lab's quaternions are xyzw; ours are wxyz."""

import contextlib
import gc
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import isaaclab.sim as sim_utils
import mujoco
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

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY, IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.rig import TerrainKind
from surefoot.go2.state import ACCELEROMETER, GYRO, JOINT_DQ, JOINT_Q, PERIOD, QUATERNION
from surefoot.sim2real.physics import interface as physics
from surefoot.sim2real.physics.isaac import stage
from surefoot.sim2real.physics.robot_spec import robot_spec
from surefoot.sim2real.physics.terrain import Terrain
from surefoot.sim2real.sim_config import IsaacEngine, SimConfig

_UNLIMITED = 1000.0  # N m and rad/s: the motor model has already applied the real limits
_NO_TELEMETRY = "--/telemetry/enableAnonymousData=false --/structuredLog/enable=false"


@contextlib.contextmanager
def isaac_app(config: SimConfig) -> Iterator[None]:
    """What starts once in a process, and serves any world with the same `config.isaac`."""
    isaac = config.isaac
    if isaac.device != "cpu" and not wp.is_cuda_available():
        raise SystemExit(f"sim.isaac.device is {isaac.device}, and there is no CUDA device.")
    if not wp.is_cuda_available():  # PhysX asks for pinned memory, which needs a CUDA driver
        cpu = wp.get_device("cpu")
        cpu.pinned_allocator = cpu.default_allocator
    if isaac.engine == IsaacEngine.PHYSX:
        _keep_physx_on_one_thread()
    options = {"visualizer": "kit" if isaac.window else "none", "kit_args": _NO_TELEMETRY}
    with launch_simulation(_simulation(config), options), torch.inference_mode():
        yield


@contextlib.contextmanager
def isaac_world(config: SimConfig, terrain: Terrain) -> Iterator["World"]:
    """On a stage of its own, so that nothing of an earlier world can affect it."""
    gc.collect()
    gc.freeze()  # or clearing each world would spend a second on the libraries' objects
    with tempfile.TemporaryDirectory() as folder:
        yield World(sim_utils.SimulationContext(_simulation(config)), config, terrain, Path(folder))
        sim_utils.SimulationContext.clear_instance()


def _simulation(config: SimConfig) -> Any:
    return sim_utils.SimulationCfg(
        device=config.isaac.device,
        dt=PERIOD,
        gravity=(0.0, 0.0, -GRAVITY),
        render_interval=10,
        physics=_engine(config),
        physics_material=RigidBodyMaterialBaseCfg(
            static_friction=config.friction, dynamic_friction=config.friction
        ),
        save_logs_to_file=False,
    )


def _engine(config: SimConfig) -> Any:
    match config.isaac.engine:
        case IsaacEngine.NEWTON:
            # A step's time grows with the room for contacts. Lying on a floor, our robot has 14.
            plain = config.terrain == TerrainKind.FLAT and not (
                config.scene or config.model or config.isaac.usd
            )
            contacts, rows = (40, 144) if plain else (100, 400)
            solver = MJWarpSolverCfg(cone="elliptic", impratio=10.0, njmax=rows, nconmax=contacts)
            engine = NewtonCfg(solver_cfg=solver, use_cuda_graph=config.isaac.device != "cpu")
            # Newton turns these back into MuJoCo's time constant, critically damped.
            shapes = engine.default_shape_cfg
            shapes.ke, shapes.kd = config.foot_softness**-2, 2 / config.foot_softness
            shapes.mu = config.friction
            return engine
        case IsaacEngine.PHYSX:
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
    if config.payload:
        usd = stage.with_payload(usd, config.payload, config.payload_at, folder)
    spawn = sim_utils.UsdFileCfg(
        usd_path=usd,
        activate_contact_sensors=True,
        physics_material=material,
        fix_root_link=config.suspended or None,
    )
    scene = InteractiveSceneCfg(num_envs=1, env_spacing=1.0)
    scene.ground = AssetBaseCfg(prim_path=stage.GROUND, collision_group=-1)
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
        lift = stage.add_terrain(simulation.stage, terrain, config)
        self._scene = InteractiveScene(_scene(config, material, lift, folder))
        simulation.reset()
        self._robot, self._contacts = self._scene["robot"], self._scene["contacts"]
        self._trunk = [self._robot.body_names.index(stage.TRUNK)]
        touching = self._contacts.body_names
        self._feet = [touching.index(name) for name in stage.FEET]
        self._trunk_parts = [i for i, name in enumerate(touching) if name not in stage.FEET]
        self._origin = np.array([0.0, 0.0, -lift])  # of the stage, in the world
        self._imu_velocity = np.zeros(3)
        centre = self._robot.data.body_com_pos_b.torch[0, self._trunk[0]].cpu().numpy()
        # w @ lever = w x r, for r from the trunk's centre of mass to its origin, and to the IMU.
        self._levers = np.array([np.cross(np.eye(3), r) for r in (-centre, IMU_POSITION - centre)])
        self._torque = wp.zeros((1, 12), dtype=wp.float32, device=config.isaac.device)
        self._pushed = False
        self._graph: Any = None
        isaac = config.isaac
        if isaac.engine == IsaacEngine.NEWTON and isaac.device == "cpu" and not isaac.window:
            # Replaying the step's kernels is twenty times faster than launching them from Python.
            self._advance()  # which allocates
            with wp.ScopedCapture(device="cpu") as capture:
                self._sensed = self._advance()
            self._graph, self._torque_view = capture.graph, self._torque.numpy()[0]

    def step(self, torque: list[float]) -> None:
        if self._graph is None:
            self._torque.assign([torque])
            self._read(*self._advance())
            return
        self._torque_view[:] = torque
        if self._pushed:  # the graph was recorded without a wrench
            self._scene.update(PERIOD)
            self._scene.write_data_to_sim()
        wp.capture_launch(self._graph)
        self._read(*self._sensed)

    def push(self, wrench: list[float]) -> None:
        composer = self._robot.permanent_wrench_composer
        composer.reset()
        self._pushed = any(wrench)
        if self._pushed:
            self._scene.update(PERIOD)  # a replayed step does not tell it that the trunk has moved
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
        self._read(*self._sense())

    def _tensor(self, values: list[Any]) -> Any:
        return torch.tensor([values], dtype=torch.float32, device=self._config.isaac.device)

    def _advance(self) -> list[Array]:
        self._robot.actuators.target_command.set_effort_index(value=self._torque)
        self._scene.write_data_to_sim()
        self._simulation.step(render=self._config.isaac.window)
        self._scene.update(PERIOD)
        return self._sense()

    def _sense(self) -> list[Array]:
        """The arguments of `_read`. On the CPU they are live views of Isaac Lab's buffers."""
        data = self._robot.data
        buffers = data.root_link_pose_w, data.root_com_vel_w, data.joint_pos, data.joint_vel
        return [
            each.torch.cpu().numpy()[0]
            for each in (*buffers, self._contacts.data.net_normal_forces_w)
        ]

    def _read(self, pose: Array, twist: Array, q: Array, dq: Array, contacts: Array) -> None:
        readings, to_world = self.readings, np.empty((3, 3))
        readings[QUATERNION] = pose[[6, 3, 4, 5]]
        mujoco.mju_quat2Mat(to_world.reshape(9), readings[QUATERNION])
        at_centre, readings[GYRO] = twist.reshape(2, 3) @ to_world
        readings[physics.VELOCITY], at_imu = at_centre + readings[GYRO] @ self._levers
        imu_velocity = to_world @ at_imu
        acceleration = (imu_velocity - self._imu_velocity) / PERIOD
        acceleration[2] += GRAVITY
        self._imu_velocity = imu_velocity
        forces = np.sqrt(np.square(contacts).sum(axis=1))

        readings[ACCELEROMETER] = acceleration @ to_world
        readings[JOINT_Q], readings[JOINT_DQ] = q, dq
        readings[physics.FOOT_FORCE] = forces[self._feet]
        readings[physics.POSITION] = pose[:3] + self._origin
        readings[physics.TRUNK_CONTACT] = forces[self._trunk_parts].sum()
