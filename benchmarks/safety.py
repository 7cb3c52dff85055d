"""Whether stops hurt the robot, and whether healthy walks are ever stopped. All in lockstep.

python -m benchmarks.safety rollovers     200 stops of each kind, straight and in any direction
python -m benchmarks.safety false-stops   60 minutes of changing commands
python -m benchmarks.safety falls         how often a clumsy policy falls, under each controller
python -m benchmarks.safety tracking      what the paper's supervisor gains, and lockstep's speed
"""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np

from surefoot.deploy.script import Script, Step
from surefoot.go2.rotations import projected_gravity
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials.summary import FALLEN_TILT, summarise

WALKERS = ("rl_lab_isaac_order", "history_two_outputs", "rl_sar_himloco/himloco")
# A gyro that reads NaN leaves the guard nothing to level the trunk by.
RESPONSES = {"damp": "remote-estop", "damp, all legs alike": "imu-nan", "lie": "hang-up"}
STOPS = 200


def straight(random: np.random.Generator) -> tuple[list[float], dict]:
    """A command and a world. Half of these walks are at the top speed."""
    return [min(random.uniform(0.3, 1.7), 1.0), 0, 0], {"terrain": "rough"}


def any_way(random: np.random.Generator) -> tuple[list[float], dict]:
    return random.uniform([-0.5, -0.4, -0.8], [1.0, 0.4, 0.8]).tolist(), {
        "terrain": str(random.choice(["flat", "rough", "slope"])),
        "payload": 5 * int(random.integers(2)),
        "friction": random.uniform(0.5, 1.25),
    }


def rollovers(policies: dict[str, Policy], first_seed: int) -> None:
    print("| Walks | Response | Rollovers | Past 30 degrees | Fastest descent, median and worst |")
    for walk, (response, fault) in itertools.product((straight, any_way), RESPONSES.items()):
        tilts, descents = np.zeros((2, STOPS))
        for stop, policy in zip(range(STOPS), itertools.cycle(policies.values())):
            seed = first_seed + stop
            random = np.random.default_rng(seed)
            command, world = walk(random)
            faults = [{"name": fault, "at": random.uniform(1.5, 2.5)}]
            config = RunConfig(sim={**world, "seed": seed}, faults=faults)
            trial = run_lockstep(policy, config, Script.constant(command, 5))
            summary = summarise(trial)
            after = trial.truth[trial.truth["time"] >= summary["stop_time"]]
            down = projected_gravity(after["quaternion"])
            tilts[stop] = summary["tilt_max"]
            descents[stop] = np.vecdot(down, after["velocity"]).max()
            if tilts[stop] > FALLEN_TILT:
                print(f"Seed {seed}: {np.round(command, 2)} on {world}: {summary['faults']}")
        print(
            f"| {walk.__name__} | {response} | {(tilts > FALLEN_TILT).sum()} | "
            f"{(tilts > FALLEN_TILT / 2).sum()} | "
            f"{np.median(descents):.2f}, {descents.max():.2f} m/s |",
            flush=True,
        )


def wandering(seed: int, seconds: int, fastest: float = 0.8) -> Script:
    """A new command every 5 s: forwards up to `fastest`, backwards, sideways and turning."""
    random = np.random.default_rng(seed)
    commands = random.uniform([-0.4, -0.3, -0.7], [fastest, 0.3, 0.7], (seconds // 5, 3))
    return Script(steps=[Step(duration=5, vx=vx, vy=vy, wz=wz) for vx, vy, wz in commands.tolist()])


def false_stops(policies: dict[str, Policy], first_seed: int) -> None:
    print("| Policy | Terrain | Payload | Walked, s | Stop | Faults | Worst tilt |")
    conditions = itertools.product(policies, ("flat", "rough"), (0, 5))
    for seed, (name, terrain, payload) in enumerate(conditions, first_seed):
        config = RunConfig(sim={"terrain": terrain, "payload": payload, "seed": seed})
        summary = summarise(run_lockstep(policies[name], config, wandering(seed, 300)))
        cells = [name, terrain, payload, round(summary["walk_seconds"]), summary["stop_reason"]]
        cells += [summary["faults"], round(summary["tilt_max"], 2)]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def falls(policies: dict[str, Policy], first_seed: int) -> None:
    policy = policies["rl_lab_isaac_order"]  # the one that trips on rough ground
    print("| Controller | Speed cap | Minutes | Kilometres | Falls and stops | Per kilometre |")
    for cap, controller in itertools.product((None, 0.5), ("policy", "gp-mpc", "adaptive")):
        seconds = metres = ended = 0
        for seed in range(first_seed, first_seed + 30):
            sim = {"terrain": "rough", "payload": seed % 2 * 5, "seed": seed}
            config = RunConfig(controller=controller, safety={"max_speed": cap}, sim=sim)
            trial = run_lockstep(policy, config, wandering(seed, 60, 0.4 if cap else 0.8))
            summary, path = summarise(trial), trial.truth["position"][::50, :2]
            seconds += summary["walk_seconds"]
            metres += np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
            ended += bool(summary["fell"] or summary["stop_reason"])
        cells = f"{seconds / 60:.0f} | {metres / 1000:.2f} | {ended} | {1000 * ended / metres:.1f}"
        print(f"| {controller} | {cap} | {cells} |", flush=True)


def tracking(policies: dict[str, Policy], first_seed: int) -> None:
    print("| Policy | vx_rmse alone | under gp-mpc | Lower by | Times real time |")
    script = Script.constant((0.5, 0, 0), 10)
    for name, policy in policies.items():
        errors = []
        for controller in ("policy", "gp-mpc"):
            seeds, began = range(first_seed, first_seed + 5), time.process_time()
            configs = [
                RunConfig(controller=controller, sim={"terrain": "rough", "seed": seed})
                for seed in seeds
            ]
            trials = [run_lockstep(policy, config, script) for config in configs]
            speed = sum(trial.guard["time"][-1] for trial in trials) / (time.process_time() - began)
            errors.append(np.mean([summarise(trial)["vx_rmse"] for trial in trials]))
        gain = 1 - errors[1] / errors[0]
        print(f"| {name} | {errors[0]:.3f} | {errors[1]:.3f} | {gain:.0%} | {speed:.0f} |")


if __name__ == "__main__":
    studies = {
        "rollovers": rollovers,
        "false-stops": false_stops,
        "falls": falls,
        "tracking": tracking,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--policies", type=Path, default=Path("../shared/policies"))
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    walkers = {Path(name).name: load_policy(options.policies / name) for name in WALKERS}
    if options.study == "rollovers":
        walkers["default"] = load_policy(Path("default"))
    studies[options.study](walkers, options.first_seed)
