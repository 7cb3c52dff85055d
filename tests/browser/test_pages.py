import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from surefoot.evaluation.comparison.measures import GROUNDS
from surefoot.evaluation.comparison.page import save
from surefoot.evaluation.experiments.plan import make_plan
from surefoot.evaluation.experiments.reports.writing import make_report, write_report
from surefoot.go2.kinematics import foot_positions
from surefoot.trials.reader import read_log
from tests.browser.chromium import PATIENCE
from tests.browser.reading import axis, chart, plotted, ready, saved, surefoot, zoom
from tests.evaluation.experiments.test_reports import results_of
from tests.trials.pages import MARKUP
from tests.trials.runs import messages, record, record_trial, trial_of

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE)
STOP = 27.0  # s, late enough that the log's start is thinned

# What sticks out of the page, its card or its plot's frame.
CUT = """() => {
  const right = (element) => element.getBoundingClientRect().right;
  const parts = [...document.querySelectorAll("table, svg.main-svg, .legend button, .banner p")];
  const cut = parts.filter((part) => right(part) > right(part.closest(".card, .banner")) + 1);
  const cards = [...document.querySelectorAll(".card, .banner, .tiles div")];
  cut.push(...cards.filter((card) => right(card) > right(document.body) + 1));
  cut.push(...cards.filter((card) => card.scrollWidth > card.clientWidth + 1));
  return cut.map((part) => part.outerHTML.slice(0, 80));
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def fall(folder):
    """Noisy joints, and a roll of 5 degrees until the robot goes over."""
    roll = lambda time: 3.0 if time > STOP else 0.09 * np.sin(9 * time)  # noqa: E731
    trial = trial_of(messages(28, walks=[(1, 28)], stop=STOP, truth=False, roll=roll))
    random, motors = np.random.default_rng(0), trial.lowstate["motor_state"]
    motors["tau_est"] = random.normal(0, 5, motors.shape)
    motors["q"] += random.normal(0, 0.05, motors.shape).astype("f4")
    (folder / "day").mkdir()
    words = {"notes": MARKUP + "w" * 200, "policy_name": MARKUP}
    return record_trial(folder / "day/a fall's <b>.mcap", trial, **words)


@pytest.fixture(scope="module")
def pages(folder, fall):
    walk = record(folder / "day/walk.mcap", messages(), config={MARKUP: MARKUP})
    (folder / "day/junk.mcap").write_text("no log")
    names = {name: f"{{controller: {name}}}" for name in ("policy", "mpc", "integral", "adaptive")}
    (folder / "e.yaml").write_text(
        f"title: '{MARKUP}'\ncommand: [0.5, 0, 0]\nseeds: 3\nbaselines: [policy, mpc]\n"
        f"conditions: {{'{MARKUP[:40]}': {{}}, heavy: {{sim: {{payload: 4}}}}}}\n"
        f"variants: {{{', '.join(f'{k}: {v}' for k, v in names.items())}}}"
    )
    scores = lambda walk: {"vx_rmse": 1 / len(walk.cell.variant) + walk.seed / 99}  # noqa: E731
    results = results_of(make_plan(folder / "e.yaml"), scores)
    surefoot("report", fall, "-o", folder / "trial.html")
    surefoot("report", fall, walk, "-o", folder / "comparison.html")
    surefoot("report", folder / "day", "-o", folder / "table")
    margins = dict.fromkeys(("delay", "payload", "friction", "strength"), 0.05)
    figures = (
        "falls_per_hour",
        "falls_per_hour_upper",
        "hours",
        "speed_error",
        "turn_error",
        "power",
    )
    row = dict.fromkeys(figures, 123.4) | {"path": MARKUP, "falls": 9, "margins": margins}
    row |= {"grounds": dict.fromkeys(GROUNDS, 123.4), "slowest": {"forward": None}}
    ranking = [row | {"policy": name, "standing": "tied"} for name in (MARKUP, "model_1500.pt")]
    ranked = {"ranking": ranking, "tied": [MARKUP, "model_1500.pt"], "winner": None, "payload": 0}
    ranked |= {"decided_by": "falls", "unread": {MARKUP: MARKUP}, "speeds": {"vx": (0, 0.5)}}
    return {
        "ranking": Path(save(ranked, folder / "ranking")["report"]),
        "trial": folder / "trial.html",
        "comparison": folder / "comparison.html",
        "table": folder / "table/index.html",
        "experiment": write_report(results, make_report(results, 1), folder) / "index.html",
    }


def test_plotted_values_are_the_logs_and_any_two_seconds_are_one_step_away(visit, pages, fall):
    state = read_log(fall).lowstate
    calf = state["motor_state"]["tau_est"][:, 2]

    def rows_plotted(page):
        time, torque = plotted(chart(page, "Calf torque"), "FR")
        rows = np.round(time * 500).astype(int)
        assert time == pytest.approx(state["time"][rows], abs=1e-6)
        np.testing.assert_array_equal(torque, calf[rows])
        return set(rows)

    page = ready(visit(pages["trial"]))
    page.click("#whole")
    assert {calf.argmin(), calf.argmax()} <= rows_plotted(page)
    zoom(page, 20, 22)
    assert set(range(10_000, 11_001)) <= rows_plotted(page)
    expect(page.locator("#detail")).to_have_text("Every sample is here.")
    zoom(page, 2, 4)
    assert len(rows_plotted(page)) < 500
    _, *arguments = shlex.split(page.text_content("#detail code"))
    closer = pages["trial"].with_name("closer.html")
    surefoot(*arguments, "-o", closer)
    assert set(range(1000, 2001)) <= rows_plotted(ready(visit(closer)))


def test_one_axis_and_one_cursor_serve_every_chart_and_zooming_rescales(visit, pages, fall):
    trial, page = read_log(fall), ready(visit(pages["trial"]))
    page.click("#whole")
    roll = chart(page, "Roll and pitch")
    box = roll.locator(".surface").bounding_box()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 50)
    page.mouse.up()
    span = axis(roll, "x")
    assert 15 < span[0] < span[1] < 20
    assert axis(roll, "y") == pytest.approx([-5.8, 5.8], abs=0.1)
    assert axis(chart(page, "Battery charge"), "x") == span

    zoom(page, 20, 22)
    page.locator("#scrub").fill("20.3")
    motors = trial.lowstate["motor_state"][10_150, :12]
    torques = chart(page, "Calf torque").locator("output").all_text_contents()
    assert list(map(float, torques)) == pytest.approx(motors["tau_est"][2::3], rel=1e-3, abs=1e-4)
    feet = chart(page, "Footfalls").locator("output").all_text_contents()
    assert feet == [["up", "down"][int(each)] for each in trial.guard["contacts"][10_150]]
    expect(page.locator(".poses figcaption")).to_contain_text("At 20.300 s")
    drawn = page.evaluate(
        "() => count(4).map(leg => legPoints(leg, frameAt(recordings[0], 'pose.q', 12, cursor)"
        ".values.slice(3 * leg)).at(-1))"
    )
    assert drawn == pytest.approx(foot_positions(motors["q"]), abs=1e-6)


@pytest.mark.parametrize("name", ["trial", "comparison", "table", "experiment", "ranking"])
def test_nothing_is_cut_on_a_tablet_or_on_paper_and_text_stays_text(visit, pages, name, tmp_path):
    page = ready(visit(pages[name], 768, 30_000))  # so tall that every plot is drawn
    page.wait_for_function("() => !stale.size")
    assert page.evaluate(CUT) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 768
    assert MARKUP in page.inner_text("body")
    assert (page.locator("img").count(), page.title() == "1") == (0, False)

    page.set_viewport_size({"width": 1500, "height": 800})
    page.evaluate(f"addEventListener('beforeprint', () => window.cut = ({CUT})())")
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    assert page.evaluate("window.cut") == []
    subprocess.run(["pdftotext", "-bbox", tmp_path / "a.pdf"], check=True)
    words = list(ElementTree.parse(tmp_path / "a.html").iterfind(".//{*}word"))
    assert max(float(word.get("xMax")) for word in words) < 595 - 30  # pt, less the margin
    if name == "trial":  # the stop is on every chart
        assert sum(word.text == "27" for word in words) >= page.locator(".chart").count()


@pytest.mark.parametrize(("name", "title"), [("trial", "Roll and"), ("experiment", "Roll, rad")])
def test_a_swipe_scrolls_and_a_figure_saves_with_its_title(visit, pages, name, title):
    page = ready(visit(pages[name], 768, 1000, has_touch=True, color_scheme="dark"))
    card = chart(page, title)
    paper = card.locator(".plot").evaluate("plot => plot._fullLayout.paper_bgcolor")
    assert paper.lower() in ("#1a212b", "rgb(26, 33, 43)")
    expect(card).to_have_css("background-color", "rgb(26, 33, 43)")

    box, before = card.locator(".plot").bounding_box(), page.evaluate("scrollY")
    touch = page.context.new_cdp_session(page)
    for kind, down in [("touchStart", 0), *(("touchMove", 20 * n) for n in range(1, 9))]:
        finger = {"x": box["x"] + 300, "y": box["y"] + 70 + down}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("before => scrollY < before - 80", arg=before)

    with page.expect_download() as download:
        card.locator(".save").dispatch_event("click")
    assert download.value.suggested_filename.endswith(".svg")
    assert title in "".join(ElementTree.parse(download.value.path()).getroot().itertext())


def test_an_experiments_figures_zoom_together(visit, pages):
    page = visit(pages["experiment"])
    first = chart(page, "Forward speed error, m/s")
    box = first.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 10, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=4)
    page.mouse.up()
    page.wait_for_function("() => zooms.size")
    span = axis(first, "x")
    assert span[1] < 1
    assert axis(chart(page, "Pitch"), "x") == span


def test_the_table_sorts_and_leads_to_each_report(visit, pages, tmp_path):
    moved = shutil.copytree(pages["table"].parent, tmp_path / "moved")
    page = visit(moved / "index.html")
    for order in (["walk.mcap", "a fall's <b>.mcap"], ["a fall's <b>.mcap", "walk.mcap"]):
        page.get_by_role("button", name="Distance").click()
        assert page.locator("td:first-child").all_text_contents() == [*order, "junk.mcap"]
    page.get_by_role("link", name="a fall").click()
    page.wait_for_selector("html.ready")
    assert plotted(chart(page, "Roll and pitch"), "roll")[1].max() > 170


def test_each_table_of_an_experiment_saves_as_shown_and_bars_say_what_they_are(visit, pages):
    page, names = visit(pages["experiment"]), set()
    tables = page.locator(".grid").all()
    for card in tables:
        name, rows = saved(card)
        names.add(name)
        shown = [row.locator("th, td").all_text_contents() for row in card.locator("tr").all()]
        assert [[cell.removeprefix("'") for cell in row] for row in rows] == [
            [cell.strip("\N{EN DASH}") if len(cell) == 1 else cell for cell in row] for row in shown
        ]
        assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row)
    assert len(names) == len(tables) > 6
    for figure in page.locator("figure").all():
        expect(figure).to_contain_text("a mean over the seeds")
    with page.expect_download() as download:
        figure.locator(".save").click()
    picture = ElementTree.parse(download.value.path()).getroot()
    assert "one standard deviation" in "".join(picture.itertext())


@pytest.mark.parametrize("name", ["trial", "comparison", "ranking"])
def test_a_click_copies_a_command(visit, pages, name):
    page = ready(visit(pages[name], permissions=["clipboard-read"]))
    if name == "trial":
        page.click("#whole")
    assert "`" not in page.inner_text("main")
    commands = page.locator("code").all()
    assert commands
    for code in commands:
        code.click()
        expect(code).to_contain_class("copied")
        assert page.evaluate("navigator.clipboard.readText()") == code.text_content()
        assert code.text_content().startswith("surefoot ")


@pytest.mark.parametrize("size", [(768, 1024), (1024, 768)])
@pytest.mark.parametrize("name", ["trial", "comparison"])
def test_on_a_tablet_the_panel_hides_no_heading_that_is_jumped_to(visit, pages, name, size):
    in_sight = """heading => {
      const { left, top, bottom } = heading.getBoundingClientRect();
      return [top + 2, bottom - 2].every(y => document.elementFromPoint(left + 5, y) === heading);
    }"""
    page = ready(visit(pages[name].as_uri() + "#s5", *size, has_touch=True))
    assert page.locator("#s5 h2").evaluate(in_sight)
    page.click("#whole")  # the panel grows by a command
    for link in page.locator("nav a").all():
        link.click()
        assert page.locator(f"{link.get_attribute('href')} h2").evaluate(in_sight)
