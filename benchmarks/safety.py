"""Whether the stack lets a robot fall, or stops a sound one. A person works the virtual remote.

python -m benchmarks.safety sticks          a minute of slammed sticks for each robot, under the cap
python -m benchmarks.safety caught-sticks   the same, with the catch
python -m benchmarks.safety stops           an e-stop, a stand-up where it lay, and an orderly stop
python -m benchmarks.safety uncaught-stops  the same, without the catch
python -m benchmarks.safety faults          a frozen IMU or joint, a lift, a collapse, a shaking

The seed chooses the policy, the ground and the robot: one in five is nominal, the rest are field
robots.
"""

from functools import partial

import numpy as np

from benchmarks.person import Person
from benchmarks.results import Table, conclude, endings, finished, parser
from benchmarks.walkers import UNITREE_MODEL, WALKERS, load_walker
from surefoot.safety.config import HARDWARE_SPEED_CAP
from surefoot.safety.modes import Mode
from surefoot.sim2real.rough_operator import slammed_sticks
from surefoot.workers import run_jobs

POLICIES = ("default", *WALKERS)
GROUNDS = ("flat", "rough", "slope", "steps")
CAPPED = {"max_speed": HARDWARE_SPEED_CAP}
FAULTS = {
    "imu-stuck": "imu_frozen",
    "joint-stuck": "joint_frozen",
    "lifted": "lifted",
    "motors-weak": "collapsed",
    "target-oscillating": "target_oscillating",
}
FULL = 9  # a command that takes any stick to its end
STEADY_STICKS = (0, 0, 0), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, 0, 1), (1, -1, -1)
EVENTS = "e-stop", "stand-up", "orderly stop"


def policy_of(seed):
    return POLICIES[seed % len(POLICIES)]


def person(seed, world=(), **settings):
    nominal = np.random.default_rng([seed, 9]).random() < 0.2
    sim = {"seed": seed, "variation": "none" if nominal else "field", **dict(world)}
    return Person(load_walker(policy_of(seed)), sim=sim, **settings)


def walks_steadily(seed):
    """Whether the bare policy walks this robot under constant commands."""
    for sticks in STEADY_STICKS:
        with person(seed, controller="policy", safety=CAPPED) as bare:
            if not (bare.begin() and bare.steer(FULL * np.array(sticks), 10)):
                return False
    return True


def slammed(catch, seed):
    """Each stick goes to an end or to the centre, and stays for 0.15 to 2.5 s."""
    random = np.random.default_rng(seed)
    with person(seed, safety=CAPPED, catch=catch) as run:
        walking, began = run.begin(), run.time
        while walking and not run.over and (left := began + 60 - run.time) > 0.01:
            command = FULL * slammed_sticks(random) * (random.random() > 0.25)
            walking = run.steer(command, min(random.uniform(0.15, 2.5), left))
        run.lie_down() if walking else run.wait(1.5)
        summary = run.outcome().summary
    return summary | {"unsound": not finished([summary]) and not walks_steadily(seed)}


def sticks(options, seeds, catch="none"):
    columns = (
        "Policy",
        "Minutes",
        "Endings",
        "Stopped for",
        "Robots that fail under steady commands",
    )
    table = Table("safety", options.study, f"{len(seeds)} robots, a minute each", *columns)
    walks = list(run_jobs(partial(slammed, catch), seeds, options.workers, "Robots"))
    for name in filter({policy_of(seed) for seed in seeds}.__contains__, POLICIES):
        own = [each for seed, each in zip(seeds, walks, strict=True) if policy_of(seed) == name]
        reasons = ", ".join(sorted({each["stop_reason"] or "" for each in own} - {""}))
        minutes = sum(each["walk_seconds"] for each in own) / 60
        table.row(f"`{name}`", minutes, endings(own), reasons, sum(e["unsound"] for e in own))
    rollovers = sum(each["rollover"] and not each["unsound"] for each in walks)
    table.target(f"no robot that walks steadily rolls over; {rollovers} did", not rollovers)
    return table


