"""Kicks in training, and the estimate of risk that is fitted on them."""

from pathlib import Path

import numpy as np
import pytest
import torch

from surefoot.deploy.catch.risk import Posture, RiskModel
from surefoot.go2.body import MASS
from surefoot.go2.joints import STANDING_POSE
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.senses import random_senses
from surefoot.sim2real.robot.variation import drawn
from surefoot.sim2real.sim_config import SimConfig
from surefoot.training import mirror
from surefoot.training.config import TrainingConfig, read_recipe
from surefoot.training.curriculum import Curriculum
from surefoot.training.random_world import RandomWorld
from surefoot.training.ranges import Randomisation, field_population
from surefoot.training.risk import MIRROR, collect_samples, fit
from surefoot.training.student_task import StudentTask
from surefoot.training.student_trainer import StudentTrainer


def test_a_push_gives_its_impulse_in_the_robots_own_frame():
    world = RandomWorld(
        2, 0.02, 4, Randomisation(mass=(1, 1), payload=0), 1, np.random.default_rng(0)
    )
    world.reset(np.arange(2), STANDING_POSE, np.array([0, np.pi / 2]))
    world.qpos[:, 2] += 1
    world.push(np.arange(2), np.tile([0, 300.0, 0], (2, 1)), np.zeros((2, 3)))
    for _ in range(5):
        world.step(STANDING_POSE, np.full(12, 60.0), np.full(12, 1.0))
    np.testing.assert_allclose(world.qvel[:, :2] * MASS / 30, [[0, 1], [-1, 0]], atol=0.2)


def test_a_stranger_keeps_the_legs_through_a_kick_and_hands_over_with_no_history():
    stumbling = {"kick": 300, "strangers": 1}
    stage = {"iterations": 1, "minibatch": 8, "terrain": {"flat": 1}, "stumbling": stumbling}
    config, rng = TrainingConfig(robots=8, teacher=stage, distil=stage), np.random.default_rng(0)
    task, cold = StudentTask(config, config.distil, Curriculum(8, rng), 1, rng), np.zeros(8, bool)
    held = task.targets[:, 0].copy()
    task.step(torch.ones(8, 12))
    np.testing.assert_allclose(task.targets[:, 0], held)
    assert np.abs(task.world.wrench).max(1).min() > 50
    for _ in range(6):
        task.step(torch.zeros(8, 12))
        history = task.seen["history"].numpy()
        cold |= (history[:, :47] == history[:, -47:]).all(1) & ~task.ended
    assert cold.sum() >= 6


def test_provoked_episodes_start_cold_in_another_policys_stumble():
    stumbling = {"provoked": 1, "rehearsed": 6000}
    stage = {"iterations": 1, "minibatch": 8, "terrain": {"flat": 1}, "stumbling": stumbling}
    config = TrainingConfig(robots=32, teacher=stage, distil=stage, provokers=["paper"])
    rng, paper = np.random.default_rng(0), load_policy(Path("paper"))
    task = StudentTask(config, config.distil, Curriculum(32, rng), 1, rng, [paper])
    history = task.seen["history"].numpy()
    assert (history[:, :47] == history[:, -47:]).all()
    assert np.median(np.hypot(*task.world.qvel[:, :2].T)) > 0.6  # `paper` is never told so much
    assert np.abs(task.world.wrench).max() > 100
    assert (task.world.gaps[:, :4] < 0.001).any(1).mean() > 0.7  # it meets the ground at once


def test_a_mirrored_robot_has_the_mirrored_posture():
    senses, every = random_senses(STANDING_POSE, np.random.default_rng(0)), np.ones(1, bool)
    images = {"q": mirror.JOINTS, "dq": mirror.JOINTS, "gyro": mirror.ROTATION}
    images |= {"accelerometer": mirror.VECTOR, "tau": mirror.JOINTS}
    images |= {"command": mirror.COMMAND, "quaternion": mirror.signs(1, -1, 1, -1)}
    other = {name: way.where(every, getattr(senses, name)[None]) for name, way in images.items()}
    seen = Posture().step(senses._replace(**other), 0.02)
    np.testing.assert_allclose(seen, MIRROR.where(every, Posture().step(senses, 0.02)), atol=1e-9)


def test_a_fitted_risk_is_higher_before_a_fall_and_survives_its_file():
    torch.manual_seed(0)
    samples = collect_samples(load_policy(Path("paper")), 24, 250, np.random.default_rng(0))
    risk = RiskModel.from_bytes(fit(samples, 150).to_bytes()).risk(samples.posture)
    assert risk[samples.falls == 1].mean() > 0.4 > 4 * risk[samples.falls == 0].mean()


def test_a_checkpoint_whose_critic_lacks_the_newest_input_resumes(tmp_path):
    recipe, first = read_recipe(Path("smoke")), "critic.mlp.hidden.0.weight"
    for progress in StudentTrainer(recipe, tmp_path, 1).run():
        if progress.stage == "distil":
            break
    state = torch.load(tmp_path / "checkpoint.pt")
    state["models"][first] = state["models"][first][:, :-1]
    torch.save(state, tmp_path / "checkpoint.pt")
    *_, last = StudentTrainer(recipe, tmp_path, 1).run()
    assert last.stage == "refine 1" and last.figures["learning/value loss"] != pytest.approx(0)


def test_a_folder_beside_a_recipe_does_not_shadow_a_bundled_policy(tmp_path):
    for name in "default", "mine":
        (tmp_path / name).mkdir()
    recipe = "{expert: default, provokers: [mine], refine: [{iterations: 1}]}"
    (tmp_path / "recipe.yaml").write_text(recipe)
    config = read_recipe(tmp_path / "recipe.yaml")
    assert (config.expert, config.provokers) == (Path("default"), (tmp_path / "mine",))


def test_a_batch_of_field_robots_spans_those_of_the_whole_stack():
    ranges = field_population()
    for seed in range(50):
        robot = drawn(SimConfig(variation="field", seed=seed))
        delay, strength = robot.actuator.delay + robot.sensors.delay, robot.actuator.strength
        assert ranges.latency[0] < delay < ranges.latency[1]
        assert ranges.friction[0] <= robot.friction <= ranges.friction[1]
        assert ranges.strength[0] <= min(strength) <= max(strength) <= ranges.strength[1]
