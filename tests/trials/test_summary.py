import json
import math
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from surefoot.go2.body import GRAVITY, MASS
from surefoot.safety.faults import Fault
from surefoot.trials.metrics import moving_mean
from surefoot.trials.summary import summarise, summarise_log
from tests.trials.runs import make_header, messages, rolled, trial_of


def test_figures_match_those_worked_out_by_hand(stream):
    expected = {
        "fell": False,
        "stop_reason": None,
        "speed_source": "truth",
        "walk_seconds": 4,
        "scored_seconds": 2,
        "vx_mean": 0.4,
        "vx_rmse": math.sqrt(0.1**2 + 0.1**2 / 2),
        "vx_rmse_stride": 0.1,
        "estimate_vx_rmse": 0.02,
        "estimate_vx_bias": 0.02,
        "roll_rmse": 0.1,
        "pitch_rmse": 0,
        "command_smoothness": 49 * (0.01**2 + 0.02**2),
        "vx_residual": 0.03,
        "supervisor_compute_mean": 0.002,
        "cost_of_transport": 12 * 5 / (MASS * GRAVITY * 0.4),
        "policy_hz": 50,
        "supervisor_hz": 25,
        "lowcmd_hz": 500,
    }
    summary = summarise(trial_of(stream))
    assert {key: summary[key] for key in expected} == approx(expected)


def test_a_log_read_in_pieces_scores_the_same(stream, log, small_pieces):
    assert summarise_log(log) == summarise(trial_of(stream))


def test_without_truth_speed_is_the_estimate_and_says_so(stream):
    summary = summarise(trial_of(m for m in stream if m[0] != "/truth"))
    assert (summary["speed_source"], summary["estimate_vx_rmse"]) == ("estimate", None)
    assert (summary["vx_mean"], summary["roll_rmse"]) == approx((0.42, 0.1))


def test_truth_is_enough_without_the_wire(stream):
    summary = summarise(trial_of(m for m in stream if not m[0].startswith("/low")))
    assert (summary["vx_mean"], summary["lowcmd_hz"]) == (approx(0.4), None)


def test_each_walk_settles_and_slowing_is_not_scored():
    trial = trial_of(messages(8, walks=[(0, 3), (4, 7.5)]))
    trial.guard["slowing"] = trial.guard["time"] >= 7
    summary = summarise(trial)
    assert (summary["walk_seconds"], summary["scored_seconds"]) == approx((6, 2))
    assert summary["vx_rmse_stride"] == approx(0.1)


@pytest.mark.parametrize(("degrees", "fell"), [(59, False), (61, True)])
def test_a_tilt_at_any_time_is_a_fall(stream, degrees, fell):
    true, sensed = trial_of(stream), trial_of(m for m in stream if m[0] != "/truth")
    true.truth["quaternion"][-1] = rolled(math.radians(degrees))
    sensed.lowstate["imu_state"]["quaternion"][-1] = rolled(math.radians(degrees))
    assert summarise(true)["fell"] is summarise(sensed)["fell"] is fell


@pytest.mark.parametrize(
    ("start", "end", "kinds"),
    [(0.2, 0.9, []), (1.5, 1.57, ["scrape"]), (1.5, 2.0, ["fell", "collapse"])],
)
def test_the_trunk_on_the_ground_is_a_fall_only_if_it_stays_there_in_a_walk(
    stream, start, end, kinds
):
    true, sensed = trial_of(stream), trial_of(m for m in stream if m[0] != "/truth")
    true.truth["trunk_contact"][round(100 * start) : round(100 * end)] = True
    sensed.guard["height"][round(500 * start) : round(500 * end)] = 0.08
    for summary in map(summarise, (true, sensed)):
        assert [k for k in ("fell", "rollover", "collapse", "scrape") if summary[k]] == kinds


def test_a_policy_that_never_moves_gets_a_hint_and_a_refusal_is_named(stream):
    trial = trial_of(stream)
    assert (summarise(trial)["hint"], summarise(trial)["refusals"]) == (None, [])
    trial.truth["velocity"] *= 0.1
    trial.guard["refusal"][9] = 2
    summary = summarise(trial)
    assert "barely moved" in summary["hint"] and summary["refusals"] == ["not_upright"]


def test_a_stop_is_named_and_a_short_walk_has_rates_if_it_lasts_two_seconds():
    summary = summarise(trial_of(messages(2, stop=1.5)))
    assert (summary["stop_reason"], summary["stop_time"]) == ("tilt", 1.5)
    assert (summary["faults"], summary["vx_rmse"], summary["policy_hz"]) == (["tilt"], None, None)
    barely_scored = summarise(trial_of(messages(3.2, stop=3.03)))
    assert barely_scored["policy_hz"] == approx(50, abs=0.5)


