"""One picture of the same shove, with and without the catch."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import signals_of
from surefoot.trials.summary import catches_of

_COLOURS = ("#d9730d", "#1f6fd0")
_SHOWN = -0.5, 2.5  # s from the shove


def draw_catch(logs: dict[str, Path], shoved_at: float, picture: Path) -> None:
    """`logs` maps each legend's label to its log. `shoved_at` is on their clock, s."""
    figure = Figure((8, 3.6), dpi=120, layout="constrained")
    axes = figure.subplots()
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
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="center right", frameon=False)
    figure.savefig(picture)
