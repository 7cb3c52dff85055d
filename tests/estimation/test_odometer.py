"""The odometer on made-up motion, whose right answer is known, and on field robots."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from surefoot.deploy.script import Script, Step
from surefoot.estimation.estimate import Estimate
from surefoot.estimation.odometer import Odometer
from surefoot.estimation.odometry import odometry_of
from surefoot.go2.joints import FOLDED_POSE, STANDING_POSE
from surefoot.go2.kinematics import foot_positions, inverse_kinematics
from surefoot.go2.state import JOINT_Q, QUATERNION
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.records import GuardTick
from surefoot.trials.summary import summarise
from tests.states import make_state

DT = 0.002


class Robot:
    """Its gyro has a bias, which its reported yaw integrates from an arbitrary start."""

    def __init__(self, bias=0.0):
        self.odometer, self.state = Odometer(), make_state()
        self.bias, self.yaw, self.time = bias, 2.0, 0.0

    def move(self, seconds, vx=0.0, wz=0.0, q=lambda t: STANDING_POSE, contact=0.0, health=1.0):
        estimate = Estimate(np.array([vx, 0, 0]), np.full(4, contact), 0.3, health)
        motion = self.state.motion
        for step in range(round(seconds / DT)):
            self.time += DT
            self.yaw += DT * (wz + self.bias)
            motion[QUATERNION] = np.cos(self.yaw / 2), 0, 0, np.sin(self.yaw / 2)
            motion[JOINT_Q] = q(step * DT)
            self.state.tick = round(1000 * self.time)
            result = self.odometer.step(self.state, estimate, np.zeros(3), self.time)
        return result

    def lie(self, seconds, **motion):
        return self.move(seconds, q=lambda t: FOLDED_POSE, **motion)


def test_a_circle_and_a_half_ends_opposite_its_start_and_counts_its_turns():
    robot = Robot(bias=0.012)
    assert robot.lie(0.5).gyro_bias == pytest.approx([0, 0, 0.012], abs=1e-4)
    assert robot.move(12, 0.5, np.pi / 4).pose == pytest.approx([0, 4 / np.pi, 3 * np.pi], abs=0.01)


def test_a_trunk_that_twists_over_its_standing_feet_is_no_drift():
    feet = foot_positions(STANDING_POSE)

    def twisted(time):
        return inverse_kinematics(Rotation.from_rotvec([0, 0, -0.01 * time]).apply(feet))

    result = Robot(bias=-0.005).move(2, wz=0.01, q=twisted, contact=1.0)
    assert result.gyro_bias[2] == pytest.approx(-0.005, abs=2e-4)
    assert result.pose[2] == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize("wz", [0.02, 0.5])
def test_being_turned_by_hand_hardly_changes_the_bias(wz):
    robot = Robot(bias=0.004)
    robot.lie(1.0)
    assert robot.lie(1.0, wz=wz).gyro_bias[2] == pytest.approx(0.004, abs=2e-4)


def test_with_no_still_moment_the_covariance_owns_up_to_the_drift():
    pose, (_, _, _, yy, y_yaw, yaw_yaw), _ = Robot(bias=0.008).move(20, vx=0.5)
    assert np.sqrt([yy, yaw_yaw]) == pytest.approx(pose[1:], rel=0.03)  # a one-sigma bias
    assert y_yaw == pytest.approx(pose[1] * pose[2], rel=0.03)


def test_the_position_is_doubted_after_a_spell_of_ill_health():
    robot = Robot()
    assert robot.lie(1.0).pose_covariance[0] < 0.01**2
    assert robot.move(2.0, health=0.0).pose_covariance[0] > 0.5**2


def test_the_full_pose_keeps_the_imus_tilt_and_takes_the_odometers_yaw():
    planar = Robot(bias=0.01).move(3, 0.5, 0.3)
    tick = GuardTick(*[0] * 12, np.zeros(3), np.ones(4), 0.3, 1.0)._replace(**planar._asdict())
    reported = Rotation.from_euler("ZYX", [-1.0, 0.2, 0.1]).as_quat(scalar_first=True)
    odometry = odometry_of(tick, reported, np.zeros(3))
    angles = Rotation.from_quat(odometry.quaternion, scalar_first=True).as_euler("ZYX")
    assert angles == pytest.approx([planar.pose[2], 0.2, 0.1])
    assert odometry.position == pytest.approx([*planar.pose[:2], 0.3])
    for covariance in odometry.pose_covariance, odometry.twist_covariance:
        assert (covariance == covariance.T).all() and np.linalg.eigvalsh(covariance).min() > 0


def test_on_a_field_robot_it_ends_near_the_truth_and_within_its_covariance(walker):
    config = RunConfig(sim={"variation": "field", "seed": 5, "sensors": {"gyro_bias": 0.012}})
    script = Script(steps=[Step(duration=5, vx=0.5), Step(duration=7, vx=0.5, wz=0.4)])
    trial = run_lockstep(walker, config, script)
    summary, last = summarise(trial), trial.guard[-1]
    assert summary["distance"] > 4
    assert 0 < summary["odometry_drift"] < 0.015
    assert summary["odometry_heading_drift"] < 0.015  # the bias alone would make it 0.14
    assert np.abs(last["gyro_bias"]) == pytest.approx(0.012, abs=0.002)
    moved = trial.truth["position"][-1, :2] - trial.truth["position"][0, :2]
    deviation = np.sqrt(last["pose_covariance"][[0, 3]])
    assert (np.abs(last["pose"][:2] - moved) < 3 * deviation).all() and deviation.max() < 0.1
