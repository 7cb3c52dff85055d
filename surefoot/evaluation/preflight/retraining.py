"""The randomisation that covers a trait of some robots, in the keys of three trainers.

Each range reaches a little past the robots'. Delays count physics steps of 5 ms, which all three
have by default.
"""

import math
from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import Any, NamedTuple

import yaml

from surefoot.evaluation.preflight.traits import OF_MOVES
from surefoot.go2.model import JOINT_ARMATURE
from surefoot.go2.state import PERIOD
from surefoot.sim2real.robot import variation

Keys = dict[str, Any]
TRAINERS = {"isaac_lab": "Isaac Lab", "mjlab": "mjlab", "legged_gym": "legged_gym"}
_STEP = 0.005  # s
_SPARE = 1.25

_FRICTION = [round(variation.FRICTION[0] - 0.2, 2), round(_SPARE * variation.FRICTION[1], 2)]
_ROLLING = [0.0, 2 * variation.ROLLING_FRICTION]
_OFF_CENTRE = 0.03  # m
_HOLD = [1.0, 4.0]  # s of one command
_HEADING = """\
# Settings for your trainer's environment config, which cover what this policy lacks.
# A * stands for every actuator. Delays count physics steps of 5 ms.

"""
_FORK = "Stock legged_gym lacks these keys. They are those of its fork walk-these-ways."

_FLOOR: tuple[Keys, Keys, Keys] = (
    {
        "events.physics_material.params.static_friction_range": _FRICTION,
        "events.physics_material.params.dynamic_friction_range": _FRICTION,
    },
    {"events.foot_friction.params.ranges": _FRICTION},
    {"domain_rand.randomize_friction": True, "domain_rand.friction_range": _FRICTION},
)
_COMMANDS: tuple[Keys, Keys, Keys] = (
    {
        "commands.base_velocity.resampling_time_range": _HOLD,
        "commands.base_velocity.rel_standing_envs": 0.15,
        "commands.base_velocity.rel_heading_envs": 0.3,
    },
    {
        "commands.twist.resampling_time_range": _HOLD,
        "commands.twist.rel_standing_envs": 0.15,
    },
    {"commands.resampling_time": sum(_HOLD) / 2, "commands.heading_command": False},
)


class Extremes(NamedTuple):
    """What the robots that a policy is to meet reach. By default, they are the field population."""

    delay: float = PERIOD * variation.DELAY_STEPS[1]  # s
    weakest: float = variation.STRENGTH[0]
    strongest: float = variation.STRENGTH[1]
    joint_friction: float = float(variation.JOINT_FRICTION[1].max())  # N m
    armature: float = JOINT_ARMATURE  # kg m^2
    shift: Sequence[float] = (0.0, 0.0, 0.0)  # m by which the load moves the trunk's centre of mass


_FIELD = Extremes()


def _event(name: str, func: str, **params: object) -> Keys:
    """A new one, on the robot's joints or bodies."""
    keys = {"func": func, "mode": "startup"} | {f"params.{k}": v for k, v in params.items()}
    return {f"events.{name}.{key}": value for key, value in keys.items()}


_ROBOT = 'SceneEntityCfg("robot")'
_TRUNK = 'SceneEntityCfg("robot", body_names=(TRUNK,))'


