"""`surefoot bringup`: first steps on a new robot, all in order or one at a time."""

import math
import sys
import termios
from collections.abc import Callable
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from surefoot.cli import options
from surefoot.cli.run import offer_restore
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.deploy.bringup.profile import Step
    from surefoot.deploy.bringup.steps import StepResult
    from surefoot.deploy.link.network import Network
    from surefoot.evaluation.bringup import Bringup
    from surefoot.trials.trial import Trial

app = typer.Typer(no_args_is_help=True)

Log = Annotated[Path, typer.Argument(metavar="LOG")]
Listen = Annotated[float, typer.Option(metavar="S", min=0.1, max=600, help="Time to listen.")]
SHORTEST_TAPE, LONGEST_TAPE = 0.5, 1000.0  # m
_LONGEST_WALK = 10.0  # m, in the tape step. More is a figure in other units.


@app.callback(invoke_without_command=True)
def bringup(
    context: typer.Context,
    robot: options.Robot = None,
    policy: options.PolicyPath = options.DEFAULT_POLICY,
    catch: options.Catch = None,
    config: options.ConfigFile = None,
    controller: options.ControllerName = None,
    payload: options.Payload = None,
    outside: options.OutsideSource = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Forget the robot's profile, and take every step.")
    ] = False,
    skip_preflight: options.SkipPreflight = False,
) -> None:
    """Lead through the first steps on a new robot, and save its profile.

    It goes on from the first step that the robot has not passed. Name a step to take only that one.
    """
    if step := context.invoked_subcommand:
        given = robot, catch, config, controller, payload, outside, restart, skip_preflight
        if policy != options.DEFAULT_POLICY or any(each not in (None, False) for each in given):
            raise InputError(f"Put the options after the step: surefoot bringup {step} ...")
        return
    if robot is None:
        raise InputError("Give --robot INTERFACE. `surefoot rehearse` needs no robot.")

    from surefoot.deploy.gate.folder import config_for
    from surefoot.evaluation.bringup import Bringup

    stored = config_for(policy, config)
    settings = options.settings_of(stored, {"payload": payload}, None, controller, catch, outside)
    steps = Bringup(_network(robot, None), settings, policy, config, skip_preflight)
    try:
        skipped = steps.lead(Person(), restart)
    except BaseException:
        if steps.released_mode:  # it may hang, so the stock controller is not offered
            print("The stock controller stays off until the robot is restarted.", file=sys.stderr)
        raise
    done = f"You skipped {', '.join(skipped)}" if skipped else "Bring-up is complete"
    print(f"\n{done}. Runs on this robot use its profile, {steps.profile_path}.")
    offer_restore(steps.network, steps.released_mode, agreed=False)
    raise typer.Exit(1 if skipped else 0)


class Person:
    """The operator, at the terminal."""

    def ready(self, step: "Step") -> bool:
        return _choose("Press Enter to start, or type skip or quit", "", "skip", "quit") == ""

    def ready_for_hand_over(self) -> None:
        _choose("Press Enter to go on, or type quit", "", "quit")

    def saw_each_joint_move(self) -> bool:
        return _choose("Did each joint move as described? Type yes or no", "yes", "no") == "yes"

    def measure(self) -> float:
        from surefoot.files import plain_number

        while True:
            try:
                distance = float(plain_number(_ask("How far did it go, in m?").removesuffix("m")))
            except ValueError:
                distance = math.nan
            if SHORTEST_TAPE <= distance <= _LONGEST_WALK:
                return distance
            print(f"Give metres, from {SHORTEST_TAPE:g} to {_LONGEST_WALK:g}, such as 3.95.")


def _choose(question: str, *choices: str) -> str:
    """A choice may be shortened to its first letter. "quit" ends the command."""
    spellings = {spelling: each for each in choices for spelling in (each, each[:1])}
    while (choice := spellings.get(_ask(question))) is None:
        pass
    if choice == "quit":
        print("The same command goes on from here.")
        raise typer.Exit(1)
    return choice


def _ask(question: str) -> str:
    if sys.stdin.isatty():  # a key that was meant for the last run must not start the next step
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    suffix = " " if question.endswith("?") else ": "
    answer: str = typer.prompt(question, default="", show_default=False, prompt_suffix=suffix)
    return answer.strip().lower()


@app.command()
def shadow(
    policy: options.PolicyPath = options.DEFAULT_POLICY,
    robot: options.Robot = None,
    attach: options.Attach = None,
    duration: Listen = 3.0,
) -> None:
    """Step 1: run the policy on a standing robot's state, sending nothing."""
    from surefoot.evaluation.bringup import Bringup

    steps = Bringup(_network(robot, attach), policy_path=policy)
    _ = steps.policy  # a bad one is refused without waiting for a robot
    _take(steps, "shadow", lambda: steps.shadow(duration))


