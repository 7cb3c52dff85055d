"""`surefoot compare`: what it takes, who wins, and that it resumes."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from surefoot.errors import InputError, SurefootError
from surefoot.evaluation.comparison import measures, race, running
from surefoot.evaluation.comparison.entrants import enter, find_policies
from surefoot.evaluation.comparison.measures import BLOCK, Lap
from surefoot.evaluation.comparison.race import Runner
from surefoot.policy_export.policy import Policy, save_policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers
from tests.cli.command_line import invoke
from tests.policy_export.samples import FIELDS, describe, linear_model, write
from tests.policy_export.test_torch import make_actor

MARKUP = "=<b>late & weak"


def raced(seed, *kinds):
    """Each kind is falls an hour, the share of its commands that it makes, and its error."""
    random, runners = np.random.default_rng(seed), [Runner() for _ in kinds]

    def walk(some, blocks):
        for runner in some:
            rate, progress, error = kinds[runners.index(runner)]
            for _ in range(len(runner.blocks), blocks):
                draws = zip(random.random(BLOCK), random.gamma(4, 5 * error**2, BLOCK), strict=True)
                runner.blocks.append(
                    [Lap(luck < rate / 180, 20, 1, progress, off, 0, 0) for luck, off in draws]
                )

    best = race.winners(race.race(runners, walk, 0.4))
    return [runners.index(each) for each in best], [len(each.blocks) for each in runners]


def test_the_time_goes_to_the_close_call():
    best, blocks = raced(0, (60, 0.8, 0.1), (4, 0.8, 0.1), (30, 0.8, 0.1), (5, 0.8, 0.1))
    assert best == [1, 3]
    assert blocks == [race.FIRST_BLOCKS, race.MOST_BLOCKS] * 2


def test_equals_seldom_lose_and_a_third_of_the_falls_wins():
    equal, better = (10, 0.8, 0.1), (3.3, 0.8, 0.1)
    assert sum(0 not in raced(seed, equal, equal, equal)[0] for seed in range(60)) <= 3
    assert sum(raced(seed, equal, better, equal)[0] == [1] for seed in range(30)) >= 24


def test_standing_still_wins_nothing_and_tracking_only_breaks_a_tie():
    assert raced(0, (0, 0.1, 0.3), (20, 0.8, 0.1))[0] == [1]
    assert raced(0, (0, 0.1, 0.3), (0, 0.2, 0.3))[0] == []
    assert raced(0, (0, 0.8, 0.2), (0, 0.8, 0.1), (30, 0.8, 0.05))[0] == [1]
    assert raced(0, (0, 0.8, 0.104), (0, 0.8, 0.1))[0] == [0, 1]


def test_two_hundred_equals_end_within_the_budget():
    assert sum(raced(0, *[(5, 0.8, 0.1)] * 200)[1]) <= 3 * 200


@pytest.fixture
def run(tmp_path):
    """As rsl_rl leaves it."""
    write(tmp_path, {"surefoot.yaml": FIELDS | {"activation": "elu"}})
    write(tmp_path, {"exported/policy.onnx": linear_model()})
    for step in 50, 1000, 200:
        torch.save(
            {"actor_state_dict": make_actor("mlp").state_dict()}, tmp_path / f"model_{step}.pt"
        )
    return tmp_path


def test_a_runs_checkpoints_are_all_taken_and_a_cut_one_is_left_out(run, tmp_path_factory):
    (run / "model_1050.pt").write_bytes((run / "model_50.pt").read_bytes()[:500])
    found, exports = find_policies([run]), tmp_path_factory.mktemp("exports")
    entrants, unread = enter(found, [run], RunConfig(), exports, Workers(1))
    assert [each.name for each in entrants] == ["model_50.pt", "model_200.pt", "model_1000.pt"]
    assert list(unread) == ["model_1050.pt"] and "damaged" in unread["model_1050.pt"]
    assert len({each.digest for each in entrants}) == 1  # or a run could not resume
    with pytest.raises(InputError, match="damaged"):
        enter(found[2:], found[2:], RunConfig(), exports, Workers(1))


def test_runs_with_files_of_one_name_are_told_apart_and_share_the_narrowest_commands(tmp_path):
    for name, ahead in ("a", 0.4), ("b", 2):
        commands = FIELDS["commands"] | {"vx": [-1, ahead]}
        save_policy(Policy(linear_model(), describe(commands=commands)), tmp_path / name / "p.onnx")
    paths = [tmp_path / name / "p.onnx" for name in "aba"]
    entrants, _ = enter(paths, paths, RunConfig(), tmp_path, Workers(1))
    assert [each.name for each in entrants] == ["a/p.onnx", "b/p.onnx", "a/p.onnx (2)"]
    assert {each.candidate(RunConfig()).envelope.high[0] for each in entrants} == {0.4}
    assert find_policies([tmp_path / "a", tmp_path / "b"]) == [tmp_path / "a", tmp_path / "b"]


def test_what_cannot_be_compared_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="two or more"):
        invoke("compare", "default")
    with pytest.raises(InputError, match="no such file"):
        invoke("compare", "default", tmp_path / "typo", "--workers", 1, "-o", tmp_path / "out")
    with pytest.raises(InputError, match="exists"):
        invoke("compare", "default", "paper", "-o", tmp_path)
    write(tmp_path, {f"model_{n}.pt": b"" for n in range(201)})
    with pytest.raises(InputError, match="201 policies, past the limit of 200"):
        invoke("compare", tmp_path)


def test_copies_tie_ahead_of_a_worse_policy_and_an_interrupted_run_goes_on(
    walker, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_policy(walker, Path("run/a.onnx"))
    shutil.copyfile("run/a.onnx", "run/b.onnx")
    limp = walker.described_as(walker.description.changed(kp=8.0))
    save_policy(limp, Path(f"run/{MARKUP}.onnx"))
    # The same walks, but few and short.
    suite = running.read_suite(running.find_suite("default")).model_copy(update={"walk_seconds": 2})
    few = {
        n: s.model_copy(update={"levels": s.levels[:2], "needed": None}) for n, s in suite.margins
    }
    suite = suite.model_copy(update={"margins": suite.margins.model_copy(update=few)})
    monkeypatch.setattr(running, "read_suite", lambda _: suite)
    monkeypatch.setattr(running, "cache_folder", lambda *key: tmp_path / str(hash(key)))
    monkeypatch.setattr(measures, "STAIRS", measures.Search(levels=(0.04, 0.25)))
    monkeypatch.setattr("surefoot.evaluation.preflight.slams.WALK", 2.0)
    monkeypatch.setattr(race, "FIRST_BLOCKS", 1)
    monkeypatch.setattr(race, "MOST_BLOCKS", 1)
    walked = []

    def slam_block(candidate, number):
        walked.append(candidate.name)
        if len(walked) == 2:
            raise KeyboardInterrupt
        return measures.slam_block(candidate, number)

    monkeypatch.setattr(running, "slam_block", slam_block)
    with pytest.raises(SurefootError, match="goes on from here"):
        invoke("compare", "run", "--workers", 1)
    status, output = invoke("compare", "run", "--workers", 1, "--json")
    assert walked[2:] == walked[1:2]

    result = json.loads(output)
    a, b, worse = result["ranking"]
    assert (status, result["winner"], result["tied"]) == (0, None, ["a.onnx", "b.onnx"])
    assert a | {"policy": "", "path": ""} == b | {"policy": "", "path": ""}
    assert a["falls_per_hour"] < worse["falls_per_hour"] < worse["falls_per_hour_upper"]
    assert (a["highest_stair"], a["hardest_shove"], a["margins"]["payload"]) == (0.04, 50, 2)
    assert worse["highest_stair"] is None and a["slowest"]["forward"]["command"] <= 0.15
    with Path(result["folder"], "ranking.csv").open() as file:
        assert [row["policy"] for row in csv.DictReader(file)][2] == f"'{MARKUP}.onnx"
    assert "<b>late" not in Path(result["report"]).read_text()
    _, shown = invoke("compare", "run", "--workers", 1)
    assert "TIE: a.onnx, b.onnx" in shown and "comparison_2" in shown and len(walked) == 3
