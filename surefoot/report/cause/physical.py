"""Signs of what the world did to the robot. Each test gives a cause, or None.

Thresholds lie between what field robots show when walking and when each thing is done to them.
"""

import math

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.body import GRAVITY, MASS
from surefoot.go2.joints import LEGS, MAX_TORQUE
from surefoot.report import charts
from surefoot.report.cause.approach import Approach, lasting, level_size, smoothed
from surefoot.report.cause.finding import JOINT_LABELS, Cause, Kind

SHOVE_TIME, SHOVE_SPEED = 0.3, 1.3  # s; m/s gained in that time. Walking shows up to 0.6.
SLIP_TIME, SLIP_SHARE = 0.6, 0.68  # s; the share of that time in which no loaded foot grips
SLIDING, STILL = 0.2, 0.5  # m/s: a loaded foot that slides; a foot that is held back
LOADED = 0.15  # of the weight
BEST_GRIP = 0.8  # the most friction that level ground is taken to give
JOINT_DRAG = 0.05  # of the weight: the force at a foot that friction in its joints can mimic
TURNING_TIME = 0.03  # s. A swinging leg that turns round looks held, but for less than this.
HOLD_TIME, HOLD_IMPULSE = 2.0, 0.012  # s; s times the weight, beyond friction, within that time
LATE = 0.042  # s from a command to its torque's report. Field robots take up to 0.032.
HEAVY = 1.9  # times the bare robot's weight. Real ones report up to 1.5.
GIVING_WAY, GIVING_TIME = 3.0, 0.4  # times the force that the trunk feels; s. Flailing shows 2.4.
SATURATED, SATURATED_TIME = 0.95, 0.4  # of a motor's limit; s in the last 2 s

_DELAYS = np.arange(0, 0.2, 0.004)  # s
_SIDES = ("behind", "the right", "the front", "the left")

FAINT_SLIP, FAINT_HOLD = 0.55, 0.005  # as SLIP_SHARE and HOLD_IMPULSE
DRAG_TIME, DRAG_GRIP, DRAG = 0.5, 0.5, 0.12  # s; friction; of the weight, beyond that friction
GLIDE, GLIDE_SPEED = 0.15, 0.25  # m that loaded feet slide in 2 s; m/s
GLIDE_GRIP, ICE_GRIP = 0.25, 0.5  # level force over load: of such a foot; the most of any foot
STEP, STEP_TIME = 0.08, 0.1  # m between planted feet, for s. Rough ground gives up to 0.04.


def shove(approach: Approach) -> Cause | None:
    """The trunk accelerates in a way that the feet do not explain: a - sum(F) / m."""
    by_feet = approach.force.sum(axis=1) * GRAVITY / approach.weight
    unexplained = (approach["specific_force"] - by_feet) * approach.only_feet_down[:, None]
    gained = SHOVE_TIME * smoothed(unexplained, SHOVE_TIME)
    # Legs that press on each other, or on a wall, also leave a force unexplained, and move nothing.
    felt = smoothed(approach["specific_force"] * approach.only_feet_down[:, None], SHOVE_TIME)
    speed = np.minimum(level_size(gained), SHOVE_TIME * level_size(felt)) * approach.recent(2.0)
    if speed.max() < SHOVE_SPEED:
        return None
    # The first such push: a later one may be the ground's.
    first = int(np.argmax(speed >= SHOVE_SPEED))
    peak = first + int(speed[first : first + approach.samples(SHOVE_TIME)].argmax())
    side = _SIDES[round(math.atan2(gained[peak, 1], gained[peak, 0]) / (math.pi / 2)) % 4]
    near = np.abs(approach.time - approach.time[peak]) <= SHOVE_TIME
    size = level_size(smoothed(unexplained, 0.04)) * near
    onset = float(approach.time[np.argmax(size >= size.max() / 2)])
    evidence = (
        f"From {onset:.2f} s the trunk was given {speed[peak]:.1f} m/s within {SHOVE_TIME} s by a "
        "force that did not come through the feet."
    )
    title = f"a shove from {side}" + ", or a collision" * (side == "the front")
    return Cause(Kind.SHOVE, title, [evidence], onset, [charts.ACCELERATION, charts.SIDEWAYS])


def slip(approach: Approach, least: float = SLIP_SHARE) -> Cause | None:
    """Even the steadiest of the loaded feet slides."""
    speed, force = level_size(approach.foot_velocity), approach.force
    loaded = force[:, :, 2] > LOADED * approach.weight
    steadiest = np.where(loaded, speed, np.inf).min(axis=1)
    sliding = np.isfinite(steadiest) & (steadiest > SLIDING) & approach.upright
    share = smoothed(sliding, SLIP_TIME) * approach.recent(3.0)
    if share.max() < least:
        return None
    onset = float(approach.time[np.argmax(share >= least)]) - SLIP_TIME / 2
    since = (approach.time >= onset) & approach.upright
    slid = (speed * loaded)[since].sum(axis=0) * approach.period
    evidence = [
        f"From {onset:.2f} s the feet slid under load: at worst, none gripped for "
        f"{share.max():.0%} of {SLIP_TIME} s.",
        f"{LEGS[slid.argmax()]} slid furthest, about {slid.max():.2f} m.",
    ]
    return Cause(Kind.SLIP, "a slip", evidence, onset, [charts.SLIP, charts.FOOT_FORCE])


