import numpy as np
import pytest

from surefoot.errors import InputError, SurefootError
from surefoot.go2.body import GRAVITY, MASS
from surefoot.go2.command import TAU, encode_command, position_command
from surefoot.go2.joints import FOLDED_POSE, LOWER, MAX_TORQUE, STANDING_POSE, UPPER
from surefoot.go2.layout import LOW_STATE, Checksum
from surefoot.go2.remote import A, Remote
from surefoot.go2.rig import TerrainKind
from surefoot.go2.rotations import projected_gravity, roll_pitch_yaw
from surefoot.go2.state import ACCELEROMETER, JOINT_Q, RobotState, ticks_between
from surefoot.sim2real.robot.faults import inject, with_tick_wrap
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

STAND = encode_command(position_command(STANDING_POSE, 60, 5))


def run(robot, seconds):
    return [RobotState(robot.step()) for _ in range(round(seconds * 500))]


def standing(**settings):
    robot = VirtualGo2(SimConfig(**settings))
    poses = [robot.physics.readings[JOINT_Q].copy(), FOLDED_POSE, STANDING_POSE]
    for pose in np.vstack([np.linspace(*poses[:2], 20), np.linspace(*poses[1:], 30)]):
        robot.receive(encode_command(position_command(pose, 60, 5)))
        run(robot, 0.02)
    run(robot, 0.6)
    return robot


@pytest.mark.parametrize("settings", [*({"terrain": t} for t in TerrainKind), {"suspended": True}])
def test_it_starts_at_rest_with_its_joints_in_range(settings):
    robot = VirtualGo2(SimConfig(**settings))
    first, *_, last = run(robot, 0.5)
    assert last.q == pytest.approx(first.q, abs=0.05)
    assert ((last.q > LOWER - 0.02) & (last.q < UPPER + 0.02)).all()
    assert robot.truth().trunk_contact != robot.config.suspended


def test_it_stands_up_and_the_motors_hold_the_last_command():
    robot = standing(payload=5)
    run(robot, 2)
    truth = robot.truth()
    assert 0.29 < truth.position[2] < 0.33
    assert truth.foot_force.sum() == pytest.approx((MASS + 5) * GRAVITY, rel=0.01)
    assert truth.time == pytest.approx(3.6)


@pytest.mark.parametrize("delay", [0, 0.004, 0.02])
def test_a_command_acts_after_its_delay(delay):
    robot = VirtualGo2(SimConfig(suspended=True, actuator={"delay": delay}))
    command = np.zeros((5, 12))
    command[TAU, 4] = 1000
    robot.receive(encode_command(command))
    torques = np.array([state.tau[4] for state in run(robot, 0.024)])
    assert np.argmax(torques > 1) == round(delay * 500)
    assert torques.max() == pytest.approx(MAX_TORQUE[4], abs=0.5)


def test_corrupt_commands_are_ignored_and_counted():
    robot = VirtualGo2(SimConfig())
    not_finite = encode_command(position_command(np.nan, 60, 5))
    for message in (b"", STAND[:-1], STAND[:40] + b"\x01" + STAND[41:], not_finite):
        robot.receive(message)
    run(robot, 0.1)
    assert robot.rejected_commands == 4
    assert not robot.physics.torque.any()


def test_states_carry_a_crc_a_millisecond_tick_and_the_remote():
    robot = VirtualGo2(with_tick_wrap(SimConfig(), 0.01))
    states = run(robot, 0.02)
    assert [state.tick for state in states[3:6]] == [2**32 - 2, 0, 2]
    assert ticks_between(states[0].tick, states[-1].tick) == 18
    assert all(state.data[-4:] == Checksum(LOW_STATE).of(state.data) for state in states)
    assert states[0].struct()["imu_state"]["rpy"] == pytest.approx(
        roll_pitch_yaw(states[0].quaternion), abs=1e-6
    )
    assert states[0].remote == Remote()
    for remote in (Remote(A, left_y=0.5), None):
        robot.remote = remote
        assert run(robot, 0.002)[0].remote == remote