@app.command()
def remote(
    robot: options.Robot = None, attach: options.Attach = None, duration: Listen = 20.0
) -> None:
    """Step 2: see how the robot reports an idle remote and a lost one, sending nothing."""
    from surefoot.evaluation.bringup import Bringup

    steps = Bringup(_network(robot, attach))
    _take(steps, "remote", lambda: steps.remote(duration))


@app.command()
def wiggle(robot: options.Robot = None, attach: options.Attach = None) -> None:
    """Step 3: move each joint in turn, with the robot hanging."""
    from surefoot.evaluation.bringup import Bringup

    steps = Bringup(_network(robot, attach))
    _take(steps, "wiggle", steps.wiggle)


@app.command()
def silence(robot: options.Robot = None, attach: options.Attach = None) -> None:
    """Step 4: see what the motors do when commands stop, with the robot hanging."""
    from surefoot.evaluation.bringup import Bringup

    steps = Bringup(_network(robot, attach))
    _take(steps, "silence", steps.silence)


@app.command()
def stops(
    policy: options.PolicyPath = options.DEFAULT_POLICY,
    robot: options.Robot = None,
    attach: options.Attach = None,
    config: options.ConfigFile = None,
    skip_preflight: options.SkipPreflight = False,
) -> None:
    """Step 5: try the remote's e-stop and the keyboard's, with the robot hanging."""
    from surefoot.deploy.gate.folder import config_for
    from surefoot.evaluation.bringup import Bringup

    settings = options.settings_of(config_for(policy, config), {})
    steps = Bringup(_network(robot, attach), settings, policy, config, skip_preflight)
    _take(steps, "stops", steps.stops)


@app.command()
def feet(log: Log, robot: options.Robot = None) -> None:
    """Step 6: calibrate the foot sensors, from a run that stood up and walked on level ground.

    With --robot, the result goes into that robot's profile.
    """
    from surefoot.deploy.bringup.steps import foot_calibration

    _judge_log(log, robot, "feet", foot_calibration)


@app.command()
def tape(
    log: Log,
    distance: Annotated[
        float,
        typer.Option(
            metavar="M", min=SHORTEST_TAPE, max=LONGEST_TAPE, help="From start to end, by tape."
        ),
    ],
    robot: options.Robot = None,
) -> None:
    """Step 7: compare the distance that the estimator saw with a tape measure.

    With --robot, the result goes into that robot's profile.
    """
    from surefoot.deploy.bringup.steps import against_tape

    _judge_log(log, robot, "tape", lambda trial: against_tape(trial, distance))


@app.command()
def catch(
    catch: options.Catch = None,
    robot: options.Robot = None,
    attach: options.Attach = None,
    config: options.ConfigFile = None,
    payload: options.Payload = None,
) -> None:
    """Step 8: shove the standing robot under its catcher. A pass turns the catch on for it."""
    from surefoot.evaluation.bringup import Bringup

    settings = options.settings_of(config, {"payload": payload}, catch=catch)
    steps = Bringup(_network(robot, attach), settings)
    _take(steps, "catch", steps.catch)


def _take(steps: "Bringup", name: str, act: "Callable[[], StepResult]") -> NoReturn:
    from surefoot.deploy.bringup.profile import Step
    from surefoot.evaluation.bringup import INSTRUCTIONS, WIDTH

    def instructed() -> "StepResult":
        print(fill(INSTRUCTIONS[Step(name)], WIDTH), flush=True)
        return act()

    _conclude(steps.take(Step(name), instructed))


def _judge_log(
    log: Path, robot: str | None, name: str, judge: "Callable[[Trial], StepResult]"
) -> NoReturn:
    from surefoot.deploy.bringup import profile
    from surefoot.deploy.bringup.steps import TOPICS
    from surefoot.trials.reader import read_log

    trial, network = read_log(log, TOPICS), options.network_of(robot, None)
    if network and (trial.header.source != "robot" or not len(trial.lowstate)):
        raise InputError(
            f"{log}: holds no state of a real robot, so it cannot go into a profile. Leave out "
            "--robot."
        )
    result = judge(trial)
    if network:
        path = profile.profile_path(network, profile.serial_of(trial.lowstate["sn"][0]))
        profile.write_profile(path, profile.read_profile(path).after(profile.Step(name), result))
    _conclude(result)


def _network(robot: str | None, attach: int | None) -> "Network":
    network = options.network_of(robot, attach)
    if network is None:
        raise InputError("Give --robot INTERFACE, or --attach DOMAIN to try it on `surefoot sim`.")
    return network


def _conclude(finding: "StepResult") -> NoReturn:
    print(finding.text)
    raise typer.Exit(0 if finding.passed else 1)
