"""Field robots: the population's ranges, and that each trait reaches the wire."""

import numpy as np
import pytest

from surefoot.deploy.script import Script
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.layout import LOW_STATE, Checksum
from surefoot.go2.remote import START, Remote
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.go2.state import JOINT_Q, RobotState
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.robot.variation import drawn
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2


def field(seed, **settings):
    return drawn(SimConfig(variation="field", seed=seed, **settings))


def test_the_population_spans_what_real_robots_report():
    robots = [field(seed) for seed in range(300)]

    def spans(low, high, trait):
        values = np.ravel([trait(robot) for robot in robots])
        return (values.min(), values.max()) == pytest.approx((low, high), abs=(high - low) / 30)

    assert spans(0.7, 1, lambda robot: robot.actuator.strength)
    assert spans(0.3, 1.3, lambda robot: robot.actuator.friction[2::3])
    assert spans(0.004, 0.028, lambda robot: robot.actuator.delay + robot.sensors.delay)
    assert spans(0.002, 0.012, lambda robot: robot.sensors.gyro_bias)
    assert spans(0.95, 1, lambda robot: robot.sensors.accelerometer_scale)
    assert spans(0.43, 0.61, lambda robot: robot.sensors.foot_force_scale)
    assert spans(0, 0.002, lambda robot: robot.sensors.joint_position_age)
    assert spans(0.5, 1.2, lambda robot: robot.friction)
    assert {len(robot.sensors.dead_feet) for robot in robots} == {0, 1, 4}
    assert {robot.rolling_friction for robot in robots} == {0, 0.01}
    assert {robot.idle_remote_is_silent for robot in robots} == {False, True}


def test_what_the_config_sets_is_kept_and_the_rest_of_the_draw_is_the_same():
    free, fixed = field(4), field(4, friction=0.2, actuator={"delay": 0.012})
    assert (fixed.friction, fixed.actuator.delay, fixed.sensors.delay) == (0.2, 0.012, 0)
    assert fixed.actuator.strength == free.actuator.strength != field(5).actuator.strength
    assert drawn(free) == free


def test_the_log_records_the_draw(walker):
    config = RunConfig(controller="policy", sim={"variation": "field", "seed": 4})
    trial = run_lockstep(walker, config, Script.constant((0, 0, 0), 0.1))
    assert SimConfig(**trial.header.config["sim"]) == field(4)


def run(robot, seconds):
    return [RobotState(data) for _ in range(round(500 * seconds)) if (data := robot.step())]


def test_weak_joints_report_more_torque_than_they_deliver():
    robot = VirtualGo2(SimConfig(suspended=True, actuator={"strength": 0.7}))
    robot.receive(encode_command(position_command(STANDING_POSE, 20, 1)))
    reported = np.mean([state.tau for state in run(robot, 1)[-100:]], axis=0)
    assert robot.physics.torque == pytest.approx(0.7 * reported, abs=0.05)
    assert np.abs(reported).max() > 0.8


def test_a_motor_holds_the_angle_that_its_encoder_reports():
    sensors = {"joint_zero_error": 0.1}
    robot = VirtualGo2(SimConfig(suspended=True, sensors=sensors, actuator={"friction": 0}))
    robot.receive(encode_command(position_command(STANDING_POSE, 150, 3)))
    assert run(robot, 1)[-1].q == pytest.approx(STANDING_POSE, abs=0.012)
    assert np.abs(robot.physics.readings[JOINT_Q] - STANDING_POSE).max() > 0.05


def test_sensor_errors_and_the_state_delay_are_on_the_wire():
    sensors = {"gyro_bias": 0.1, "yaw_drifts": True, "accelerometer_scale": 0.9}
    sensors |= {"accelerometer_bias": 0, "dead_feet": ["FL"], "delay": 0.02, "jitter": 0.002}
    robot = VirtualGo2(SimConfig(suspended=True, sensors=sensors))
    states = run(robot, 1)
    turned = np.sign(np.mean([state.gyro[2] for state in states])) * 0.1
    assert roll_pitch_yaw(states[-1].quaternion)[2] == pytest.approx(turned, abs=0.005)
    assert np.mean([state.accelerometer[2] for state in states]) == pytest.approx(8.83, abs=0.05)
    assert len({int(state.foot_force[1]) for state in states}) == 1
    assert 86 <= states[0].foot_force[1] <= 105
    assert 978 <= states[-1].tick <= 982
    steps = np.diff([state.tick for state in states])
    assert steps.min() >= 0 and steps.max() > 2
    assert all(Checksum(LOW_STATE).of(state.data) == state.data[-4:] for state in states)


def test_an_idle_remote_may_read_as_an_absent_one():
    robot = VirtualGo2(SimConfig(idle_remote_is_silent=True))
    assert run(robot, 0.002)[0].remote is None
    robot.remote = Remote(START)
    assert run(robot, 0.002)[0].remote == Remote(START)
