"""Exports from torch, against rsl_rl's own models."""

import os
import pickle

import numpy as np
import pytest
import torch
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict

from surefoot.errors import InputError
from surefoot.policy_export.loading import import_policy, load_policy
from surefoot.policy_export.normaliser import read_normaliser
from surefoot.policy_export.policy import Policy
from surefoot.policy_export.torch_export import outputs_of
from tests.policy_export.samples import FIELDS, ticks, write
from tests.policy_export.torch_modules import STATEFUL, Sampling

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


def exported(folder):
    return Policy.from_bytes(import_policy(folder, run_torchscript=True).policy.to_bytes())


def assert_follows(policy, function, count=100):
    policy.reset()
    for senses in ticks(count):
        output = policy.step(senses)
        with torch.no_grad():
            expected = function(torch.tensor(output.observation[None]).float())
        np.testing.assert_allclose(output.action, expected[0], atol=2e-5)


@pytest.mark.parametrize("kind", STATEFUL)
def test_state_that_torchscript_keeps_to_itself_is_made_explicit(folder, kind):
    torch.jit.script(STATEFUL[kind]()).save(folder / "policy.pt")
    policy = exported(folder)
    for count in 100, 3:
        module = STATEFUL[kind]()
        getattr(module, "reset_memory", list)()
        assert_follows(policy, lambda x, m=module: next(iter(outputs_of(m(x)).values())), count)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["pt", "onnx"])
def test_a_sampled_latent_is_replaced_by_its_mean(folder, form):
    module = Sampling()
    if form == "pt":
        torch.jit.script(module).save(folder / "policy.pt")
    else:
        torch.onnx.export(module, (torch.zeros(1, 45),), folder / "policy.onnx", dynamo=False)
    policy = exported(folder)
    assert_follows(policy, lambda x: module.actor(torch.cat([x, module.encoder(x)], 1)))
    assert "Their mean is used" in policy.description.notes[0]


def test_the_two_parts_of_a_walk_these_ways_run_are_chained(folder):
    encoder, body = STATEFUL["in a submodule"](), torch.nn.Linear(57, 12)
    (folder / "checkpoints").mkdir()
    torch.jit.script(encoder).save(folder / "checkpoints/adaptation_module_latest.jit")
    torch.jit.script(body).save(folder / "checkpoints/body_latest.jit")
    (folder / "checkpoints/ac_weights_last.pt").touch()
    assert_follows(exported(folder), lambda x: body(torch.cat([x, encoder(x)], 1)))


@pytest.mark.filterwarnings("ignore")
def test_an_encoder_may_have_a_name_terms_and_a_place_of_its_own(tmp_path):
    encoder, body = torch.nn.Linear(3, 2), torch.nn.Linear(47, 12)
    torch.onnx.export(encoder, (torch.zeros(1, 3),), tmp_path / "vae.onnx", dynamo=False)
    torch.onnx.export(body, (torch.zeros(1, 47),), tmp_path / "actor.onnx", dynamo=False)
    terms = [*FIELDS["observations"], {"term": "imu_lin_acc", "input": "encoder"}]
    fields = FIELDS | {"encoder": "vae.onnx", "latent": "first", "observations": terms}
    policy = load_policy(write(tmp_path, {"surefoot.yaml": fields}) / "actor.onnx")
    assert_follows(policy, lambda x: body(torch.cat([encoder(x[:, 45:]), x[:, :45]], 1)))


def test_torchscript_of_another_width_is_refused(folder):
    torch.jit.script(torch.nn.Linear(48, 12)).save(folder / "policy.pt")
    with pytest.raises(InputError, match=r"make \[45\] values.*`encoder:`"):
        import_policy(folder, run_torchscript=True)


