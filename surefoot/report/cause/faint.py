"""Signs that a flailing robot may show too. They count only when nothing shows clearly."""

import numpy as np

from surefoot.go2.joints import LEGS
from surefoot.report import charts
from surefoot.report.cause.approach import Approach, lasting, level_size, smoothed
from surefoot.report.cause.finding import Cause, Kind
from surefoot.report.cause.physical import caught_foot, slip

FAINT_SLIP, FAINT_HOLD = 0.55, 0.005  # as SLIP_SHARE and HOLD_IMPULSE
DRAG_TIME, DRAG_GRIP, DRAG = 0.5, 0.5, 0.12  # s; friction; of the weight, beyond that friction
GLIDE, GLIDE_SPEED = 0.15, 0.25  # m that loaded feet slide in 2 s; m/s
GLIDE_GRIP, ICE_GRIP = 0.25, 0.5  # level force over load: of such a foot; the most of any foot
STEP, STEP_TIME = 0.08, 0.1  # m between planted feet, for s. Rough ground gives up to 0.04.


def faint_sign(approach: Approach) -> Cause | None:
    cause = (
        caught_foot(approach, FAINT_HOLD)
        or _dragged_foot(approach)
        or slip(approach, FAINT_SLIP)
        or _glide(approach)
        or _step(approach)
    )
    return cause and cause._replace(evidence=[*cause.evidence, "This sign is faint."])


def _dragged_foot(approach: Approach) -> Cause | None:
    """A foot is pulled back for a whole stride, as by a cable that gives."""
    against = smoothed(approach.holding_back, DRAG_TIME)
    load = smoothed(approach.force[:, :, 2], DRAG_TIME).clip(0)
    counted = approach.only_feet_down & approach.recent(4.0)
    beyond = (against - DRAG_GRIP * load) * counted[:, None]
    if beyond.max() < DRAG * approach.weight:
        return None
    row, leg = np.unravel_index(beyond.argmax(), beyond.shape)
    onset = float(approach.time[row]) - DRAG_TIME / 2
    evidence = (
        f"For {DRAG_TIME} s from {onset:.2f} s the {LEGS[leg]} foot was pulled back with "
        f"{against[row, leg]:.0f} N on average, while it bore {load[row, leg]:.0f} N."
    )
    shown = [charts.FOOT_HEIGHT, charts.JOINT_ERRORS[1]]
    return Cause(Kind.CAUGHT_FOOT, f"a caught foot, {LEGS[leg]}", [evidence], onset, shown)


def _glide(approach: Approach) -> Cause | None:
    """Loaded feet slide under little level force, and no foot gets a hold."""
    load, speed = approach.force[:, :, 2], level_size(approach.foot_velocity)
    grip = level_size(approach.force) / load.clip(1)
    counted = approach.only_feet_down & approach.recent(2.0)
    loaded = (load > 0.2 * approach.weight) & counted[:, None]
    gliding = lasting(loaded & (grip < GLIDE_GRIP) & (speed > GLIDE_SPEED), 0.05)
    slid = (speed * gliding).sum(axis=0) * approach.period
    if slid.sum() < GLIDE or np.percentile(grip[loaded], 90) > ICE_GRIP:
        return None
    onset = float(approach.time[gliding.any(axis=1).argmax()])
    evidence = (
        f"From {onset:.2f} s loaded feet slid {slid.sum():.2f} m in all, {LEGS[slid.argmax()]} "
        f"furthest, under level forces of less than {GLIDE_GRIP:.0%} of their load."
    )
    return Cause(Kind.SLIP, "a slip", [evidence], onset, [charts.SLIP, charts.FOOT_FORCE])


def _step(approach: Approach) -> Cause | None:
    """Planted feet stand on different levels."""
    still = np.linalg.norm(approach.foot_velocity, axis=2) < 0.3
    counted = approach.only_feet_down & approach.recent(3.0)
    planted = (approach.force[:, :, 2] > 0.12 * approach.weight) & still & counted[:, None]
    planted, depth = smoothed(planted, 0.06) > 0.99, approach["foot_depth"]
    rise = depth.max(1, where=planted, initial=-1) - depth.min(1, where=planted, initial=1)
    apart = rise >= STEP
    if apart.sum() < approach.samples(STEP_TIME):
        return None
    onset = float(approach.time[apart.argmax()])
    evidence = f"From {onset:.2f} s the feet stood on levels {np.median(rise[apart]):.2f} m apart."
    shown = [charts.FOOT_HEIGHT, charts.ATTITUDE]
    return Cause(Kind.GROUND, "a step, or a steep slope", [evidence], onset, shown)
