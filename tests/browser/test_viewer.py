import io
import re
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from select import select

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from surefoot.report.viewer.following import Following
from surefoot.report.viewer.window import Window
from surefoot.safety.faults import Fault
from surefoot.trials import channels
from surefoot.trials.reader import read_log
from tests.browser.chromium import PATIENCE, viewer
from tests.browser.relay import relay
from tests.networks import eventually
from tests.trials.pages import MARKUP
from tests.trials.runs import messages, record, record_trial, trial_of
from tests.viewer.runs import announced_run, own_runs

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE)


def listening_addresses(process, port):
    tables = (Path(f"/proc/{process.pid}/net/{name}") for name in ("tcp", "tcp6"))
    text = "".join(table.read_text() for table in tables if table.exists())
    return re.findall(rf" (\w+):{port:04X} \w+:0000 0A ", text)


def test_a_log_plays_pauses_and_steps_tick_by_tick(visit, tmp_path):
    log = record(tmp_path / "a.mcap", messages(4, stop=3.0), notes=MARKUP)
    with viewer(log) as (process, address):
        assert listening_addresses(process, int(address.rpartition(":")[2])) == ["0100007F"]
        page = visit(address, 800, 700)
        clock = page.locator("#time")

        def press(name):
            page.get_by_role("button", name=name, exact=True).dispatch_event("click")

        expect(clock).to_have_text("2.000")
        expect(page.locator("#status")).to_contain_text(MARKUP)
        assert page.locator("#status img").count() == 0
        press("+1")
        expect(clock).to_have_text("2.002")
        typed = page.locator("input[inputmode=decimal]")
        typed.fill("0.5")
        expect(clock).to_have_text("0.500")
        expect(page.locator("#mode")).to_have_text("Standing")
        press("Play")
        expect(clock).to_have_text("3.998")
        expect(page.locator("#status")).to_contain_text("Stopped: the trunk tilted")


def test_the_live_view_follows_a_run(visit, tmp_path):
    """The run may be stopped by this machine's load. The page must show it to its end anyway."""
    log = tmp_path / "a.mcap"
    options = ["--command", "0.3,0,0", "--duration", "3", "--controller", "policy", "--log", log]
    command = [sys.executable, "-m", "surefoot", "run", *options, "--note", MARKUP]
    with viewer() as (_, address):
        page = visit(address, 700, 400)
        expect(page.locator("#notice")).to_contain_text("Waiting for a run")
        page.evaluate("""() => {
          window.seen = new Set();
          const note = () => seen.add(document.getElementById("time")?.textContent);
          new MutationObserver(note).observe(document.body, { subtree: true, childList: true });
        }""")
        subprocess.run(command, stdin=subprocess.DEVNULL, timeout=PATIENCE / 1000)
        ticks = [f"{time:.3f}" for time in read_log(log, [channels.GUARD]).guard["time"]]
        expect(page.locator("#time")).to_have_text(ticks[-1])
        expect(page.locator("#notice")).to_contain_text("The run has ended")
        expect(page.locator("#status")).to_contain_text(MARKUP)
        seen = set(page.evaluate("() => [...seen].filter(Boolean)"))
        assert len(seen) > 1
        assert seen <= set(ticks)
        assert page.get_by_role("button", name=re.compile("Play|Step|stop")).count() == 0


def test_the_page_follows_dark_mode_and_connects_to_no_other_server(visit):
    """That server's scripts would run in our page, and could read the run."""
    with viewer() as (_, address), socket.create_server(("127.0.0.1", 0)) as other:
        page = visit(address, 300, 200, color_scheme="dark")
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "dark")
        page.emulate_media(color_scheme="light")
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "light")
        page.goto(f"{address}/?darkMode")  # as an earlier release left it in a bookmark
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "light")
        astray = f"{address}/?websocket=ws://127.0.0.1:{other.getsockname()[1]}"
        with page.expect_console_message(lambda message: "Connecting to" in message.text):
            page.goto(astray)
        assert not select([other], [], [], 2)[0]
        visit(astray, 300, 200, bypass_csp=True)  # as it would be without our policy
        assert select([other], [], [], PATIENCE / 1000)[0]


