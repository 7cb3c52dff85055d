"""A benchmark cannot hide a failure."""

import sys
from argparse import Namespace
from contextlib import nullcontext

import numpy as np
import pytest

from benchmarks import odometry, results, stops
from benchmarks.results import Table, conclude, endings, unstalled
from surefoot.evaluation.scenario import walk
from surefoot.go2.command import encode_command, position_command
from surefoot.safety.faults import Fault
from surefoot.sim2real.sim_config import SimConfig
from surefoot.sim2real.virtual_go2 import VirtualGo2
from tests.test_stalled_host import stopped_log


@pytest.mark.parametrize("met", [True, False])
def test_a_table_replaces_its_own_part_of_the_page_and_a_miss_fails(tmp_path, monkeypatch, met):
    monkeypatch.setattr(results, "PAGES", tmp_path)
    monkeypatch.setattr(sys.modules["__main__"], "__spec__", results.__spec__)
    (tmp_path / "page.md").write_text("Method.\n<!-- a -->\nstale\n<!-- /a -->\nMore.\n")
    table = Table("page", "a", "3 walks", "Endings")
    table.row(endings({"ending": each} for each in ("fell", "finished", "finished")))
    table.target("none falls", met)
    with pytest.raises(SystemExit) as ended:
        conclude(Namespace(write=True), table)
    page = (tmp_path / "page.md").read_text()
    assert ended.value.code == (0 if met else 1) and ("**Missed**" in page) != met
    assert page.startswith("Method.\n<!-- a -->\n3 walks. `python -m") and "stale" not in page
    assert "| 2 finished, 1 fell |" in page and page.endswith("<!-- /a -->\nMore.\n")


@pytest.mark.parametrize("stopped_at", [None, 90.0, 100.05])
def test_a_walk_is_repeated_only_if_a_stall_stopped_it(monkeypatch, stopped_at):
    """A test cannot freeze the host, so it reports a stall."""
    monkeypatch.setattr(results, "watching_for_stalls", lambda: nullcontext(["100.0 100.1"]))
    logs = []

    def measure(log):
        logs.append(log)
        if len(logs) > 1:
            return {"cpu": 0.2}
        if stopped_at:
            stopped_log(log.parent, Fault.CONTROLLER_LOST, stopped_at)
        raise ConnectionError

    if stopped_at == 100.05:
        assert unstalled(measure) == {"cpu": 0.2, "stalled": 1}
    else:
        with pytest.raises(ConnectionError):
            unstalled(measure)


def test_a_stop_before_its_cause_is_not_a_quick_stop():
    with VirtualGo2(SimConfig()) as robot:
        witness = stops.Witness(robot, "tilt", lambda: robot.time)
        robot.step()
        robot.receive(encode_command(position_command(0.0, 0.0, 3.0)))
    with pytest.raises(RuntimeError, match="before the injection"):
        witness.latency_ms()
    witness.injected = 0.0
    assert witness.latency_ms() is None


def test_a_stopped_walk_still_counts_for_odometry():
    stopped = odometry.scenario("default", "flat", 1, 10).but(
        faults=[{"name": "operator-stop", "at": 3}]
    )
    found = odometry.score(walk(stopped))
    assert found["ending"] == "stopped" and np.isfinite(found["drift"]).all()
