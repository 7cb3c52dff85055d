"""rsl_rl's actor rebuilt from its weights alone: normaliser, recurrent layers, then an MLP."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from surefoot.errors import InputError
from surefoot.files import fold, suggestion

# By rsl_rl's names. A checkpoint does not record which one it was trained with.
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


class Actor(nn.Module):
    """`forward(observation, *state)` returns `(actions, *next_state)`."""

    def __init__(self, weights: dict[str, Tensor], activation: str | None) -> None:
        super().__init__()
        if activation is None or fold(activation) not in ACTIVATIONS:
            raise InputError(
                f"activation: {'not stated' if activation is None else 'unknown'}. Keep "
                "params/agent.yaml with the checkpoint, or write `activation: NAME` in "
                f"surefoot.yaml beside it. {suggestion(activation, ACTIVATIONS)}"
            )
        parts = _sorted_into_parts(weights)
        self.normaliser = parts["normaliser"]
        self.rnn = _recurrent_layers(parts["rnn"]) if parts["rnn"] else None
        indices = sorted({int(name.split(".")[0]) for name in parts["mlp"]})
        if not indices or indices != list(range(0, 2 * len(indices), 2)):
            raise InputError("its actor is not rsl_rl's MLP. Use the trainer's own export.")
        layers: list[nn.Module] = []
        for index in indices:
            outputs, inputs = parts["mlp"][f"{index}.weight"].shape
            layers += [nn.Linear(inputs, outputs), ACTIVATIONS[fold(activation)]()]
        self.mlp = nn.Sequential(*layers[:-1])
        self.mlp.load_state_dict(parts["mlp"])
        self.input_size = self.rnn.input_size if self.rnn else parts["mlp"]["0.weight"].shape[1]

    def initial_state(self) -> dict[str, Tensor]:
        if self.rnn is None:
            return {}
        names = "hc" if isinstance(self.rnn, nn.LSTM) else "h"
        return {name: torch.zeros(self.rnn.num_layers, 1, self.rnn.hidden_size) for name in names}

    def forward(self, observation: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        x = observation
        if self.normaliser:
            x = (x - self.normaliser["mean"]) / (self.normaliser["std"] + NORMALISER_EPSILON)
        if self.rnn is None:
            return (self.mlp(x),)
        x, following = self.rnn(x.unsqueeze(0), state if len(state) == 2 else state[0])
        return self.mlp(x.squeeze(0)), *(following if len(state) == 2 else [following])


def actor_weights(checkpoint: Any) -> dict[str, Tensor]:
    sections = ("actor_state_dict", "student_state_dict", "model_state_dict")
    found = [key for key in sections if isinstance(checkpoint, dict) and key in checkpoint]
    if not found:
        raise InputError(
            f"not an rsl_rl checkpoint: it has none of {', '.join(sections)}. Export the policy "
            "from its trainer, as ONNX or TorchScript."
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
