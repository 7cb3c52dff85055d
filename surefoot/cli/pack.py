"""`surefoot pack`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import options
from surefoot.errors import InputError

# Of the bundle. They only export and draw logs, and read other programs' bags.
LEFT_OUT = "arro3", "matplotlib", "plotly", "rosbags"


def pack(
    output: Annotated[Path, typer.Option(metavar="FILE", help="The bundle to write.")],
    policies: Annotated[
        list[Path] | None,
        typer.Option(
            "--policy", metavar="PATH", help="A policy to take along with its pass; repeatable."
        ),
    ] = None,
    dds_source: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Cyclone DDS's source, where apt cannot fetch it."),
    ] = None,
) -> None:
    """Write one file that installs Surefoot on the Go2's own computer, with no network or root."""
    from surefoot.packing.bundle import write_bundle
    from surefoot.packing.cyclone import require_source
    from surefoot.trials.disk import check_destination

    if output.exists():
        raise InputError(f"--output: {output} exists, and is left alone. Name a new file.")
    check_destination(output, "")
    if dds_source:
        require_source(dds_source)
    write_bundle(output, options.by_name(policies) if policies else {}, dds_source)
    print(f"Wrote {output}, {output.stat().st_size / 1e6:.0f} MB.")
    print(f"Copy it to the robot's computer, and there run: sh {shlex.quote(output.name)}")
