"""Wall time of every command, warm, on a small and a large input. Takes about 6 minutes.

    python -m benchmarks.commands

`bringup remote` and `bringup silence` are left out: they wait for a person.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.onboard import SUREFOOT, started, virtual_robot
from benchmarks.results import Table, conclude, parser
from benchmarks.walkers import wandering
from surefoot.client import connect
from surefoot.deploy.link.network import free_domain

SECONDS = {"small": 10, "large": 300}  # walked
WIDTHS = {"small": 128, "large": 4096}  # of a network's two hidden layers: 0.1 and 68 MB
LOGS = {"small": 5, "large": 100}  # in a folder, each of the small walk
LAPS = {"small": 1, "large": 8}  # of a 2 m square

# A warm start has Python's bytecode cache, as an installed package does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def command_seconds(*arguments: object, may_fail: bool = False) -> float:
    """`may_fail` allows status 1, which is a verdict or a stop."""
    began, command = time.perf_counter(), [*SUREFOOT, *map(str, arguments)]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert ended.returncode in (0, may_fail) and "Traceback" not in ended.stderr, ended
    return time.perf_counter() - began


def seconds_to_serve(*arguments: object) -> float:
    """Until its first line, which says that it is ready."""
    began, command = time.perf_counter(), [*SUREFOOT, *map(str, arguments)]
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        line = server.stdout.readline()
        assert server.poll() is None, line
        return time.perf_counter() - began


def driven_seconds(seconds: int) -> float:
    """A lockstep run, whose client sends a command for every 0.1 s."""
    began, os.environ["SUREFOOT_SOCKET"] = time.perf_counter(), str(Path("socket").absolute())
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with started([*SUREFOOT, "run", "--lockstep", "--listen"], **quiet) as run:
        with connect(timeout=60) as robot:
            robot.wait_for_control()
            for _ in range(10 * seconds):
                robot.drive(0.4, 0.0, 0.2)
                robot.sleep(0.1)
            robot.finish()
        assert run.wait() == 0
    return time.perf_counter() - began


def folder_seconds(folder: Path, count: int) -> float:
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.mcap").hardlink_to("small.mcap")
    return command_seconds("report", folder)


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


def sized(size: str) -> dict[str, Callable[[], float]]:
    script, route, log = Path(f"{size}.yaml"), Path(f"{size}.csv"), f"{size}.mcap"
    script.write_text(wandering(23, SECONDS[size]).model_dump_json())
    route.write_text("x,y\n" + "2,0\n2,2\n0,2\n0,0\n" * LAPS[size])
    write_policy(Path(size), WIDTHS[size])
    seeds, suite = (1, "default") if size == "small" else (4, "field")
    timed = partial(partial, command_seconds)
    return {
        "policy show": timed("policy", "show", size),
        "policy export": timed("policy", "export", size, "--output", f"{size}.onnx"),
        "run --lockstep": timed("run", "--lockstep", "--script", script, "--log", log),
        "run --lockstep --waypoints": timed("run", "--lockstep", "--waypoints", route),
        "run --lockstep --listen": partial(driven_seconds, SECONDS[size]),
        "replay": timed("replay", log),
        "report": timed("report", log),
        "report FOLDER": partial(folder_seconds, Path(f"{size}_logs"), LOGS[size]),
        "view LOG": partial(seconds_to_serve, "view", "--port", 0, log),
        "export": timed("export", log),
        "fit": timed("fit", log),
        "bringup feet": timed("bringup", "feet", log),
        "bringup tape": timed("bringup", "tape", log, "--distance", 3, may_fail=True),
        "evaluate": timed("evaluate", "tracking", "--seeds", seeds, "-o", f"{size}_results"),
        "preflight": timed("preflight", "--suite", suite, may_fail=True),
    }


def main() -> None:
    options = parser(__doc__).parse_args()
    columns = "Command", "Small input, s", "Large input, s"
    table = Table("performance", "commands", "Each command once, warm", *columns)

    def show(name: str, small: float, large: float | str = "") -> None:
        table.row(f"`{name}`", small, large)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        small, large = sized("small"), sized("large")
        command_seconds("run", "--lockstep", "--command", "0.5,0,0", "--duration", 1)  # to warm
        for name in small:
            show(name, small[name](), large[name]())
        show("view", seconds_to_serve("view", "--port", 0))
        with free_domain() as domain:
            show("sim", seconds_to_serve("sim", "--domain", domain))
        for name in "--help", "doctor", "train smoke", "demo":
            show(name, command_seconds(*name.split(), may_fail=True))
        for name in "bringup shadow", "bringup wiggle", "bringup catch", "stop":
            with virtual_robot(*["--suspended"] * ("wiggle" in name)) as domain:
                show(name, command_seconds(*name.split(), "--attach", domain, may_fail=True))
    conclude(options, table)


if __name__ == "__main__":
    main()
