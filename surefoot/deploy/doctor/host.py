"""Whether this computer can run the stack. A broken library is a finding, so imports are late."""

import os
import platform
import resource
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from surefoot.deploy.processes import realtime
from surefoot.errors import SurefootError

LIBRARIES = ("numpy", "scipy", "numba", "onnxruntime", "mujoco", "mcap")
# The first exists on a kernel with CONFIG_RT_GROUP_SCHED, which is idle if the second is -1.
_RATIONS = Path("/sys/fs/cgroup/cpu/cpu.rt_runtime_us")
_RUNTIME = Path("/proc/sys/kernel/sched_rt_runtime_us")


class Health(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class HealthCheck(NamedTuple):
    name: str
    status: Health
    detail: str


def examine_computer() -> Iterator[HealthCheck]:
    yield examine("libraries", _libraries)
    yield examine("DDS", _dds)
    yield examine("Unitree SDK", _sdk)
    yield examine("solver", _solver)
    yield examine("records", _records)
    yield examine("priority", _priority)


def examine(name: str, check: Callable[[], tuple[Health, str]]) -> HealthCheck:
    """What `check` found, or how it failed."""
    try:
        return HealthCheck(name, *check())
    except SurefootError as error:
        return HealthCheck(name, Health.FAILED, str(error))
    except Exception as error:  # native libraries fail to load in many ways
        detail = f"{type(error).__name__}: {error}. {_search_path_advice()}"
        return HealthCheck(name, Health.FAILED, detail)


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


def _records() -> tuple[Health, str]:
    folder = user_state_path("surefoot")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Health.FAILED, (
            f"a real run keeps records in {folder}, which cannot be written ({error.strerror}). "
            "Make it writable, or set XDG_STATE_HOME."
        )
    return Health.OK, f"{folder} can be written"


def _priority() -> tuple[Health, str]:
    with ThreadPoolExecutor(1) as thread:  # the priority ends with the thread
        permitted = thread.submit(realtime.go_realtime, realtime.GUARD).result()
    if permitted:
        return Health.OK, f"real-time priority is permitted; {len(os.sched_getaffinity(0))} cores"
    limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    allowed = os.geteuid() == 0 or not 0 <= limit < realtime.GUARD.priority  # -1 is no limit
    rationed = _RATIONS.exists() and _RUNTIME.read_text().strip() != "-1"
    remedy = priority_remedy(allowed, rationed)
    return Health.WARNING, (
        f"real-time priority is not permitted, so other programs can delay the guard. {remedy}"
    )


def priority_remedy(allowed: bool, rationed: bool) -> str:
    """`allowed` by the user's limits; `rationed` by the kernel among groups of processes."""
    steps = []
    if not allowed:
        steps.append(
            f'Run `echo "$USER - rtprio {realtime.GUARD.priority}" | '
            "sudo tee /etc/security/limits.d/surefoot.conf`, and log in again."
        )
    if rationed or allowed:
        steps.append(
            "If the kernel shares real time among groups, as a Jetson's does, yours may have none: "
            "run `echo kernel.sched_rt_runtime_us=-1 | sudo tee /etc/sysctl.d/90-surefoot.conf` "
            "and `sudo sysctl --system`. A container needs --cap-add SYS_NICE."
        )
    return " ".join(steps)