def caught_foot(approach: Approach, least: float = HOLD_IMPULSE) -> Cause | None:
    """A foot stays put against a level force that friction cannot give."""
    force, weight, against = approach.force, approach.weight, approach.holding_back
    beyond = against - BEST_GRIP * force[:, :, 2].clip(0) - JOINT_DRAG * weight
    still = np.linalg.norm(approach.foot_velocity, axis=2) < STILL
    held = beyond.clip(0) * still * (approach.only_feet_down & approach.recent(4.0))[:, None]
    held *= lasting(held > 0, TURNING_TIME)
    impulse = HOLD_TIME * smoothed(held, HOLD_TIME) / weight
    if impulse.max() < least:
        return None
    leg = int(impulse.max(axis=0).argmax())
    hardest = int(held[:, leg].argmax())
    onset = float(approach.time[np.argmax(held[:, leg] >= held[hardest, leg] / 3)])
    evidence = (
        f"From {onset:.2f} s the {LEGS[leg]} foot was held back, with "
        f"{against[hardest, leg]:.0f} N at {approach.time[hardest]:.2f} s while it bore "
        f"{max(force[hardest, leg, 2], 0):.0f} N. Friction cannot do that; an edge or a cable can."
    )
    shown = [charts.FOOT_HEIGHT, charts.JOINT_ERRORS[1]]
    return Cause(Kind.CAUGHT_FOOT, f"a caught foot, {LEGS[leg]}", [evidence], onset, shown)


def late_link(approach: Approach) -> Cause | None:
    """The delay d that best explains the reported torque, kp (q*(t - d) - q) - kd dq."""
    if not len(approach.traces["target"].time):
        return None
    q, dq, torque = (approach[name] for name in ("q", "joint_speed", "torque"))
    kp, kd = approach.held("kp"), approach.held("kd")
    implied = (torque + kp * q + kd * dq) / np.where(kp > 0, kp, np.nan)
    misfit = np.array(
        [np.nansum(np.abs(approach.held("target", delay) - implied)) for delay in _DELAYS]
    )
    delay = _DELAYS[misfit.argmin()]
    # Targets that hardly change fit every delay alike.
    if delay < LATE or not misfit.min() < 0.5 * misfit[0]:
        return None
    evidence = (
        f"Each command took about {1e3 * delay:.0f} ms to show in the torques that the robot "
        "reported. A sound link takes under 30 ms, and few policies are trained for more."
    )
    onset = float(approach.time[0])
    return Cause(Kind.LATE_LINK, "a late link", [evidence], onset, [charts.ANGLES[1], charts.AGE])


def overload(approach: Approach) -> Cause | None:
    """The motors report far more weight than the robot has."""
    carried = smoothed(approach.force[:, :, 2].sum(axis=1), 0.5)
    weight = max(approach.weight, float(np.percentile(carried, 75)))
    if weight < HEAVY * MASS * GRAVITY:
        return _giving_way(approach)
    evidence = [
        f"By their torques the legs carried {weight:.0f} N, and the bare robot weighs "
        f"{MASS * GRAVITY:.0f} N: the payload is heavy, or the motors give less than they report.",
        f"The trunk rode {np.median(approach.height):.2f} m above the feet.",
    ]
    shown = [charts.FOOT_FORCE, charts.HEIGHT]
    if cause := saturation(approach):
        evidence, shown = [*cause.evidence, *evidence], [*cause.charts, *shown]
        title = f"{cause.title}, under too much load"
        return Cause(Kind.OVERLOAD, title, evidence, cause.onset, shown)
    return Cause(Kind.OVERLOAD, "too much load on the legs", evidence, approach.stop, shown)


def _giving_way(approach: Approach) -> Cause | None:
    """Suddenly the legs report far more force than the trunk feels."""
    carried = smoothed(approach.force[:, :, 2].sum(axis=1), GIVING_TIME)
    felt = MASS * smoothed(approach["specific_force"][:, 2], GIVING_TIME).clip(0.7 * GRAVITY)
    ratio = carried / felt * (approach.upright & approach.recent(1.0))
    if ratio.max() < GIVING_WAY:
        return None
    peak = int(ratio.argmax())
    onset = float(approach.time[np.argmax(ratio >= GIVING_WAY)]) - GIVING_TIME
    evidence = (
        f"At {approach.time[peak]:.2f} s the legs pushed with {carried[peak]:.0f} N by their "
        f"torques, {ratio[peak]:.1f} times what the trunk felt: the motors lost their strength, or "
        "something bore down on the robot."
    )
    shown = [charts.FOOT_FORCE, charts.HEIGHT]
    return Cause(Kind.OVERLOAD, "legs that suddenly gave way", [evidence], onset, shown)


def saturation(approach: Approach) -> Cause | None:
    limited = (np.abs(approach["torque"]) > SATURATED * MAX_TORQUE) & approach.recent(2.0)[:, None]
    seconds: Array = limited.sum(axis=0) * approach.period
    joint = int(seconds.argmax())
    if seconds[joint] < SATURATED_TIME:
        return None
    onset = float(approach.time[limited[:, joint].argmax()])
    evidence = (
        f"From {onset:.2f} s the {JOINT_LABELS[joint]} motor spent {seconds[joint]:.2f} s at its "
        f"limit of {MAX_TORQUE[joint]:.1f} N m."
    )
    title = f"a saturated motor, {JOINT_LABELS[joint]}"
    return Cause(Kind.OVERLOAD, title, [evidence], onset, [charts.TORQUES[joint % 3]])


def faint_sign(approach: Approach) -> Cause | None:
    """One that a flailing robot may show too. It counts only when nothing shows clearly."""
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
