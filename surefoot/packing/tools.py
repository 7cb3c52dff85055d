"""The programs that build for the robot's computer. They run on the workstation, without root."""

import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surefoot.errors import SurefootError

# The Jetson of a stock Go2 EDU runs Ubuntu 20.04.
PROCESSOR, GLIBC_MINOR = "aarch64", 31
PYTHON = "3.12"
SITE_PACKAGES = f"lib/python{PYTHON}/site-packages"

# zig is a C compiler for any processor and glibc, and rattler a client for conda-forge.
PINS = "ziglang==0.14.1", "cmake==4.4.4", "ninja==1.13.2", "py-rattler==0.30.2"

Variables = dict[str, str] | None


def run(job: str, *command: object, cwd: Path | None = None, env: Variables = None) -> str:
    """Returns what `command` printed. `job` completes "could not", and `env` adds variables."""
    try:
        result = subprocess.run(
            list(map(str, command)),
            cwd=cwd,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise SurefootError(f"Could not {job}: {command[0]} is not installed.") from None
    if result.returncode:
        said = (result.stdout[-1500:] + result.stderr[-1500:]).strip()
        raise SurefootError(
            f"Could not {job}. The first bundle needs the internet and 2 GB of disk. "
            f"{Path(str(command[0])).name} ended with status {result.returncode}:\n{said}"
        )
    return result.stdout


@dataclass
class Tools:
    """They are installed into the empty folder `scratch`, where builds also keep their files."""

    scratch: Path

    @cached_property
    def bin(self) -> Path:
        folder = self.scratch / "tools/bin"
        run("make a virtual environment", sys.executable, "-m", "venv", folder.parent)
        run("install the build tools", folder / "pip", "install", "--no-compile", *PINS)
        return folder

    @property
    def cc(self) -> list[str]:
        """The command that compiles C for the robot."""
        (zig,) = self.bin.parent.glob("lib/*/site-packages/ziglang/zig")
        return [str(zig), "cc", "-target", f"{PROCESSOR}-linux-gnu.2.{GLIBC_MINOR}"]

    def compile(self, job: str, *command: object) -> None:
        """Run a build, which the workstation's own flags and ROS set-up must not reach."""
        cleared = dict.fromkeys(("CFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH", "CPATH"), "")
        run(job, *command, env=cleared | {"ZIG_GLOBAL_CACHE_DIR": str(self.scratch / "zig")})

    def install_wheels(self, prefix: Path, *requirements: object, env: Variables = None) -> None:
        """Install exactly these into the robot's Python at `prefix`."""
        minors = range(17, GLIBC_MINOR + 1)
        tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in minors)]
        run(
            "install the robot's Python packages",
            *(self.bin / "pip", "install", "--quiet", "--no-deps", "--no-compile"),
            *("--python-version", PYTHON, "--ignore-requires-python"),  # or pip asks it of ours
            *(f"--platform={tag}_{PROCESSOR}" for tag in tags),
            *("--target", prefix / SITE_PACKAGES, *requirements),
            env=env,
        )
