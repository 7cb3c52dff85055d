"""What `run --robot` demands before it takes a robot over."""

import os
import shlex
import sys
from pathlib import Path

from surefoot.deploy.run import Deployment
from surefoot.errors import InputError, SurefootError
from surefoot.evaluation.preflight import layout
from surefoot.evaluation.preflight.candidate import Candidate
from surefoot.evaluation.preflight.catch_gate import clear_catch
from surefoot.evaluation.preflight.host import try_host
from surefoot.evaluation.preflight.passes import Pass, digest, read_pass
from surefoot.evaluation.preflight.refusals import overruling
from surefoot.evaluation.preflight.suite import read_suite
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.sim_config import SimConfig

OVERRIDE = "--skip-preflight"


def clear(run: Deployment) -> list[str]:
    """`admit`, for a run on a real robot, for each of its policies. Also settles the catch."""
    policy, config, declared, skip, others, _ = run.clearance
    settings = RunConfig.model_validate((declared or run.config).model_dump(exclude_unset=True))
    named = {run.policy_name: run.policy, **run.others}
    paths = [policy or Path(run.policy_name), *(others or map(Path, run.others))]
    candidates = [Candidate(name, each.to_bytes(), settings) for name, each in named.items()]
    pairs = list(zip(candidates, paths, strict=True))
    passes = [find_pass(*pair)[0] for pair in pairs if not skip]
    for held in filter(None, passes):
        run.config = held.enforced_on(run.config)
    run.check()  # its script, against the new limits
    clear_catch(run, passes)
    return [record for pair in pairs for record in admit(*pair, config, skip)]


def admit(candidate: Candidate, policy: Path, config: Path | None, skip: bool) -> list[str]:
    """Raises unless the run may go ahead. Returns what the log must record as overridden."""
    held, gaps = find_pass(candidate, policy)
    if skip:
        lacking = "" if held else f"no pass covers this run ({gaps}), and "
        record = f"{OVERRIDE}: {lacking}this computer's latency was not measured"
        print(f"warning: {record}.", file=sys.stderr)
        return [record]
    if held is None:
        command = ["surefoot", "preflight", "--policy", str(policy)]
        command += ["--config", str(config)] if config else []
        command += ["--controller", candidate.config.controller.value]
        command += ["--payload", f"{candidate.config.sim.payload:g}"]
        raise InputError(
            f"No pre-flight pass covers this run: {gaps}. Run `{shlex.join(command)}`. "
            f"{OVERRIDE} runs without one, and the log records it."
        )
    if held.verdict == "limited":
        print(
            f"Its pass holds it to {held.max_speed:g} m/s, {held.high[2]:g} rad/s, "
            f"{held.max_acceleration:g} m/s^2 and {held.max_yaw_acceleration:g} rad/s^2.",
            file=sys.stderr,
        )
    differed = ", ".join(held.disagreements)
    print(
        f"Passed the {held.suite_name} suite in {held.simulator} on {held.issued[:10]}"
        f"{differed and '; they differed on '}{differed}. Timing this computer against a virtual "
        "robot for about 10 s; the real one is left alone.",
        file=sys.stderr,
    )
    plain = held.enforced_on(candidate.config).model_copy(update={"sim": SimConfig()})
    check = try_host(candidate._replace(config=plain), held.delay_margin)
    if not check.passed:
        raise SurefootError(
            f"This computer is too slow or too busy for the policy: {check.detail}. Close other "
            f"programs and see `surefoot doctor`. {OVERRIDE} runs anyway, and the log records it."
        )
    print(f"This computer will do: {check.detail}.", file=sys.stderr)
    return []


def find_pass(candidate: Candidate, policy: Path) -> tuple[Pass | None, str]:
    """A pass that covers the run, or else why the nearest one does not.

    It is looked for in the policy's own folder, and then among this folder's results, newest first.
    """
    own = layout.folder_of(policy)
    if own and not (own / layout.PASS).is_file():  # no other folder's pass speaks for it
        return None, f"{own} holds no pass"
    others = sorted(Path(layout.RESULTS).glob(f"*/{layout.PASS}"), key=os.path.getmtime)[::-1]
    folders = [path.parent for path in others]
    nearest: list[tuple[int, str]] = []
    for folder in [own, *folders] if own else folders:
        try:
            held = read_pass(folder / layout.PASS)
            if folder is not own and held.policy != digest(candidate.policy_file):
                continue
            limited = candidate._replace(config=held.enforced_on(candidate.config))
            gaps = list(held.gaps(limited, read_suite(folder / layout.SUITE)))
        except InputError as error:
            if folder is not own:
                continue  # it may be about anything
            gaps = [str(error).rstrip(".")]
        if not gaps:
            refusal = overruling(held, folder)
            if refusal is None:
                return held, ""
            changes = ", ".join(f"sim.{name} {value}" for name, value in refusal.world.items())
            when = refusal.issued[:16].replace("T", " ")
            gaps = [f"the pass is older than a no-go of {when} UTC{changes and ' with '}{changes}"]
        nearest.append((0 if folder is own else len(gaps), f"in {folder}, {'; '.join(gaps)}"))
    absent = f"none for this policy lies beside it or in {layout.RESULTS}"
    return None, min(nearest, key=lambda each: each[0], default=(0, absent))[1]
