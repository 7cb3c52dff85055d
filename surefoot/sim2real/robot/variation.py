"""The field population: virtual Go2s as poor as physical ones report themselves to be.

Safety and tracking claims rest on these ranges. Widen them, and never narrow them.
"""

from typing import Any

import numpy as np

from surefoot.go2.joints import LEGS
from surefoot.go2.state import PERIOD
from surefoot.sim2real.sim_config import Backend, SimConfig, Variation

STRENGTH = 0.7, 1.0  # of the reported torque: standing robots report 199 to 224 N, and weigh 149
STRENGTH_SPREAD = 0.04  # either way, between the joints of one robot
JOINT_FRICTION = np.tile([0.1, 0.1, 0.3], 4), np.tile([0.7, 0.7, 1.3], 4)  # N m
DELAY_STEPS = 2, 14  # of 2 ms, state and command together
GYRO_BIAS = 0.002, 0.012  # rad/s
ACCELEROMETER_SCALE = 0.95, 1.0
FOOT_SCALE, FOOT_OFFSET = (0.43, 0.61), (7.5, 16.0)  # counts/N, counts
DEAD_FEET = {0: 0.7, 1: 0.2, 4: 0.1}  # share of the robots with so many dead foot sensors
JOINT_AGE, JOINT_ZERO = 0.002, 0.02  # s, rad
FRICTION = 0.5, 1.2
ROLLING_FRICTION = 0.01  # m, as in Unitree's model; half of the robots have it
# Hz, s, m, m. Plausible for an elevation mapper on a lidar, and not measured on one.
MAPPER = {"rate": (10, 50), "delay": (0.02, 0.1), "noise": (0.01, 0.03), "drift": (0.01, 0.03)}


def drawn(config: SimConfig) -> SimConfig:
    """The robot that `variation` and `seed` choose. What the config sets is kept as it is."""
    if config.variation == Variation.NONE:
        return config
    written = config.model_dump(exclude_unset=True)
    robot = _field_robot(np.random.default_rng([config.seed, 3]))
    if "delay" in written.get("actuator", {}):  # it is then the whole delay
        del robot["sensors"]["delay"]
    if config.backend != Backend.MUJOCO:
        del robot["rolling_friction"]
    sections = {k: v | written.get(k, {}) for k, v in robot.items() if isinstance(v, dict)}
    return SimConfig.model_validate(robot | written | sections)


def _field_robot(random: np.random.Generator) -> dict[str, Any]:
    def uniform(low: Any, high: Any) -> Any:
        return np.round(random.uniform(low, high), 4).tolist()

    strength = uniform(*STRENGTH) + random.uniform(-STRENGTH_SPREAD, STRENGTH_SPREAD, 12)
    delay = int(random.integers(*DELAY_STEPS, endpoint=True))
    state_delay = int(random.integers(delay))
    dead = random.choice(list(DEAD_FEET), p=list(DEAD_FEET.values()))
    return {
        "friction": uniform(*FRICTION),
        "rolling_friction": ROLLING_FRICTION * int(random.integers(2)),
        "idle_remote_is_silent": bool(random.integers(2)),
        "actuator": {
            "strength": np.clip(strength, *STRENGTH).round(3).tolist(),
            "friction": uniform(*JOINT_FRICTION),
            "delay": round(PERIOD * (delay - state_delay), 3),
            "jitter": PERIOD,
        },
        "sensors": {
            "delay": round(PERIOD * state_delay, 3),
            "jitter": PERIOD,
            "gyro_bias": uniform(*GYRO_BIAS),
            "yaw_drifts": True,
            "accelerometer_scale": uniform(*ACCELEROMETER_SCALE),
            "foot_force_scale": uniform(*FOOT_SCALE),
            "foot_force_offset": uniform(*FOOT_OFFSET),
            "dead_feet": sorted(random.choice(LEGS, dead, replace=False).tolist()),
            "joint_position_age": uniform(0, JOINT_AGE),
            "joint_zero_error": JOINT_ZERO,
        },
        "mapper": {name: uniform(*span) for name, span in MAPPER.items()},
    }
