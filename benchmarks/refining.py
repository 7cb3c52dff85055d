"""Refine each walker that pre-flight refuses or limits, with default settings, and judge it.

    python -m benchmarks.refining [POLICY...] [--folder F] [--minutes M] [--isaac-minutes M]

The verdicts before are those of `benchmarks.verdicts`, from its table. Each policy is refined on
one core by the `surefoot` command, and pre-flighted on other robots, without the run in real time.
Then both versions slam the sticks through the whole stack, with the catch off, until 12 falls or
the given minutes. `--folder` keeps every step's result, so a second run goes on from there.
Isaac Lab needs `make isaac`.
"""

import json
import re
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.results import PAGES, Table, conclude, parser
from benchmarks.verdicts import SUITE
from benchmarks.walkers import UNITREE_MODEL, WALKERS, load_walker, starred
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.examination import examine
from surefoot.evaluation.preflight.page import diagnose
from surefoot.evaluation.preflight.slams import WALK, Population, Slammed, random_walk, rate_of
from surefoot.evaluation.rates import FallRate
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers, run_jobs

SEED, FIRST_FRESH_SEED, ENOUGH_FALLS = 1000, 2**31 + 500_000, 12
VERDICTS = "no-go", "limited", "go"
CLIMBERS = "stairs_him", "stairs_moe"
WORLDS = {
    "Our model": {},
    "Unitree's model": {"model": UNITREE_MODEL},
    "Isaac Lab": {"backend": "isaaclab"},
}
STEPS = "refine", "preflight", "stack", "isaac"


def published_verdicts():
    rows = re.findall(r"\| `(\w+)`(?: \*)? \| ([a-z-]+) \|", (PAGES / "preflight.md").read_text())
    return {name: verdict for name, verdict in rows if verdict in VERDICTS}


def kept(path, measure, wanted=True):
    if wanted and not path.exists():
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text()) if path.exists() else None


def refine(name, folder):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    command = [Path(sys.executable).with_name("surefoot"), "refine", "--policy", WALKERS[name]]
    command += ["--output", folder, "--workers", "1", "--json"]
    began, done = used(), subprocess.run(command, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout) | {"cpu": used() - began}


def preflight(policy):
    candidate = Candidate("", load_walker(policy), RunConfig(sim={"seed": SEED}))
    began, found = time.process_time(), examine(candidate, SUITE, Workers(1, quiet=True))
    detail = diagnose(found).cause if found.failures else found.hunted.rungs[0].text
    return {"verdict": found.verdict, "detail": detail, "cpu": time.process_time() - began}


def stack_falls(policy, world, minutes):
    candidate, walks = Candidate("", load_walker(policy), RunConfig(catch="none")), []
    for number in range(round(60 * minutes / WALK)):
        walk = random_walk(candidate, Population(), FIRST_FRESH_SEED + number)
        walks.append(Slammed.in_the_stack(walk.but(sim=WORLDS[world]), SUITE.hunt.tilt))
        if rate_of(walks).falls >= ENOUGH_FALLS:
            break
    return rate_of(walks)


def measure(options, name):
    folder, steps = options.folder / name, options.steps
    folder.mkdir(parents=True, exist_ok=True)
    run = partial(refine, name, folder / "refined")
    found = kept(folder / "refine.json", run, "refine" in steps)
    if not (found and found["policy"]) or published_verdicts()[name] == "go":
        return found
    new = found["policy"]
    judge = partial(preflight, new)
    found["preflight"] = kept(folder / "verdict.json", judge, "preflight" in steps)
    for number, world in enumerate(WORLDS):
        step = "isaac" if world == "Isaac Lab" else "stack"
        minutes = options.isaac_minutes if step == "isaac" else options.minutes
        rates = [
            kept(
                folder / f"falls{number}_{when}.json",
                partial(stack_falls, policy, world, minutes),
                step in steps,
            )
            for when, policy in (("before", name), ("after", new))
        ]
        found[world] = all(rates) and [FallRate(*each) for each in rates]
    return found


