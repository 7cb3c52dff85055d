"""Lays out the report."""

from collections.abc import Callable, Sequence
from pathlib import Path
from string import ascii_uppercase

import yaml

from surefoot.errors import InputError
from surefoot.trials.pages.blocks import COLOURS, Block, Grid, Listing, Row, Section, Text
from surefoot.trials.pages.render import render_page
from surefoot.trials.report import charts, figures, grids, story
from surefoot.trials.report.charts import Chart
from surefoot.trials.report.digest import Digest, digest_log
from surefoot.trials.summary import SETTLING

MOST_LOGS = len(COLOURS)
# Intervals per line, shared between the logs. It keeps the page under 10 MB at any length.
_BUCKETS = 1600
_CLOSE_UP_BUCKETS = 800


def trial_report(paths: Sequence[Path]) -> str:
    """The HTML page of one log, or of several side by side."""
    if len(paths) > MOST_LOGS:
        raise InputError(f"a report compares up to {MOST_LOGS} logs, and got {len(paths)}")
    digests = [digest_log(path, _BUCKETS // len(paths)) for path in paths]
    layout = _Layout(dict(zip(ascii_uppercase, digests, strict=False)))
    if len(paths) == 1:
        return render_page(paths[0].name, story.setting(digests[0].header), layout.sections())
    names = " against ".join(path.name for path in paths)
    return render_page(f"{len(paths)} trials side by side", names, layout.sections())


class _Layout:
    def __init__(self, logs: dict[str, Digest]) -> None:
        self._logs = logs
        self._alone = len(logs) == 1

    def sections(self) -> list[Section]:
        plots = {title: self._plots(rows) for title, rows in charts.SECTIONS.items()}
        plots["Joint tracking"].append(
            self._each(lambda key, log: [_lettered(key, grids.joints(log))])
        )
        if any(log.header.lockstep for log in self._logs.values()):
            plots["Loop timing"].insert(
                0, Text("Lockstep has a virtual clock, and times only the supervisor.")
            )
        return [
            Section("What happened", self._opening()),
            self._close_up(),
            Section("Metrics", self._metrics()),
            *(Section(title, blocks or [Text("Not recorded.")]) for title, blocks in plots.items()),
            Section("Set-up", [self._each(_set_up)]),
        ]

    def _each(self, blocks: Callable[[str, Digest], list[Block]]) -> Row:
        """A column for each log. `blocks` is given the log's letter, unless it is alone."""
        return Row([blocks("" if self._alone else key, log) for key, log in self._logs.items()])

    def _opening(self) -> list[Block]:
        if self._alone:
            (log,) = self._logs.values()
            details = Row([story.timeline(log), story.last_readings(log)])
            return [story.verdict(log), *story.cautions(log), story.headline(log), details]

        def outcome(key: str, log: Digest) -> list[Block]:
            banner = story.verdict(log)
            lines = [str(log.path), story.setting(log.header), *banner.lines]
            return [
                banner._replace(title=f"{key}: {banner.title}", lines=lines),
                *story.cautions(log),
            ]

        return [
            self._each(outcome),
            figures.overlay(self._logs),
            grids.differences(self._logs),
            self._each(lambda key, log: [_lettered(key, story.timeline(log))]),
            self._each(lambda key, log: [_lettered(key, story.last_readings(log))]),
        ]

    def _close_up(self) -> Section:
        reasons = [log.summary["stop_reason"] for log in self._logs.values()]
        rows = [charts.EVIDENCE[reason] for reason in reasons if reason in charts.EVIDENCE]
        rows = [row for n, row in enumerate(rows) if row not in rows[:n]] + charts.CLOSE_UP
        key = "Shading marks the walk."
        if any(reasons):
            key += " A red line marks the stop; what follows it may run off the scale."
        title = "Before the stop" if any(reasons) else "The last seconds"
        return Section(title, [Text(key), *self._plots(rows, close_up=True)])

    def _metrics(self) -> list[Block]:
        scope = Text(
            f"Scored over each walk, less its first {SETTLING:g} s and the slowing to a stand. "
            "A dash marks what the run gave no way to measure."
        )
        tables = grids.metrics(self._logs)
        return [scope, Row(tables) if len(self._logs) <= 2 else Row([list(tables)])]

    def _plots(self, rows: list[list[Chart]], close_up: bool = False) -> list[Block]:
        buckets = (_CLOSE_UP_BUCKETS if close_up else _BUCKETS) // len(self._logs)
        if not self._alone:
            rows = [[chart] for row in rows for chart in row]
        drawn = (
            [block for chart in row for block in figures.draw(chart, self._logs, buckets, close_up)]
            for row in rows
        )
        return [Row(cells) for cells in drawn if cells]


def _lettered(key: str, grid: Grid) -> Grid:
    return grid._replace(title=f"{key}: {grid.title}") if key else grid


def _set_up(key: str, log: Digest) -> list[Block]:
    header = log.header
    facts = {
        "Log": str(log.path),
        "Log format": str(header.format_version),
        "Policy": header.policy_name,
        "Policy SHA-256": log.policy_checksum,
        **header.versions,
    }
    config = yaml.safe_dump(
        header.config, sort_keys=False, allow_unicode=True, default_flow_style=None
    )
    return [
        _lettered(key, Grid((), list(facts.items()), "Files and versions", numeric=False)),
        Listing("Config, with every default filled in", config),
    ]
