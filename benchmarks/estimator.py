"""The estimator's error against simulator truth, and the cost of one step.

    python -m benchmarks.estimator [--seeds N] [--only CONDITION ...] [POLICY...]

Each walk is 10 s in lockstep under the bare policy, scored without its first 2 s. A row gives, for
one condition, the mean over the walks and the worst walk. `newton` and `physx` need
`make isaac`, and run only when named.
"""

import time
from itertools import islice, product

import numpy as np

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import UNITREE_MODEL, load_walker
from surefoot.deploy.script import Script, Step
from surefoot.estimation.config import EstimatorConfig
from surefoot.estimation.estimator import Estimator
from surefoot.estimation.odometer import Odometer
from surefoot.evaluation.scenario import Scenario, before_lying_down, walk, walk_all
from surefoot.go2.state import PERIOD, RobotState
from surefoot.safety.modes import Mode
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials import channels
from surefoot.trials.metrics import mean, rms
from surefoot.trials.tables import latest

POLICIES = "default", "rl_lab_isaac_order", "history_two_outputs", "himloco"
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
    "unitree-model": {"model": UNITREE_MODEL},
}
ISAAC = {name: {"backend": "isaaclab", "isaac": {"engine": name}} for name in ("newton", "physx")}


def score(outcome):
    """The summary, with the RMSE along x, y and z and the forward bias, in mm/s."""
    guard, truth = outcome.trial.guard, outcome.trial.truth
    tick = guard[latest(guard["time"], truth["time"] + PERIOD / 2)]
    scored = (tick["mode"] == Mode.WALKING) & (truth["time"] > WALK_BEGINS + TRANSIENT)
    error = 1000 * (tick["velocity"] - truth["velocity"])[scored]
    errors = [*map(rms, error.T), abs(mean(error[:, 0]))]  # NaN if it was stopped before
    return outcome.summary | {"errors": errors}


def scenario(condition, name, seed):
    sim = {"terrain": "rough", "seed": seed, **(CONDITIONS | ISAAC)[condition]}
    config = RunConfig(controller="policy", catch="none", sim=sim)
    script = SCRIPTS.get(condition, FORWARD)
    return Scenario(load_walker(name), config, script, hook=before_lying_down)


def cost(name):
    trial = walk(Scenario(load_walker(name), RunConfig(), FORWARD, wire=True)).trial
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
    columns = "One step, µs", "Times the decoding of its state", "The odometer adds"
    table = Table("tracking", "estimator-cost", "The best of five passes over a walk", *columns)
    table.row(1e6 * each, ratio, f"{min(reckoning) / min(stepping):.0%}")
    return table


def main():
    options = parser(__doc__)
    options.add_argument("policies", nargs="*", default=POLICIES)
    options.add_argument("--seeds", type=int, default=1)
    options.add_argument("--only", nargs="+", choices=[*CONDITIONS, *ISAAC], default=CONDITIONS)
    options = options.parse_args()
    timed, seeds = cost(options.policies[0]), range(FIRST_SEED, FIRST_SEED + options.seeds)
    count = len(options.policies) * len(seeds)
    columns = "Endings", "Forward RMSE", "Sideways RMSE", "Vertical RMSE", "Forward bias"
    table = Table("tracking", "estimator", f"{count} walks in each condition", "", *columns)
    cases = product(options.only, options.policies, seeds)
    found = walk_all([scenario(*case) for case in cases], score, options.workers)
    for condition in options.only:
        walks = list(islice(found, count))
        errors = np.transpose([each["errors"] for each in walks])
        cells = [f"{mean(each):.1f} ({np.fmax.reduce(each):.1f})" for each in errors]
        table.row(condition, endings(walks), *cells)
        if condition == "field":
            met = mean(errors[0]) <= 15 and mean(errors[3]) <= 10
            table.target("on field robots, a forward RMSE of 15 and a bias of 10", met)
    conclude(options, timed, table)


if __name__ == "__main__":
    main()
