import os
import subprocess
import sys

import pytest

from surefoot.errors import SurefootError
from surefoot.supervisor.ocp.cache import solver_folder
from surefoot.supervisor.paper_mpc import PROBLEM

START = """
import sys
import numpy as np
from surefoot.supervisor.config import Controller, SupervisorConfig
from surefoot.supervisor.factory import make_supervisor
make_supervisor(Controller.MPC, SupervisorConfig(), -np.ones(3), np.ones(3))
assert not {"casadi", "acados.acados_template", "filelock"} & set(sys.modules), "cold"
"""
ARGUMENTS = {"horizon": 10, "period": 0.04, "time_constants": [0.24, 0.3, 0.22]}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my cache" / "surefoot" / "solvers"


def fake_compiler(folder, monkeypatch, script):
    (folder / "cc").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "cc").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


def test_two_cold_starts_build_once_a_cut_solver_is_rebuilt_and_a_warm_start_stays_light(
    cache, tmp_path, monkeypatch
):
    path, calls = os.environ["PATH"], tmp_path / "calls"
    count = f'case "$*" in *solver.so) echo >> "{calls}";; esac'
    fake_compiler(tmp_path, monkeypatch, f'{count}; PATH="{path}" exec cc "$@"')
    cold = [sys.executable, "-c", START.replace(', "filelock"', "")]
    starts = [subprocess.Popen(cold, stdout=subprocess.PIPE) for _ in range(2)]
    assert [(start.communicate()[0], start.returncode) for start in starts] == [(b"", 0)] * 2
    assert calls.read_text() == "\n"
    assert {entry.name for entry in tmp_path.iterdir()} == {"cc", "calls", "my cache"}

    os.truncate(next(cache.glob("*/solver.so")), 5000)  # loading it would be a bus error
    subprocess.run(cold, check=True)
    assert calls.read_text() == "\n\n"

    monkeypatch.setenv("PATH", "")
    subprocess.run([sys.executable, "-c", START], check=True)
    assert solver_folder(PROBLEM, ARGUMENTS).parent == cache
    # Other arguments or another text need another build, which there is no compiler for.
    edited = tmp_path / PROBLEM.name
    edited.write_text(PROBLEM.read_text().replace("(25,", "(26,"))
    for problem, arguments in [(PROBLEM, {**ARGUMENTS, "horizon": 9}), (edited, ARGUMENTS)]:
        with pytest.raises(SurefootError, match=r"no C compiler.*apt install"):
            solver_folder(problem, arguments)


def test_a_failed_compile_is_explained_and_leaves_nothing_to_load(cache, tmp_path, monkeypatch):
    fake_compiler(tmp_path, monkeypatch, "echo 'stdio.h: No such file' >&2; exit 1")
    with pytest.raises(SurefootError, match=r"(?s)did not build.*stdio\.h"):
        solver_folder(PROBLEM, ARGUMENTS)
    assert not [*cache.glob("*/sha256"), *cache.glob("*/solver.so")]


def test_an_unusable_cache_folder_is_explained(cache, tmp_path):
    (tmp_path / "my cache").write_text("a file")
    with pytest.raises(SurefootError, match="XDG_CACHE_HOME"):
        solver_folder(PROBLEM, ARGUMENTS)
