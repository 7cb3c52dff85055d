"""The odometer's drift on field robots, over winding paths of 100 m.

    python -m benchmarks.odometry [--seeds N] [--metres M] [--only flat|rough] [POLICY...]

Each seed draws a robot and a path, and takes the next of the policies. The robot lies for 0.5 s
and stands for 0.6 s first, which is all the time that it has to learn its gyro's bias.
"""

import argparse

import numpy as np

from benchmarks.walkers import load_walker
from surefoot.deploy.script import Script, Step
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import summarise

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


def walk(name, terrain, seed, metres):
    """Drift in percent, heading drift in rad, and the end's error in stated deviations."""
    config = RunConfig(catch="none", sim={"variation": "field", "terrain": terrain, "seed": seed})
    trial = run_lockstep(load_walker(name), config, path(seed, metres), until=lambda t: t.slowing)
    summary, last = summarise(trial), trial.guard[-1]
    if summary["stop_reason"]:
        print(f"{terrain} {name} {seed}: {summary['stop_reason']} at {summary['distance']:.0f} m")
        return None
    miss = last["pose"][:2] - (trial.truth["position"][-1] - trial.truth["position"][0])[:2]
    covariance = last["pose_covariance"][[[0, 1], [1, 3]]]
    deviations = np.sqrt(miss @ np.linalg.solve(covariance, miss))
    row = 100 * summary["odometry_drift"], summary["odometry_heading_drift"], deviations
    print(f"{terrain} {name} {seed}: {summary['distance']:.0f} m", *np.round(row, 3), flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["default", "rl_lab_isaac_order", "himloco", "rough45"]
    parser.add_argument("policies", nargs="*", default=usual)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--metres", type=float, default=100)
    parser.add_argument("--only", nargs="+", choices=["flat", "rough"], default=["flat", "rough"])
    arguments = parser.parse_args()
    names = arguments.policies
    for terrain in arguments.only:
        rows = [
            walk(names[index % len(names)], terrain, FIRST_SEED + index, arguments.metres)
            for index in range(arguments.seeds)
        ]
        if rows := [row for row in rows if row]:
            median, worst = np.median(rows, axis=0).round(3), np.max(rows, axis=0).round(3)
            print(f"{terrain}, {len(rows)} paths. %, rad, deviations: {median}, at worst {worst}")


if __name__ == "__main__":
    main()
