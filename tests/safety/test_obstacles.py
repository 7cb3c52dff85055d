import cmath
from types import SimpleNamespace

import numpy as np
import pytest

from surefoot.safety.faults import Fault, faults_in, mask_of
from surefoot.safety.obstacles import PATIENCE, SHORT_PATIENCE, ObstacleChecks

DT = 0.01
AHEAD = 0.4, 0, 0


class Robot:
    """It moves at the share of its command that it is given, under the forces that it is given."""

    def __init__(self, yaw=0.7):
        self.checks, self.place, self.yaw = ObstacleChecks(lambda state: state.forces), 3 + 1j, yaw

    def go(self, seconds, command=AHEAD, share=0.0, thrust=0.0, stub=0.0, dq=0.0, faults=0):
        """The seconds until it was blocked, or None."""
        velocity = complex(*command[:2])
        way = velocity / (abs(velocity) or 1)
        level = [-stub * way, *[(thrust + stub) / 3 * way] * 3]
        state = SimpleNamespace(forces=(level, [0, 50, 50, 50]), dq=np.full(12, dq))
        for tick in range(round(seconds / DT)):
            self.place += share * velocity * DT * cmath.exp(1j * self.yaw)
            pose = np.array([self.place.real, self.place.imag, self.yaw])
            if found := self.checks.step(np.array(command, float), pose, state, faults, DT):
                assert faults_in(found) == [Fault.BLOCKED]
                return tick * DT
        return None


@pytest.mark.parametrize("command", [AHEAD, (-0.3, 0, 0), (0, 0.25, 0.2), (0.15, 0, 0)])
def test_a_hard_push_is_a_block_in_any_direction_with_no_run_up(command):
    assert Robot().go(9, command, thrust=40) == pytest.approx(SHORT_PATIENCE, abs=0.4)


def test_a_hard_stub_is_a_block_once_a_climb_would_have_got_on():
    assert Robot().go(9, stub=40) == pytest.approx(PATIENCE, abs=0.4)


@pytest.mark.parametrize("struggle", [{"thrust": 22}, {"stub": 16}, {"dq": 3}])
def test_a_faint_struggle_counts_only_at_a_command_that_was_followed_that_way(struggle):
    def after(followed):
        robot = Robot()
        assert robot.go(3, followed, share=0.8) is None
        robot.go(1.5, (0, 0, 0))
        return robot.go(9, **struggle)

    assert after(AHEAD) == pytest.approx(PATIENCE, abs=0.4)
    assert after((0.3, 0, 0)) is not None
    assert after((0.6, 0, 0)) is None and after((-0.3, 0, 0)) is None


def test_a_policy_that_stands_at_ease_is_not_blocked():
    robot = Robot()
    robot.go(3, share=1)
    assert robot.go(30, thrust=12, stub=8, dq=0.3) is None


def test_a_slow_hard_climb_is_not_blocked():
    robot = Robot()
    for _ in range(5):
        assert robot.go(4.5, stub=50, thrust=15, dq=4) is None
        assert robot.go(1, share=0.6, stub=50, dq=4) is None


def test_dragging_a_load_is_not_a_block():
    assert Robot().go(30, share=0.25, thrust=80) is None


def test_regaining_ground_after_a_shove_is_not_a_block():
    robot, caught = Robot(), mask_of(Fault.CAUGHT)
    robot.go(8, share=1, dq=4)
    assert robot.go(2, share=-1.5, dq=6, stub=60, faults=caught) is None
    assert robot.go(9, share=0.6, dq=4) is None


def test_a_catch_is_no_attempt_to_go_on():
    robot = Robot()
    robot.go(3, share=1)
    assert robot.go(20, thrust=60, stub=60, dq=6, faults=mask_of(Fault.CAUGHT)) is None


def test_the_last_of_repeated_catches_is_judged_at_once():
    for share, blocked in (0, True), (0.5, False):
        robot = Robot()
        robot.go(3, share=1)
        robot.go(3.6, share=share, dq=4)
        assert (robot.go(DT, faults=mask_of(Fault.REPEATED_CATCHES)) is not None) == blocked


@pytest.mark.parametrize(
    ("between", "afresh"),
    [
        ({"seconds": 0.5, "command": (0, 0, 0)}, False),
        ({"seconds": 1.2, "command": (0, 0, 0)}, True),
        ({"seconds": 0.1, "command": (0, 0.3, 0)}, True),
        ({"seconds": 0.1, "faults": mask_of(Fault.ESTIMATOR_UNHEALTHY)}, True),
    ],
)
def test_an_attempt_outlasts_a_brief_gap_in_the_command(between, afresh):
    robot = Robot()
    robot.go(2.5, thrust=40), robot.go(**between)
    assert (robot.go(9, thrust=40) > 2.5) == afresh


@pytest.mark.parametrize(
    ("wanted", "passes"),
    [
        (AHEAD, False),
        ((0.3, 0.2, 0.5), False),
        ((0, 0, 0.01), False),
        ((-0.2, 0, 0), True),
        ((0.05, 0.3, 0), True),
        ((0, 0, 0.5), True),
    ],
)
def test_only_a_command_that_leads_away_passes_and_ends_the_block(wanted, passes):
    robot, wanted = Robot(), np.array(wanted, float)
    assert robot.checks.permitted(wanted) is wanted
    robot.go(9, thrust=40)
    assert [robot.go(DT, (0, 0, 0)) for _ in range(200)] == [0] * 200
    assert robot.checks.permitted(wanted).tolist() == (wanted * passes).tolist()
    assert (robot.go(2, thrust=40) is None) == passes


def test_a_struggle_at_a_slow_command_is_no_block_even_as_the_command_rises():
    robot = Robot()
    robot.go(3, share=1), robot.go(4, (0.18, 0, 0), share=1)
    assert robot.go(20, (0.18, 0, 0), stub=16, dq=3) is None
    assert robot.go(3, dq=3) is None


def test_one_clumsy_step_is_no_block():
    robot = Robot()
    robot.go(3.02), robot.go(0.03, stub=150)
    assert robot.go(9) is None
