"""A policy on a batch does for each robot what it does for that robot alone."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper

from benchmarks.walkers import WALKERS, load_walker
from surefoot.policy_export import terms
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.policy_export.loading import import_policy, load_policy
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.senses import Senses, random_senses
from tests.policy_export.samples import BLIND, FIELDS, describe, linear_model, write
from tests.policy_export.test_torch import make_actor
from tests.policy_export.torch_modules import STATEFUL

ROBOTS = 3
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def stacked(each):
    fields = zip(*(senses._replace(outside=0) for senses in each), strict=True)
    outside = each[0].outside and {
        k: np.array([s.outside[k] for s in each]) for k in each[0].outside
    }
    return Senses(*map(np.array, fields))._replace(outside=outside)


def batch_as_alone(policy):
    """Over 12 ticks, in which the second robot starts again."""
    batch, random = BatchedPolicy(policy, ROBOTS), np.random.default_rng(0)
    alone = [policy.described_as(policy.description) for _ in range(ROBOTS)]
    for tick in range(12):
        if tick == 6:
            batch.reset(np.array([1]))
            alone[1].reset()
        given = [
            random_senses(policy.default_pose, random, policy.description.channels) for _ in alone
        ]
        expected = [one.step(senses).targets for one, senses in zip(alone, given, strict=True)]
        np.testing.assert_allclose(batch.step(stacked(given)).targets, expected, atol=2e-4)
    return batch


@pytest.mark.parametrize("name", WALKERS)
def test_every_outside_walker_runs_all_its_robots_at_once(shared, name):
    assert batch_as_alone(load_walker(name)).network.together


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_each_robot_has_a_recurrent_state_of_its_own(tmp_path, kind):
    torch.save({"actor_state_dict": make_actor(kind).state_dict()}, tmp_path / "model_1.pt")
    policy = load_policy(write(tmp_path, {"surefoot.yaml": FIELDS | {"activation": "elu"}}))
    assert batch_as_alone(policy).network.together


@pytest.mark.parametrize("kind", STATEFUL)
def test_state_that_a_script_kept_to_itself(tmp_path, kind):
    torch.jit.script(STATEFUL[kind]()).save(tmp_path / "policy.pt")
    write(tmp_path, {"surefoot.yaml": FIELDS})
    batch_as_alone(import_policy(tmp_path, run_torchscript=True).policy)


def test_a_graph_that_would_mix_the_robots_runs_one_at_a_time():
    model = onnx.load_from_string(linear_model())
    model.graph.node[0].output[0] = "joined"
    model.graph.node.insert(1, helper.make_node("ReduceMax", ["joined"], ["most"]))
    model.graph.node.insert(2, helper.make_node("Sub", ["joined", "most"], ["x"]))
    assert not batch_as_alone(Policy(model.SerializeToString(), describe())).network.together


def test_a_filter_a_clock_two_inputs_and_another_period():
    clock = {"term": "gait_phase", "params": {"period": 0.6}, "input": "clock"}
    description = describe(
        period=0.01,
        observations=[*({"term": name, "input": "obs"} for name in BLIND), clock],
        action_filter={"b": [0.3, 0.3], "a": [1, -0.4], "observed": True},
    )
    batch_as_alone(Policy(linear_model({"obs": 45, "clock": 2}), description))


def test_a_users_term_that_was_written_for_one_robot(monkeypatch):
    monkeypatch.setattr(terms, "_TERMS", dict(terms._TERMS))

    @terms.register_term("mine", "measured")
    def mine(senses, memory):
        return [senses.q[1], np.abs(senses.dq).max(), np.sin(memory.time), memory.action[0]]

    batch_as_alone(Policy(linear_model(49), describe(observations=[*BLIND, "mine"])))
