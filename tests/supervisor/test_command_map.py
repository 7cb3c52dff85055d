"""The map from command to motion: its measurement, its cache, and what people are told of it."""

import numpy as np
import pytest

from surefoot.deploy.script import Script, Step
from surefoot.policy_export.loading import load_policy
from surefoot.safety.config import SafetyConfig
from surefoot.sim2real.batch import probe
from surefoot.sim2real.command_maps import map_of
from surefoot.sim2real.replaying import replay_log
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.running import Run
from surefoot.supervisor.command_map import CommandMap, Response

PUSHED = Response(gain=0.9, dead_band=0.1, start=0.25, push=0.4, may_push=True, slowest=0.09)
TIPPING = PUSHED.model_copy(update={"may_push": False})
MIXED = CommandMap(ways=(PUSHED, TIPPING, PUSHED, PUSHED, Response(slowest=None), PUSHED))


def test_the_probe_tells_a_policy_with_a_dead_band_from_one_without(walker, shared):
    keen = map_of(walker).ways[0]
    sticky = map_of(load_policy(shared / "policies" / "history_two_outputs")).ways[0]
    assert keen.may_push and sticky.may_push
    assert keen.gain == pytest.approx(1, abs=0.1) and abs(keen.dead_band) < 0.04
    assert keen.start < 0.15 < sticky.start and sticky.dead_band > 0.04


def test_a_way_in_which_planted_robots_tip_is_not_pushed(shared):
    forward, backward, *_ = map_of(load_policy(shared / "policies/gaits/stiff.onnx")).ways
    assert forward.may_push and not backward.may_push


def test_a_map_is_measured_once_and_again_for_another_description(walker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    probed = []
    monkeypatch.setattr(probe, "probe", lambda policy: probed.append(policy) or MIXED)
    softer = walker.described_as(walker.description.changed(kp=[20.0] * 12))
    assert [map_of(each) for each in (walker, walker, softer)] == [MIXED] * 3
    assert probed == [walker, softer]
    for path in tmp_path.rglob("map.json"):
        path.write_text("{")  # as after a power cut
    assert map_of(walker) == MIXED and len(probed) == 3


def test_a_policy_that_cannot_be_probed_still_runs(walker, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(probe, "probe", lambda _: 1 / 0)
    assert map_of(walker) == CommandMap()
    assert "could not be measured" in capsys.readouterr().err


def test_the_slowest_speeds_follow_from_the_allowed_correction():
    usual, none = (
        MIXED.slowest_speeds(SafetyConfig(max_correction=each))
        for each in ((0.4, 0.3, 0.5), (0, 0, 0))
    )
    assert (usual["forward"], usual["backward"], usual["turn_left"]) == (0.09, 0.25, None)
    assert none["forward"] == 0.25


def test_a_run_warns_of_commands_too_slow_and_replays_on_its_own_map(walker, tmp_path, capsys):
    steps = [{"vx": 0.1}, {"vx": -0.1}, {"vx": -0.2}, {"wz": 0.5}, {"vx": 0.4, "wz": 0.5}, {}]
    script, log = Script(steps=[Step(duration=0.2, **each) for each in steps]), tmp_path / "a.mcap"
    config = RunConfig(catch="none")
    Run(walker, "mine", config, log, script, lockstep=True, command_maps=(MIXED,)).execute()
    backward, turning = capsys.readouterr().err.splitlines()
    assert "'backward'" in backward and "0.25 m/s" in backward and "never went" in turning
    assert np.max(list(replay_log(log).largest.values())) == 0
    assert map_of(walker) != MIXED
