"""A folder of logs as one table, with a report of each."""

from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from plotly.offline import get_plotlyjs

from surefoot.errors import InputError
from surefoot.report import story
from surefoot.report.digest import Digest, Resolution, digest_log
from surefoot.report.page import page_of
from surefoot.report.pages.blocks import Block, FileLink, Grid, Record, Section, Text, Tiles, number
from surefoot.report.pages.render import LIBRARY, render_page, write_csv
from surefoot.trials.bag import is_bag_folder
from surefoot.trials.disk import creating
from surefoot.trials.endings import Ending
from surefoot.workers import Workers, cores

MOST_TRIALS = 500
_RESOLUTION = Resolution(seconds=4.0, blocks=256, if_calm=False)
_MOST_WORKERS = 8  # each needs 200 MB, and more for a very long log
# A key of the CSV: its column, and its decimals if it is a number.
_COLUMNS: dict[str, tuple[str, int | None]] = {
    "started": ("Started, UTC", None),
    "note": ("Note", None),
    "policy": ("Policy", None),
    "walk_seconds": ("Walked, s", 1),
    "distance_walked": ("Distance, m", 1),
    "vx_rmse": ("Forward error, m/s", 3),
    "vy_rmse": ("Sideways error, m/s", 3),
    "wz_rmse": ("Turning error, rad/s", 3),
    "catches": ("Catches", 0),
}


class _Row(NamedTuple):
    record: Record
    ending: Text
    cause: str = ""


def folder_report(folder: Path, output: Path) -> Path:
    """Makes the table's page, its CSV and the reports, and returns the page.

    They go into the new folder `output`, or beside it if it names an HTML file.
    """
    logs = logs_in(folder)
    with ExitStack() as stack:
        if output.suffix.lower() == ".html":
            paths = output, output.with_suffix(".csv"), output.with_name(f"{output.stem}_reports")
            _write(folder, logs, *(stack.enter_context(creating(path)) for path in paths))
            return output
        draft = stack.enter_context(creating(output))
        _write(folder, logs, draft / "index.html", draft / "trials.csv", draft / "reports")
        return output / "index.html"


def _write(folder: Path, logs: list[Path], index: Path, table: Path, reports: Path) -> None:
    names = [str(log.relative_to(folder)) for log in logs]
    # Numbered, as logs in different subfolders may share a name.
    pages = [Path(reports.name, f"{n:03}_{log.stem[:60]}.html") for n, log in enumerate(logs, 1)]
    reports.mkdir(parents=True)
    (reports / LIBRARY).write_text(get_plotlyjs(), "utf-8")
    jobs = [
        partial(_report, log, reports / page.name) for log, page in zip(logs, pages, strict=True)
    ]
    with Workers(min(cores(), len(logs), _MOST_WORKERS), quiet=True) as workers:
        rows = list(workers.in_order(jobs, "Reports"))

    records: list[Record] = []
    cells = []
    for name, page, (record, ending, cause) in zip(names, pages, rows, strict=True):
        records.append(
            {
                # First, so that a reader who does not expect a byte order mark misses only this.
                "number": len(records) + 1,
                "log": name,
                "report": str(page) if record else None,
                "ending": None,
                "outcome": ending.text,
            }
            | record
        )
        values = [
            record.get(key, "") if digits is None else number(record.get(key), digits)
            for key, (_, digits) in _COLUMNS.items()
        ]
        log = FileLink(name, str(page)) if record else name
        cells.append([log, *values, ending, cause])
    write_csv(table, records)
    columns = ["Log", *(column for column, _ in _COLUMNS.values()), "Ending", "Likely cause"]
    key = Text(
        "Click a heading to sort; endings sort by how bad they are. Errors are RMS against the "
        "operator's command."
    )
    blocks: list[Block] = [
        _totals(records),
        key,
        Grid(columns, cells, csv=table.name, sortable=True),
    ]
    html = render_page(folder.absolute().name, str(folder.absolute()), [Section("Trials", blocks)])
    index.write_text(html, "utf-8")


def logs_in(folder: Path) -> list[Path]:
    logs = []
    for path in folder.rglob("*"):
        stored = path.suffix.lower() in (".mcap", ".db3") and path.is_file()
        listed = is_bag_folder(path) or (stored and not is_bag_folder(path.parent))
        if listed and not path.name.startswith("."):
            logs.append(path)
        if len(logs) > MOST_TRIALS:
            raise InputError(f"{folder} holds more than {MOST_TRIALS} logs. Give a subfolder.")
    if not logs:
        raise InputError(f"{folder} holds no log: no file in it or below it ends in .mcap or .db3.")
    return sorted(logs)


def _report(path: Path, page: Path) -> _Row:
    try:
        log = digest_log(path, _RESOLUTION)
        html, record = page_of([log], shared_library=True), _record(log)
    except Exception as error:  # whatever is wrong with one log must not cost the others
        reason = str(error).replace(str(path), path.name) or type(error).__name__
        return _Row({}, Text(f"unreadable: {reason}", "warn", story.Severity.UNKNOWN))
    page.write_text(html, "utf-8")
    cause = log.leading_cause
    return _Row(record, story.ending_in_words(log), cause.title or "unclear" if cause else "")


def _record(log: Digest) -> Record:
    header = log.header
    summary: dict[str, Any] = {
        key: " ".join(value) if isinstance(value, list) else value
        for key, value in log.summary.items()
    }
    blocked = summary.pop("blocked") or {}
    return {
        "likely_cause": cause.kind.value if (cause := log.leading_cause) else "",
        "started": datetime.fromtimestamp(header.started, UTC).strftime("%Y-%m-%d %H:%M:%S"),
        "note": header.notes,
        "policy": ", ".join([header.policy_name, *header.other_policies]),
        "source": header.source,
        "distance_walked": log.distance,
        **summary,
        **{f"blocked_{key}": blocked.get(key) for key in ("time", "x", "y")},
    }


def _totals(records: list[Record]) -> Tiles:
    def total(key: str) -> float:
        return sum(value for each in records if (value := each.get(key)) and value == value)

    endings = Counter(each["ending"] for each in records)
    return Tiles(
        [
            (str(len(records)), "trials"),
            (number(total("walk_seconds") / 60, 1), "minutes walked"),
            (number(total("distance_walked"), 0), "metres walked"),
            *((str(endings[each]), each.value) for each in Ending if endings[each]),
            (number(total("catches"), 0), "catches"),
        ]
    )
