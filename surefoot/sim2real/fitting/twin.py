"""A fit in a user's terms: each value with its interval, and the config that holds them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial.transform import Rotation

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY
from surefoot.go2.joints import SHORT_NAMES
from surefoot.go2.rig import PAYLOAD_CENTRE
from surefoot.go2.state import PERIOD, QUATERNION
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting import tracking_fit, walk_fit
from surefoot.sim2real.fitting.recording import Recording
from surefoot.workers import progress

DEVIATIONS = 2.0  # either way, for an interval of 95%
_AT_REST, _REST_STEPS = 0.001, 100  # rad that any joint moves in half as many steps
_GYRO_ERROR = 0.001  # rad/s
_VERTICAL_BIAS = 0.1  # m/s^2 of an accelerometer. A level robot cannot tell it from the scale.
_LIGHTEST_ROTOR = 0.003  # kg m^2; real Go2s have been fitted at 0.011 to 0.027
_FURTHEST_LOAD = 0.6  # m


class Quantity(NamedTuple):
    """A kind of value that a fit reports."""

    unit: str
    digits: int
    widest: float  # the half-width of the widest interval that counts as determined
    lowest: float = 0.0


QUANTITIES = {
    "delay": Quantity("s", 3, 0.003),
    "strength": Quantity("", 2, 0.1),
    "friction": Quantity("N m", 2, 0.3),
    "damping": Quantity("N m s/rad", 3, 0.06),
    "armature": Quantity("kg m²", 4, 0.004),
    "zero": Quantity("rad", 3, 0.024, -np.inf),
    "load": Quantity("kg", 2, 1.0, -np.inf),
    "load at": Quantity("m", 3, 0.05, -np.inf),
    "gyro bias": Quantity("rad/s", 4, 0.004, -np.inf),
    "accelerometer bias": Quantity("m/s²", 2, 0.2, -np.inf),
    "accelerometer scale": Quantity("", 3, 0.03),
}
OF_JOINTS = {
    "strength": p.STRENGTH,
    "friction": p.FRICTION,
    "damping": p.DAMPING,
    "armature": p.ARMATURE,
    "zero": p.ZERO,
}


class Finding(NamedTuple):
    """One fitted value."""

    quantity: str
    part: str  # a joint or an axis, if there are several
    value: float
    margin: float  # the interval's half-width
    stock: float

    @property
    def low(self) -> float:
        return max(self.value - self.margin, QUANTITIES[self.quantity].lowest)

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def determined(self) -> bool:
        return self.margin <= QUANTITIES[self.quantity].widest


class Twin(NamedTuple):
    """What one recording says of a robot."""

    estimate: p.Estimate
    findings: list[Finding]
    hangs: bool
    heat: Array  # (12,) degrees Celsius, the mean of each motor; NaN if unknown
    charge: float  # percent, likewise

    def of(self, quantity: str) -> list[Finding]:
        return [each for each in self.findings if each.quantity == quantity]

    @property
    def informative(self) -> bool:
        """Whether a tenth of the values are determined. Any fewer, and the twin is a guess."""
        return 10 * sum(each.determined for each in self.findings) >= len(self.findings)

    @property
    def possible(self) -> bool:
        """Whether every joint has a rotor. A trunk that was to be fixed, and sways, hides them."""
        return all(each.value > _LIGHTEST_ROTOR for each in self.of("armature"))

    @property
    def carries(self) -> bool:
        """Whether there surely is a load."""
        return bool(self.of("load at"))

    def settings(self) -> dict[str, Any]:
        """The `sim` section. Values trade against each other, so all are as fitted together."""

        def values(quantity: str) -> list[float]:
            digits = QUANTITIES[quantity].digits
            return [round(each.value, digits) + 0.0 for each in self.of(quantity)]

        actuator = {name: values(name) for name in OF_JOINTS if name != "zero"}
        sensors: dict[str, Any] = {"joint_zeros": values("zero")}
        for name in "gyro bias", "accelerometer bias", "accelerometer scale":
            if self.of(name) and all(each.determined for each in self.of(name)):
                size = np.sqrt(np.mean(np.square(values(name))))  # the seed gives the signs
                sensors[name.replace(" ", "_")] = round(float(size), QUANTITIES[name].digits)
        load: dict[str, Any] = {}
        if self.carries:
            load = {"payload": values("load")[0], "payload_at": values("load at")}
        return load | {"actuator": {"delay": values("delay")[0], **actuator}, "sensors": sensors}


def fit_twin(recording: Recording, quiet: bool = False) -> Twin:
    """By the equations of motion if the motors report their torque, and else by simulation."""
    if recording.torque.any():
        scale = _accelerometer_scale(recording)
        with progress("Fitting", walk_fit.PASSES, quiet) as advance:
            estimate, hangs = walk_fit.fit_walk(recording, scale.value, advance)
        others = [*([] if hangs else _of_the_trunk(estimate)), scale, *_gyro_bias(recording)]
    else:
        with progress("Fitting", tracking_fit.PASSES, quiet) as advance:
            estimate, hangs, others = tracking_fit.fit_tracking(recording, advance), True, []
    findings = [_finding(estimate, "delay", "", p.DELAY)] + [
        _finding(estimate, name, joint, index)
        for name, kind in OF_JOINTS.items()
        for joint, index in zip(SHORT_NAMES, np.r_[kind], strict=True)
    ]
    heat, charge = (each[recording.usable].mean(axis=0) for each in recording[-2:])
    return Twin(estimate, findings + others, hangs, heat, float(charge))


def _finding(estimate: p.Estimate, quantity: str, part: str, index: int) -> Finding:
    margin = DEVIATIONS * np.sqrt(estimate.covariance[index, index])
    margin = max(margin, 10.0 ** -QUANTITIES[quantity].digits)  # so that rounding stays within it
    return Finding(quantity, part, float(estimate.values[index]), float(margin), p.STOCK[index])


def _of_the_trunk(estimate: p.Estimate) -> Iterator[Finding]:
    yield (load := _finding(estimate, "load", "", p.LOAD_MASS))
    if load.low > 0:
        for axis, index, usual in zip("xyz", np.r_[p.LOAD_MOMENT], PAYLOAD_CENTRE, strict=True):
            place, pair = estimate.values[index] / load.value, [index, p.LOAD_MASS]
            slopes = np.array([1, -place]) / load.value  # of moment / mass
            margin = DEVIATIONS * np.sqrt(slopes @ estimate.covariance[np.ix_(pair, pair)] @ slopes)
            place = np.clip(place, -_FURTHEST_LOAD, _FURTHEST_LOAD)
            yield Finding("load at", axis, float(place), float(margin), usual)
    for axis, index in zip("xy", np.r_[p.FORCE_BIAS], strict=True):
        yield _finding(estimate, "accelerometer bias", axis, index)


def _accelerometer_scale(recording: Recording) -> Finding:
    """Over a walk the trunk gains no speed, so its mean specific force is gravity."""
    turns = Rotation.from_quat(recording.motion[recording.usable, QUATERNION], scalar_first=True)
    force = turns.apply(recording.accelerometer[recording.usable]).mean(axis=0)
    # Its vertical speed at the ends may differ by about 0.1 m/s.
    margin = DEVIATIONS * np.hypot(_VERTICAL_BIAS, 0.1 / recording.seconds) / GRAVITY
    scale = np.clip(np.linalg.norm(force) / GRAVITY, 0.5, 1.5)
    return Finding("accelerometer scale", "", float(scale), float(margin), 1.0)


def _gyro_bias(recording: Recording) -> Iterator[Finding]:
    """Gravity holds the reported roll and pitch true. Yaw drifts, so z needs the robot at rest."""
    turns = Rotation.from_quat(recording.motion[:, QUATERNION], scalar_first=True)
    excess = recording.gyro[1:] - (turns[:-1].inv() * turns[1:]).as_rotvec() / PERIOD
    before = np.roll(recording.q, _REST_STEPS // 2, axis=0)
    moving = np.abs(recording.q - before).max(axis=1) > _AT_REST
    rests = recording.gyro[~maximum_filter1d(moving, _REST_STEPS), 2]
    for axis, samples in zip("xyz", [*excess[recording.usable[1:], :2].T, rests], strict=True):
        if len(samples) >= _REST_STEPS:
            margin = DEVIATIONS * np.hypot(samples.std() / np.sqrt(len(samples)), _GYRO_ERROR)
            yield Finding("gyro bias", axis, float(samples.mean()), float(margin), 0.0)
