"""How far a robot moves once it has been stopped, paused or told nothing more.

Each field robot walks for 3 s under a client. The drift is the trunk's furthest true distance from
where it was when `stop` or `pause` returned. An expired command has no such moment, so there it
counts from 2 s after the last one, which covers the expiry, the ramp and a stride or two.
"""

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import HELD_OUT, WALKERS, field_walk
from surefoot.errors import SurefootError
from surefoot.evaluation.scenario import Walk
from surefoot.workers import run_jobs
from tests.deploy.driving.in_process import Client

GROUNDS, WAYS, LIMIT = ("flat", "rough", "slope"), ("stop", "pause", "expiry"), 0.1


def stay(job):
    name, seed, ground, way, catch, seconds = job
    scenario = field_walk(name, seed, None, {"terrain": ground}, controller="adaptive", catch=catch)
    drift = braking = math.nan
    with Walk(replace(scenario, listen=True)) as walk:
        robot = Client(walk)
        with suppress(SurefootError):  # the walk was stopped before it could be told to stay
            robot.move(0.45, wz=np.random.default_rng(seed).uniform(-0.2, 0.2), seconds=3)
            robot.drive(0.45)
            told = walk.robot.truth().position[:2].copy()
            robot.sleep(2) if way == "expiry" else getattr(robot, way)()
            place = walk.robot.truth().position[:2].copy()
            drift, braking, end = 0.0, math.dist(told, place), walk.time + seconds
            while walk.time < end and not walk.over:
                walk.wait(0.1)
                drift = max(drift, math.dist(place, walk.robot.truth().position[:2]))
        walk.wait(3 * bool(walk.tick.stop_reason))
        return walk.outcome().summary | {"drift": drift, "braking": braking, "job": job}


def still(walks):
    return sum(each["drift"] <= LIMIT and each["ending"] == "finished" for each in walks)


def cells(walks):
    told = [each for each in walks if not math.isnan(each["drift"])]
    drifts = [each["drift"] for each in told] or [math.nan]
    figures = f"{still(told)} of {len(told)}", f"{np.median(drifts):.3f}", f"{max(drifts):.2f}"
    return endings(walks), *figures


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--policies", nargs="+", default=["default", *WALKERS])
    options.add_argument("--catch", nargs="+", default=["default", "none"])
    options.add_argument("--seed", type=int, default=7000)
    options.add_argument("--seconds", type=float, default=60)
    options = options.parse_args()
    jobs = [
        (name, options.seed + 10 * row + column, ground, WAYS[(row + column) % 3], catch)
        for catch in options.catch
        for row, name in enumerate(options.policies)
        for column, ground in enumerate(GROUNDS)
    ]
    groups = defaultdict(list)
    for walk in run_jobs(stay, [(*job, options.seconds) for job in jobs], options.workers, "Stops"):
        name, _, ground, way, catch, _ = walk["job"]
        held_out = ["held-out policies"] * (name in HELD_OUT)
        for group in "all", ground, f"`{way}`" if way != "expiry" else way, *held_out:
            groups[catch, group].append(walk)
        if not still([walk]):
            print(*walk["job"], *(walk[key] for key in ("drift", "ending", "stop_reason")))
    sample = (
        f"{len(options.policies)} policies on 3 grounds, one field robot each, watched for "
        f"{options.seconds:g} s"
    )
    columns = "Catch", "Walks", "Endings", "Still, of those told to stay", "Median, m", "Worst, m"
    table = Table("driving", "stillness", sample, *columns)
    for (catch, group), walks in groups.items():
        table.row(catch, group, *cells(walks))
    for catch in options.catch:
        told = [each for each in groups[catch, "all"] if not math.isnan(each["drift"])]
        braking = np.median([each["braking"] for each in told])
        text = f"at most {LIMIT} m in every walk, with `catch: {catch}`"
        table.target(
            f"{text} (coming to rest took {braking:.2f} m, at the median)", still(told) == len(told)
        )
    conclude(options, table)
