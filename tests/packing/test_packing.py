"""What needs no download. tests/onboard builds the real bundle, and runs it."""

import platform
import subprocess
import tomllib
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from surefoot.cli.pack import LEFT_OUT
from surefoot.errors import SurefootError
from surefoot.packing.bundle import seal
from surefoot.packing.runtime import WHEELS
from surefoot.packing.tools import PROCESSOR, PYTHON, run
from tests.networks import ROOT, SUREFOOT

# Cyclone DDS is built, and nothing on the robot imports the others.
NO_WHEEL = "cyclonedds", "opencv-python", "pyopengl"


def pins(path):
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    return {canonicalize_name(each.name): each.specifier for each in map(Requirement, lines)}


def needed(requirements, extras=()):
    """Their names, and those of all that they need in turn."""
    robot = {"python_version": PYTHON, "platform_machine": PROCESSOR}
    for each in map(Requirement, requirements):
        environments = (robot | {"extra": extra} for extra in ("", *extras))
        applies = not each.marker or any(map(each.marker.evaluate, environments))
        if applies and not (name := canonicalize_name(each.name)).startswith(LEFT_OUT + NO_WHEEL):
            yield name
            yield from needed(requires(name) or (), each.extras)


def test_the_bundle_has_each_dependency_of_a_run_in_the_version_that_is_tested():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    packed, tested = pins(WHEELS), pins(ROOT / "constraints.txt")
    assert set(packed) == set(needed(declared))
    (acados,) = (each for each in map(Requirement, declared) if PYTHON in str(each.marker))
    assert packed.items() <= (tested | {acados.name: acados.specifier}).items()


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda data: data[:-1], "damaged or cut short"),
        (lambda data: data[:-9] + b"?" + data[-8:], "damaged or cut short"),
        (lambda data: data.replace(b"sync -f", b"sync -d"), "damaged or cut short"),
        pytest.param(
            lambda data: data,
            f"is for the robot's computer, Linux aarch64, and this is Linux {platform.machine()}",
            marks=pytest.mark.skipif(platform.machine() == PROCESSOR, reason="it suits this one"),
        ),
    ],
)
def test_a_damaged_bundle_or_the_wrong_processor_is_refused(harm, said, tmp_path):
    (archive := tmp_path / "archive").write_bytes(bytes(range(256)))
    seal([archive], bundle := tmp_path / "go2.run")
    bundle.write_bytes(harm(bundle.read_bytes()))
    result = subprocess.run(["sh", bundle, tmp_path / "bundles"], capture_output=True, text=True)
    assert result.returncode == 2 and said in result.stderr
    assert not (tmp_path / "bundles").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--output taken", "taken exists, and is left alone"),
        ("--output new --dds-source taken", "is not the source of Cyclone DDS"),
        ("--output new --policy absent", "absent"),
    ],
)
def test_bad_input_is_refused_before_any_download(arguments, said, tmp_path):
    (tmp_path / "taken").write_text("mine")
    command = [*SUREFOOT, "pack", *arguments.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert result.returncode == 2 and said in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"taken": "mine"}


def test_a_failed_or_missing_tool_is_named():
    with pytest.raises(SurefootError, match=r"Could not build.* sh ended with status 3:\nwhy"):
        run("build", "sh", "-c", "echo why; exit 3")
    with pytest.raises(SurefootError, match="Could not build: absent-tool is not installed"):
        run("build", "absent-tool")
