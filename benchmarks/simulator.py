"""Time the virtual Go2 beside the bare MuJoCo step inside it, standing on each terrain.

python -m benchmarks.simulator
"""

import time
import timeit

import mujoco
import numpy as np

from benchmarks.results import Table, conclude, parser
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.rig import TerrainKind
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

ROUNDS, STEPS = 9, 500


def measure(terrain: TerrainKind) -> tuple[float, ...]:
    began = time.process_time()
    robot = VirtualGo2(SimConfig(terrain=terrain))
    built = time.process_time() - began
    robot.physics.place(np.array([0, 0, 0.34]), np.array([1.0, 0, 0, 0]), STANDING_POSE)
    robot.receive(encode_command(position_command(STANDING_POSE, 60, 5)))
    for _ in range(STEPS):
        robot.step()
    model, data = robot.physics.model, robot.physics.data
    rounds = []
    for _ in range(ROUNDS):
        whole = timeit.timeit(robot.step, timer=time.process_time, number=STEPS)
        copy = mujoco.MjData(model)
        mujoco.mj_copyData(copy, model, data)
        began = time.process_time()
        mujoco.mj_step(model, copy, STEPS // 10)  # briefly, since its torques are frozen
        rounds.append((whole, 10 * (time.process_time() - began)))
    whole, bare = 1e6 * np.median(rounds, axis=0) / STEPS
    return built, whole, bare, whole / bare


def main():
    options = parser(__doc__).parse_args()
    VirtualGo2(SimConfig()).step()  # loads the compiled code
    columns = "Ground", "Start, s", "Step, µs", "`mj_step` alone, µs", "Ratio"
    table = Table("simulation", "simulator", f"Medians of {ROUNDS} rounds", *columns)
    for terrain in TerrainKind:
        table.row(terrain, *measure(terrain))
    conclude(options, table)


if __name__ == "__main__":
    main()
