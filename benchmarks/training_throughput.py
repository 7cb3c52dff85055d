"""Training speed on one thread, and how its time divides between physics, torch and the rest.

    python -m benchmarks.training_throughput

Runs PPO on the bundled `default` policy's recipe. The bundled policy drives the robots, so that
the contacts are those of a walk.
"""

import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.results import Table, conclude, parser
from surefoot.policy_export.loading import load_policy
from surefoot.training.config import read_recipe
from surefoot.training.curriculum import Curriculum
from surefoot.training.export import Expert
from surefoot.training.learners import PpoLearner, make_models
from surefoot.training.student_task import StudentTask

TARGET = 0.25  # the most time to spend outside physics and torch
ITERATIONS = 6


class TimedTask(StudentTask):
    seconds = expert_seconds = 0.0

    def step(self, actions):
        started = time.perf_counter()
        actions = self.expert()
        asked = time.perf_counter()
        result = super().step(actions)
        self.expert_seconds += asked - started
        self.seconds += time.perf_counter() - asked
        return result


def main():
    options = parser(__doc__).parse_args()
    torch.set_num_threads(1)
    config, rng = read_recipe(Path("default")), np.random.default_rng(0)
    curriculum = Curriculum(config.robots, rng)
    curriculum.level[:] = 4
    batch, worst = config.robots * config.horizon, 0.0
    columns = "Stage", "Substeps", "Steps a CPU-second", "Physics", "Torch and PPO", "The rest"
    table = Table("policies", "throughput", f"{ITERATIONS} iterations on one thread", *columns)
    for name, stage in ("teacher", config.teacher), ("student", config.refine[-1]):
        task = TimedTask(config, stage, curriculum, 1, rng)
        task.expert = Expert(load_policy(Path("default")), task)
        models = make_models(task.seen, config.policy.layers)
        learner = PpoLearner(task, stage, config.horizon, models[name], models["critic"])
        learner.iterate(stage.critic_first)
        task.seconds = task.expert_seconds = task.world.physics_seconds = 0.0
        started, cpu = time.perf_counter(), time.process_time()
        for _ in range(ITERATIONS):
            learner.iterate(stage.critic_first + 1)
        wall = time.perf_counter() - started
        total = wall - task.expert_seconds
        rate = ITERATIONS * batch / ((time.process_time() - cpu) * total / wall)
        physics, rest = task.world.physics_seconds, task.seconds - task.world.physics_seconds
        shares = np.array([physics, total - task.seconds, rest]) / total
        table.row(name, stage.substeps, f"{rate:,.0f}", *(f"{share:.0%}" for share in shares))
        worst = max(worst, shares[2])
    table.target(f"the rest takes under {TARGET:.0%}", worst <= TARGET)
    conclude(options, table)


if __name__ == "__main__":
    main()
