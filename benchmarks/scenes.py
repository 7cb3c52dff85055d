"""What ground costs, and what a true height scan is worth.

python -m benchmarks.scenes cost              a step and a scan, on small and large scenes
python -m benchmarks.scenes sight [SEEDS]     isaaclab_rough_scan on its true and on a level scan
python -m benchmarks.scenes loss [SEEDS]      whether it stands safely when its scan stops
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import sem

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import field_walk, load_walker
from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import walk_all
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import STANDING_POSE
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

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


def cost(_) -> Table:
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
    columns = "Scene", "Start, s", "Step, µs", "Scan, µs"
    table = Table("simulation", "scenes", "Medians of nine interleaved rounds", *columns)
    for name, measured in times.items():
        table.row(name, starts[name], *1e6 * np.median(measured, axis=0))
    return table


def score(outcome):
    return outcome.summary | {"x": outcome.trial.truth["position"][:, 0].max()}


def walks(options, ground, **settings):
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    seeing = [field_walk("isaaclab_rough_scan", seed, AHEAD, ground, **settings) for seed in seeds]
    return list(walk_all(seeing, score, options.workers))


def sight(options) -> Table:
    columns = "Ground", "Scan", "Endings", "Distance, m", "Its standard error"
    table = Table("policies", "sight", f"{options.seeds} field robots", *columns)
    for name, ground in GROUNDS.items():
        for scan in "true", "level":
            found = walks(options, ground, outside={"level": scan == "level"})
            distances = [each["x"] for each in found]
            table.row(name, scan, endings(found), np.mean(distances), sem(distances))
    return table


def loss(options) -> Table:
    columns = "Ground", "Endings", "Stopped for the lost scan"
    table = Table("policies", "scan-loss", f"{options.seeds} field robots", *columns)
    for name, ground in GROUNDS.items():
        found = walks(options, ground, faults=[{"name": "outside-lost", "at": 2.5}])
        table.row(name, endings(found), sum(e["stop_reason"] == "outside_stale" for e in found))
    return table


def main():
    studies, options = {each.__name__: each for each in (cost, sight, loss)}, parser(__doc__)
    options.add_argument("study", choices=studies)
    options.add_argument("seeds", nargs="?", type=int, default=8)
    options = options.parse_args()
    conclude(options, studies[options.study](options))


if __name__ == "__main__":
    main()
