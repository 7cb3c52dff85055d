"""What a report says and shows is what happened."""

import io

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.report.digest import Resolution, digest_log
from surefoot.report.page import page_of
from surefoot.safety.faults import Fault, mask_of
from tests.browser.chromium import PATIENCE
from tests.browser.reading import chart, ready, saved, surefoot, zoom
from tests.trials.runs import messages, record, record_trial, trial_of

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE)
NOTE = "濡れた草, `ünï`"


def simulated(folder, name, config, *arguments):
    (folder / f"{name}.yaml").write_text(config)
    log = folder / f"{name}.mcap"
    arguments = "--lockstep", "--config", folder / f"{name}.yaml", "--log", log, *arguments
    CliRunner().invoke(app, ["run", *map(str, arguments)], catch_exceptions=False)
    return log


def report(visit, *logs):
    page = logs[0].with_name("_".join(log.stem for log in logs) + ".html")
    surefoot("report", *logs, "-o", page)
    return ready(visit(page))


def shoves(*times):
    pushes = [
        {"time": at, "force": [0, 400 * (-1) ** n, 0], "duration": 0.1}
        for n, at in enumerate(times)
    ]
    return f"sim: {{pushes: {pushes}}}"


def test_a_robot_stuck_at_a_step_is_explained_and_does_not_win(visit, tmp_path):
    """The walk ends before the guard has seen enough."""
    (tmp_path / "step.xml").write_text(
        '<mujoco><worldbody><geom type="plane" size="0 0 1"/>'
        '<geom type="box" size="1 3 0.11" pos="1.8 0 0.11"/></worldbody></mujoco>'
    )
    walk = "--command", "0.2,0,0", "--duration", 7.5
    stuck = simulated(tmp_path, "stuck", "{}", *walk, "--scene", tmp_path / "step.xml")
    page = report(visit, stuck)
    verdict, why = page.locator(".banner").all()
    expect(verdict).to_have_class("banner warn")
    expect(verdict).to_contain_text("Stuck when the walk ended")
    expect(why.locator("h3")).to_contain_text("the FR and FL feet against a step or a wall")
    expect(why).to_contain_text("s to 10.6 s it was told to walk, and got nowhere")
    assert "observations" not in page.inner_text("#s1")
    stopped = simulated(tmp_path, "stopped", "{}", *walk, "--fault", "remote-estop@5")
    expect(report(visit, stuck, stopped).locator(".banner h3").first).to_contain_text("No winner")


def test_repeated_catches_have_their_cause_and_their_lengths(visit, tmp_path):
    walk = "--command", "0.4,0,0", "--duration", 14
    log = simulated(tmp_path, "shoved", shoves(4.5, 7.2, 9.9, 12.6, 15.3), *walk)
    page = report(visit, log)
    expect(page.locator(".banner h3").first).to_have_text("Likely cause: repeated shoves")
    assert "no shove" not in page.inner_text("#s1")
    _, (columns, *rows) = saved(page.locator(".grid", has_text="Catches").first)
    lasted = [float(row[columns.index("Lasted")].split()[0]) for row in rows]
    assert lasted == pytest.approx(
        np.diff(digest_log(log, Resolution()).catches).ravel(), abs=0.006
    )