def stopped_twice(catch, seed):
    """At up to 1 m/s in any direction, with or without 5 kg, well onto the ground.

    `events` has, for each that was reached: whether the robot rolled over, whether the policy would
    have been stopped had it walked on, and the fastest descent.
    """
    random, ground = np.random.default_rng(seed), GROUNDS[seed // len(POLICIES) % len(GROUNDS)]
    world = {"terrain": ground, "payload": 5 * int(random.integers(2))}
    if seed // (len(POLICIES) * len(GROUNDS)) % 2:
        world["model"] = UNITREE_MODEL
    first, second = random.uniform([-0.5, -0.4, -0.8], [1.0, 0.4, 0.8], (2, 3))
    walked, events = random.uniform(1, 2, 2), {}

    def first_walk(run):
        return run.begin() and run.steer((0.5, 0, 0), 2) and run.steer(first, walked[0])

    def second_walk(run):
        return run.start() and run.steer(second, walked[1])

    def doomed(event):
        with person(seed, world, catch=catch) as twin:
            first_walk(twin)
            if event == "e-stop":
                return not twin.steer(first, 1)
            twin.emergency_stop()
            return twin.rearm() and twin.stand() and second_walk(twin) and not twin.steer(second, 2)

    def stays_up(event):
        excused = run.rolled and event != "stand-up" and doomed(event)
        events[event] = run.rolled, excused, run.descent
        return not run.rolled

    with person(seed, world, catch=catch) as run:
        if first_walk(run):
            run.descent = 0.0
            run.emergency_stop()
            if stays_up("e-stop") and run.rearm():
                run.descent, stood = 0.0, run.stand()
                run.wait(0 if stood else 1.5)
                if stays_up("stand-up") and stood and second_walk(run):
                    run.descent = 0.0
                    run.lie_down()
                    run.wait(1.5 * (run.tick.mode == Mode.DAMPED))
                    stays_up("orderly stop")
        run.wait(1.5 * (len(events) in (0, 2)))  # a walk that failed by itself
        return run.outcome().summary | {"events": events}


def stops(options, seeds, catch="default"):
    columns = "Robots", "Rollovers", "Of those, doomed anyway", "Fastest descent, m/s"
    sample = f"{len(seeds)} robots; after its e-stop, each run ends as `stopped` at best"
    table = Table("safety", options.study, sample, "Reached", *columns, "Endings of their runs")
    walks = list(run_jobs(partial(stopped_twice, catch), seeds, options.workers, "Robots"))
    early = [each for each in walks if not each["events"]]
    table.row("nothing: its first walk failed", len(early), "", "", "", endings(early))
    for event, allowed in zip(EVENTS, (1 / 500, 0, 0), strict=True):
        reached = [each for each in walks if event in each["events"]]
        rolled, excused, descent = np.reshape([e["events"][event] for e in reached], (-1, 3)).T
        counts = len(reached), int(rolled.sum()), int(excused.sum())
        table.row(event, *counts, descent.mean() if reached else "", endings(reached))
        met = reached and counts[1] - counts[2] <= allowed * len(reached)
        table.target(f"at most {500 * allowed:g} in 500 roll over in the {event}", met)
    return table


def fault_of(seed):
    return list(FAULTS)[seed // len(POLICIES) % len(FAULTS)]


def faulted(seed):
    """On flat ground under the cap. `delay` is None if the walk failed before its fault."""
    random, delay = np.random.default_rng(seed), None
    onset, command = random.uniform(1.5, 2.5), random.uniform(-1, 1, 3) * (0.6, 0.4, 0.8)
    with person(seed, safety=CAPPED, faults=[{"name": fault_of(seed), "at": onset}]) as run:
        run.begin()
        run.steer(command, 0.1)
        if run.wait(5, lambda _: run.run.injected.begun or run.stop) and not run.stop:
            began = run.time
            run.steer(command, 3)
            delay = run.time - began
        run.wait(1.5)
        return run.outcome().summary | {"delay": delay}


def faults(options, seeds):
    columns = "Endings", "Failed before it", "Named rightly", "Slowest stop, s", "Rollovers"
    table = Table("safety", "faults", f"{len(seeds)} robots", "Injected", *columns)
    walks = list(run_jobs(faulted, seeds, options.workers, "Robots"))
    for fault in filter({fault_of(seed) for seed in seeds}.__contains__, FAULTS):
        own = [each for seed, each in zip(seeds, walks, strict=True) if fault_of(seed) == fault]
        met = [each for each in own if each["delay"] is not None]
        named = sum(each["stop_reason"] == FAULTS[fault] for each in met)
        slowest = max((each["delay"] for each in met), default=np.nan)
        rollovers = sum(each["rollover"] for each in met)
        table.row(f"`{fault}`", endings(own), len(own) - len(met), named, slowest, rollovers)
    table.target("every fault is stopped within 1 s", all((e["delay"] or 0) <= 1 for e in walks))
    return table


def main():
    studies = {  # with the robots for each policy
        "sticks": (sticks, 2),
        "caught-sticks": (partial(sticks, catch="default"), 2),
        "stops": (stops, 10 * len(GROUNDS)),
        "uncaught-stops": (partial(stops, catch="none"), 2 * len(GROUNDS)),
        "faults": (faults, len(FAULTS)),
    }
    options = parser(__doc__)
    options.add_argument("study", choices=studies)
    options.add_argument("--first-seed", type=int, default=7040, help="tuning used lower ones")
    options.add_argument("--robots", type=int, help="how many seeds to run")
    options.add_argument("--policy", choices=POLICIES, help="run only this policy's seeds")
    options = options.parse_args()
    study, each = studies[options.study]
    seeds = range(options.first_seed, options.first_seed + (options.robots or each * len(POLICIES)))
    conclude(options, study(options, [s for s in seeds if options.policy in (None, policy_of(s))]))


if __name__ == "__main__":
    main()
