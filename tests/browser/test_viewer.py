import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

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
