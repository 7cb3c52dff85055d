"""Whether this computer can run the stack. A broken library is a finding, so imports are late."""

import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from surefoot.deploy.processes import realtime
from surefoot.errors import SurefootError

LIBRARIES = ("numpy", "scipy", "numba", "onnxruntime", "mujoco", "mcap")


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class HealthCheck(NamedTuple):
    name: str
    status: Health
    detail: str


def examine_computer() -> Iterator[HealthCheck]:
    checks: dict[str, Callable[[], tuple[Health, str]]] = {
        "libraries": _libraries,
        "DDS": _dds,
        "Unitree SDK": _sdk,
        "solver": _solver,
        "priority": _priority,
    }
    for name, check in checks.items():
        try:
            yield HealthCheck(name, *check())
        except SurefootError as error:
            yield HealthCheck(name, Health.FAILED, str(error))
        except Exception as error:  # native libraries fail to load in many ways
            detail = f"{type(error).__name__}: {error}. {_search_path_advice()}"
            yield HealthCheck(name, Health.FAILED, detail)


def _search_path_advice() -> str:
    names = ("LD_PRELOAD", "LD_LIBRARY_PATH", "CYCLONEDDS_HOME", "PYTHONPATH")
    changed = ", ".join(f"{name}={os.environ[name]}" for name in names if os.environ.get(name))
    if changed:
        return f"Another copy may be in the way, such as ROS 2's. Try without: {changed}"
    return "Reinstall Surefoot in a fresh virtual environment."


def _libraries() -> tuple[Health, str]:
    for name in LIBRARIES:
        import_module(name)
    versions = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return Health.OK, f"Python {platform.python_version()}, {versions}"


def _dds() -> tuple[Health, str]:
    import_module("surefoot.deploy.link.endpoints")
    from surefoot.deploy.link.types import TOPIC_TYPES, require_robot_types

    mapped = (
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    )
    loaded = sorted({path for path in mapped if Path(path).name.startswith("libddsc")})
    if len(loaded) > 1:
        return Health.FAILED, f"Both {' and '.join(loaded)} are loaded. {_search_path_advice()}"
    require_robot_types(*TOPIC_TYPES.values())
    return Health.OK, f"cyclonedds {version('cyclonedds')}, with the robot's types, on {loaded[0]}"


def _sdk() -> tuple[Health, str]:
    from surefoot.deploy.link.sdk import load_sdk

    load_sdk()
    return Health.OK, f"version {version('unitree-sdk2py-dimos')}, with the robot's types"


def _solver() -> tuple[Health, str]:
    import numpy as np

    from surefoot.supervisor.config import SupervisorConfig
    from surefoot.supervisor.factory import SUPERVISORS, make_supervisor

    for controller in SUPERVISORS:
        make_supervisor(controller, SupervisorConfig(), -np.ones(3), np.ones(3))
    return Health.OK, f"built and run for {', '.join(SUPERVISORS)}"


def _priority() -> tuple[Health, str]:
    with ThreadPoolExecutor(1) as thread:  # the priority ends with the thread
        permitted = thread.submit(realtime.go_realtime, realtime.GUARD).result()
    if permitted:
        return Health.OK, f"real-time priority is permitted; {len(os.sched_getaffinity(0))} cores"
    return Health.WARNING, (
        "real-time priority is not permitted, so other programs can delay the guard. Add the line "
        f"'YOUR_USER - rtprio {realtime.GUARD.priority}' to /etc/security/limits.conf "
        "and log in again."
    )