@pytest.fixture
def live_port(monkeypatch):
    """Of a viewer that shows a robot in mid-walk."""
    monkeypatch.setattr("surefoot.report.viewer.following._SILENCE", np.inf)
    done = threading.Event()
    with announced_run() as publish, closing(Window("127.0.0.1", 0)) as window:
        following = Following(window, own_runs)
        following.step()
        publish(messages(2))

        def serve():
            while not done.wait(0.05):
                following.step()

        (thread := threading.Thread(target=serve)).start()
        yield window.port
        done.set()
        thread.join()


def test_the_page_itself_says_within_two_seconds_that_the_link_has_stalled(visit, live_port):
    with relay(live_port) as (address, flowing):
        page = visit("about:blank", 700, 400)
        page.clock.install()
        page.goto(address)
        warning = page.locator("#stalled")
        all_well = page.get_by_text("No fault"), page.locator(".tabler-icon-cloud-check").first
        expect(page.locator("#mode")).to_have_text("Walking")
        for is_stalled in False, True, False:
            flowing.clear() if is_stalled else flowing.set()
            expect(warning).to_be_visible(visible=is_stalled)
            expect(page).to_have_title(re.compile("^Old data" if is_stalled else "^Live: toy"))
            for sign in all_well:
                expect(sign).to_be_visible(visible=not is_stalled)
        # By the page's own clock, which makes all that still arrives two seconds late.
        page.clock.fast_forward(2000)
        assert warning.is_visible()
        assert re.search(r"is \d+ s old", warning.inner_text())


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """The address of a log with a catch, a flickering warning, a lost estimate and a stop."""
    trial = trial_of(messages(8, walks=((0.5, 8.0),), stop=7.0))
    guard = trial.guard
    guard["faults"][500:750] |= 1 << Fault.CAUGHT
    guard["faults"][1000:1500:7] |= 1 << Fault.MOTOR_WARM
    guard["faults"][3600:] |= 1 << Fault.JOINT_SPEED
    guard["estimate_health"][2000:2100] = 0.0
    with viewer(record_trial(tmp_path_factory.mktemp("logs") / "wet & cold.mcap", trial)) as served:
        yield served[1]


def go_to(page, time):
    page.locator("#typed").fill(time)
    expect(page.locator("#time")).to_have_text(time)
    page.locator("#typed").blur()


def test_a_click_or_a_typed_time_wins_over_playback(visit, eventful):
    page = visit(eventful, 700, 500)
    clock, slider, typed = map(page.locator, ("#time", "#slider", "#typed"))
    play = page.get_by_role("button", name="Play")
    expect(page).to_have_title(re.compile("^wet & cold.mcap"))

    def start_playing():
        go_to(page, "0.000")
        play.click()
        expect(clock).not_to_have_text("0.000")

    start_playing()
    slider.click()  # in its middle
    expect(clock).to_have_text(re.compile(r"3\.9|4\.0"))
    expect(play).to_be_visible()
    expect(typed).to_have_value(clock.inner_text())
    assert float(slider.input_value()) == pytest.approx(4, abs=0.1)
    start_playing()
    typed.click()
    page.keyboard.type("2,5", delay=300)
    page.keyboard.press("Enter")
    expect(clock).to_have_text("2.500")
    expect(slider).to_have_value("2.5")


def test_each_catch_warning_and_stop_has_a_mark_and_a_jump(visit, eventful):
    page = visit(eventful, 700, 500)
    clock, status = page.locator("#time"), page.locator("#status")
    jumps = page.locator("#jumps button")
    texts = "1.00 s Caught", "2.00 s Warning: a motor is warm", "7.00 s Stopped: the trunk"
    expect(jumps).to_have_text(list(map(re.compile, texts)))
    jumps.first.click()
    expect(clock).to_have_text("1.000")
    expect(status).to_contain_text("Caught: the catcher took the legs")
    assert "Fault" not in status.inner_text()
    page.locator("#marks .warn").click()
    expect(clock).to_have_text("2.000")
    page.get_by_role("button", name="To the stop").click()
    expect(clock).to_have_text("7.000")
    expect(status).to_contain_text("Stopped")
    expect(page.locator(".stale")).to_have_count(0)
    go_to(page, "4.100")
    expect(page.locator(".stale")).to_have_count(2)  # the gyro still gives the turning


