"""Starting the browser and the viewer, for tests and benchmarks."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

PATIENCE = 90_000  # ms. Nothing is timed here, and WebGL without a GPU is slow.
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--enable-unsafe-swiftshader",
]


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)


@contextmanager
def viewer(*arguments):
    """Yields the process of `surefoot view` and its address."""
    command = [sys.executable, "-m", "surefoot", "view", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()
