"""Turns blocks into one HTML file that needs no network, and records into CSV files beside it."""

import base64
import csv
import functools
import html
import io
import itertools
import json
import math
import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape
from plotly.offline import get_plotlyjs

from surefoot import __version__
from surefoot.report.pages.blocks import COLOURS, Command, Figure, Prose, Record, Section, TimeChart
from surefoot.report.pages.timeline import Timeline

LIBRARY = "plotly.min.js"
# Attributes that plotly.js would read as markup.
_LABELS = {"name", "text", "ticktext", "hovertext", "x", "y"}


def render_page(
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    timeline: Timeline | None = None,
    shared_library: bool = False,
) -> str:
    """With `shared_library` the page leaves out plotly.js, and loads `LIBRARY` from its folder."""
    figures: list[Any] = []
    charts: list[Any] = []

    def register(block: Figure | TimeChart) -> int:
        if isinstance(block, Figure):
            figures.append(_portable(block._asdict()))
            return len(figures) - 1
        charts.append(block._asdict() | {"curves": [each._asdict() for each in block.curves]})
        return len(charts) - 1

    page = _template().render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        groups=itertools.groupby(enumerate(sections, 1), lambda each: each[1].timed),
        timeline=timeline,
        register=register,
        figures=figures,
        charts=charts,
        library=LIBRARY if shared_library else None,
    )
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode


@functools.cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    folder = files(__package__)
    helpers = {
        "version": __version__,
        "colours": COLOURS,
        "kind": lambda block: type(block).__name__,
        "asset": functools.cache(lambda name: Markup((folder / name).read_text("utf-8"))),
        "plotly": lambda: Markup(get_plotlyjs()),
        "words": _words,
        "href": lambda path: quote(os.fsencode(path)),
        # No "<" may reach a script element, where "</script" would end it.
        "literal": lambda value: Markup(json.dumps(value).replace("<", "\\u003c")),
    }
    return environment.get_template("page.html", globals=helpers)


def _words(text: str) -> Markup:
    if isinstance(text, Command):
        return Markup('<code class="command">{}</code>').format(text)
    if isinstance(text, Prose):
        return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))
    return escape(text)


def _portable(value: Any, key: str = "") -> Any:
    """Numeric arrays as base64, and labels escaped."""
    if isinstance(value, dict):
        return {name: _portable(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_portable(item, key) for item in value]
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "fiub":
        with np.errstate(all="ignore"):
            single = value.astype("<f4")
        single[np.isinf(single)] = np.nan
        return {"dtype": "f4", "bdata": base64.b64encode(single.tobytes()).decode()}
    if isinstance(value, np.ndarray | np.generic):
        return _portable(value.tolist(), key)
    return html.escape(value, quote=False) if isinstance(value, str) and key in _LABELS else value


def plain(records: list[Record]) -> list[Record]:
    """With None for what is not a number, as JSON and spreadsheets need."""
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in each.items()}
        for each in records
    ]


def write_csv(path: Path, records: list[Record]) -> None:
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, list(dict.fromkeys(key for each in records for key in each)))
    writer.writeheader()
    writer.writerows({k: _inert(v) for k, v in each.items()} for each in plain(records))
    # Excel reads UTF-8 only after a byte order mark, which plain ASCII does without.
    encoding = "ascii" if text.getvalue().isascii() else "utf-8-sig"
    path.write_bytes(text.getvalue().encode(encoding, "replace"))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
