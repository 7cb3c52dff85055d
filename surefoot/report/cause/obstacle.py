"""What held back a robot that got nowhere: something at its feet, or at its trunk."""

import numpy as np

from surefoot.go2.joints import LEGS
from surefoot.report import charts
from surefoot.report.cause.approach import Approach, Mask, lasting, smoothed
from surefoot.report.cause.finding import Cause, Kind
from surefoot.report.cause.physical import LOADED, STEP, STILL, TURNING_TIME
from surefoot.safety.obstacles import GRIP, STUB, STUB_SMOOTHING, SURE_THRUST, THRUST

HELD_TIME = 0.2  # s in all for which a foot must be held back. One clumsy step takes less.
_LEAST_HEIGHT = 0.03  # m. A lower foot is on the ground, as far as the legs can tell.
_SHOWN = [charts.FOOT_HEIGHT, charts.FOOT_FORCE]


def obstacle(approach: Approach, since: float, blocked: bool) -> Cause | None:
    """From `since` on it made no headway. Less thrust will do if the guard found it `blocked`."""
    rows = (approach.time >= since) & approach.upright
    if not rows.any():
        return None
    return _at_feet(approach, rows, since) or _at_trunk(
        approach, rows, since, THRUST if blocked else SURE_THRUST
    )


def _at_feet(approach: Approach, rows: Mask, since: float) -> Cause | None:
    """Feet are held back by more than friction can give."""
    load, against = approach.force[:, :, 2], approach.holding_back
    held = (smoothed(against - GRIP * load.clip(0), STUB_SMOOTHING) > STUB) & rows[:, None]
    held &= lasting(held, TURNING_TIME)
    seconds = held.sum(axis=0) * approach.period
    if seconds.max() < HELD_TIME:
        return None
    legs = np.flatnonzero(seconds >= max(HELD_TIME, seconds.max() / 2))
    feet = f"the {' and '.join(LEGS[leg] for leg in legs)} {'feet' if len(legs) > 1 else 'foot'}"
    held[:, np.setdiff1d(range(len(LEGS)), legs)] = False
    evidence = [
        f"Something held back {feet} for {held.any(axis=1).sum() * approach.period:.1f} s of the "
        f"last {rows.sum() * approach.period:.1f} s, with up to {against[held].max():.0f} N."
    ]
    height = approach.height[:, None] - approach["foot_depth"]
    still = np.linalg.norm(approach.foot_velocity, axis=2) < STILL
    planted = (load > LOADED * approach.weight) & still & rows[:, None]
    rise = max(
        (np.median(height[on, leg]) for leg, on in enumerate(planted.T) if on.any()), default=0
    )
    reach = np.percentile(height[held & still], 90) if (held & still).any() else 0
    what = "an edge or a cable"
    if rise >= STEP:
        what = f"a step of about {rise:.2f} m"
        evidence.append(f"Some feet already stood {rise:.2f} m above the others.")
    elif reach >= _LEAST_HEIGHT:
        what = f"a step or a wall at least {reach:.2f} m high"
        evidence.append(f"Lifting a foot by {reach:.2f} m did not clear it.")
    return Cause(Kind.GROUND, f"{feet} against {what}", evidence, since, _SHOWN)


def _at_trunk(approach: Approach, rows: Mask, since: float, least: float) -> Cause | None:
    """The feet push along the command and nothing moves, so something pushes back."""
    thrust = -float(approach.holding_back[rows].sum(axis=1).mean())
    if not thrust > least:
        return None
    evidence = (
        f"The feet pushed it on with {thrust:.0f} N on average, and none was held back. So "
        "something held the trunk or the thighs, as a tether also can."
    )
    return Cause(Kind.GROUND, "the trunk against a wall or a high step", [evidence], since, _SHOWN)
