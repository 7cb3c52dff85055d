"""Running `surefoot` as a user does, and within this process where that is enough."""

import json
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from surefoot.cli.main import app

SUREFOOT = str(Path(sys.executable).with_name("surefoot"))


def invoke(*arguments):
    """Exit status and standard output. A SurefootError is raised, not printed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.stdout


def start(*arguments, cwd, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [SUREFOOT, *map(str, arguments)]
    return subprocess.Popen(command, cwd=cwd, text=True, **streams | options)


def finish(process):
    """Exit status and the JSON summary."""
    output, errors = process.communicate(timeout=90)
    assert output, errors
    return process.returncode, json.loads(output)


def children(pid):
    """A run's processes, by role."""
    pids = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return {
        role: child
        for child in pids
        for role in ("guard", "controller", "simulator")
        if f"{role}_process" in Path(f"/proc/{child}/cmdline").read_text()
    }


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
