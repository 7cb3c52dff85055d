"""The script at the head of a bundle, around a small archive, in the emulated computer's shell."""

import os

import pytest

from surefoot.packing.bundle import seal
from surefoot.packing.runtime import compress


@pytest.fixture
def home(jetson, request):
    (folder := jetson.home / f"home of {request.node.name}").mkdir()
    return folder


@pytest.fixture
def install(jetson, home, tmp_path):
    def install(name, healthy=True, status=0, archives=None):
        """Its `surefoot` prints `name`."""
        (command := tmp_path / name / "bin/surefoot").parent.mkdir(parents=True, exist_ok=True)
        command.write_text(f"#!/bin/sh\necho {name}\nexit {int(not healthy)}\n")
        command.chmod(0o755)
        compress(tmp_path / name, tmp_path / "small.tar.gz")
        seal(archives or [tmp_path / "small.tar.gz"], home / name)
        return "".join(jetson.run(f'cd "{home.name}" && HOME=$PWD sh {name}', status))

    return install


def in_use(jetson, home):
    return jetson.run(f'"{home.name}/.local/bin/surefoot"')[0].strip()


def unpacked(home):
    return [path for path in (home / "surefoot-bundles").iterdir() if not path.is_symlink()]


def test_a_second_bundle_goes_beside_the_first_which_can_be_chosen_again(jetson, home, install):
    install("first")
    install("second")
    assert (in_use(jetson, home), len(unpacked(home))) == ("second", 2)
    assert "Unpacking" not in install("first")
    assert (in_use(jetson, home), len(unpacked(home))) == ("first", 2)


def test_one_whose_doctor_fails_is_not_put_in_use(jetson, home, install):
    install("first")
    assert "not in use yet" in install("second", healthy=False, status=1)
    assert in_use(jetson, home) == "first"


def test_one_that_cannot_be_unpacked_leaves_nothing(home, install, tmp_path):
    (tmp_path / "noise").write_bytes(os.urandom(100))
    archives = [tmp_path / "small.tar.gz", tmp_path / "noise"]
    assert "could not be unpacked" in install("first", status=2, archives=archives)
    assert not unpacked(home)


def test_another_command_of_that_name_is_left_alone(home, install):
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/surefoot").write_text("mine")
    assert "is left as it was" in install("first")
    assert (home / ".local/bin/surefoot").read_text() == "mine"
