"""What ground costs, and what a true height scan is worth.

python -m benchmarks.scenes cost              a step and a scan, on small and large scenes
python -m benchmarks.scenes sight [SEEDS]     isaaclab_rough_scan on its true and on a level scan
python -m benchmarks.scenes loss [SEEDS]      whether it stands safely when its scan stops
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.walkers import load_walker
from surefoot.deploy.script import Script
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import STANDING_POSE
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.summary import summarise

FIRST_SEED = 100
AHEAD = Script.constant((0.5, 0, 0), 8)
GROUNDS = {
    "rough, 5 cm": {"terrain": "rough"},
    "steps, 14 cm": {"terrain": "steps", "step_height": 0.14},
}


def scenes(folder: Path) -> dict[str, SimConfig]:
    """The maps are the same near the robot, as are the fields of boxes."""
    bumps = np.random.default_rng(0).uniform(0, 0.02, (2001, 2001))
    configs = {}
    for name, part in ("10 m map", bumps[900:1101, 900:1101]), ("100 m map", bumps):
        np.save(folder / f"{name}.npy", part)
        configs[name] = SimConfig(scene=folder / f"{name}.npy", scene_scale=(0.05,))
    for count in 20, 2000:
        box = '<geom type="box" size=".2 .2 .05" pos="{} {} 0"/>'
        boxes = "".join(box.format(1 + index // 20, index % 20 - 10) for index in range(count))
        (folder / f"{count}.xml").write_text(f"<mujoco><worldbody>{boxes}</worldbody></mujoco>")
        configs[f"{count} boxes"] = SimConfig(scene=folder / f"{count}.xml")
    return configs


def cost() -> None:
    points, robots, starts = load_walker("isaaclab_rough_scan").description.scan.points(), {}, {}
    VirtualGo2(SimConfig(start=(1, 0))).close()  # loads the libraries
    with tempfile.TemporaryDirectory() as folder:
        for name, config in scenes(Path(folder)).items():
            began = time.process_time()
            robots[name] = VirtualGo2(config)
            starts[name] = time.process_time() - began
            robots[name].receive(encode_command(position_command(STANDING_POSE, 60, 5)))
    times = {name: [] for name in robots}
    for _ in range(9):
        for name, robot in robots.items():
            began = time.process_time()
            for _ in range(500):
                robot.step()
            middle = time.process_time()
            for _ in range(50):
                robot.terrain.heights(points + np.array([0.5, 0]))
            times[name].append([(middle - began) / 500, (time.process_time() - middle) / 50])
    print("| Scene | Start, s | Step, us | Scan, us |")
    for name, measured in times.items():
        step, scan = 1e6 * np.median(measured, axis=0)
        print(f"| {name} | {starts[name]:.2f} | {step:.0f} | {scan:.0f} |")


def walks(ground: dict, seeds: int, **settings: object) -> list[dict]:
    """Of the bare policy on field robots."""
    worlds = (ground | {"variation": "field", "seed": FIRST_SEED + seed} for seed in range(seeds))
    configs = (RunConfig(controller="policy", catch="none", sim=sim, **settings) for sim in worlds)
    trials = (run_lockstep(load_walker("isaaclab_rough_scan"), each, AHEAD) for each in configs)
    return [summarise(trial) | {"x": trial.truth["position"][:, 0].max()} for trial in trials]


def sight(seeds: int = 20) -> None:
    print("| Ground | Scan | Distance, m | Standard error | Falls | Stops |")
    for name, ground in GROUNDS.items():
        for level in False, True:
            found = walks(ground, seeds, outside={"level": level})
            distances = [each["x"] for each in found]
            stops = [each["stop_reason"] for each in found if each["stop_reason"]]
            print(
                f"| {name} | {'level' if level else 'true'} | {np.mean(distances):.2f} | "
                f"{np.std(distances, ddof=1) / seeds**0.5:.2f} | "
                f"{sum(bool(each['fell']) for each in found)} | {stops} |",
                flush=True,
            )


def loss(seeds: int = 20) -> None:
    print("| Ground | Stopped for it | Falls | Other stops |")
    for name, ground in GROUNDS.items():
        found = walks(ground, seeds, faults=[{"name": "outside-lost", "at": 2.5}])
        reasons = [each["stop_reason"] for each in found]
        falls = sum(bool(each["fell"]) for each in found)
        others = [reason for reason in reasons if reason != "outside_stale"]
        print(f"| {name} | {seeds - len(others)} | {falls} | {others} |", flush=True)


if __name__ == "__main__":
    {"cost": cost, "sight": sight, "loss": loss}[sys.argv[1]](*map(int, sys.argv[2:]))
