"""Rebuilding a run from its log's header, to replay it."""

from pathlib import Path

from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.config import NO_CATCH
from surefoot.deploy.loops.policy import mission_of
from surefoot.deploy.mission import Drivers
from surefoot.deploy.replay import Comparison, Replay
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError
from surefoot.files import validate
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.command_maps import maps_for
from surefoot.sim2real.faulty_loops import faulty_loops
from surefoot.sim2real.run_config import RunConfig, read_config
from surefoot.supervisor.command_map import CommandMap
from surefoot.supervisor.config import Controller
from surefoot.trials.header import AS_A_REAL_ROBOT, BAG
from surefoot.trials.reader import read_pieces


def replay_log(
    log: Path,
    policy: Policy | None = None,
    config: Path | None = None,
    controller: str | None = None,
) -> Comparison:
    """Replay with the log's own policy and settings, but for those that are given."""
    first = next(read_pieces(log, []))
    if first.header.source == BAG:
        raise InputError(f"{log} is another program's bag, so it has no run of Surefoot to replay.")
    header, stored = first.header, dict(first.header.config)
    script, duration = stored.pop("script", None), stored.pop("duration", None)
    drivers = validate(Drivers, stored.pop("drivers", None), log)
    recorded = validate(RunConfig, stored, log)
    changes = read_config(config).model_dump(exclude_unset=True)
    settings = recorded.overridden(changes, str(config))
    settings = settings.overridden({"controller": controller}, "command line")
    if recorded.controller == Controller.POLICY != settings.controller:
        raise InputError(
            f"{log}: its run had no supervisor, so there are no updates to replay under "
            f"{settings.controller}. Replay a supervised run."
        )
    original = Policy.from_bytes(first.policy_file) if first.policy_file else policy
    if original is None:
        raise InputError(f"{log}: its copy of the policy is damaged. Give --policy PATH.")
    policy = policy or original
    if policy.description.period != original.description.period:
        raise InputError(
            f"{log}: its policy ran every {original.description.period:g} s, and this one runs "
            f"every {policy.description.period:g} s. Replay needs the same period."
        )
    given, needed = original.description, policy.description
    if needed.channels and (needed.scan, needed.outside) != (given.scan, given.outside):
        raise InputError(f"{log}: does not hold the outside observations that this policy needs.")
    script = script and validate(Script, script, log)
    joined = {"attach": Target.ATTACHED, **dict.fromkeys(AS_A_REAL_ROBOT, Target.REAL)}
    target = joined.get(header.source, Target.SPAWNED)
    happened = {"faults": recorded.faults, "true_velocity": recorded.true_velocity}
    # The catch is as it was recorded, unless the config that was given names another.
    lineup = Lineup.from_files(original.to_bytes(), first.attachments)
    if len(lineup.policies) <= len(header.other_policies):
        raise InputError(f"{log}: its copy of one of its policies is damaged.")
    policies = [policy, *lineup.policies[1:]]
    damaged = ", ".join(first.losses.models)
    as_recorded = settings.catch == recorded.catch and not (damaged and "catch" in changes)
    if as_recorded and damaged and recorded.catcher != NO_CATCH:
        raise InputError(
            f"{log}: its copy of the catcher or the risk model is damaged ({damaged}). Give a "
            "--config that names the catcher, such as `catch: default`."
        )
    lineup = lineup._replace(policies=policies) if as_recorded else Lineup.of(policies, settings)
    names, settings = (
        [header.policy_name, *header.other_policies],
        settings.model_copy(update=happened),
    )
    mission = mission_of(lineup, names, settings, script, duration, target)
    maps = tuple(validate(CommandMap, each, log) for each in header.command_maps)
    if policy.to_bytes() != original.to_bytes() or settings.controller != recorded.controller:
        maps = maps_for(policies, settings)
    return Replay(log, mission._replace(drivers=drivers, maps=maps), lineup, faulty_loops).run()
