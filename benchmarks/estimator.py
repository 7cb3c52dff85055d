"""The estimator's error against simulator truth, and the cost of one step.

    python -m benchmarks.estimator [--seeds N] [--only CONDITION ...] [POLICY...]

Each walk is 10 s in lockstep under the bare policy, scored without its first 2 s. A row gives, for
one condition and policy, the mean over seeds and the worst seed. `newton` and `physx` need
`make isaac`, and run only when named.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from surefoot.deploy.script import Script, Step
from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.estimator import Estimator
from surefoot.estimation.odometer import Odometer
from surefoot.go2.state import PERIOD, RobotState
from surefoot.policy_export.loading import load_policy
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import RunConfig
from surefoot.trials import channels

SHARED = Path("../shared")
POLICIES = [
    Path("default"),
    SHARED / "policies/rl_lab_isaac_order",
    SHARED / "policies/history_two_outputs",
    SHARED / "policies/rl_sar_himloco/himloco",
]
FIRST_SEED = 1000  # the estimator's constants were chosen on seeds 100 to 150
TRANSIENT = 2.0  # s
FORWARD = Script.constant((0.6, 0, 0), 10)
SCRIPTS = {
    "fast": Script.constant((1.0, 0, 0), 10),
    "manoeuvres": Script(
        steps=(
            Step(duration=4, vx=0.5, wz=0.7),
            Step(duration=2, vy=0.4),
            Step(duration=2),
            Step(duration=2, vx=-0.5),
        )
    ),
}
# Changes to `SimConfig`, from rough ground with default noise.
CONDITIONS = {
    "rough": {},
    "field": {"variation": "field"},
    "flat": {"terrain": "flat"},
    "slope": {"terrain": "slope"},
    "steps": {"terrain": "steps"},
    "fast": {},
    "manoeuvres": {},
    "payload": {"payload": 5},
    "friction-0.4": {"friction": 0.4},
    "friction-1.5": {"friction": 1.5},
    "hard-feet": {"foot_softness": 0.004},
    "soft-ground": {"foot_softness": 0.04, "terrain": "flat"},
    "offsets": {
        "sensors": {
            "accelerometer_bias": 0.5,
            "gyro_bias": 0.01,
            "tilt_offset": 0.05,
            "foot_force_offset": 200,
            "foot_force_gain": 0.7,
        }
    },
    "noise": {
        "sensors": {
            "accelerometer_noise": 0.9,
            "gyro_noise": 0.06,
            "joint_speed_noise": 0.3,
            "torque_noise": 0.3,
            "foot_force_noise": 15,
        }
    },
    "jitter": {"sensors": {"joint_position_age": 0.0016}},
    "unitree-model": {"model": SHARED / "reference/unitree_go2.xml"},
}
ISAAC = {name: {"backend": "isaaclab", "isaac": {"engine": name}} for name in ("newton", "physx")}


def score(trial):
    """RMSE and bias along x, y and z in mm/s, and the percent of the run that was unhealthy."""
    guard, truth = trial.guard, trial.truth
    walking = guard["time"][guard["mode"] == Mode.WALKING]
    truth = truth[(truth["time"] > walking[0] + TRANSIENT) & (truth["time"] <= walking[-1])]
    estimate = guard["velocity"][np.searchsorted(guard["time"], truth["time"] - PERIOD / 2)]
    error = 1000 * (estimate - truth["velocity"])
    unhealthy = 100 * np.mean(guard["estimate_health"] < 0.5)
    return [*np.sqrt(np.mean(error**2, axis=0)), *np.mean(error, axis=0), unhealthy]


def accuracy(condition, path, seeds):
    policy, scores = load_policy(path), []
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        sim = {"terrain": "rough", "seed": seed, **(CONDITIONS | ISAAC)[condition]}
        config = RunConfig(controller="policy", catch="none", sim=sim)
        trial = run_lockstep(policy, config, SCRIPTS.get(condition, FORWARD))
        if np.count_nonzero(trial.guard["mode"] == Mode.WALKING) * PERIOD > 2 * TRANSIENT:
            scores.append(score(trial))
    if not scores:
        return "every walk was stopped early"
    pairs = zip(np.mean(scores, axis=0), np.abs(scores).max(axis=0), strict=True)
    return f"{len(scores):5} " + " ".join(f"{mean:6.1f} ({worst:4.1f})" for mean, worst in pairs)


def cost(path):
    trial = run_lockstep(load_policy(path), RunConfig(controller="policy"), FORWARD, wire=True)
    messages = list(trial.messages(channels.LOWSTATE))
    decoding, stepping, reckoning = [], [], []
    for _ in range(5):
        estimator, odometer = Estimator(EstimatorConfig()), Odometer()
        start = time.process_time()
        states = [RobotState(message) for message in messages]
        decoded = time.process_time()
        for index, state in enumerate(states):
            estimate = estimator.step(state, index * PERIOD)
        estimated = time.process_time()
        for index, state in enumerate(states):
            odometer.step(state, estimate, estimator.gyro_offset, index * PERIOD)
        reckoning.append(time.process_time() - estimated)
        stepping.append(estimated - decoded)
        decoding.append(decoded - start)
    each, ratio = min(stepping) / len(messages), min(stepping) / min(decoding)
    return (
        f"One step: {1e6 * each:.1f} us, {ratio:.1f} times the decoding of its state. "
        f"The odometer adds {min(reckoning) / min(stepping):.0%}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", type=Path, default=POLICIES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=[*CONDITIONS, *ISAAC], default=CONDITIONS)
    arguments = parser.parse_args()
    print(cost(arguments.policies[0]))
    columns = [f"{kind} {axis}" for kind in ("RMSE", "bias") for axis in "xyz"] + ["% unhealthy"]
    print(f"{'mm/s: mean (worst)':34} walks", *(f"{name:>13}" for name in columns))
    for condition in arguments.only:
        for path in arguments.policies:
            row = accuracy(condition, path, arguments.seeds)
            print(f"{condition:14}{path.name:20} {row}", flush=True)


if __name__ == "__main__":
    main()
