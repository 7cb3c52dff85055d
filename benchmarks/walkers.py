"""Other people's policies that walk, from ../shared outside the project, and walks for them."""

import functools
from pathlib import Path

import numpy as np

from surefoot.deploy.script import Script, Step
from surefoot.evaluation.scenario import Scenario
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import RunConfig

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "policies"
UNITREE_MODEL = FOLDER.parent / "reference" / "unitree_go2.xml"
GAITS = "stairs_moe", "stairs_him", "stiff", "leaping", "weak48", "weak_cat"
WALKERS = {
    "rl_lab_isaac_order": FOLDER / "rl_lab_isaac_order",
    "history_two_outputs": FOLDER / "history_two_outputs",
    "himloco": FOLDER / "rl_sar_himloco" / "himloco",
    "isaaclab_rough_scan": FOLDER / "isaaclab_rough_scan",  # sees the ground
    "isaaclab_flat_tall": FOLDER / "isaaclab_flat_tall",
    "playground_two_orders": FOLDER / "playground_two_orders",
    "flat45": FOLDER / "more" / "flat45.onnx",
    "rough45": FOLDER / "more" / "rough45.onnx",
    "newton48": FOLDER / "more" / "newton48.onnx",  # states no ranges, so capped at 0.5 m/s
    **{name: FOLDER / "gaits" / f"{name}.onnx" for name in GAITS},
}
# Kept out of the tuning of the supervisor, the stance hold, the check for obstacles and the batch.
HELD_OUT = "himloco", "playground_two_orders", "rough45", "stairs_him", "leaping"


def groups_of(names) -> dict[str, list[str]]:
    groups = {"tuned on": [], "held out": []}
    for name in names:
        groups["held out" if name in HELD_OUT else "tuned on"].append(name)
    return {group: members for group, members in groups.items() if members}


def starred(name: str) -> str:
    """For a table, in which a star marks a policy that was held out."""
    return f"`{name}`{' *' * (name in HELD_OUT)}"


@functools.cache
def load_walker(name: str) -> Policy:
    """One of `WALKERS`, a bundled policy, or a path."""
    return load_policy(WALKERS.get(name, Path(name)))


def field_walk(name, seed, plan, sim=(), **settings) -> Scenario:
    """On the field robot of that seed. Unless `settings` differ, it has no supervisor or catch."""
    settings = {"controller": "policy", "catch": "none"} | settings
    config = RunConfig(sim={"variation": "field", "seed": seed, **dict(sim)}, **settings)
    return Scenario(load_walker(name), config, plan, name)


def wandering(seed: int, seconds: int, fastest: float = 0.8) -> Script:
    """A new command every 5 s: forwards up to `fastest`, backwards, sideways and turning."""
    random = np.random.default_rng(seed)
    commands = random.uniform([-0.4, -0.3, -0.7], [fastest, 0.3, 0.7], (seconds // 5, 3))
    return Script(steps=[Step(duration=5, vx=vx, vy=vy, wz=wz) for vx, vy, wz in commands.tolist()])
