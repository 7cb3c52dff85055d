"""Each policy's map from command to motion: measured on first use, and then cached."""

import sys
from collections.abc import Iterable
from pathlib import Path

from surefoot import __version__
from surefoot.cache import build_once, cache_folder
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.gate.passes import term_files
from surefoot.deploy.mission import Mission
from surefoot.policy_export.policy import Policy
from surefoot.supervisor import command_map
from surefoot.supervisor.command_map import SCALES, WAYS, CommandMap
from surefoot.supervisor.config import Controller

_SOURCES = Path(__file__).parent / "batch" / "probe.py", Path(command_map.__file__)
_FILE = "map.json"


def maps_for(policies: Iterable[Policy], config: ControlConfig) -> tuple[CommandMap, ...]:
    """Empty for a controller that uses none."""
    return tuple(map(map_of, policies)) if config.controller == Controller.ADAPTIVE else ()


def map_of(policy: Policy) -> CommandMap:
    """A policy that the batch cannot run is taken to follow its commands, with a warning."""
    files = [path.read_bytes() for path in (*_SOURCES, *term_files(policy))]
    described = f"{__version__} {policy.description.model_dump_json()}".encode()
    folder = cache_folder("maps", "map", b"".join([policy.model, described, *files]))
    try:
        try:
            build_once(folder, lambda: (folder / _FILE).write_text(_probed(policy)))
            return CommandMap.model_validate_json((folder / _FILE).read_bytes())
        except OSError:  # the cache cannot be written
            return CommandMap.model_validate_json(_probed(policy))
    except Exception as error:  # a term may be the user's code
        print(
            f"warning: the policy's answer to commands could not be measured ({error!r}), so the "
            "supervisor will not start it on commands that it ignores.",
            file=sys.stderr,
        )
        return CommandMap()


def too_slow(mission: Mission) -> list[str]:
    """A sentence for each way in which the script or route asks for less than the policy can do."""
    if not mission.maps:
        return []
    route, steps = mission.drivers.route, mission.script.steps if mission.script else ()
    asked = [
        (0, (each.speed, 0.0, 0.0)) for each in (route.waypoints if route else ()) if each.speed
    ]
    index, remarks = 0, {}
    for step in steps:
        index = mission.index_of(step.policy) if step.policy else index
        asked.append((index, (step.vx, step.vy, step.wz)))
    slowest = mission.slowest_speeds()
    for index, command in set(asked):
        sizes = [each.sign * command[each.axis] * SCALES[each.axis] for each in WAYS]
        way, name = WAYS[sizes.index(max(sizes))], mission.policies[index].name
        least = slowest[name][way.name]
        if any(command) and (least is None or abs(command[way.axis]) < least):
            remark = f"{name} may stand still when told '{way.name}'. In simulation it "
            remarks[index, way.axis, way.sign] = remark + (
                "never went that way alone. Try it together with another motion."
                if least is None
                else f"needed {least:g} {way.unit} from rest. Ask for that or more."
            )
    return [remarks[key] for key in sorted(remarks)]


def _probed(policy: Policy) -> str:
    from surefoot.sim2real.batch.probe import probe  # late: a warm start does without the batch

    return probe(policy).model_dump_json()
