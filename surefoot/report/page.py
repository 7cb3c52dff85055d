"""Lays out the report."""

from collections.abc import Callable, Sequence
from pathlib import Path
from string import ascii_uppercase

import yaml

from surefoot.errors import InputError
from surefoot.report import charts, grids, plots, story
from surefoot.report.charts import Chart
from surefoot.report.comparison import clocks, winner
from surefoot.report.digest import Digest, Resolution, digest_log
from surefoot.report.pages.blocks import COLOURS, Block, Grid, Listing, Prose, Row, Section, Text
from surefoot.report.pages.render import render_page
from surefoot.trials.summary import SETTLING

MOST_LOGS = len(COLOURS)


def trial_report(paths: Sequence[Path], at: float | None = None) -> str:
    """The HTML page of one log, or of several side by side.

    One log's page holds every sample around the time `at`, or else around the stop.
    """
    if len(paths) > MOST_LOGS:
        raise InputError(
            f"a report compares up to {MOST_LOGS} logs, and got {len(paths)}. For one table of "
            "many, give their folder."
        )
    if at is not None and len(paths) > 1:
        raise InputError("--at is a time in one log. Give one.")
    usual = Resolution()  # shared between the logs, it keeps a page under 15 MB
    resolution = Resolution(usual.seconds / len(paths), usual.blocks // len(paths), at)
    logs = [digest_log(path, resolution) for path in paths]
    if at is not None and not 0 <= at <= logs[0].end:
        raise InputError(f"--at: {paths[0]} runs from 0 to {logs[0].end:.1f} s, and got {at:g}.")
    return page_of(logs, at)


def page_of(logs: Sequence[Digest], at: float | None = None, shared_library: bool = False) -> str:
    layout = _Layout(dict(zip(ascii_uppercase, logs, strict=False)), at)
    title, subtitle = logs[0].path.name, story.setting(logs[0].header)
    if len(logs) > 1:
        title = f"{len(logs)} trials side by side"
        subtitle = " against ".join(log.path.name for log in logs)
    return render_page(title, subtitle, layout.sections(), layout.timeline, shared_library)


class _Layout:
    def __init__(self, logs: dict[str, Digest], at: float | None) -> None:
        self._logs = logs
        self._alone = len(logs) == 1
        self.timeline = plots.timeline(logs, at)
        self._origins = {each.name: each.origin for each in self.timeline.recordings}

    def sections(self) -> list[Section]:
        signals = {title: self._plots(each) for title, each in charts.SECTIONS.items()}
        if any(log.header.lockstep for log in self._logs.values()):
            signals["Loop timing"].insert(
                0, Text("Lockstep has a virtual clock, and times only the supervisor.")
            )
        differences = [] if self._alone else [grids.differences(self._logs)]
        return [
            Section("What happened", self._opening()),
            self._first_plots(),
            *(
                Section(title, blocks or [Text("Not recorded.")], timed=True)
                for title, blocks in signals.items()
            ),
            Section("Events", self._events()),
            Section("Metrics", self._metrics()),
            Section("Set-up", [*differences, self._each(_set_up)]),
        ]

    def _each(self, blocks: Callable[[str, Digest], list[Block]]) -> Row:
        """A column for each log. `blocks` is given the log's letter, unless it is alone."""
        return Row([blocks("" if self._alone else key, log) for key, log in self._logs.items()])

    def _opening(self) -> list[Block]:
        if self._alone:
            (log,) = self._logs.values()
            causes, leading = story.causes(log), len(log.incidents[:1])
            return [
                *causes[:leading],
                story.verdict(log),
                *causes[leading:],
                *story.catches(log),
                *story.cautions(log),
                story.headline(log),
            ]

        def outcome(key: str, log: Digest) -> list[Block]:
            banner = story.verdict(log)
            lines = [str(log.path), story.setting(log.header), *banner.lines]
            return [
                banner._replace(title=Prose(f"{key}: {banner.title}"), lines=lines),
                *story.causes(log)[:1],
                Text(clocks(log, self._origins[key])),
                *story.cautions(log),
            ]

        return [winner(self._logs), self._each(outcome)]

    def _first_plots(self) -> Section:
        key = "Blue shading marks a walk, amber a catch, and a red line a stop."
        if not self._alone:
            key = "Times count from the start of each walk. Amber marks a catch, and red a stop."
            return Section("Together", [Text(key), *plots.overlays(self.timeline)], timed=True)
        (log,) = self._logs.values()
        leading = log.leading_cause
        shown = list(leading.charts) if leading else []
        shown += [charts.RISK] * bool(log.caught)
        shown += [c for c in (charts.FORWARD, charts.ATTITUDE, charts.FOOTFALLS) if c not in shown]
        title = "Evidence" if leading else "At a glance"
        return Section(title, [Text(key), *self._plots(shown)], timed=True)

    def _events(self) -> list[Block]:
        def tables(key: str, log: Digest) -> list[Block]:
            timeline = story.timeline(log, None if self._alone else self._origins[key])
            return [_lettered(key, timeline), _lettered(key, story.last_readings(log))]

        return [Row(tables("", *self._logs.values())) if self._alone else self._each(tables)]

    def _metrics(self) -> list[Block]:
        scope = Text(
            f"Scored over each walk, less its first {SETTLING:g} s and the slowing to a stand. "
            "A dash marks what the run gave no way to measure."
        )
        tables = grids.metrics(self._logs)
        return [
            scope,
            Row(tables) if len(self._logs) <= 2 else Row([list(tables)]),
            self._each(lambda key, log: [_lettered(key, grids.joints(log))]),
        ]

    def _plots(self, shown: Sequence[Chart]) -> list[Block]:
        return [block for chart in shown for block in plots.draw(chart, self.timeline)]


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
    config = yaml.dump(
        header.config,
        Dumper=yaml.CSafeDumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
    )
    return [
        _lettered(key, Grid((), list(facts.items()), "Files and versions", numeric=False)),
        Listing("Config, with every default filled in", config),
    ]
