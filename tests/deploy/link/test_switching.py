"""The hand-over's steps against the virtual stock controller, on a virtual clock."""

import json

import numpy as np
import pytest

from surefoot.deploy.link.handover_process import CALL_TIMEOUT_S, Switching
from surefoot.errors import SurefootError
from surefoot.go2.command import KP, Q
from surefoot.go2.joints import FOLDED_POSE, RESTING_POSE, STANDING_POSE
from surefoot.sim2real.stock_controller import MODE, StockBehaviour, StockFault

TIMED_OUT = 3104


class Robot:
    """Ideal joints under the stock controller, called as the SDK's two clients are."""

    def __init__(self, *faults):
        self.stock, self.q, self.time = StockBehaviour(), RESTING_POSE, 0.0
        self.lost = []  # calls whose next request never arrives
        self.released_at = []  # the pose at each release
        self.sleep(3.0)
        assert np.allclose(self.q, STANDING_POSE)
        for fault in faults:
            self.stock.inject(fault)
        self.switching = Switching(self, self, lambda: self.q, self.sleep)

    def sleep(self, seconds):
        for _ in range(round(seconds / 0.05)):
            self.time += 0.05
            self.command = self.stock.step(self.q, self.time)
            if self.command is not None and self.command[KP].any():
                self.q = self.command[Q]

    def call(self, name, /, **parameter):
        if name in self.lost:
            self.lost.remove(name)
        elif reply := getattr(self.stock, name)(json.dumps(parameter)):
            return reply[0], json.loads(reply[1])
        self.sleep(CALL_TIMEOUT_S)
        return TIMED_OUT, None

    def CheckMode(self):
        return self.call("check_mode")

    def SelectMode(self, name):
        return self.call("select_mode", name=name)

    def ReleaseMode(self):
        self.released_at.append(self.q)
        return self.call("release_mode")

    def StandDown(self):
        return self.call("stand_down")[0]


@pytest.mark.parametrize("lost", [None, "check_mode", "stand_down", "release_mode", "select_mode"])
def test_the_robot_is_down_before_a_release_and_stands_after_a_restore(lost):
    robot = Robot()
    robot.lost = [lost]
    assert robot.switching.release() == MODE
    assert np.allclose(robot.released_at, FOLDED_POSE)
    assert robot.command is None
    robot.switching.restore(MODE)
    robot.sleep(3.0)
    assert np.allclose(robot.q, STANDING_POSE)


def test_a_released_robot_is_asked_for_nothing_more():
    robot = Robot()
    robot.switching.release()
    assert robot.switching.release() == ""
    assert len(robot.released_at) == 1


def test_a_mode_that_returned_is_released_again():
    robot = Robot()
    robot.switching.release()
    robot.stock.inject(StockFault.RETURNS)
    robot.sleep(1.5)
    assert robot.switching.release() == MODE
    assert np.allclose(robot.released_at, FOLDED_POSE)


@pytest.mark.parametrize(
    ("fault", "message", "releases"),
    [
        (StockFault.MUTE, r"did not say which mode .*timed out.* Nothing was switched off", 0),
        (StockFault.MUTE_AFTER_RELEASE, r"timed out.*'mcf' may or may not be running", 1),
        (StockFault.REFUSES, r"still running .*7008, release failed", 3),
        (StockFault.STAYS_STANDING, r"did not lie down .* left running", 0),
    ],
)
def test_anything_short_of_a_confirmed_release_is_an_error(fault, message, releases):
    robot = Robot(fault)
    with pytest.raises(SurefootError, match=message):
        robot.switching.release()
    assert len(robot.released_at) == releases


def test_unreadable_joints_are_not_lying_down():
    robot = Robot()
    robot.switching.joint_angles = lambda: np.full(12, np.nan)
    with pytest.raises(SurefootError, match="did not lie down"):
        robot.switching.release()


def test_a_mode_that_does_not_start_is_an_error():
    robot = Robot()
    robot.switching.release()
    with pytest.raises(SurefootError, match=r"'ai', did not start .*no such mode"):
        robot.switching.restore("ai")


@pytest.mark.parametrize("after", np.arange(0.0, 3.0, 0.25))
def test_an_interrupted_release_says_truly_whether_the_stock_controller_is_off(after):
    robot = Robot()
    interruption = robot.time + after
    try:
        off = robot.switching.release(lambda: robot.time >= interruption) == MODE
    except SurefootError as error:
        assert "Interrupted" in str(error) and "still running" in str(error)
        off = False
    robot.sleep(5.0)
    assert (robot.command is None) == off == bool(robot.released_at)
    assert after > 0 or not off
