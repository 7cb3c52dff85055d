"""What `run --robot` demands of each policy, of the catcher and of this computer."""

import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.bringup.shove import proof_path, proofs_of
from surefoot.deploy.config import NO_CATCH, ControlConfig
from surefoot.deploy.gate.folder import find_pass
from surefoot.deploy.gate.passes import Pass, digests_of
from surefoot.deploy.link.network import Network
from surefoot.errors import InputError, SurefootError
from surefoot.policy_export.policy import Policy
from surefoot.safety.modes import Mode
from surefoot.trials.tables import latest
from surefoot.trials.trial import Trial

OVERRIDE = "--skip-preflight"
# Of the delay margin. The rest is left for the cable, the robot's firmware and a wrong model.
HOST_SHARE = 0.5
PERCENTILE = 95  # the margin is for a steady delay; the guard's timeouts deal with lone stalls

# Runs a policy in real time, away from the robot. Given the delay margin in s, it says whether this
# computer is quick enough, and what it measured.
ComputerTimer = Callable[[Policy, ControlConfig, float], tuple[bool, str]]


class Clearance(NamedTuple):
    """Where the gate looks for a real robot's pass."""

    policy: Path | None = None  # as the user named it; a pass may lie beside it
    config: Path | None = None
    declared: ControlConfig | None = None  # what the pass must cover, if not the run's own config
    skip: bool = False  # run with no pass. The log records it.
    others: Sequence[Path] = ()  # as `policy`, for the run's other policies
    proving_catcher: bool = False  # the bring-up step, which runs a catcher that is not yet proven


def admit(
    policy: Policy, config: ControlConfig, path: Path, clearance: Clearance, timer: ComputerTimer
) -> list[str]:
    """Raises unless the policy at `path` may run. Returns what the log must list as overridden."""
    held, gaps = find_pass(policy, config, path)
    if clearance.skip:
        lacking = "" if held else f"no pass covers this run ({gaps}), and "
        record = f"{OVERRIDE}: {lacking}this computer's latency was not measured"
        print(f"warning: {record}.", file=sys.stderr)
        return [record]
    if held is None:
        command = ["surefoot", "preflight", "--policy", str(path)]
        command += ["--config", str(clearance.config)] if clearance.config else []
        command += ["--controller", config.controller.value]
        command += ["--payload", f"{config.sim.payload:g}"]
        raise InputError(
            f"No pre-flight pass covers this run: {gaps}. Run `{shlex.join(command)}`. "
            f"{OVERRIDE} runs without one, and the log records it."
        )
    if held.verdict == "limited":
        print(
            f"Its pass holds it to {held.max_speed:g} m/s, {held.high[2]:g} rad/s, "
            f"{held.max_acceleration:g} m/s^2 and {held.max_yaw_acceleration:g} rad/s^2.",
            file=sys.stderr,
        )
    differed = ", ".join(held.disagreements)
    print(
        f"Passed the {held.suite_name} suite in {held.simulator} on {held.issued[:10]}"
        f"{differed and '; they differed on '}{differed}. Timing this computer against a virtual "
        "robot for about 10 s; the real one is left alone.",
        file=sys.stderr,
    )
    quick, detail = timer(policy, held.enforced_on(config), held.delay_margin)
    if not quick:
        raise SurefootError(
            f"This computer is too slow or too busy for the policy: {detail}. Close other "
            f"programs and see `surefoot doctor`. {OVERRIDE} runs anyway, and the log records it."
        )
    print(f"This computer will do: {detail}.", file=sys.stderr)
    return []


def admit_catcher(
    catcher: Policy, config: ControlConfig, network: Network, passes: Sequence[Pass | None]
) -> bool:
    """Whether the robot has the catch. A poor catcher makes things worse, so it must be proven.

    One that is not proven is refused if `config` names it. `passes` has one for each policy.
    """
    option = f" --catch {config.catcher}" if config.catch else ""
    if not _is_proven(catcher, network):
        step = f"surefoot bringup catch --robot {network.interface}{option}"
        reason = f"the catcher has not taken a shove on this robot. Run `{step}`"
    elif any(held and held.catcher not in digests_of(catcher) for held in passes):
        reason = f"the pass does not cover this catcher. Run `surefoot preflight{option}` again"
    else:
        return True
    if config.catch:
        raise InputError(f"catch: {reason}, or give --catch {NO_CATCH}.")
    print(f"The catch is off: {reason}.", file=sys.stderr)
    return False


def judge_latency(delays: Array, delay_margin: float) -> tuple[bool, str]:
    latency, allowed = np.percentile(delays, PERCENTILE), HOST_SHARE * delay_margin
    return bool(latency <= allowed), (
        f"latency {1000 * latency:.1f} ms at the {PERCENTILE}th percentile, "
        f"{1000 * delays.max():.1f} ms at worst; limit {1000 * allowed:g} ms, "
        f"{HOST_SHARE:.0%} of the delay margin"
    )


def latencies(trial: Trial, period: float) -> Array:
    """The age of the state behind each target at the moment that it was replaced, less one period.

    So a late or skipped tick counts too: it leaves old targets in force.
    """
    guard, policy, state = trial.guard, trial.policy, trial.lowstate
    walking = guard[guard["mode"] == Mode.WALKING]
    changes = np.flatnonzero(np.diff(walking["policy_seq"]))
    old, replacing = walking[changes], walking[changes + 1]
    tick = policy[latest(policy["sequence"], old["policy_seq"])]
    state_seq = guard["state_seq"][latest(guard["sequence"], tick["guard_seq"])]
    arrived = state["time"][latest(state["sequence"], state_seq)]
    delays: Array = replacing["time"] + replacing["compute"] - arrived - period
    return delays


def _is_proven(catcher: Policy, network: Network) -> bool:
    if network.interface is None or not proofs_of(catcher).is_dir():
        return False
    from surefoot.deploy.bringup.listening import states_from
    from surefoot.deploy.link.endpoints import Link

    with Link(network) as link:  # it only listens
        serial = next(states_from(link, 1.0))[1].struct()["sn"]
    return proof_path(catcher, network.interface, serial).is_file()
