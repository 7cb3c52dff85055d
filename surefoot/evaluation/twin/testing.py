"""A twin and the stock model, each replayed against motion that the fit did not see."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.state import PERIOD
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.prediction import predict, recorded
from surefoot.sim2real.fitting.recording import Recording
from surefoot.sim2real.fitting.twin import OF_JOINTS, Twin
from surefoot.sim2real.sim_config import SimConfig

# Steps before a replay starts again from the log. Open loop, no walk stays up for long.
_WALKING, _HANGING = 125, 250
_MOST_SECONDS = 10.0


class Replay(NamedTuple):
    """Joint angles, rad, in stretches: (stretches, steps, 12)."""

    times: Array  # (stretches, steps) s since the first began
    log: Array
    twin: Array
    stock: Array
    # By quantity: the RMS error of the twin if that alone is as in the stock model.
    without: dict[str, float]

    def error(self, angles: Array) -> float:
        return _rms(angles - self.log)


def replay(twin: Twin, unseen: Recording) -> Replay | None:
    """None if too little is left."""
    steps = _HANGING if twin.hangs else _WALKING
    starts = unseen.starts(steps, steps)[: round(_MOST_SECONDS / PERIOD / steps)]
    if not len(starts):
        return None
    bare, values = SimConfig(suspended=twin.hangs), twin.estimate.values
    body = SimConfig(suspended=twin.hangs, **twin.settings())
    kinds = {"delay": np.array([p.DELAY])} | OF_JOINTS
    robots = np.tile(values, (len(kinds) + 1, 1))
    for robot, kind in zip(robots[1:], kinds.values(), strict=True):
        robot[kind] = p.STOCK[kind]
    log = recorded(unseen, starts, steps)
    fitted, *others = predict(unseen, starts, steps, robots, body)
    stock, unloaded = predict(unseen, starts, steps, np.array([p.STOCK, values]), bare)
    without = dict(zip(kinds, others, strict=True)) | ({"load": unloaded} if twin.carries else {})
    times = PERIOD * (starts[:, None] - starts[0] + np.arange(steps))
    return Replay(times, log, fitted, stock, {k: _rms(v - log) for k, v in without.items()})


def _rms(errors: Array) -> float:
    return float(np.sqrt((errors**2).mean()))
