"""Steps that only listen: the policy in shadow, and the remote being switched off."""

from collections.abc import Iterable, Iterator

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.bringup.profile import serial_of
from surefoot.deploy.bringup.steps import StepResult
from surefoot.deploy.link.endpoints import Link
from surefoot.deploy.link.listening import wait_for_state
from surefoot.deploy.link.network import Network
from surefoot.deploy.loops.policy import senses_of
from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.estimator import Estimator
from surefoot.go2.joints import JOINT_NAMES
from surefoot.go2.state import RobotState, ticks_between
from surefoot.policy_export.policy import Policy
from surefoot.safety.config import IdleRemote
from surefoot.safety.envelope import STILL
from surefoot.safety.remote_checks import DEAD_ZONE, IDLE_PROOF, RemoteChecks
from surefoot.safety.target_checks import WILD_STEP

Timed = tuple[float, RobotState]  # s since the first state, by the robot's clock
STANDING_TOLERANCE = 0.6  # rad from the policy's default pose
STATE_TIMEOUT = 1.0  # s
_FOUND = {
    IdleRemote.SENDS: (
        "An idle remote is reported, and a lost one is not, so the guard will stop for a lost one."
    ),
    IdleRemote.SILENT: (
        "An idle remote reads as zeros, like a lost one. Losing it centres the sticks and "
        "releases R1, so the robot stops walking, but nothing warns you that its e-stop is gone."
    ),
}


def serial_on(network: Network) -> str:
    """Of the robot that is heard there. It only listens."""
    with Link(network) as link:
        return serial_of(wait_for_state(link, link.states()).struct()["sn"])


def states_from(link: Link, seconds: float) -> Iterator[Timed]:
    reader = link.states()
    state = first = wait_for_state(link, reader)
    # The count ends it too, should the robot's clock be stuck.
    for _ in range(int(2000 * seconds)):
        if (time := ticks_between(first.tick, state.tick) / 1000) > seconds:
            return
        yield time, state
        state = wait_for_state(link, reader, STATE_TIMEOUT)


def shadow(states: Iterable[Timed], policy: Policy) -> StepResult:
    """What the policy would ask of a standing robot at zero command."""
    estimator = Estimator(EstimatorConfig())
    outputs: list[Array] = []
    for time, state in states:
        estimate = estimator.step(state, time)
        if time >= len(outputs) * policy.description.period:
            policy.reset()
            outputs.append(policy.step(senses_of(state, estimate, STILL)).targets)
    columns = state.q, policy.default_pose, np.min(outputs, axis=0), np.max(outputs, axis=0)
    lines = [f"{'rad':16}{'measured':>9}{'default':>9}{'targets from':>14}{'to':>7}"]
    lines += [
        f"{name:16}{q:9.2f}{default:9.2f}{low:14.2f}{high:7.2f}"
        for name, q, default, low, high in zip(JOINT_NAMES, *columns, strict=True)
    ]
    step = np.abs(outputs - policy.default_pose).max()
    standing = np.abs(state.q - policy.default_pose).max() <= STANDING_TOLERANCE
    if not standing:
        lines.append("The robot is not standing, so this says little. Stand it with its remote.")
    elif step <= WILD_STEP:
        lines.append(f"Calm: at most {step:.2f} rad from the default pose.")
    else:
        lines.append(f"Wild: {step:.2f} rad from the default pose. See `surefoot policy show`.")
    return StepResult(bool(standing and step <= WILD_STEP), "\n".join(lines))


def remote_switched_off(states: Iterable[Timed]) -> StepResult:
    """What the robot reports of a remote that idles, then goes off with a stick held forward."""
    held, checks, before, rested = False, RemoteChecks(IdleRemote.AUTO), 0.0, 0.0
    for time, state in states:
        remote = state.remote
        checks.step(remote, time - before)
        rested += (time - before) * (remote is None)
        before = time
        if remote is None and held:
            # Runs will rely on the answer, and a remote that never rested has given none.
            if not checks.sends_when_idle and rested < 2 * IDLE_PROOF:
                return StepResult(False, "The remote was not left alone for 3 s first. Repeat.")
            found = IdleRemote.SENDS if checks.sends_when_idle else IdleRemote.SILENT
            text = f"{_FOUND[found]}\nThat is safety: {{idle_remote: {found}}}"
            return StepResult(True, text, {"idle_remote": found})
        held = held or (remote is not None and remote.left_y > DEAD_ZONE)
    if not held:
        return StepResult(
            False, "The left stick was never seen forward. Pair the remote, and repeat."
        )
    frozen = remote is not None and remote.left_y > DEAD_ZONE
    symptom = "keeps repeating the last stick position" if frozen else "reports centred sticks"
    return StepResult(
        False,
        f"The robot {symptom}, so the guard cannot tell that the remote, and its e-stop, are "
        "gone. Walk only on a tether, with a hand on the keyboard's stop key.",
    )
