"""The main job: one run on a target, from clearance to log."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from surefoot.deploy.bringup.profile import Step
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.gate.admission import OVERRIDE, Clearance, admit, admit_catcher, with_profile
from surefoot.deploy.gate.folder import find_pass
from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import Latch
from surefoot.deploy.link.network import Network
from surefoot.deploy.loops.policy import mission_of
from surefoot.deploy.mission import Drivers, Mission
from surefoot.deploy.operator.keyboard import has_keyboard, keyboard
from surefoot.deploy.processes.child import LISTENER, ROS_BRIDGE, Child
from surefoot.deploy.processes.recording import RunEnd
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError, SurefootError
from surefoot.policy_export.policy import Policy
from surefoot.safety.faults import Fault
from surefoot.safety.modes import Refusal
from surefoot.supervisor.command_map import CommandMap
from surefoot.trials import endings
from surefoot.trials.header import Header
from surefoot.trials.recorder import Recorder
from surefoot.trials.records import GuardTick
from surefoot.trials.summary import Summary, summarise_log

if TYPE_CHECKING:
    from surefoot.deploy.loops.builder import Assemble
    from surefoot.deploy.operator.sdl import Gamepad
    from surefoot.deploy.processes.launcher import Look

# Is given the run's clock, the guard's newest tick, and the latch.
Onlooker = Callable[[float, GuardTick | None, Latch | None], None]


class RunResult(NamedTuple):
    summary: Summary  # what `run --json` prints
    errors: Sequence[SurefootError]  # that arose after the start

    @property
    def passed(self) -> bool:
        return self.summary["ending"] == endings.Ending.FINISHED and not self.errors


@dataclass
class Deployment:
    """One logged run on a real or attached robot. `sim2real.running.Run` can also spawn one.

    Call `execute` once. It raises if the run cannot start, before any motor command.
    """

    policy: Policy
    policy_name: str
    config: ControlConfig
    log: Path
    script: Script | None = None
    script_name: str = "script"
    duration: float | None = None  # s of walking
    network: Network | None = None  # where the robot is; None spawns a virtual one
    lockstep: bool = False
    viewer: bool = False
    notes: str = ""
    overrides: Sequence[str] = ()  # for the log, besides those that the config shows
    quiet: bool = False  # no panel and no keyboard
    started: dict[str, Child] = field(default_factory=dict)  # from `head_start`
    clearance: Clearance = field(default_factory=Clearance)
    others: Mapping[str, Policy] = field(default_factory=dict)  # to switch to, by name
    drivers: Drivers = field(default_factory=Drivers)
    # Of the policies, for `adaptive`. Without them it never pushes a robot that stands.
    command_maps: tuple[CommandMap, ...] = ()
    onlooker: Onlooker | None = None  # is called 50 times a second, on a real or attached robot
    released_mode: str = field(default="", init=False)  # the stock mode that was switched off

    @property
    def target(self) -> Target:
        return self.network.target if self.network else Target.SPAWNED

    @cached_property
    def lineup(self) -> Lineup:
        return Lineup.of([self.policy, *self.others.values()], self.config)

    @property
    def mission(self) -> Mission:
        config, names = self.config.without_simulator(), [self.policy_name, *self.others]
        mission = mission_of(self.lineup, names, config, self.script, self.duration, self.target)
        return mission._replace(drivers=self.drivers, maps=self.command_maps)

    def drop_catch(self) -> None:
        self.config, self.lineup = self.config.without_catch(), Lineup(self.lineup.policies)

    def execute(self) -> RunResult:
        self.check()
        if self.target == Target.REAL:
            self.clear()
        return self._outcome(self._drive())

    def check(self) -> None:
        self.mission.check(self.script_name)
        if self.log.exists():
            raise InputError(f"--log: {self.log} exists, and no log is overwritten. Name another.")
        if self.network and (self.lockstep or self.viewer):
            raise InputError("Only a virtual robot has lockstep or a viewer. Leave out `network`.")
        self.drivers.require_possible(self.lockstep, scripted=self.script is not None)
        endless = self.drivers.route and self.drivers.route.loop and not self.drivers.listen
        if endless and self.lockstep and not self.duration:
            raise InputError("--loop: nothing would end this run. Give --duration, or --listen.")
        self.config.require_possible(self.target, self.lockstep)

    def clear(self) -> None:
        """Pass the gate with every policy. That may lower the limits, and turn the catch off.

        The robot's profile then fills in what the config leaves open.
        """
        assert self.network is not None
        clearance, config = self.clearance, self.clearance.declared or self.config
        waived = clearance.skip or clearance.exempt
        if config.sim.suspended and (clearance.declared or not waived):
            raise InputError(
                "sim.suspended: on a real robot it would turn off the stops for a collapse and a "
                "lift. Remove it from the config. If the robot does hang, give --suspended, or in "
                "Python the config without it as Clearance(declared=...)."
            )
        paths = [clearance.policy or Path(self.policy_name)]
        paths += clearance.others or map(Path, self.others)
        pairs = list(zip([self.policy, *self.others.values()], paths, strict=True))
        passes = [find_pass(each, config, path)[0] for each, path in pairs if not waived]
        for held in filter(None, passes):
            self.config = held.enforced_on(self.config)
        self.check()  # its script, against the new limits
        catcher = None if clearance.step == Step.CATCH else self.lineup.catcher
        if catcher and not admit_catcher(catcher, self.config, self.network, passes):
            self.drop_catch()
        for policy, path in pairs:
            overridden = admit(policy, config, path, clearance, self.time_computer)
            self.overrides = [*self.overrides, *overridden]
        self.config = with_profile(self.config, self.network, clearance)

    def time_computer(
        self, policy: Policy, config: ControlConfig, delay_margin: float
    ) -> tuple[bool, str]:
        """The gate's `ComputerTimer`. It takes a virtual robot, so a subclass supplies it."""
        raise InputError(
            "This run has no way to time the computer. Use surefoot.sim2real.running.Run, or run "
            f"as with {OVERRIDE}."
        )

    def _drive(self) -> RunEnd:
        assert self.network is not None
        if (onlooker := self.onlooker) is None:
            return self._launch(self.network, {})
        return self._launch(
            self.network, {}, at_each_look=lambda _, latch, tick, now: onlooker(now, tick, latch)
        )

    def _launch(
        self,
        network: Network,
        companions: Mapping[str, object],
        assemble: "Assemble | None" = None,
        at_each_look: "Look | None" = None,
    ) -> RunEnd:
        # Late, so that lockstep works where DDS cannot be loaded.
        from surefoot.deploy.link.endpoints import Link
        from surefoot.deploy.link.handover import take_control
        from surefoot.deploy.processes.launcher import Launch, run_realtime

        def clear_the_bus(link: Link, latch: Latch) -> None:
            if self.target != Target.SPAWNED:
                self.released_mode = take_control(link, lambda: bool(latch.alarms))

        gamepad = None
        if self.drivers.gamepad:
            from surefoot.deploy.operator.sdl import Gamepad

            gamepad = Gamepad()
        servers = {LISTENER: self.drivers.listen, ROS_BRIDGE: self.drivers.ros}
        return run_realtime(
            Launch(
                self.mission,
                network,
                (self.policy.to_bytes(), self.lineup.files(), assemble),
                self._open_log,
                clear_the_bus,
                partial(_console, self.quiet, gamepad),
                {**companions, **{module: asked for module, asked in servers.items() if asked}},
                self.started,
                at_each_look,
            )
        )

    def _header(self) -> Header:
        if self.network and self.network.rehearsal:
            return self.mission.header("rehearsal")
        return self.mission.header("robot" if self.target == Target.REAL else "attach")

    def _open_log(self) -> Recorder:
        header = self._header()
        particulars = {
            "lockstep": self.lockstep,
            "policy_name": self.policy_name,
            "notes": self.notes,
            "overrides": [*self.overrides, *header.overrides],
        }
        header = header.model_copy(update=particulars)
        return Recorder(self.log, header, self.policy.to_bytes(), self.lineup.files())

    def _outcome(self, ending: RunEnd) -> RunResult:
        summary = {**summarise_log(self.log), "log": str(self.log)}
        if summary["stop_reason"] == endings.UNKNOWN and ending.last_tick:  # the log missed it
            reason = Fault(ending.last_tick.stop_reason)
            summary["stop_reason"] = reason.label if reason else None
        errors = ending.errors
        if ending.dropped:
            summary["fell"] = summary["fell"] or None
            summary["faults"] = list(dict.fromkeys([*summary["faults"], Fault.LOG_FAILING.label]))
            summary["log_dropped"] = ending.dropped
        elif self.mission.unattended and not (summary["walk_seconds"] or summary["stop_reason"]):
            why = Refusal(ending.last_tick.refusal if ending.last_tick else 0)
            errors = errors or [SurefootError(f"The robot never walked: {why.explanation}.")]
        summary["ending"] = endings.ending_of(summary, failed=bool(errors)).value
        return RunResult(summary, errors)


@contextmanager
def _console(
    quiet: bool, gamepad: "Gamepad | None", mission: Mission, exchange: Exchange, latch: Latch
) -> Iterator[None]:
    with ExitStack() as stack:
        if gamepad:
            stack.enter_context(gamepad.feeding(mission, exchange, latch))
        if has_keyboard() and not quiet:
            stack.enter_context(keyboard(exchange, latch))
        if sys.stderr.isatty() and not quiet:
            from surefoot.deploy.operator.panel import panel

            stack.enter_context(panel(mission, exchange, latch))
        yield
