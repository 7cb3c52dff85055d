"""Logs of every released format must go on opening. Add fixtures; never replace one."""

from pathlib import Path

import numpy as np
import pytest

from surefoot.policy_export.policy import Policy
from surefoot.report.page import trial_report
from surefoot.sim2real.replaying import replay_log
from surefoot.trials.export import export_log
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise

# A lockstep run of a random linear policy, whose cable is pulled 0.2 s into the walk.
FORMAT_1 = Path(__file__).parent / "fixtures/format1.mcap"


def test_format_1_reads_as_it_did():
    trial = read_log(FORMAT_1)
    summary = summarise(trial)
    assert not trial.losses.warnings()
    assert (summary["stop_reason"], summary["stop_time"]) == ("state_stale", 3.366)
    assert summary["tilt_max"] == pytest.approx(0.104080478)
    assert np.all(np.diff(trial.lowstate["tick"]) == 2)
    policy = Policy.from_bytes(trial.policy_file)
    assert trial.policy["observation"].shape[1] == policy.observation_size == 45


def test_format_1_replays_whole_and_a_cut_is_mentioned(tmp_path):
    whole = replay_log(FORMAT_1)
    assert whole.complete and whole.seconds == read_log(FORMAT_1).guard["time"][-1]
    (tmp_path / "cut.mcap").write_bytes(FORMAT_1.read_bytes()[:400_000])
    cut = replay_log(tmp_path / "cut.mcap")
    assert not cut.complete and 0 < cut.seconds < whole.seconds


def test_format_1_reports_and_exports(tmp_path):
    page = trial_report([FORMAT_1])
    assert "Stopped at 3.37 s" in page
    assert "Likely cause: an injected fault, cable-pulled" in page
    assert "pose.path.0" in page  # though it logged no odometry
    # The evidence for this stop comes first.
    assert page.index("Age of what the guard acted on") < page.index("Footfalls, estimated")
    export_log(FORMAT_1, tmp_path / "out", "csv")
    assert "state_stale" in (tmp_path / "out/events.csv").read_text()
