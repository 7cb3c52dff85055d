"""The observation terms, and the registry that users add theirs to.

A term is a function of `Senses` and `Memory`, with its parameters as keywords. Ours return the
values along the last axis, so they serve one robot and a batch. A user's is called for each robot.
"""

import functools
import inspect
import math
import os
import runpy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.go2.body import IMU_POSITION
from surefoot.go2.joints import JOINT_NAMES, LEGS, LOWER, UPPER
from surefoot.go2.kinematics import jacobians
from surefoot.go2.rotations import projected_gravity, roll_pitch_yaw
from surefoot.policy_export.senses import HEIGHT_SCAN, Senses

USER_TERMS_VARIABLE = "SUREFOOT_TERMS"
XYZ = ("x", "y", "z")
# m, base frame. Isaac Lab and Isaac Gym report the velocity of the trunk's centre of mass.
VELOCITY_POINTS = {
    "origin": np.zeros(3),
    "com": np.array([0.0211, 0, -0.0054]),
    "imu": IMU_POSITION,
}

Origin = Literal["measured", "estimated", "outside", "commanded", "internal", "constant"]
Reader = Callable[..., ArrayLike]
AnyReader = TypeVar("AnyReader", bound=Reader)


class Memory:
    """What the runner knows besides the senses."""

    def __init__(self, period: float, default_pose: Array, batch: tuple[int, ...]) -> None:
        self.period = period
        self.default_pose = default_pose  # motor order
        self.action = np.zeros((*batch, 12))  # the network's last, in its own order
        self.fresh = np.ones(batch, bool)  # no tick has ended since the reset
        # s since the reset: a float, or (n,). One period has passed by the first tick.
        self.time: Any = np.zeros(batch) if batch else 0.0


class TermKind(NamedTuple):
    read: Reader
    origin: Origin
    elements: tuple[str, ...] | None  # None: numbered

    @property
    def is_users(self) -> bool:
        return self.read.__module__ != __name__

    def parameters(self) -> dict[str, bool]:
        """Each parameter's name, and whether it must be given."""
        listed = list(inspect.signature(self.read).parameters.values())[2:]
        return {
            each.name: each.default is each.empty
            for each in listed
            if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }

    def accepts(self, parameter: str) -> bool:
        listed = inspect.signature(self.read).parameters.values()
        return parameter in self.parameters() or any(p.kind is p.VAR_KEYWORD for p in listed)


_TERMS: dict[str, TermKind] = {}
_REPLACEABLE = (
    "height_scan",
    "outside",
    "foot_force",
    "first_tick",
)  # trainers differ on what these mean


def register_term(
    name: str, origin: Origin, elements: Sequence[str] | None = None
) -> Callable[[AnyReader], AnyReader]:
    """Decorates a term. With `JOINT_NAMES` as elements, it is put in the policy's joint order.

    A term that reads velocity, contacts or height must have the origin "estimated".
    """

    def register(read: AnyReader) -> AnyReader:
        replaces_ours = name in _REPLACEABLE and name in _TERMS and not _TERMS[name].is_users
        if name in _TERMS and not replaces_ours:
            raise InputError(f"There is already an observation term '{name}'. Rename yours.")
        _TERMS[name] = TermKind(read, origin, None if elements is None else tuple(elements))
        return read

    return register


def known_terms() -> dict[str, TermKind]:
    for path in user_term_files():
        _run_once(str(path))
    return _TERMS


def user_term_files() -> list[Path]:
    # The environment names the user's code, so that no model or downloaded folder ever can.
    return list(map(Path, filter(None, os.environ.get(USER_TERMS_VARIABLE, "").split(os.pathsep))))


def is_user_term(name: str) -> bool:
    kind = known_terms().get(name)
    return kind is not None and kind.is_users


@functools.cache
def _run_once(path: str) -> None:
    try:
        runpy.run_path(path)
    except Exception as error:
        raise InputError(f"{path}, named by {USER_TERMS_VARIABLE}, failed: {error}") from error


register_term("base_ang_vel", "measured", XYZ)(lambda senses, _: senses.gyro)
register_term("base_euler", "measured", ("roll", "pitch", "yaw"))(
    lambda senses, _: roll_pitch_yaw(senses.quaternion)
)
register_term("imu_lin_acc", "measured", XYZ)(lambda senses, _: senses.accelerometer)
register_term("joint_pos", "measured", JOINT_NAMES)(lambda senses, _: senses.q)
register_term("joint_pos_rel", "measured", JOINT_NAMES)(
    lambda senses, memory: senses.q - memory.default_pose
)
register_term("joint_vel", "measured", JOINT_NAMES)(lambda senses, _: senses.dq)
register_term("joint_torque", "measured", JOINT_NAMES)(lambda senses, _: senses.tau)
register_term("base_height", "estimated", "z")(
    lambda senses, _: np.asarray(senses.height)[..., None]
)
register_term("foot_contacts", "estimated", LEGS)(lambda senses, _: 1.0 * (senses.contacts > 0.5))
register_term("command", "commanded", ("vx", "vy", "wz"))(lambda senses, _: senses.command)
register_term("last_action", "internal")(lambda _, memory: memory.action)


