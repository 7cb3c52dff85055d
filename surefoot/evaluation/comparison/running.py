"""Running a comparison. Every finished batch is kept in the cache, so that a run resumes."""

import functools
import json
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import surefoot
from surefoot.cache import build_once, cache_folder
from surefoot.deploy.gate.passes import digest
from surefoot.deploy.gate.suite import find_suite, read_suite
from surefoot.evaluation.comparison import race
from surefoot.evaluation.comparison.entrants import Entrant, enter
from surefoot.evaluation.comparison.measures import GROUNDS, Lap, profile, slam_block
from surefoot.evaluation.comparison.race import Runner
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers

Result = dict[str, Any]  # what `compare --json` prints
Job = tuple[Entrant, int | None]  # a block of slammed sticks by its number, or else the profile
WINNER, TIED, BEHIND, STILL = "winner", "tied", "behind", "hardly walks"


def compare(
    sources: Sequence[Path], named: Sequence[Path], config: RunConfig, workers: Workers
) -> Result:
    """The result depends on neither `workers` nor the order of the policies."""
    progress = read_suite(find_suite("default")).limits.progress
    with tempfile.TemporaryDirectory() as exports:
        entrants, unread = enter(sources, named, config, Path(exports), workers)
        distinct = {each.digest: each for each in entrants}  # copies share their walks
        runners = {key: Runner() for key in sorted(distinct)}
        entrant_of = {runner: distinct[key] for key, runner in runners.items()}

        def measured(jobs: list[Job], label: str) -> Iterator[Any]:
            return workers.in_order([partial(_measure, *job, config) for job in jobs], label)

        def walk(some: Sequence[Runner], blocks: int) -> None:
            wanted = [(each, n) for each in some for n in range(len(each.blocks), blocks)]
            label = f"Slamming the sticks of {len(some)} policies, up to {15 * blocks} minutes each"
            results = measured([(entrant_of[each], n) for each, n in wanted], label)
            for (runner, _), laps in zip(wanted, results, strict=True):
                runner.blocks.append([Lap(*lap) for lap in laps])

        unbeaten = race.race([*runners.values()], walk, progress)
        jobs: list[Job] = [(each, None) for each in distinct.values()]
        profiles = dict(zip(distinct, measured(jobs, "Stairs, shoves and margins"), strict=True))
    best = race.winners(unbeaten)
    tie = sum(runners[each.digest] in best for each in entrants) > 1

    def standing(runner: Runner) -> str:
        walks = runner.progress >= progress
        return (TIED if tie else WINNER) if runner in best else BEHIND if walks else STILL

    ranking = [
        _row(each, standing(runners[each.digest]), runners[each.digest], profiles[each.digest])
        for each in entrants
    ]
    places = [WINNER, TIED, BEHIND, STILL].index
    ranking.sort(key=lambda r: (places(r["standing"]), r["falls_per_hour"], r["speed_error"]))
    return {
        "winner": ranking[0]["policy"] if best and not tie else None,
        "tied": [row["policy"] for row in ranking if row["standing"] == TIED],
        "decided_by": ("falls" if len(best) == len(unbeaten) else "tracking") if best else None,
        "ranking": ranking,
        "unread": unread,
        "speeds": entrants[0].commands,
        "payload": config.sim.payload,
        "seed": config.sim.seed,
    }


def _row(entrant: Entrant, standing: str, runner: Runner, found: dict[str, Any]) -> Result:
    rate = runner.rate()
    return {
        "policy": entrant.name,
        "path": str(entrant.source),
        "standing": standing,
        "falls_per_hour": round(rate.per_hour, 2),
        "falls_per_hour_upper": round(rate.upper(), 2),
        "falls": rate.falls,
        "hours": round(rate.hours, 2),
        "grounds": {each.value: round(runner.rate(each).per_hour, 2) for each in GROUNDS},
        "highest_stair": found["stair"],
        "hardest_shove": found["push"],
        "margins": {name: found[name] for name in ("delay", "payload", "friction", "strength")},
        "progress": round(runner.progress, 3),
        "speed_error": round(math.sqrt(runner.mean("error")), 4),
        "turn_error": round(math.sqrt(runner.mean("turn_error")), 4),
        "slowest": {way: found[way] for way in ("forward", "turning")},
        "power": round(runner.mean("energy"), 1),
    }


def _measure(entrant: Entrant, block: int | None, config: RunConfig) -> Any:
    def compute() -> Any:
        candidate = entrant.candidate(config)
        if block is None:
            return profile(candidate, read_suite(find_suite("default")))
        return slam_block(candidate, block)

    written = config.model_dump_json(exclude_unset=True)
    return _remembered([entrant.digest, entrant.commands, block, written], compute)


def _remembered(inputs: object, compute: Callable[[], Any]) -> Any:
    folder = cache_folder("compare", "walks", json.dumps([inputs, _code()]).encode())
    file = folder / "result.json"
    try:
        build_once(folder, lambda: file.write_text(json.dumps(compute()), "utf-8"))
    except OSError:  # with no writable cache it cannot resume
        return compute()
    return json.loads(file.read_text("utf-8"))


@functools.cache
def _code() -> list[str]:
    """All the code that a walk rests on."""
    files = sorted(Path(surefoot.__file__).parent.rglob("*.py"))
    ours = digest(b"".join(path.read_bytes() for path in (*files, find_suite("default"))))
    return [ours, *map(version, ("mujoco", "mjbatch", "numpy", "onnxruntime"))]
