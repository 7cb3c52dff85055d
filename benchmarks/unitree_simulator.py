"""Walks on Unitree's own Python simulator, attached over DDS on loopback. Needs `make peer`.

python -m benchmarks.unitree_simulator [--walks 20] [--policy PATH]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, endings, finished, parser
from surefoot.deploy.link.network import free_domain
from surefoot.trials.reader import read_log

ROOT = Path(__file__).resolve().parents[1]
PEER = [ROOT / ".venv-peer/bin/python", "-I", ROOT / "tests/programs/unitree_simulator.py"]
REFERENCE = ROOT.parent / "shared" / "reference"


def walk(policy: str, seconds: float) -> dict:
    """The run's summary, with the simulator's truth and the fastest joint."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        free_domain() as domain,
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*PEER, REFERENCE, str(domain)], text=True, **pipes) as simulator,
    ):

        def truth() -> list[float]:
            print(file=simulator.stdin, flush=True)
            return json.loads(simulator.stdout.readline())

        truth()  # it is up
        options = ["--attach", domain, "--policy", policy, "--log", f"{folder}/walk.mcap"]
        options += ["--command", "0.5,0,0", "--duration", seconds, "--json"]
        command = [sys.executable, "-m", "surefoot", "run", *map(str, options)]
        run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert run.stdout, run.stderr
        tilt, x, y, _ = truth()
        speeds = read_log(f"{folder}/walk.mcap").lowstate["motor_state"]["dq"]
    found = {"status": run.returncode, "true_tilt": tilt, "travelled": float(np.hypot(x, y))}
    found["said"] = run.stderr
    return json.loads(run.stdout) | found | {"fastest_joint": float(np.abs(speeds).max())}


def main():
    options = parser(__doc__)
    options.add_argument("--walks", type=int, default=20)
    options.add_argument("--policy", default="default")
    options = options.parse_args()
    sample = f"{options.walks} walks of 4 s on Unitree's Python simulator, over DDS"
    table = Table("safety", "unitree", sample, "Endings", "Stopped for", "Fastest joint, rad/s")
    walks = [walk(options.policy, 4) for _ in range(options.walks)]
    reasons = ", ".join(filter(None, (each["stop_reason"] for each in walks)))
    table.row(endings(walks), reasons, max(each["fastest_joint"] for each in walks))
    table.target("every walk finishes", finished(walks) == walks)
    conclude(options, table)


if __name__ == "__main__":
    main()
