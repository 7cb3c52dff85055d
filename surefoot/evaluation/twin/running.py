"""Fit one recording, or each log of a folder."""

from pathlib import Path
from typing import Any, NamedTuple

from surefoot.errors import InputError
from surefoot.evaluation.twin.testing import Replay, replay
from surefoot.report.folder import logs_in
from surefoot.sim2real.fitting.recording import CommandResponse, read_for_fitting
from surefoot.sim2real.fitting.tracking_csv import CsvLayout, read_tracking_csv
from surefoot.sim2real.fitting.twin import Twin, fit_twin
from surefoot.supervisor.response_fit import fit_response
from surefoot.workers import cores, run_jobs

_MOST_WORKERS = 4  # each needs up to 1 GB


class Fit(NamedTuple):
    """All that came of one recording."""

    path: Path
    twin: Twin
    seconds: float  # of motion that it was fitted to
    replay: Replay | None
    started: float = 0.0  # Unix time, for a log
    supervisor: dict[str, Any] | None = None  # that section of the config
    response: tuple[str, ...] = ()  # the same in words

    def config(self) -> dict[str, Any]:
        supervisor = {"supervisor": self.supervisor} if self.supervisor else {}
        return {"sim": self.twin.settings(), **supervisor}


def fit_csv(path: Path, layout: CsvLayout) -> Fit:
    seen, unseen = read_tracking_csv(path, layout).split()
    twin = fit_twin(seen)
    return Fit(path, twin, seen.seconds, replay(twin, unseen))


def fit_log(path: Path, quiet: bool = False) -> Fit:
    log = read_for_fitting(path)
    seen, unseen = log.recording.split()
    twin = fit_twin(seen, quiet)
    return Fit(
        path, twin, seen.seconds, replay(twin, unseen), log.started, *_response(log.response)
    )


def fit_folder(folder: Path) -> tuple[list[Fit], dict[Path, str]]:
    """The logs that determine a twin, oldest first, and why each of the others does not."""
    logs = logs_in(folder)
    found = list(run_jobs(_attempt, logs, min(cores(), _MOST_WORKERS), "Logs"))
    left_out = {log: why for log, why in zip(logs, found, strict=True) if isinstance(why, str)}
    if len(left_out) == len(logs):
        raise InputError(f"{folder}: no log in it can be fitted. {logs[-1]}: {left_out[logs[-1]]}")
    return sorted((x for x in found if isinstance(x, Fit)), key=lambda x: x.started), left_out


def _attempt(path: Path) -> Fit | str:
    try:
        fit = fit_log(path, quiet=True)
    except InputError as error:
        return str(error).removeprefix(f"{path}: ")
    return fit if fit.twin.informative else "its motion determines too little."


def _response(walk: CommandResponse) -> tuple[dict[str, Any] | None, tuple[str, ...]]:
    if not len(walk.times):
        return None, ()
    try:
        response = fit_response(*walk)
    except InputError as error:
        return None, (f"Response: not fitted. {error}",)
    return response.config.model_dump(mode="json", exclude_unset=True), tuple(
        f"Response in {axis}: time constant {found.time_constant:.3f} s, gain {found.gain:.2f},"
        f" {found.explained:.0%} of the variance explained"
        for axis, found in response.axes.items()
    )
