import re
import socket
import subprocess
import sys
from pathlib import Path
from select import select

import pytest
from playwright.sync_api import expect

from surefoot.trials import channels
from surefoot.trials.reader import read_log
from tests.browser.chromium import PATIENCE, viewer
from tests.trials.pages import MARKUP
from tests.trials.runs import messages, record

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
        astray = f"{address}/?websocket=ws://127.0.0.1:{other.getsockname()[1]}"
        with page.expect_console_message(lambda message: "Connecting to" in message.text):
            page.goto(astray)
        assert not select([other], [], [], 2)[0]
        visit(astray, 300, 200, bypass_csp=True)  # as it would be without our policy
        assert select([other], [], [], PATIENCE / 1000)[0]
