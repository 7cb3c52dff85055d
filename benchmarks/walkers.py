"""Other people's policies that walk, by name. They lie in ../shared, outside the project."""

import functools
from pathlib import Path

from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "policies"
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
    **{
        name: FOLDER / "gaits" / f"{name}.onnx"
        for name in ("stairs_moe", "stairs_him", "stiff", "leaping", "weak48", "weak_cat")
    },
}


@functools.cache
def load_walker(name: str) -> Policy:
    """One of `WALKERS`, a bundled policy, or a path."""
    return load_policy(WALKERS.get(name, Path(name)))


def load_walkers(*others: str) -> dict[str, Policy]:
    """`others`, such as "default", and then all of `WALKERS`."""
    return {name: load_walker(name) for name in (*others, *WALKERS)}
