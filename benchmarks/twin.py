"""How well `surefoot fit` knows a robot.

    python -m benchmarks.twin walks        each value and its interval, against the truth
    python -m benchmarks.twin joints       weak, binding and healthy robots
    python -m benchmarks.twin recordings   two real robots' recordings, against CMA-ES

The fit sees only LowState and LowCmd. Tuning used seeds under 1000, and none of `HELD_OUT`.
"""

import time
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
from cmaes import CMA

from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import FOLDER, HELD_OUT, UNITREE_MODEL, field_walk, wandering
from surefoot.evaluation.scenario import walk
from surefoot.go2.body import GRAVITY
from surefoot.go2.joints import JOINT_NAMES, SHORT_NAMES
from surefoot.go2.state import ACCELEROMETER, GYRO, PERIOD
from surefoot.sim2real.fitting import parameters as p
from surefoot.sim2real.fitting.prediction import predict, recorded
from surefoot.sim2real.fitting.recording import HISTORY, recording_of
from surefoot.sim2real.fitting.tracking_csv import CsvLayout, read_tracking_csv
from surefoot.sim2real.fitting.tracking_fit import HANGING
from surefoot.sim2real.fitting.twin import QUANTITIES, fit_twin
from surefoot.sim2real.fitting.wear import complaints
from surefoot.sim2real.physics.robot_spec import robot_spec
from surefoot.sim2real.robot.sensors import SensorErrors
from surefoot.sim2real.robot.variation import drawn
from surefoot.workers import run_jobs

POLICIES = *HELD_OUT[:4], "rl_lab_isaac_order", "isaaclab_flat_tall", "stairs_moe", "weak_cat"
WORLDS = {
    "ours": {},
    "unitree": {"model": UNITREE_MODEL},
    "rough": {"terrain": "rough", "roughness": 0.03},
    "isaaclab": {"backend": "isaaclab"},
}
WITHIN = {"strength": 0.05, "delay": 0.002, "load": 0.5}
RECORDINGS = {
    "go2_joint_tracking.csv": CsvLayout(20, 1.5),  # gains from the scripts published with it
    "go2_motor_response.csv": CsvLayout(columns="q=jpos*,target=jpos*_des", legs="FL,FR,RL,RR"),
}
# PACE's generations and first step, on ranges that are scaled to +-1.
GENERATIONS, SIGMA = 200, 0.5
RANGES = (p.ARMATURE, 0.001, 0.05), (p.DAMPING, 0, 0.5), (p.FRICTION, 0, 1.5), (p.ZERO, -0.1, 0.1)


def scenario(seed, world="ours"):
    """A minute of ordinary walking. Two robots in three carry up to 5 kg, somewhere on the back."""
    random = np.random.default_rng([seed, 34])
    load = {
        "payload": round(random.uniform(0, 5), 2) * (seed % 3 > 0),
        "payload_at": random.uniform([-0.1, -0.03, 0.07], [0.15, 0.03, 0.15]).round(3).tolist(),
    }
    name, script = POLICIES[seed % len(POLICIES)], wandering(seed, 60, 0.6)
    return replace(field_walk(name, seed, script, load | WORLDS[world], catch="default"), wire=True)


def fitted(walk_to_take):
    """Its summary, and its twin as `fit` would find it."""
    outcome = walk(walk_to_take)
    recording = recording_of(outcome.trial)
    return outcome.summary, fit_twin(recording.split()[0], quiet=True)


def truth_of(config):
    sim = drawn(config)
    errors, spec = SensorErrors.of(sim.sensors, sim.seed), robot_spec(sim)
    joints, bias = [spec.joint(name) for name in JOINT_NAMES], errors.bias[ACCELEROMETER]
    return {
        "delay": [sim.actuator.delay + sim.sensors.delay],
        "strength": sim.actuator.strength or [1] * 12,
        "friction": [joint.frictionloss for joint in joints],
        "damping": [joint.damping[0] for joint in joints],
        "armature": [joint.armature for joint in joints],
        "zero": errors.joint_zeros,
        "load": [sim.payload],
        "load at": sim.payload_at,
        "gyro bias": errors.bias[GYRO],
        "accelerometer bias": bias,
        "accelerometer scale": [sim.sensors.accelerometer_scale + bias[2] / GRAVITY],
    }


def walks(options):
    seeds = range(options.first_seed, options.first_seed + (options.robots or 40))
    taken = [scenario(seed, options.world) for seed in seeds]
    found, results = list(run_jobs(fitted, taken, options.workers, "Robots")), defaultdict(list)
    for each, (_, twin) in zip(taken, found, strict=True):
        for name, truth in truth_of(each.config.sim).items():
            pairs = zip(twin.of(name), truth, strict=False)
            results[name] += [(abs(x.value - true), x.margin, x.determined) for x, true in pairs]
    sample = f"{len(found)} robots: {endings(summary for summary, _ in found)}"
    columns = "Values", "Determined", "Error, 9 in 10 under", "Usual margin", "Truth within it"
    table, covered = Table("twin", f"walks-{options.world}", sample, "", *columns), {}
    for name, rows in filter(lambda each: each[1], results.items()):
        error, margin, determined = np.transpose(rows)
        covered[name], label = (error <= margin).mean(), f"{name} {QUANTITIES[name].unit}".strip()
        figures = np.quantile(error, 0.9), np.median(margin), f"{covered[name]:.0%}"
        table.row(label, len(rows), f"{determined.mean():.0%}", *figures)
    for name, most in WITHIN.items():
        errors = np.array(results[name])[:, 0]
        if name == "strength":
            errors = errors.reshape(-1, 12).max(axis=1)
        which = "every joint's strength" if name == "strength" else f"the {name}"
        text = f"{which} within {most:g} {QUANTITIES[name].unit}".strip()
        good = np.count_nonzero(errors <= most)
        table.target(f"{text} on 9 robots in 10; {good} of {len(found)}", good >= 0.9 * len(found))
    short = [name for name, share in covered.items() if share < 0.9]
    text = "each kind of interval holds the truth 9 times in 10"
    table.target(text + f"; not so {', '.join(short)}" * bool(short), not short)
    return table


