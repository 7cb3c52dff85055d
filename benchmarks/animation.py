"""Draws docs/walk.gif. With no display, run `MUJOCO_GL=egl python -m benchmarks.animation`."""

from contextlib import closing
from pathlib import Path

from PIL import Image

from surefoot.deploy.script import Script
from surefoot.evaluation.scenario import Scenario, Walk
from surefoot.policy_export.loading import load_policy
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.viewing import Camera

OUTPUT = Path(__file__).resolve().parents[1] / "docs" / "walk.gif"
SIZE, COLOURS = (400, 225), 32
FRAMES, FRAME_TIME = 44, 0.04  # s; four whole strides, so that the legs do not jump as it repeats


def main() -> None:
    config = RunConfig(sim={"terrain": "rough"})
    scenario = Scenario(load_policy(Path("default")), config, Script.constant((0.7, 0, 0), 10))
    frames = []
    with Walk(scenario) as walk, closing(Camera(walk.robot, *SIZE)) as camera:
        walk.wait(WALK_BEGINS + 3)
        for _ in range(FRAMES):
            walk.wait(FRAME_TIME)
            frames.append(Image.fromarray(camera.frame()))
    palette = frames[0].quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=5)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(OUTPUT, save_all=True, append_images=rest, duration=1000 * FRAME_TIME, loop=0)


if __name__ == "__main__":
    main()
