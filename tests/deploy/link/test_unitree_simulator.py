"""Against Unitree's own Python simulator, which sends no tick, foot force or battery."""

import pytest

from benchmarks.unitree_simulator import walk
from surefoot.deploy.link.endpoints import Stamper
from surefoot.go2.state import RobotState
from tests.states import make_state


@pytest.mark.realtime
@pytest.mark.usefixtures("shared", "old_sdk")
def test_the_bundled_policy_walks_on_it_and_lies_down():
    summary = walk("default", 2.5)
    assert (summary["status"], summary["stop_reason"]) == (0, None), summary["said"]
    assert summary["travelled"] > 0.7 and summary["true_tilt"] < 0.5


@pytest.mark.parametrize(
    ("hardware", "sent", "seen"),
    [(False, [0, 0], [1000, 2000]), (True, [0, 0], [0, 0]), (False, [0, 2, 0], [1000, 2, 0])],
)
def test_only_a_simulator_that_never_sent_a_tick_is_given_one(hardware, sent, seen):
    stamper = Stamper(hardware)
    stamped = [stamper.stamp(make_state(tick).data, now) for now, tick in enumerate(sent, 1)]
    assert [RobotState(data).tick for data in stamped] == seen
    assert stamped[0] == make_state(seen[0]).data
