"""The networks of the teacher, the student and the critic."""

from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP
from tensordict import TensorDict
from torch import Tensor, nn

# With the instructions for it, bfloat16 makes learning three times as fast; without, far slower.
_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
_PRIVILEGED_LAYERS = (256, 128)


class Perceptron(nn.Module):
    """The last layer stays in float32: rounded actions would swamp PPO's probability ratio."""

    def __init__(self, inputs: int, outputs: int, layers: tuple[int, ...]) -> None:
        super().__init__()
        *hidden, self.last = MLP(inputs, outputs, layers)
        self.hidden = nn.Sequential(*hidden)
        with torch.no_grad():
            self.last.weight *= 0.1  # start near the default pose
            self.last.bias *= 0

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=_BFLOAT16):
            features = self.hidden(inputs)
        outputs: Tensor = self.last(features.float())
        return outputs


def make_muon(models: list[MLPModel], rate: float) -> torch.optim.Optimizer:
    """Muon for the hidden layers' weights, with Adam for the parameters that Muon does not suit.

    Frames of history are nearly alike, so Adam spends PPO's step on a few directions of the input.
    Muon moves evenly in all of them.
    """
    weights = [p for each in models for p in each.mlp.hidden.parameters() if p.ndim == 2]
    rest = [p for each in models for p in each.parameters() if p not in set(weights)]
    muon = torch.optim.Muon(
        weights, rate, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw"
    )
    adam = torch.optim.Adam(rest, rate, fused=True)

    def step_the_rest(*_: object) -> None:
        adam.param_groups[0]["lr"] = muon.param_groups[0]["lr"]
        adam.step()
        adam.zero_grad()

    muon.register_step_post_hook(step_the_rest)
    # A checkpoint holds one optimiser, so Adam's moments travel inside Muon's state.
    muon.register_state_dict_post_hook(lambda _, state: state | {"adam": adam.state_dict()})
    muon.register_load_state_dict_pre_hook(lambda _, state: adam.load_state_dict(state["adam"]))
    return muon


def make_models(seen: TensorDict, student_layers: tuple[int, ...]) -> Any:
    """A ModuleDict of models, each of which reads its own groups of a task's observations."""

    def model(groups: list[str], layers: tuple[int, ...], acts: bool) -> MLPModel:
        noise = {"class_name": "GaussianDistribution", "std_type": "log"}
        return MLPModel(
            seen,
            {"model": groups},
            "model",
            12 if acts else 1,
            network_cfg={"class_name": Perceptron, "layers": layers},
            distribution_cfg=noise if acts else None,
        )

    return nn.ModuleDict(
        {
            "teacher": model(["frame", "privileged"], _PRIVILEGED_LAYERS, acts=True),
            "critic": model(["frame", "privileged", "scan"], _PRIVILEGED_LAYERS, acts=False),
            "student": model(["history"], student_layers, acts=True),
        }
    )
