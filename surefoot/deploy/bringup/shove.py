"""The step that earns a real robot its catch: the catcher stands there, and takes a shove."""

import hashlib
from pathlib import Path

import numpy as np

from surefoot.deploy.bringup.profile import robot_name
from surefoot.deploy.bringup.steps import StepResult
from surefoot.deploy.link.network import Network
from surefoot.errors import SurefootError
from surefoot.go2.rotations import tilt
from surefoot.policy_export.policy import Policy
from surefoot.safety.modes import Mode
from surefoot.trials import channels
from surefoot.trials.trial import Trial

TOPICS = channels.GUARD, channels.LOWSTATE
DURATION = 20.0  # s
QUIET_TIME, QUIET_SPEED = 2.0, 0.15  # s and m/s: standing, before the shove and after it
SHOVE_SPEED = 0.4  # m/s that a shove must give the trunk
MAX_TILT = 0.5  # rad


def judge_shove(trial: Trial) -> StepResult:
    guard = trial.guard[trial.guard["mode"] == Mode.WALKING]
    if not len(guard) or trial.guard["stop_reason"].any():
        return StepResult(False, "The catcher did not stand to the end.")
    if guard["wanted"].any():
        return StepResult(False, "The robot was told to move. Leave the sticks alone, and repeat.")
    time, speed = guard["time"], np.hypot(*guard["velocity"][:, :2].T)
    if speed.max() < SHOVE_SPEED:
        found = f"The trunk reached {speed.max():.2f} m/s, and a shove must give {SHOVE_SPEED:g}."
        return StepResult(False, f"{found} Shove harder.")
    moving = np.concatenate([time[:1], time[speed > QUIET_SPEED], time[-1:]])
    quiet = moving[:-1][np.diff(moving) >= QUIET_TIME]  # when each quiet spell began
    shoved = time[speed >= SHOVE_SPEED]
    if not (len(quiet) and quiet[0] < shoved[0] and quiet[-1] >= shoved[-1]):
        return StepResult(False, f"It did not stand still for {QUIET_TIME:g} s before and after.")
    states = trial.lowstate[trial.lowstate["time"] >= time[0]]
    leaned = tilt(states["imu_state"]["quaternion"][states["time"] <= time[-1]]).max()
    found = f"The shove gave {speed.max():.2f} m/s, and the trunk leaned {leaned:.2f} rad"
    if leaned > MAX_TILT:
        return StepResult(
            False, f"{found}, over the limit of {MAX_TILT:g}. Do not trust this catcher."
        )
    return StepResult(True, f"{found}. The catcher stood again.")


def proofs_of(catcher: Policy, network: Network) -> Path:
    """The folder with a file for each robot on which this catcher has passed."""
    return network.records / "catchers" / hashlib.sha256(catcher.to_bytes()).hexdigest()


def proof_path(catcher: Policy, network: Network, serial: str) -> Path:
    return proofs_of(catcher, network) / f"{robot_name(network, serial)}.txt"


def forget_proofs(network: Network, serial: str) -> None:
    """Of every catcher, on one robot."""
    for proof in network.records.glob(f"catchers/*/{robot_name(network, serial)}.txt"):
        proof.unlink()


def record_proof(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    except OSError as error:
        raise SurefootError(
            f"{path}: cannot be written ({error.strerror}). Set XDG_STATE_HOME, and repeat."
        ) from None
