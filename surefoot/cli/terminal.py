"""A page's tables and verdicts, as plain text."""

from surefoot.report.pages.blocks import Banner, Command, Grid


def print_grid(grid: Grid) -> None:
    lines = [
        [c if isinstance(c, str) else c.text for c in row] for row in [grid.columns, *grid.rows]
    ]
    full = [line for line in lines if len(line) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    if grid.title:
        print(grid.title)
    for line in lines:
        cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=False))
        print(("  " if len(line) > 1 else "") + "  ".join(cells).rstrip())
    print()


def print_banner(banner: Banner) -> None:
    """A line that is one command is indented."""
    lines = (f"  {line}" if isinstance(line, Command) else line for line in banner.lines)
    print(banner.title, *lines, sep="\n")
