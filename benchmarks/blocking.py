"""Whether a robot that meets an obstacle ends as `blocked`, and one that meets none does not.

obstacles  each policy walks at a wall, a 22 cm kerb and 17 cm stairs, 1.5 m ahead. The time runs
           from when its feet can first touch one. A walk that climbs it must not be blocked.
free       each policy follows a new command every 10 s, slow ones among them, on open ground
"""

import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import HELD_OUT, WALKERS, field_walk, load_walker
from surefoot.deploy.script import Script, Step
from surefoot.evaluation.scenario import before_lying_down, walk_all

AHEAD, REACH, LIMIT = 1.5, 0.4, 10.0  # m to the obstacle, m from the base to the front feet, s
OBSTACLES = {  # boxes as start, length and height, m
    "wall": [(0, 0.2, 1.0)],
    "kerb": [(0, 20, 0.22)],
    "stairs": [(0.3 * step, 20, 0.17 * (step + 1)) for step in range(8)],
}


def scene(folder, name):
    box = '<geom type="box" pos="{0} 0 {2}" size="{1} 20 {2}"/>'
    halves = [(AHEAD + x + long / 2, long / 2, high / 2) for x, long, high in OBSTACLES[name]]
    boxes = "".join(box.format(*each) for each in halves)
    floor = '<geom type="plane" size="0 0 1"/>'
    (path := Path(folder, f"{name}.xml")).write_text(
        f"<mujoco><worldbody>{floor}{boxes}</worldbody></mujoco>"
    )
    return path


def walk(name, seed, plan, **sim):
    scenario = field_walk(name, seed, plan, sim, controller="adaptive", catch="default")
    return replace(scenario, hook=before_lying_down)


def score(outcome):
    truth, summary, sim = outcome.trial.truth, outcome.summary, outcome.scenario.config.sim
    near = truth["time"][truth["position"][:, 0] > AHEAD - REACH]
    ground = sim.scene.stem if sim.scene else sim.terrain.value
    # On stairs, the step that stops the robot may be any: the time runs from its furthest point.
    furthest = truth["position"][:, 0].max()
    arrived = truth["time"][truth["position"][:, 0] > max(AHEAD - REACH, furthest - REACH)][:1]
    return summary | {
        "name": outcome.scenario.name,
        "seed": sim.seed,
        "ground": ground,
        "reached": len(near) > 0,
        "furthest": furthest,
        "took": (summary["stop_time"] or np.inf) - arrived.sum(),
        "climbs": furthest > AHEAD + 0.4 and ground != "wall",
    }


def obstacles(options):
    with tempfile.TemporaryDirectory() as folder:
        scenarios = [
            walk(
                name,
                options.seed + 100 * row + 10 * column + repeat,
                plan,
                scene=scene(folder, kind),
            )
            for row, name in enumerate(options.policies)
            for column, kind in enumerate(OBSTACLES)
            for repeat in range(options.repeats)
            for plan in [Script.constant((0.5 - 0.1 * (repeat % 2), 0, 0), 20)]
        ]
        walks = list(walk_all(scenarios, score, options.workers))
    groups = defaultdict(list)
    for each in walks:
        passed = each["climbs"] and each["ending"] == "finished"
        if each["reached"] and not passed:
            for group in "all", each["ground"], *["held-out policies"] * (each["name"] in HELD_OUT):
                groups[group].append(each)
        else:
            groups["climbed it" if passed else "never reached it"].append(each)
        if not (passed or in_time([each])):
            shown = "name", "seed", "ground", "ending", "stop_reason", "furthest", "took", "catches"
            print(*(each[key] for key in shown))
    sample = f"{len(options.policies)} policies, {options.repeats} field robots for each obstacle"
    columns = "Walks", "Endings", f"Blocked within {LIMIT:g} s", "Median time, s"
    table = Table("driving", "obstacles", sample, *columns)
    for group, members in sorted(groups.items(), key=lambda item: "it" in item[0].split()):
        times = [each["took"] for each in members if each["ending"] == "blocked"]
        median = f"{np.median(times):.1f}" if times and members[0]["reached"] else "-"
        table.row(group, endings(members), f"{in_time(members)} of {len(members)}", median)
    met = in_time(groups["all"]) >= 0.95 * len(groups["all"])
    table.target(f"19 in 20 of the walks that cannot pass end as `blocked` within {LIMIT:g} s", met)
    return table


def in_time(walks):
    return sum(w["ending"] == "blocked" and w["reached"] and w["took"] <= LIMIT for w in walks)


def roaming(name, seed, seconds):
    """Within 0.5 m/s and the policy's range, and a third of the time at 0.2 m/s or less."""
    random, description = np.random.default_rng(seed), load_walker(name).description
    commands = random.uniform([-0.4, -0.25, -0.6], [0.5, 0.25, 0.6], (seconds // 10, 3))
    commands *= random.choice([0.4, 1, 1], (len(commands), 1))
    commands[:, 1:] *= random.integers(2, size=(len(commands), 2))
    commands = commands.clip(np.minimum(description.command_low, 0), description.command_high)
    commands[:, :2] /= np.maximum(np.hypot(*commands[:, :2].T) / 0.49, 1)[:, None]
    return Script(steps=[Step(duration=10, vx=x, vy=y, wz=z) for x, y, z in commands.tolist()])


def free(options):
    scenarios = [
        walk(name, seed, roaming(name, seed, 60), terrain=ground)
        for row, name in enumerate(options.policies)
        for column, ground in enumerate(options.grounds)
        for seed in [options.seed + 5000 + 100 * row + column]
    ]
    groups = defaultdict(list)
    for each in walk_all(scenarios, score, options.workers):
        groups[each["ground"]].append(each)
        if each["blocks"]:
            print(*(each[key] for key in ("name", "seed", "ground", "blocked", "catches")))
    sample = f"{len(scenarios)} walks of up to 60 s by {len(options.policies)} policies"
    table = Table("driving", "free", sample, "Ground", "Minutes", "Endings")
    for ground, walks in groups.items():
        table.row(ground, sum(each["walk_seconds"] for each in walks) / 60, endings(walks))
    walks = groups["flat"]
    minutes = sum(each["walk_seconds"] for each in walks) / 60
    met = minutes >= 100 and not any(each["blocks"] for each in walks)
    table.target("never `blocked` in 100 minutes on ground with nothing in the way", met)
    return table


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("what", choices=["obstacles", "free"])
    options.add_argument("--policies", nargs="+", default=["default", *WALKERS])
    options.add_argument("--seed", type=int, default=7000)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--grounds", nargs="+", default=["flat"] * 8 + ["slope", "rough"])
    options = options.parse_args()
    conclude(options, {"obstacles": obstacles, "free": free}[options.what](options))
