"""What the catch and the bundled `default` are worth, on field robots, through the whole stack.

    python -m benchmarks.catch falls|quiet|switches|sturdy|cost [--walks N] [--policies NAME ...]

Odd seeds run on Unitree's model of the Go2 and even ones on ours. Tuning used seeds under 1000,
and none of `HELD_OUT`.
"""

import time
from dataclasses import replace
from itertools import islice, product

import numpy as np
from scipy.stats import binomtest

from benchmarks.results import Table, conclude, endings, falls, finished, parser
from benchmarks.walkers import UNITREE_MODEL, WALKERS, field_walk, load_walker
from surefoot.deploy.catch.dispatch import Dispatcher
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.gate.passes import real_envelope
from surefoot.deploy.script import Script, Step
from surefoot.evaluation.scenario import walk, walk_all
from surefoot.go2.remote import L2, A, Remote
from surefoot.policy_export.senses import standing_senses
from surefoot.safety.modes import Mode
from surefoot.sim2real.rough_operator import slams
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.records import CATCHER, TRUTH_PERIOD
from surefoot.trials.tables import latest
from surefoot.workers import run_jobs

# Kept out of the training and tuning of the catcher and its trigger.
HELD_OUT = "himloco", "rough45", "stairs_him", "leaping", "weak48"
SPEED = 0.5  # m/s
NEAR_FALL = 0.45  # rad of tilt, in the same walk without the catch
FLIGHT = 5.0  # m: up four risers and down them again ends within 4.8 m


def shove(seed):
    """250 to 400 N for 0.1 s, from either side, at any phase of the gait."""
    random = np.random.default_rng([seed, 17])
    force = random.uniform(250, 400) * random.choice([-1, 1])
    return {"pushes": [{"time": WALK_BEGINS + random.uniform(1.5, 2), "force": (0, force, 0)}]}


CONDITIONS = {  # the world, by seed, and the seconds of the walk
    "push": (shove, 4.5),
    "push, told zero": (shove, 4.5),
    "push, standing": (shove, 4.5),
    "rough": (lambda _: {"terrain": "rough", "roughness": 0.06}, 10),
    "steps": (lambda _: {"terrain": "steps", "step_height": 0.1}, 10),
    "stairs": (lambda _: {"terrain": "steps", "step_height": 0.15}, 10),
    "ice": (lambda seed: {"friction": 0.08 + 0.03 * (seed % 5)}, 6),
}


def scenario(args, name, seed, sim, script, catch="none"):
    world = {"backend": args.sim} | sim
    if seed % 2 and args.sim == "mujoco":
        world["model"] = UNITREE_MODEL
    return field_walk(name, seed, script, world, controller=args.controller, catch=catch)


def score(outcome):
    """Only ground gained in the direction asked for counts as `metres`, and not a skid."""
    summary, guard, truth = outcome.summary, outcome.trial.guard, outcome.trial.truth
    policy, tick = outcome.trial.policy, guard[latest(guard["time"], truth["time"])]
    drivers = policy["driver"][policy["time"] < (summary["stop_time"] or np.inf)]
    heading = tick["wanted"][:, :2] / (np.hypot(*tick["wanted"][:, :2].T)[:, None] + 1e-9)
    gained = np.vecdot(truth["velocity"][:, :2], heading)[tick["mode"] == Mode.WALKING]
    return summary | {
        "metres": max(TRUTH_PERIOD * gained.sum(), 0.0),
        "reach": truth["position"][:, 0].max(),
        "switches": np.count_nonzero(np.diff(drivers[drivers != CATCHER])),
    }


def pair(caught):
    """Without the catch, and with it. A catch that never fires changes nothing."""
    result = score(walk(caught))
    return score(walk(caught.but(catch="none"))) if result["catches"] else result, result


def slammed(name, seed, seconds, cap=SPEED):
    envelope = real_envelope(load_walker(name), RunConfig(safety={"max_speed": cap}))
    return Script(steps=slams(np.random.default_rng(seed), envelope, 0.3, seconds))


def seeds(args, usual):
    return range(args.first_seed, args.first_seed + (args.walks or usual))


def only_stand(walk):
    """A hook that stands the robot up, and leaves it in the guard's fixed pose."""
    walk.robot.remote = Remote(L2 | A) if 0.5 < walk.time < 0.6 else Remote()
    return walk.time > WALK_BEGINS + CONDITIONS["push, standing"][1]


