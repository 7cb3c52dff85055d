"""The guard's cycle: check, choose the mode, limit, send; and only then estimate."""

from collections.abc import Callable

import numpy as np

from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.pilot import STILL, Pilot
from surefoot.estimation.estimate import HEALTHY, Estimate
from surefoot.go2.command import MotorCommand, encode_command
from surefoot.go2.state import PERIOD, RobotState
from surefoot.safety.faults import Fault, Response, faults_in, mask_of
from surefoot.safety.health_checks import HealthChecks
from surefoot.safety.levelling import levelling_damping
from surefoot.safety.limits import limit
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Mode
from surefoot.safety.motions import DAMPING, Motions
from surefoot.safety.state_checks import StateChecks
from surefoot.safety.target_checks import TargetChecks
from surefoot.safety.timing import Debounce, RunningTime
from surefoot.trials.records import GuardTick

DAMPING_MESSAGE = encode_command(DAMPING)
DAMPED_TIME = 1.5  # s for which a stopped robot is damped, and logged, before a run ends
IDLE_TIME = 0.2  # s, the same after an orderly lie-down
ESTIMATE_GRACE = 0.5  # s that a policy which observes the estimate may walk on a poor one

# Alarms that come from this computer end the run: nobody is left to re-arm it.
FINAL_ALARMS = mask_of(
    Fault.OPERATOR_STOP,
    Fault.GUARD_LOST,
    Fault.SOFTWARE_ERROR,
    Fault.CONTROLLER_LOST,
    Fault.HANG_UP,
)
_NO_ESTIMATE = Estimate(np.zeros(3), np.zeros(4), 0.0, 0.0)


class GuardLoop:
    """Call `command`, send its result, then call `report`. The bus must hold a state."""

    def __init__(
        self, mission: Mission, bus: Bus, estimate: Callable[[RobotState, float], Estimate]
    ) -> None:
        safety, policy = mission.config.safety, mission.policy
        self._bus = bus
        self._estimator = estimate
        self._needs_estimate = policy.needs_estimate
        self._clock = RunningTime(PERIOD)
        self._state_checks = StateChecks(safety)
        self._health_checks = HealthChecks(safety)
        self._target_checks = TargetChecks(policy.period, policy.standing_pose)
        self._estimate_missing = Debounce(ESTIMATE_GRACE)
        self._pilot = Pilot(mission)
        self._motions = Motions(policy.standing_pose)
        self.machine = ModeMachine(estop_proven=not mission.hardware)
        self.has_driven = False
        self._estimate, self._estimated_seq = _NO_ESTIMATE, -1
        self._now, self._consumed, self._alarms = 0.0, (-1, -1, -1), 0
        self._faults, self._wanted = 0, STILL
        self._encoded, self._message = DAMPING.tobytes(), DAMPING_MESSAGE

    @property
    def finished(self) -> bool:
        if not (self._pilot.ending or self._alarms & FINAL_ALARMS):
            return False
        mode, waited = self.machine.mode, self.machine.time_in_mode
        if mode == Mode.DAMPED:
            return waited >= DAMPED_TIME or not self.has_driven
        return mode == Mode.IDLE and waited >= IDLE_TIME

    def command(self, now: float, alarms: int) -> bytes | None:
        """The LowCmd to send, or None to stay silent."""
        state_seq, state = self._bus.state.latest()
        policy_seq, policy = self._bus.policy.latest()
        operator_seq, keyboard = self._bus.operator.latest()
        assert state is not None
        self._now, self._consumed, self._alarms = now, (state_seq, policy_seq, operator_seq), alarms
        dt = self._clock.advance(now)
        machine, checks = self.machine, self._state_checks

        faults = alarms | checks.step(state, dt) | self._estimate_faults(dt)
        faults |= self._target_checks.step(policy_seq, policy, state.tick, machine.mode, dt)
        if checks.valid:
            faults |= self._health_checks.step(state, dt)
        if policy is not None:
            faults |= policy.faults
        intent = self._pilot.step(now, machine, checks.remote, keyboard)
        machine.step(faults, intent.request, checks.upright and intent.centred, dt)
        self._faults = faults
        self._wanted = self._pilot.allowed(intent.wanted, machine)

        q, dq = state.q, state.dq
        command = self._motions.command(
            machine.mode, machine.time_in_mode, q, dq, self._target_checks.command
        )
        if command is DAMPING:
            return self._damping(state) if self.has_driven and not self._gives_way() else None
        self.has_driven = True
        return self._encode(limit(command, q, dq))

    def report(self) -> GuardTick:
        state_seq = self._consumed[0]
        state = self._bus.state.at(state_seq)
        if state_seq != self._estimated_seq and state is not None and self._state_checks.valid:
            self._estimated_seq = state_seq
            try:
                self._estimate = self._estimator(state, self._now)
            except Exception:  # a broken estimator degrades the run and never disables a stop
                self._estimate = _NO_ESTIMATE
        machine, estimate = self.machine, self._estimate
        return GuardTick(
            self._now,
            *self._consumed,
            self._alarms,
            machine.mode,
            machine.slowing,
            machine.estop_proven,
            self._faults,
            machine.response,
            machine.stop_reason,
            self._wanted,
            estimate.velocity,
            estimate.contacts,
            estimate.height,
            estimate.health,
        )

    def _damping(self, state: RobotState) -> bytes:
        if self.machine.mode != Mode.DAMPED:
            return DAMPING_MESSAGE
        return self._encode(levelling_damping(state, self._faults, self.machine.time_in_mode))

    def _encode(self, command: MotorCommand) -> bytes:
        """Nine ticks in ten repeat the last command, unless a limit binds."""
        if (values := command.tobytes()) != self._encoded:
            self._encoded, self._message = values, encode_command(command)
        return self._message

    def _gives_way(self) -> bool:
        """Two writers make the motors judder, so once the robot is down the other one has them."""
        contested = self._faults & mask_of(Fault.SECOND_WRITER, Fault.REMOTE_ESTOP)
        return contested == 1 << Fault.SECOND_WRITER and self.machine.time_in_mode > DAMPED_TIME

    def _estimate_faults(self, dt: float) -> int:
        on_its_feet = self.machine.mode in (Mode.STANDING, Mode.WALKING)
        unhealthy = on_its_feet and not self._estimate.health >= HEALTHY
        missing = self._estimate_missing.exceeded(unhealthy and self._needs_estimate, dt)
        return unhealthy << Fault.ESTIMATOR_UNHEALTHY | missing << Fault.ESTIMATE_MISSING


def closing_tick(last: GuardTick | None, alarms: int) -> GuardTick | None:
    """If the guard was lost for good, the first tick that it missed, to say so in the log."""
    lost = 1 << Fault.GUARD_LOST
    if last is None or last.alarms & lost or not alarms & lost:
        return None
    return last._replace(
        time=last.time + PERIOD,
        alarms=alarms,
        mode=Mode.DAMPED,
        slowing=False,
        faults=alarms,
        response=Response.DAMP,
        stop_reason=last.stop_reason or faults_in(alarms)[0],
        wanted=STILL,
    )
