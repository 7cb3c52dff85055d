"""The parts of `refine`: any graph is trained and written back, and the result is judged fairly."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper

from benchmarks.walkers import WALKERS, load_walker
from surefoot.evaluation.comparison.measures import Lap
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import random_senses
from surefoot.safety.config import SafetyConfig
from surefoot.sim2real.run_config import RunConfig
from surefoot.training import learners
from surefoot.training.curriculum import Curriculum
from surefoot.training.refining import network, recipe, refiner
from surefoot.training.refining.changes import Change, Changes, Trend, shift
from surefoot.training.refining.network import Refinement, Split
from surefoot.training.refining.operator import Allowed, Operator
from surefoot.training.refining.robots import FieldRobots
from surefoot.training.refining.task import Lesson, RefiningTask
from tests.policy_export.samples import BLIND, FIELDS, describe, linear_model, write
from tests.policy_export.test_batched import stacked
from tests.policy_export.test_torch import make_actor

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")
ALLOWED = Allowed(np.array([-0.5, -0.4, -1]), np.array([0.5, 0.4, 1]), 0.5, SafetyConfig())


@pytest.fixture(autouse=True)
def without_rounding(monkeypatch):
    monkeypatch.setattr(learners, "_BFLOAT16", False)


def trained_and_exported(policy):
    """Disturbs the trained part, and holds the exported file to it over six ticks."""
    split, random = Split.of(policy), np.random.default_rng(0)
    frozen, channels = BatchedPolicy(split.frozen, 1, split.outputs), policy.description.channels

    def inputs(senses):
        observation = frozen.observer.step(stacked([senses]))
        action = frozen.network.act(observation)
        features = split.features(observation, action, frozen.network.outputs)
        return torch.tensor(np.hstack([action * split.radians, [[1]], features])).float()

    torch.manual_seed(0)
    first = inputs(random_senses(policy.default_pose, random, channels))
    part = Refinement(first.shape[1], 12, split).requires_grad_(False)
    np.testing.assert_allclose(part(first), first[:, :12], atol=1e-4)  # it starts as the original
    if not split.tail:
        part.scale_to(torch.randn(9, first.shape[1] - 13))
    for weights in part.parameters():
        weights += 0.02 * torch.randn_like(weights)
    exported, moved = Policy.from_bytes(part.exported().to_bytes()), 0
    frozen.reset()
    for _ in range(6):
        given = inputs(senses := random_senses(policy.default_pose, random, channels))
        found = exported.step(senses)
        expected = frozen.follow(part(given).numpy() / split.radians)[0]
        np.testing.assert_allclose(found.action, expected[0], 1e-3, 1e-3)
        moved = max(moved, (part(given) - given[:, :12]).abs().max())
    assert moved > 0.01
    assert exported.description == policy.description
    assert exported.inference.inputs.keys() == policy.inference.inputs.keys()
    assert (read_normaliser(exported) is None) == (read_normaliser(policy) is None)
    return split


@pytest.mark.parametrize("name", WALKERS)
def test_every_outside_walker_is_written_back_as_it_was_trained(shared, name):
    trained_and_exported(load_walker(name))


@pytest.mark.parametrize("name", ["default", "paper"])
def test_joint_and_foot_actions_behind_a_mirror_get_a_correction(name):
    assert not trained_and_exported(load_walker(name)).tail


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize("layers", [1, 99])
def test_a_recurrent_policy_keeps_its_state(monkeypatch, tmp_path, kind, layers):
    monkeypatch.setattr(network, "_FEWEST_LAYERS", layers)
    torch.save({"actor_state_dict": make_actor(kind).state_dict()}, tmp_path / "model_1.pt")
    policy = load_policy(write(tmp_path, {"surefoot.yaml": FIELDS | {"activation": "elu"}}))
    assert bool(trained_and_exported(policy).tail) == (layers == 1)


def test_a_graph_with_two_inputs_gets_a_correction_and_then_another():
    clock = {"term": "gait_phase", "params": {"period": 0.6}, "input": "clock"}
    terms = [*({"term": name, "input": "obs"} for name in BLIND), clock]
    policy = Policy(linear_model({"obs": 45, "clock": 2}), describe(observations=terms))
    split = trained_and_exported(policy)
    assert not split.tail
    trained_and_exported(Refinement(13 + 47 + 12, 12, split).exported())


def test_layers_that_feed_another_output_stay_frozen(shared):
    policy = load_walker("flat45")
    model = onnx.load_from_string(policy.model)
    used = Split.of(policy).tail[1].output[0]
    model.graph.output.append(helper.make_tensor_value_info(used, onnx.TensorProto.FLOAT, None))
    described = policy.description.changed(action_output=model.graph.output[0].name)
    assert Split.of(Policy(model.SerializeToString(), described)).tail[0].input[0] == used


def test_the_anchor_pulls_towards_the_original_as_its_loss_would():
    part = Refinement(13 + 57, 12, Split.of(Policy(linear_model(), describe())))
    part.anchor, inputs = 0.5, torch.ones(4, 70)
    part.last.bias.data[:] = 1
    (0 * part(inputs)).sum().backward()
    # d/db of anchor * closeness * |0.25 b|^2
    np.testing.assert_allclose(part.last.bias.grad, 0.5 * 2 * 0.25**2, rtol=1e-5)


def test_the_operator_stops_creeps_and_slams_within_the_trained_range():
    description, rng = load_walker("default").description, np.random.default_rng(0)
    operator, goals = Operator(ALLOWED, description, np.arange(400) < 50, rng), []
    operator.reset(np.arange(400))
    for _ in range(400):
        operator.step()
        goals.append(operator.goal.copy())
    goals = np.array(goals[50:])
    assert ((goals >= description.command_low) & (goals <= description.command_high)).all()
    speed, size = np.hypot(goals[..., 0], goals[..., 1]), np.abs(goals[:, 50:]).max(2)
    assert speed[:, ~operator.far].max() <= 1.25 * 0.5 < speed[:, operator.far].max()
    assert min((size == 0).mean(), ((size > 0) & (size < 0.3)).mean(), (size > 0.9).mean()) > 0.1
    assert (goals[:, :50, 0] > 0.3).mean() > 0.9  # those on stairs mostly meet them


def lesson(policy, config=None, fallen=()):
    robots = FieldRobots.of(config or RunConfig(), range(8), fallen)
    return Lesson(Split.of(policy), robots, ALLOWED, 0.04, 80.0)


def make_task(taught, robots=400):
    rng, stage = np.random.default_rng(0), recipe.stages(0.02, 0.04, 80.0)[recipe.EXPLORE]
    return RefiningTask(taught, stage, Curriculum(robots, rng), rng)


def test_robots_that_fell_are_drawn_most():
    policy = load_walker("default")
    usual, leaning = (make_task(lesson(policy, fallen=each)).world._member for each in ((), [3]))
    assert (leaning == 3).sum() > 2 * (usual == 3).sum()


def test_a_fitted_robot_is_the_centre_of_the_fleet():
    fitted = RunConfig(sim={"payload": 3, "actuator": {"strength": [0.6] * 12}})
    robots = FieldRobots.of(fitted, range(8), ()).robots
    np.testing.assert_allclose(robots.strength, 0.6)
    np.testing.assert_allclose(robots.payload, 3)
    assert np.ptp(robots.friction) > 0.1  # what the config leaves open still varies


def test_targets_that_the_guard_would_refuse_end_the_episode():
    task = make_task(lesson(load_walker("default")), 8)
    actions = task.seen["anchor"][:, :12].clone()
    task._policy._actions.clipped = lambda output: output  # as a policy without a clip
    actions[2, 0] = 4
    _, ended, timed_out = task.step(actions)
    assert np.flatnonzero(ended & ~timed_out).tolist() == [2]


def test_it_settles_and_stops_once_it_gains_no_more(monkeypatch, tmp_path):
    monkeypatch.setattr(recipe, "ROBOTS", 16)
    monkeypatch.setattr(refiner, "_WINDOW", 2)
    monkeypatch.setattr(refiner, "_LEAST_GAIN", 10)
    ticks = iter(range(10**6))
    monkeypatch.setattr(refiner, "monotonic", lambda: next(ticks))
    run = refiner.Refiner(lesson(load_walker("default")), 3600, 0, tmp_path)
    assert [each.stage for each in run.run_stages()] == 4 * [recipe.EXPLORE] + [recipe.SETTLE]
    assert run.plateau
    assert run.share_done == 1


def test_the_shift_is_in_radians_of_the_joint_targets():
    policy = load_walker("default")
    part = Refinement(25 + policy.observation_size, 12, Split.of(policy))
    part.last.bias.data += 0.03 / 0.25
    pair = [Candidate("", each, RunConfig()) for each in (policy, part.exported())]
    assert shift(*pair) == pytest.approx(0.03, rel=0.01)


def laps(fallen):
    return [Lap(number in fallen, 20, 1, 1, 1, 1, 1) for number in range(90)]


@pytest.mark.parametrize(
    ("before", "after", "trend"),
    [
        (range(9), (), Trend.BETTER),
        ((), range(9), Trend.WORSE),
        ((1, 2), (), Trend.SAME),
        (range(30), range(30), Trend.SAME),
    ],
)
def test_falls_change_only_beyond_chance(before, after, trend):
    change = Change.in_falls("", laps(before), laps(after))
    assert (change.trend, change.before) == (trend, 2 * len(before))


def test_a_mean_must_change_surely_and_by_enough():
    before = np.random.default_rng(0).uniform(1, 2, 40)
    noisy = before + 0.1 + np.resize([1, -1], 40)
    trends = [
        Change.in_mean("", "", np.array([before, after])).trend
        for after in (0.8 * before, 1.2 * before, 1.01 * before, noisy)
    ]
    assert trends == [Trend.BETTER, Trend.WORSE, Trend.SAME, Trend.SAME]
    assert Change.in_mean("", "", np.array([before, 2 * before]), True).trend is Trend.BETTER


@pytest.mark.parametrize(
    ("falls", "others", "improved"),
    [
        ("BETTER SAME", "WORSE", True),
        ("BETTER WORSE", "BETTER", False),
        ("SAME SAME", "BETTER SAME", True),
        ("SAME SAME", "BETTER WORSE", False),
        ("SAME SAME", "SAME", False),
    ],
)
def test_what_counts_as_improved(falls, others, improved):
    parts = ([Change("", "", 0, 0, Trend[x], 1) for x in each.split()] for each in (falls, others))
    assert Changes(*parts, 0.0).improved == improved
