"""The environment, its curriculum and its symmetry."""

import numpy as np
import pytest
import torch

from surefoot.go2.joints import STANDING_POSE
from surefoot.go2.kinematics import foot_positions
from surefoot.policy_export.action import ActionMap
from surefoot.policy_export.senses import Senses
from surefoot.sim2real.batch.tiles import LEVELS, Ground
from surefoot.training import mirror
from surefoot.training.config import CommandRanges, TrainingConfig, Weights
from surefoot.training.curriculum import Curriculum, draw_commands
from surefoot.training.export import Expert, to_policy
from surefoot.training.interface import action_for, describe
from surefoot.training.learners import Perceptron
from surefoot.training.random_world import RandomWorld
from surefoot.training.ranges import Randomisation
from surefoot.training.rewards import TERMS
from surefoot.training.student_task import StudentTask


def make_task(actions="joints", robots=8):
    stage = {"iterations": 1, "minibatch": 8, "terrain": {"flat": 1}, "randomisation": {"push": 0}}
    policy = {"actions": actions, "action_scale": 0.25 if actions == "joints" else 0.06}
    config = TrainingConfig(robots=robots, policy=policy, teacher=stage, distil=stage)
    rng = np.random.default_rng(0)
    return config, StudentTask(config, config.distil, Curriculum(robots, rng), 1, rng)


def random_student(task):
    torch.manual_seed(0)
    student = Perceptron(task.seen["history"].shape[1], 12, (16,))
    student.last.weight.data *= 10
    return student.requires_grad_(False)


def exactly(student, inputs):
    return student.last(student.hidden(inputs))


@pytest.mark.parametrize("actions", ["joints", "feet"])
def test_the_exported_policy_gives_the_targets_that_the_network_gave_in_training(actions):
    _, task = make_task(actions)
    student = random_student(task)
    policy = to_policy(student, task.description)
    row = np.argmax(np.abs(task.senses.command).sum(1))
    for _ in range(25):  # a whole gait cycle, both halves
        deployed = policy.step(
            Senses(*(each[row] for each in task.senses if each is not None))
        ).targets
        task.step(exactly(student, task.seen["history"]))
        if task.ended[row]:
            policy.reset()
        else:
            np.testing.assert_allclose(deployed, task.targets[row, 0], atol=1e-4)


def test_a_finished_policy_as_expert_labels_its_own_actions():
    _, task = make_task()
    student = random_student(task)
    expert = Expert(to_policy(student, task.description), task)
    for _ in range(25):
        actions = exactly(student, task.seen["history"])
        np.testing.assert_allclose(expert(), actions, atol=1e-4)
        task.step(actions)


@pytest.mark.parametrize("actions", ["joints", "feet"])
def test_action_for_inverts_the_deployed_action_map(actions):
    description = describe(make_task(actions)[0])
    targets = STANDING_POSE + np.random.default_rng(0).uniform(-0.3, 0.3, (20, 12))
    again = ActionMap(description).targets(action_for(description, targets))
    np.testing.assert_allclose(again, targets, atol=1e-6)


def test_mirrored_joints_put_the_feet_in_mirrored_places():
    q, every = (
        STANDING_POSE + np.random.default_rng(0).uniform(-0.4, 0.4, (5, 12)),
        np.ones(5, bool),
    )
    feet = foot_positions(mirror.JOINTS.where(every, q)).reshape(5, 12)
    np.testing.assert_allclose(feet, mirror.FEET.where(every, foot_positions(q).reshape(5, 12)))


def test_robots_that_hold_their_pose_stand_and_every_term_is_logged():
    _, task = make_task()
    assert task.seen["frame"].shape == (8, 47)
    for _ in range(50):
        task.step(torch.zeros(8, 12))
    means = task.take_means()
    assert means["task/falls per minute"] == 0
    assert np.median(task.world.qpos[:, 2]) == pytest.approx(0.27, abs=0.04)
    assert list(TERMS) == list(Weights.model_fields)
    assert all(f"term/{name} ({term.unit})" in means for name, term in TERMS.items())


def test_a_robot_on_its_back_has_fallen_and_starts_again():
    _, task = make_task()
    task.world.qpos[3, 3:7] = 0, 1, 0, 0
    _, ended, timed_out = task.step(torch.zeros(8, 12))
    assert ended[3] and not timed_out[3]
    assert task.world.qpos[3, 4] == 0


@pytest.mark.parametrize("latency", [0.0, 0.01, 0.03])
def test_motors_answer_a_target_after_the_latency(latency):
    def calf_speeds(change):
        ranges = Randomisation(latency=(latency, latency))
        world = RandomWorld(2, 0.005, 3, ranges, 1, np.random.default_rng(0))
        world.reset(np.arange(2), STANDING_POSE, np.zeros(2))
        for _ in range(9):
            world.step(STANDING_POSE + change, np.full(12, 30.0), np.full(12, 0.8))
            yield world.qvel[0, 8]

    answered = ~np.isclose(list(calf_speeds(0.3)), list(calf_speeds(0.0)), atol=1e-3)
    assert np.argmax(answered) == round(latency / 0.005)


def test_randomisation_covers_its_ranges():
    world = RandomWorld(300, 0.02, 4, Randomisation(), 1, np.random.default_rng(0))
    world.reset(np.arange(300), STANDING_POSE, np.zeros(300))
    for values, low, high in (world.friction, 0.4, 1.2), (world.stiffness, 0.7, 1.3):
        assert low <= values.min() < low + 0.05 and high - 0.05 < values.max() <= high
    assert world.latency.min() < 0.002 and world.latency.max() > 0.03
    assert world.extra_mass.min() < -1 and world.extra_mass.max() > 5


def test_each_robot_is_promoted_or_demoted_by_its_own_episode():
    curriculum = Curriculum(5, np.random.default_rng(0))
    curriculum.level[:] = 2
    fell = np.array([False, False, False, True, False])
    curriculum.judge(np.arange(5), fell, np.array([4, 4, 4, 4, 0.1]), np.array([4, 2.5, 1, 4, 0.1]))
    assert curriculum.level.tolist() == [3, 2, 1, 1, 2]
    for fell, allowed in (True, {0}), (False, set(range(LEVELS))):
        for _ in range(10):
            curriculum.judge(np.arange(5), np.full(5, fell), np.full(5, 4), np.full(5, 4))
        assert set(curriculum.level) <= allowed


def test_ground_is_shared_out_in_proportion():
    curriculum = Curriculum(8, np.random.default_rng(0))
    curriculum.share_out({Ground.GAPS: 1, Ground.ROUGH: 3})
    assert [list(Ground)[kind] for kind in curriculum.kind] == ["rough"] * 6 + ["gaps"] * 2


def test_commands_keep_to_their_ranges_and_include_standing():
    commands = draw_commands(CommandRanges(vx=(0, 0.8), vy=(0, 0)), 1000, np.random.default_rng(0))
    assert (commands >= [0, 0, -1]).all() and (commands <= [0.8, 0, 1]).all()
    assert 0.05 < (~commands.any(1)).mean() < 0.25
