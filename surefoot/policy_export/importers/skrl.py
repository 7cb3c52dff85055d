"""What skrl's `agent.yaml` says of the network that its checkpoints hold."""

from pathlib import Path
from typing import Any, NamedTuple

from surefoot.files import read_yaml
from surefoot.policy_export.importers.draft import reading


class SkrlNetwork(NamedTuple):
    """What a checkpoint's weights leave open."""

    activations: Any = None  # one name, or one for each hidden layer
    squashed: bool = False  # the output passes through tanh
    preprocessors: tuple[str, ...] = ("observation_preprocessor", "state_preprocessor")  # the first
    epsilon: float = 1e-8
    clip: float = 5.0  # deviations


def read_network(agent: Path) -> SkrlNetwork:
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
