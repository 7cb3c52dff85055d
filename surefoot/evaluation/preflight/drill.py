"""The e-stop drill: L2+B at full speed must damp the robot at once, and land it upright."""

import numpy as np

from surefoot.evaluation.preflight.candidate import ESTOP_AT, Candidate
from surefoot.evaluation.preflight.suite import Suite
from surefoot.evaluation.preflight.verdicts import Check
from surefoot.evaluation.preflight.walking import mishap, simulate
from surefoot.go2.rotations import tilt
from surefoot.safety.faults import Fault
from surefoot.trials.summary import summarise, walks_of

LONGEST_REACTION = 0.02  # s from the press to the last command with any stiffness


def run_drill(candidate: Candidate, _: Suite) -> Check:
    walk = candidate.drill()
    trial = simulate(candidate.policy, walk)
    summary = summarise(trial)
    if summary["stop_reason"] != Fault.REMOTE_ESTOP.label:
        ended = mishap(trial, walk)
        return Check(walk.name, False, ended[1] if ended else "L2+B stopped nothing", walk)
    pressed = walks_of(trial.guard)[0, 0] + ESTOP_AT
    commands, truth = trial.lowcmd, trial.truth[trial.truth["time"] >= pressed]
    stiff = commands["motor_cmd"]["kp"].any(axis=1)
    reaction = commands["time"][min(np.flatnonzero(stiff)[-1] + 1, len(commands) - 1)] - pressed
    travel = np.linalg.norm(truth["position"][-1, :2] - truth["position"][0, :2])
    height, steepest = truth["position"][-1, 2], tilt(truth["quaternion"]).max()
    passed = reaction <= LONGEST_REACTION and not summary["fell"]
    detail = (
        f"damped after {1000 * reaction:.0f} ms; {'fell' if summary['fell'] else 'sank'} to "
        f"{height:.2f} m within {travel:.2f} m, tilting up to {steepest:.2f} rad"
    )
    return Check(walk.name, bool(passed), detail, None if passed else walk)
