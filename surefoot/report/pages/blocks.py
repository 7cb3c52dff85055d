"""What a page is made of. A string is shown as typed, unless it is `Prose` or a `Command`."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Tone = Literal["", "good", "warn", "bad"]
Record = dict[str, Any]  # a row of a CSV file

# Okabe and Ito's colours, which stay apart for colour-blind readers, and two greys.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333", "#999999")


class Prose(str):
    """Words of our own, in which what lies between backticks is set as code."""


class Command(str):
    """A line for a shell. A click copies it."""


class Banner(NamedTuple):
    """A verdict."""

    tone: Tone
    title: str
    lines: Sequence[str] = ()


class Text(NamedTuple):
    """A paragraph or a cell."""

    text: str
    tone: Tone = ""
    rank: int | None = None  # by which its column sorts, in place of its text


class FileLink(NamedTuple):
    """A cell that opens a file."""

    text: str
    path: str  # from the page's folder


class Tiles(NamedTuple):
    """Headline figures, as (value, caption)."""

    tiles: Sequence[tuple[str, str]]


class Grid(NamedTuple):
    """A table. A row of one cell is a subheading; a `Text` cell is coloured by its tone."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Text | FileLink]]
    title: str = ""
    numeric: bool = True  # right-align every column but the first
    csv: str = ""  # the file beside the page that holds more columns than are shown
    sortable: bool = False


class Listing(NamedTuple):
    """Preformatted text, folded under its title."""

    title: str
    text: str


class Figure(NamedTuple):
    """A plot: `data` and `layout` as plotly.js takes them, numpy arrays allowed.

    Figures with the same `zoom_group` share their x range when one is zoomed.
    """

    title: str
    data: Sequence[dict[str, Any]]
    layout: dict[str, Any]
    zoom_group: str = ""
    caption: str = ""  # what its marks are; it is saved with the picture


class Curve(NamedTuple):
    """One line of a `TimeChart`."""

    name: str
    recording: int  # its place in `Timeline.recordings`
    series: str  # a key of `PlottedLog.series`
    colour: str
    width: float = 1.2
    dash: str = "solid"
    hidden: bool = False  # until its name is clicked


class TimeChart(NamedTuple):
    """A plot on the page's `Timeline`. Those with the same `scale` share their y range."""

    title: str
    unit: str
    curves: Sequence[Curve]
    scale: str
    limits: Sequence[float] = ()  # drawn as dotted levels, once a curve comes near
    bars: bool = False  # each curve is 0 or 1, and gets a row with a bar where it is 1


class Row(NamedTuple):
    """Blocks side by side, wrapping on a narrow screen. A list is a column of blocks."""

    cells: Sequence["Block | list[Block]"]


Block = Banner | Text | Tiles | Grid | Listing | Figure | TimeChart | Row


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    timed: bool = False  # it lies beside the `Timeline`'s controls. Such sections are adjacent.


def number(value: float | None, digits: int = 3, scale: float = 1.0) -> str:
    """`value * scale` for a table, or a dash if there is none."""
    if value is None or value != value:
        return "\N{EN DASH}"
    value *= scale
    return f"{value:z.{digits}f}" if abs(value) < 1e7 else f"{value:.2e}"
