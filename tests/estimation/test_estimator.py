"""The estimator on made-up states, whose right answer is known exactly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from surefoot.errors import SurefootError
from surefoot.estimation.calibration import calibrate_feet
from surefoot.estimation.config import EstimatorConfig, FootCalibration
from surefoot.estimation.estimator import Estimator
from surefoot.estimation.legs import LEG_WEIGHT, ROLLING_RADIUS
from surefoot.go2.body import FOOT_RADIUS, GRAVITY, IMU_POSITION, MASS, SIDE
from surefoot.go2.joints import FOLDED_POSE, STANDING_POSE
from surefoot.go2.kinematics import foot_positions, jacobians
from surefoot.go2.state import GYRO, JOINT_DQ
from tests.states import make_state

UP = np.array([0.0, 0.0, 1.0])
QUARTER = MASS * GRAVITY / 4
FEET = foot_positions(STANDING_POSE)


def standing(velocity=(0, 0, 0), gyro=(0, 0, 0), load=QUARTER, slip=0.0, **fields):
    """The instant at which the base has this steady twist, over four rolling feet."""
    gyro, q = np.array(gyro, float), fields.get("q", STANDING_POSE)
    across = np.column_stack([np.zeros(4), np.cos(q[::3]), np.sin(q[::3])])
    axes = np.stack([np.tile([1.0, 0, 0], (4, 1)), across, across], axis=1)
    roll = ROLLING_RADIUS * np.cross(axes, UP).mT  # of a foot, per joint speed
    wanted = (
        slip + ROLLING_RADIUS * np.cross(gyro, UP) - velocity - np.cross(gyro, foot_positions(q))
    )
    dq = np.linalg.solve(jacobians(q) - roll, wanted[..., None]).ravel()
    tau = (jacobians(q)[:, 2] * (LEG_WEIGHT - np.reshape(load, (-1, 1)))).ravel()
    felt = GRAVITY * UP + np.cross(gyro, velocity + np.cross(gyro, IMU_POSITION))
    return make_state(**{"gyro": gyro, "accelerometer": felt, "dq": dq, "tau": tau, **fields})


def gliding(*twist, **fields):
    """The 0.1 s of a steady twist that end in the standing pose. The legs then jump back."""
    states = [standing(*twist, **fields)]
    while len(states) < 50:
        states.insert(0, standing(*twist, **fields, q=states[0].q - 0.002 * states[0].dq))
    return states


class Feed:
    def __init__(self, calibration=None):
        self.estimator = Estimator(EstimatorConfig(foot_calibration=calibration))
        self.steps = 0

    def __call__(self, states, seconds):
        states = states if isinstance(states, list) else [states]
        for step in range(round(500 * seconds)):
            state = states[step % len(states)]
            self.steps += 1
            state.tick = 2 * self.steps
            estimate = self.estimator.step(state, 0.002 * self.steps)
        return estimate


def test_rolling_feet_and_the_imus_lever_arm_leave_no_error():
    estimate = Feed()(gliding((0.5, -0.2, 0.1), gyro=(0.3, -0.8, 1.0)), 3)
    assert estimate.velocity == pytest.approx([0.5, -0.2, 0.1], abs=1e-3)
    assert estimate.height == pytest.approx(FOOT_RADIUS - FEET[0, 2])
    assert (estimate.contacts.tolist(), estimate.health) == ([1, 1, 1, 1], 1)


def test_accelerometer_bias_and_tilt_error_are_learnt_and_do_not_drift_in_flight():
    tilted = Rotation.from_rotvec([0.02, 0.03, 0]).as_quat(scalar_first=True)
    wrong, feed = {"accelerometer": (0.4, -0.3, 9.5), "quaternion": tilted}, Feed()
    feed(standing(**wrong), 3)
    assert feed(standing(load=0, **wrong), 0.15).velocity == pytest.approx(0, abs=2e-3)


def test_a_biased_gyro_does_not_read_as_speed():
    state = standing()
    state.motion[GYRO] += 0.012
    assert Feed()(state, 5).velocity == pytest.approx(0, abs=3e-4)


def test_three_sliding_feet_do_not_outvote_the_imu_and_one_that_grips():
    feed = Feed()
    feed(gliding((0.3, 0, 0)), 2)
    estimate = feed(gliding((0.3, 0, 0), slip=np.outer([1, 1, 1, 0], [-0.3, 0, 0])), 1)
    assert estimate.velocity == pytest.approx([0.3, 0, 0], abs=5e-3)
    assert estimate.health == 1


def test_an_error_in_the_reported_speeds_does_not_add_up():
    states = gliding((0.3, 0, 0))
    for state in states:
        state.motion[JOINT_DQ] *= 1.05
    assert Feed()(states, 3).velocity == pytest.approx([0.3, 0, 0], abs=2e-3)


def test_one_wild_angle_does_not_move_the_estimate():
    feed = Feed()
    feed(standing(), 1)
    feed(make_state(q=STANDING_POSE + 0.05, tau=standing().tau), 0.002)
    assert feed(standing(), 0.002).velocity == pytest.approx(0, abs=1e-3)


def test_health_falls_when_every_foot_slides_and_returns_with_grip():
    feed, skid = Feed(), np.outer([1, -1, -1, 1], [0.6, 0, 0])
    feed(standing(), 1)
    assert feed(standing(slip=skid), 0.6).health < 0.5
    recovered = feed(standing(), 1)
    assert recovered.health == 1
    assert recovered.velocity == pytest.approx(0, abs=0.01)


def test_a_lifted_robot_is_unhealthy_and_its_velocity_stays_bounded():
    feed, hanging = Feed(), standing(load=0, accelerometer=(0.2, 0, GRAVITY))
    feed(standing(), 1)
    assert feed(hanging, 0.4).health < 0.5
    estimate = feed(hanging, 20)
    assert estimate.health == 0
    assert np.abs(estimate.velocity).max() < 0.15
    assert not estimate.contacts.any()
    landed = feed(standing(), 1)
    assert landed.health == 1
    assert landed.velocity == pytest.approx(0, abs=0.01)


def test_lying_is_healthy_and_still_but_lying_on_its_back_is_not():
    lying = Feed()(make_state(q=FOLDED_POSE, accelerometer=(0.2, 0.2, 10)), 3)
    assert lying.health == 1
    assert lying.velocity == pytest.approx(0, abs=1e-3)
    overturned = make_state(q=FOLDED_POSE, quaternion=(0, 1, 0, 0), accelerometer=-GRAVITY * UP)
    assert Feed()(overturned, 1).health < 0.5


def test_a_filter_thrown_off_by_a_knock_finds_the_legs_again():
    feed = Feed()
    feed(standing(), 1)
    assert feed(standing(accelerometer=(40, 0, GRAVITY)), 0.02).velocity[0] > 0.5
    estimate = feed(standing(), 2)
    assert estimate.velocity == pytest.approx(0, abs=0.01)
    assert estimate.health == 1


def test_an_implausible_accelerometer_stays_unhealthy():
    feed, broken = Feed(), standing(accelerometer=(4, 0, GRAVITY))
    feed(standing(), 1)
    assert feed(broken, 0.5).health < 0.5
    feed(broken, 0.6)
    assert max(feed(broken, 0.05).health for _ in range(100)) < 0.5


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("index", [1, 4, 7, 22])
def test_it_recovers_from_a_state_that_ruins_its_memory(poison, index):
    feed, bad = Feed(), standing()
    feed(standing(), 0.5)
    bad.motion[index] = poison
    hit = feed(bad, 0.002)
    assert np.isfinite(np.hstack(hit)).all()
    assert hit.health == 0
    estimate = feed(gliding((0.2, 0, 0)), 1)
    assert estimate.velocity == pytest.approx([0.2, 0, 0], abs=5e-3)
    assert estimate.health == 1


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([0.0, 1.0, 100.0, 1e30]))
def test_any_finite_states_give_finite_estimates_in_range(seed, size):
    random, estimator, state = np.random.default_rng(seed), Feed().estimator, make_state()
    for _ in range(50):
        state.motion, state.tick = random.normal(0, size, 46), int(random.integers(200))
        estimate = estimator.step(state, random.uniform(0, 1))
        assert np.isfinite(np.hstack(estimate)).all()
        assert all(0 <= share <= 1 for share in (*estimate.contacts, estimate.health))


@pytest.mark.parametrize(
    ("tick", "now", "seconds"),
    [(4, 1.0001, 0.01), (2**32 - 6, 1.004, 0.004), (2**31, 1.004, 0.004), (9000, 10.0, 0.1)],
    ids=["skipped across a wrap", "stuck", "jumped", "long gap"],
)
def test_time_comes_from_the_robots_clock_unless_that_fails(tick, now, seconds):
    estimator, fields = Feed().estimator, {"load": 0, "accelerometer": (1, 0, GRAVITY)}
    before = estimator.step(standing(tick=2**32 - 6, **fields), 1.0).velocity[0]
    after = estimator.step(standing(tick=tick, **fields), now).velocity[0]
    assert after - before == pytest.approx(seconds)


def test_estimates_share_no_memory():
    feed = Feed()
    first, second = feed(standing(), 0.002), feed(standing(), 0.002)
    assert not np.shares_memory(first.velocity, second.velocity)


OFFSET, GAIN = np.array([20, 300, -15, 60]), np.array([1.0, 0.4, 3.0, 0.0])
LYING = standing(load=0, foot_force=OFFSET)
LOADED = standing(foot_force=np.round(OFFSET + GAIN * QUARTER))
# The motors push, but only to swing the legs: the foot sensors feel nothing.
SWINGING = standing(load=30, slip=np.array([0.25, 0, 0]), foot_force=OFFSET)


def test_foot_sensors_calibrate_themselves_and_a_dead_one_falls_back_on_torque():
    feed = Feed()
    feed(LYING, 0.2)
    assert feed(LOADED, 3).contacts.tolist() == [1, 1, 1, 1]
    assert feed(SWINGING, 0.05).contacts.tolist() == [0, 0, 0, 1]


def test_without_a_foot_sensor_a_fast_swing_is_no_contact():
    feed = Feed()
    feed(standing(), 1)
    swinging = standing(slip=np.outer([1, 0, 0, 1], [1.0, 0, 0]))
    assert feed(swinging, 0.05).contacts.tolist() == [0, 1, 1, 0]


def test_a_stored_calibration_works_from_the_first_state():
    sprawled = standing(load=0, foot_force=OFFSET, q=FOLDED_POSE + np.kron(SIDE, [0.5, 0, 0]))
    # Only a step shows that the rear left sensor is dead.
    stepping = standing(foot_force=OFFSET, q=np.r_[STANDING_POSE[:9], FOLDED_POSE[9:]])
    calibration = calibrate_feet([sprawled] * 50, [LOADED] * 50, [stepping] * 50)
    assert calibration.offset == pytest.approx(OFFSET, abs=0.1)
    assert calibration.gain == pytest.approx(GAIN, abs=0.02)
    assert FootCalibration.model_validate_json(calibration.model_dump_json()) == calibration
    assert Feed(calibration)(SWINGING, 0.01).contacts.tolist() == [0, 0, 0, 1]
    assert Feed()(SWINGING, 0.01).contacts.tolist() == [1, 1, 1, 1]


def test_a_wrong_stored_calibration_is_outgrown():
    feed = Feed(FootCalibration(offset=(900,) * 4, gain=(5,) * 4))
    for _ in range(20):
        feed(LYING, 0.25)
        assert feed(LOADED, 0.25).contacts.tolist() == [1, 1, 1, 1]
    sliding = standing(slip=np.array([0.25, 0, 0]), foot_force=LOADED.foot_force)
    assert feed(sliding, 0.05).contacts.tolist() == [1, 1, 1, 1]


def test_calibration_names_a_foot_in_the_air_and_refuses_too_few_states():
    with pytest.raises(SurefootError, match=r"no weight on RR\."):
        calibrate_feet([LYING] * 50, [standing(load=[50, 50, 0, 50])] * 50)
    with pytest.raises(SurefootError, match="at least 50"):
        calibrate_feet([], [LOADED] * 50)
