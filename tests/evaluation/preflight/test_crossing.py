import json
import shlex

import pytest

from surefoot.errors import InputError
from surefoot.evaluation.preflight.candidate import OWN_SCENE, Candidate
from surefoot.evaluation.preflight.conditions import try_condition
from surefoot.evaluation.preflight.crossing import crossing, route_to
from surefoot.evaluation.preflight.examination import Examination
from surefoot.evaluation.preflight.findings import Findings
from surefoot.evaluation.preflight.saving import save
from surefoot.sim2real.run_config import RunConfig
from tests.cli.command_line import invoke

FENCE = '<geom type="box" size=".02 4 .4" pos="2.5 0 .4"/>'
DECK = '<geom type="box" size="2 2 .2" pos="4 0 .2"/>'


def on_scene(walker, folder, geoms, **sim):
    path = folder / "yard.xml"
    path.write_text(
        f'<mujoco><worldbody><geom type="plane" size="0 0 1"/>{geoms}</worldbody></mujoco>'
    )
    return Candidate("", walker, RunConfig(controller="policy", sim={"scene": path, **sim}))


def test_a_fence_beyond_a_short_walk_fails_and_says_how_far_the_robot_got(
    walker, suite, suite_path, tmp_path
):
    candidate = on_scene(walker, tmp_path, FENCE)
    check = try_condition(OWN_SCENE, candidate, suite)
    assert not check.passed and check.detail.startswith("got 2.")
    assert " of 3.1 m" in check.detail
    examination = Examination(candidate, suite, {"mujoco": Findings(suite.limits, [check])})
    result = save(examination, suite_path, tmp_path / "out")
    assert "--goal" in result["diagnosis"]["advice"]
    status, output = invoke(
        *shlex.split(result["checks"][0]["reproduce"])[1:],
        "--json",
        "--log",
        tmp_path / "a.mcap",
        "--duration",
        1,
    )
    assert status == 0 and json.loads(output)["walk_seconds"] > 0.9


def test_a_goal_short_of_the_fence_passes(walker, suite, tmp_path):
    candidate = on_scene(walker, tmp_path, FENCE, start=(1, 1, -90))
    route = route_to((1, -0.5), candidate.config.sim)
    check = try_condition(OWN_SCENE, candidate._replace(route=route), suite)
    assert check.passed and check.detail.startswith("walked all 1.5 m")


@pytest.mark.parametrize(
    ("geoms", "start", "distance"),
    [
        (FENCE, (0, 0, 0), 3.12),
        (FENCE, (4, 1, 180), 2.12),
        (DECK, (3, 0, 0), 2.4),
        (DECK, (0, 0, 90), 2.5),
    ],
)
def test_the_default_goal_is_past_the_last_obstacle_but_not_over_a_drop(
    walker, suite, tmp_path, geoms, start, distance
):
    candidate = on_scene(walker, tmp_path, geoms, start=start)
    walk = candidate.walk(OWN_SCENE, candidate.conditions(suite)[OWN_SCENE], 3)
    (goal,) = crossing(walk, None, None, suite).plan.waypoints
    assert (goal.x, goal.y) == pytest.approx((distance, 0), abs=0.02)


@pytest.mark.parametrize(("goal", "message"), [("3,0", "Add --scene"), ("3", "two numbers")])
def test_a_goal_that_cannot_be_walked_to_is_refused(goal, message):
    with pytest.raises(InputError, match=message):
        invoke("preflight", "--goal", goal)
