import numpy as np
import pytest

from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, Walk, before_lying_down, walk, walk_all
from surefoot.go2.remote import L2, A, Remote
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig

CONFIG = RunConfig(controller="policy", catch="none", sim={"variation": "field"})
SCRIPT = Script.constant((0.4, 0, 0.3), 1)


def last_position(outcome):
    return outcome.trial.truth["position"][-1].tolist()


def test_workers_walk_as_this_process_and_the_documented_function_do(walker):
    scenarios = [Scenario(walker, CONFIG, SCRIPT).but(sim={"seed": seed}) for seed in (1, 2)]
    alone = [run_lockstep(walker, each.config, SCRIPT).truth["position"][-1] for each in scenarios]
    assert not np.array_equal(*alone)
    assert np.array_equal(list(walk_all(scenarios, last_position, workers=2)), alone)


def test_a_hook_ends_a_route_before_the_robot_lies_down(walker):
    route = Route(waypoints=[{"x": 0.6, "y": 0}])
    outcome = walk(Scenario(walker, CONFIG, route, hook=before_lying_down))
    assert outcome.trial.guard["mode"][-1] == Mode.WALKING
    assert last_position(outcome)[0] == pytest.approx(0.6, abs=0.25)


def test_a_walk_without_a_plan_waits_for_a_person(walker):
    with Walk(Scenario(walker, CONFIG)) as walking:
        assert not walking.wait(1, until=lambda each: each.tick.mode != Mode.IDLE)
        assert walking.time == pytest.approx(1)
        walking.robot.remote = Remote(L2 | A)
        assert walking.wait(1, until=lambda each: each.tick.mode == Mode.STANDING_UP)
