"""The guard's cycle: check, choose the mode, limit, send; and only then estimate."""

from collections.abc import Callable

import numpy as np

from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.pilot import Pilot
from surefoot.estimation.estimate import HEALTHY, Estimate
from surefoot.estimation.estimator import Estimator
from surefoot.estimation.odometer import Odometer
from surefoot.estimation.odometry import PlanarPose
from surefoot.go2.command import MotorCommand, encode_command
from surefoot.go2.stance import ForceReader, StanceReader
from surefoot.go2.state import PERIOD, RobotState
from surefoot.kernels import bind
from surefoot.safety.catch_checks import CatchChecks
from surefoot.safety.envelope import STILL, CommandShaper
from surefoot.safety.faults import Evidence, Fault, Response, faults_in
from surefoot.safety.health_checks import HealthChecks
from surefoot.safety.interlocks import ESTOPS, gives_way, run_is_over
from surefoot.safety.levelling import DAMPING
from surefoot.safety.limits import Limiter
from surefoot.safety.machine import Conditions, ModeMachine
from surefoot.safety.modes import DAMPED, DOWN, ON_ITS_FEET
from surefoot.safety.motions import Motions
from surefoot.safety.obstacles import ObstacleChecks
from surefoot.safety.outside_checks import StaleExcuse
from surefoot.safety.remote_checks import RemoteChecks
from surefoot.safety.sensor_checks import SensorChecks
from surefoot.safety.state_checks import StateChecks
from surefoot.safety.support_checks import SupportChecks
from surefoot.safety.target_checks import TargetChecks
from surefoot.safety.timing import Debounce, RunningTime
from surefoot.trials import channels
from surefoot.trials.records import CATCHER, GuardTick, Hold, PolicyTick

DAMPING_MESSAGE = encode_command(DAMPING)
ESTIMATE_GRACE = 0.5  # s that a policy which observes the estimate may walk on a poor one

_NO_ESTIMATE = Estimate(np.zeros(3), np.zeros(4), 0.0, 0.0)
_CRUISING = Conditions(False, False, False, False)  # no change from there waits for any


