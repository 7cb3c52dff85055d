import math

import numpy as np
import pytest

from surefoot.go2.joints import STANDING_POSE
from surefoot.safety.faults import Fault, explain, faults_in
from surefoot.safety.sensor_checks import SensorChecks
from tests.states import make_state

KNEE = np.eye(12, dtype=bool)[5]
ONSET = 0.2  # s


def rocking(time, axis=(0.6, 0.8, 0)):
    """A noiseless robot whose trunk and joints swing."""
    angle, rate = 0.3 * math.sin(5 * time), 1.5 * math.cos(5 * time)
    return {
        "quaternion": np.array([math.cos(angle / 2), *np.multiply(axis, math.sin(angle / 2))]),
        "gyro": np.multiply(axis, rate),
        "q": STANDING_POSE + 2 * angle,
        "dq": np.full(12, 2 * rate),
    }


def first_fault(fields_at, checks=None, step=2):
    """Seconds from the onset, and the faults then."""
    checks = checks or SensorChecks(trunk_is_fixed=False)
    for tick in range(0, 1200, step):
        if faults := checks.step(make_state(tick=tick, **fields_at(tick / 1000))):
            return round(tick / 1000 - ONSET, 3), *faults_in(faults)
    return None


def frozen(*names, motion=rocking):
    def fields_at(time):
        live, held = motion(time), motion(min(time, ONSET))
        for name in names:
            live[name] = np.where(KNEE, held[name], live[name]) if "q" in name[-1] else held[name]
        return live

    return fields_at


def noisy_rest(time):
    noise = np.random.default_rng(round(1000 * time)).normal(0, 0.01, 15)
    return {"gyro": noise[:3], "q": STANDING_POSE, "dq": noise[3:]}


def settling(time):
    speed = 0.3 * math.exp(-20 * time) * (time < 0.6)
    return {"gyro": (speed / 9, 0, 0), "dq": speed}


@pytest.mark.parametrize("motion", [rocking, noisy_rest, settling, lambda _: {}])
@pytest.mark.parametrize("step", [2, 5, 60])
def test_sound_sensors_pass_with_or_without_noise(motion, step):
    assert first_fault(motion, step=step) is None


@pytest.mark.parametrize(
    ("fields_at", "after", "fault"),
    [
        (frozen("gyro", "quaternion"), 0.03, Fault.IMU_FROZEN),
        (frozen("gyro"), 0.04, Fault.IMU_FROZEN),
        (frozen("quaternion"), 0.04, Fault.IMU_FROZEN),
        (frozen("gyro", motion=noisy_rest), 0.04, Fault.IMU_FROZEN),
        (frozen("q", "dq"), 0.12, Fault.JOINT_FROZEN),
        (frozen("dq", motion=noisy_rest), 0.12, Fault.JOINT_FROZEN),
        (frozen("q"), 0.27, Fault.JOINT_FROZEN),
    ],
)
def test_a_frozen_sensor_is_found(fields_at, after, fault):
    assert first_fault(fields_at) == (after, fault)


def test_the_frozen_joint_is_named():
    checks = SensorChecks(trunk_is_fixed=False)
    first_fault(frozen("q", "dq"), checks)
    text = explain(Fault.JOINT_FROZEN, checks.evidence[Fault.JOINT_FROZEN])
    assert text.endswith("FL_calf, at -1.00 rad")


def test_an_imu_that_never_moved_is_frozen_once_the_legs_do_unless_the_trunk_is_fixed():
    def legs_only(time):
        return {name: rocking(time)[name] for name in ("q", "dq")}

    assert first_fault(legs_only) == (0.04 - ONSET, Fault.IMU_FROZEN)
    assert first_fault(legs_only, SensorChecks(trunk_is_fixed=True)) is None


@pytest.mark.parametrize("wrong", [(-1, 1, 1), (1, -1, 1), (3, 3, 3)])
def test_a_gyro_that_contradicts_the_orientation_is_found(wrong):
    def miswired(time):
        return rocking(time) | {"gyro": rocking(time)["gyro"] * wrong}

    assert first_fault(miswired)[1] == Fault.IMU_INCONSISTENT


def test_turning_on_a_slope_is_consistent():
    def turning(time):
        cos, sin, half = math.cos(time), math.sin(time), 0.2  # 2 rad/s about the vertical
        up = np.array([-0.8 * math.sin(2 * half), 0.6 * math.sin(2 * half), math.cos(2 * half)])
        w, x, y = math.cos(half), 0.6 * math.sin(half), 0.8 * math.sin(half)
        return {
            "quaternion": (cos * w, cos * x - sin * y, cos * y + sin * x, sin * w),
            "gyro": 2 * up,
        }

    assert first_fault(turning) is None


def test_the_first_joint_is_named_when_all_freeze():
    checks = SensorChecks(trunk_is_fixed=False)
    held = lambda time: rocking(time) | {"dq": rocking(min(time, ONSET))["dq"]}  # noqa: E731
    assert first_fault(held, checks)[1] == Fault.JOINT_FROZEN
    assert checks.evidence[Fault.JOINT_FROZEN].joint == 0


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 1, 0), (0.6, 0.8, 0)])
def test_a_fast_tumble_that_the_gyro_agrees_with_is_consistent(axis):
    def tumbling(time):
        angle, rate = 3 * time + 0.1 * time**2, 3 + 0.2 * time
        quaternion = np.array([math.cos(angle / 2), *np.multiply(axis, math.sin(angle / 2))])
        return {"quaternion": quaternion, "gyro": np.multiply(axis, rate)}

    assert first_fault(tumbling) is None


def test_a_gyro_bias_is_forgotten_and_does_not_add_up():
    checks = SensorChecks(trunk_is_fixed=False)
    for tick in range(0, 8000, 10):
        gyro = np.array([0.08 + 1e-3 * (tick % 20 == 0), 0, 0])
        assert not checks.step(make_state(tick=tick, gyro=gyro))