def test_readings_are_headed_by_their_moment(visit, tmp_path):
    trial = trial_of(messages())
    calm = record_trial(tmp_path / "calm.mcap", trial)
    trial.guard["faults"][1000:1600] = mask_of(Fault.CAUGHT)
    caught = record_trial(tmp_path / "caught.mcap", trial)
    cut = tmp_path / "cut.mcap"
    cut.write_bytes(calm.read_bytes()[: calm.stat().st_size // 2])
    headings = report(visit, calm, caught, cut).locator(".grid h3", has_text="s of the log")
    assert [text.split(",")[0] for text in headings.all_text_contents()] == [
        "A: At the end of the walk",
        "B: 0.3 s into the first catch",
        "C: At the end of the log",
    ]


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    stream = messages(
        28, walks=[(0.1, 28)], truth=False, roll=lambda time: 0.05 * np.sin(13 * time)
    )
    return record(tmp_path_factory.mktemp("steady") / "steady.mcap", stream)


# With 150 blocks, the log is thinned as much as one of five minutes. With 300 it is a line.
@pytest.mark.parametrize("blocks", [150, 300])
def test_a_steady_signal_looks_the_same_where_it_is_thinned(visit, steady, blocks, tmp_path):
    log = digest_log(steady, Resolution(14.0, blocks))
    (tmp_path / "a.html").write_text(page_of([log]), "utf-8")
    page = ready(visit(tmp_path / "a.html"))
    zoom(page, 2, 26)  # all samples are kept in the second half
    picture = imread(io.BytesIO(chart(page, "Roll and pitch").locator(".plot").screenshot()))
    ink = 1 - picture[8:-24, 60:-24, 0]
    thinned, whole = (half.mean(axis=1) for half in np.array_split(ink, 2, axis=1))
    assert whole.mean() > 0.1
    assert thinned.mean() == pytest.approx(whole.mean(), rel=0.04)
    assert thinned == pytest.approx(whole, abs=0.15)


def test_a_comparison_says_how_its_clocks_relate(visit, tmp_path):
    early = record(tmp_path / "early.mcap", messages(walks=[(1, 5)], stop=4.0))
    late = record(tmp_path / "late.mcap", messages(walks=[(2.5, 5)], stop=4.0))
    page = report(visit, early, late)
    expect(page.locator("#s1")).to_contain_text("so 4.00 s here is 3.00 s there")
    expect(page.locator("#s1")).to_contain_text("so 4.00 s here is 1.50 s there")
    marks = chart(page, "Forward speed, 0.5 s").locator(".plot")
    assert marks.evaluate("plot => plot.layout.shapes.map(shape => shape.x0)") == [3.0, 1.5]
    _, rows = saved(page.locator(".grid", has_text="B: Timeline"))
    assert rows[0] == ["On the charts", "In the log", "Event"]
    assert [[float(at.split()[0]) for at in row[:2]] for row in rows if "Stop," in row[2]] == [
        [1.5, 4]
    ]
    page.locator("#scrub").fill("1.2")
    expect(page.locator(".poses figcaption")).to_contain_text(["A: At 1.200 s", "B: At 1.200 s"])


def test_the_days_table_is_green_only_where_all_went_well_and_sorts_by_severity(visit, tmp_path):
    (day := tmp_path / "day").mkdir()
    faults = {
        "a_normal": Fault.NONE,
        "b_warm": Fault.MOTOR_WARM,
        "c_battery": Fault.BATTERY_LOW,
        "d_supervisor": Fault.SUPERVISOR_LATE,
        "e_caught": Fault.CAUGHT,
        "f_blocked": Fault.BLOCKED,
    }
    for name, fault in faults.items():
        trial = trial_of(messages(2, walks=[(0.2, 1.8)]))
        trial.guard["faults"][500:] = fault and mask_of(fault)
        record_trial(day / f"{name}.mcap", trial, notes=NOTE)
    record(day / "g_stopped.mcap", messages(2, stop=1.5))
    record(day / "h_fell.mcap", messages(2, stop=1.5, roll=lambda time: 2.0 * (time > 1.5)))
    page = visit(tmp_path / surefoot("report", day, "-o", tmp_path / "out"))
    assert page.locator("tr:has(td.good) a").all_text_contents() == ["a_normal.mcap"]
    page.get_by_role("button", name="Ending").click()
    _, (columns, *rows) = saved(page.locator(".grid"))
    assert "".join(row[0][0] for row in rows) == "hgfbcdea"
    assert rows[-1][columns.index("Note")] == NOTE
    table = (tmp_path / "out/trials.csv").read_bytes()
    assert table.startswith(b"\xef\xbb\xbf") and NOTE.encode() in table
