"""What a step reports, and the two steps that read an ordinary run's log: the feet and the tape."""

import math
from typing import NamedTuple

import numpy as np
import yaml

from surefoot.estimation.calibration import calibrate_feet
from surefoot.go2.state import RobotState
from surefoot.safety.modes import Mode
from surefoot.safety.motions import BLEND_TIME
from surefoot.trials import channels
from surefoot.trials.tables import latest
from surefoot.trials.track import Track
from surefoot.trials.trial import Trial

TOPICS = channels.GUARD, channels.LOWSTATE  # all that these steps read
TAPE_TOLERANCE = 0.05  # of the distance


class StepResult(NamedTuple):
    """Whether a bring-up step passed, and what to tell the user."""

    passed: bool
    text: str


def foot_calibration(trial: Trial) -> StepResult:
    """From the lying and the standing before the first walk. The text is a config section."""
    guard = trial.guard
    rising = np.isin(guard["mode"], (Mode.IDLE, Mode.STANDING_UP, Mode.STANDING))
    before = guard[np.logical_and.accumulate(rising)]
    lying, standing = (before[before["mode"] == mode] for mode in (Mode.IDLE, Mode.STANDING))
    standing = standing[standing["time"] > standing["time"].min(initial=np.inf) + BLEND_TIME / 2]
    states = dict(zip(trial.lowstate["sequence"], trial.messages(channels.LOWSTATE), strict=True))
    calibration = calibrate_feet(
        *(
            [RobotState(states[each]) for each in ticks["state_seq"] if each in states]
            for ticks in (lying, standing)
        )
    )
    section = {"estimator": {"foot_calibration": calibration.model_dump(mode="json")}}
    return StepResult(True, yaml.safe_dump(section, default_flow_style=None).rstrip())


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
    advice = "A supervisor would turn this into speed error. Use --controller policy, or more grip."
    return StepResult(False, f"{text}\n{advice}")
