"""Logs of every released format must go on opening. Add fixtures; never replace one."""

from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

from surefoot.errors import InputError
from surefoot.policy_export.policy import Policy
from surefoot.report.page import trial_report
from surefoot.sim2real.replaying import replay_log
from surefoot.trials.export import export_log
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise

# A lockstep run of a random linear policy, whose cable is pulled 0.2 s into the walk.
FORMAT_1 = Path(__file__).parent / "fixtures/format1.mcap"
# Written by 0.2.0: a lockstep run of the same policy with a catcher, stopped by the operator.
FORMAT_2 = FORMAT_1.with_name("format2.mcap")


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


def test_format_2_opens_whole(tmp_path):
    trial = read_log(FORMAT_2)
    summary = summarise(trial)
    assert trial.header.format_version == 2 and not summary["log_warnings"]
    assert (summary["stop_reason"], summary["stop_time"]) == ("operator_stop", 3.408)
    assert summary["tilt_max"] == pytest.approx(0.104080478)
    counts = {topic: len(table) for topic, table in trial.tables.items() if len(table)}
    loops = {"/guard": 2454, "/policy": 245, "/supervisor": 122}
    assert counts == {"/lowstate": 2454, "/lowcmd": 2203, "/truth": 490} | loops
    assert list(trial.attachments) == ["risk.npz"]
    assert replay_log(FORMAT_2).complete
    assert "Stopped at 3.41 s" in trial_report([FORMAT_2])


def damaged_risk_model(folder, byte, flip=0x01, end=None):
    with FORMAT_2.open("rb") as file:
        risk = make_reader(file).get_summary().attachment_indexes[-1]
    data = bytearray(FORMAT_2.read_bytes())
    data[risk.offset + byte] ^= flip
    (folder / "damaged.mcap").write_bytes(data[:end])
    return folder / "damaged.mcap"


# Its opcode, made unknown and then metadata's; its length; its name; its weights.
@pytest.mark.parametrize(("byte", "flip"), [(0, 64), (0, 5), (1, 1), (4, 1), (30, 1), (999, 1)])
def test_a_damaged_model_is_named_wherever_the_damage_lies(tmp_path, byte, flip):
    trial = read_log(damaged_risk_model(tmp_path, byte, flip), [])
    assert trial.losses.models == ("risk.npz",) and trial.policy_file
    assert read_log(damaged_risk_model(tmp_path, byte, flip, end=-5000), []).losses.models


def test_a_damaged_model_reaches_the_summary_the_report_and_replay(tmp_path):
    log = damaged_risk_model(tmp_path, 999)
    (warning,) = summarise(read_log(log))["log_warnings"]
    assert "risk.npz" in warning and "other models: risk.npz" in trial_report([log])
    with pytest.raises(InputError, match=r"risk model is damaged \(risk.npz\)"):
        replay_log(log)
    (tmp_path / "catch.yaml").write_text("catch: default")
    assert replay_log(log, config=tmp_path / "catch.yaml").complete