def test_every_control_is_large_enough_for_a_finger(visit, eventful):
    page = visit(eventful, 640, 900, has_touch=True, is_mobile=True)
    page.locator("#jumps button").first.tap()
    expect(page.locator("#time")).to_have_text("1.000")
    controls = page.locator("#timeline :is(input, button), .mantine-Button-root").all()
    controls += [page.get_by_label(name).first for name in ("Speed", "Follow the robot")]
    sizes = [box for each in controls if (box := each.bounding_box())]
    assert len(sizes) >= 13
    assert min(min(box["width"], box["height"]) for box in sizes) >= 44


def scene_of(page):
    """The pixels left of the panel, without viser's notice about WebGL."""
    clip = {"x": 0, "y": 0, "width": 400, "height": 400}
    picture = page.screenshot(clip=clip, style=".mantine-Notification-root { display: none }")
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), int)


def drawn(page, condition):
    eventually(lambda: condition(scene_of(page)), PATIENCE / 1000)


def has_robot(scene):
    """By its black feet."""
    return (scene[150:300, 100:300].max(axis=2) < 25).any()


def walk_of(path, places, ticks, **header):
    """A log whose trunk goes evenly through `places` in ten minutes."""
    trial = trial_of(messages(ticks / 500, roll=lambda _: 0.0))
    tables = trial.tables
    for topic in tables:
        tables[topic]["time"] *= 600 * 500 / ticks
    along = np.linspace(0, 600, len(places))
    for axis, values in enumerate(np.transpose(places)):
        trial.truth["position"][:, axis] = np.interp(trial.truth["time"], along, values)
    return record_trial(path, trial, **header)


def test_follow_acts_while_paused_and_the_path_keeps_its_start(visit, tmp_path):
    """It leaves to the left of the picture, and comes back from the right after 200 m."""
    corners = [(0, 1, 0.3), (-30, 1, 0.3), (-30, 40, 0.3), (30, 40, 0.3), (30, 0, 0.3), (0, 0, 0.3)]
    with viewer(walk_of(tmp_path / "a.mcap", corners, 25_000)) as (_, address):
        page = visit(address, 800, 400)
        drawn(page, has_robot)
        page.get_by_label("Follow the robot").uncheck()
        # A typed time takes another socket, and could overtake that. A step does not.
        page.get_by_role("button", name="+1", exact=True).dispatch_event("click")
        expect(page.locator("#time")).to_have_text("0.024")
        page.locator("#typed").fill("300")
        drawn(page, lambda scene: not has_robot(scene))
        page.get_by_label("Follow the robot").check()
        drawn(page, has_robot)
        page.locator("#typed").fill("600")

        def has_start(scene):
            red, green, blue = scene[120:180, :100].T
            return has_robot(scene) and ((red > 200) & (blue < 90) & (green > 110)).any()

        drawn(page, has_start)


def test_the_treads_of_steps_that_lead_down_look_different(visit, tmp_path):
    """Their risers face away from the camera."""
    steps = "".join(
        f'<geom type="box" size="2 3 {top / 2}" pos="{edge - 2} 0 {top / 2}"/>'
        for edge, top in ((0.0, 0.16), (0.25, 0.08))
    )
    (scene := tmp_path / "steps.xml").write_text(f"<mujoco><worldbody>{steps}</worldbody></mujoco>")
    config = {"sim": {"scene": str(scene)}}
    with viewer(walk_of(tmp_path / "a.mcap", [(0, 0, 0.46)] * 2, 50, config=config)) as (
        _,
        address,
    ):
        page = visit(address, 800, 400)

        def has_three_levels(scene):
            counts = np.unique(scene[340] // 12, axis=0, return_counts=True)[1]
            return has_robot(scene) and np.count_nonzero(counts > 20) >= 3

        drawn(page, has_three_levels)
