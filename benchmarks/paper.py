"""The paper's claims and speed errors, from `surefoot evaluate paper` and `evaluate terrain`.

    python -m benchmarks.paper [POLICY...] [--seeds N] [--part walks|terrain]

Their whole reports, with every table and figure, are left in results/.
"""

import json
import math
import subprocess
from collections import defaultdict

from benchmarks.onboard import SUREFOOT
from benchmarks.results import Table, conclude, endings, parser
from benchmarks.walkers import WALKERS
from surefoot.evaluation.experiments.reports.parts import p_value, percent, plus_minus


def evaluate(options, *arguments):
    command = [*SUREFOOT, "evaluate", *map(str, arguments), "--seeds", str(options.seeds), "--json"]
    command += ["--workers", str(options.workers)] if options.workers else []
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def grouped(records, *keys):
    groups = defaultdict(list)
    for record in records:
        groups[", ".join(record[key] for key in keys)].append(record)
    return groups


def claims(key, sample, records, *settings):
    table = Table("paper", key, sample, "Claim", "Paper", *grouped(records, *settings))
    for claim, judged in grouped(records, "claim").items():
        cells = [f"{each['verdict']}: {each['measured']}".rstrip(": ") for each in judged]
        table.row(claim, judged[0]["paper"], *cells)
    return table


def walks(options):
    paths = [word for name in options.policies for word in ("--policy", WALKERS.get(name, name))]
    found = evaluate(options, "paper", "--only", "rough", *paths)
    sample = f"{options.seeds} paired seeds"
    yield claims("claims", sample, found["claims"], "policy", "feedback")

    columns = "Setting", "Paper", "True velocity", "Estimator"
    table = Table("paper", "speed-error", f"{sample} of `{options.policies[0]}`", *columns)
    loaded = [each for each in found["table_15"] if each["setting"] != "0 kg"]
    for each in [*found["table_11"], *loaded]:
        if (each["policy"], each["metric"]) == (found["table_11"][0]["policy"], "vx_rmse"):
            sources = "paper", "true_velocity", "estimator"
            cells = [plus_minus((each[s], each[f"{s}_sd"] or math.nan), 3) for s in sources]
            table.row(f"{each['setting']}, `{each['controller']}`", *cells)
    yield table

    sample += ". A walk of the bare policy serves both kinds of feedback, and counts twice"
    table = Table("paper", "endings", sample, "Policy and controller", "Endings")
    for name, trials in grouped(found["trials"], "policy", "variant").items():
        table.row(name, endings(trials))
    yield table


def terrain(options):
    found, sample = evaluate(options, "terrain"), f"{options.seeds} paired seeds"
    yield claims("terrain-claims", sample, found["claims"], "plant")

    table = Table("paper", "descriptor", sample, "Ground and input", "Endings", "`vx_rmse`")
    tests = [each for each in found["comparisons"] if each["metric"] == "vx_rmse"]
    tests = grouped(tests, "condition", "variant")
    for name, trials in grouped(found["trials"], "condition", "variant").items():
        changes = (f"{percent(e['change'])}, {p_value(e['p'])}" for e in tests[name] if e["p"])
        table.row(name, endings(trials), "".join(changes))
    yield table


def main():
    parts, options = {"walks": walks, "terrain": terrain}, parser(__doc__)
    options.add_argument("policies", nargs="*", default=["paper", "himloco"])
    options.add_argument("--seeds", type=int, default=12)
    options.add_argument("--part", choices=parts)
    options = options.parse_args()
    chosen = [parts[options.part]] if options.part else parts.values()
    conclude(options, *(table for part in chosen for table in part(options)))


if __name__ == "__main__":
    main()
