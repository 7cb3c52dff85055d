import copy
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import llvmlite
import numba
import numpy as np
import pytest

from surefoot import kernels
from surefoot.deploy.script import Script
from surefoot.go2.joints import STANDING_POSE
from surefoot.kernels import bind, njit
from surefoot.policy_export.loading import load_policy
from surefoot.safety.health_checks import worst_load
from surefoot.safety.limits import limit
from surefoot.safety.sensor_checks import frozen_joint
from surefoot.safety.state_checks import judge_motion
from surefoot.safety.target_checks import follow_oscillation
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from surefoot.trials.records import CATCHER
from tests.states import make_state

FOOTHOLDS = {"terrain_input": "footholds"}
SOURCES = {
    "limits.py": """
import enum
import numpy as np
LIMIT, TABLE = 1.0, np.array([10.0, 20.0])
class Gear(enum.IntEnum): LOW = 100
def offset(): return 1000.0
def unused(): return 0
""",
    "program.py": """
import numpy as np
import limits
from limits import TABLE, Gear, offset
from surefoot.kernels import bind, njit
def helper(index): return TABLE[index] + limits.LIMIT + Gear.LOW.value + offset()
def total(values, index: int) -> float: return values[index] + helper(index)
bound, python = bind(total, np.zeros(2)), total(np.zeros(2), 0)
assert bound(0) == njit(total)(np.zeros(2), 0) == python
print(python, "loaded" if bound.func.stats.cache_hits else "compiled")
""",
}


@pytest.fixture
def run(tmp_path):
    """Runs the program, after an edit to the file that it imports."""
    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)

    def run(old="", new="", cache="cache"):
        (tmp_path / "limits.py").write_text(SOURCES["limits.py"].replace(old, new))
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / cache)}
        command = [sys.executable, "-B", tmp_path / "program.py"]
        return subprocess.check_output(command, env=environment, text=True).strip()

    return run


def test_a_stored_kernel_is_loaded_unless_it_is_cut_or_what_it_reaches_has_changed(run, tmp_path):
    assert run() == "1111.0 compiled"
    assert run("return 0", "return 5") == "1111.0 loaded"
    os.truncate(next(tmp_path.rglob("*.nbc")), 300)
    assert run() == "1111.0 compiled"
    assert run("= 1.0", "= 2.0") == "1112.0 compiled"


def test_a_kernel_runs_where_no_cache_can_be_written(run):
    assert run(cache="limits.py") == "1111.0 compiled"  # a file: root may write in any folder


def test_every_value_that_a_kernel_reaches_and_the_toolchain_choose_its_folder(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def result(old="", new="", module="program"):
        monkeypatch.setitem(sys.modules, "limits", limits := ModuleType("limits"))
        exec(SOURCES["limits.py"].replace(old, new), vars(limits))
        exec(SOURCES["program.py"].partition("bound,")[0], program := {"__name__": module})
        kernels._toolchain.cache_clear()
        return bind(program["total"], np.zeros(2))(0)

    edits = [("", ""), ("10.0", "30.0"), ("= 100", "= 200"), ("1000.0", "2000.0")]
    assert [result(*edit) for edit in edits] == [1111, 1131, 1211, 2111]
    for library in numba, llvmlite:
        with monkeypatch.context() as upgrade:
            upgrade.setattr(library, "__version__", "9.9")
            result()
    result(module="moved")
    assert len(list(tmp_path.rglob("sha256"))) == len(edits) + 3


def test_a_copy_has_arrays_of_its_own_and_no_scalar_makes_it_compile_again():
    load = np.zeros(12)
    twin = copy.deepcopy(bind(worst_load, np.ones(12), load))
    assert min(twin(1), twin(np.float32(1))) > 0 and not load.any()
    assert len(twin.func.signatures) == 1


def doubled(pair):
    return pair[0] * 2


def test_each_kind_of_argument_gets_its_own_kernel_and_is_typed_only_once(monkeypatch):
    kernel, grid = njit(doubled), np.arange(4.0).reshape(2, 2)
    values = 1, 1.5, grid, grid.T, grid.astype(np.float32)
    for _ in range(2):
        for value in values:
            np.testing.assert_array_equal(kernel((value, 0)), value * 2)
        monkeypatch.setattr(numba, "typeof", None)


def test_preloading_leaves_scipys_linear_algebra_unloaded_and_still_usable():
    program = """
import sys, numpy as np
from surefoot.kernels import bind, preload
preload()
assert "scipy.linalg" not in sys.modules
def square(values) -> float: return np.dot(values, values)
assert bind(square, np.ones(3))() == 3
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_only_the_kernels_module_calls_numba():
    sources = Path(kernels.__file__).parent.rglob("*.py")
    direct = [path.name for path in sources if re.search(r"(import|from) numba", path.read_text())]
    assert direct == ["kernels.py"]


def motion(random):
    """Mostly sound, and with repeats; now and then at any extreme."""
    state = make_state(q=STANDING_POSE + random.choice([0, 0.1, 1.4], 12, p=[0.9, 0.08, 0.02]))
    state.dq[:] = random.choice([3, -2, 40], 12, p=[0.9, 0.09, 0.01])
    state.motion[random.integers(46)] += random.choice([0, 0.3, np.nan, np.inf, -1e30])
    return state.motion


def joints(random):
    return random.normal(0, 10, 12)


@pytest.mark.parametrize(
    ("check", "inputs", "memory", "scalars"),
    [
        (limit, [lambda random: random.normal(0, 30, (5, 12)), motion], [], []),
        (judge_motion, [motion], [np.zeros(2, bool)], []),
        (frozen_joint, [motion, motion], [np.zeros(12, bool), *np.zeros((2, 12))], [0.01]),
        (worst_load, [joints], [np.zeros(12)], [0.02]),
        (follow_oscillation, [joints], [*np.zeros((2, 12))], [0.15]),
    ],
)
def test_the_guards_compiled_checks_do_exactly_what_their_python_does(
    check, inputs, memory, scalars
):
    random = np.random.default_rng(0)
    plain = [draw(random) for draw in inputs] + memory
    compiled = copy.deepcopy(plain)
    calls = partial(check, *plain), bind(check, *compiled)
    for _ in range(500):
        for index, draw in enumerate(inputs):
            plain[index][...] = compiled[index][...] = draw(random)
        with np.errstate(invalid="ignore"):
            np.testing.assert_equal(*(call(*scalars) for call in calls))
        np.testing.assert_equal(plain, compiled)


@pytest.mark.parametrize(
    ("policy", "settings"),
    [("default", {}), ("paper", {"controller": "gp-mpc", "supervisor": FOOTHOLDS})],
)
def test_no_kernel_is_compiled_or_loaded_once_the_motors_are_commanded(
    policy, settings, monkeypatch
):
    loaded, step = [], VirtualGo2.step

    def counting(*arguments):
        loaded.append(kernels._compiled.cache_info().misses)
        return step(*arguments)

    monkeypatch.setattr(VirtualGo2, "step", counting)
    kernels._compiled.cache_clear()
    config = RunConfig(**settings, faults=[{"name": "target-nan", "at": 1}])
    trial = run_lockstep(load_policy(Path(policy)), config, Script.constant((0.5, 0, 0), 1.5))
    assert (trial.policy["driver"] == CATCHER).any()
    assert loaded[0] == kernels._compiled.cache_info().misses > 0
