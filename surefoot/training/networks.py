"""The networks of the teacher, the student and the critic."""

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP
from tensordict import TensorDict
from torch import Tensor, nn

# With the instructions for it, bfloat16 makes learning three times as fast; without, far slower.
_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))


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


def make_model(
    seen: TensorDict, groups: list[str], layers: tuple[int, ...], actions: int | None
) -> MLPModel:
    """An actor that reads these groups of observations, or a critic if `actions` is None."""
    return MLPModel(
        seen,
        {"model": groups},
        "model",
        actions or 1,
        network_cfg={"class_name": Perceptron, "layers": layers},
        distribution_cfg={"class_name": "GaussianDistribution", "std_type": "log"}
        if actions
        else None,
    )
