"""The .npz file in which a trainer records what a policy saw and did."""

import io
import math
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Array
from surefoot.errors import InputError
from surefoot.files import read_bytes
from surefoot.policy_export.inference import blaming
from surefoot.policy_export.joint_names import joint_order, leg_order, motor_indices
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import Senses, neutral, standing_senses
from surefoot.policy_export.terms import VELOCITY_POINTS
from surefoot.settings import suggestion

MAX_BYTES = 256 * 2**20  # of the file, and of its arrays once unpacked
MAX_TICKS, MAX_ROBOTS = 1000, 16  # more would only take longer, so the rest is not used
MIN_TICKS = 20
_LARGEST = 1e9  # squares of it are still far from overflow

Mask = NDArray[np.bool_]
Counts = NDArray[np.int64]

# The array for each field of `Senses`.
SENSES = {
    "q": "joint_pos",
    "dq": "joint_vel",
    "tau": "joint_torque",
    "quaternion": "quat_wxyz",
    "gyro": "ang_vel",
    "velocity": "lin_vel",
    "accelerometer": "lin_acc",
    "height": "base_height",
    "contacts": "foot_contacts",
    "foot_force": "foot_force",
    "command": "command",
}
REQUIRED = "joint_names", "joint_pos", "episode_step", "observation", "action"
OTHER_FORMS = {"quat_wxyz": "quat_xyzw", "lin_vel": "com_lin_vel"}
ARRAYS = {*REQUIRED, *SENSES.values(), *OTHER_FORMS.values(), "target", "kp", "kd", "period"}


class Rollout(NamedTuple):
    """A recording from a trainer. Arrays are (ticks, robots, ...), and joints in motor order."""

    senses: Senses  # as of a standing robot, where they were not recorded
    observation: Array
    action: Array  # in the network's order
    episode_step: Counts
    elapsed: Counts  # ticks since a reset, a gap or the start of the recording
    target: Array | None
    gains: dict[str, Array]  # kp and kd, (n, 12)
    period: float | None
    names: frozenset[str]  # of the file's arrays

    def lacks(self, name: str) -> bool:
        return not {name, OTHER_FORMS.get(name)} & self.names

    def senses_at(self, tick: int) -> Senses:
        fields = {name: getattr(self.senses, name)[tick] for name in SENSES}
        outside = {name: values[tick] for name, values in (self.senses.outside or {}).items()}
        return Senses(**fields, outside=outside)


def read_rollout(path: Path, policy: Policy) -> Rollout:
    """Raises InputError if it is no rollout, or none of a policy with this one's sizes."""
    data = read_bytes(path, MAX_BYTES)
    with blaming(path):
        return _rollout(_Arrays(data), policy)


class _Arrays:
    """An .npz file's arrays, each checked as it is taken."""

    def __init__(self, data: bytes) -> None:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                unpacked = sum(member.file_size for member in archive.infolist())
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            raise InputError("not an .npz file, or a cut one. Write it with numpy.savez.") from None
        if unpacked > MAX_BYTES:
            raise InputError(f"unpacks past the limit of {MAX_BYTES // 2**20} MiB. Record less.")
        self._file = np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False)
        self.names = frozenset(self._file.files)
        if missing := [name for name in REQUIRED if name not in self.names]:
            held = ", ".join(sorted(self.names)[:20]) or "nothing"
            raise InputError(f"has no {', '.join(missing)}. It holds {held}.")
        self._leading = self.raw("joint_pos").shape[:-1]
        if len(self._leading) not in (1, 2) or 0 in self._leading:
            raise InputError("joint_pos: must have the shape (ticks, 12) or (ticks, robots, 12).")

    def raw(self, name: str) -> NDArray[Any]:
        try:
            return np.asarray(self._file[name])
        except (
            ValueError,
            RuntimeError,
            EOFError,
            MemoryError,
            zipfile.error,
            zlib.error,
        ) as error:
            if "pickle" in str(error):
                raise InputError(
                    f"{name}: holds Python objects, which are never loaded. Save plain numbers."
                ) from None
            raise InputError(f"{name}: is damaged ({error}). Record it again.") from None

    def numbers(self, name: str) -> NDArray[Any]:
        if (values := self.raw(name)).dtype.kind not in "fiub":
            raise InputError(f"{name}: must hold numbers, not {values.dtype}.")
        return values

    def series(self, name: str, width: int, may_be_infinite: bool = False) -> Array:
        """(ticks, robots, width). Further axes, such as a history's, are flattened."""
        values, count = self.numbers(name), len(self._leading)
        if values.shape[:count] != self._leading:
            raise InputError(
                f"{name}: has the shape {values.shape}, which must begin as joint_pos's does, with "
                f"{self._leading}. Record every array on every tick."
            )
        if (found := math.prod(values.shape[count:])) != width:
            raise InputError(
                f"{name}: has {found} values for each tick, and this policy needs {width}. Record "
                "the actor's own values, with their history, from the task that trained it."
            )
        series = values.reshape(len(values), -1, width)[:MAX_TICKS, :MAX_ROBOTS].astype(float)
        if may_be_infinite:
            series = np.clip(series, -_LARGEST, _LARGEST)
        if len(bad := np.argwhere(~(np.abs(series) <= _LARGEST))):
            tick, robot, _ = bad[0]
            raise InputError(
                f"{name}: is {series[tuple(bad[0])]} at tick {tick} of robot {robot}. Record a "
                "run that does not diverge."
            )
        return series

    def constants(self, name: str, width: int) -> Array:
        """(n, width), from one value, one row, or a row for each robot or tick."""
        values = np.atleast_1d(self.numbers(name))
        if not values.size or values.shape[-1] not in (1, width):
            raise InputError(f"{name}: has the shape {values.shape}. Give {width} or one for all.")
        rows = values.reshape(-1, values.shape[-1])[:MAX_TICKS].astype(float)
        if not ((rows > 0) & (rows <= _LARGEST)).all():
            raise InputError(f"{name}: must be above 0 and finite. Correct it, or leave it out.")
        return np.broadcast_to(rows, (len(rows), width))


