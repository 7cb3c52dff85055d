import csv
import re
import shutil
from urllib.parse import unquote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.errors import InputError
from surefoot.report.cause.diagnosis import likely_cause
from surefoot.report.cause.finding import Stop
from surefoot.report.digest import Resolution, digest_log
from surefoot.report.folder import folder_report
from surefoot.report.page import page_of, trial_report
from surefoot.report.pages.blocks import Banner, Figure, Prose, Section
from surefoot.report.pages.render import render_page
from surefoot.report.traces import Extremes, Stride, Trace
from surefoot.report.viewer.playback import read_film
from surefoot.safety.faults import Fault, mask_of
from surefoot.safety.modes import Refusal
from surefoot.trials.reader import read_log
from tests.trials.pages import MARKUP, Page
from tests.trials.runs import messages, record, record_trial, trial_of


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A field run with a one-sample spike in roll at 1.5 s, stopped at 8 s."""
    roll = lambda time: 0.5 if time == 1.5 else 0.1 + 0.01 * np.sin(40 * time)  # noqa: E731
    stream = messages(10, walks=[(1, 9)], stop=8.0, truth=False, roll=roll)
    path = tmp_path_factory.mktemp("stopped") / "<i>field.mcap"
    words = {"notes": MARKUP, "policy_name": MARKUP, "overrides": [MARKUP]}
    return record(path, stream, config={MARKUP: MARKUP, "safety": {"max_tilt": 0.5}}, **words)


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)])


def test_opens_with_the_cause_and_the_stop(stopped):
    page = Page(trial_report([stopped]))
    cause, stop = map(page.text.index, ("The cause is unclear", "Stopped at 8.00 s: the trunk"))
    assert cause < stop < page.text.index("Speeds are estimated") < 3000
    assert "safety.max_tilt is 29 degrees" in page.text
    assert page.timeline["view"] == pytest.approx([5, 8.1], abs=0.2)


@pytest.mark.parametrize(("at", "span"), [(None, (6.4, 8.4)), (2.0, (1, 3)), (9.9, (7.998, 9.998))])
def test_every_point_is_a_sample_and_the_detail_is_whole(stopped, small_pieces, at, span):
    page = Page(page_of([digest_log(stopped, Resolution(2.0, 50, at))]))
    state = read_log(stopped).lowstate
    roll = np.degrees(2 * np.arcsin(state["imu_state"]["quaternion"][:, 1]))
    for part in ("thinned", "full"):
        time, values = page.samples("attitude.0", part)
        rows = np.round(time * 500).astype(int)
        assert time == pytest.approx(state["time"][rows], abs=1e-6)
        assert values == pytest.approx(roll[rows], abs=1e-4)
    assert (time[0], time[-1]) == pytest.approx(span, abs=0.0021)
    assert (np.diff(rows) == 1).all()
    time, values = page.samples("attitude.0", "thinned")
    assert len(time) <= 102
    assert (time[values.argmax()], values.max()) == pytest.approx((1.5, np.degrees(0.5)), abs=1e-3)


def test_footfalls_and_the_path_cover_the_whole_log(stopped, small_pieces):
    log = digest_log(stopped, Resolution(1.0, 50))
    time, down = Page(page_of([log])).samples("stance.0", "thinned")
    assert time[down == 1][1:4] == pytest.approx([1.25, 1.75, 2.25])
    assert log.poses["path"].values[-1, 0] == pytest.approx(7 * 0.4 + 10 * 0.02, abs=0.02)
    assert log.distance == pytest.approx(7 * 0.42, abs=0.02)
    assert np.isfinite(log.full["age"].values).all()
    assert log.joint_rms["joint_error"] == pytest.approx(np.full(12, 0.05), abs=1e-6)


def test_faults_that_follow_a_stop_are_folded_and_refusals_are_told(tmp_path):
    trial = trial_of(messages(3, stop=2.0))
    trial.guard["faults"][1100:1200] = mask_of(Fault.JOINT_SPEED, Fault.JOINT_POSITION)
    trial.guard["refusal"][1300:] = Refusal.STOP_LATCHED
    text = Page(trial_report([record_trial(tmp_path / "a.mcap", trial)])).text
    assert "Faults that followed the stop: joint_position, joint_speed" in text
    assert "cleared" not in text
    assert "Faults before" not in text
    assert text.count("Request refused: a stop is latched") == 1


def test_a_fall_leads_an_earlier_harmless_stop(tmp_path):
    trial = trial_of(messages(12, walks=[(1, 12)], stop=11.0, roll=lambda time: 2.0 * (time > 11)))
    trial.guard["stop_reason"][500:5000:450] = Fault.REMOTE_LOST  # ten of them
    log = digest_log(record_trial(tmp_path / "a.mcap", trial), Resolution())
    assert [incident.stop[:2] for incident in log.incidents[:2]] == [
        (11.0, Fault.TILT),
        (1.0, Fault.REMOTE_LOST),
    ]
    assert "Likely cause of the stop at 1.00 s: the remote was lost" in Page(page_of([log])).text


def test_users_text_stays_text_and_nothing_is_fetched(stopped, log):
    page = Page(trial_report([log, stopped]))
    assert f"Notes: {MARKUP}" in page.text
    assert "<i>field.mcap" in page.text
    assert page.tags.count("script") == 2
    assert "img" not in page.tags
    assert all(link.startswith("#") for link in page.links)


def test_labels_in_plots_stay_text():
    figure = Figure(MARKUP, [{"name": MARKUP, "x": [MARKUP], "y": [1]}], {})
    page = Page(render_page("a\udcff", "", [Section("", [figure])]))
    assert page.tags.count("script") == 2
    assert page.figures[0]["data"][0]["name"].startswith("&lt;/script&gt;&lt;img")


def test_side_by_side_names_the_winner_and_the_differences(log, stopped):
    page = Page(trial_report([log, stopped]))
    assert page.text.index("A wins, walk.mcap: it came through") < page.text.index(
        "A: Ended normally"
    )
    assert "B: Stopped at 8.00 s" in page.text
    assert "Some speeds are true and some estimated" in page.text
    assert re.search(r"config.safety.max_tilt\s+0.8\s+0.5", page.text)
    assert re.search(r"Source of speeds\s+truth\s+estimate", page.text)


def test_the_lower_speed_error_wins_by_a_stated_share(log, stream, tmp_path):
    trial = trial_of(stream)
    velocity = trial.truth["velocity"]
    velocity[:, 0] = 0.5 + 0.75 * (velocity[:, 0] - 0.5)
    better = record_trial(tmp_path / "b.mcap", trial)
    assert (
        "B wins, b.mcap: its forward speed error is 25% lower"
        in Page(trial_report([log, better])).text
    )
    assert "A tie" in Page(trial_report([log, log])).text


@pytest.mark.parametrize("topics", [[], ["/guard"], ["/lowstate"], ["/guard", "/truth"]])
def test_a_log_with_little_in_it_still_reports(tmp_path, topics):
    stream = messages(2.4, walks=[(0.2, 2)], stop=0.6)
    path = record(tmp_path / "a.mcap", (m for m in stream if m[0] in topics))
    path.write_bytes(path.read_bytes()[:-9000] if topics else path.read_bytes())
    assert "Not recorded" in Page(trial_report([path])).text


def test_a_cut_log_does_not_claim_a_normal_end(tmp_path, log):
    (tmp_path / "cut.mcap").write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    text = Page(trial_report([tmp_path / "cut.mcap"])).text
    assert "The log breaks off" in text
    assert "Ended normally" not in text


@pytest.mark.filterwarnings("error")
def test_garbage_from_the_robot_reports_whatever_the_reason(tmp_path):
    trial = trial_of(messages(2, stop=1.5, truth=False))
    for field in ("q", "dq", "tau_est"):
        trial.lowstate["motor_state"][field][700:751, :4] = np.nan, np.inf, 3e38, -3e38
    trial.lowstate["imu_state"]["quaternion"][720:730] = np.nan
    log = digest_log(record_trial(tmp_path / "a.mcap", trial), Resolution())
    assert "Stopped at 1.50 s" in Page(page_of([log])).text
    for reason in (*Fault, 62):
        cause = likely_cause(Stop(1.5, reason), log.full, log.header, 1.0)
        assert cause.title or cause.evidence


@given(st.integers(0, 99), st.integers(1, 2000), st.integers(4, 50))
def test_thinning_piece_by_piece_keeps_real_samples_and_every_peak(seed, length, most):
    random = np.random.default_rng(seed)
    time, values = np.arange(length) / 500, random.standard_cauchy((length, 2))
    values[random.random(length) < 0.1, 1] = np.nan
    extremes, stride = Extremes(most), Stride(most)
    for piece in np.split(np.arange(length), np.sort(random.integers(length, size=3))):
        extremes.add(Trace(time[piece], values[piece]))
        stride.add(Trace(time[piece], values[piece]))
    for column, times, kept in zip(values.T, *extremes.lines(), strict=True):
        assert len(times) <= 2 * most + 2
        assert (np.diff(times) >= 0).all()
        np.testing.assert_array_equal(kept, column[np.round(times * 500).astype(int)])
        near = np.abs(time[:, None] - times) <= extremes.spacing + 0.01
        known = np.isfinite(column)
        assert np.all((np.fmax.reduce(np.where(near, kept, -np.inf), axis=1) >= column)[known])
        assert np.all((np.fmin.reduce(np.where(near, kept, np.inf), axis=1) <= column)[known])
    times, kept = stride.trace()
    assert len(times) <= most
    np.testing.assert_array_equal(kept, values[np.round(times * 500).astype(int)])


def test_the_command_never_overwrites(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [report(log).output for _ in range(2)] == [
        "results/walk.html\n",
        "results/walk_2.html\n",
    ]
    assert report(log, "--at", 2.5).output == "results/walk_at_2.5.html\n"
    (tmp_path / "empty").mkdir()
    for arguments in (
        [log, "-o", log],
        [log] * 9,
        ["absent.mcap"],
        ["empty"],
        [log.parent, log],
        [log, "--at", 99],
        [log, "--at", "nan"],
        [log, log, "--at", 1],
    ):
        assert isinstance(report(*arguments).exception, InputError)
    assert len(list((tmp_path / "results").iterdir())) == 3


def test_a_folder_is_one_table_and_a_damaged_log_is_a_row(log, stopped, tmp_path):
    day = tmp_path / "day"
    (day / "later").mkdir(parents=True)
    shutil.copy(log, day / "walk.mcap")
    shutil.copy(stopped, day / "later/walk.mcap")
    (day / "=cut #1.mcap").write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    (day / "junk.mcap").write_text("no log")
    output = tmp_path / "out"
    assert report(day, "-o", output).output == f"{output}/index.html\n"
    with (output / "trials.csv").open(encoding="utf-8") as file:
        cut, junk, fall, walk = csv.DictReader(file)
    assert (cut["log"], cut["outcome"]) == ("'=cut #1.mcap", "unknown: log cut short")
    assert junk["outcome"].startswith("unreadable: junk.mcap is not a log")
    assert (fall["note"], fall["outcome"]) == (MARKUP, "stopped for tilt")
    assert (walk["note"], walk["outcome"]) == ("wet grass, ünïcode", "ended normally")
    assert [row["ending"] for row in (cut, junk, fall, walk)] == [
        "unknown",
        "",
        "stopped",
        "finished",
    ]
    assert float(walk["distance_walked"]) == pytest.approx(1.6, abs=0.01)
    page = Page((output / "index.html").read_text())
    assert MARKUP in page.text
    assert len(page.links) == 4
    assert all((output / unquote(link)).is_file() for link in page.links)


def test_a_folders_table_may_be_a_named_page(log, tmp_path):
    assert report(log.parent, "-o", tmp_path / "day.html").exit_code == 0
    links = Page((tmp_path / "day.html").read_text()).links
    assert links == ["day.csv", "day_reports/001_walk.html"]
    assert all((tmp_path / link).is_file() for link in links)


def test_too_many_logs_are_refused_before_any_is_read(tmp_path):
    for n in range(501):
        (tmp_path / f"{n}.mcap").touch()
    assert "more than 500 logs" in str(report(tmp_path, "-o", tmp_path / "out").exception)
    assert not (tmp_path / "out").exists()


def test_a_blocked_walk_is_never_green_and_never_wins(tmp_path):
    (tmp_path / "logs").mkdir()
    free = record_trial(tmp_path / "logs/free.mcap", trial := trial_of(messages()))
    trial.guard["faults"][1500:] |= 1 << Fault.BLOCKED
    trial.lowstate["motor_state"]["tau_est"] = 0  # so that the legs tell no more
    trial.guard["pose"][1500:] = 1.25, -0.5, 0.0
    blocked = record_trial(tmp_path / "logs/blocked.mcap", trial)
    page = trial_report([blocked])
    assert "Likely cause: an obstacle" in page and "Blocked at 3.00 s" in page
    assert "1.25 m ahead of the start and -0.50 m to the left" in page
    assert "Ended normally" not in page and "banner good" not in page
    assert "B wins, free.mcap: it came through" in trial_report([blocked, free])
    folder_report(tmp_path / "logs", tmp_path / "day")
    row, _ = csv.DictReader((tmp_path / "day/trials.csv").read_text().splitlines())
    assert (row["ending"], row["outcome"], row["blocked_x"]) == ("blocked", "blocked", "1.25")
    assert read_film(blocked).warnings == ["This run's ending: blocked."]


def test_a_run_that_failed_without_a_stop_did_not_end_normally(tmp_path):
    log = record(tmp_path / "a.mcap", messages(1.0, walks=[]), config={"script": {"steps": []}})
    assert "Failed, without a safety stop" in trial_report([log])


def test_a_command_in_a_verdict_is_set_as_code_and_still_escaped():
    page = render_page("", "", [Section("", [Banner("", "", [Prose("Run `a <b>`."), "`mine`"])])])
    assert "Run <code>a &lt;b&gt;</code>." in page and "<p>`mine`</p>" in page
