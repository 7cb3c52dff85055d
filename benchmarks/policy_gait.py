"""A policy's gait in figures and pictures: a footfall plot, and a recording of a walk.

    MUJOCO_GL=osmesa python -m benchmarks.policy_gait [--policy default] [--output docs]

The figures and footfalls.png are from flat ground, and walk.gif from rough, both at 0.5 m/s.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.go2.body import FOOT_RADIUS
from surefoot.go2.joints import LEGS
from surefoot.go2.state import PERIOD
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.physics.robot_spec import FOOT_SITES
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.viewing import Camera
from surefoot.sim2real.virtual_go2 import VirtualGo2

SECONDS = 2.64  # six strides of the bundled policies


def settled_walk(policy: Policy, terrain: str) -> Iterator[VirtualGo2]:
    """The robot after each physics step of a settled walk."""
    config = RunConfig.model_validate(
        {"controller": "policy", "sim": {"terrain": terrain, "seed": 1000}}
    )
    with Walk(Scenario(policy, config, Script.constant((0.5, 0, 0), SECONDS + 3))) as run:
        run.wait(WALK_BEGINS + 2)
        for _ in range(round(SECONDS / PERIOD)):
            yield run.robot
            run.wait(PERIOD)


def footfalls(policy: Policy, path: Path) -> None:
    rows = [
        (
            robot.truth().foot_force,
            [robot.physics.data.site(name).xpos.copy() for name in FOOT_SITES],
        )
        for robot in settled_walk(policy, "flat")
    ]
    force, feet = (np.array(each) for each in zip(*rows, strict=True))
    lift, down = feet[..., 2] - FOOT_RADIUS, force > 0
    landings = (np.diff(down.astype(int), axis=0) > 0).sum(0)
    speed = np.linalg.norm(np.diff(feet[..., :2], axis=0), axis=2) / PERIOD
    print("foot  stance share  landings/s  lift m  peak N  median stance speed m/s")
    image = Image.new("RGB", (40 + len(down) // 2, 340), "white")
    draw = ImageDraw.Draw(image)
    for leg, name in enumerate(LEGS):
        print(
            f"{name:4} {down[:, leg].mean():13.2f} {landings[leg] / SECONDS:11.2f}"
            f" {lift[:, leg].max():7.3f} {force[:, leg].max():7.0f}"
            f" {np.median(speed[down[1:, leg], leg]):24.3f}"
        )
        floor, across = 90 + 78 * leg, 36 + np.arange(len(down)) / 2
        draw.text((8, floor - 12), name, "black")
        for x in across[down[:, leg]]:
            draw.line([x, floor + 2, x, floor + 10], "#444444")
        draw.line(
            np.column_stack([across, floor - 400 * lift[:, leg]]).ravel().tolist(), "#e07010", 2
        )
    draw.text(
        (8, 4),
        f"Height of each foot (0.1 m is 40 pixels) and its contacts, over {SECONDS} s",
        "black",
    )
    image.save(path)


def record(policy: Policy, path: Path) -> None:
    frames, camera = [], None
    for step, robot in enumerate(settled_walk(policy, "rough")):
        camera = camera or Camera(robot, 480, 270)
        if step % 20 == 0:
            frames.append(Image.fromarray(camera.frame()))
    camera.close()
    palette = frames[0].quantize(32, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=40, loop=0, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", type=Path, default=Path("default"))
    parser.add_argument("--output", type=Path, default=Path("results"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    policy = load_policy(args.policy)
    footfalls(policy, args.output / "footfalls.png")
    record(policy, args.output / "walk.gif")


if __name__ == "__main__":
    main()
