"""Slow commands and slow waypoints, with other people's policies on field robots and no catch.

commands   each of 11 slow commands for 8 s from rest, scored over all of that time
waypoints  routes at 0.15 m/s, scored by odometry once the robot has come to rest
"""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS, field_walk, groups_of, starred
from surefoot.deploy.route import Route
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import before_lying_down, walk_all
from surefoot.safety.modes import Mode
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.track import angle_between, relative

SPEEDS = 0.1, 0.15, 0.2  # m/s
COMMANDS = {
    "Forward": [(speed, 0, 0) for speed in SPEEDS],
    "Backward": [(-speed, 0, 0) for speed in SPEEDS],
    "Sideways": [(0, speed, 0) for speed in SPEEDS],
    "On the spot": [(0, 0, 0.2), (0, 0, 0.3)],
}
SECONDS, TOLERANCE = 8.0, 0.25
ROUTES = [  # x, y and yaw of each waypoint
    [(1.5, 0.0, 0.0)],
    [(1.0, 0.0, None), (1.0, 1.0, 0.8)],
    [(1.2, -0.5, -1.2)],
]
ROUTE_SPEED, ROUTE_SECONDS, PLACE, HEADING = 0.15, 90.0, 0.05, 0.1  # m/s, s, m, rad
SHARE = 0.9  # of the policies


def followed(outcome):
    """A walk that is cut short counts as standing still from then on."""
    command, time = outcome.scenario.plan.command_at(0.0), outcome.trial.truth["time"] - WALK_BEGINS
    during = (time > 0) & (time <= SECONDS)
    made = outcome.velocity[during].mean(axis=0) @ command / (command @ command)
    good = abs(made - 1) <= TOLERANCE and outcome.summary["ending"] == "finished"
    return {"name": outcome.scenario.name, "ending": outcome.summary["ending"], "good": good}


def count(walks):
    return f"{sum(each['good'] for each in walks)} of {len(walks)}"


def policies_that_always_do(walks):
    names = {each["name"] for each in walks}
    return len(names - {each["name"] for each in walks if not each["good"]}), len(names)


def commands(options):
    sample = f"{len(options.policies)} policies, {options.robots} field robots for each command"
    columns = "Policies", "Run", "Endings", *COMMANDS, "Policies within 25% on every walk"
    table, found = Table("tracking", "slow", sample, *columns), {}
    cases = [(way, command) for way, each in COMMANDS.items() for command in each] * options.robots
    for controller in options.controllers:
        scenarios = [
            replace(field_walk(name, seed, plan, controller=controller), hook=before_lying_down)
            for name in options.policies
            for seed, (_, command) in enumerate(cases, options.seed)
            for side in [np.array([1, -1, -1]) if seed % 2 else 1]  # left and right by turns
            for plan in [Script.constant(tuple(side * np.array(command, float)), SECONDS)]
        ]
        scores = walk_all(scenarios, followed, options.workers, controller)
        planned = product(options.policies, cases)
        found[controller] = [
            s | {"way": way} for s, (_, (way, _)) in zip(scores, planned, strict=True)
        ]
    for (group, names), controller in product(groups_of(options.policies).items(), found):
        walks = [each for each in found[controller] if each["name"] in names]
        ways = [count([each for each in walks if each["way"] == way]) for way in COMMANDS]
        always = "{} of {}".format(*policies_that_always_do(walks))
        table.row(group, f"`{controller}`", endings(walks), *ways, always)
    good, total = policies_that_always_do(found["adaptive"])
    table.target(
        f"9 policies in 10 follow every slow command; {good} of {total} do", good >= SHARE * total
    )
    sample = f"The same walks, within {TOLERANCE:.0%} under `adaptive`"
    by_policy = Table("tracking", "slow-policies", sample, "Policy", *COMMANDS, "Endings", "Alone")
    for name in options.policies:
        walks = [each for each in found["adaptive"] if each["name"] == name]
        ways = [count([each for each in walks if each["way"] == way]) for way in COMMANDS]
        alone = endings(each for each in found.get("policy", ()) if each["name"] == name)
        by_policy.row(starred(name), *ways, endings(walks), alone)
    return table, by_policy


def ended(walk):
    lies_down = walk.time > WALK_BEGINS and walk.tick.mode == Mode.LYING_DOWN
    return (lies_down and not walk.tick.stop_reason) or walk.time > WALK_BEGINS + ROUTE_SECONDS


def arrived(outcome):
    guard, goal = outcome.trial.guard, outcome.scenario.plan.waypoints[-1]
    poses = guard["pose"][guard["following"].argmax()], guard["pose"][-1]
    place, yaw = relative(*poses)
    miss, turn = abs(place - complex(goal.x, goal.y)), angle_between(yaw, goal.yaw)
    in_time = guard["time"][-1] < WALK_BEGINS + ROUTE_SECONDS
    ending = outcome.summary["ending"]
    ending = "stopped" if ending == "finished" and not in_time else ending
    good = ending == "finished" and miss <= PLACE and turn <= HEADING
    return {
        "name": outcome.scenario.name,
        "ending": ending,
        "good": good,
        "miss": miss,
        "turn": turn,
    }


def route_of(points):
    return Route(
        waypoints=[{"x": x, "y": y, "yaw": yaw, "speed": ROUTE_SPEED} for x, y, yaw in points]
    )


def waypoints(options):
    sample = f"{len(options.policies)} policies, {options.robots} field robots for each of 3 routes"
    columns = "Policies", "Run", "Endings", "Within 5 cm and 0.1 rad", "Median miss, m"
    table = Table("tracking", "slow-waypoints", sample, *columns, "Policies that always are")
    for controller in options.controllers:
        scenarios = [
            replace(field_walk(name, seed, route_of(points), controller=controller), hook=ended)
            for name in options.policies
            for seed, points in enumerate(ROUTES * options.robots, options.seed)
        ]
        found = list(walk_all(scenarios, arrived, options.workers, controller))
        for group, names in groups_of(options.policies).items():
            walks = [each for each in found if each["name"] in names]
            miss = f"{np.median([each['miss'] for each in walks]):.3f}"
            always = "{} of {}".format(*policies_that_always_do(walks))
            table.row(group, f"`{controller}`", endings(walks), count(walks), miss, always)
        if controller == "adaptive":
            good, total = policies_that_always_do(found)
            missed = sorted({f"`{each['name']}`" for each in found if not each["good"]})
            text = f"9 policies in 10 always arrive; {good} of {total} do"
            table.target(
                text + f", but not {', '.join(missed)}" * bool(missed), good >= SHARE * total
            )
    return (table,)


if __name__ == "__main__":
    measures = {"commands": commands, "waypoints": waypoints}
    options = parser(__doc__)
    options.add_argument("what", choices=measures)
    options.add_argument("--policies", nargs="+", default=list(WALKERS))
    options.add_argument("--beside", nargs="*", default=["policy", "integral"])
    options.add_argument("--robots", type=int, default=2)
    options.add_argument("--seed", type=int, default=9000, help="tuning used under 1000")
    options = options.parse_args()
    options.controllers = [*options.beside, "adaptive"]
    conclude(options, *measures[options.what](options))
