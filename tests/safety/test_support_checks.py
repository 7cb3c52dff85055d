import numpy as np
import pytest

from surefoot.go2.stance import StanceReader
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.support_checks import SupportChecks
from tests.states import make_state

DT = 0.002


class Feet:
    def __init__(self, hangs=False):
        self.checks = SupportChecks(lambda stance: stance, hangs)
        assert self.hold(1, on_its_feet=False) is None

    def hold(self, seconds, depth=0.3, load=37.0, on_its_feet=True, reach=0.14):
        """When the first fault came, and which."""
        stance = [np.broadcast_to(each, 4).tolist() for each in (depth, load, reach)]
        for tick in range(round(seconds / DT)):
            if faults := self.checks.step(stance, on_its_feet, DT):
                return pytest.approx(tick * DT, abs=0.02), *faults_in(faults)
        return None


def test_a_lifted_robot_is_found():
    assert Feet().hold(2, load=0.0) == (0.37, Fault.LIFTED)
    assert Feet().hold(2, load=12.0) is not None
    assert Feet().hold(2, load=14.0) is None


def test_a_hop_and_a_straight_legs_false_load_change_nothing():
    feet = Feet()
    assert (feet.hold(0.3, load=0.0), feet.hold(1)) == (None, None)
    assert (feet.hold(0.014, load=[-1e9, 0, 0, 0]), feet.hold(1)) == (None, None)
    assert (feet.hold(0.014, load=[np.inf, 0, 0, 0]), feet.hold(0.5, load=0.0)[1]) == (None, 35)


@pytest.mark.parametrize("load", [0.0, 37.0])
def test_a_robot_on_its_belly_has_collapsed_and_was_not_lifted(load):
    assert Feet().hold(2, depth=0.05, load=load) == (0.42, Fault.COLLAPSED)


def test_a_low_walk_and_two_lifted_feet_are_no_collapse():
    assert Feet().hold(2, depth=0.14) is None
    assert Feet().hold(2, depth=[0.3, 0, 0, 0.0]) is None
    assert Feet().hold(2, depth=[0.0, 0.13, 0.13, 0]) is not None


def test_a_lying_or_hanging_robot_is_not_judged():
    assert Feet().hold(2, 0.05, 0.0, on_its_feet=False) is None
    assert Feet(hangs=True).hold(2, 0.3, 0.0) is None


def test_a_step_is_not_level_ground_and_a_lifted_foot_is():
    feet = Feet()
    feet.hold(0.15, depth=[0.2, 0.3, 0.3, 0.2])
    assert feet.checks.holdable
    feet.hold(1, depth=[0.24, 0.24, 0.3, 0.3])
    assert not feet.checks.holdable


@pytest.mark.parametrize(
    ("reach", "holdable"),
    [([0.085, 0.3] * 2, False), ([0.3, 0.085] * 2, False), ([0.04, 0.04, 0.15, 0.15], True)],
)
def test_a_narrow_stance_cannot_be_held(reach, holdable):
    feet = Feet()
    feet.hold(2, reach=reach)
    assert feet.checks.holdable is holdable


def test_the_stance_follows_from_angles_and_torques():
    knee = 0.213 * np.sin(0.7)  # m ahead of which the foot stands
    thigh = 0.213 * (np.sin(0.7) - np.sin(0.8))
    torque = 40 * np.ravel([[-0.0955 * side, -thigh, knee] for side in (-1, 1, -1, 1)])
    depth, load, reach = StanceReader()(make_state(tau=torque * np.tile([1, -1, 1], 4)))
    assert depth == pytest.approx([0.213 * (np.cos(0.7) + np.cos(0.8))] * 4)
    assert reach == pytest.approx([0.142] * 4)
    assert load == pytest.approx([40] * 4, abs=0.1)
