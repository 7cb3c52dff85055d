import csv

import numpy as np
import pytest
from rosbags.rosbag2 import CompressionMode, StoragePlugin
from typer.testing import CliRunner

from surefoot.cli.main import app
from surefoot.errors import InputError
from surefoot.report.digest import Resolution, digest_log
from surefoot.report.viewer.panel import panel
from surefoot.report.viewer.playback import read_film
from surefoot.sim2real.fitting.recording import recording_of
from surefoot.trials import bag as bag_module
from surefoot.trials.channels import LOWCMD, LOWSTATE
from surefoot.trials.reader import read_log
from surefoot.trials.summary import summarise_log, walks_of
from tests.trials.bags import write_bag


def surefoot(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def recorded(folder, config):
    (folder / "config.yaml").write_text(config)
    options = "--controller", "policy", "--catch", "none", "--config", folder / "config.yaml"
    walk = "--command", "0.5,0,0.2", "--duration", 4, "--log", folder / "log.mcap"
    surefoot("run", "--lockstep", *options, *walk)
    return read_log(folder / "log.mcap")


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("walk"), "sim: {variation: field, seed: 2}")


@pytest.fixture(scope="module")
def fall(tmp_path_factory):
    return recorded(
        tmp_path_factory.mktemp("fall"), "sim: {pushes: [{time: 5, force: [0, 1100, 0]}]}"
    )


@pytest.mark.parametrize(
    ("storage", "compression", "inner"),
    [
        (StoragePlugin.MCAP, None, "bag.mcap"),
        (StoragePlugin.MCAP, CompressionMode.STORAGE, "bag.mcap"),
        (StoragePlugin.MCAP, None, ""),
        (StoragePlugin.SQLITE3, None, "bag.db3"),
        (StoragePlugin.SQLITE3, CompressionMode.FILE, ""),
        (StoragePlugin.SQLITE3, CompressionMode.MESSAGE, ""),
    ],
)
def test_every_storage_gives_back_the_messages(walk, tmp_path, storage, compression, inner):
    names = {LOWSTATE: ["/go2/lowstate", "/go2/lf/lowstate"], LOWCMD: ["/go2/lowcmd"]}
    read = read_log(write_bag(tmp_path / "bag", walk, storage, names, compression) / inner)
    for topic in names:
        assert list(read.messages(topic)) == list(walk.messages(topic))
        assert np.diff(read.tables[topic]["time"]) == pytest.approx(
            np.diff(walk.tables[topic]["time"]), abs=1e-6
        )
    assert not read.losses.warnings()


def test_the_walk_and_its_speed_are_found_and_the_rest_is_unknown(walk, tmp_path, monkeypatch):
    whole = summarise_log(bag := write_bag(tmp_path / "bag", walk))
    guard = read_log(bag).guard
    speed = np.interp(
        walk.truth["time"] - walk.lowstate["time"][0], guard["time"], guard["velocity"][:, 0]
    )
    assert np.abs(speed - walk.true_velocity[:, 0]).mean() < 0.03
    assert (whole["ending"], whole["fell"]) == ("unknown", False)
    assert {whole[key] for key in ("vx_rmse", "catches", "policy_hz", "solver_failures")} == {None}
    monkeypatch.setattr(bag_module, "_PIECE", 501)
    assert summarise_log(bag) == whole
    ((began, ended),), (truth,) = walks_of(guard), walks_of(walk.guard)
    assert began == pytest.approx(truth[0], abs=0.5) and 0 < ended - truth[1] < 2.5
    film = read_film(bag)
    assert film.frames["position"][-1, 0] > 1
    assert "No fault" not in panel(film.header, film.frames[-500:], "")


def test_only_the_topics_asked_for_are_read(walk, tmp_path):
    tables = read_log(write_bag(tmp_path / "bag", walk), [LOWCMD]).tables
    assert [topic for topic, table in tables.items() if len(table)] == [LOWCMD]


def test_a_fall_in_a_bag_is_explained(fall, tmp_path):
    log = digest_log(write_bag(tmp_path / "bag", fall), Resolution())
    assert log.summary["ending"] == "fell"
    assert log.incidents[0].cause.title == "a shove from the right"


def test_a_folder_lists_each_bag_once_and_claims_no_ending(walk, tmp_path):
    (day := tmp_path / "day").mkdir()
    write_bag(day / "closed", walk)
    (write_bag(day / "killed", walk, StoragePlugin.SQLITE3) / "metadata.yaml").unlink()
    assert surefoot("report", day, "-o", tmp_path / "table").exit_code == 0
    with (tmp_path / "table/trials.csv").open(encoding="utf-8-sig") as file:
        rows = {row["log"]: (row["ending"], row["outcome"]) for row in csv.DictReader(file)}
    unknown = "unknown", "unknown: a ROS 2 bag"
    assert rows == {"closed": unknown, "killed/killed.db3": unknown}
    assert surefoot("report", day / "closed", "-o", tmp_path / "one.html").exit_code == 0
    html = (tmp_path / "one.html").read_text()
    assert "does not say why its run ended" in html and "Ended normally" not in html


def test_a_bag_is_fitted_as_its_log_is(walk, tmp_path):
    ours, theirs = recording_of(walk), recording_of(read_log(write_bag(tmp_path / "bag", walk)))
    assert np.array_equal(ours.usable, theirs.usable)
    assert np.mean(ours.commands == theirs.commands) > 0.999  # a stamp is rounded
    assert "Delay" in surefoot("fit", tmp_path / "bag", "-o", tmp_path / "twin.yaml").stdout


def test_a_bag_that_lost_power_opens_up_to_the_cut(walk, tmp_path):
    data = (write_bag(tmp_path / "bag", walk) / "bag.mcap").read_bytes()
    (tmp_path / "cut.mcap").write_bytes(data[: len(data) // 2])
    read = read_log(tmp_path / "cut.mcap")
    assert read.losses.cut and not read.losses.damaged_chunks
    assert 0.3 < len(read.lowstate) / len(walk.lowstate) < 0.5


def test_a_clock_that_is_set_during_the_run_leaves_no_gap(walk, tmp_path):
    def stamp(time):
        return round(time * 1e9) + (time > 3) * 1_800_000_000 * 10**9

    read = read_log(write_bag(tmp_path / "bag", walk, stamp=stamp))
    assert np.ptp(read.lowstate["time"]) == pytest.approx(np.ptp(walk.lowstate["time"]), abs=0.01)


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ({LOWCMD: ["/lowcmd"]}, r"no message of a Go2 on /lowstate. Its topics: /lowcmd \(unitree"),
        ({LOWSTATE: ["/a/lowstate", "/b/lowstate"]}, "both /a/lowstate and /b/lowstate"),
    ],
)
def test_a_bag_of_no_robot_or_of_two_is_refused(walk, tmp_path, names, said):
    with pytest.raises(InputError, match=said):
        read_log(write_bag(tmp_path / "bag", walk, names=names))


def test_what_a_bag_cannot_serve_says_so(walk, tmp_path):
    bag = write_bag(tmp_path / "bag", walk, names={LOWSTATE: ["/lowstate"]})
    assert surefoot("report", bag, "-o", tmp_path / "page.html").exit_code == 0
    with pytest.raises(InputError, match="no command to the motors"):
        surefoot("fit", bag, "-o", tmp_path / "twin.yaml")
    with pytest.raises(InputError, match="no run of Surefoot to replay"):
        surefoot("replay", bag)
    (tmp_path / "junk.db3").write_text("hello")
    with pytest.raises(InputError, match="cannot read the ROS 2 bag"):
        read_log(tmp_path / "junk.db3")
