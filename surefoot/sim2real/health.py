"""The checks of `surefoot doctor` that take a policy or a virtual robot."""

import tempfile
from pathlib import Path

from surefoot.deploy.doctor.host import Health
from surefoot.deploy.gate.folder import config_for, find_pass
from surefoot.deploy.ipc.latch import claimed_networks
from surefoot.deploy.script import Script
from surefoot.errors import SurefootError
from surefoot.policy_export.loading import load_policy
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.safety.faults import Fault
from surefoot.sim2real.run_config import RunConfig, read_config
from surefoot.sim2real.running import Run

_WALK = 0.3  # s. An e-stop then ends the run, which is quicker than lying down.


def try_walk(path: Path) -> tuple[Health, str]:
    """A virtual run in real time. It compiles, and caches, all that a real one would."""
    if any(network.interface for network in claimed_networks()):
        return Health.WARNING, "not tried, since it could delay the run that drives a robot now"
    stored = read_config(config_for(path, None))
    changes = {"catch": stored.catcher, "faults": [{"name": "remote-estop", "at": _WALK}]}
    # On the nominal robot: a model or a scene of the workstation's may not have travelled.
    config = RunConfig.model_validate(stored.model_dump(exclude_unset=True, exclude={"sim"}))
    config = config.on_a_quiet_floor(HARDWARE_SPEED_CAP).overridden(changes, "doctor")
    with tempfile.TemporaryDirectory() as scratch:
        log, script = Path(scratch, "walk.mcap"), Script.constant((0, 0, 0), _WALK + 1)
        result = Run(load_policy(path), path.name, config, log, script, quiet=True).execute()
    if result.errors:
        raise result.errors[0]
    reason = result.summary["stop_reason"]
    if reason == Fault.REMOTE_ESTOP.label:
        return Health.OK, f"compiled {path.name}, and ran it on a virtual robot in real time"
    if reason in (Fault.OPERATOR_STOP.label, Fault.HANG_UP.label):
        raise SurefootError("Interrupted.")
    return Health.WARNING, (
        f"compiled {path.name}, but its virtual robot stopped early ({reason}). This computer may "
        "be too busy: close other programs, and try again."
    )


def check_pass(path: Path) -> tuple[Health, str]:
    held, why_not = find_pass(load_policy(path), read_config(config_for(path, None)), path)
    if held is None:
        return Health.WARNING, f"none covers {path.name}: {why_not}. Run `surefoot preflight`."
    return Health.OK, f"{path.name} passed the {held.suite_name} suite on {held.issued[:10]}"
