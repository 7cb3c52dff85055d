"""The plug-in that repeats real-time tests must not hide a failure."""

import subprocess
import sys

import pytest

from surefoot.safety.faults import Fault
from tests.networks import ROOT
from tests.programs.stalls import stopped_by_a_stall
from tests.trials.runs import messages, record_trial, trial_of

# Each test fails at its first attempt alone. A test cannot freeze the host, so it reports a stall.
TESTS = """
import os, time, pytest
from tests import stalled_host
from tests.test_stalled_host import Fault, stopped_log

pytestmark = pytest.mark.realtime
stalls, attempts = [], []
stalled_host._new_stalls = lambda: [stalls.pop() for _ in list(stalls)]

@pytest.mark.parametrize("case", ["stopped", "merely_stalled", "after_a_stall"])
def test(case, tmp_path):
    attempts.append(case)
    if attempts.count(case) == 1:
        now = time.time()
        if case != "after_a_stall":
            stalls.append(f"{now - 0.1} {now}")
        if case != "merely_stalled":
            stopped_log(tmp_path, Fault.GUARD_LOST, now)
        assert False

def test_later_tests_have_every_core():
    assert sorted(os.sched_getaffinity(0)) == stalled_host.CORES
"""


def stopped_log(folder, reason, unix_time):
    trial = trial_of(messages(0.2, stop=0.1))
    trial.guard["stop_reason"][50:] = reason
    record_trial(folder / "run.mcap", trial, started=unix_time - 0.1, lockstep=False)


@pytest.mark.parametrize(
    ("reason", "when", "explained"),
    [
        (Fault.CONTROLLER_LOST, 100.05, True),
        (Fault.CONTROLLER_LOST, 99.9, False),
        (Fault.CONTROLLER_LOST, 100.5, False),
        (Fault.TILT, 100.05, False),
    ],
)
def test_a_stall_explains_only_a_stop_for_silence_within_it(tmp_path, reason, when, explained):
    stopped_log(tmp_path, reason, when)
    assert bool(stopped_by_a_stall(tmp_path, ["100.0 100.1"])) == explained


def test_only_an_attempt_that_a_stall_stopped_is_repeated(tmp_path):
    (tmp_path / "test_them.py").write_text(TESTS)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "tests.stalled_host",
        "-c",
        "pyproject.toml",
    ]
    command += [f"--basetemp={tmp_path / 'temp'}", tmp_path / "test_them.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert "2 failed, 2 passed" in said
    assert "::test[merely_stalled]" in said and "::test[after_a_stall]" in said
