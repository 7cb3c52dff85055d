"""One logged run, on whichever robot and clock were asked for, and the drill that times one."""

import sys
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from surefoot.deploy.config import ControlConfig
from surefoot.deploy.gate.admission import judge_latency, latencies
from surefoot.deploy.gate.passes import STOPS, real_envelope
from surefoot.deploy.link.network import Network, free_domain
from surefoot.deploy.operator.keyboard import has_keyboard
from surefoot.deploy.processes.recording import RunEnd
from surefoot.deploy.processes.session import signals_as_alarms
from surefoot.deploy.run import Deployment
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.errors import InputError, SurefootError, with_traceback
from surefoot.policy_export.policy import Policy
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import FINAL_ALARMS
from surefoot.sim2real import SIMULATOR
from surefoot.sim2real.command_maps import maps_for, too_slow
from surefoot.sim2real.injection import FaultSchedule, inject_into_processes
from surefoot.sim2real.physics.backends import require_backend
from surefoot.sim2real.run_config import RunConfig, simulated_header
from surefoot.trials import channels
from surefoot.trials.header import Header
from surefoot.trials.reader import read_log

_EARLIEST_ESTOP = 3.0  # s into the drill's walk


@dataclass
class Run(Deployment):
    """A deployment that spawns a virtual Go2, in real time or lockstep, if it has no `network`."""

    config: RunConfig

    def check(self) -> None:
        super().check()
        if self.target == Target.SPAWNED:
            require_backend(self.config.sim)
            attended = self.drivers.gamepad or (has_keyboard() and not self.lockstep)
            if not (attended or self.mission.unattended):
                raise InputError(
                    "Nobody can drive this run. Give --command VX,VY,WZ, --script FILE, "
                    "--waypoints FILE, --listen, --ros DOMAIN or --gamepad."
                )

    def time_computer(
        self, policy: Policy, config: ControlConfig, delay_margin: float
    ) -> tuple[bool, str]:
        """On the nominal robot: a model or a scene of the workstation's may not have travelled.

        With the usual stops, since a strict one, as for the battery, says nothing of the computer.
        """
        left_out: dict[str, Any] = {"sim": True}
        for section, key in (name.split(".") for name in STOPS):
            left_out.setdefault(section, set()).add(key)
        plain = RunConfig.model_validate(config.model_dump(exclude_unset=True, exclude=left_out))
        return time_in_real_time(policy, plain, delay_margin)

    def _header(self) -> Header:
        if self.target != Target.SPAWNED:
            return super()._header()
        return simulated_header(self.config, self.mission)

    def _drive(self) -> RunEnd:
        self.command_maps = self.command_maps or maps_for(self.lineup.policies, self.config)
        for remark in too_slow(self.mission):
            print(f"warning: {remark}", file=sys.stderr)
        if self.target != Target.SPAWNED:
            return super()._drive()
        if self.lockstep:
            return self._in_lockstep()
        with free_domain() as domain:
            robot = self.config.virtual_robot(), self.viewer
            return self._launch(Network.loopback(domain), {SIMULATOR: robot}, *self._injectors())

    def _injectors(self) -> tuple[Any, ...]:
        if not self.config.faults:
            return ()
        from surefoot.sim2real.faulty_loops import faulty_loops  # late: it loads the supervisors

        return faulty_loops, partial(inject_into_processes, FaultSchedule(self.config.faults))

    def _in_lockstep(self) -> RunEnd:
        from surefoot.deploy.programs.command_input import CommandInput
        from surefoot.deploy.programs.listener import Listener
        from surefoot.sim2real.lockstep import Lockstep
        from surefoot.sim2real.viewing import Viewer
        from surefoot.sim2real.virtual_go2 import VirtualGo2

        with ExitStack() as stack:
            robot = stack.enter_context(VirtualGo2(self.config.virtual_robot()))
            viewer = stack.enter_context(closing(Viewer(robot))) if self.viewer else None
            run = Lockstep(self.lineup, self.mission, robot)

            def raise_alarm(fault: Fault) -> None:
                run.alarms |= 1 << fault

            listener = None
            if self.drivers.listen:
                commands = CommandInput(channels.CLIENT, self.mission, run, raise_alarm)
                listener = stack.enter_context(Listener(commands, lockstep=True))
            recorder = stack.enter_context(closing(self._open_log()))
            stack.enter_context(signals_as_alarms(raise_alarm))
            failures = []
            try:
                for _ in run.steps(recorder):
                    if listener:
                        listener.hold(interrupted=lambda: run.alarms & FINAL_ALARMS)
                    if viewer:
                        viewer.sync()
            except Exception as error:
                failures.append(with_traceback(error, "A control loop"))
            errors = run.errors + failures
            for each in errors:
                recorder.note_error(str(each))
        return RunEnd(run.bus[channels.GUARD].latest()[1], recorder.dropped, errors)


def estop_drill(policy: Policy, config: RunConfig) -> tuple[RunConfig, Script]:
    """L2+B at full speed, on a quiet floor under a real robot's limits."""
    envelope = real_envelope(policy, config)
    full_speed = envelope.high[0]
    at = max(_EARLIEST_ESTOP, full_speed / config.safety.max_acceleration + 1)
    pressed = {"faults": [{"name": "remote-estop", "at": at}]}
    quiet = config.on_a_quiet_floor(envelope.max_speed)
    return quiet.overridden(pressed, "the drill"), Script.constant((full_speed, 0, 0), at + 1)


def time_in_real_time(policy: Policy, config: RunConfig, delay_margin: float) -> tuple[bool, str]:
    """Whether this computer, as busy as it is now, runs the drill with little enough latency."""
    config, script = estop_drill(policy, config.overridden({"sim": {"backend": "mujoco"}}, ""))
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "host.mcap")
        try:
            result = Run(policy, "policy", config, log, script, quiet=True).execute()
        except Exception as error:  # DDS fails to load in many ways, and an answer is still due
            return False, f"the run did not start ({error}); try surefoot doctor"
        delays = latencies(read_log(log), policy.description.period)
    reason = result.summary["stop_reason"]
    if reason in (Fault.OPERATOR_STOP.label, Fault.HANG_UP.label):
        raise SurefootError("Interrupted while timing this computer.")
    if result.errors:
        return False, str(result.errors[0])
    if reason != Fault.REMOTE_ESTOP.label or not len(delays):
        why = f"stopped because {Fault[reason.upper()].explanation}" if reason else "never stopped"
        return False, f"the virtual robot {why}"
    return judge_latency(delays, delay_margin)
