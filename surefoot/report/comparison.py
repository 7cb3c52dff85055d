"""Which of several trials did best, in words."""

import numpy as np

from surefoot.report.digest import Digest
from surefoot.report.pages.blocks import Banner, Prose
from surefoot.report.story import Severity, ending_in_words

_TIE = 0.03  # a smaller share is called equal
_SAME_COMMAND = 0.03  # m/s or rad/s between the means of two walks' commands
# Summary key: what it is, its unit, and its scale. Lower is better. The first one decides.
_MEASURES = {
    "vx_rmse": ("forward speed error", "m/s RMS", 1.0),
    "vy_rmse": ("sideways speed error", "m/s RMS", 1.0),
    "wz_rmse": ("turning rate error", "rad/s RMS", 1.0),
    "tilt_max": ("greatest tilt", "degrees", 180 / np.pi),
    "cost_of_transport": ("cost of transport", "", 1.0),
}


def winner(logs: dict[str, Digest]) -> Banner:
    """Coming through beats any other ending. Among equals, the lower speed error wins."""
    endings = {key: ending_in_words(log) for key, log in logs.items()}
    sound = {
        key: log
        for key, log in logs.items()
        if endings[key].rank in (Severity.NORMAL, Severity.TROUBLED) and len(log.walks)
    }
    lines = [f"{key}, {log.path.name}: {endings[key].text}." for key, log in logs.items()]
    contenders = sound if len(sound) > 1 else logs
    ranks = {measure: _ranked(contenders, measure) for measure in _MEASURES}
    lines += [_sentence(measure, ranked) for measure, ranked in ranks.items() if len(ranked) > 1]
    lines += _caveats(logs)
    ranked = ranks["vx_rmse"]
    unknown = [key for key, ending in endings.items() if ending.rank == Severity.UNKNOWN]
    if unknown and len(sound) < 2:
        return Banner("warn", f"No winner: it is unknown how {', '.join(unknown)} ended", lines)
    if len(sound) == 1:
        others = "the other" if len(logs) == 2 else "the others"
        (only,) = sound
        title = f"{only} wins, {logs[only].path.name}: it came through, and {others} did not"
        return Banner("good", title, lines)
    if not sound:
        return Banner("bad", "No winner: no trial came through", lines)
    if len(ranked) < 2:
        return Banner("", "No winner: the walks are too short to score", lines)
    (best, first), (second, runner_up) = ranked[:2]
    if best >= (1 - _TIE) * second:
        title = f"A tie: the forward speed errors of {first} and {runner_up} are within {_TIE:.0%}"
        return Banner("", title, lines)
    title = (
        f"{first} wins, {logs[first].path.name}: its forward speed error is "
        f"{1 - best / second:.0%} lower than {runner_up}'s"
    )
    return Banner("good", title, lines)


def _ranked(logs: dict[str, Digest], measure: str) -> list[tuple[float, str]]:
    values = {key: log.summary[measure] for key, log in logs.items()}
    return sorted((value, key) for key, value in values.items() if value is not None)


def _sentence(measure: str, ranked: list[tuple[float, str]]) -> str:
    name, unit, scale = _MEASURES[measure]
    (best, first), (second, runner_up) = ranked[:2]
    figures = f"{scale * best:.3g} against {scale * second:.3g} {unit}".rstrip()
    if best >= (1 - _TIE) * second:
        return f"{name.capitalize()}: {first} and {runner_up} are level, {figures}."
    return f"{name.capitalize()}: {first} is {1 - best / second:.0%} below {runner_up}, {figures}."


def _caveats(logs: dict[str, Digest]) -> list[str]:
    caveats = []
    if len({log.summary["speed_source"] for log in logs.values()}) > 1:
        caveats.append("Some speeds are true and some estimated, so the errors are not alike.")
    if len({log.header.lockstep for log in logs.values()}) > 1:
        caveats.append("Some ran in real time and some on a virtual clock, which is never late.")
    if np.ptp([log.mean_command for log in logs.values()], axis=0).max() > _SAME_COMMAND:
        caveats.append("The commands differed, so the walks were not equally hard.")
    return [
        *caveats,
        Prose("One trial each is weak evidence: `surefoot evaluate` repeats them over seeds."),
    ]


def clocks(log: Digest, origin: float) -> str:
    """How the times in a log's own words lie on the charts, whose zero is at its `origin`."""
    if not len(log.walks):
        return "It never walked, so the charts show it on its log's own clock."
    return (
        f"Times above are on the log's own clock. The charts count from {origin:.2f} s, "
        f"when its walk began, so {log.focus:.2f} s here is {log.focus - origin:z.2f} s there."
    )