def listed(names):
    return f"; not so {', '.join(f'`{each}`' for each in names)}" if names else ""


def verdict_table(found):
    columns = "Policy", "Before", "After", "Its hunt within the usual limits", "CPU minutes"
    table = Table("refining", "verdicts", "One run of each", *columns, "Shift, rad")
    before, after = published_verdicts(), {}
    for name, each in found.items():
        new = each.get("preflight") or {"verdict": "", "detail": ""}
        if before[name] != "go":
            after[name] = new["verdict"] or before[name]
        cells = new["verdict"], new["detail"], each["cpu"] / 60, each["origin"]["shift"]
        table.row(starred(name), before[name], *cells)
    stuck = [
        name
        for name, verdict in after.items()
        if VERDICTS.index(verdict) <= VERDICTS.index(before[name]) or found[name]["cpu"] > 600
    ]
    table.target(f"each gets a better verdict within 10 CPU-minutes{listed(stuck)}", not stuck)
    go = list(after.values()).count("go")
    table.target(f"9 in 10 end as `go`; {go} of {len(after)} did", go >= 0.9 * len(after))
    far = [name for name, each in found.items() if each["origin"]["shift"] > 0.1]
    table.target(f"the targets move by at most 0.1 rad RMS{listed(far)}", not far)
    return table


def fall_table(found):
    sample = "Falls in minutes of slammed sticks on a flat floor, before and after"
    table, short = Table("refining", "falls", sample, "Policy", *WORLDS), set()
    for name, each in found.items():
        pairs = [each.get(world) for world in WORLDS]
        if any(pairs):
            texts = ([f"{r.falls} in {60 * r.hours:.1f}" for r in pair or ()] for pair in pairs)
            table.row(starred(name), *(", then ".join(text) for text in texts))
        short |= {name for old, new in filter(None, pairs) if new.per_hour > old.per_hour / 10}
    table.target(f"a tenth of the falls, or fewer, in each world{listed(sorted(short))}", not short)
    return table


def change_table(found):
    first = next(iter(found.values()))["changes"]
    columns = [f"{each['name'].capitalize()} ({each['unit']})" for each in first[:-1]]
    sample = "Each run's own comparison, before and after. Bold is clearly worse"
    table = Table("refining", "changes", sample, "Policy", *columns, "Way over stairs (m)")
    worse, shorter = [], []
    for name, each in found.items():
        *changes, stairs = each["changes"]
        cells = [
            "{0}{before:.3g}, {after:.3g}{0}".format("**" * (change["trend"] == "worse"), **change)
            for change in each["changes"]
        ]
        table.row(starred(name), *cells[:-1], f"{cells[-1]} at {stairs['name'].split()[2]} cm")
        worse += [name] * any(change["trend"] == "worse" for change in changes)
        shorter += [name] * (name in CLIMBERS and stairs["after"] < 0.9 * stairs["before"])
    table.target(f"none is worse in falls, tracking or energy{listed(worse)}", not worse)
    table.target(f"the climbers keep 90% of their way on stairs{listed(shorter)}", not shorter)
    return table


def main():
    refused = [name for name, verdict in published_verdicts().items() if verdict != "go"]
    options = parser(__doc__)
    options.add_argument("policies", nargs="*", default=list(dict.fromkeys([*refused, *CLIMBERS])))
    options.add_argument("--folder", type=Path, default=Path("results", "refining"))
    options.add_argument("--minutes", type=float, default=20.0)
    options.add_argument("--isaac-minutes", type=float, default=2.0)
    options.add_argument("--steps", nargs="*", choices=STEPS, default=STEPS, help="to measure now")
    options = options.parse_args()
    results = run_jobs(partial(measure, options), options.policies, options.workers, "Policies")
    found = {name: each for name, each in zip(options.policies, results, strict=True) if each}
    conclude(options, verdict_table(found), fall_table(found), change_table(found))


if __name__ == "__main__":
    main()
