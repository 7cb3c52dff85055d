"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from surefoot.errors import InputError

PolicyPath = Annotated[
    Path,
    typer.Option(
        "--policy",
        metavar="PATH",
        help="A trainer's folder, an exported ONNX file, or a bundled policy: default, paper.",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings, as YAML.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Simulator = Annotated[
    str | None,
    typer.Option("--sim", metavar="mujoco|isaaclab", help="The physics.  [default: mujoco]"),
]
Attach = Annotated[
    int | None, typer.Option(metavar="DOMAIN", help="Join a `surefoot sim` on loopback.")
]
Robot = Annotated[
    str | None, typer.Option(metavar="INTERFACE", help="The network interface cabled to a Go2.")
]
Terrain = Annotated[
    str | None, typer.Option(metavar="flat|rough|slope|steps", help="[default: flat]")
]
Payload = Annotated[float | None, typer.Option(metavar="KG", help="A load on the robot's back.")]
Seed = Annotated[int | None, typer.Option(metavar="N", help="Of the terrain and the sensors.")]
Model = Annotated[Path | None, typer.Option(metavar="MJCF", help="Another model of the Go2.")]
Viewer = Annotated[bool, typer.Option("--viewer", help="Show the virtual robot in a window.")]
Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--fault", metavar="NAME@SECONDS", help="Inject a fault; repeatable. `--fault list` lists."
    ),
]

DEFAULT_POLICY = Path("default")


def parse_faults(faults: list[str] | None) -> list[dict[str, Any]] | None:
    if faults == ["list"]:
        from surefoot.sim2real.run_config import FAULTS

        print("\n".join(f"{name:20}{description}" for name, description in FAULTS.items()))
        raise typer.Exit
    for fault in faults or ():
        if fault.count("@") != 1:
            raise InputError(f"--fault: '{fault}' should be NAME@SECONDS, such as tilt@3.")
    pairs = [fault.split("@") for fault in faults or ()]
    return [{"name": name.lower(), "at": at} for name, at in pairs] or None
