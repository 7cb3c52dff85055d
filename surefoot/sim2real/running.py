"""One logged run, on whichever robot and clock were asked for."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from surefoot.deploy.ipc.exchange import Exchange
from surefoot.deploy.ipc.latch import SIGNAL_ALARMS, Latch, handling
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.loops.policy import facts_of
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.keyboard import has_keyboard, keyboard
from surefoot.deploy.processes.child import Child
from surefoot.deploy.processes.recording import Ending
from surefoot.deploy.script import Script
from surefoot.errors import InputError, SurefootError
from surefoot.policy_export.policy import Policy
from surefoot.safety.faults import Fault
from surefoot.sim2real import SIMULATOR
from surefoot.sim2real.physics.backends import require_backend
from surefoot.sim2real.run_config import RunConfig, describe_run
from surefoot.trials.header import Source
from surefoot.trials.recorder import Recorder
from surefoot.trials.summary import Summary, summarise_log


class Outcome(NamedTuple):
    summary: Summary  # what `run --json` prints
    errors: Sequence[SurefootError]  # that arose after the start

    @property
    def passed(self) -> bool:
        return not (self.summary["stop_reason"] or self.summary["fell"] or self.errors)


@dataclass
class Run:
    """Call `execute` once. It raises if the run cannot start, before any motor command."""

    policy: Policy
    policy_name: str
    config: RunConfig
    log: Path
    script: Script | None = None
    script_name: str = "script"
    duration: float | None = None  # s of walking
    network: Network | None = None  # where the robot is; None starts a virtual one
    lockstep: bool = False
    viewer: bool = False
    notes: str = ""
    overrides: Sequence[str] = ()  # for the log, besides those that the config shows
    quiet: bool = False  # no panel and no keyboard
    started: dict[str, Child] = field(default_factory=dict)  # from `head_start`
    released_mode: str = field(default="", init=False)  # the stock mode that was switched off

    @property
    def hardware(self) -> bool:
        return self.network is not None and self.network.interface is not None

    @property
    def mission(self) -> Mission:
        facts, config = facts_of(self.policy), self.config
        return Mission(facts, config, self.script, self.duration, self.hardware, config.faults)

    def execute(self) -> Outcome:
        self.check()
        if self.lockstep:
            ending = self._in_lockstep()
        elif self.network is not None:
            ending = self._in_real_time(self.network)
        else:
            with free_domain() as domain:
                ending = self._in_real_time(Network.loopback(domain))
        summary = {**summarise_log(self.log), "log": str(self.log)}
        if ending.dropped and ending.last_tick:  # what the log missed must not read as success
            reason = Fault(ending.last_tick.stop_reason)
            summary["stop_reason"] = summary["stop_reason"] or (reason.label if reason else None)
            summary["fell"] = summary["fell"] or None
            summary["faults"] = list(dict.fromkeys([*summary["faults"], Fault.LOG_FAILING.label]))
            summary["log_dropped"] = ending.dropped
        elif self.mission.unattended and not (summary["walk_seconds"] or summary["stop_reason"]):
            never = SurefootError("The robot never walked. It must be upright, sticks centred.")
            return Outcome(summary, ending.errors or [never])
        return Outcome(summary, ending.errors)

    def check(self) -> None:
        config, simulated = self.config, self.network is None
        self.mission.check(self.script_name)
        if self.log.exists():
            raise InputError(f"--log: {self.log} exists, and no log is overwritten. Name another.")
        if simulated:
            require_backend(config.sim)
        elif config.faults:
            raise InputError("faults: only a run with --sim can inject them. Remove them.")
        if self.hardware and not config.safety.envelope:
            raise InputError("safety.envelope: only a simulated run may turn it off. Remove it.")
        if config.true_velocity and not self.lockstep:
            raise InputError("true_velocity: only a lockstep run has it. Add --lockstep.")
        if config.supervisor.terrain_input == "height-map" and not self.lockstep:
            raise InputError(
                "supervisor.terrain_input: only a lockstep run has a height map. Add --lockstep, "
                "or use footholds."
            )
        if simulated and self.script is None and (self.lockstep or not has_keyboard()):
            raise InputError("Nobody can drive this run. Give --command VX,VY,WZ or --script FILE.")

    def _open_log(self) -> Recorder:
        source: Source = "robot" if self.hardware else "attach"
        if self.network is None:
            source = self.config.sim.backend.value
        header = describe_run(
            self.config, self.mission, source, self.lockstep, self.policy_name, self.notes
        )
        header = header.model_copy(update={"overrides": [*self.overrides, *header.overrides]})
        return Recorder(self.log, header, self.policy.to_bytes())

    def _in_lockstep(self) -> Ending:
        from surefoot.sim2real.lockstep import Lockstep
        from surefoot.sim2real.viewing import Viewer
        from surefoot.sim2real.virtual_go2 import VirtualGo2

        with ExitStack() as stack:
            robot = stack.enter_context(VirtualGo2(self.config.virtual_robot()))
            viewer = stack.enter_context(closing(Viewer(robot))) if self.viewer else None
            run = Lockstep(
                self.policy, self.mission, robot, true_velocity=self.config.true_velocity
            )
            recorder = stack.enter_context(closing(self._open_log()))

            def raise_alarm(number: signal.Signals) -> None:
                run.alarms |= 1 << SIGNAL_ALARMS[number]

            stack.enter_context(handling(raise_alarm))
            for _ in run.steps(recorder):
                if viewer:
                    viewer.sync()
        return Ending(run.bus.guard.latest()[1], recorder.dropped)

    def _in_real_time(self, network: Network) -> Ending:
        # Late, so that lockstep works where DDS cannot be loaded.
        from surefoot.deploy.link.endpoints import Link
        from surefoot.deploy.link.taking_control import take_control
        from surefoot.deploy.processes.launcher import Launch, run_realtime

        def clear_the_bus(link: Link) -> None:
            if self.network is not None:
                self.released_mode = take_control(link)

        companions = {} if self.network else {SIMULATOR: (self.config.virtual_robot(), self.viewer)}
        policy_file = self.policy.to_bytes()
        return run_realtime(
            Launch(
                self.mission,
                network,
                policy_file,
                self._open_log,
                clear_the_bus,
                (lambda *_: nullcontext()) if self.quiet else _console,
                companions,
                self.started,
            )
        )


@contextmanager
def _console(mission: Mission, exchange: Exchange, latch: Latch) -> Iterator[None]:
    with ExitStack() as stack:
        if has_keyboard():
            stack.enter_context(keyboard(exchange, latch))
        if sys.stderr.isatty():
            from surefoot.deploy.operator.panel import panel

            stack.enter_context(panel(mission, exchange, latch))
        yield
