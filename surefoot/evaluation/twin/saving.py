"""The files that a fit leaves."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import yaml

from surefoot.errors import InputError
from surefoot.evaluation.twin import page, trend
from surefoot.evaluation.twin.running import Fit
from surefoot.report.pages.render import render_page, write_csv
from surefoot.trials.disk import creating


class Files(NamedTuple):
    """Where they go. The others lie beside the config, under its name."""

    config: Path
    page: Path
    script: Path  # of a walk that would tell more
    trend: Path

    @classmethod
    def of(cls, source: Path, config: Path | None) -> "Files":
        """None of them exists yet."""

        def beside(path: Path) -> Files:
            ends = ".html", "-walk.csv", "-trend.csv"
            return cls(path, *(path.parent / (path.stem + end) for end in ends))

        if config:
            if taken := next(filter(Path.exists, beside(config)), None):
                raise InputError(f"{taken} exists and is left alone: choose another --output")
            return beside(config)
        numbers = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
        names = (Path("results", f"{source.absolute().stem}-fit{n}.yaml") for n in numbers)
        return next(files for files in map(beside, names) if not any(map(Path.exists, files)))


def save(files: Files, fits: Sequence[Fit], left_out: dict[Path, str] | None) -> None:
    """The config is the newest log's. `left_out` is None unless the logs are a folder's."""
    newest = fits[-1]
    verdict = page.verdict(newest, files.config, files.script)
    sections = page.sections(newest, verdict)
    with ExitStack() as stack:

        def write(path: Path, text: str) -> None:
            stack.enter_context(creating(path)).write_text(text, "utf-8")

        if left_out is not None:
            sections[1:1] = trend.sections(fits, left_out, files.trend.name)
            write_csv(stack.enter_context(creating(files.trend)), trend.records(fits))
        write(files.page, render_page("Your robot's twin", page.scope(newest), sections))
        if newest.twin.informative:
            config = yaml.safe_dump(newest.config(), default_flow_style=None, sort_keys=False)
            write(files.config, config)
        if page.ADVICE in verdict.lines:
            write(files.script, page.TELLING_WALK)
