"""The terms of the reward. The first seven are the usual recipe; the rest shape a trot quickly."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import LOWER, MAX_SPEED, STANDING_POSE, UPPER
from surefoot.supervisor.command_map import SCALES

STANCE_HEIGHT = 0.32  # m, of the base
FOOT_LIFT = 0.1  # m
CLEARING = 0.05  # m of lift, with which a toe seldom catches
SWING_SHARE = 0.46  # of the gait's period
_MIN_AIR_TIME = 0.15  # s
_LIMIT_MARGIN = 0.15  # rad
_HALF_TRACK = 0.17  # m from the centre line to each foot
_HALF_STANCE = 0.14  # m, likewise, when it stands
_SAFE_GAP = 0.12  # m under the trunk
_SAFE_SPEED = 0.75 * MAX_SPEED
_CREEP = 0.03  # m/s
_SAFE_TILT = 0.3  # sine of the tilt


class Motion(NamedTuple):
    """What one policy step did, with a row for each robot."""

    command: Array
    error: Array  # vx, vy and wz less the command
    slow_error: Array  # the same, smoothed over about a stride
    standing: Array  # 1 if told to stand
    velocity: Array  # base frame
    gyro: Array
    gravity: Array
    height: Array  # of the base, over the ground around it
    belly_gap: Array  # m from the lowest point of the trunk to the ground
    q: Array
    dq: Array
    torque_squared: Array
    power: Array  # W that the motors draw
    targets: Array  # (robots, newest three, 12)
    contact: Array  # of each foot, 0 or 1
    swing: Array  # each foot's lift by the gait clock: 0 in stance, up to 1
    foot_height: Array  # of each sole
    lift: Array  # m, the most that each sole has lately had, up to CLEARING. It needs no clock.
    foot_velocity: Array
    landing: Array  # 1/s for a foot that has just landed, so that it adds up to one per landing
    air_time: Array
    knocks: Array  # shins and knees on the ground, and swinging feet against a steep face
    fell: Array  # 1/s, so that it adds up to one per fall
    foot_spread: Array  # m outwards from the centre line
    rise_ahead: Array  # m from each sole up to the ground that it is about to meet


class Reward(NamedTuple):
    unit: str
    value: Callable[[Motion], Array]


def _sum(values: Array) -> Array:
    total: Array = values @ np.ones(values.shape[-1])  # much faster than sum() on a short axis
    return total


def _square(values: Array) -> Array:
    return _sum(values * values)


def _closeness(error: Array, scales: tuple[float, float, float]) -> Array:
    """Unlike a Gaussian, this keeps its slope near zero error."""
    return np.exp(-np.sqrt(_square(error / scales)))


def _stomp(m: Motion) -> Array:
    """Feet that come down fast close to the ground."""
    closeness = np.exp(-np.maximum(m.foot_height, 0) / 0.03)
    return _sum(closeness * np.minimum(m.foot_velocity[..., 2], 0) ** 2)


def _stall(m: Motion) -> Array:
    """The share of its command that it misses. Standing still misses all of a slow one too."""
    command = m.command * SCALES
    missed = np.abs(_sum(m.slow_error * SCALES * command)) / (_square(command) + _CREEP**2)
    return np.minimum(missed, 1.2)


TERMS = {
    "vel_track": Reward("1", lambda m: np.exp(-_square(m.error[:, :2]) / 0.25)),
    "yaw_track": Reward("1", lambda m: np.exp(-(m.error[:, 2] ** 2) / 0.25)),
    "effort": Reward("N²m²", lambda m: _sum(m.torque_squared)),
    "orient": Reward("1", lambda m: _square(m.gravity[:, :2])),
    "air_time": Reward(
        "s per s", lambda m: _sum(m.landing * np.minimum(m.air_time - _MIN_AIR_TIME, 0.05))
    ),
    "slip": Reward("m² per s²", lambda m: _sum(m.contact * _square(m.foot_velocity))),
    "smooth": Reward("rad²", lambda m: _square(m.targets[:, 0] - m.targets[:, 1])),
    "alive": Reward("1", lambda m: np.ones(len(m.error))),
    "vel_close": Reward("1", lambda m: _closeness(m.error, (0.12, 0.3, 1.5))),
    "drift": Reward("1", lambda m: _closeness(m.slow_error, (0.1, 0.15, 0.2))),
    "gait": Reward("1", lambda m: _sum(np.abs(m.contact - (m.swing > 0))) / 4),
    "clearance": Reward(
        "1", lambda m: _square(np.clip(m.swing - m.foot_height / FOOT_LIFT, 0, m.swing))
    ),
    "height": Reward("m²", lambda m: (m.height - STANCE_HEIGHT) ** 2),
    "bounce": Reward("m² per s²", lambda m: m.velocity[:, 2] ** 2),
    "sway": Reward("rad² per s²", lambda m: _square(m.gyro[:, :2])),
    "splay": Reward("rad²", lambda m: _square(m.q[:, ::3])),
    "knock": Reward("1", lambda m: m.knocks),
    "limits": Reward(
        "rad",
        lambda m: _sum(np.maximum(np.maximum(LOWER - m.q, m.q - UPPER) + _LIMIT_MARGIN, 0)),
    ),
    "jerk": Reward(
        "rad²", lambda m: _square(m.targets[:, 0] - 2 * m.targets[:, 1] + m.targets[:, 2])
    ),
    "still": Reward("rad per s", lambda m: m.standing * _sum(np.abs(m.dq))),
    "prance": Reward(
        "1", lambda m: _square(np.clip(m.foot_height / FOOT_LIFT - m.swing - 0.3, 0, 1))
    ),
    "stomp": Reward("m² per s²", _stomp),
    "veer": Reward("rad per s", lambda m: np.abs(m.slow_error[:, 2])),
    "posture": Reward("rad²", lambda m: m.standing * _square(m.q - STANDING_POSE)),
    "fall": Reward("1 per s", lambda m: m.fell),
    "narrow": Reward("m", lambda m: _sum(np.maximum(_HALF_TRACK - m.foot_spread, 0))),
    "blocked": Reward("m", lambda m: _sum(m.swing * np.clip(m.rise_ahead, 0, 0.2))),
    "overspeed": Reward("rad per s", lambda m: _sum(np.maximum(np.abs(m.dq) - _SAFE_SPEED, 0))),
    "tipping": Reward("1", lambda m: np.maximum(np.hypot(*m.gravity[:, :2].T) - _SAFE_TILT, 0)),
    "power": Reward("W", lambda m: m.power),
    "stall": Reward("1", _stall),
    "tread": Reward("1", lambda m: (1 - m.standing) * _sum(m.lift) / (4 * CLEARING)),
    "huddle": Reward("m", lambda m: m.standing * _sum(np.maximum(_HALF_STANCE - m.foot_spread, 0))),
    "crouch": Reward("m", lambda m: np.maximum(_SAFE_GAP - m.belly_gap, 0)),
}

# What is left of a term's weight while a robot recovers from a stumble, and on steps and stairs.
WHILE_UPSET = {
    **dict.fromkeys(("gait", "clearance", "prance", "still", "posture", "splay", "slip"), 0.1),
    **dict.fromkeys(("height", "bounce", "sway", "stomp", "veer", "narrow", "air_time"), 0.2),
    "stall": 0.2,
    **dict.fromkeys(("effort", "power", "smooth", "jerk", "orient", "knock"), 0.35),
}
ON_STAIRS = {"prance": 0.1, "orient": 0.15, "height": 0.4, "bounce": 0.5, "knock": 0.5}
ON_STAIRS |= {"tipping": 0.3, "posture": 0.3, "smooth": 0.6, "jerk": 0.6, "effort": 0.6}
ON_STAIRS |= {"power": 0.3, "crouch": 0.1}
