"""A batch walks the same robots, ground, shoves and commands as the whole stack does."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.walkers import load_walker
from surefoot.deploy.script import Script, Step
from surefoot.evaluation import scenario
from surefoot.evaluation.batches import walk_batch, walk_in_batches
from surefoot.evaluation.scenario import Scenario
from surefoot.go2.body import MASS
from surefoot.go2.rotations import roll_pitch_yaw
from surefoot.policy_export.batched import BatchedPolicy
from surefoot.safety.faults import Fault
from surefoot.sim2real.batch.contacts import ground_heights
from surefoot.sim2real.batch.fleet import Fleet
from surefoot.sim2real.batch.tiles import CELL, tiles_of
from surefoot.sim2real.batch.world import BatchedWorld
from surefoot.sim2real.physics.terrain import make_terrain
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.sim2real.sim_config import SimConfig
from surefoot.workers import Workers

AHEAD = Script.constant((0.5, 0, 0), 3)


def bare(policy, plan=AHEAD, **sim):
    config = RunConfig(controller="policy", catch="none", sim=sim)
    return Scenario(policy, config, plan, hook=scenario.before_lying_down)


def stack_velocity(outcome, time):
    clock = outcome.trial.truth["time"] - WALK_BEGINS
    return np.column_stack([np.interp(time, clock, axis) for axis in outcome.velocity.T])


def test_commands_are_ramped_as_the_guard_ramps_them(walker):
    steps = [Step(duration=0.3, vx=0.8), Step(duration=1.5, vy=-0.3, wz=0.9), Step(duration=0.7)]
    walk = bare(walker, Script(steps=steps)).but(safety={"max_acceleration": 0.7})
    (trace,), guard = walk_batch([walk]), scenario.walk(walk).trial.guard
    clock, time = guard["time"] - WALK_BEGINS, trace.time - trace.time[0]
    expected = [np.interp(time, clock, axis) for axis in guard["wanted"].T]
    np.testing.assert_allclose(trace.command.T, expected, atol=0.02)


def test_each_field_robot_walks_as_it_does_in_the_stack(shared):
    policy = load_walker("rl_lab_isaac_order")
    walks = [bare(policy, variation="field", seed=seed, payload=2 * seed) for seed in range(4)]
    pairs = [
        [
            each[trace.time > 1, 0].mean()
            for each in (trace.velocity, stack_velocity(outcome, trace.time))
        ]
        for trace, outcome in zip(walk_batch(walks), map(scenario.walk, walks), strict=True)
    ]
    batch, stack = np.transpose(pairs)
    assert np.ptp(stack) > 0.06
    np.testing.assert_allclose(batch, stack, atol=0.02)


def test_a_load_sits_where_the_config_puts_it(walker):
    sims = [bare(walker, payload=5, payload_at=(x, 0, 0.1)).config.sim for x in (-0.1, 0.2)]
    batch = Fleet(walker, sims).world._batch
    centres, trunks = batch.bind("subtree_com")[:, 1], batch.bind("xpos")[:, 1]
    batch.forward()
    behind, ahead = (centres - trunks)[:, 0]
    assert ahead - behind == pytest.approx(0.3 * 5 / (MASS + 5), abs=0.003)


@pytest.mark.parametrize("terrain", ["rough", "slope", "steps"])
def test_the_ground_is_the_configs(terrain):
    configs = [SimConfig(), *(SimConfig(terrain=terrain, seed=seed) for seed in (1, 2))]
    tiles, tile = tiles_of(configs)
    points = np.random.default_rng(0).uniform(-6, 6, (3, 500, 2))
    if terrain == "steps":  # a riser lies on the nearest edge of a cell
        points = (points // CELL + 0.5) * CELL
    expected = [
        make_terrain(config).heights(each) for config, each in zip(configs, points, strict=True)
    ]
    np.testing.assert_allclose(ground_heights(*tiles, tile, points), expected, atol=0.01)
    assert np.ptp(expected[1]) > 0.05


def test_a_shove_moves_only_its_robot_and_a_hard_one_fells_it(walker):
    def shoved(force):
        return bare(
            walker, pushes=[{"time": WALK_BEGINS + 1, "force": (0, force, 0)}] * bool(force)
        )

    quiet, nudged, felled = walk_batch([shoved(force) for force in (0, 150, 2000)])
    in_stack = stack_velocity(scenario.walk(shoved(150)), nudged.time)
    assert nudged.velocity[:, 1].max() == pytest.approx(in_stack[:, 1].max(), rel=0.15)
    assert quiet.velocity[:, 1].max() < 0.25 < nudged.velocity[:, 1].max()
    assert (quiet.fault, nudged.fault, felled.fault) == (Fault.NONE, Fault.NONE, Fault.TILT)
    assert 1 < felled.seconds < 2 and quiet.seconds == pytest.approx(3)


def test_a_scrape_is_counted_apart_from_a_collapse(walker):
    def pressed(seconds):
        push = {"time": WALK_BEGINS + 0.5, "force": (0, 0, -900), "duration": seconds}
        return bare(walker, Script.constant((0, 0, 0), 3), pushes=[push])

    scraped, collapsed = walk_batch([pressed(0.25), pressed(1.5)])
    assert (scraped.fault, scraped.scrapes) == (Fault.NONE, 1)
    assert (collapsed.fault, collapsed.scrapes) == (Fault.COLLAPSED, 0)


def test_targets_for_which_the_guard_would_damp_end_the_walk(shared, walker):
    late = bare(load_walker("newton48"), actuator={"delay": 0.024})
    assert walk_batch([late])[0].fault is Fault.TARGET_OSCILLATING
    assert scenario.walk(late).summary["stop_reason"] == "target_oscillating"
    wild = walker.described_as(walker.description.changed(action_scale=50.0, action_clip=None))
    assert walk_batch([bare(wild)])[0].fault is Fault.INVALID_TARGET


def test_a_robot_whose_physics_diverges_does_not_pass_for_one_that_walked(
    walker, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)  # for MuJoCo's own log
    step = BatchedWorld.step

    def thrown(world, *given):
        if world.clock[1] > 0.2:
            world.qvel[1, 0] = 1e12
        step(world, *given)

    monkeypatch.setattr(BatchedWorld, "step", thrown)
    assert [each.fault for each in walk_batch([bare(walker)] * 2)] == [0, Fault.INVALID_STATE]


def test_a_policy_that_scans_sees_the_ground_around_it_turned_with_its_heading(shared, monkeypatch):
    policy, exact = load_walker("isaaclab_rough_scan"), {"noise": 0, "drift": 0, "delay": 0}
    walk = bare(policy, Script.constant((0.3, 0, 0.6), 2), terrain="slope", mapper=exact)
    seen, step = [], BatchedPolicy.step
    monkeypatch.setattr(BatchedPolicy, "step", lambda *given: seen.append(given[1]) or step(*given))
    (trace,) = walk_batch([walk])
    (x, y, z), yaw = trace.position[-1], roll_pitch_yaw(seen[-1].quaternion[0])[2]
    points = x + 1j * y + np.exp(1j * yaw) * (policy.description.scan.points() @ [1, 1j])
    ground = make_terrain(walk.config.sim).heights(np.column_stack([points.real, points.imag]))
    assert yaw > 0.5 and np.ptp(ground) > 0.15
    np.testing.assert_allclose(seen[-1].outside["height_scan"][0], z - ground, atol=0.015)


def test_a_policy_of_another_period_keeps_real_time(walker):
    quicker = walker.described_as(walker.description.changed(period=0.018))
    usual, other = (walk_batch([bare(policy)])[0] for policy in (walker, quicker))
    assert other.seconds == pytest.approx(3, abs=0.018) and not other.fault
    assert other.position[-1, 0] == pytest.approx(usual.position[-1, 0], abs=0.2)


def short_walk(seed):
    walk = bare(load_walker("default"), variation="field", seed=seed)
    return replace(walk, plan=Script.constant((0.5, 0, 0), 0.3 + seed / 100))


def end_of(trace):
    return trace.seconds, *trace.position[-1]


def test_the_result_is_the_same_on_any_number_of_workers():
    with Workers(2, quiet=True) as two:
        found = [
            [
                score
                for batch in walk_in_batches(short_walk, range(50), end_of, each, "")
                for score in batch
            ]
            for each in (Workers(1, quiet=True), two)
        ]
    assert found[0] == found[1]
    np.testing.assert_allclose(
        [each[0] for each in found[0]], 0.3 + np.arange(50) / 100, atol=0.011
    )