class GuardLoop:
    """The only loop that commands the motors.

    Call `command`, send its result, then call `report`. The bus must hold a state.
    """

    def __init__(
        self, mission: Mission, bus: Bus, amend: Callable[[Estimate], Estimate] | None = None
    ) -> None:
        """`amend` puts a simulator's truth in place of the estimate."""
        safety, policy = mission.config.safety, mission.policy
        self._states, self._outputs = bus[channels.LOWSTATE], bus[channels.POLICY]
        self._estimator, self._amend = Estimator(mission.config.estimator), amend
        self._odometer, self._pose = Odometer(), PlanarPose(np.zeros(3), np.zeros(6), np.zeros(3))
        self._needs_estimate = [each.needs_estimate for each in mission.policies]
        self._clock = RunningTime(PERIOD)
        self._state_checks = StateChecks(safety, bind)
        self._remote_checks = RemoteChecks(safety.idle_remote)
        self._health_checks = HealthChecks(safety, mission.hardware, bind)
        hangs = mission.config.sim.suspended
        self._sensor_checks = SensorChecks(hangs and not mission.hardware, bind)
        self._support_checks = SupportChecks(StanceReader(), hangs)
        self._target_checks = TargetChecks(mission.longest_period, policy.standing_pose, bind)
        self._catch_checks = CatchChecks()
        self._estimate_missing = Debounce(ESTIMATE_GRACE)
        self._obstacles, self._hangs = ObstacleChecks(ForceReader()), hangs
        self._excuse, self._sees = (
            StaleExcuse(mission.config.outside.timeout),
            mission.needs_outside,
        )
        self._pilot, self._shaper = Pilot(mission, bus, self._obstacles), CommandShaper(safety)
        self._motions, self._limit = Motions(policy.standing_pose), Limiter(bind)
        self.machine = ModeMachine(estop_proven=not mission.hardware)
        self.has_driven = False
        self.estimator_error: Exception | None = None  # the first, for the driver to report
        self._estimate, self._estimated_seq = _NO_ESTIMATE, -1
        self._now, self._consumed, self._alarms = 0.0, (-1, -1, -1), 0
        self._state: RobotState | None = None  # that `command` answered
        self._faults, self._evidence = 0, Evidence()
        self._encoded, self._message = DAMPING.tobytes(), DAMPING_MESSAGE

    @property
    def finished(self) -> bool:
        return run_is_over(self.machine, self._pilot.ending, self._alarms, self.has_driven)

    def command(self, now: float, alarms: int) -> bytes | None:
        """The LowCmd to send, or None to stay silent."""
        state_seq, state = self._states.latest()
        policy_seq, policy = self._outputs.latest()
        assert state is not None
        self._now, self._alarms, self._state = now, alarms, state
        dt = self._clock.advance(now)
        machine = self.machine

        faults = alarms | self._robot_faults(state, dt) | self._estimate_faults(dt)
        faults |= self._target_checks.step(policy_seq, policy, state.tick, machine.mode, dt)
        faults |= self._catch_checks.step(faults, machine.mode, dt) | self._motions.faults
        faults |= self._obstacle_faults(state, faults, dt)
        located = self._estimate.health >= HEALTHY
        intent = self._pilot.step(now, machine, faults, self._remote_checks, policy, located)
        self._consumed = state_seq, policy_seq, self._pilot.keys.sequence
        faults |= intent.faults
        self._faults = faults = self._excused(faults, dt) if self._sees else faults
        conditions = _CRUISING if machine.cruising else self._conditions(intent.centred, policy, dt)
        reason = machine.stop_reason
        machine.step(faults, intent.request, conditions, dt)
        if machine.stop_reason != reason:
            self._evidence = self._evidence_for(machine.stop_reason)
        self._shaper.step(intent.wanted, machine, dt)

        mode, elapsed = machine.mode, machine.time_in_mode
        command = self._motions.command(mode, elapsed, state, faults, self._target_checks.command)
        if mode in DOWN:
            self.has_driven |= bool(faults & ESTOPS)  # the motors may hold an older run's command
            silent = not self.has_driven or gives_way(faults, elapsed)
            return None if silent else self._encode(command)
        self.has_driven = True
        return self._encode(self._limit(command, state))

    def report(self) -> GuardTick:
        state_seq, state = self._consumed[0], self._state
        if state_seq != self._estimated_seq and state is not None and self._state_checks.valid:
            self._estimated_seq = state_seq
            try:
                estimate = self._estimator.step(state, self._now)
                offset = self._estimator.gyro_offset
                self._pose = self._odometer.step(state, estimate, offset, self._now)
                self._estimate = self._amend(estimate) if self._amend else estimate
            except Exception as error:  # it degrades the run, and never disables a stop
                self._estimate, self.estimator_error = _NO_ESTIMATE, self.estimator_error or error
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
            self._shaper.command,
            estimate.velocity,
            estimate.contacts,
            estimate.height,
            estimate.health,
            *self._pose,
            *self._evidence,
            machine.refusal,
            *self._pilot.consumed,
            self._pilot.programs_drive,
            self._pilot.chosen,
            self._pilot.holds.stopped,
            self._pilot.holds.paused,
            self._pilot.following,
            self._pilot.followed,
        )

    def _robot_faults(self, state: RobotState, dt: float) -> int:
        faults = self._state_checks.step(state, dt) | self._remote_checks.step(state.remote, dt)
        if self._state_checks.valid:
            faults |= self._health_checks.step(state, dt) | self._sensor_checks.step(state)
            faults |= self._support_checks.step(state, self.machine.mode in ON_ITS_FEET, dt)
        return faults

    def _obstacle_faults(self, state: RobotState, faults: int, dt: float) -> int:
        if self.machine.mode in DOWN:
            self._obstacles.forget()
        elif self._state_checks.valid and not self._hangs:
            return self._obstacles.step(self._shaper.command, self._pose.pose, state, faults, dt)
        return 0

    def _excused(self, faults: int, dt: float) -> int:
        machine, holds = self.machine, self._pilot.holds
        staying = machine.slowing or self._pilot.ending or holds.paused or holds.stopped
        return self._excuse.step(faults, staying and not machine.stop_reason, dt)

    def _conditions(self, centred: bool, policy: PolicyTick | None, dt: float) -> Conditions:
        if policy is None:
            return Conditions(self._state_checks.upright, centred, False, False)
        told = STILL if policy.driver == CATCHER else policy.applied
        recovering, loaded = self._catch_checks.recovering, self._support_checks.loaded
        braked = self._shaper.braked(told, dt) and not recovering
        holdable = self._support_checks.holdable and self._state_checks.level
        holdable &= policy.hold != Hold.SETTLING
        restless = policy.hold in (Hold.WAITING, Hold.SETTLING)
        upright = self._state_checks.upright
        return Conditions(upright, centred, braked, holdable, restless, recovering, loaded)

    def _evidence_for(self, fault: Fault) -> Evidence:
        found = self._health_checks.evidence | self._sensor_checks.evidence
        return (found | self._target_checks.evidence).get(fault, Evidence())

    def _encode(self, command: MotorCommand) -> bytes:
        """Nine ticks in ten repeat the last command, unless a limit binds."""
        if (values := command.tobytes()) != self._encoded:
            self._encoded, self._message = values, encode_command(command)
        return self._message

    def _estimate_faults(self, dt: float) -> int:
        unhealthy = self.machine.mode in ON_ITS_FEET and not self._estimate.health >= HEALTHY
        needed = self._needs_estimate[self._pilot.chosen]
        missing = self._estimate_missing.exceeded(unhealthy and needed, dt)
        if not unhealthy:
            return 0
        return 1 << Fault.ESTIMATOR_UNHEALTHY | missing << Fault.ESTIMATE_MISSING


def closing_tick(last: GuardTick | None, alarms: int) -> GuardTick | None:
    """If the guard was lost for good, the first tick that it missed, to say so in the log."""
    lost = 1 << Fault.GUARD_LOST
    if last is None or last.alarms & lost or not alarms & lost:
        return None
    return last._replace(
        time=last.time + PERIOD,
        alarms=alarms,
        mode=DAMPED,
        slowing=False,
        faults=alarms,
        response=Response.DAMP,
        stop_reason=last.stop_reason or faults_in(alarms)[0],
        wanted=STILL,
    )
