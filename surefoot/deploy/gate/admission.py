"""What `run --robot` demands of each policy, of the catcher and of this computer."""

import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.bringup.profile import Step, profile_path, profiles_of, read_profile
from surefoot.deploy.bringup.shove import proof_path, proofs_of
from surefoot.deploy.config import NO_CATCH, ControlConfig
from surefoot.deploy.gate.folder import find_pass
from surefoot.deploy.gate.passes import HOST_SHARE, Config, Pass, digests_of
from surefoot.deploy.link.network import Network
from surefoot.errors import BusyComputerError, InputError
from surefoot.policy_export.policy import Policy
from surefoot.safety.modes import Mode
from surefoot.trials.tables import latest
from surefoot.trials.trial import Trial

OVERRIDE = "--skip-preflight"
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
    step: Step | None = None  # of bring-up, if the run is one

    @property
    def exempt(self) -> bool:
        """Whether the run is a bring-up step that walks no policy of the user's."""
        return self.step in (Step.WIGGLE, Step.CATCH)


def admit(
    policy: Policy, config: ControlConfig, path: Path, clearance: Clearance, timer: ComputerTimer
) -> list[str]:
    """Raises unless the policy at `path` may run. Returns what the log must list as overridden."""
    if clearance.exempt:
        return [f"bringup {clearance.step}: this step needs no pass"]
    if clearance.skip:
        held, gaps = find_pass(policy, config, path)
        lacking = "" if held else f"no pass covers this run ({gaps}), and "
        record = f"{OVERRIDE}: {lacking}this computer's latency was not measured"
        print(f"warning: {record}.", file=sys.stderr)
        return [record]
    held = required_pass(policy, config, path, clearance.config)
    if untested := ", ".join(held.untested(config)):
        print(
            f"warning: the pass holds, but pre-flight has not tried this robot's {untested}. To "
            f"try them, run `{_preflight_command(config, path, clearance.config)}`.",
            file=sys.stderr,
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
        raise BusyComputerError(
            f"This computer is too slow or too busy for the policy: {detail}. Close other "
            f"programs and see `surefoot doctor`. {OVERRIDE} runs anyway, and the log records it."
        )
    print(f"This computer will do: {detail}.", file=sys.stderr)
    return []


def required_pass(
    policy: Policy, config: ControlConfig, path: Path, config_file: Path | None
) -> Pass:
    """The pass that covers the run, or a refusal that says how to earn one."""
    held, gaps = find_pass(policy, config, path)
    if held is None:
        raise InputError(
            f"No pre-flight pass covers this run: {gaps}. Run "
            f"`{_preflight_command(config, path, config_file)}`. "
            f"{OVERRIDE} runs without one, and the log records it."
        )
    return held


def with_profile(config: Config, network: Network, clearance: Clearance) -> Config:
    """`config` with what bring-up has learnt of the robot. Says which steps it still lacks."""
    path = profile_path(network, _serial(network)) if any(profiles_of(network)) else None
    profile = read_profile(path)
    if not clearance.step:
        if path and path.exists():
            print(f"Using this robot's profile, {path}.", file=sys.stderr)
        # The catch has a message of its own.
        if lacking := ", ".join(step for step in profile.remaining if step != Step.CATCH):
            policy = f" --policy {shlex.quote(str(clearance.policy))}" if clearance.policy else ""
            print(
                f"warning: this robot has not passed bring-up ({lacking}). Run "
                f"`surefoot bringup {_robot_option(network)}{policy}`.",
                file=sys.stderr,
            )
    return profile.applied_to(config)


def admit_catcher(
    catcher: Policy, config: ControlConfig, network: Network, passes: Sequence[Pass | None]
) -> bool:
    """Whether the robot has the catch. A poor catcher makes things worse, so it must be proven.

    One that is not proven is refused if `config` names it. `passes` has one for each policy.
    """
    option = f" --catch {config.catcher}" if config.catch else ""
    if not _is_proven(catcher, network):
        step = f"surefoot bringup catch {_robot_option(network)}{option}"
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
    some = proofs_of(catcher, network).is_dir()
    return some and proof_path(catcher, network, _serial(network)).is_file()


def _serial(network: Network) -> str:
    from surefoot.deploy.bringup.listening import serial_on  # late: it loads DDS

    return serial_on(network)


def _robot_option(network: Network) -> str:
    return f"--robot {network.interface or 'INTERFACE'}"


def _preflight_command(config: ControlConfig, path: Path, config_file: Path | None) -> str:
    command = ["surefoot", "preflight", "--policy", str(path)]
    command += ["--config", str(config_file)] if config_file else []
    command += ["--controller", config.controller.value]
    return shlex.join([*command, "--payload", f"{config.sim.payload:g}"])
