"""Wall time of every command, warm, on a small and a large input. Takes about 3 minutes.

python -m benchmarks.commands
"""

import subprocess
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.onboard import SUREFOOT, virtual_robot
from benchmarks.safety import wandering

SECONDS = {"small": 10, "large": 300}  # walked
WIDTHS = {"small": 128, "large": 4096}  # of a network's two hidden layers: 0.1 and 68 MB


def command_seconds(*arguments: object) -> float:
    began = time.perf_counter()
    subprocess.run([*SUREFOOT, *map(str, arguments)], capture_output=True, check=True)
    return time.perf_counter() - began


def write_policy(folder: Path, width: int) -> None:
    """An untrained network, as legged_gym would leave it."""
    random, sizes = np.random.default_rng(0), [48, width, width, 12]
    weights = [
        numpy_helper.from_array(random.normal(0, 0.01, sizes[n : n + 2]).astype("f4"), f"w{n}")
        for n in range(3)
    ]
    nodes = [helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"]) for n in range(3)]
    ports = [
        [helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, [1, sizes[n]])] for n in (0, 3)
    ]
    graph = helper.make_graph(nodes, "policy", *ports, weights)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    folder.mkdir()
    (folder / "policy.onnx").write_bytes(model.SerializeToString())
    (folder / "surefoot.yaml").write_text("preset: legged_gym")


def sized(size: str) -> dict[str, list[object]]:
    script, log = Path(f"{size}.yaml"), f"{size}.mcap"
    script.write_text(wandering(7, SECONDS[size]).model_dump_json())
    write_policy(Path(size), WIDTHS[size])
    return {
        "policy show": ["policy", "show", size],
        "policy export": ["policy", "export", size, "--output", f"{size}.onnx"],
        "run --lockstep": ["run", "--lockstep", "--script", script, "--log", log],
        "replay": ["replay", log],
        "report": ["report", log],
        "export": ["export", log],
        "fit": ["fit", log],
        "bringup feet": ["bringup", "feet", log],
        "evaluate": ["evaluate", "tracking", "--seeds", 1 if size == "small" else 4, "-o", size],
        "preflight": ["preflight", "--suite", "default" if size == "small" else "field"],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        small, large = sized("small"), sized("large")
        print("| Command | Small, s | Large, s |")
        for name in small:
            times = (f"{command_seconds(*each[name]):.1f}" for each in (small, large))
            print(f"| `{name}` | {' | '.join(times)} |", flush=True)
        with virtual_robot() as domain:
            for name in "--help", "doctor", f"stop --attach {domain}", "train smoke":
                print(f"| `{name}` | {command_seconds(*name.split()):.2f} | |", flush=True)


if __name__ == "__main__":
    main()
