"""Turns blocks into one HTML file that needs no network."""

import base64
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from surefoot import __version__
from surefoot.trials.pages.blocks import COLOURS, Figure, Section

# Attributes that plotly.js would read as markup.
_LABELS = {"name", "text", "ticktext", "hovertext", "x", "y"}


def render_page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    figures: list[str] = []

    def register(figure: Figure) -> int:
        # No "<" may reach a script element, where "</script" would end it.
        figures.append(json.dumps(_portable(figure._asdict())).replace("<", "\\u003c"))
        return len(figures) - 1

    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        version=__version__,
        colours=COLOURS,
        kind=lambda block: type(block).__name__,
        register=register,
        figures=figures,
        asset=lambda name: Markup(files(__package__).joinpath(name).read_text("utf-8")),
        plotly=lambda: Markup(get_plotlyjs()),
    )
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode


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
