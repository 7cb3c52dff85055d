"""A plain play loop on MuJoCo that records rollouts, written as trainers write theirs.

It takes its numbers from a description, and shares no code with Surefoot's terms, history,
inference or action map. Its joints are in Isaac Lab's order, and its quaternions xyzw.
"""

import mujoco
import numpy as np
import onnxruntime
from scipy.spatial.transform import Rotation

from surefoot.sim2real.physics.robot_spec import robot_spec
from surefoot.sim2real.sim_config import SimConfig
from tests.policy_export.samples import BREADTH_FIRST

# Uniform, before scaling, as in Isaac Lab's stock task.
NOISE = {"base_lin_vel": 0.1, "base_ang_vel": 0.2, "projected_gravity": 0.05, "joint_vel": 1.5}
NOISE |= {"joint_pos_rel": 0.01, "joint_pos": 0.01, "height_scan": 0.1}
POINTS = {"origin": (0, 0, 0), "com": (0.0211, 0, -0.0054), "imu": (-0.02557, 0, 0.04232)}
EPISODE, COMMAND_TICKS = 120, 40
PHYSICS_STEP = 0.005  # s


def record(policy, robots=4, ticks=200, noise=False, seed=0, model=None, command=None):
    """The arrays of a rollout. Each robot has walked for another time before it begins."""
    spec = robot_spec(SimConfig(model=model))
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    spec.option.timestep = PHYSICS_STEP
    world, random, walks = spec.compile(), np.random.default_rng(seed), []
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(policy.model, options)
    for robot in range(robots):
        player = Player(policy.description, session, world, random, noise, command)
        walks.append([player.step() for _ in range(ticks + 7 + 13 * robot)][-ticks:])
    arrays = {
        key: np.array([[row[key] for row in walk] for walk in walks], "f4").swapaxes(0, 1)
        for key in walks[0][0]
    }
    constants = {"kp": player.kp, "kd": player.kd, "period": policy.description.period}
    return arrays | constants | {"joint_names": BREADTH_FIRST}


class Player:
    """One robot and its policy."""

    def __init__(self, description, session, world, random, noise, command):
        self.description, self.session, self.world = description, session, world
        self.random, self.noise, self.fixed_command = random, noise, command
        self.data, self.scan_size = mujoco.MjData(world), 0
        if description.scan:
            self.scan_size = len(description.scan.points())
        self.angles = [world.joint(name).qposadr[0] for name in BREADTH_FIRST]
        self.speeds = [world.joint(name).dofadr[0] for name in BREADTH_FIRST]
        self.motors = [world.actuator(name).id for name in BREADTH_FIRST]
        self.from_policy = [description.joints.index(name) for name in BREADTH_FIRST]
        self.pose, self.kp, self.kd = (
            np.array(each)[self.from_policy]
            for each in (description.default_pose, description.kp, description.kd)
        )
        self.reset()

    def reset(self):
        mujoco.mj_resetData(self.world, self.data)
        turn = Rotation.from_euler("xyz", self.random.uniform(-1, 1, 3) * [0.1, 0.1, np.pi])
        self.data.qpos[2:7] = 0.38, *turn.as_quat(scalar_first=True)
        self.data.qpos[self.angles] = self.pose + self.random.uniform(-0.1, 0.1, 12)
        self.data.qvel[:6] = self.random.uniform(-0.5, 0.5, 6)
        self.count, self.action, self.frames = 0, np.zeros(12), []
        ports = (port for port in self.session.get_inputs() if port.name.endswith("_in"))
        self.state = {port.name: np.zeros(port.shape, "f4") for port in ports}

    def step(self):
        description, data = self.description, self.data
        if self.count % COMMAND_TICKS == 0:
            self.command = self.fixed_command or self.random.uniform(-0.3, [0.6, 0.3, 0.5])
        turn = Rotation.from_quat(data.qpos[3:7], scalar_first=True)
        row = {"joint_pos": data.qpos[self.angles], "joint_vel": data.qvel[self.speeds]}
        row |= {"quat_xyzw": turn.as_quat(), "ang_vel": data.qvel[3:6].copy()}
        row |= {"lin_vel": data.qvel[:3] @ turn.as_matrix(), "command": self.command}
        row |= {"episode_step": self.count}
        if self.scan_size:
            row["height_scan"] = np.full(self.scan_size, data.qpos[2])
        gravity = -turn.as_matrix()[2]
        self.frames.insert(0, [self.term(each, row, gravity) for each in description.observations])
        row["observation"] = self.history()
        row["action"] = self.act(row["observation"])
        self.action = clipped(row["action"], description.action_clip)
        offset = description.action_offset or description.default_pose
        target = clipped(offset + self.action * description.action_scale, description.target_clip)
        row["target"] = target = target[self.from_policy]
        for _ in range(round(description.period / PHYSICS_STEP)):
            torque = self.kp * (target - data.qpos[self.angles]) - self.kd * data.qvel[self.speeds]
            data.ctrl[self.motors] = torque.clip(-30, 30)
            mujoco.mj_step(self.world, data)
        self.count += 1
        if self.count == EPISODE or gravity[2] > -0.5:
            self.reset()
        return row

    def term(self, term, row, gravity):
        description, params = self.description, term.params
        names = term.select or description.observation_joints or description.joints
        match term.term:
            case "base_lin_vel":
                (p, q, r), (x, y, z) = row["ang_vel"], POINTS[params.get("at", "origin")]
                value = row["lin_vel"] + [q * z - r * y, r * x - p * z, p * y - q * x]
            case "joint_pos" | "joint_pos_rel" | "joint_vel":
                value = row[term.term[:9]] - self.pose * term.term.endswith("rel")
                value = value[[BREADTH_FIRST.index(name) for name in names]]
            case "gait_phase":
                angle = 2 * np.pi * self.count * description.period / params["period"]
                moving = np.linalg.norm(self.command) >= params.get("stand_below", 0)
                value = np.array([np.sin(angle), np.cos(angle)]) * moving
            case name:
                named = {"base_ang_vel": row["ang_vel"], "projected_gravity": gravity}
                value = np.array((row | named | {"last_action": self.action})[name])
        if self.noise:
            value = value + NOISE.get(term.term, 0) * self.random.uniform(-1, 1, value.size)
        if term.scale_first:
            return clipped((value - term.offset) * term.scale, term.clip)
        return clipped(value - term.offset, term.clip) * term.scale

    def history(self):
        description, frames = self.description, self.frames
        first = description.observations[0]
        ages = first.ages or range(first.history)
        if not first.ages and description.history_order == "oldest_first":
            ages = ages[::-1]
        fill = [each * (description.history_fill == "repeat") for each in frames[-1]]
        rows = [frames[age] if age < len(frames) else fill for age in ages]
        if description.history_layout != "frame_major":
            rows = zip(*rows, strict=True)
        return np.concatenate([value for row in rows for value in row]).astype("f4")

    def act(self, observation):
        (port,) = (each.name for each in self.session.get_inputs() if each.name not in self.state)
        names = [each.name for each in self.session.get_outputs()]
        found = self.session.run(names, {port: observation[None]} | self.state)
        outputs = dict(zip(names, found, strict=True))
        self.state = {name: outputs[name[:-2] + "out"] for name in self.state}
        return outputs.get("actions", found[0])[0]


def clipped(values, bounds):
    return values if bounds is None else np.clip(values, *np.transpose(bounds))
