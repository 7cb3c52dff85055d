"""Debian's Chromium, which can reach loopback and nothing else."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.chromium import PATIENCE, launch


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromium"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a file or an address. The test fails if a page throws, or asks for anything outside."""
    contexts, problems = [], []

    def note(request):
        if not request.url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")):
            problems.append(request.url)

    def visit(target, width=1300, height=800, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", note)
        page.goto(target if isinstance(target, str) else target.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not problems
