import copy
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

from surefoot.go2.joints import STANDING_POSE
from surefoot.kernels import bind
from surefoot.safety.health_checks import worst_load
from surefoot.safety.limits import limit
from surefoot.safety.sensor_checks import frozen_joint
from surefoot.safety.state_checks import judge_motion
from surefoot.safety.target_checks import follow_oscillation
from tests.states import make_state

PROGRAM = """
import sys
import numpy as np
from surefoot.kernels import bind
FACTOR = {factor}
def times(value): return FACTOR * value
def scaled(values, index: int) -> float: return times(values[index])
print(bind(scaled, np.arange(9.0))(7), "compiled" if "numba" in sys.modules else "loaded")
"""


def run(cache, factor=2, **variables):
    command = [sys.executable, "-c", PROGRAM.format(factor=factor)]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)} | variables
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_a_stored_kernel_is_loaded_unless_it_is_cut_or_a_constant_has_changed(tmp_path):
    assert run(tmp_path) == "14.0 compiled"
    assert run(tmp_path, PATH="") == "14.0 loaded"
    os.truncate(next(tmp_path.rglob("*.so")), 5000)
    assert run(tmp_path) == "14.0 compiled"
    assert run(tmp_path, factor=3, PATH="") == "21.0 compiled"  # with no cc to store it


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file") == "14.0 compiled"


def test_a_copy_has_arrays_of_its_own_and_strides_are_refused():
    load = np.zeros(12)
    twin = copy.deepcopy(bind(worst_load, np.ones(12), load))
    assert twin(1.0) > 0 and not load.any()
    with pytest.raises(ValueError, match="contiguous"):
        bind(worst_load, np.ones(24)[::2], load)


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


def test_a_warm_default_run_loads_neither_numba_nor_scipy(tmp_path):
    code = "import atexit, sys; atexit.register(lambda: print({'numba', 'scipy'} & {*sys.modules}))"
    command = [sys.executable, "-c", code + "; from surefoot.cli.main import main; main()"]
    command += ["run", "--lockstep", "--command", "0.5,0,0", "--duration", "0.1"]
    ends = (subprocess.check_output(command, cwd=tmp_path, text=True) for _ in range(2))
    assert any(said.endswith("set()\n") for said in ends)  # the first may have had to compile
