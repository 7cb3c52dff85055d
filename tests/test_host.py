"""What Surefoot does to the computer that it runs on, and what that computer may do to it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import surefoot
from surefoot.cli import main
from tests.networks import computer, start  # noqa: F401

KERNEL = """
from surefoot.kernels import njit
@njit(cache=True)
def double(x): return 2 * x
assert double(21) == 42
print(sum(double.dispatcher.stats.cache_hits.values()))
"""


def run_kernel(folder, **variables):
    command, environment = [sys.executable, folder / "kernel.py"], os.environ | variables
    return int(subprocess.check_output(command, env=environment))


def test_a_cut_kernel_cache_is_rebuilt_and_a_whole_one_is_used(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    assert run_kernel(tmp_path) == 0
    files = sorted(tmp_path.rglob("*.nb?"))
    for path, size in zip(files, (300, 0), strict=True):
        os.truncate(path, size)
    assert [run_kernel(tmp_path) for _ in range(2)] == [0, 1]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").write_text("a file, since root may write in any folder")
    home = str(tmp_path / "__pycache__")
    assert run_kernel(tmp_path, HOME=home, XDG_CACHE_HOME=home, NUMBA_CACHE_DIR="") == 0


def test_every_cached_kernel_has_that_protection():
    direct = re.compile(r"from numba import .*njit|numba\.njit\(cache")
    sources = Path(surefoot.__file__).parent.rglob("*.py")
    assert not [path for path in sources if direct.search(path.read_text())]


def test_a_full_or_read_only_disk_is_named_without_a_traceback(monkeypatch, capsys):
    monkeypatch.setattr(main, "app", lambda **_: Path("/dev/full").write_text("x"))
    with pytest.raises(SystemExit, match="1"):
        main.main()
    assert "No space left on device" in capsys.readouterr().err


def test_running_a_policy_stores_no_device_id_and_queues_no_telemetry(computer, tmp_path):  # noqa: F811
    """In a network namespace with no way out, in case it fails."""
    code = "from surefoot.policy_export.loading import *; load_policy(Path('default'))"
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    computer.run([sys.executable, "-c", code], env=bare | {"HOME": str(tmp_path)}, check=True)
    stored = [path for path in tmp_path.rglob("*") if "numba" not in path.parts]
    assert not [path for path in stored if path.is_file()]


def test_the_jetson_recipe_installs_the_versions_that_are_tested():
    recipe = (Path(__file__).parents[1] / "docs/robot.md").read_text()
    (install,) = re.findall(r"^uv pip install .*", recipe, re.MULTILINE)
    assert "constraints.txt" in install
