"""What the catch and the bundled `default` are worth, on field robots, through the whole stack.

    python -m benchmarks.catch falls|quiet|switches|sturdy|cost [--walks N] [--policies NAME ...]

Odd seeds run on Unitree's model of the Go2 and even ones on ours. Tuning used seeds under 1000,
and neither of `HELD_OUT`. Exits 1 if a target is missed.
"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import islice, product, repeat

import numpy as np
from scipy.stats import binomtest

from benchmarks.walkers import FOLDER, WALKERS, load_walker
from surefoot.deploy.catch.dispatch import Dispatcher
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.script import Script, Step
from surefoot.policy_export.senses import standing_senses
from surefoot.safety.modes import Mode
from surefoot.sim2real.lockstep import run_lockstep
from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
from surefoot.trials.records import CATCHER
from surefoot.trials.summary import summarise

HELD_OUT = "rough45", "himloco"
UNITREE_MODEL = FOLDER.parent / "reference" / "unitree_go2.xml"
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
    "rough": (lambda _: {"terrain": "rough", "roughness": 0.06}, 10),
    "steps": (lambda _: {"terrain": "steps", "step_height": 0.1}, 10),
    "ice": (lambda seed: {"friction": 0.08 + 0.03 * (seed % 5)}, 6),
}


def walk(args, name, seed, sim, script, catch, **more):
    """The summary, with `metres`, and whether it went `down` under a policy or `tipped` after."""
    world = {"variation": "field", "seed": seed, "backend": args.sim}
    if seed % 2 and args.sim == "mujoco":
        world["model"] = UNITREE_MODEL
    config = RunConfig(controller=args.controller, catch=catch, sim=world | sim)
    damped = []

    def over(tick):
        if tick.mode == Mode.DAMPED and not damped:
            damped.append(tick.time)
        return bool(damped) and tick.time > damped[0] + 1

    trial = run_lockstep(load_walker(name), config, script, until=over, **more)
    summary, guard, truth = summarise(trial), trial.guard, trial.truth
    drivers = trial.policy["driver"][trial.policy["time"] < (summary["stop_time"] or np.inf)]
    walking = guard["time"][guard["mode"] == Mode.WALKING]
    ended = walking[-1] if len(walking) else 0.0
    # Only ground gained in the direction asked for counts: not a skid, nor marking time.
    wanted = guard["wanted"][np.searchsorted(guard["time"], truth["time"]).clip(max=len(guard) - 1)]
    heading = wanted[:, :2] / (np.hypot(*wanted[:, :2].T)[:, None] + 1e-9)
    gained = (truth["velocity"][:, :2] * heading).sum(1)[truth["time"] <= ended]
    down = summary["fell"] or summary["stop_reason"] == "tilt"
    tipped = down and not summary["collapse"] and Mode.LYING_DOWN in guard["mode"]
    return summary | {
        "down": down and not tipped,
        "tipped": tipped,
        "stop_reason": None
        if tipped and summary["stop_reason"] == "tilt"
        else summary["stop_reason"],
        "metres": max(0.01 * gained.sum(), 0.0),
        "reach": truth["position"][:, 0].max(),
        "switches": np.count_nonzero(np.diff(drivers[drivers != CATCHER])),
    }


def pair(args, name, seed, sim, script):
    """Without the catch, and with it. A catch that never fires changes nothing."""
    caught = walk(args, name, seed, sim, script, args.catch)
    return walk(args, name, seed, sim, script, "none") if caught["catches"] else caught, caught


def slammed(name, seed, seconds, cap=np.inf):
    """Each stick thrown to an end or let go, every 0.3 to 2 s."""
    random, description, steps = np.random.default_rng(seed), load_walker(name).description, []
    ends = np.array([description.command_low, np.zeros(3), description.command_high])
    while sum(step.duration for step in steps) < seconds:
        vx, vy, wz = ends[random.integers(3, size=3), range(3)]
        scale = min(1, 0.999 * cap / (np.hypot(vx, vy) + 1e-9))
        duration = random.uniform(0.3, 2)
        steps.append(Step(duration=duration, vx=vx * scale, vy=vy * scale, wz=np.clip(wz, -1, 1)))
    return Script(steps=steps)


def seeds(args):
    return range(args.first_seed, args.first_seed + args.walks)


def each(args, function, cases):
    """`function(args, *case)` for each case, in order."""
    cases = list(cases)
    with ProcessPoolExecutor(args.workers) as pool:
        yield from pool.map(function, repeat(args), *zip(*cases, strict=True))


def upset_pair(args, name, condition, seed):
    world, seconds = CONDITIONS[condition]
    steady = Script.constant((SPEED, 0, 0), seconds)
    script = slammed(name, seed, seconds, SPEED) if condition == "ice" else steady
    return pair(args, name, seed, world(seed), script)


def quiet_pair(args, name, seed):
    return pair(args, name, seed, {}, slammed(name, seed, 60, SPEED))


def falls(args):
    totals, kept, worse = {}, Counter(), []
    print(f"{'':22} {'':6} falls alone, caught | saved, lost | m alone, caught | catches | stops")
    pairs = each(args, upset_pair, product(args.policies, args.conditions, seeds(args)))
    for name, condition in product(args.policies, args.conditions):
        tally, stops, lost = Counter(), Counter(), []
        for seed, (alone, caught) in zip(seeds(args), pairs, strict=False):
            lost += [seed] * caught["down"]
            tally.update(
                walks=1,
                alone=int(alone["down"]),
                caught=int(caught["down"]),
                saved=int(alone["down"] and not caught["down"]),
                lost=int(caught["down"] and not alone["down"]),
                m_alone=alone["metres"],
                m_caught=caught["metres"],
                catches=caught["catches"],
                tipped_alone=int(alone["tipped"]),
                tipped_caught=int(caught["tipped"]),
            )
            stops[caught["stop_reason"]] += 1
            if condition == "rough" and not (alone["down"] or alone["stop_reason"]):
                kept.update({(name, 0): alone["metres"], (name, 1): caught["metres"], name: 1})
        print(f"{name[-22:]:22} {condition:6}", _row(tally), dict(stops), *lost, flush=True)
        changed = tally["saved"] + tally["lost"]
        if changed and binomtest(tally["lost"], changed, alternative="greater").pvalue < 0.05:
            worse.append((name, condition))
        for group in "all", condition, "held out" if name in HELD_OUT else "tuned on":
            totals.setdefault(group, Counter()).update(tally)
    for group, tally in totals.items():
        alone, caught = (1000 * tally[arm] / tally[f"m_{arm}"] for arm in ("alone", "caught"))
        print(
            f"{group:16} {tally['walks']:6} walks", _row(tally), f"{alone:.0f} to {caught:.1f}/km"
        )
    finished = [name for name in args.policies if kept[name]]
    for name in finished:
        print(f"rough, {name}: {kept[name, 1] / kept[name, 0]:.0%} kept in {kept[name]} walks")
    alone, caught = (sum(kept[name, arm] for name in finished) for arm in (0, 1))
    share = caught / alone if alone else 1.0
    print(f"Distance kept on rough ground: {share:.1%}. Significantly worse: {worse or 'none'}.")
    total = totals["all"]
    print("Tipped while lying down: {tipped_alone} alone, {tipped_caught} caught".format_map(total))
    tenfold = 10 * total["caught"] / total["m_caught"] <= total["alone"] / total["m_alone"]
    return tenfold and share >= 0.9 and not worse


def _row(tally):
    form = (
        "{alone:4} {caught:4} | {saved:4} {lost:3} | {m_alone:6.1f} {m_caught:6.1f} | {catches:4} |"
    )
    return form.format_map(tally)


def quiet(args):
    """Flat ground, and slammed sticks under the cap. A walk is sound if it is so without help."""
    seconds, catches = 0.0, 0
    pairs = each(args, quiet_pair, product(args.policies, seeds(args)))
    for name in args.policies:
        tally = Counter()
        for alone, caught in islice(pairs, args.walks):
            if alone["down"] or alone["stop_reason"]:
                tally.update(unsound=1, unsound_down_with_catch=int(caught["down"]))
            else:
                tally.update(seconds=round(caught["walk_seconds"]), catches=caught["catches"])
                tally.update(in_near_falls=caught["catches"] * (alone["tilt_max"] > NEAR_FALL))
        print(f"{name[-22:]:22}", dict(tally), flush=True)
        seconds, catches = seconds + tally["seconds"], catches + tally["catches"]
    print(f"{catches} catches in {seconds / 60:.0f} minutes of sound walking")
    return catches < seconds / 3600 or not catches


def switching_walk(args, seed):
    random, steps = np.random.default_rng(seed), []
    names = random.permutation(args.policies)[:6]
    for turn in np.cumsum(random.integers(1, len(names), size=25)) % len(names):
        vx, duration = random.choice([0, 0.3, SPEED]), random.uniform(0.5, 1.2)
        steps.append(Step(duration=duration, vx=vx, policy=str(names[turn])))
    script = Script(steps=[Step(duration=1), *steps])
    others = {str(name): load_walker(str(name)) for name in names}
    return walk(args, args.default, seed, {}, script, args.catch, others=others)


def switches(args):
    """Between random policies, every 0.5 to 1.2 s, on flat ground."""
    tally = Counter()
    for result in each(args, switching_walk, product(seeds(args))):
        tally.update(switches=result["switches"], catches=result["catches"])
        tally.update(falls=int(result["down"]), **{f"stop {result['stop_reason']}": 1})
    print(dict(tally))
    return not tally["falls"]


def sturdy(args):
    """`default` with no catch: shoves, stairs, tracking, and slammed sticks over its full range."""
    name, ahead = args.default, (SPEED, 0, 0)

    def walks(world, script, count=args.walks):
        cases = [(name, s, world(s), script(s), "none") for s in seeds(args)[:count]]
        return list(each(args, walk, cases))

    met = True
    if "push" in args.parts:
        for label, command in ("walking", ahead), ("standing", (0, 0, 0)):
            pushed = walks(shove, lambda _, command=command: Script.constant(command, 4.5))
            print(f"shoves, {label}: down in {sum(r['down'] for r in pushed)} of {len(pushed)}")
    if "stairs" in args.parts:
        stairs = {"terrain": "steps", "step_height": 0.16}
        climbs = walks(lambda _: stairs, lambda _: Script.constant(ahead, 16))
        across = sum(r["reach"] > FLIGHT and not (r["down"] or r["stop_reason"]) for r in climbs)
        ends = Counter(r["stop_reason"] or ("fell" if r["down"] else "") for r in climbs)
        print(f"16 cm stairs: across in {across} of {len(climbs)}", dict(ends), flush=True)
        met &= across >= 0.9 * len(climbs)
    if "tracking" in args.parts:
        for variation, terrain in product(("field", "none"), ("flat", "rough")):
            world = {"variation": variation, "terrain": terrain}
            speeds = lambda seed: Script.constant((0.3 + 0.2 * (seed % 3), 0, 0), 7)  # noqa: E731
            errors = [r["vx_rmse"] for r in walks(lambda _, w=world: w, speeds, args.walks // 2)]
            print(f"vx_rmse, {variation}, {terrain}: {np.mean(errors):.4f} ({len(errors)} walks)")
    if "slams" in args.parts:
        slams = walks(lambda _: {}, lambda seed: slammed(name, seed, 60))
        bad = Counter(r["stop_reason"] or "fell" for r in slams if r["down"] or r["stop_reason"])
        print(
            f"slammed sticks: {dict(bad)} in {sum(r['walk_seconds'] for r in slams) / 60:.0f} min"
        )
        met &= not bad
    return met


def cost(args):
    """CPU time that the catch adds to each tick of a policy that it only watches."""
    policy, spent = load_walker(args.default), []
    senses = standing_senses(policy.default_pose)
    for catch in "none", args.catch:
        dispatcher = Dispatcher(Lineup.of([policy], RunConfig(catch=catch)))
        started = time.thread_time()
        for _ in range(500):
            dispatcher.walk(senses, 0, 0.02)
            time.sleep(0.02)  # as in a run, the caches go cold
        spent.append((time.thread_time() - started) / 500)
    added = spent[1] - spent[0]
    print(f"{1e6 * added:.0f} us a tick, {added / 0.02:.2%} of a core")
    return added < 0.02 * 0.02


def main():
    studies = {each.__name__: each for each in (falls, quiet, switches, sturdy, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--walks", type=int, default=20, help="in each cell")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--policies", nargs="+", default=list(WALKERS))
    parser.add_argument("--conditions", nargs="+", default=list(CONDITIONS))
    parser.add_argument("--parts", nargs="+", default=["push", "stairs", "tracking", "slams"])
    parser.add_argument("--default", default="default", help="another policy in its place")
    parser.add_argument("--catch", default="default")
    parser.add_argument("--controller", default="policy")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--sim", default="mujoco")
    args = parser.parse_args()
    met = studies[args.study](args)
    print("Met" if met else "MISSED")
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
