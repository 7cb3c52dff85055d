"""The bundle: a shell script, followed by the archives that it checks and unpacks."""

import hashlib
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import surefoot
from surefoot.deploy.gate import folder as layout
from surefoot.deploy.gate.passes import read_pass, term_files
from surefoot.packing.runtime import compress, runtime_archive
from surefoot.packing.tools import GLIBC_MINOR, PROCESSOR, SITE_PACKAGES
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import read_config
from surefoot.trials.disk import creating

_HERE = Path(__file__).parent


def write_bundle(output: Path, policies: Mapping[str, Path], dds_source: Path | None) -> None:
    """`policies` are by the names that they will have on the robot."""
    with tempfile.TemporaryDirectory(prefix="surefoot-") as scratch:
        content, own = Path(scratch, "content"), Path(scratch, "content.tar.gz")
        for name, path in policies.items():  # first, since one may be refused
            add_policy(content, name, path)
        _add_surefoot(content)
        compress(content, own)
        archives = [runtime_archive(dds_source), own]
        with creating(output) as draft:
            seal(archives, draft)


def add_policy(content: Path, name: str, path: Path) -> None:
    """With its pass, unless that is void here: the robot's computer knows of no later no-go."""
    policy, destination = load_policy(path), content / "policies" / name
    passed, why_not = _passed_folder(policy, path)
    if passed:
        shutil.copytree(passed, destination, ignore=shutil.ignore_patterns(layout.TRIALS))
    else:
        print(
            f"warning: {name} is packed without a pass ({why_not}), so a real robot will refuse "
            "it. Run `surefoot preflight` on it, and pack again.",
            file=sys.stderr,
        )
        destination.mkdir(parents=True)
        (destination / layout.POLICY).write_bytes(policy.to_bytes())
    for number, source in enumerate(term_files(policy), 1):
        (content / "terms").mkdir(exist_ok=True)
        shutil.copyfile(source, content / "terms" / f"{number:02}_{source.name}")


def seal(archives: list[Path], output: Path) -> None:
    """The file's second line is the checksum of all that follows it."""
    script = (_HERE / "install.sh").read_text("utf-8")
    blanks = {"PROCESSOR": PROCESSOR, "GLIBC_MINOR": GLIBC_MINOR, "VERSION": surefoot.__version__}
    for name, value in blanks.items():
        script = script.replace(f"@{name}@", str(value))
    body = b"".join([script.encode(), *map(Path.read_bytes, archives)])
    with output.open("wb") as file:
        file.writelines([f"#!/bin/sh\n# {hashlib.sha256(body).hexdigest()}\n".encode(), body])
    output.chmod(0o755)


def _passed_folder(policy: Policy, path: Path) -> tuple[Path | None, str]:
    """The pre-flight folder whose own pass covers `policy` under its own config, or why none."""
    own, reasons = layout.folder_of(path), []
    for folder in [own] if own else layout.folders_for(policy):
        held, why_not = layout.find_pass(policy, read_config(folder / layout.CONFIG), folder)
        if held and held == read_pass(folder / layout.PASS):
            return folder, ""
        reasons.append(why_not or f"that in {folder} does not cover its config")
    return None, next(iter(reasons), f"none for it lies in {layout.RESULTS}")


def _add_surefoot(content: Path) -> None:
    package = content / "python" / SITE_PACKAGES / "surefoot"
    shutil.copytree(_HERE.parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (content / "bin").mkdir()
    for name in "python", "surefoot":
        shutil.copyfile(_HERE / f"{name}.sh", content / "bin" / name).chmod(0o755)
