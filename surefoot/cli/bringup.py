"""`surefoot bringup`: first steps on a new robot, in the order in which to take them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from surefoot.cli import options
from surefoot.deploy.target import Target
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.deploy.bringup.steps import StepResult
    from surefoot.deploy.link.network import Network
    from surefoot.sim2real.running import Run

app = typer.Typer(help="First steps on a new robot. Take them in order.", no_args_is_help=True)

Log = Annotated[Path, typer.Argument(metavar="LOG")]
Listen = Annotated[float, typer.Option(metavar="S", min=0.1, max=600, help="Time to listen.")]
PATIENCE = 120.0  # s to wait for the operator's buttons


@app.command()
def shadow(
    policy: options.PolicyPath = options.DEFAULT_POLICY,
    robot: options.Robot = None,
    attach: options.Attach = None,
    duration: Listen = 3.0,
) -> None:
    """Step 1: run the policy on a standing robot's state, sending nothing."""
    from surefoot.deploy.bringup import listening
    from surefoot.deploy.link.endpoints import Link
    from surefoot.policy_export.loading import load_policy

    network, loaded = _network(robot, attach), load_policy(policy)
    with Link(network) as link:
        _conclude(listening.shadow(listening.states_from(link, duration), loaded))


@app.command()
def remote(
    robot: options.Robot = None, attach: options.Attach = None, duration: Listen = 20.0
) -> None:
    """Step 2: see how the robot reports an idle remote and a lost one, sending nothing."""
    from surefoot.deploy.bringup import listening
    from surefoot.deploy.link.endpoints import Link

    with Link(_network(robot, attach)) as link:
        print("With the robot lying damped and the remote on, leave the remote alone for 3 s.")
        print("Then hold the left stick forward, and switch the remote off.", flush=True)
        _conclude(listening.remote_switched_off(listening.states_from(link, duration)))


@app.command()
def wiggle(robot: options.Robot = None, attach: options.Attach = None) -> None:
    """Step 3: move each joint in turn, with the robot hanging."""
    from surefoot.deploy.bringup.wiggle import DURATION, SCHEDULE, judge_wiggle, wiggle_policy
    from surefoot.deploy.gate.admission import Clearance
    from surefoot.deploy.script import Script
    from surefoot.sim2real.run_config import RunConfig
    from surefoot.sim2real.running import Run
    from surefoot.trials.reader import read_log
    from surefoot.trials.recorder import new_log_path

    network, config = _network(robot, attach), RunConfig().suspended()
    run = Run(wiggle_policy(), "wiggle", config, new_log_path(), duration=DURATION, network=network)
    if run.target == Target.REAL:
        run.clearance = Clearance(skip=True)  # no pass exists for what is not a walking policy
        print("Hang the robot with its feet clear. L2+B proves the e-stop; then L2+A, then Start.")
    else:
        run.script = Script.constant((0, 0, 0), DURATION)
    print(SCHEDULE, flush=True)
    _execute(run)
    _conclude(judge_wiggle(read_log(run.log)))


@app.command()
def silence(robot: options.Robot = None, attach: options.Attach = None) -> None:
    """Step 4: see what the motors do when commands stop, with the robot hanging."""
    from surefoot.deploy.bringup.listening import states_from
    from surefoot.deploy.bringup.silence import probe_silence
    from surefoot.deploy.ipc.latch import claim
    from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
    from surefoot.deploy.link.handover import take_control
    from surefoot.deploy.processes import undamped
    from surefoot.deploy.processes.damping import leave_damped
    from surefoot.deploy.processes.session import signals_as_alarms

    network = _network(robot, attach)
    with claim(network) as latch, Link(network) as link, signals_as_alarms(latch.raise_alarm):
        writer = link.writer(LOWCMD_TOPIC)
        take_control(link, lambda: bool(latch.alarms))
        undamped.note(network)
        print("Hang the robot. After L2+B and then L2+A, its legs rise softly behind it.")
        try:
            found = probe_silence(states_from(link, PATIENCE), writer.write, lambda: latch.alarms)
        finally:
            leave_damped(link, give_way=False)
    _conclude(found)


