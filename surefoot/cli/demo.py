"""`surefoot demo`: a supervised walk, and a picture of what the supervisor gained."""

import shlex
from dataclasses import replace

import typer

from surefoot.cli import options

SPEED, DURATION, PAYLOAD = 0.5, 12.0, 5.0  # m/s, s, kg


def demo(
    policy: options.PolicyPath = options.DEFAULT_POLICY, viewer: options.Viewer = False
) -> None:
    """Walk a virtual Go2 over rough ground with a payload, in real time over DDS."""
    from surefoot.cli.outcome import conclude
    from surefoot.deploy.script import Script
    from surefoot.policy_export.loading import load_policy
    from surefoot.sim2real.run_config import RunConfig
    from surefoot.sim2real.running import Run
    from surefoot.trials.outputs import unused_path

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

    from surefoot.trials.gain_picture import draw_gain

    print("\nThe same walk without the supervisor, in lockstep:", flush=True)
    bare = config.overridden({"controller": "policy"}, "demo")
    alone = replace(supervised, config=bare, log=folder / "alone.mcap", lockstep=True, viewer=False)
    conclude(alone.execute(), as_json=False)
    picture = folder / "gain.png"
    draw_gain({"policy alone": alone.log, f"with {config.controller}": log}, picture)
    print(f"\nPicture          {picture}")
    print(f"Side by side     {shlex.join(['surefoot', 'report', str(alone.log), str(log)])}")
