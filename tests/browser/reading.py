"""Making a report, and reading it in the browser."""

import csv

import numpy as np
from typer.testing import CliRunner

from surefoot.cli.main import app


def surefoot(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output.strip()


def ready(page):
    if page.locator("aside").count():
        page.wait_for_selector("html.ready")
    return page


def chart(page, title):
    card = page.locator("figure", has=page.locator("h3", has_text=title)).first
    card.evaluate("card => card.scrollIntoView({block: 'center'})")
    card.locator(".main-svg").first.wait_for()
    page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
    return card


def plotted(card, name):
    find = "(plot, name) => plot.data.filter(d => d.name === name).map(d => [d.x, d.y])[0]"
    return np.array(card.locator(".plot").evaluate(find, name), float)


def axis(card, name):
    return card.locator(".plot").evaluate(f"plot => plot._fullLayout.{name}axis.range")


def zoom(page, start, end):
    page.click("#whole")
    for field, value in (("#from", start), ("#to", end)):
        page.fill(field, str(value))
        page.press(field, "Enter")


def saved(card):
    """The name and the rows of the file that a table's button saves."""
    with card.page.expect_download() as download:
        card.get_by_role("button", name="Save CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return download.value.suggested_filename, list(csv.reader(file))
