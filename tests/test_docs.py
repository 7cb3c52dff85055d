"""The manual against the code."""

import re
from pathlib import Path

import pytest
import yaml

from surefoot.safety.faults import Fault
from surefoot.sim2real.run_config import RunConfig

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def flattened(section, prefix=""):
    for key, value in section.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_the_reference_lists_every_config_key_with_its_default():
    documented, prefix = {}, ""
    for line in (ROOT / "docs/configuration.md").read_text().splitlines():
        if line.startswith("## "):
            prefix = f"{line[3:]}."
        elif line.startswith("| `"):
            keys, defaults = (re.findall("`(.*?)`", cell) for cell in line.split("|")[1:3])
            for key, default in zip(keys, defaults, strict=True):
                documented[prefix + key] = yaml.safe_load(default)
    assert documented == dict(flattened(RunConfig().model_dump(mode="json")))


def test_every_fault_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [fault for fault in list(Fault)[1:] if f"`{fault.label}`" not in manual] == []


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
