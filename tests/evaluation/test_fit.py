import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.twin import RECORDINGS, open_loop_errors, truth_of
from surefoot.cli.main import app
from surefoot.deploy.script import read_script
from surefoot.errors import InputError
from surefoot.evaluation.scenario import Scenario, walk
from surefoot.evaluation.twin import page, running
from surefoot.go2.joints import SHORT_NAMES
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.recording import read_for_fitting, recording_of
from surefoot.sim2real.fitting.tracking_csv import read_tracking_csv
from surefoot.sim2real.fitting.twin import fit_twin
from surefoot.sim2real.fitting.wear import changes, complaints
from surefoot.sim2real.run_config import RunConfig, read_config
from surefoot.trials.reader import read_log

HEALTHY = "sim: {variation: field, seed: 4, payload: 3, payload_at: [0.12, 0, 0.1], actuator: {%s}}"
RR_CALF, FL_THIGH = SHORT_NAMES.index("RR_calf"), SHORT_NAMES.index("FL_thigh")
STRENGTH = [0.55 if joint == RR_CALF else 0.85 for joint in range(12)]
FRICTION = [1.4 if joint == FL_THIGH else 0.4 for joint in range(12)]


def surefoot(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Two walks of a healthy robot, and then one with a weak knee and a thigh that binds."""
    folder = tmp_path_factory.mktemp("days")
    lines = page.TELLING_WALK.splitlines(keepends=True)
    for day, actuator in enumerate(
        ["strength: 0.85, friction: 0.4"] * 2 + [f"strength: {STRENGTH}, friction: {FRICTION}"]
    ):
        (config := folder / f"{day}.yaml").write_text(
            HEALTHY % actuator + "\nfaults: [{name: tick-wrap, at: 2}]"
        )
        (script := folder / f"{day}.csv").write_text("".join(lines[:1] + lines[1 + day : 7 + day]))
        run = "run", "--controller", "policy", "--lockstep", "--config", config, "--script", script
        assert surefoot(*run, "--log", folder / f"{day}.mcap").exit_code == 0
    return folder


@pytest.fixture(scope="module")
def twins(days):
    return [running.fit_log(days / f"{day}.mcap").twin for day in range(3)]


def test_a_walk_gives_back_the_robot_that_walked(days, tmp_path):
    shown = surefoot("fit", days / "2.mcap", "-o", tmp_path / "twin.yaml")
    assert shown.exit_code == 0
    assert "RR_calf is weak" in shown.stdout and "FL_thigh binds" in shown.stdout
    assert f"surefoot refine --policy POLICY --config {tmp_path / 'twin.yaml'}" in shown.stdout
    fitted, truth = read_config(tmp_path / "twin.yaml"), truth_of(read_config(days / "2.yaml").sim)
    assert fitted.sim.actuator.strength == pytest.approx(STRENGTH, abs=0.05)
    assert fitted.sim.actuator.friction == pytest.approx(FRICTION, abs=0.15)
    assert [fitted.sim.actuator.delay] == pytest.approx(truth["delay"], abs=0.002)
    assert fitted.sim.payload == pytest.approx(3, abs=0.5)
    assert fitted.sim.payload_at == pytest.approx([0.12, 0, 0.1], abs=0.04)
    assert "vx" in fitted.supervisor.time_constants.model_fields_set
    html = (tmp_path / "twin.html").read_text()
    assert "motor_strength_range" in html and "com_range" in html and "RL_calf, rad" in html
    with pytest.raises(InputError, match="exists and is left alone"):
        surefoot("fit", days / "2.mcap", "--output", tmp_path / "twin.yaml")


def test_the_intervals_hold_the_truth(days, twins):
    truth = truth_of(read_config(days / "2.yaml").sim)
    pairs = [x for name, true in truth.items() for x in zip(twins[2].of(name), true, strict=False)]
    assert len(pairs) >= 70 and np.mean([x.low <= true <= x.high for x, true in pairs]) >= 0.9


def test_the_twin_halves_the_stock_models_error_and_ranks_the_gaps(days):
    fit = running.fit_log(days / "2.mcap")
    assert fit.replay.error(fit.replay.twin) < 0.5 * fit.replay.error(fit.replay.stock)
    ranked = [row[0].split(",")[0] for row in page.gaps(fit.twin, fit.replay).rows]
    assert ranked.index("Strength") < ranked.index("Armature")


def test_only_the_joints_at_fault_are_named(twins):
    named = [[each[:2] for each in complaints(twin)] for twin in twins]
    assert named == [[], [], [("FL_thigh", "binding"), ("RR_calf", "weak")]]
    assert not list(changes(twins[:2]))
    found = [(each.joint, each.kind, each.since) for each in changes(twins)]
    assert found == [("RR_calf", "weaker", 2), ("FL_thigh", "stiffer", 2)]


def test_a_cold_joint_may_be_stiffer(twins):
    values = twins[1].estimate.values.copy()
    values[p.FRICTION][0] += 0.33
    stiff = twins[1]._replace(estimate=twins[1].estimate._replace(values=values))
    assert [each.joint for each in changes([twins[0], twins[0], stiff, stiff])] == ["FR_hip"]
    warm = twins[0]._replace(heat=twins[0].heat + 45)
    assert not list(changes([warm, warm, stiff, stiff]))


def test_a_folder_gives_a_trend_and_says_what_it_left_out(days, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_MOST_WORKERS", 1)
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(days, tmp_path / "week")
    (folder / "broken.mcap").write_bytes(b"not a log")
    shown = surefoot("fit", folder).stdout
    assert "RR_calf has become weaker" in shown and "Left out" in shown and "broken.mcap" in shown
    with (tmp_path / "results/week-fit-trend.csv").open(encoding="utf-8-sig") as file:
        knee = [row for row in csv.DictReader(file) if row["joint"] == "RR_calf"]
    assert [float(row["strength"]) for row in knee] == pytest.approx([0.85, 0.85, 0.55], abs=0.05)
    assert all(float(row["celsius"]) > 20 and float(row["battery"]) > 80 for row in knee)
    newest = read_config(tmp_path / "results/week-fit.yaml")
    assert newest.sim.actuator.strength[RR_CALF] < 0.6


def test_gaps_and_spoilt_states_cost_only_their_own_samples(days, twins):
    trial = read_log(days / "0.mcap")
    states = np.delete(trial.lowstate, np.s_[4000:4300])
    states["imu_state"]["gyroscope"][5000] = np.nan
    states["imu_state"]["quaternion"][::2] *= -1
    states["tick"] = 0
    spoilt = recording_of(replace(trial, tables=trial.tables | {"/lowstate": states}))
    assert -1.5 < spoilt.seconds - read_for_fitting(days / "0.mcap").recording.seconds < -0.5
    strength = fit_twin(spoilt).estimate.values[p.STRENGTH]
    assert strength == pytest.approx([0.85] * 12, abs=0.1)


def test_a_hanging_robot_has_no_load_to_weigh(walker, days):
    config = RunConfig(sim={"suspended": True, "actuator": {"strength": 0.8, "delay": 0.012}})
    outcome = walk(Scenario(walker, config, read_script(days / "0.csv"), wire=True))
    twin = fit_twin(recording_of(outcome.trial))
    assert twin.hangs and "payload" not in twin.settings()
    assert twin.settings()["actuator"]["delay"] == 0.012
    assert all(each.low <= 0.8 <= each.high for each in twin.of("strength"))


def test_a_robot_that_only_lay_is_refused(tmp_path):
    run = "run", "--lockstep", "--command", "0,0,0", "--duration", "0.1", "--fault", "imu-nan@0"
    surefoot(*run, "--log", tmp_path / "still.mcap")
    try:
        shown = surefoot("fit", tmp_path / "still.mcap", "-o", tmp_path / "twin.yaml")
    except InputError as error:
        assert "hardly moved" in str(error)
    else:
        assert shown.exit_code == 1 and "TOO LITTLE" in shown.stdout
    assert not (tmp_path / "twin.yaml").exists()


def test_a_real_recording_is_predicted_better_and_its_slow_motion_leaves_values_open(shared):
    """Five recordings of this robot gave armatures of 0.011 to 0.027, and delays of 2 to 8 ms."""
    name = "go2_joint_tracking.csv"
    seen, unseen = read_tracking_csv(shared / "reference" / name, RECORDINGS[name]).split(0.5)
    twin = fit_twin(seen)
    stock, fitted = open_loop_errors(unseen, np.array([p.STOCK, twin.estimate.values]))
    assert fitted < 0.8 * stock and twin.informative
    assert twin.of("delay")[0].high >= 0.008 and not twin.of("armature")[0].determined
    assert all(each.low <= each.value <= each.high for each in twin.findings)


def test_a_recording_that_tells_nothing_gets_no_config_but_a_script(shared, tmp_path):
    given = shared / "cases/fit_learns_nothing/steps.csv", "--kp", 20, "--kd", 0.5
    shown = surefoot("fit", *given, "-o", tmp_path / "twin.yaml")
    assert shown.exit_code == 1 and "TOO LITTLE" in shown.stdout and "--config" not in shown.stdout
    assert not (tmp_path / "twin.yaml").exists()
    assert sum(step.duration for step in read_script(tmp_path / "twin-walk.csv").steps) == 60
