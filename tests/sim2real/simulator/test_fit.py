import re

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.actuator_fit import measure
from surefoot.cli.main import app
from surefoot.errors import InputError
from surefoot.go2.joints import JOINT_NAMES, STANDING_POSE
from surefoot.sim2real.fitting.actuator_fit import NAMES, fit_actuators
from surefoot.sim2real.fitting.recording import read_tracking_csv
from surefoot.sim2real.run_config import read_config

HEADER = ["time", *(f"{kind}_{name[:-6]}" for kind in ("q", "target") for name in JOINT_NAMES)]


def surefoot(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def still_csv():
    rows = [HEADER, *([row / 200, *STANDING_POSE, *STANDING_POSE + 0.01] for row in range(400))]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_a_walks_log_gives_back_the_actuators_that_walked(walker_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "true.yaml").write_text(
        "sim: {actuator: {delay: 0.012, damping: 0.15, armature: 0.025, friction: [0.1, 0.4, 1.1],"
        " strength: 0.8}}"
        "\nfaults: [{name: tick-wrap, at: 2}]"
    )
    (tmp_path / "script.csv").write_text("duration,vx\n" + "1.2,0.7\n1.2,0.1\n" * 3)
    run = ["run", "--policy", walker_path, "--controller", "policy", "--lockstep"]
    surefoot(*run, "--config", "true.yaml", "--script", "script.csv", "--log", "walk.mcap")
    assert surefoot("fit", "walk.mcap").exit_code == 0

    fitted = read_config(tmp_path / "results/walk-fit.yaml")
    actuator = fitted.sim.actuator
    assert actuator.strength == pytest.approx([0.8] * 12, abs=0.03)
    assert actuator.delay == 0.012
    assert (actuator.damping, actuator.armature) == pytest.approx((0.15, 0.025), rel=0.1)
    assert actuator.friction == pytest.approx([0.1, 0.4, 1.1] * 4, rel=0.1, abs=0.05)
    assert "vx" in fitted.supervisor.time_constants.model_fields_set
    with pytest.raises(InputError, match="exists and is left alone"):
        surefoot("fit", "walk.mcap", "--output", "true.yaml")


def test_fitting_a_real_recording_halves_the_error_on_its_unseen_half(shared):
    folder = shared / "reference"
    result = measure(folder / "go2_joint_tracking.csv", folder / "unitree_go2.xml")
    assert result["fitted_over_reference"] < 0.5


def test_what_slow_motion_cannot_tell_keeps_its_default_and_says_so(shared, tmp_path):
    """Five recordings of this robot gave armatures of 0.011 to 0.027, and delays of 2 to 8 ms."""
    csv = shared / "reference/go2_joint_tracking.csv"
    found = fit_actuators(read_tracking_csv(csv, 20, 1.5))
    width = dict(zip(NAMES, found.high - found.low, strict=True))
    assert width["armature"] >= 0.027 - 0.011 and width["delay"] >= 0.008 - 0.002
    shown = surefoot("fit", csv, "--kp", 20, "--kd", 1.5, "-o", tmp_path / "fit.yaml").stdout
    assert re.search(r"armature +0.015 +\S+ to \S+ kg m\^2 +not determined", shown)
    written = read_config(tmp_path / "fit.yaml").sim.actuator.model_fields_set
    assert "friction" in written and not {"delay", "armature"} & written


def test_a_csv_needs_its_gains(tmp_path):
    with pytest.raises(InputError, match="Give --kp"):
        surefoot("fit", tmp_path / "legs.csv")


def test_legs_that_never_move_are_refused(tmp_path):
    (tmp_path / "legs.csv").write_text(still_csv())
    with pytest.raises(InputError, match="hardly moved"):
        fit_actuators(read_tracking_csv(tmp_path / "legs.csv", 20, 1))


def test_a_spreadsheets_csv_reads_the_same(tmp_path):
    clean = still_csv()
    saved = "\ufeffLeg test\n\n" + clean.replace(",", ";").replace(".", ",").upper() + ";;\n"
    (tmp_path / "clean.csv").write_text(clean)
    (tmp_path / "saved.csv").write_text(saved, newline="\r\n")
    recordings = [read_tracking_csv(tmp_path / name, 20, 1) for name in ("clean.csv", "saved.csv")]
    assert all(map(np.array_equal, *recordings))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("q_RL_calf", "knee", "line 1: one column must be named q_RL_calf"),
        ("\n0.01,0.0,", "\n0.01,nan,", "line 4: 'nan' is not a finite number"),
        ("\n0.01,0.0,", "\n0.01,", "line 4: 24 cells under 25"),
        ("\n0.01,", "\n0.001,", "time does not rise after 0.005"),
        (",0.8,", ",45.8,", "radians"),
    ],
)
def test_a_bad_csv_is_refused_with_the_place(tmp_path, old, new, message):
    (tmp_path / "legs.csv").write_text(still_csv().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_tracking_csv(tmp_path / "legs.csv", 20, 1)
