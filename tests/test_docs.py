"""The manual against the code."""

import re
from pathlib import Path

import yaml

from surefoot.safety.faults import Fault
from surefoot.sim2real.run_config import RunConfig

ROOT = Path(__file__).parents[1]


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
