"""One picture of forward speed under several controllers."""

from pathlib import Path

from matplotlib.figure import Figure

from surefoot.trials.metrics import STRIDE, moving_mean
from surefoot.trials.reader import read_pieces
from surefoot.trials.signals import signals_of
from surefoot.trials.spans import within
from surefoot.trials.summary import SETTLING, summarise_signals, walks_of

_COLOURS = ("#d9730d", "#1f6fd0")


def draw_gain(logs: dict[str, Path], picture: Path) -> None:
    """`logs` maps each legend's label to a log of the same single walk."""
    figure = Figure((8, 3.6), dpi=120, layout="constrained")
    axes = figure.subplots()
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
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(picture)
