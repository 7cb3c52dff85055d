"""The physics interface, answered by `server` in Isaac Lab's environment."""

import atexit
import os
import select
import sys
import tempfile
from collections import defaultdict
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


class _Server:
    """Isaac Lab in a child process. It holds one world at a time, and ends with this process."""

    def __init__(self, python: Path, config: SimConfig) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="surefoot-isaac-")
        folder = Path(self._scratch.name)
        # The child must see this package and none of the others installed beside it.
        (folder / "surefoot").symlink_to(Path(surefoot.__file__).parent)
        self.child = Child(f"{__package__}.server", python, **_environment(folder))
        self._answered = select.poll()
        self._answered.register(self.child.connection, select.POLLIN)
        atexit.register(self.end)
        print("Starting Isaac Lab. The first start compiles for a few minutes.", file=sys.stderr)
        self.child.send(config.model_dump_json())

    @property
    def alive(self) -> bool:
        return self.child.process.poll() is None

    def ask(self, request: tuple[object, ...], timeout: float) -> Array:
        """The readings after it."""
        try:
            self.child.connection.send(request)
            if not self._answered.poll(1000 * timeout):
                raise TimeoutError
            return np.frombuffer(self.child.connection.recv_bytes())
        except (EOFError, OSError) as error:
            last_words = self.child.last_words
            self.end()
            raise SurefootError(
                f"Isaac Lab stopped answering. It last said:\n{last_words}"
            ) from error
        except KeyboardInterrupt:  # its answer would be taken for the next one
            self.end()
            raise

    def end(self) -> None:
        atexit.unregister(self.end)
        self.child.connection.close()
        self.child.end(_EXIT_TIMEOUT)
        self._scratch.cleanup()


# Those whose world was closed, by what they were started with. A start takes 20 s, a world under 1.
_idle: defaultdict[tuple[Path, str], list[_Server]] = defaultdict(list)


class IsaacPhysics:
    """One world in Isaac Lab. Once it is closed, the next one reuses its server."""

    def __init__(self, python: Path, config: SimConfig, terrain: Terrain) -> None:
        self.readings: Array = np.zeros(READINGS)
        self.torque: Array = np.zeros(12)
        self._idle = _idle[python, config.isaac.model_dump_json()]
        self._idle[:] = [server for server in self._idle if server.alive]
        self._server = self._idle.pop() if self._idle else _Server(python, config)
        self._has_window, self._closed = config.isaac.window, False
        self._exchange((config.model_dump_json(), terrain), _START_TIMEOUT)

    def step(self) -> None:
        self._exchange(("step", self.torque.tolist()))

    def push(self, wrench: Array) -> None:
        self._exchange(("push", wrench.tolist()))

    def centre_terrain(self, x: float, y: float) -> None:
        self._exchange(("centre_terrain", float(x), float(y)))

    def place(self, position: Array, quaternion: Array, q: Array) -> None:
        self._exchange(("place", position.tolist(), quaternion.tolist(), q.tolist()))

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        if self._has_window or not self._server.alive:
            self._server.end()
        else:
            self._server.child.send(None)
            self._idle.append(self._server)

    def _exchange(self, request: tuple[object, ...], timeout: float = _STEP_TIMEOUT) -> None:
        self.readings[:] = self._server.ask(request, timeout)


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
