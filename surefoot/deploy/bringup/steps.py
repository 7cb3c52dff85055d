"""What a step reports, and the steps that judge an ordinary run's log: stops, feet and tape."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import yaml

from surefoot.estimation.calibration import calibrate_feet
from surefoot.go2.joints import LEGS
from surefoot.go2.state import RobotState
from surefoot.safety.faults import Fault
from surefoot.safety.modes import DOWN, Mode
from surefoot.safety.motions import BLEND_TIME
from surefoot.trials import channels
from surefoot.trials.tables import latest
from surefoot.trials.track import Track
from surefoot.trials.trial import Trial

TOPICS = channels.GUARD, channels.LOWSTATE  # all that these steps read
TAPE_TOLERANCE = 0.05  # of the distance
_STEPPING_TICKS = 2500  # 5 s of a walk are enough for the feet
_STOPS = {Fault.REMOTE_ESTOP: "L2+B on the remote", Fault.OPERATOR_STOP: "Space on the keyboard"}


class StepResult(NamedTuple):
    """Whether a bring-up step passed, and what to tell the user."""

    passed: bool
    text: str
    facts: Mapping[str, Any] = {}  # for the robot's profile, by its keys


def judge_stops(trial: Trial) -> StepResult:
    """Whether the remote and the keyboard each damped the robot while its legs were stiff."""
    before, after = trial.guard[:-1], trial.guard[1:]
    damping = after[~np.isin(before["mode"], list(DOWN)) & (after["mode"] == Mode.DAMPED)]
    worked = {name: bool((damping["faults"] >> stop & 1).any()) for stop, name in _STOPS.items()}
    lines = [
        f"{name} {'damped the motors' if seen else 'was not seen while the legs were stiff'}."
        for name, seen in worked.items()
    ]
    return StepResult(all(worked.values()), "\n".join(lines))


def foot_calibration(trial: Trial) -> StepResult:
    """From the standing before the first walk, and from its steps. The text is a config section."""
    guard = trial.guard
    rising = np.isin(guard["mode"], (Mode.IDLE, Mode.STANDING_UP, Mode.STANDING))
    before = guard[np.logical_and.accumulate(rising)]
    lying, standing = (before[before["mode"] == mode] for mode in (Mode.IDLE, Mode.STANDING))
    standing = standing[standing["time"] > standing["time"].min(initial=np.inf) + BLEND_TIME / 2]
    stepping = guard[(guard["mode"] == Mode.WALKING) & guard["wanted"].any(axis=1)]
    states = dict(zip(trial.lowstate["sequence"], trial.messages(channels.LOWSTATE), strict=True))
    calibration = calibrate_feet(
        *(
            [RobotState(states[each]) for each in ticks["state_seq"] if each in states]
            for ticks in (lying, standing, stepping[:_STEPPING_TICKS])
        )
    )
    section = {"estimator": {"foot_calibration": calibration.model_dump(mode="json")}}
    text = yaml.safe_dump(section, default_flow_style=None).rstrip()
    if dead := [leg for leg, gain in zip(LEGS, calibration.gain, strict=True) if not gain]:
        text += f"\n# Dead sensors: {', '.join(dead)}. The estimator uses the joints' torque there."
    return StepResult(True, text, section["estimator"])


def against_tape(trial: Trial, measured: float) -> StepResult:
    """The odometer's straight line from where the walk began to where it ended."""
    states = trial.lowstate
    guard = trial.guard if len(states) else trial.guard[:0]
    quaternion = states["imu_state"]["quaternion"][latest(states["time"], guard["time"])]
    places = Track().poses(guard, quaternion)[guard["mode"] == Mode.WALKING, :2]
    estimated = math.dist(places[0], places[-1]) if len(places) else 0.0
    error = estimated / measured - 1
    text = f"Estimated {estimated:.2f} m against {measured:.2f} m by tape: {error:+.1%}."
    if abs(error) <= TAPE_TOLERANCE:
        return StepResult(True, text)
    advice = (
        "A supervisor would turn this into speed error. Find a floor with more grip, or give "
        "--controller policy to pre-flight and to your runs."
    )
    return StepResult(False, f"{text}\n{advice}")
