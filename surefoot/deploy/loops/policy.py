"""The controller's policy cycle: command, observation, inference, targets."""

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.ipc import channels
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission, PolicyFacts
from surefoot.deploy.operator.source import STILL
from surefoot.estimation.estimate import HEALTHY, Estimate
from surefoot.go2.state import RobotState
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Senses
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import ON_ITS_FEET, POLICY_DRIVES
from surefoot.safety.timing import Heartbeat, RunningTime
from surefoot.supervisor.config import PERIOD as SUPERVISOR_PERIOD
from surefoot.supervisor.config import Controller
from surefoot.trials.records import GuardTick, PolicyTick, SupervisorTick

SUPERVISOR_TIMEOUT = 3 * SUPERVISOR_PERIOD


def facts_of(policy: Policy) -> PolicyFacts:
    description = policy.description
    return PolicyFacts(
        description.period,
        policy.default_pose,
        description.command_low,
        description.command_high,
        policy.needs_estimate,
        policy.observation_size,
        policy.action_size,
    )


def senses_of(state: RobotState, estimate: Estimate | GuardTick, command: Array) -> Senses:
    return Senses(
        quaternion=state.quaternion,
        gyro=state.gyro,
        accelerometer=state.accelerometer,
        q=state.q,
        dq=state.dq,
        tau=state.tau,
        velocity=estimate.velocity,
        contacts=estimate.contacts,
        height=estimate.height,
        command=command,
    )


class PolicyLoop:
    """The loop that runs the policy: in shadow while the robot stands, for real while it walks."""

    def __init__(self, mission: Mission, bus: Bus, policy: Policy) -> None:
        self._bus = bus
        self._policy = policy
        self._envelope = mission.envelope()
        self._supervised = mission.config.controller != Controller.POLICY
        self._only_corrects = mission.config.controller.only_corrects
        self._clock = RunningTime(mission.policy.period)
        self._supervisor_alive = Heartbeat(SUPERVISOR_TIMEOUT)
        self._was_driving = False
        sizes = 12, 12, 12, policy.observation_size, policy.action_size
        self._inactive = PolicyOutput(*map(np.zeros, sizes))

    def step(self, now: float) -> PolicyTick | None:
        """None until the guard has reported a state."""
        guard_seq, guard = self._bus[channels.GUARD].latest()
        supervisor_seq, supervisor = self._bus[channels.SUPERVISOR].latest()
        state = guard and self._bus[channels.LOWSTATE].at(guard.state_seq)
        if guard is None or not state:
            return None
        dt = self._clock.advance(now)
        self._envelope.govern(guard.velocity if guard.estimate_health >= HEALTHY else None, dt)
        late = self._supervisor_alive.lost(supervisor_seq, dt)
        failed = supervisor is not None and supervisor.status != 0
        faults = (late and self._supervised) << Fault.SUPERVISOR_LATE
        faults |= failed << Fault.SOLVER_FAILED
        applied = self._command(guard, supervisor, faults)
        active = guard.mode in ON_ITS_FEET
        output = self._infer(state, guard, applied) if active else self._inactive
        self._was_driving = guard.mode in POLICY_DRIVES
        return PolicyTick(
            now,
            guard_seq,
            supervisor_seq,
            state.tick,
            active,
            faults,
            guard.wanted,
            applied,
            *output,
        )

    def _command(self, guard: GuardTick, supervisor: SupervisorTick | None, faults: int) -> Array:
        if not self._supervised or faults or guard.response >= Response.BYPASS:
            return self._envelope.tell(guard.wanted)
        if supervisor is None:
            return STILL
        if self._only_corrects:  # so a new command need not wait for its next update
            corrected = guard.wanted + (supervisor.command - supervisor.wanted)
            return self._envelope.apply(guard.wanted, corrected, guard.wanted)
        return self._envelope.apply(guard.wanted, supervisor.command, supervisor.wanted)

    def _infer(self, state: RobotState, guard: GuardTick, command: Array) -> PolicyOutput:
        # In shadow the robot does not follow the targets, and a sound policy that remembered its
        # actions would strain against it. Only a first output means anything there.
        if not (self._was_driving and guard.mode in POLICY_DRIVES):
            self._policy.reset()
        return self._policy.step(senses_of(state, guard, command))
