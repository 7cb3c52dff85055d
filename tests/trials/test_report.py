import base64
import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.errors import InputError
from surefoot.trials.pages.blocks import Figure, Section
from surefoot.trials.pages.render import render_page
from surefoot.trials.report.digest import digest_log
from surefoot.trials.report.page import trial_report
from surefoot.trials.report.traces import Trace
from tests.trials.runs import messages, record, trial_of

MARKUP = '</script><img src=x onerror="alert(1)"> {{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)
        found = re.search(r"^const FIGURES = (\[.*?\]);$", html, re.MULTILINE | re.DOTALL)
        self.figures = json.loads(found[1]) if found else []

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.tags and self.tags[-1] not in ("script", "style"):
            self.text += data + " "

    def lines(self, title, name):
        """(x, y) of a named line, in each plot of that title."""
        return [
            [np.frombuffer(base64.b64decode(line[axis]["bdata"]), "<f4") for axis in "xy"]
            for figure in self.figures
            for line in figure["data"]
            if figure["title"] == title and line["name"] == name
        ]


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A field run with a one-sample spike in roll at 1.5 s, stopped at 8 s."""
    roll = lambda time: 0.5 if time == 1.5 else 0.1  # noqa: E731
    stream = messages(10, walks=[(1, 9)], stop=8.0, truth=False, roll=roll)
    path = tmp_path_factory.mktemp("stopped") / "<i>field.mcap"
    words = {"notes": MARKUP, "policy_name": MARKUP, "overrides": [MARKUP]}
    return record(path, stream, config={MARKUP: MARKUP, "safety": {"max_tilt": 0.5}}, **words)


def test_opens_with_why_it_stopped_and_keeps_peaks(stopped):
    page = Page(trial_report([stopped]))
    assert "Stopped at 8.00 s: the trunk tilted past its limit" in page.text[:1000]
    assert "Speeds are estimated" in page.text
    (close_time, _), (time, roll) = page.lines("Roll and pitch, from the IMU", "roll")
    assert (close_time[0], close_time[-1]) == pytest.approx((3, 9), abs=0.01)
    assert len(time) < 5000
    assert (time[roll.argmax()], roll.max()) == pytest.approx((1.5, np.degrees(0.5)), abs=0.01)


def test_users_text_stays_text_and_nothing_is_fetched(stopped, log):
    page = Page(trial_report([log, stopped]))
    assert f"Notes: {MARKUP}" in page.text
    assert "<i>field.mcap" in page.text
    assert page.tags.count("script") == 2
    assert not {"img", "i"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)


def test_labels_in_plots_stay_text():
    figure = Figure(MARKUP, [{"name": MARKUP, "x": [MARKUP], "y": [1]}], {})
    page = Page(render_page("a\udcff", "", [Section("", [figure])]))
    assert page.tags.count("script") == 2
    assert page.figures[0]["data"][0]["name"].startswith("&lt;/script&gt;&lt;img")


def test_side_by_side_shows_differences_on_one_scale(log, stopped):
    page = Page(trial_report([log, stopped]))
    assert "A: Ended normally" in page.text
    assert "B: Stopped at 8.00 s" in page.text
    assert re.search(r"config.safety.max_tilt\s+0.8\s+0.5", page.text)
    assert re.search(r"Source of speeds\s+truth\s+estimate", page.text)
    scales = [f["layout"]["yaxis"] for f in page.figures if f["title"].endswith("from the IMU")]
    assert scales[-1] == scales[-2]


def test_the_close_up_spans_pieces(stopped, monkeypatch):
    monkeypatch.setattr("surefoot.trials.reader._PIECE_SIZE", 7 << 20)  # about 6 s
    digest = digest_log(stopped, 100)
    assert digest.close_up["torque"].time == pytest.approx(np.arange(1500, 4501) / 500)
    assert np.isfinite(digest.close_up["age"].values).all()
    assert digest.joint_rms["joint_error"] == pytest.approx(np.full(12, 0.05), abs=1e-6)


@pytest.mark.parametrize("topics", [[], ["/guard"], ["/lowstate"], ["/guard", "/truth"]])
def test_a_log_with_little_in_it_still_reports(tmp_path, stream, topics):
    path = record(tmp_path / "a.mcap", (m for m in stream[:4000] if m[0] in topics))
    path.write_bytes(path.read_bytes()[:-9000] if topics else path.read_bytes())
    assert "Not recorded" in Page(trial_report([path])).text


def test_a_cut_log_does_not_claim_a_normal_end(tmp_path, log):
    (tmp_path / "cut.mcap").write_bytes(log.read_bytes()[: log.stat().st_size // 2])
    text = Page(trial_report([tmp_path / "cut.mcap"])).text
    assert "The log breaks off" in text
    assert "Ended normally" not in text


@pytest.mark.filterwarnings("error")
def test_garbage_from_the_robot_still_reports(tmp_path):
    trial = trial_of(messages(4, stop=3.5, truth=False))
    for field in ("q", "dq", "tau_est"):
        trial.lowstate["motor_state"][field][1700:1751, :4] = np.nan, np.inf, 3e38, -3e38
    stream = [
        (topic, *row)
        for topic, table in trial.tables.items()
        for row in zip(
            table["sequence"].tolist(), table["time"], trial.messages(topic), strict=True
        )
    ]
    assert "Stopped at 3.50 s" in Page(trial_report([record(tmp_path / "a.mcap", stream)])).text


@given(st.integers(0, 99), st.integers(1, 2000), st.integers(2, 50))
def test_thinning_piece_by_piece_keeps_every_peak(seed, length, buckets):
    random = np.random.default_rng(seed)
    time, values = np.cumsum(random.random(length)), random.standard_cauchy((length, 2))
    thin = None
    for piece in np.array_split(np.arange(length), 5):
        thin = Trace(time[piece], values[piece]).after(thin).thinned(buckets)
    assert len(thin.time) <= 2 * buckets + 2
    reach = 4 * (time[-1] - time[0]) / buckets
    near = np.abs(time[:, None] - thin.time) <= reach
    for column, kept in zip(values.T, thin.values.T, strict=True):
        assert np.all(np.where(near, kept, -np.inf).max(axis=1) >= column)
        assert np.all(np.where(near, kept, np.inf).min(axis=1) <= column)


def test_the_command_never_overwrites(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = lambda *arguments: CliRunner().invoke(app, ["report", *map(str, arguments)])  # noqa: E731
    assert [run(log).output for _ in range(2)] == ["results/walk.html\n", "results/walk_2.html\n"]
    for arguments in ([log, "-o", log], [log] * 9, ["absent.mcap"]):
        assert isinstance(run(*arguments).exception, InputError)
    assert len(list((tmp_path / "results").iterdir())) == 2
