"""One walk through the whole stack in lockstep, and how it ended."""

from itertools import accumulate

import numpy as np

from surefoot.arrays import Array
from surefoot.evaluation.preflight.candidate import Walk
from surefoot.go2.joints import MAX_TORQUE
from surefoot.policy_export.policy import Policy
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import Mode
from surefoot.safety.motions import BLEND_TIME
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS
from surefoot.trials.summary import summarise
from surefoot.trials.tables import Table
from surefoot.trials.trial import Trial

SETTLING = 1.0  # s at the start of each step that are not scored


def simulate(policy: Policy, walk: Walk, whole: bool = True, wire: bool = True) -> Trial:
    """Unless `whole`, the trial ends with the script, or at the first stop."""
    until = None if whole else lambda tick: bool(tick.stop_reason or tick.slowing)
    return run_lockstep(policy, walk.config, walk.script, wire=wire, until=until)


def spans(walk: Walk) -> dict[str, tuple[float, float]]:
    """When each step begins and ends, on the run's clock."""
    edges = list(accumulate((step.duration for step in walk.steps.values()), initial=WALK_BEGINS))
    return {name: (edges[i], edges[i + 1]) for i, name in enumerate(walk.steps)}


def velocity_of(trial: Trial) -> Array:
    """(n, 3): the true vx, vy and wz."""
    truth = trial.truth
    return np.column_stack([truth["velocity"][:, :2], truth["angular_velocity"][:, 2]])


def walking(walk: Walk, table: Table) -> Table:
    """The rows in which the policy alone drove the robot."""
    time = table["time"] - WALK_BEGINS
    rows: Table = table[(time > BLEND_TIME) & (time < walk.script.duration)]
    return rows


def motor_load(trial: Trial, walk: Walk) -> Array:
    """(n, 12): torque as a share of each motor's limit."""
    torque = walking(walk, trial.lowstate)["motor_state"]["tau_est"][:, :12]
    load: Array = np.abs(torque) / MAX_TORQUE
    return load


def bypassed_share(trial: Trial, walk: Walk) -> float:
    return float((walking(walk, trial.guard)["response"] >= Response.BYPASS).mean())


def column_rms(values: Array) -> Array:
    rms: Array = np.sqrt(np.square(values, dtype=float).mean(axis=0))
    return rms


def mishap(trial: Trial, walk: Walk) -> tuple[float, str] | None:
    """When the robot first fell or was stopped, and a phrase that says so."""
    summary = summarise(trial)
    guard, truth = trial.guard, trial.truth
    events = []
    if summary["stop_reason"]:
        fault = Fault[summary["stop_reason"].upper()]
        events.append((summary["stop_time"], f"stopped because {fault.explanation}"))
    walking = guard["time"][guard["mode"] == Mode.WALKING]
    if len(walking):
        on_its_feet = (truth["time"] >= walking[0]) & (truth["time"] <= walking[-1])
        if len(grounded := truth["time"][truth["trunk_contact"] & on_its_feet]):
            events.append((float(grounded[0]), "the trunk hit the ground"))
    elif not events:
        events.append((0.0, "never got up to walk"))
    if summary["fell"] and not events:
        events.append((float(truth["time"][-1]), "fell over"))
    if not events:
        return None
    time, what = min(events)
    if not WALK_BEGINS + 0.01 < time < WALK_BEGINS + walk.script.duration:
        return time, f"{what}, {'before' if time < WALK_BEGINS + 0.02 else 'after'} the walk"
    return time, f"{what}, {time - WALK_BEGINS:.1f} s into the walk"