def test_cost_of_transport_counts_the_declared_payload(stream):
    trial = replace(trial_of(stream), header=make_header(config={"sim": {"payload": 5.0}}))
    assert summarise(trial)["cost_of_transport"] == approx(60 / ((MASS + 5) * GRAVITY * 0.4))


def test_garbage_and_emptiness_give_valid_json(stream):
    trial = trial_of(m for m in stream if m[0] != "/truth")
    trial.lowstate["imu_state"]["quaternion"][2000:2003] = [[np.nan], [np.inf], [3e38]]
    summary = summarise(trial)
    assert (summary["fell"], summary["roll_rmse"]) == (False, approx(0.1))
    json.dumps([summary, summarise(trial_of([]))], allow_nan=False)


def test_messages_that_the_log_lost_do_not_lower_a_rate(stream):
    assert summarise(trial_of(m for m in stream if not 3.5 < m[2] < 4))["lowcmd_hz"] == 500


def test_lockstep_leaves_out_what_the_wall_clock_decides(stream):
    trial = replace(trial_of(stream), header=make_header(lockstep=True))
    before = summarise(trial)
    trial.supervisor["compute"] *= 2
    assert summarise(trial) == before


def test_moving_mean_is_a_convolution():
    values = np.random.default_rng(0).normal(size=300)
    means = moving_mean(np.arange(300) * 0.01, values)
    assert np.isnan(means[:50]).all()
    assert means[50:] == approx(np.convolve(values, np.ones(50) / 50, "valid")[1:])


def test_a_stop_that_a_stalled_computer_caused_gets_a_hint():
    trial = trial_of(messages(2, stop=1.5))
    trial.guard["stop_reason"][750:] = Fault.GUARD_LOST
    assert summarise(trial)["hint"] is None
    trial.guard["time"][750:] += 0.1
    assert "did not run the guard for 102 ms" in summarise(trial)["hint"]
    trial.guard["compute"][749] = 0.1  # its own slowness
    assert summarise(trial)["hint"] is None


@pytest.mark.parametrize(
    ("computed", "queued", "compute", "hint"),
    [
        (0.001, 0.0, 0.0, "did not run the controller for 120 ms"),
        (0.001, 0.0, 0.1, "did not run the controller for 120 ms"),  # frozen in mid-tick
        (0.001, 0.1, 0.0, "Other programs kept the controller off its core for 120 ms"),
        (0.1, 0.0, 0.0, "itself computed for 100 ms"),  # the supervisor held the interpreter
    ],
)
def test_the_hint_tells_a_frozen_host_from_a_busy_core_and_our_own_slowness(
    computed, queued, compute, hint
):
    trial = trial_of(messages(2, stop=1.5))
    trial.guard["stop_reason"][750:] = Fault.CONTROLLER_LOST
    trial.policy["time"][74 + bool(compute) :] += 0.1
    for name, value in {"computed": computed, "queued": queued, "compute": compute}.items():
        trial.policy[name][74] = value
    assert hint in summarise(trial)["hint"]


@pytest.mark.parametrize(
    ("load", "height", "ending"), [(1, 0.3, "finished"), (0.3, 0.3, "fell"), (1, 0.12, "fell")]
)
def test_a_trunk_that_touches_something_has_collapsed_unless_the_robot_stands(
    stream, load, height, ending
):
    trial = trial_of(stream)
    touching = (trial.truth["time"] > 2) & (trial.truth["time"] < 3)
    trial.truth["trunk_contact"], trial.guard["height"] = touching, height
    trial.truth["foot_force"] = MASS * GRAVITY / 4 * np.where(touching, load, 1)[:, None]
    summary = summarise(trial)
    assert (summary["ending"], summary["scrape"]) == (ending, ending == "finished")


@pytest.mark.parametrize(
    ("until", "stop", "ending", "reason"),
    [
        (3, Fault.NONE, "finished", None),
        (99, Fault.NONE, "blocked", "blocked"),
        (99, Fault.REPEATED_CATCHES, "blocked", "blocked"),
        (99, Fault.MOTOR_ERROR, "stopped", "motor_error"),
        (3, Fault.REPEATED_CATCHES, "stopped", "repeated_catches"),
    ],
)
def test_a_run_ends_blocked_if_it_never_got_away(stream, until, stop, ending, reason):
    trial = trial_of(stream)
    time = trial.guard["time"]
    trial.guard["faults"] = ((time >= 2) & (time < until)).astype(np.int64) << Fault.BLOCKED
    trial.guard["stop_reason"], trial.guard["pose"] = stop * (time > 3.5), (1.5, -0.25, 0)
    summary = summarise(trial)
    assert (summary["ending"], summary["stop_reason"]) == (ending, reason)
    assert summary["blocked"] == {"time": approx(2, abs=0.003), "x": 1.5, "y": -0.25}