@pytest.mark.parametrize("seed", [0, 1])
def test_default_sensors_are_at_least_as_bad_as_promised(seed):
    robot = standing(seed=seed)
    run(robot, 1)
    states = run(robot, 3)
    truth = robot.truth()
    for field, least in {"gyro": 0.02, "accelerometer": 0.3, "dq": 0.1}.items():
        assert np.std([getattr(state, field) for state in states], axis=0).min() > 0.93 * least
    bias = np.mean([s.accelerometer for s in states], 0) - robot.physics.readings[ACCELEROMETER]
    assert np.abs(bias) == pytest.approx([0.1] * 3, abs=0.03)
    lean = projected_gravity(states[-1].quaternion) - projected_gravity(truth.quaternion)
    assert np.linalg.norm(lean) == pytest.approx(0.01, rel=0.02)

    counts = np.array([state.foot_force for state in states])
    offsets = np.mean(
        [s.foot_force for s in run(VirtualGo2(SimConfig(seed=seed, suspended=True)), 2)], axis=0
    )
    gains = (counts.mean(axis=0) - offsets) / truth.foot_force
    assert (counts.std(axis=0) / gains).min() > 0.93 * 5
    assert offsets.min() > 9
    assert np.ptp(offsets) > 2
    assert np.ptp(gains) > 0.05
    assert SimConfig().actuator.delay >= 0.004


def test_the_same_seed_gives_the_same_bytes():
    def last_state(seed):
        return run(standing(terrain="rough", seed=seed), 0.002)[0].data

    assert last_state(1) == last_state(1) != last_state(2)


def test_a_planned_push_gives_its_impulse_along_the_heading():
    push = {"time": 0.1, "force": [0, 100, 0], "duration": 0.05}
    robot = VirtualGo2(SimConfig(pushes=[push]))
    facing_y = np.array([1, 0, 0, 1]) / np.sqrt(2)
    robot.physics.place(np.array([0, 0, 10.0]), facing_y, STANDING_POSE)
    robot.receive(STAND)
    run(robot, 0.1)
    assert robot.truth().velocity[:2] == pytest.approx([0, 0], abs=1e-3)
    run(robot, 0.2)
    model, data = robot.physics.model, robot.physics.data
    masses = model.body_mass[:, None]
    before = (masses * data.xipos).sum(axis=0)
    run(robot, 0.1)
    momentum = ((masses * data.xipos).sum(axis=0) - before) / 0.1
    assert momentum[:2] == pytest.approx([-5, 0], abs=0.05)


def test_load_heats_a_motor_and_drains_the_battery():
    robot = VirtualGo2(SimConfig(suspended=True))
    idle = run(robot, 0.3)[-1].struct()
    stall = np.zeros((5, 12))
    stall[TAU, 2] = 1000
    robot.receive(encode_command(stall))
    loaded = run(robot, 5)[-1].struct()
    rise = loaded["motor_state"]["temperature"][:3] - idle["motor_state"]["temperature"][:3]
    assert rise.tolist() == [0, 0, 5]
    assert loaded["power_a"] > 4 * idle["power_a"] > 0
    assert 24 < loaded["power_v"] < idle["power_v"] < 33.6
    assert loaded["bms_state"]["current"] == pytest.approx(-1000 * loaded["power_a"], abs=1)
    assert 89.8 < robot.vitals.charge < 89.95


def test_a_pulled_cable_stops_both_directions():
    robot = standing()
    inject(robot, "cable-pulled")
    robot.receive(encode_command(position_command(0, 0, 3)))
    assert {robot.step() for _ in range(500)} == {None}
    assert robot.truth().position[2] > 0.3


def test_an_unknown_fault_gets_a_suggestion():
    with pytest.raises(InputError, match="remote-estop"):
        RunConfig().overridden({"faults": [{"name": "remote-stop", "at": 1}]}, "--fault")


def test_a_diverged_simulation_is_an_error_and_not_a_restart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file
    robot = VirtualGo2(SimConfig())
    robot.physics.push(np.full(6, 1e30))
    with pytest.raises(SurefootError, match="diverged"):
        run(robot, 0.2)
