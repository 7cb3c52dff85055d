"""Options that several commands share."""

import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.deploy.link.network import Network
    from surefoot.sim2real.run_config import RunConfig

POLICY = "A trainer's folder, an exported ONNX file, or a bundled policy: default, paper."
PolicyPath = Annotated[Path, typer.Option("--policy", metavar="PATH", help=POLICY)]
PolicyPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--policy",
        metavar="PATH",
        help=f"{POLICY} A run takes several, to switch between.  [default: default]",
    ),
]
Catch = Annotated[
    str | None,
    typer.Option(metavar="default|none|PATH", help="The policy that takes over in a stumble."),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings, as YAML.")
]
ControllerName = Annotated[
    str | None,
    typer.Option(metavar="policy|mpc|gp-mpc|integral|adaptive", help="What corrects the command."),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, max=1024, help="[default: every core]")
]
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
Seed = Annotated[int | None, typer.Option(metavar="N", help="Chooses the terrain and the robot.")]
Variation = Annotated[
    str | None,
    typer.Option(metavar="none|field", help="`field` draws a robot as poor as real ones, by seed."),
]
Model = Annotated[Path | None, typer.Option(metavar="MJCF", help="Another model of the Go2.")]
Scene = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Your own ground: an MJCF, or a PNG or .npy map."),
]
SceneScale = Annotated[
    str | None,
    typer.Option(metavar="CELL,HEIGHT", help="Of a height map: m between points, m of white or 1."),
]
Start = Annotated[
    str | None, typer.Option(metavar="X,Y,DEGREES", help="Where the virtual robot starts.")
]
OutsideSource = Annotated[
    str | None,
    typer.Option(
        "--outside",
        metavar="level|program",
        help="For a policy that sees: assume level ground, or take your program's scans in a "
        "simulated run too.",
    ),
]
Viewer = Annotated[bool, typer.Option("--viewer", help="Show the virtual robot in a window.")]
Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--fault", metavar="NAME@SECONDS", help="Inject a fault; repeatable. `--fault list` lists."
    ),
]

Suspended = Annotated[
    bool, typer.Option("--suspended", help="The robot hangs in the air. No supervisor runs.")
]

Command = Annotated[
    str | None, typer.Option(metavar="VX,VY,WZ", help="One velocity: m/s, m/s, rad/s.")
]
ScriptFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Timed velocities, as YAML or CSV.")
]
Waypoints = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A path to follow, as YAML or CSV.")
]
Listen = Annotated[bool, typer.Option("--listen", help="Take commands from surefoot.client.")]
WalkDuration = Annotated[
    float | None, typer.Option(metavar="S", help="Time spent walking; 10 with --command.")
]
LogFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="[default: logs/DATE_TIME.mcap]")
]
SkipPreflight = Annotated[
    bool,
    typer.Option("--skip-preflight", help="Run a real robot with no pass. The log records it."),
]

DEFAULT_POLICY = Path("default")


def by_name(paths: list[Path] | None) -> dict[str, Path]:
    """Policies by their file's or folder's name, or else by that of the folder above."""
    paths = paths or [DEFAULT_POLICY]
    places = [path.resolve() for path in paths]
    own = [place.name.lower().removesuffix(".onnx") for place in places]
    names = [
        place.name if own.count(name) == 1 else place.parent.name
        for place, name in zip(places, own, strict=True)
    ]
    if len({name.lower().removesuffix(".onnx") for name in names}) < len(names):
        raise InputError("--policy: two have the same name. Give each once, or rename one.")
    return dict(zip(names, paths, strict=True))


def one_of(**given: object) -> None:
    """Refuse options that exclude each other. None and False mean not given."""
    names = [
        f"--{name.replace('_', '-')}"
        for name, value in given.items()
        if value is not None and value is not False
    ]
    if len(names) > 1:
        raise InputError(f"{names[0]} cannot be combined with {names[1]}. Leave one out.")


def network_of(robot: str | None, attach: int | None) -> "Network | None":
    from surefoot.deploy.link.network import Network

    one_of(attach=attach, robot=robot)
    if robot is not None:
        return Network.robot(robot)
    return None if attach is None else Network.loopback(attach)


def settings_of(
    config: Path | None,
    sim: Mapping[str, object],
    faults: list[str] | None = None,
    controller: str | None = None,
    catch: str | None = None,
    outside: str | None = None,
) -> "RunConfig":
    """A config file, changed by the options that were given. `sim` has keys of that section."""
    from surefoot.sim2real.run_config import read_config

    sim = dict(sim)
    for name in "scene_scale", "start":
        if isinstance(text := sim.get(name), str):
            sim[name] = text.split(",")
    if isinstance(scene := sim.get("scene"), Path):  # so that the log says where it is
        sim["scene"] = scene.absolute()
    changes: dict[str, Any] = {"controller": controller, "catch": catch, "sim": sim}
    changes |= {"faults": _parse_faults(faults), "outside": _outside_source(outside)}
    return read_config(config).overridden(changes, "command line")


def numbers(option: str, text: str, count: int, expected: str) -> tuple[float, ...]:
    """So many finite numbers with commas between. `expected` completes "should be"."""
    with suppress(ValueError):
        values = tuple(map(float, text.split(",")))
        if len(values) == count and all(map(math.isfinite, values)):
            return values
    raise InputError(f"{option}: '{text}' should be {expected}.")


def _outside_source(name: str | None) -> dict[str, bool] | None:
    """That option as changes to a config's `outside`."""
    if name is None:
        return None
    if name.lower() not in ("level", "program"):
        raise InputError(f"--outside: '{name}' should be level or program.")
    return {"level": name.lower() == "level", "from_program": name.lower() == "program"}


def _parse_faults(faults: list[str] | None) -> list[dict[str, Any]] | None:
    if faults == ["list"]:
        from surefoot.sim2real.run_config import FAULTS

        print("\n".join(f"{name:20}{description}" for name, description in FAULTS.items()))
        raise typer.Exit
    for fault in faults or ():
        if fault.count("@") != 1:
            raise InputError(f"--fault: '{fault}' should be NAME@SECONDS, such as tilt@3.")
    pairs = [fault.split("@") for fault in faults or ()]
    return [{"name": name.lower(), "at": at} for name, at in pairs] or None
