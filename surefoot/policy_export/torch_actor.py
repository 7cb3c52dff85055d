"""A checkpoint's actor rebuilt from its weights: normaliser, recurrent layers, then an MLP."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from surefoot.errors import InputError
from surefoot.files import read_yaml
from surefoot.policy_export.importers.draft import reading
from surefoot.settings import fold, suggestion

# By rsl_rl's and skrl's names. A checkpoint does not record which one it was trained with.
ACTIVATIONS: dict[str, type[nn.Module]] = {
    "elu": nn.ELU,
    "selu": nn.SELU,
    "relu": nn.ReLU,
    "crelu": nn.CELU,
    "lrelu": nn.LeakyReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "softplus": nn.Softplus,
    "gelu": nn.GELU,
    "swish": nn.SiLU,
    "mish": nn.Mish,
    "leaky_relu": nn.LeakyReLU,
    "softsign": nn.Softsign,
}
NORMALISER_EPSILON = 0.01  # rsl_rl adds it to the deviation, and does not save it

# The names that rsl_rl's releases, and the exporters built on them, give to each part.
_PARTS = {
    "mlp": r"(?:actor|student|mlp)\.(\d+\.(?:weight|bias))",
    "rnn": r"(?:memory(?:_[as]\.rnn)?|rnn(?:\.rnn)?)\.((?:weight|bias)_[ih]h_l\d+)",
    "normaliser": r"(?:actor_|student_)?(?:obs_)?normalizer\._?(mean|std|var|count)",
}
_NOT_THE_ACTOR = (
    r"(critic|teacher|memory_[ct]).*|(log_)?std|distribution\.(log_)?std_param|(hidden|cell)_state"
)

_SKRL_LAYER = r"(?:\w+_container\.(\d+)|policy_layer)\.(weight|bias)"
_NOT_SKRLS_ACTOR = r"log_std_parameter|value_layer\..*"

_BARE_LAYER = r"(?:actor_mean\.)?(\d+\.(?:weight|bias))"
_NOT_CLEANRLS_LAYER = r"(critic|value_rms)\..*|actor_logstd|obs_rms\.(running_(mean|var)|count)"
CLEANRL_EPSILON = 1e-8  # added to the variance
_ASSUMED = (
    "Weights alone do not say how they are used. They are run as a plain MLP {}. "
    "`surefoot policy check` shows whether the trainer does the same."
)


class SkrlNetwork(NamedTuple):
    """What a checkpoint's weights leave open, and skrl's `agent.yaml` says."""

    activations: Any = None  # one name, or one for each hidden layer
    squashed: bool = False  # the output passes through tanh
    preprocessors: tuple[str, ...] = ("observation_preprocessor", "state_preprocessor")  # the first
    epsilon: float = 1e-8
    clip: float = 5.0  # deviations


def _read_skrl_network(agent: Path) -> SkrlNetwork:
    with reading(agent, "models.policy"):
        settings = read_yaml(agent)
        policy, learner = settings["models"]["policy"], settings.get("agent") or {}
        first, *more = policy["network"]
        output = "".join(str(policy.get("output", "ACTIONS")).split())
        plain = all(isinstance(layer, int) for layer in first["layers"])
        if more or not plain or first["input"] not in ("STATES", "OBSERVATIONS"):
            raise ValueError("network is not one plain MLP. Export the policy as ONNX")
        if output not in ("ACTIONS", "tanh(ACTIONS)"):
            raise ValueError(f"output is {output}, which is code. Export the policy as ONNX")
        # From skrl 2 on, the state is the critic's and has a preprocessor of its own.
        name = "observation_preprocessor"
        if name not in learner or first["input"] == "STATES":
            name = "state_preprocessor"
        options = learner.get(f"{name}_kwargs") or {}
        usual = SkrlNetwork()
        return SkrlNetwork(
            first.get("activations"),
            output != "ACTIONS",
            (name,) if learner else usual.preprocessors,
            float(options.get("epsilon", usual.epsilon)),
            float(options.get("clip_threshold", usual.clip)),
        )


class Actor(nn.Module):
    """A deterministic policy: `forward(observation, *state)` returns `(actions, *next_state)`."""

    def __init__(
        self,
        mlp: nn.Sequential,
        normaliser: tuple[Tensor, Tensor] | None,
        rnn: nn.LSTM | nn.GRU | None = None,
        clip: float | None = None,
        notes: tuple[str, ...] = (),
    ) -> None:
        """`normaliser` is the mean and the deviation. `clip` bounds its result."""
        super().__init__()
        self.mlp, self.normaliser, self.rnn, self.clip = mlp, normaliser, rnn, clip
        self.input_size: int = rnn.input_size if rnn else mlp.state_dict()["0.weight"].shape[1]
        self.output_size = [each for each in mlp if isinstance(each, nn.Linear)][-1].out_features
        self.notes = notes  # what was assumed of it

    def initial_state(self) -> dict[str, Tensor]:
        if self.rnn is None:
            return {}
        names = "hc" if isinstance(self.rnn, nn.LSTM) else "h"
        return {name: torch.zeros(self.rnn.num_layers, 1, self.rnn.hidden_size) for name in names}

    def forward(self, observation: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        x = observation
        if self.normaliser:
            x = (x - self.normaliser[0]) / self.normaliser[1]
            x = x if self.clip is None else x.clamp(-self.clip, self.clip)
        if self.rnn is None:
            return (self.mlp(x),)
        x, following = self.rnn(x.unsqueeze(0), state if len(state) == 2 else state[0])
        return self.mlp(x.squeeze(0)), *(following if len(state) == 2 else [following])


def actor_of(checkpoint: Any, activation: str | None, agent: Path | None) -> Actor:
    """`activation` is the user's. `agent` is the trainer's agent.yaml."""
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get("policy"), dict):
        network = _read_skrl_network(agent) if agent else SkrlNetwork()
        return _skrl_actor(checkpoint, activation or network.activations, network)
    if _is_state_dict(checkpoint) and any(re.fullmatch(_BARE_LAYER, key) for key in checkpoint):
        return _bare_actor(checkpoint, activation)
    parts = _sorted_into_parts(_rsl_rl_weights(checkpoint))
    mlp = _mlp(parts["mlp"], activation or (agent and _rsl_rl_activation(agent)))
    statistics = parts["normaliser"]
    normaliser = (
        (statistics["mean"], statistics["std"] + NORMALISER_EPSILON) if statistics else None
    )
    return Actor(mlp, normaliser, _recurrent_layers(parts["rnn"]) if parts["rnn"] else None)


def _mlp(weights: dict[str, Tensor], activations: Any) -> nn.Sequential:
    """`weights` are those of a Sequential. `activations` is one name, or one a hidden layer."""
    indices = sorted({int(name.split(".")[0]) for name in weights})
    if not indices or indices != list(range(0, 2 * len(indices), 2)):
        raise InputError("its actor is not a plain MLP. Use the trainer's own export.")
    names = activations if isinstance(activations, list) else [activations]
    layers: list[nn.Module] = []
    for index, name in zip(indices, [*names * (len(indices) - 1), "elu"], strict=False):
        if name is None or fold(name) not in ACTIVATIONS:
            raise InputError(
                f"activation: {'not stated' if name is None else 'unknown'}. Keep "
                "params/agent.yaml with the checkpoint, or write `activation: NAME` in "
                f"surefoot.yaml beside it. {suggestion(name, ACTIVATIONS)}"
            )
        outputs, inputs = weights[f"{index}.weight"].shape
        layers += [nn.Linear(inputs, outputs), ACTIVATIONS[fold(name)]()]
    mlp = nn.Sequential(*layers[:-1])
    mlp.load_state_dict(weights)
    return mlp


def _skrl_actor(checkpoint: dict[str, Any], activations: Any, network: SkrlNetwork) -> Actor:
    layers = {}
    for name, tensor in checkpoint["policy"].items():
        if match := re.fullmatch(_SKRL_LAYER, name):
            # A model that shares its layers with the critic keeps the last one apart.
            hidden = sum("_container." in key for key in checkpoint["policy"])
            layers[f"{match[1] or hidden}.{match[2]}"] = tensor.float()
        elif not re.fullmatch(_NOT_SKRLS_ACTOR, name):
            raise InputError(
                f"'{name}' is no part of the models that skrl builds from agent.yaml, so what it "
                "does is unknown. Export the policy as ONNX."
            )
    mlp, normaliser = _mlp(layers, activations), None
    if network.squashed:
        mlp.append(nn.Tanh())
    if scaler := next(filter(None, map(checkpoint.get, network.preprocessors)), None):
        deviation = scaler["running_variance"].float().sqrt() + network.epsilon
        normaliser = scaler["running_mean"].float(), deviation
    return Actor(mlp, normaliser, clip=network.clip)


def _is_state_dict(checkpoint: Any) -> bool:
    return isinstance(checkpoint, dict) and all(map(torch.is_tensor, checkpoint.values()))


def _bare_actor(weights: dict[str, Tensor], activation: str | None) -> Actor:
    """From the state dict of a CleanRL agent, or of a Sequential."""
    layers = {}
    for name, tensor in weights.items():
        if match := re.fullmatch(_BARE_LAYER, name):
            layers[match[1]] = tensor.float()
        elif not re.fullmatch(_NOT_CLEANRLS_LAYER, name):
            raise InputError(
                f"'{name}' is no part of a plain MLP or of CleanRL's agent, so what it does is "
                "unknown. Export the policy as ONNX."
            )
    normaliser, taken = None, "with no normaliser; CleanRL's NormalizeObservation is not saved"
    if "obs_rms.running_mean" in weights:
        deviation = (weights["obs_rms.running_var"].float() + CLEANRL_EPSILON).sqrt()
        normaliser = weights["obs_rms.running_mean"].float(), deviation
        taken = "after obs_rms, with no clip"
    return Actor(_mlp(layers, activation), normaliser, notes=(_ASSUMED.format(taken),))


def _rsl_rl_activation(agent: Path) -> str | None:
    with reading(agent, "actor"):
        settings = read_yaml(agent)
        actor = settings.get("actor") or settings.get("student") or settings.get("policy") or {}
        if actor.get("network_cfg"):
            raise ValueError("network_cfg makes a network of its own. Use the trainer's export")
        activation: str | None = actor.get("activation")
        return activation


def _rsl_rl_weights(checkpoint: Any) -> dict[str, Tensor]:
    sections = ("actor_state_dict", "student_state_dict", "model_state_dict")
    if _is_state_dict(checkpoint) and any(re.fullmatch(_PARTS["mlp"], key) for key in checkpoint):
        return dict(checkpoint)
    found = [key for key in sections if isinstance(checkpoint, dict) and key in checkpoint]
    if not found:
        raise InputError(
            "not an rsl_rl checkpoint, nor skrl's, nor an MLP's state dict: it has none of "
            f"{', '.join(sections)} or policy. Export the policy from its trainer, as ONNX or "
            "TorchScript."
        )
    normaliser = checkpoint.get("obs_norm_state_dict") or {}  # apart, up to rsl_rl 2
    return {**checkpoint[found[0]], **{f"normalizer.{k}": v for k, v in normaliser.items()}}


def _sorted_into_parts(weights: dict[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    parts: dict[str, dict[str, Tensor]] = {part: {} for part in _PARTS}
    for name, tensor in weights.items():
        for part, pattern in _PARTS.items():
            if match := re.fullmatch(pattern, name):
                parts[part][match[1]] = tensor.detach().float()
                break
        else:
            if not re.fullmatch(_NOT_THE_ACTOR, name):
                raise InputError(
                    f"'{name}' is no part of rsl_rl's stock actor, so what it does is unknown. "
                    "Export the policy from its trainer, as ONNX."
                )
    return parts


def _recurrent_layers(weights: dict[str, Tensor]) -> nn.LSTM | nn.GRU:
    gates, hidden = weights["weight_hh_l0"].shape
    kind = nn.LSTM if gates == 4 * hidden else nn.GRU
    rnn = kind(weights["weight_ih_l0"].shape[1], hidden, num_layers=len(weights) // 4)
    rnn.load_state_dict(weights)
    return rnn
