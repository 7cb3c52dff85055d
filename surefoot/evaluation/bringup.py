"""Bring-up: each step on one robot, and the way through all of them."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import Protocol

from surefoot.deploy.bringup import listening, shove, steps, wiggle
from surefoot.deploy.bringup.profile import (
    Profile,
    Step,
    profile_path,
    read_profile,
    write_profile,
)
from surefoot.deploy.bringup.silence import probe_silence
from surefoot.deploy.bringup.steps import StepResult
from surefoot.deploy.catch.lineup import load_catcher
from surefoot.deploy.config import DEFAULT_CATCHER, NO_CATCH
from surefoot.deploy.gate.admission import Clearance, required_pass
from surefoot.deploy.gate.passes import real_envelope
from surefoot.deploy.ipc.latch import claim
from surefoot.deploy.link.endpoints import LOWCMD_TOPIC, Link
from surefoot.deploy.link.handover import release_stock_controller, take_control
from surefoot.deploy.link.network import Network
from surefoot.deploy.processes import undamped
from surefoot.deploy.processes.damping import leave_damped
from surefoot.deploy.processes.session import signals_as_alarms
from surefoot.deploy.run import Onlooker
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import BusyComputerError, InputError, SurefootError
from surefoot.policy_export.loading import load_policy
from surefoot.policy_export.policy import Policy
from surefoot.sim2real.run_config import RunConfig
from surefoot.sim2real.running import Run
from surefoot.trials.endings import SILENCES
from surefoot.trials.reader import read_log
from surefoot.trials.recorder import new_log_path
from surefoot.trials.trial import Trial

SHADOW_TIME, REMOTE_TIME = 3.0, 20.0  # s of listening
PATIENCE = 120.0  # s to wait for the operator's buttons
FEET_WALK, TAPE_WALK = (0.3, 4.0), (0.4, 10.0)  # m/s straight ahead, and s
WIDTH = 80  # columns of the instructions
_GATED = {Step.STOPS, Step.FEET, Step.TAPE}  # they run the user's policy

_START = "When asked, press L2+B to prove the e-stop; then L2+A, then Start."
_HANG = "Hang the robot with its feet clear of the floor."
_TETHER = "Lay the robot on level ground, on a slack tether,"
# A hand-over must see the robot lie, and the legs of one that hangs may not fold.
_HAND_OVER = (
    "The next steps need the stock controller off. If it still runs, keep the robot on the floor: "
    "Surefoot will lay it down, and switch that controller off."
)
INSTRUCTIONS = {
    Step.SHADOW: "Stand the robot up with its remote, under the stock controller. The policy runs "
    "on its state, and nothing is sent.",
    Step.REMOTE: "Lay the robot down and damp it with its remote. Once this step starts, leave the "
    "remote alone for 3 s. Then hold the left stick forward, and switch the remote off. Nothing is "
    "sent.",
    Step.WIGGLE: f"Switch the remote on. {_HANG} {_START} {wiggle.SCHEDULE}",
    Step.SILENCE: f"{_HANG} When asked, press L2+B and then L2+A. The legs rise softly behind it, "
    "and then the commands stop.",
    Step.STOPS: f"{_HANG} {_START} Your policy runs, and may flail in the air. Press L2+B: the "
    "legs must go limp. Re-arm with L2+Select, stiffen them with L2+A, and press space. If the "
    "guard stops the policy before you do, re-arm and try L2+B without Start.",
    Step.FEET: f"{_TETHER} with 3 m clear ahead. {_START} Hold R1: your policy walks about 1 m, "
    "and the robot lies down. It halts whenever you let go.",
    Step.TAPE: f"{_TETHER} with 6 m clear ahead. Mark the floor beside its right front hip. "
    f"{_START} Hold R1 until it has walked about 4 m and lies down. Then measure from the mark to "
    "that hip.",
    Step.CATCH: f"{_TETHER} with 2 m clear all round. {_START} Leave the sticks alone. Let it "
    "stand for 5 s, shove its side hard enough to make it step, and let it stand again. It lies "
    f"down after {shove.DURATION:g} s.",
}


class Operator(Protocol):
    """Whoever handles the robot and its remote."""

    def ready(self, step: Step) -> bool:
        """Returns once the step may start, or False to skip it."""

    def ready_for_hand_over(self) -> None: ...

    def saw_each_joint_move(self) -> bool: ...

    def measure(self) -> float:
        """How far the robot went in this step, m."""


@dataclass
class Bringup:
    """The steps on the robot of one network. A robot on `surefoot sim` gets no profile."""

    network: Network
    config: RunConfig = field(default_factory=RunConfig)
    policy_path: Path = Path("default")
    config_file: Path | None = None
    skip_preflight: bool = False
    look: Onlooker = field(default=lambda *_: None)  # outside a run, it is given only the time
    released_mode: str = field(default="", init=False)  # the stock mode that was switched off

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.policy_path)

    @cached_property
    def serial(self) -> str:
        return listening.serial_on(self.network)

    @property
    def profile_path(self) -> Path:
        return profile_path(self.network, self.serial)

    def take(self, step: Step, act: Callable[[], StepResult]) -> StepResult:
        """Take a step by one of the methods below, and keep its result in the profile."""
        if self.network.target != Target.REAL:
            return act()
        profile = read_profile(self.profile_path)
        write_profile(self.profile_path, profile)  # to know that it can be, before any motor moves
        result = act()
        write_profile(self.profile_path, profile.after(step, result))
        return result

    def lead(self, operator: Operator, restart: bool = False) -> list[Step]:
        """Take each step that the robot has not passed. Returns those that were skipped."""
        remaining = self._remaining(restart)
        if _GATED.intersection(remaining):
            self.check()
        if restart:
            write_profile(self.profile_path, Profile())
            shove.forget_proofs(self.network, self.serial)
        first_hanging = next((step for step in remaining if step.hangs), None)
        skipped = []
        for number, step in enumerate(Step, 1):
            title = f"Step {number} of {len(Step)}, {step}"
            if step not in remaining:
                unwanted = step == Step.CATCH and self.config.catch == NO_CATCH
                print(f"{title}: {'not needed without a catch' if unwanted else 'passed before'}.")
                continue
            if step == first_hanging:
                print(f"\n{fill(_HAND_OVER, WIDTH)}", flush=True)
                operator.ready_for_hand_over()
                self.released_mode = release_stock_controller(self.network)
                print("The stock controller is off.")
            print(f"\n{title}\n{fill(INSTRUCTIONS[step], WIDTH)}", flush=True)
            result = self._attempt(step, operator)
            if result is None:
                skipped.append(step)
                continue
            print(result.text, flush=True)
            if not result.passed:
                raise SurefootError(
                    f"The {step} step failed. The same command goes on from there, and lets you "
                    "repeat it or skip it."
                )
        return skipped

    def check(self) -> None:
        """Refuse now what the steps that walk would refuse."""
        try:
            walk = self._walk(Step.TAPE, *TAPE_WALK)
        except InputError as error:
            raise InputError(
                f"Three steps run a policy, so give the --policy of your runs. {error}"
            ) from None
        walk.check()
        if self.config.sim.suspended:
            raise InputError("sim.suspended: bring-up knows when the robot hangs. Remove it.")

    def shadow(self, seconds: float = SHADOW_TIME) -> StepResult:
        with Link(self.network) as link:
            return listening.shadow(self._states(link, seconds), self.policy)

    def remote(self, seconds: float = REMOTE_TIME) -> StepResult:
        with Link(self.network) as link:
            return listening.remote_switched_off(self._states(link, seconds))

    def wiggle(self) -> StepResult:
        run = self._run(wiggle.wiggle_policy(), "wiggle", RunConfig().suspended())
        run.clearance = Clearance(step=Step.WIGGLE)
        return wiggle.judge_wiggle(self._finished(run, wiggle.DURATION))

    def silence(self) -> StepResult:
        network = self.network
        with claim(network) as latch, Link(network) as link, signals_as_alarms(latch.raise_alarm):
            writer = link.writer(LOWCMD_TOPIC)
            released = take_control(link, lambda: bool(latch.alarms))
            self.released_mode = released or self.released_mode
            undamped.note(network)
            try:
                states = self._states(link, PATIENCE)
                return probe_silence(states, writer.write, lambda: latch.alarms)
            finally:
                leave_damped(link, give_way=False)

    def stops(self) -> StepResult:
        return steps.judge_stops(self._execute(self._own_run(Step.STOPS, self.config.suspended())))

    def feet(self) -> StepResult:
        return steps.foot_calibration(self._finished(self._walk(Step.FEET, *FEET_WALK)))

    def tape(self, measure: Callable[[], float]) -> StepResult:
        return steps.against_tape(self._finished(self._walk(Step.TAPE, *TAPE_WALK)), measure())

    def catch(self) -> StepResult:
        from surefoot.evaluation.preflight.conditions import rehearse_shove

        name = self.config.catch or DEFAULT_CATCHER
        if name == NO_CATCH:
            raise InputError("--catch: name the catcher to try.")
        config = self.config.overridden({"controller": "policy", "catch": name}, "command line")
        catcher = load_catcher(name)
        # This stands for a pass.
        if not (rehearsed := rehearse_shove(catcher, config)).passed:
            return rehearsed._replace(text=f"It failed on a virtual robot. {rehearsed.text}")
        run = self._run(catcher, "catcher", config)
        run.clearance = Clearance(declared=config, step=Step.CATCH)
        found = shove.judge_shove(self._finished(run, shove.DURATION))
        if not found.passed or self.network.target != Target.REAL:
            return found
        proof = shove.proof_path(catcher, self.network, self.serial)
        shove.record_proof(proof, f"{found.text}\nLog: {run.log.resolve()}")
        on = f"The catch is now on for this robot. To undo that, delete {proof}"
        return found._replace(text=f"{found.text}\n{on}")

    def _remaining(self, restart: bool) -> list[Step]:
        """The catch step is passed for one catcher at a time, which its proof shows."""
        profile = Profile() if restart else read_profile(self.profile_path)
        remaining: list[Step] = [step for step in profile.remaining if step != Step.CATCH]
        if self.config.catch == NO_CATCH:
            return remaining
        catcher = load_catcher(self.config.catch or DEFAULT_CATCHER)
        proven = not restart and shove.proof_path(catcher, self.network, self.serial).is_file()
        return remaining if proven else [*remaining, Step.CATCH]

    def _attempt(self, step: Step, operator: Operator) -> StepResult | None:
        """None if the operator skips it. A step that the computer spoilt is offered again."""

        def watched_wiggle() -> StepResult:
            found = self.wiggle()
            if not found.passed or operator.saw_each_joint_move():
                return found
            return StepResult(False, "The joints did not move as named. Do not run a policy.")

        own = {Step.WIGGLE: watched_wiggle, Step.TAPE: lambda: self.tape(operator.measure)}
        while operator.ready(step):
            try:
                return self.take(step, own.get(step) or getattr(self, step))
            except BusyComputerError as error:
                print(f"{error}\nPlease take this step again.", file=sys.stderr)
        return None

    def _states(self, link: Link, seconds: float) -> Iterator[listening.Timed]:
        for time, state in listening.states_from(link, seconds):
            self.look(time, None, None)
            yield time, state

    def _run(self, policy: Policy, name: str, config: RunConfig) -> Run:
        return Run(policy, name, config, new_log_path(), network=self.network)

    def _own_run(self, step: Step, config: RunConfig) -> Run:
        """Of the user's policy, through the gate. The catcher is not yet proven."""
        run = self._run(self.policy, self.policy_path.resolve().name, config.without_catch())
        given = self.policy_path, self.config_file, self.config, self.skip_preflight
        run.clearance = Clearance(*given, step=step)
        return run

    def _walk(self, step: Step, speed: float, seconds: float) -> Run:
        allowed = self.config
        if not self.skip_preflight:
            held = required_pass(self.policy, allowed, self.policy_path, self.config_file)
            allowed = held.enforced_on(allowed)
        slower = min(speed, real_envelope(self.policy, allowed).high[0])
        run = self._own_run(step, self.config)
        run.script = Script.constant((slower, 0, 0), seconds)
        return run

    def _finished(self, run: Run, duration: float | None = None) -> Trial:
        """The log of a run that must end normally. With a `duration`, its command is zero."""
        run.duration = duration
        if duration and run.target != Target.REAL:
            run.script = Script.constant((0, 0, 0), duration)
        return self._execute(run, stops=False)

    def _execute(self, run: Run, stops: bool = True) -> Trial:
        """Only a whole log is judged. With `stops`, the run is meant to be stopped."""
        run.onlooker = self.look
        try:
            outcome = run.execute()
        finally:
            self.released_mode = run.released_mode or self.released_mode
        summary, report = outcome.summary, f"See `surefoot report {run.log}`."
        if outcome.errors:
            raise SurefootError("\n".join([*map(str, outcome.errors), report]))
        why = summary["stop_detail"] or summary["stop_reason"] or summary["ending"]
        if summary["log_dropped"]:
            raise BusyComputerError(f"The log lost messages. Check the disk. {report}")
        if summary["stop_reason"] in [fault.label for fault in SILENCES]:
            raise BusyComputerError(f"The run was stopped: {why}. {report}")
        if not (stops or outcome.passed):
            raise SurefootError(f"The run did not end normally: {why}. {report}")
        return read_log(run.log)
