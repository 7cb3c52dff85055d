"""The physics interface, answered by `server` in Isaac Lab's environment."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import platformdirs

import surefoot
from surefoot.arrays import Array
from surefoot.deploy.processes.child import Child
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
        self._server = Child(f"{__package__}.server", python, **_environment(folder))
        self._connection = self._server.connection
        print("Starting Isaac Lab. The first start compiles for a few minutes.", file=sys.stderr)
        try:
            self._exchange((config.model_dump_json(), terrain, folder), _START_TIMEOUT)
        except KeyboardInterrupt:
            self._server.process.kill()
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
        self._server.end(_EXIT_TIMEOUT)
        self._scratch.cleanup()

    def _exchange(self, request: tuple[object, ...], timeout: float = _STEP_TIMEOUT) -> None:
        try:
            self._connection.send(request)
            if not self._connection.poll(timeout):
                raise TimeoutError
            self.readings[:] = np.frombuffer(self._connection.recv_bytes())
        except (EOFError, OSError) as error:
            last_words = self._server.last_words
            self.close()
            raise SurefootError(
                f"Isaac Lab stopped answering. It last said:\n{last_words}"
            ) from error


def _environment(folder: Path) -> dict[str, str]:
    cache = platformdirs.user_cache_path("surefoot") / "warp"
    return {
        "WARP_CACHE_PATH": os.environ.get("WARP_CACHE_PATH", str(cache)),
        "PYTHONPATH": str(folder),
        "TMPDIR": str(folder),
        "OMP_NUM_THREADS": "1",
        # Isaac Lab fetches stock assets from NVIDIA unless their root is local.
        "ISAACSIM_ASSET_ROOT": str(folder),
    }
