"""Fit the actuators to the first half of a real Go2's recording, and predict the second half.

    python -m benchmarks.actuator_fit [RECORDING.csv [REFERENCE.xml]]

Each prediction is one open-loop run of the suspended virtual Go2 through the whole recording, fed
the recorded targets as LowCmd and scored on true joint angles over the second half.
"""

from pathlib import Path

import numpy as np

from benchmarks.results import Table, conclude, parser
from surefoot.go2.command import encode_command
from surefoot.go2.state import JOINT_Q
from surefoot.sim2real.fitting.actuator_fit import fit_actuators
from surefoot.sim2real.fitting.recording import JointRecording, read_tracking_csv
from surefoot.sim2real.sim_config import ActuatorConfig, SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2

KP, KD = 20.0, 1.5  # inferred from the scripts published with the recording
REFERENCE = Path("../shared/reference")


def second_half_error(
    recording: JointRecording, actuator: ActuatorConfig, model: Path | None = None
) -> float:
    """RMS over all joints, rad."""
    with VirtualGo2(SimConfig(suspended=True, actuator=actuator, model=model)) as robot:
        robot.physics.place(np.zeros(3), np.array([1.0, 0, 0, 0]), recording.q[0])
        sent, clock, angles = 0, [], []
        while robot.time <= recording.times[-1]:
            while sent < len(recording.times) and recording.times[sent] < robot.time + 0.001:
                robot.receive(encode_command(recording.commands[sent]))
                sent += 1
            robot.step()
            clock.append(robot.time)
            angles.append(robot.physics.readings[JOINT_Q].copy())
    half = len(recording.times) // 2
    predicted = [np.interp(recording.times[half:], clock, joint) for joint in np.array(angles).T]
    return float(np.sqrt(np.mean((np.array(predicted).T - recording.q[half:]) ** 2)))


def measure(csv: Path, reference: Path) -> dict[str, object]:
    recording = read_tracking_csv(csv, KP, KD)
    first_half = JointRecording(*(values[: len(values) // 2] for values in recording))
    fitted = fit_actuators(first_half).config
    errors = {
        "reference": second_half_error(recording, ActuatorConfig(delay=0), reference),
        "reference_with_default_delay": second_half_error(recording, ActuatorConfig(), reference),
        "defaults": second_half_error(recording, ActuatorConfig()),
        "fitted": second_half_error(recording, fitted),
    }
    better_reference = min(errors["reference"], errors["reference_with_default_delay"])
    return {
        "fit": fitted.model_dump(exclude_unset=True),
        "rms_error_rad": errors,
        "fitted_over_reference": errors["fitted"] / better_reference,
    }


def main():
    options = parser(__doc__)
    options.add_argument("csv", nargs="?", type=Path, default=REFERENCE / "go2_joint_tracking.csv")
    options.add_argument("model", nargs="?", type=Path, default=REFERENCE / "unitree_go2.xml")
    options = options.parse_args()
    found = measure(options.csv, options.model)
    table = Table("simulation", "fit", "One recording", "Virtual Go2", "RMS joint error, rad")
    for name, error in found["rms_error_rad"].items():
        table.row(name.replace("_", " "), error)
    table.target("half of the better reference's error", found["fitted_over_reference"] <= 0.5)
    conclude(options, table)


if __name__ == "__main__":
    main()
