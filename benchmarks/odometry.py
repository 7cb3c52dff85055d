"""The odometer's drift on field robots, over winding paths of 100 m.

    python -m benchmarks.odometry [--seeds N] [--metres M] [--only flat|rough] [POLICY...]

Each seed draws a robot and a path, and takes the next of the policies. The robot lies for 0.5 s
and stands for 0.6 s first, which is all the time that it has to learn its gyro's bias. A walk that
is cut short is scored up to there.
"""

from dataclasses import replace
from itertools import cycle

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import field_walk
from surefoot.deploy.script import Script, Step
from surefoot.evaluation.scenario import before_lying_down, walk_all
from surefoot.trials.metrics import percentile
from surefoot.trials.summary import walks_of
from surefoot.trials.tables import latest

FIRST_SEED = 4000  # the odometer was developed on seeds under 200
SPEED = 0.5  # m/s
STRAIGHT, TURN = 16.0, 4.0  # s


def path(seed, metres):
    """Straights of 8 m, and turns of up to 115 degrees either way."""
    turns = np.random.default_rng(seed).uniform(
        -0.5, 0.5, round(metres / SPEED / (STRAIGHT + TURN))
    )
    legs = [
        (Step(duration=STRAIGHT, vx=SPEED), Step(duration=TURN, vx=SPEED, wz=wz)) for wz in turns
    ]
    return Script(steps=[step for leg in legs for step in leg])


def score(outcome):
    """`drift`: in percent, in rad, and in stated deviations. NaN after under half a metre."""
    summary, guard, truth = outcome.summary, outcome.trial.guard, outcome.trial.truth
    if summary["odometry_drift"] is None:
        return summary | {"drift": [np.nan] * 3}
    end = walks_of(guard)[-1, 1]
    last, there = guard[latest(guard["time"], end)], truth[latest(truth["time"], end)]
    miss = last["pose"][:2] - (there["position"] - truth["position"][0])[:2]
    deviations = np.sqrt(miss @ np.linalg.solve(last["pose_covariance"][[[0, 1], [1, 3]]], miss))
    drift = 100 * summary["odometry_drift"], summary["odometry_heading_drift"], deviations
    return summary | {"drift": drift}


def scenario(name, terrain, seed, metres):
    walking = field_walk(
        name, seed, path(seed, metres), {"terrain": terrain}, controller="adaptive"
    )
    return replace(walking, hook=before_lying_down)


def main():
    options = parser(__doc__)
    usual = ["default", "rl_lab_isaac_order", "himloco", "rough45"]
    options.add_argument("policies", nargs="*", default=usual)
    options.add_argument("--seeds", type=int, default=4)
    options.add_argument("--metres", type=float, default=100)
    options.add_argument("--only", nargs="+", choices=["flat", "rough"], default=["flat", "rough"])
    options = options.parse_args()
    columns = "Endings", "Metres", "Drift, %", "Heading drift, rad", "Error, in stated deviations"
    sample = f"{options.seeds} paths of {options.metres:g} m on each ground"
    table = Table("tracking", "odometry", sample, "Ground", *columns)
    robots = list(zip(range(FIRST_SEED, FIRST_SEED + options.seeds), cycle(options.policies)))
    for terrain in options.only:
        walks = [scenario(name, terrain, seed, options.metres) for seed, name in robots]
        found = list(walk_all(walks, score, options.workers, terrain))
        drifts = np.transpose([each["drift"] for each in found])
        cells = [f"{percentile(each, 50):.2g} ({percentile(each, 100):.2g})" for each in drifts]
        metres = round(sum(each["distance"] or 0 for each in found))
        table.row(terrain, endings(found), metres, *cells)
    conclude(options, table)


if __name__ == "__main__":
    main()
