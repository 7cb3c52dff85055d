"""`surefoot demo`: a supervised walk and a caught shove, each beside the same without."""

import shlex
from dataclasses import replace
from pathlib import Path

import typer

from surefoot.cli import options

SPEED, DURATION, PAYLOAD = 0.5, 12.0, 5.0  # m/s, s, kg
SHOVED_POLICY = "paper"  # `default` needs no help with this shove
SHOVE, SHOVED_AFTER = 300.0, 2.0  # N for 0.1 s, and s into the walk


def demo(
    policy: options.PolicyPath = options.DEFAULT_POLICY, viewer: options.Viewer = False
) -> None:
    """Walk a virtual Go2 over rough ground with a payload, in real time over DDS."""
    from surefoot.cli.outcome import conclude
    from surefoot.deploy.script import Script
    from surefoot.policy_export.loading import load_policy
    from surefoot.sim2real.run_config import RunConfig
    from surefoot.sim2real.running import Run
    from surefoot.trials.disk import unused_path

    config = RunConfig().overridden({"sim": {"terrain": "rough", "payload": PAYLOAD}}, "demo")
    folder, script = unused_path("results", "demo"), Script.constant((SPEED, 0, 0), DURATION)
    log = folder / "supervised.mcap"
    supervised = Run(load_policy(policy), policy.resolve().name, config, log, script, viewer=viewer)
    print(
        f"A virtual Go2 carries {PAYLOAD:g} kg over rough ground at {SPEED:g} m/s, under the "
        f"{config.controller} supervisor.\nA first run compiles for up to a minute.\n",
        flush=True,
    )
    outcome = supervised.execute()
    conclude(outcome, as_json=False)
    if not outcome.passed:
        raise typer.Exit(1)

    from surefoot.report.pictures import draw_gain

    print("\nThe same walk without the supervisor, in lockstep:", flush=True)
    bare = config.overridden({"controller": "policy"}, "demo")
    alone = replace(supervised, config=bare, log=folder / "alone.mcap", lockstep=True, viewer=False)
    conclude(alone.execute(), as_json=False)
    picture = folder / "gain.png"
    draw_gain({"policy alone": alone.log, f"with {config.controller}": log}, picture)
    print(f"\nPicture          {picture}")
    print(f"Side by side     {shlex.join(['surefoot', 'report', str(alone.log), str(log)])}")
    _shove(folder)


def _shove(folder: Path) -> None:
    from surefoot.deploy.script import Script
    from surefoot.policy_export.loading import load_policy
    from surefoot.report.pictures import draw_catch
    from surefoot.sim2real.run_config import WALK_BEGINS, RunConfig
    from surefoot.sim2real.running import Run

    print(f"\nA {SHOVE:g} N shove from the side, under the `{SHOVED_POLICY}` policy:", flush=True)
    policy, script = load_policy(Path(SHOVED_POLICY)), Script.constant((SPEED, 0, 0), 5)
    shove = {"time": WALK_BEGINS + SHOVED_AFTER, "force": (0, SHOVE, 0)}
    logs = {}
    for label, catch in ("Without catch", "none"), ("With catch", "default"):
        settings = {"controller": "policy", "catch": catch, "sim": {"pushes": [shove]}}
        logs[label] = log = folder / f"shove_{'alone' if catch == 'none' else 'caught'}.mcap"
        config = RunConfig().overridden(settings, "demo")
        outcome = Run(policy, SHOVED_POLICY, config, log, script, lockstep=True).execute()
        summary = outcome.summary
        ending = {"finished": "walked on", "fell": "fell"}.get(summary["ending"], "was stopped")
        caught = "was caught, and " if summary["catches"] else ""
        print(f"{label:17}the robot {caught}{ending}; it tilted {summary['tilt_max']:.2f} rad")
    draw_catch(logs, WALK_BEGINS + SHOVED_AFTER, folder / "catch.png")
    print(f"Picture          {folder / 'catch.png'}")
