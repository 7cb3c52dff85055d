"""Each fault that the robot can cause is seen, as itself, by the stack that walks it."""

import numpy as np
import pytest

from surefoot.deploy.script import Script
from surefoot.go2.rotations import tilt
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault, faults_in
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.robot.faults import ROBOT_FAULTS, inject
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

CAUSES = {
    Fault.REMOTE_ESTOP: ["remote-estop"],
    Fault.REMOTE_LOST: ["remote-off"],
    Fault.TILT: ["tilt"],
    Fault.INVALID_STATE: ["imu-nan", "imu-garbage", "joint-nan", "joint-garbage"],
    Fault.ESTIMATOR_UNHEALTHY: ["imu-bias"],
    Fault.JOINT_POSITION: ["joint-position"],
    Fault.JOINT_SPEED: ["joint-speed"],
    Fault.IMU_FROZEN: ["imu-stuck"],
    Fault.JOINT_FROZEN: ["joint-stuck"],
    Fault.LIFTED: ["lifted"],
    Fault.COLLAPSED: ["motors-weak"],
    Fault.BOARD_ERROR: ["board-error"],
    Fault.TORQUE_SUSTAINED: ["torque-sustained"],
    Fault.STATE_STALE: [
        *("tick-stuck", "tick-slow", "state-stuck", "state-delayed", "state-off", "cable-pulled")
    ],
    Fault.TICK_BACKWARD: ["tick-backward"],
    Fault.MOTOR_WARM: ["motor-warm"],
    Fault.MOTOR_HOT: ["motor-hot"],
    Fault.MOTOR_OVERHEATED: ["motor-overheated"],
    Fault.MOTOR_ERROR: ["motor-error"],
    Fault.PACKETS_LOST: ["packets-lost"],
    Fault.BATTERY_LOW: ["battery-low"],
    Fault.BATTERY_EMPTY: ["battery-empty"],
    Fault.NONE: ["state-intermittent", "foot-stuck"],  # the stack walks on through these
}
EXPECTED = {name: fault for fault, names in CAUSES.items() for name in names}


@pytest.mark.parametrize("name", ROBOT_FAULTS)
def test_the_guard_sees_the_fault(walker, name):
    config = RunConfig(controller="policy", faults=[{"name": name, "at": 0.3}])
    seconds = 2.5 if name in ("torque-sustained", "imu-bias") else 1.3
    trial = run_lockstep(walker, config, Script.constant((0.5, 0, 0), seconds))
    seen = faults_in(np.bitwise_or.reduce(trial.guard["faults"]))
    assert EXPECTED[name] in seen or (EXPECTED[name] == Fault.NONE and not seen), seen
    if name == "tilt":
        assert tilt(trial.truth["quaternion"]).max() > 1.2


def test_stuck_foot_sensors_and_lost_states_are_on_the_wire():
    robot = VirtualGo2(SimConfig())
    inject(robot, "foot-stuck")
    inject(robot, "state-intermittent")
    states = [RobotState(data) for data in (robot.step() for _ in range(100)) if data]
    assert len(states) == 90
    assert len({state.foot_force.tobytes() for state in states}) == 1
    assert len({state.gyro.tobytes() for state in states}) == 90