def _rollout(arrays: _Arrays, policy: Policy) -> Rollout:
    try:
        joints = joint_order(arrays.raw("joint_names").astype(str).tolist())
    except ValueError as error:
        raise InputError(f"joint_names: {str(error).rstrip('.')}.") from None
    motors = np.argsort(motor_indices(joints))
    step = arrays.series("episode_step", 1)[..., 0].round().astype(np.int64)
    observation = arrays.series("observation", policy.observation_size)
    senses, elapsed = _senses(arrays, joints, policy, step.shape), _elapsed(step)
    if not np.ptp(senses.q, axis=0).any() and np.ptp(observation, axis=0).any():
        raise InputError("joint_pos: is the same on every tick. Copy each array as you record it.")
    names = arrays.names
    return Rollout(
        senses,
        observation,
        arrays.series("action", 12),
        step,
        elapsed,
        arrays.series("target", 12)[..., motors] if "target" in names else None,
        {name: arrays.constants(name, 12)[:, motors] for name in ("kp", "kd") if name in names},
        float(np.median(arrays.constants("period", 1))) if "period" in names else None,
        names,
    )


def _elapsed(step: Counts) -> Counts:
    elapsed = np.zeros_like(step)
    for tick in range(1, len(step)):
        elapsed[tick] = (elapsed[tick - 1] + 1) * (step[tick] == step[tick - 1] + 1)
    if elapsed.max() + 1 < MIN_TICKS:
        raise InputError(
            f"episode_step: never counts up for {MIN_TICKS} ticks in a row. Record a few hundred "
            "ticks, along the first axis, and copy each array as you record it."
        )
    return elapsed


def _senses(
    arrays: _Arrays, joints: tuple[str, ...], policy: Policy, shape: tuple[int, ...]
) -> Senses:
    orders = {12: np.argsort(motor_indices(joints)), 4: np.argsort(leg_order(joints))}
    rest, fields = standing_senses(policy.default_pose), {}
    for field, name in SENSES.items():
        given = [each for each in (name, OTHER_FORMS.get(name, "")) if each in arrays.names]
        if len(given) > 1:
            raise InputError(f"has both {' and '.join(given)}. Keep one.")
        usual = np.asarray(getattr(rest, field))
        values = arrays.series(given[0], usual.size) if given else usual
        if given and usual.size in orders and field != "quaternion":
            values = values[..., orders[usual.size]]
        fields[field] = np.broadcast_to(values, (*shape, usual.size)).reshape(shape + usual.shape)
    if "quat_xyzw" in arrays.names:
        fields["quaternion"] = np.roll(fields["quaternion"], 1, axis=-1)
    if "com_lin_vel" in arrays.names:
        fields["velocity"] = fields["velocity"] - np.cross(fields["gyro"], VELOCITY_POINTS["com"])
    if not np.allclose(np.linalg.norm(fields["quaternion"], axis=-1), 1, atol=0.01):
        raise InputError("its quaternions must have length 1. Record the base's orientation.")
    outside = neutral(policy.description.channels, fields["height"])
    for name in arrays.names & outside.keys():  # a ray that hits nothing reads infinity
        outside[name] = arrays.series(name, outside[name].shape[-1], may_be_infinite=True)
    return Senses(**fields, outside=outside)


def unused_arrays(rollout: Rollout, policy: Policy) -> list[str]:
    """A sentence for each array that has no meaning here: it may be a misspelt one."""
    known = sorted({*ARRAYS, *policy.description.channels})
    hints = {name: suggestion(name, known) for name in sorted(rollout.names - {*known})}
    return [
        f"The array '{name}' is not used. {hint if hint.endswith('?') else ''}".strip()
        for name, hint in hints.items()
    ]
