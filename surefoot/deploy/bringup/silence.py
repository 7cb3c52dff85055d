"""What the motors do when commands stop. Unitree does not say, so a hanging robot is asked."""

from collections.abc import Callable, Iterable

import numpy as np

from surefoot.deploy.bringup.listening import Timed
from surefoot.deploy.bringup.steps import StepResult
from surefoot.errors import SurefootError
from surefoot.go2.command import encode_command, position_command
from surefoot.go2.remote import L2, A
from surefoot.go2.state import PERIOD, RobotState
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import Fault, faults_in
from surefoot.safety.remote_checks import RemoteChecks
from surefoot.safety.state_checks import StateChecks

# Legs stretched out behind, so that the thighs carry about 1 N m of their weight.
POSE = np.tile([0.0, 1.5, -1.0], 4)
KP, KD = 8.0, 0.8  # too soft to lift the robot
RAISE, HOLD, SILENCE = 2.0, 1.0, 3.0  # s
BLOCKED = 4.0  # N m that no hanging leg needs
THIGHS = slice(1, 12, 3)


def probe_silence(
    states: Iterable[Timed], write: Callable[[bytes], None], alarms: Callable[[], int]
) -> StepResult:
    """Waits for L2+B and then L2+A, raises the legs and falls silent. The caller must damp."""
    config, states, proven = SafetyConfig(), iter(states), False
    checks, handset = StateChecks(config), RemoteChecks(config.idle_remote)

    def faults_of(state: RobotState) -> int:
        return checks.step(state, PERIOD) | handset.step(state.remote, PERIOD)

    for start, first in states:  # noqa: B007
        proven |= Fault.REMOTE_ESTOP in faults_in(faults_of(first))
        if alarms() or (proven and handset.remote and handset.remote.holds(L2 | A)):
            break
    else:
        raise SurefootError("L2+B and then L2+A were not pressed, so nothing moved.")

    held, torque = 0.0, 0.0
    for time, state in states:
        if faults := faults_in(faults_of(state) | alarms()):
            raise SurefootError(f"Stopped: {faults[0].explanation}.")
        if np.abs(state.tau).max() > BLOCKED:
            raise SurefootError("Stopped: a leg is bearing a load. Hang the robot clear of all.")
        elapsed = time - start
        torque += 0.1 * (float(state.tau[THIGHS].mean()) - torque)  # over about 20 ms
        if elapsed < RAISE + HOLD:
            pose = first.q + min(elapsed / RAISE, 1.0) * (POSE - first.q)
            write(encode_command(position_command(pose, KP, KD)))
            held = torque
        elif abs(torque) < abs(held) / 3:
            after = elapsed - RAISE - HOLD
            return StepResult(
                True, f"The motors let go about {after:.2f} s after the last command."
            )
        elif elapsed > RAISE + HOLD + SILENCE:
            return StepResult(
                True,
                f"The motors held their last command for all of {SILENCE:g} s. If this computer "
                "or its cable fails, only the battery's switch stops them.",
            )
    raise SurefootError("Time ran out before the test ended. Run it again.")