@app.command()
def feet(log: Log) -> None:
    """Step 5: print the foot sensors' calibration, from a run that stood up on level ground."""
    from surefoot.deploy.bringup.steps import TOPICS, foot_calibration
    from surefoot.trials.reader import read_log

    _conclude(foot_calibration(read_log(log, TOPICS)))


@app.command()
def tape(
    log: Log,
    distance: Annotated[
        float, typer.Option(metavar="M", min=0.5, max=1000, help="From start to end, by tape.")
    ],
) -> None:
    """Step 6: compare the distance that the estimator saw with a tape measure."""
    from surefoot.deploy.bringup.steps import TOPICS, against_tape
    from surefoot.trials.reader import read_log

    _conclude(against_tape(read_log(log, TOPICS), distance))


@app.command()
def catch(
    catch: options.Catch = None,
    robot: options.Robot = None,
    attach: options.Attach = None,
    config: options.ConfigFile = None,
    payload: options.Payload = None,
) -> None:
    """Step 7: shove the standing robot under its catcher. A pass turns the catch on for it."""
    from surefoot.deploy.bringup import shove
    from surefoot.deploy.catch.lineup import load_catcher
    from surefoot.deploy.config import DEFAULT_CATCHER, NO_CATCH
    from surefoot.deploy.gate.admission import Clearance
    from surefoot.deploy.script import Script
    from surefoot.evaluation.preflight.conditions import rehearse_shove
    from surefoot.sim2real.run_config import read_config
    from surefoot.sim2real.running import Run
    from surefoot.trials.reader import read_log
    from surefoot.trials.recorder import new_log_path

    network, settings = _network(robot, attach), read_config(config)
    name = catch or settings.catch or DEFAULT_CATCHER
    if name == NO_CATCH:
        raise InputError("--catch: name the catcher to try.")
    changes = {"controller": "policy", "catch": name, "sim": {"payload": payload}}
    settings, catcher = settings.overridden(changes, "command line"), load_catcher(name)
    if not (rehearsed := rehearse_shove(catcher, settings)).passed:
        _conclude(rehearsed._replace(text=f"It failed on a virtual robot. {rehearsed.text}"))
    run = Run(catcher, "catcher", settings, new_log_path(), network=network)
    run.duration = shove.DURATION
    # The rehearsal stands for a pass.
    run.clearance = Clearance(declared=settings, skip=True, proving_catcher=True)
    if run.target != Target.REAL:
        run.script = Script.constant((0, 0, 0), shove.DURATION)
    print(shove.INSTRUCTIONS, flush=True)
    _execute(run)
    trial = read_log(run.log, shove.TOPICS)
    found = shove.judge_shove(trial)
    if found.passed and network.interface:
        proof = shove.proof_path(catcher, network.interface, trial.lowstate["sn"][0])
        shove.record_proof(proof, f"{found.text}\nLog: {run.log.resolve()}")
        print(f"The catch is now on for this robot. To undo that, delete {proof}")
    _conclude(found)


def _execute(run: "Run") -> None:
    """A step is judged only on a whole log of a run that finished."""
    from surefoot.cli.outcome import conclude

    outcome = run.execute()
    if not outcome.passed or outcome.summary["log_dropped"]:
        conclude(outcome, as_json=False)
        raise typer.Exit(1)


def _network(robot: str | None, attach: int | None) -> "Network":
    network = options.network_of(robot, attach)
    if network is None:
        raise InputError(
            "Give --robot INTERFACE, or --attach DOMAIN to rehearse on `surefoot sim`."
        )
    return network


def _conclude(finding: "StepResult") -> NoReturn:
    print(finding.text)
    raise typer.Exit(0 if finding.passed else 1)
