"""What decides a fall, what would mend it, and the slowest speeds."""

import numpy as np
import pytest
import yaml

from benchmarks.walkers import load_walker
from surefoot.deploy.script import Step
from surefoot.evaluation import scenario
from surefoot.evaluation.preflight import traits
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.retraining import TRAINERS, file_text, randomisation
from surefoot.evaluation.preflight.slams import Fall, Population, Slammed, on_field_robot
from surefoot.evaluation.preflight.slowest import slowest
from surefoot.evaluation.preflight.tour import tour_slowly
from surefoot.evaluation.preflight.traits import TRAITS, what_decides
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.workers import Workers

MOVES = [Step(duration=1, vx=0.4, vy=-0.3), Step(duration=1), Step(duration=1, vx=-0.4, wz=0.5)]


def outside(name):
    return Candidate(name, load_walker(name), RunConfig(controller="policy"))


def fall_of(candidate, seed, **sim):
    walk = on_field_robot("", candidate, Population(), seed, MOVES).but(sim=sim)
    return Fall(walk, Slammed(seed, 3, 1, 3, "fell", 0))


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(traits, "SECONDS", 2.5)
    monkeypatch.setattr(traits, "BATCH", 16)
    monkeypatch.setattr(traits, "_MOST_BATCHES", 1)


def test_a_policy_that_shakes_with_delay_is_told_from_which_delay(shared, brief):
    candidate = outside("newton48")
    falls = [fall_of(candidate, seed, actuator={"delay": 0.024}) for seed in range(4)]
    first, *_ = what_decides(candidate, falls, 0.5, Workers(1), in_stack=False)
    assert (first.trait, first.begins) == ("delay", pytest.approx(first.holds + 0.002))
    assert f"begin at {1000 * first.begins:g} ms of delay" in first.text
    below, above = (
        Slammed.in_the_stack(falls[0].walk.but(sim={"actuator": {"delay": delay}}), 0.5)
        for delay in (first.holds - 0.002, first.begins + 0.004)
    )
    assert not below.failure and "oscillate" in above.failure


def test_planted_weak_motors_are_named_and_a_fall_that_never_recurs_names_nothing(candidate, brief):
    weak = [fall_of(candidate, seed, actuator={"strength": 0.15}) for seed in range(4)]
    first, *_ = what_decides(candidate, weak, 0.5, Workers(1), in_stack=False)
    assert first.trait == "strength" and 0.15 <= first.begins < 0.6
    assert what_decides(candidate, [fall_of(candidate, 0)], 0.5, Workers(1), False) == []


@pytest.mark.parametrize("name", TRAITS)
def test_easing_a_trait_changes_that_trait_alone(walker, name):
    candidate = Candidate("", walker, RunConfig(sim={"payload": 2}))
    fall = fall_of(candidate, 1, friction=0.8, rolling_friction=0.01)
    walk = traits._as_drawn(fall.walk)
    eased = TRAITS[name].eased(walk, TRAITS[name].easiest)
    assert TRAITS[name].hardest([walk]) > 0 >= TRAITS[name].hardest([eased])
    changed = {other for other, each in TRAITS.items() if each.read(eased) != each.read(walk)}
    assert changed - {"low friction", "high friction"} <= {name}
    assert eased.script.duration == walk.script.duration


@pytest.mark.parametrize("name", sorted(TRAITS.keys() - {"supervisor"}))
def test_every_trait_has_keys_for_every_trainer(name):
    keys = randomisation([name], payload=3)
    assert list(keys) == list(TRAINERS) and all(keys.values())
    assert yaml.safe_load(file_text(keys)) == keys


def test_the_slowest_walk_is_where_the_stack_too_begins_to_move(shared):
    candidate = outside("rl_lab_isaac_order")
    found = slowest(candidate, "forward")

    def made(speed):
        steps = [Step(duration=4, vx=speed)]
        walks = [on_field_robot("", candidate, Population(), seed, steps) for seed in range(3)]
        outcomes = list(map(scenario.walk, walks))
        steady = [np.abs(each.trial.truth["time"] - WALK_BEGINS - 3) < 1 for each in outcomes]
        return np.median([o.velocity[at, 0].mean() for o, at in zip(outcomes, steady, strict=True)])

    assert made(found.command) == pytest.approx(found.made, abs=0.06)
    assert made(found.command - 0.1) < 0.04 < found.made


def test_a_fall_at_slow_commands_refuses_the_policy(candidate):
    slow = candidate.slow_tour()
    assert max(step.vx for step in slow.script.steps) == 0.15
    assert "of 0.15 m/s forward" in tour_slowly(slow).detail
    felled = tour_slowly(
        slow.but(sim={"pushes": [{"time": WALK_BEGINS + 1, "force": (0, 2000, 0)}]})
    )
    assert felled.required and not felled.passed and felled.walk