def upset(args, name, condition, seed):
    world, seconds = CONDITIONS[condition]
    steady = Script.constant((0 if condition == "push, told zero" else SPEED, 0, 0), seconds)
    script = slammed(name, seed, seconds) if condition == "ice" else steady
    found = scenario(args, name, seed, world(seed), script, args.catch)
    return replace(found, plan=None, hook=only_stand) if condition == "push, standing" else found


def total(walks, key):
    return sum(each[key] for each in walks)


def surely_worse(pairs, bad):
    """A one-sided sign test at 5%."""
    changes = [bad(caught) - bad(alone) for alone, caught in pairs]
    lost, changed = changes.count(1), np.count_nonzero(changes)
    return changed and binomtest(lost, changed, alternative="greater").pvalue < 0.05


def upsets(args):
    cases = list(product(args.policies, args.conditions, seeds(args, 6)))
    sample = f"{len(seeds(args, 6))} pairs for each of {len(args.policies)} policies and condition"
    columns = "Policies", "Endings alone", "With the catch", "Metres alone", "With it"
    table = Table("catch", "falls", sample, "", *columns)
    found = list(run_jobs(pair, [upset(args, *case) for case in cases], args.workers, "Pairs"))

    def pairs(names, conditions):
        chosen = zip(cases, found, strict=True)
        return [each for (name, kind, _), each in chosen if name in names and kind in conditions]

    groups = {"tuned on": set(args.policies) - set(HELD_OUT), "held out": set(HELD_OUT)}
    for kind, (group, names) in product(args.conditions, groups.items()):
        if arms := list(zip(*pairs(names, [kind]), strict=True)):
            metres = (f"{total(arm, 'metres'):.0f}" for arm in arms)
            table.row(kind, group, *map(endings, arms), *metres)
    shoves, uneven = [c for c in CONDITIONS if c.startswith("push")], ["rough", "steps", "stairs"]
    for group, names in groups.items():
        for label, kinds, times in ("shoves", shoves, 20), ("all", CONDITIONS, 10):
            if arms := list(zip(*pairs(names, kinds), strict=True)):
                alone, caught = map(falls, arms)
                text = f"{group}, {label}: {times} times fewer falls; {alone} became {caught}"
                table.target(text, times * caught <= alone)
        if sound := [each for each in pairs(names, uneven) if finished(each[:1])]:
            alone, caught = (total(arm, "metres") for arm in zip(*sound, strict=True))
            text = f"{group}: 95% of the distance on uneven ground that it manages alone"
            table.target(f"{text}; {caught / alone:.0%} is kept", caught >= 0.95 * alone)
    measures = {"falls": lambda w: falls([w]), "unfinished walks": lambda w: not finished([w])}
    worse = [
        f"`{name}` has, on {kind} ({label})"
        for name, kind, (label, bad) in product(args.policies, args.conditions, measures.items())
        if surely_worse(pairs([name], [kind]), bad)
    ]
    text = "no policy has significantly more falls or unfinished walks"
    table.target("; ".join([text, *worse]), not worse)
    return table


def quiet(args):
    """A catch is needless in a walk that finishes without it."""
    sample = f"{len(seeds(args, 30))} minutes for each policy"
    columns = "Endings alone", "With the catch", "Needless catches", "Of those, near a fall"
    table, often = Table("catch", "quiet", sample, "Policy", *columns, "An hour"), []
    cases = product(args.policies, seeds(args, 30))
    walks = [scenario(args, *case, {}, slammed(*case, 60), args.catch) for case in cases]
    pairs = run_jobs(pair, walks, args.workers, "Pairs")
    for name in args.policies:
        alone, caught = zip(*islice(pairs, len(seeds(args, 30))), strict=True)
        own = [(a, c) for a, c in zip(alone, caught, strict=True) if finished([a])]
        near = sum(c["catches"] for a, c in own if a["tilt_max"] > NEAR_FALL)
        needless = sum(c["catches"] for _, c in own)
        hourly = 3600 * needless / max(sum(a["walk_seconds"] for a, _ in own), 1)
        label = f"`{name}`{' *' * (name in HELD_OUT)}"
        table.row(label, endings(alone), endings(caught), needless, near, f"{hourly:.1f}")
        often += [f"`{name}`"] * (hourly >= 2)
    text = "under two needless catches an hour for each policy"
    table.target(text + f"; not so {', '.join(often)}" * bool(often), not often)
    return table


