"""Exports from torch, against rsl_rl's own models."""

import os

import numpy as np
import pytest
import torch
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict

from surefoot.errors import InputError
from surefoot.policy_export.loading import import_policy, load_policy
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy
from tests.policy_export.samples import FIELDS, ticks, write

torch.set_num_threads(1)
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def batch(observation):
    return TensorDict({"policy": observation}, batch_size=[len(observation)])


def make_actor(kind, activation="elu"):
    torch.manual_seed(0)
    seen = batch(0.3 + 0.5 * torch.randn(64, 45))
    options = {
        "hidden_dims": [32, 16],
        "activation": activation,
        "obs_normalization": True,
        "distribution_cfg": {"class_name": "GaussianDistribution"},
    }
    if kind != "mlp":
        options |= {"rnn_type": kind, "rnn_hidden_dim": 12, "rnn_num_layers": 1 + (kind == "gru")}
    model = MLPModel if kind == "mlp" else RNNModel
    actor = model(seen, {"actor": ["policy"]}, "actor", 12, **options)
    actor.update_normalization(seen)
    return actor.eval()


def assert_same_actions(policy, actor):
    """Through the stored file, over 100 ticks, and again after a reset."""
    policy = Policy.from_bytes(policy.to_bytes())
    for count in 100, 3:
        policy.reset()
        actor.reset()
        for senses in ticks(count):
            output = policy.step(senses)
            with torch.no_grad():
                expected = actor(batch(torch.tensor(output.observation[None]).float()))
            np.testing.assert_allclose(output.action, expected[0], atol=1e-5)


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path, {"surefoot.yaml": FIELDS})


@pytest.mark.parametrize("kind", ["mlp", "lstm", "gru"])
def test_the_last_checkpoint_of_a_run_matches_its_actor(folder, kind):
    actor = make_actor(kind, "tanh")
    torch.save({"actor_state_dict": make_actor("mlp").state_dict()}, folder / "model_900.pt")
    torch.save({"actor_state_dict": actor.state_dict(), "iter": 1000}, folder / "model_1000.pt")
    with pytest.raises(InputError, match="activation: not stated"):
        load_policy(folder)
    policy = load_policy(write(folder, {"params/agent.yaml": "actor: {activation: tanh}"}))
    assert_same_actions(policy, actor)
    np.testing.assert_allclose(read_normaliser(policy).mean, actor.obs_normalizer.mean)


@pytest.mark.parametrize("release", [2, 3])
def test_checkpoints_of_older_releases(folder, release):
    actor = make_actor("lstm")
    weights = {"std": torch.ones(12), "critic.0.weight": torch.ones(1, 48)}
    weights |= actor.mlp.state_dict(prefix="actor.") | actor.rnn.state_dict(prefix="memory_a.")
    checkpoint = {"model_state_dict": weights}
    if release == 2:
        checkpoint["obs_norm_state_dict"] = actor.obs_normalizer.state_dict()
    else:
        weights |= actor.obs_normalizer.state_dict(prefix="actor_obs_normalizer.")
    torch.save(checkpoint, folder / "model_0.pt")
    write(folder, {"surefoot.yaml": FIELDS | {"activation": "ELU"}})
    assert_same_actions(load_policy(folder), actor)


@pytest.mark.parametrize("kind", ["mlp", "lstm", "gru"])
def test_torchscript_is_run_only_by_export_and_matches_its_actor(folder, kind):
    actor = make_actor(kind, "relu")
    torch.jit.script(actor.as_jit()).save(folder / "policy.pt")
    with pytest.raises(InputError, match=r"surefoot policy export .* --output"):
        load_policy(folder)
    assert_same_actions(import_policy(folder, run_torchscript=True).policy, actor)


@pytest.mark.filterwarnings("ignore")
def test_rsl_rls_own_recurrent_onnx_runs_as_it_is(folder):
    actor = make_actor("lstm")
    module = actor.as_onnx()
    names = {"input_names": module.input_names, "output_names": module.output_names}
    torch.onnx.export(module, module.get_dummy_inputs(), folder / "p.onnx", dynamo=False, **names)
    assert_same_actions(load_policy(folder), actor)


class Filtered(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("smoothed", torch.zeros(1, 12))

    def forward(self, x):
        action = 0.5 * self.smoothed + x[:, :12]
        self.smoothed.copy_(action)
        return action


@pytest.mark.parametrize(
    ("module", "message"),
    [(Filtered(), "departs from it on tick"), (torch.nn.Linear(48, 12), r"make \[45\] values")],
)
def test_torchscript_that_would_not_survive_export_is_refused(folder, module, message):
    torch.jit.script(module).save(folder / "policy.pt")
    with pytest.raises(InputError, match=message):
        import_policy(folder, run_torchscript=True)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_checkpoints_that_hold_more_than_a_stock_actor_are_refused_and_never_run(folder):
    write(folder, {"surefoot.yaml": FIELDS | {"activation": "elu"}})
    weights = make_actor("mlp").state_dict()
    for checkpoint, message in (
        ({"actor_state_dict": weights, "infos": MakesFolder(folder / "made")}, "could run code"),
        ({"actor_state_dict": weights | {"encoder.0.weight": torch.ones(2, 2)}}, "encoder"),
        ({"weights": weights}, "not an rsl_rl checkpoint"),
    ):
        torch.save(checkpoint, folder / "model_1.pt")
        with pytest.raises(InputError, match=message):
            import_policy(folder, run_torchscript=True)
    assert not (folder / "made").exists()
    with pytest.raises(InputError, match="damaged"):
        load_policy(write(folder, {"model_1.pt": b"PK half a file"}))
