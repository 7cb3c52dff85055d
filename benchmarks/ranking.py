"""Whether `surefoot compare` names the same winner on other robots.

python -m benchmarks.ranking [--seeds N]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from platformdirs import user_cache_path

from benchmarks.results import Table, conclude, parser
from benchmarks.walkers import WALKERS, load_walker
from surefoot.policy_export.policy import Policy, save_policy
from surefoot.workers import cores

PUBLIC = "himloco", "history_two_outputs", "isaaclab_rough_scan", "leaping", "rl_lab_isaac_order"
PUBLIC += "rough45", "stairs_him", "stairs_moe", "weak_cat"
COPIED = "stairs_moe"


def checkpoints(folder: Path, count: int = 10) -> Path:
    """Stand-ins for a training run: the bundled policy, with less and less noise on its weights."""
    policy, random = load_walker("default"), np.random.default_rng(0)
    for number, noise in enumerate(np.linspace(0.18, 0, count), 1):
        model = onnx.load_from_string(policy.model)
        for layer in model.graph.initializer:
            values = numpy_helper.to_array(layer)
            if any(n.op_type == "Gemm" and n.input[1] == layer.name for n in model.graph.node):
                values = values * random.normal(1, noise, values.shape).astype(values.dtype)
                layer.CopyFrom(numpy_helper.from_array(values, layer.name))
        noisy = Policy(model.SerializeToString(), policy.description)
        save_policy(noisy, folder / f"model_{100 * number}.onnx")
    return folder


def compared(*arguments) -> dict:
    """The result of the command, and its `seconds`. It has compiled code, but no earlier walks."""
    with tempfile.TemporaryDirectory() as folder:
        (cache := Path(folder, "surefoot")).mkdir()
        (kernels := user_cache_path("surefoot") / "kernels").mkdir(parents=True, exist_ok=True)
        (cache / "kernels").symlink_to(kernels)
        command = [sys.executable, "-m", "surefoot", "compare", *map(str, arguments), "--json"]
        began, variables = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": folder}
        output = subprocess.check_output([*command, "-o", Path(folder, "out")], env=variables)
        return json.loads(output) | {"seconds": time.perf_counter() - began}


def main():
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=2)
    options = options.parse_args()
    sample = f"Nine public policies, and `{COPIED}` a second time"
    columns = "Seed", "First", "Decided by", "Its falls an hour", "Next", "Hours walked", "Seconds"
    table, firsts, alike = Table("preflight", "ranking", sample, *columns), set(), True
    paths = [WALKERS[name] for name in (*PUBLIC, COPIED)]
    for seed in range(1000, 1000 + options.seeds):
        result = compared(*paths, "--seed", seed, "--workers", options.workers or cores())
        first, rows = result["tied"] or [result["winner"]], result["ranking"]
        copies = [row | {"policy": ""} for row in rows if row["path"] == str(WALKERS[COPIED])]
        firsts, alike = firsts | {frozenset(first)}, alike and copies[0] == copies[1]
        following = "`{policy}`, {falls_per_hour}".format(**rows[len(first)])
        hours = sum(row["hours"] for row in rows) - copies[0]["hours"]
        names = ", ".join(f"`{name}`" for name in first)
        cells = names, result["decided_by"], rows[0]["falls_per_hour"], following
        table.row(seed, *cells, f"{hours:.0f}", f"{result['seconds']:.0f}")
    table.target("every seed names the same winner or tie", len(firsts) == 1)
    table.target("the two copies have the same row", alike)
    conclude(options, table)


if __name__ == "__main__":
    main()