def _by_trait(robots: Extremes, payload: float) -> dict[str, tuple[Keys, Keys, Keys]]:
    lag = math.ceil(_SPARE * robots.delay / _STEP) + 1
    strength = [round(robots.weakest - 0.1, 2), round(robots.strongest + 0.1, 2)]
    rubbing, load = (
        [0.0, round(_SPARE * robots.joint_friction, 1)],
        [-1.0, round(_SPARE * payload + 1, 1)],
    )
    shifts = [[round(each - _OFF_CENTRE, 3), round(each + _OFF_CENTRE, 3)] for each in robots.shift]
    return {
        "delay": (
            {
                "scene.robot.actuators.*": "DelayedPDActuatorCfg",
                "scene.robot.actuators.*.min_delay": 0,
                "scene.robot.actuators.*.max_delay": lag,
            },
            {
                "scene.entities.robot.articulation.actuators.*.delay_min_lag": 0,
                "scene.entities.robot.articulation.actuators.*.delay_max_lag": lag,
            },
            {
                "domain_rand.randomize_lag_timesteps": True,
                "domain_rand.lag_timesteps": lag - 2,  # it lags by this much always
                "note on delay": _FORK,
            },
        ),
        "strength": (
            _event(
                "actuator_gains",
                "mdp.randomize_actuator_gains",
                asset_cfg=_ROBOT,
                operation="scale",
                stiffness_distribution_params=strength,
                damping_distribution_params=strength,
            ),
            _event("pd_gains", "dr.pd_gains", kp_range=strength, kd_range=strength),
            {
                "domain_rand.randomize_motor_strength": True,
                "domain_rand.motor_strength_range": strength,
                "note on strength": _FORK,
            },
        ),
        "low friction": _FLOOR,
        "high friction": _FLOOR,
        # A foot that cannot roll catches as one on a grippy floor does. Only MuJoCo models it.
        "rolling friction": (
            _FLOOR[0],
            {
                "events.foot_friction.params.ranges": {0: _FRICTION, 2: _ROLLING},
                "note on rolling": "The feet need condim 6.",
            },
            _FLOOR[2],
        ),
        "joint friction": (
            _event(
                "joint_friction",
                "mdp.randomize_joint_parameters",
                asset_cfg=_ROBOT,
                operation="abs",
                friction_distribution_params=rubbing,
            ),
            _event("joint_friction", "dr.joint_friction", ranges=rubbing),
            {"note on joint friction": "It has no key. Subtract it in `_compute_torques`."},
        ),
        "payload": (
            {
                "events.add_base_mass.params.mass_distribution_params": load,
                "events.add_base_mass.params.operation": "add",
                "events.add_base_mass.params.distribution": "uniform",
            },
            _event(
                "base_mass",
                "dr.body_mass",
                asset_cfg=_TRUNK,
                operation="add",
                ranges=load,
            ),
            {"domain_rand.randomize_base_mass": True, "domain_rand.added_mass_range": load},
        ),
        "load's place": (
            _event(
                "base_com",
                "mdp.randomize_rigid_body_com",
                asset_cfg=_TRUNK,
                com_range=dict(zip("xyz", shifts, strict=True)),
            ),
            _event(
                "base_com",
                "dr.body_com_offset",
                asset_cfg=_TRUNK,
                operation="add",
                ranges=dict(enumerate(shifts)),
            ),
            {
                "domain_rand.randomize_com_displacement": True,
                "domain_rand.com_displacement_range": [
                    min(map(min, shifts)),
                    max(map(max, shifts)),
                ],
                "note on the centre of mass": _FORK,
            },
        ),
        "armature": (
            {"scene.robot.actuators.*.armature": robots.armature},
            {"scene.entities.robot.articulation.actuators.*.armature": robots.armature},
            {"asset.armature": robots.armature},
        ),
        **dict.fromkeys(OF_MOVES, _COMMANDS),
    }


def randomisation(
    traits: Iterable[str], payload: float, robots: Extremes = _FIELD
) -> dict[str, Keys]:
    """By trainer. `payload` is the load that the robot is to carry, kg."""
    asked = set(traits)
    chosen = [keys for name, keys in _by_trait(robots, payload).items() if name in asked]
    return {
        trainer: {key: value for keys in each for key, value in keys.items()}
        for trainer, each in zip(TRAINERS, zip(*chosen, strict=True), strict=False)
    }


def keys_text(keys: Keys) -> str:
    """As YAML, with a line for each key."""
    lines = (
        yaml.safe_dump(dict([pair]), default_flow_style=True, width=999) for pair in keys.items()
    )
    return "".join(f"{line[1:-2]}\n" for line in lines)  # without the braces


def file_text(by_trainer: dict[str, Keys]) -> str:
    blocks = (f"{name}:\n{indent(keys_text(keys), '  ')}" for name, keys in by_trainer.items())
    return _HEADING + "\n".join(blocks)
