"""The batch against the whole stack, and its memory over a long hunt.

    python -m benchmarks.batch truth [--minutes M]
    python -m benchmarks.batch memory [--hours H]

Its speed is in `make bench`.
"""

import os
import resource
import time
from functools import partial

import numpy as np
from scipy.stats import spearmanr

from benchmarks.results import Table, conclude, parser
from benchmarks.walkers import HELD_OUT, WALKERS, load_walker
from surefoot.deploy.gate.suite import Hunting
from surefoot.evaluation.batches import BATCH, walk_in_batches
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.slams import WALK, Population, Slammed, random_walk, rate_of
from surefoot.sim2real.run_config import RunConfig
from surefoot.workers import Workers

TILT = Hunting().tilt
STACK_SEEDS, BATCH_SEEDS = 3_000_000_000, 3_100_000_000


def slammed_walk(name, ground, seed):
    walk = random_walk(Candidate(name, load_walker(name), RunConfig()), Population(), seed)
    return walk if ground == "flat" else walk.but(sim={"terrain": ground})


def in_the_stack(name, ground, seed):
    return Slammed.in_the_stack(slammed_walk(name, ground, seed), TILT)


def in_batches(name, ground, count, workers, first=BATCH_SEEDS):
    make, seeds = partial(slammed_walk, name, ground), range(first, first + count)
    return walk_in_batches(make, seeds, Slammed.in_a_batch, workers, name, TILT)


def times_real_time(cores, batches=12):
    """Of the bundled policy's hunt, with the making of its robots and moves."""
    usual = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(usual)[:cores])
    try:
        with Workers(cores, quiet=True) as workers:
            list(in_batches("default", "flat", cores * BATCH, workers))  # each loads its libraries
            began = time.perf_counter()
            walks = in_batches("default", "flat", batches * BATCH, workers)
            seconds = sum(each.seconds for batch in walks for each in batch)
            return seconds / (time.perf_counter() - began)
    finally:
        os.sched_setaffinity(0, usual)


def truth(options):
    count, grounds = round(60 * options.minutes / WALK), ("flat", "rough")
    sample = f"{count} robots for each figure of the stack, and {2 * BATCH} others for the batch's"
    columns = [f"{ground.capitalize()}, {way}" for ground in grounds for way in ("batch", "stack")]
    table, rates = Table("preflight", "truth", sample, "Policy", *columns), {}
    with Workers(options.workers, quiet=True) as workers:
        for name in WALKERS:
            cells = []
            for ground in grounds:
                batch = [w for each in in_batches(name, ground, 2 * BATCH, workers) for w in each]
                jobs = [partial(in_the_stack, name, ground, STACK_SEEDS + n) for n in range(count)]
                both = rate_of(batch), rate_of(list(workers.in_order(jobs, name)))
                rates[name, ground] = [each.per_hour for each in both]
                cells += [f"{each.per_hour:.0f} ({each.falls})" for each in both]
            table.row(f"`{name}`{' *' * (name in HELD_OUT)}", *cells)
    parts = {ground: [key for key in rates if key[1] == ground] for ground in grounds}
    parts |= {"both": list(rates), "those kept out": [key for key in rates if key[0] in HELD_OUT]}
    for part, keys in parts.items():
        rho = spearmanr(*np.transpose([rates[key] for key in keys])).statistic
        table.target(f"a rank correlation of 0.8 on {part}; it is {rho:.2f}", rho >= 0.8)
    return table


def memory(options):
    count, hours, peaks = round(3600 * options.hours / WALK), 0.0, {}
    marks = [options.hours * share for share in (0.1, 0.5, 1.0)]
    for batch in in_batches("default", "flat", count, Workers(1, quiet=True)):
        hours += sum(each.seconds for each in batch) / 3600
        if due := [mark for mark in marks if mark <= hours and mark not in peaks]:
            peaks[due[0]] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    table = Table("performance", "hunt", "One hunt in one process", "Hours walked", "Peak MB")
    for mark, peak in peaks.items():
        table.row(f"{mark:g}", f"{peak:.0f}")
    growth = peaks[marks[-1]] / peaks[marks[0]] - 1
    table.target(f"memory stays flat; it grew by {growth:.1%}", growth < 0.05)
    return table


def main():
    options = parser(__doc__)
    options.add_argument("part", choices=("truth", "memory"))
    options.add_argument("--minutes", type=float, default=8.0, help="through the whole stack")
    options.add_argument("--hours", type=float, default=100.0)
    options = options.parse_args()
    conclude(options, {"truth": truth, "memory": memory}[options.part](options))


if __name__ == "__main__":
    main()