@pytest.mark.parametrize("shared_layers", [False, True])
def test_skrls_best_checkpoint_with_its_scaler(folder, shared_layers):
    nn, mean, variance = torch.nn, torch.rand(45).double(), 0.01 + torch.rand(45).double() ** 4
    net = nn.Sequential(nn.Linear(45, 8), nn.ReLU(), nn.Linear(8, 8), nn.ELU(), nn.Linear(8, 12))
    weights = {"log_std_parameter": torch.zeros(12)}
    weights |= (net[:4] if shared_layers else net).state_dict(prefix="net_container.")
    if shared_layers:
        weights |= net[4].state_dict(prefix="policy_layer.") | {"value_layer.bias": torch.ones(1)}
    scaler = {"running_mean": mean, "running_variance": variance}
    name = "observation_preprocessor" if shared_layers else "state_preprocessor"
    network = {"name": "net", "input": "OBSERVATIONS", "layers": [8, 8]}
    policy = {"network": [network | {"activations": ["relu", "elu"]}], "output": "tanh(ACTIONS)"}
    agent = {"models": {"policy": policy}, "agent": {name: "RunningStandardScaler"}}
    write(folder, {"params/agent.yaml": agent, "checkpoints/agent_900.pt": b""})
    torch.save({"policy": weights, name: scaler}, folder / "checkpoints/best_agent.pt")
    policy = load_policy(folder)
    assert_follows(
        policy, lambda x: net(((x - mean) / variance.sqrt()).clamp(-5, 5).float()).tanh()
    )
    np.testing.assert_allclose(read_normaliser(policy).mean, mean, atol=1e-6)


def test_a_genesis_run_is_told_its_width_and_preset_and_its_pickle_is_never_opened(tmp_path):
    actor = make_actor("mlp").mlp
    torch.save({"model_state_dict": actor.state_dict(prefix="actor.")}, tmp_path / "model_100.pt")
    write(tmp_path, {"cfgs.pkl": pickle.dumps(MakesFolder(tmp_path / "made"))})
    with pytest.raises(InputError, match=r"(?s)takes 45 values.*cfgs\.pkl.*preset: genesis"):
        load_policy(tmp_path)
    assert_follows(load_policy(write(tmp_path, {"surefoot.yaml": "preset: genesis"})), actor)
    assert not (tmp_path / "made").exists()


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


@pytest.mark.parametrize("form", ["cleanrl", "normalised", "sequential", "rsl_rl"])
def test_a_bare_state_dict_acts_as_its_network(folder, form):
    torch.manual_seed(0)
    mlp = torch.nn.Sequential(torch.nn.Linear(45, 8), torch.nn.Tanh(), torch.nn.Linear(8, 12))
    prefix = {"sequential": "", "rsl_rl": "actor."}.get(form, "actor_mean.")
    weights, mean, variance = mlp.state_dict(prefix=prefix), torch.zeros(45), torch.ones(45)
    if prefix == "actor_mean.":
        weights |= {"actor_logstd": torch.zeros(1, 12), "critic.0.weight": torch.zeros(1, 45)}
    if form == "normalised":
        mean, variance = torch.randn(45), 0.01 + torch.rand(45)
        weights |= {"obs_rms.running_mean": mean, "obs_rms.running_var": variance}
    torch.save(weights, folder / "agent.PT")
    policy = load_policy(write(folder, {"surefoot.yaml": FIELDS | {"activation": "tanh"}}))
    output = policy.step(ticks(1)[0])
    expected = mlp((torch.tensor(output.observation).float() - mean) / variance.sqrt())
    np.testing.assert_allclose(output.action, expected.detach(), atol=1e-5)
    assert ("no normaliser" in str(policy.description.notes)) == (form in ("cleanrl", "sequential"))


def test_a_state_dict_with_unknown_parts_or_wheels_is_refused(folder):
    weights = torch.nn.Sequential(torch.nn.Linear(45, 16)).state_dict(prefix="actor_mean.")
    torch.save(weights, folder / "agent.pt")
    with pytest.raises(InputError, match="16 outputs: a Go2-W"):
        load_policy(folder)
    torch.save(weights | {"encoder.0.weight": torch.zeros(3, 45)}, folder / "agent.pt")
    with pytest.raises(InputError, match=r"'encoder\.0\.weight' is no part"):
        load_policy(folder)
