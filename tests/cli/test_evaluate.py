import json

import pytest

from surefoot.errors import InputError
from tests.cli.command_line import invoke

STUDY = """
command: [0.5, 0, 0]
duration: 3
seeds: 2
sim: {terrain: rough}
variants:
  policy: {controller: policy}
  footholds: {controller: gp-mpc, supervisor: {terrain_input: footholds}}
"""


def surefoot(*arguments):
    return json.loads(invoke(*arguments, "--json")[1])


def untimed(outcome):
    return [trial | {"supervisor_ms": None} for trial in outcome["trials"]]


def test_workers_shards_and_resuming_all_give_the_same_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.yaml").write_text(STUDY)
    pooled = surefoot("evaluate", "study.yaml", "--workers", 2)
    assert (pooled["ran"], pooled["report"]) == (4, "results/study/report/index.html")
    assert len({trial["vx_rmse"] for trial in pooled["trials"]}) == 4

    alone = "evaluate", "study.yaml", "--workers", 1
    assert surefoot(*alone, "--shard", "2/2", "-o", "b")["ran"] == 2
    with pytest.raises(InputError, match="2 of 4 trials are missing"):
        surefoot(*alone, "--merge", "b")
    surefoot(*alone, "--shard", "1/2", "-o", "a")
    merged = surefoot(*alone, "--merge", "a", "--merge", "b", "-o", "merged")
    assert untimed(merged) == untimed(pooled) and merged["comparisons"] == pooled["comparisons"]

    [journal] = tmp_path.glob("results/study/journal/*")
    journal.write_bytes(journal.read_bytes()[:-40])  # as a kill in mid-write leaves it
    resumed = surefoot(*alone)
    assert (resumed["ran"], resumed["report"]) == (1, "results/study/report_2/index.html")
    assert untimed(resumed) == untimed(pooled)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["papr"], "Did you mean 'paper'"),
        (["terrain", "--shard", "0/4"], "I from 1 to N"),
        (["terrain", "--shard", "1/4", "--merge", "."], "Give one"),
        (["terrain", "--sim", "gazebo"], "mujoco"),
        (["terrain", "--merge", "absent"], "not a folder"),
        (["terrain", "-o", "file/results"], "cannot write"),
    ],
)
def test_bad_options_are_refused_before_any_trial(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=said):
        surefoot("evaluate", *arguments)


def test_a_run_that_read_the_height_map_replays_exactly(tmp_path):
    config, log = tmp_path / "config.yaml", tmp_path / "run.mcap"
    config.write_text("controller: gp-mpc\nsupervisor: {terrain_input: height-map}")
    run = "run", "--config", config, "--terrain", "rough", "--command", "0.5,0,0", "--duration", 2
    with pytest.raises(InputError, match="only a lockstep run has a height map"):
        surefoot(*run, "--log", log)
    surefoot(*run, "--lockstep", "--log", log)
    assert surefoot("replay", log)["largest_difference"]["supervisor command"] == 0