def switching(args, seed):
    random, steps = np.random.default_rng(seed), []
    names = random.permutation(args.policies)[:6].tolist()
    for turn in np.cumsum(random.integers(1, len(names), size=25)) % len(names):
        vx, duration = random.choice([0, 0.3, SPEED]), random.uniform(0.5, 1.2)
        steps.append(Step(duration=duration, vx=vx, policy=names[turn]))
    script, others = Script(steps=[Step(duration=1), *steps]), {n: load_walker(n) for n in names}
    return replace(scenario(args, args.default, seed, {}, script, args.catch), others=others)


def switches(args):
    walks = [switching(args, seed) for seed in seeds(args, 24)]
    table = Table("catch", "switches", f"{len(walks)} walks", "", "Endings", "Switches", "Catches")
    alone, caught = zip(*run_jobs(pair, walks, args.workers, "Pairs"), strict=True)
    for name, arm in ("alone", alone), ("with the catch", caught):
        table.row(name, endings(arm), total(arm, "switches"), total(arm, "catches"))
    table.target("no fall with the catch", not falls(caught))
    return table


def sturdy(args):
    """`default` with no catch: shoves, stairs, and slammed sticks over its full range."""
    ahead, stairs = (SPEED, 0, 0), {"terrain": "steps", "step_height": 0.16}
    parts = {  # the world and the script, by seed
        "push": lambda seed: (shove(seed), Script.constant(ahead, 4.5)),
        "push, standing": lambda seed: (shove(seed), Script.constant((0, 0, 0), 4.5)),
        "stairs": lambda _: (stairs, Script.constant(ahead, 16)),
        "slams": lambda seed: ({}, slammed(args.default, seed, 60, cap=4)),
    }
    table = Table("policies", "sturdy", f"{len(seeds(args, 10))} field robots", "", "Endings")
    for name, part in parts.items():
        walks = [scenario(args, args.default, seed, *part(seed)) for seed in seeds(args, 10)]
        found = list(walk_all(walks, score, args.workers, name))
        table.row(name, endings(found))
        if name == "stairs":
            across = sum(each["reach"] > FLIGHT for each in finished(found))
            table.target(f"9 in 10 cross the stairs; {across} did", across >= 0.9 * len(found))
    table.target("every walk with slammed sticks finishes", finished(found) == found)
    return table


def cost(args):
    """CPU time that the catch adds to each tick of a policy that it only watches."""
    policy, spent = load_walker(args.default), []
    senses = standing_senses(policy.default_pose)._replace(command=np.array([SPEED, 0, 0]))
    for catch in "none", args.catch:
        config = RunConfig(catch=catch)
        envelopes = [real_envelope(policy, config)]
        dispatcher = Dispatcher(Lineup.of([policy], config), envelopes, config.safety)
        started = time.thread_time()
        for _ in range(500):
            dispatcher.walk(senses, 0, 0.02)
            time.sleep(0.02)  # as in a run, the caches go cold
        spent.append((time.thread_time() - started) / 500)
    added = spent[1] - spent[0]
    table = Table("catch", "cost", "500 paced ticks", "Added to a tick, ms", "Share of a core")
    table.row(1000 * added, f"{added / 0.02:.1%}")
    table.target("under 2% of a core", added < 0.02 * 0.02)
    return table


def main():
    studies = {"falls": upsets} | {each.__name__: each for each in (quiet, switches, sturdy, cost)}
    options = parser(__doc__)
    options.add_argument("study", choices=studies)
    options.add_argument("--walks", type=int, help="in each cell")
    options.add_argument("--first-seed", type=int, default=5000)
    options.add_argument("--policies", nargs="+", default=list(WALKERS))
    options.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    options.add_argument("--default", default="default", help="another policy in its place")
    options.add_argument("--catch", default="default")
    options.add_argument("--controller", default="adaptive")
    options.add_argument("--sim", default="mujoco")
    args = options.parse_args()
    conclude(args, studies[args.study](args))


if __name__ == "__main__":
    main()
