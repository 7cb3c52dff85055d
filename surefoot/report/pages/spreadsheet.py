"""The CSV files that lie beside a page."""

import csv
import math
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def plain(records: list[Record]) -> list[Record]:
    """With None for what is not a number, as JSON and spreadsheets need."""
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in each.items()}
        for each in records
    ]


def write_csv(path: Path, records: list[Record]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for each in records for key in each)))
        writer.writeheader()
        writer.writerows({k: _inert(v) for k, v in each.items()} for each in plain(records))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
