"""An exception in any loop reaches the log and the user, with its traceback."""

import os

import pytest

from surefoot.deploy.script import Script
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.running import Run
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise_log

SCRIPT = Script.constant((0.2, 0, 0), 0.5)
# Python runs this as each of a run's processes starts.
SABOTAGE = """
from surefoot.deploy.loops.supervisor import SupervisorLoop
from surefoot.estimation.estimator import Estimator

def break_after(loop, calls):
    step, count = loop.step, iter(range(calls))
    loop.step = lambda *arguments: step(*arguments) if next(count, None) is not None else 1 / 0

break_after(Estimator, 100)
break_after(SupervisorLoop, 10)
"""


def broken(*_):
    raise ArithmeticError("broken on purpose")


@pytest.mark.parametrize(
    "step",
    ["estimation.odometer.Odometer.step", "deploy.loops.supervisor.SupervisorLoop.step"],
)
def test_in_lockstep(walker, tmp_path, monkeypatch, step):
    monkeypatch.setattr(f"surefoot.{step}", broken)
    run = Run(walker, "walker", RunConfig(), tmp_path / "a.mcap", SCRIPT, lockstep=True)
    outcome = run.execute()
    (stored,) = read_log(run.log).errors
    assert not outcome.passed and list(map(str, outcome.errors)) == [stored]
    assert outcome.summary["ending"] == summarise_log(run.log)["ending"] == "stopped"
    assert "Traceback" in stored and "broken on purpose" in stored


def test_a_policys_exception_is_reported_though_the_catcher_ends_the_walk(walker, tmp_path):
    policy, calls = walker.described_as(walker.description), iter(range(45))
    observe = policy.observer.step
    policy.observer.step = lambda senses: broken() if next(calls, None) is None else observe(senses)
    outcome = Run(
        policy, "walker", RunConfig(), tmp_path / "a.mcap", SCRIPT, lockstep=True
    ).execute()
    (stored,) = read_log(tmp_path / "a.mcap").errors
    assert (outcome.summary["ending"], outcome.summary["stop_reason"]) == (
        "stopped",
        "policy_failed",
    )
    assert stored.startswith("The policy failed") and "broken on purpose" in stored


def test_a_trial_in_memory_keeps_the_estimators(walker, monkeypatch):
    monkeypatch.setattr("surefoot.estimation.odometer.Odometer.step", broken)
    trial = run_lockstep(
        walker, RunConfig(controller="policy"), SCRIPT, until=lambda t: t.time > 0.1
    )
    assert "broken on purpose" in trial.errors[0]


@pytest.mark.realtime
def test_in_real_time(walker, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    run = Run(walker, "walker", RunConfig(), tmp_path / "a.mcap", SCRIPT, quiet=True)
    errors = list(map(str, run.execute().errors))
    assert errors == list(read_log(run.log).errors)
    assert [each.split(" failed")[0] for each in errors] == ["The estimator", "The supervisor"]
    assert all("ZeroDivisionError" in each for each in errors)
