"""What Surefoot does to the computer that it runs on, and what that computer may do to it."""

import os
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import surefoot
from surefoot.cli import main
from tests.networks import computer, start  # noqa: F401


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
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not stored


def test_the_version_is_shown():
    result = CliRunner().invoke(main.app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"surefoot {surefoot.__version__}\n")