def planted(kind, seed):
    """One joint gives 60 to 75% of what it did, or has 0.8 to 1.5 N m more friction."""
    random, usual = (
        np.random.default_rng([seed, 35]),
        scenario(seed, ("ours", "unitree")[seed // 8 % 2]),
    )
    joint, motors = random.integers(12), drawn(usual.config.sim).actuator
    strength, friction = np.array(motors.strength), np.array(motors.friction)
    strength[joint] *= random.uniform(0.6, 0.75) if kind == "weak" else 1
    friction[joint] += random.uniform(0.8, 1.5) * (kind == "binding")
    actuator = {"strength": strength.tolist(), "friction": friction.tolist()}
    summary, twin = fitted(usual.but(sim={"actuator": actuator}))
    named = [(each.joint, each.kind) for each in complaints(twin)]
    return summary, named == [(SHORT_NAMES[joint], kind)] * (kind != "healthy"), bool(named)


def joints(options):
    count, columns = options.robots or 20, ("Endings", "Right", "Wrong name", "None named")
    table = Table("twin", "joints", f"{count} robots of each kind", "Robot", *columns)
    for place, kind in enumerate(("weak", "binding", "healthy"), 1):
        seeds = options.first_seed + 100 * place + np.arange(count)
        found = run_jobs(partial(planted, kind), seeds.tolist(), options.workers, kind)
        summaries, right, named = zip(*found, strict=True)
        wrong = np.array(named)[~np.array(right)]
        table.row(kind, endings(summaries), sum(right), wrong.sum(), (~wrong).sum())
        table.target(f"19 in 20 {kind} robots are judged rightly", sum(right) >= 0.95 * count)
    return table


def open_loop_errors(recording, robots):
    """RMS, rad, over one unbroken replay of the whole recording."""
    start, steps = np.array([HISTORY]), len(recording.q) - HISTORY - 1
    errors = predict(recording, start, steps, robots, HANGING) - recorded(recording, start, steps)
    return np.sqrt((errors**2).mean(axis=(1, 2, 3)))


def cma_es(recording):
    """PACE's method: each joint's armature, damping, friction and bias, and one delay."""
    ranges = [(n, *ends) for kind, *ends in RANGES for n in np.r_[kind]] + [(p.DELAY, 0, 0.03)]
    which, low, high = np.transpose(ranges)
    search = CMA(np.zeros(len(low)), SIGMA, np.tile([-1.0, 1.0], (len(low), 1)), seed=0)
    best = np.inf, p.STOCK
    for _ in range(GENERATIONS):
        asked = np.array([search.ask() for _ in range(search.population_size)])
        robots = np.tile(p.STOCK, (len(asked), 1))
        robots[:, which.astype(int)] = low + (asked + 1) / 2 * (high - low)
        errors = open_loop_errors(recording, robots)
        search.tell(list(zip(asked, errors, strict=True)))
        best = min(best, *zip(errors, robots, strict=True), key=lambda each: each[0])
    return best[1]


def recordings(options):
    columns = "Stock, mrad", "CMA-ES, mrad", "Ours, mrad", "CMA-ES, CPU s", "Ours, CPU s"
    table = Table("twin", "recordings", "One fit of each", "Recording", *columns)
    for name, layout in RECORDINGS.items():
        seen, unseen = read_tracking_csv(FOLDER.parent / "reference" / name, layout).split(0.5)
        robots, seconds = [p.STOCK], []
        for method in cma_es, lambda part: fit_twin(part, quiet=True).estimate.values:
            began = time.process_time()
            robots.append(method(seen))
            seconds.append(time.process_time() - began)
        errors = 1000 * open_loop_errors(unseen, np.array(robots))
        table.row(f"`{name}`, {PERIOD * len(seen.q):.0f} s", *errors, *seconds)
        table.target(f"no worse on `{name}`", errors[2] <= errors[1])
        table.target("in a tenth of the time", 10 * seconds[1] <= seconds[0])
    return table


def main():
    studies = {each.__name__: each for each in (walks, joints, recordings)}
    options = parser(__doc__)
    options.add_argument("study", choices=studies)
    options.add_argument("--robots", type=int)
    options.add_argument("--first-seed", type=int, default=3000)
    options.add_argument("--world", choices=WORLDS, default="ours")
    options = options.parse_args()
    conclude(options, studies[options.study](options))


if __name__ == "__main__":
    main()
