"""The demo's two pictures."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from surefoot.trials.metrics import STRIDE, moving_mean, within
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import signals_of
from surefoot.trials.summary import SETTLING, catches_of, summarise_signals, walks_of

_COLOURS = ("#d9730d", "#1f6fd0")

_SHOWN = -0.5, 2.5  # s from the shove


def draw_gain(logs: dict[str, Path], picture: Path) -> None:
    """Forward speed under several controllers: logs of the same single walk, by legend."""
    axes = _axes()
    for (label, log), colour in zip(logs.items(), _COLOURS, strict=True):
        signals = signals_of(read_pieces(log))
        summary, walk, motion = summarise_signals(signals), walks_of(signals.guard), signals.motion
        if summary["vx_rmse_stride"] is None:  # it was stopped before the scored part
            continue
        during, speed = within(motion["time"], walk), motion["velocity"][:, 0]
        time = motion["time"][during] - walk[0, 0]
        axes.plot(time, speed[during], color=colour, alpha=0.2, linewidth=0.7)
        legend = f"{label}: {summary['vx_rmse_stride']:.3f} m/s RMS error"
        axes.plot(time, moving_mean(motion["time"], speed)[during], color=colour, label=legend)
    guard = signals.guard[within(signals.guard["time"], walk)]
    since = guard["time"] - guard["time"][0]
    axes.plot(since, guard["wanted"][:, 0], "k--", linewidth=1, label="wanted")
    axes.axvspan(0, SETTLING, color="0.94", zorder=0)
    axes.set(xlabel="time walking, s (the grey part is not scored)", ylabel="forward speed, m/s")
    axes.set_title(
        f"True speed of a virtual Go2: each sample, and its {STRIDE:g} s mean", loc="left"
    )
    axes.margins(x=0)
    axes.legend(loc="lower right", frameon=False)
    axes.figure.savefig(picture)


def draw_catch(logs: dict[str, Path], shoved_at: float, picture: Path) -> None:
    """The same shove, with and without the catch, by legend. `shoved_at` is on their clock, s."""
    axes = _axes()
    for (label, log), colour in zip(logs.items(), _COLOURS, strict=True):
        signals = signals_of(read_pieces(log))
        time, tilt = signals.motion["time"] - shoved_at, np.degrees(signals.motion["tilt"])
        axes.plot(time, tilt, color=colour, label=label)
        for number, span in enumerate(catches_of(signals.guard) - shoved_at):
            name = None if number else "the catcher has the legs"
            axes.axvspan(*span, color=colour, alpha=0.1, linewidth=0, label=name)
    axes.set(xlim=_SHOWN, ylim=(0, 185), yticks=range(0, 181, 45))
    axes.set(xlabel="time from the shove, s", ylabel="tilt of the trunk, degrees")
    axes.set_title("A virtual Go2 takes the same shove twice", loc="left")
    axes.legend(loc="center right", frameon=False)
    axes.figure.savefig(picture)


def _axes() -> Any:
    axes = Figure((8, 3.6), dpi=120, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes
