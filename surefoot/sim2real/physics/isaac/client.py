"""The physics interface, answered by `server` in Isaac Lab's environment."""

import os
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from pathlib import Path

import numpy as np
import platformdirs

import surefoot
from surefoot.arrays import Array
from surefoot.errors import SurefootError
from surefoot.sim2real.physics.interface import READINGS
from surefoot.sim2real.physics.terrain import Terrain
from surefoot.sim2real.sim_config import SimConfig

_START_TIMEOUT = 1200.0  # s. The first start compiles Newton's kernels.
_STEP_TIMEOUT = 600.0  # s. Some kernels compile at their first use.
_EXIT_TIMEOUT = 10.0  # s


class IsaacPhysics:
    def __init__(self, python: Path, config: SimConfig, terrain: Terrain) -> None:
        self.readings: Array = np.zeros(READINGS)
        self.torque: Array = np.zeros(12)
        self._scratch = tempfile.TemporaryDirectory(prefix="surefoot-isaac-")
        folder = Path(self._scratch.name)
        # The child must see this package and none of the others installed beside it.
        (folder / "surefoot").symlink_to(Path(surefoot.__file__).parent)
        self._output = folder / "output.txt"
        self._connection, theirs = Pipe()
        with self._output.open("w") as output, theirs:
            self._server = subprocess.Popen(
                [
                    python,
                    "-P",
                    "-m",
                    f"{__package__}.server",
                    str(theirs.fileno()),
                ],
                env=_environment(folder),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,  # Ctrl-C must leave it running while the robot is stopped
            )
        print("Starting Isaac Lab. The first start compiles for a few minutes.", file=sys.stderr)
        try:
            self._exchange((config.model_dump_json(), terrain, folder), _START_TIMEOUT)
        except KeyboardInterrupt:
            self._server.kill()
            self.close()
            raise

    def step(self) -> None:
        self._exchange(("step", self.torque.tolist()))

    def push(self, wrench: Array) -> None:
        self._exchange(("push", wrench.tolist()))

    def centre_terrain(self, x: float, y: float) -> None:
        self._exchange(("centre_terrain", float(x), float(y)))

    def place(self, position: Array, quaternion: Array, q: Array) -> None:
        self._exchange(("place", position.tolist(), quaternion.tolist(), q.tolist()))

    def close(self) -> None:
        self._connection.close()
        try:
            self._server.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._server.kill()
            self._server.wait()
        self._scratch.cleanup()

    def _exchange(self, request: tuple[object, ...], timeout: float = _STEP_TIMEOUT) -> None:
        try:
            self._connection.send(request)
            if not self._connection.poll(timeout):
                raise TimeoutError
            self.readings[:] = np.frombuffer(self._connection.recv_bytes())
        except (EOFError, OSError) as error:
            last_words = "\n".join(self._output.read_text(errors="replace").splitlines()[-12:])
            self.close()
            raise SurefootError(
                f"Isaac Lab stopped answering. It last said:\n{last_words}"
            ) from error


def _environment(folder: Path) -> dict[str, str]:
    cache = platformdirs.user_cache_path("surefoot") / "warp"
    return {
        "WARP_CACHE_PATH": str(cache),
        **os.environ,
        "PYTHONPATH": str(folder),
        "TMPDIR": str(folder),
        "OMP_NUM_THREADS": "1",
        # Isaac Lab fetches stock assets from NVIDIA unless their root is local.
        "ISAACSIM_ASSET_ROOT": str(folder),
    }
