"""Whether this computer, as busy as it is now, runs the stack fast enough for the policy."""

import tempfile
from pathlib import Path

import numpy as np

from surefoot.arrays import Array
from surefoot.errors import SurefootError
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.verdicts import Check
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Mode
from surefoot.sim2real.running import Run
from surefoot.trials.reader import read_log
from surefoot.trials.tables import latest
from surefoot.trials.trial import Trial

NAME = "real time"
# Of the delay margin. The rest is left for the cable, the robot's firmware and a wrong model.
HOST_SHARE = 0.5
PERCENTILE = 95  # the margin is for a steady delay; the guard's timeouts deal with lone stalls


def try_host(candidate: Candidate, delay_margin: float) -> Check:
    """The e-stop drill in real time, on a virtual Go2 on loopback."""
    drill = candidate.drill()
    config = drill.config.overridden({"sim": {"backend": "mujoco"}}, NAME)
    walk = drill._replace(name=NAME, config=config, lockstep=False)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "host.mcap")
        run = Run(candidate.policy, candidate.name, config, log, walk.script, quiet=True)
        try:
            outcome = run.execute()
        except Exception as error:  # DDS fails to load in many ways, and the report is still due
            return Check(NAME, False, f"the run did not start ({error}); try surefoot doctor", walk)
        delays = latencies(read_log(log), candidate.policy.description.period)
    reason = outcome.summary["stop_reason"]
    if reason in (Fault.OPERATOR_STOP.label, Fault.HANG_UP.label):
        raise SurefootError("Interrupted while timing this computer.")
    if outcome.errors:
        return Check(NAME, False, str(outcome.errors[0]), walk)
    if reason != Fault.REMOTE_ESTOP.label or not len(delays):
        why = f"stopped because {Fault[reason.upper()].explanation}" if reason else "never stopped"
        return Check(NAME, False, f"the virtual robot {why}", walk)
    passed, detail = judge_latency(delays, delay_margin)
    return Check(NAME, passed, detail, None if passed else walk)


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
