import csv
import json

import numpy as np
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.errors import InputError
from surefoot.trials.export import export_log
from surefoot.trials.reader import read_log
from tests.trials.runs import POLICY_FILE, disk_of


def read_csv(path):
    with path.open(newline="") as file:
        return {name: values for name, *values in zip(*csv.reader(file), strict=True)}


@pytest.mark.parametrize(
    ("form", "read"), [("csv", read_csv), ("parquet", lambda p: parquet.read_table(p).to_pydict())]
)
def test_tables_hold_every_row_exactly(log, tmp_path, monkeypatch, small_pieces, form, read):
    monkeypatch.chdir(tmp_path)
    assert (
        CliRunner().invoke(app, ["export", str(log), "--format", form]).output == "results/walk\n"
    )
    trial, folder = read_log(log), tmp_path / "results/walk"
    for name, column, values in [
        ("lowstate", "motor_state.RL_calf.q", trial.lowstate["motor_state"]["q"][:, 11]),
        ("lowcmd", "time", trial.lowcmd["time"]),
        ("guard", "velocity.x", trial.guard["velocity"][:, 0]),
        ("policy", "observation.4", trial.policy["observation"][:, 4]),
        ("supervisor", "residual.wz", trial.supervisor["residual"][:, 5]),
        ("truth", "quaternion.w", trial.truth["quaternion"][:, 0]),
    ]:
        assert np.array_equal(
            np.array(read(folder / f"{name}.{form}")[column], values.dtype), values
        )
    assert read(folder / f"events.{form}")["text"] == ["Standing", "Walking", "Standing"]
    assert json.loads((folder / "header.json").read_text())["notes"] == trial.header.notes
    assert json.loads((folder / "summary.json").read_text())["vx_mean"] == pytest.approx(0.4)
    assert (folder / "policy.onnx").read_bytes() == POLICY_FILE


def test_a_refusal_leaves_everything_as_it_was(log, tmp_path):
    (tmp_path / "mine").write_text("not a log")
    for source, folder in [(log, tmp_path), (tmp_path / "mine", tmp_path / "out")]:
        with pytest.raises(InputError):
            export_log(source, folder, "csv")
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_disk_that_fills_is_named_and_left_clean(log, tmp_path, form):
    with disk_of(20_000), pytest.raises(InputError, match=r"cannot write.*too large"):
        export_log(log, tmp_path / "out", form)
    assert not list(tmp_path.iterdir())