@register_term("projected_gravity", "measured", XYZ)
def _projected_gravity(senses: Senses, _: Memory) -> ArrayLike:
    if senses.quaternion.ndim > 1:
        return projected_gravity(senses.quaternion)
    w, x, y, z = senses.quaternion.tolist()  # building an array would add a tenth to the tick
    return 2.0 * (w * y - x * z), -2.0 * (w * x + y * z), 2.0 * (x * x + y * y) - 1.0


@register_term("base_quat", "measured", "wxyz")
def _base_quat(senses: Senses, _: Memory, positive_w: bool = False) -> Array:
    quaternion = senses.quaternion
    return quaternion * np.copysign(1.0, quaternion[..., :1]) if positive_w else quaternion


@register_term("joint_pos_normalized", "measured", JOINT_NAMES)
def _joint_pos_normalized(senses: Senses, _: Memory, soft_limit: float = 1.0) -> Array:
    """-1 to 1 across the middle `soft_limit` of each joint's range."""
    normalised: Array = (2 * senses.q - UPPER - LOWER) / (soft_limit * (UPPER - LOWER))
    return normalised


@register_term("base_lin_vel", "estimated", XYZ)
def _base_lin_vel(senses: Senses, _: Memory, at: str = "origin") -> Array:
    return senses.velocity + senses.gyro @ _lever(at)


@functools.cache
def _lever(point: str) -> Array:
    """The matrix that crosses an angular velocity with a point; np.cross takes 20 us."""
    if point not in VELOCITY_POINTS:
        raise ValueError(f"`at` must be one of {', '.join(VELOCITY_POINTS)}")
    return np.cross(np.eye(3), VELOCITY_POINTS[point])


@register_term("world_lin_vel", "estimated", XYZ)
def _world_lin_vel(senses: Senses, memory: Memory, at: str = "origin") -> Array:
    return _to_world(senses.quaternion, _base_lin_vel(senses, memory, at))


@register_term("world_ang_vel", "measured", XYZ)
def _world_ang_vel(senses: Senses, _: Memory) -> Array:
    return _to_world(senses.quaternion, senses.gyro)


def _to_world(quaternion: Array, vector: Array) -> Array:
    twice = 2 * np.cross(quaternion[..., 1:], vector)
    return vector + quaternion[..., :1] * twice + np.cross(quaternion[..., 1:], twice)


@register_term("foot_force", "estimated", LEGS)
def _foot_force(senses: Senses, _: Memory, unit: str) -> Any:
    """`unit` is newtons, from the joint torques, or counts, the foot sensors' own reading."""
    if unit not in ("newtons", "counts"):
        raise ValueError("`unit` must be newtons or counts")
    if unit == "counts":
        return senses.foot_force

    # |f| with J^T f = tau, for a foot on the ground. The ridge bounds it for a straight leg.
    jacobian, tau = jacobians(senses.q), senses.tau.reshape(*senses.tau.shape[:-1], 4, 3, 1)
    force = np.linalg.solve(jacobian @ jacobian.mT + 1e-6 * np.eye(3), jacobian @ tau)
    return np.linalg.norm(force[..., 0], axis=-1) * senses.contacts


@register_term("first_tick", "internal", ("first",))
def _first_tick(_: Senses, memory: Memory) -> Array:
    return 1.0 * memory.fresh[..., None]


@register_term("gait_phase", "internal", ("sin", "cos"))
def _gait_phase(senses: Senses, memory: Memory, period: float, stand_below: float = 0.0) -> Any:
    """A clock that reads zero while the command's norm is under `stand_below`."""
    angle = math.tau * memory.time / period
    if senses.command.ndim == 1:  # plain floats take a third of the time
        stopped = math.hypot(*senses.command.tolist()) < stand_below
        return (0.0, 0.0) if stopped else (math.sin(angle), math.cos(angle))
    moving = np.linalg.norm(senses.command, axis=-1) >= stand_below
    return np.array([np.sin(angle) * moving, np.cos(angle) * moving]).T


@register_term("clocks", "internal")
def _clocks(_: Senses, memory: Memory, period: float, offsets: list[float]) -> Array:
    """One sine for each offset, in cycles: a clock for each foot, say. 0.25 makes a cosine."""
    sines: Array = np.sin(math.tau * np.add.outer(memory.time / period, offsets))
    return sines


@register_term("constant", "constant")
def _constant(senses: Senses, _: Memory, value: list[float]) -> Array:
    """A setting that the policy takes as input, such as a body height or a step frequency."""
    return np.zeros_like(senses.command[..., :1]) + value


@register_term(HEIGHT_SCAN, "outside")
def _height_scan(
    senses: Senses, _: Memory, max_distance: float | None = None, miss: float | None = None
) -> Array:
    """With `max_distance`, as rays measure it that start level with the base, which mjlab's do.

    Ground that is higher than the base then reads 0, and ground beyond their reach reads `miss`.
    """
    if HEIGHT_SCAN not in (outside := senses.outside or {}):
        raise ValueError("the policy has no `scan` to say where its points are")
    scan = outside[HEIGHT_SCAN]
    if max_distance is None:
        return scan
    return np.where(
        scan > max_distance, max_distance if miss is None else miss, np.maximum(scan, 0)
    )


@register_term("outside", "outside")
def _outside(senses: Senses, _: Memory, channel: str) -> Array:
    """`channel` is one of those that `outside:` declares."""
    if channel not in (outside := senses.outside or {}):
        raise ValueError(f"declare it, as in outside: {{{channel}: {{size: 3}}}}")
    return outside[channel]
