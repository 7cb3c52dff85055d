"""The controller's policy cycle: command, observation, inference, targets."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.catch.dispatch import Dispatcher
from surefoot.deploy.catch.lineup import Lineup
from surefoot.deploy.config import ControlConfig
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission, PolicyFacts
from surefoot.deploy.outside.reader import OutsideReader, layout_of
from surefoot.deploy.pursuit import NO_ROUTE, RouteFollower
from surefoot.deploy.script import Script
from surefoot.deploy.target import Target
from surefoot.estimation.estimate import HEALTHY, Estimate
from surefoot.go2.state import RobotState
from surefoot.policy_export.policy import Policy, PolicyOutput
from surefoot.policy_export.senses import Outside, Senses
from surefoot.safety.envelope import STILL
from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import ON_ITS_FEET, POLICY_DRIVES, Mode
from surefoot.safety.timing import Heartbeat, RunningTime
from surefoot.supervisor.config import SUPERVISOR_PERIOD, Controller
from surefoot.trials import channels
from surefoot.trials.records import CATCHER, GuardTick, PolicyTick, SupervisorTick

SUPERVISOR_TIMEOUT = 3 * SUPERVISOR_PERIOD


def facts_of(policy: Policy, name: str = "policy") -> PolicyFacts:
    description = policy.description
    return PolicyFacts(
        description.period,
        policy.default_pose,
        description.command_low,
        description.command_high,
        policy.needs_estimate,
        policy.observation_size,
        policy.action_size,
        name,
        layout_of([policy]),
    )


def mission_of(
    lineup: Lineup,
    names: Sequence[str],
    config: ControlConfig,
    script: Script | None = None,
    duration: float | None = None,
    target: Target = Target.SPAWNED,
) -> Mission:
    """`names` are those of the lineup's policies."""
    first, *others = map(facts_of, lineup.policies, names)
    longest = max(each.observation_size for each in lineup.policies)  # the channel holds them all
    catcher = facts_of(lineup.catcher, "catcher") if lineup.catcher else None
    first = first._replace(observation_size=longest, outside=layout_of(lineup.policies))
    return Mission(first, config, script, duration, target, tuple(others), catcher)


def senses_of(
    state: RobotState,
    estimate: Estimate | GuardTick,
    command: Array,
    outside: Outside | None = None,
) -> Senses:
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
        outside=outside,
        foot_force=state.foot_force.astype(float),
    )


class PolicyLoop:
    """The loop that runs the policy: in shadow while the robot stands, for real while it walks."""

    def __init__(self, mission: Mission, bus: Bus, lineup: Lineup) -> None:
        self._bus = bus
        self._envelopes = [mission.envelope(index) for index in range(len(lineup.policies))]
        self.dispatcher = Dispatcher(lineup, self._envelopes, mission.config.safety)
        route, self._hangs = mission.drivers.route, mission.config.sim.suspended
        self._follower = RouteFollower(route, mission.envelope()) if route else None
        self._has_catcher = lineup.catcher is not None
        self._supervised = mission.config.controller != Controller.POLICY
        self._only_corrects = mission.config.controller.only_corrects
        self._clock = RunningTime(mission.longest_period)
        self._supervisor_alive = Heartbeat(SUPERVISOR_TIMEOUT)
        self._was_driving = False
        self._outside = OutsideReader(mission, bus)
        self._seeing = [bool(policy.description.channels) for policy in lineup.policies]
        sizes = 12, 12, 12, mission.policy.observation_size, mission.policy.action_size
        self._inactive = PolicyOutput(*map(np.zeros, sizes))

    def step(self, now: float) -> PolicyTick | None:
        """None until the guard has reported a state."""
        guard_seq, guard = self._bus[channels.GUARD].latest()
        supervisor_seq, supervisor = self._bus[channels.SUPERVISOR].latest()
        state = guard and self._bus[channels.LOWSTATE].at(guard.state_seq)
        if guard is None or not state:
            return None
        dt = self._clock.advance(now)
        for envelope in self._envelopes:
            envelope.govern(guard.velocity if guard.estimate_health >= HEALTHY else None, dt)
        late = self._supervisor_alive.lost(supervisor_seq, dt)
        failed = supervisor is not None and supervisor.status != 0
        faults = (late and self._supervised) << Fault.SUPERVISOR_LATE
        faults |= failed << Fault.SOLVER_FAILED
        command = self._command(guard, supervisor, faults)
        faults |= self._outside.step(now, guard, state, dt) * self._seeing[guard.chosen]
        senses = senses_of(state, guard, command, self._outside.values)
        active, dispatcher = guard.mode in ON_ITS_FEET, self.dispatcher
        output = self._fitted(self._infer(senses, guard, dt))
        self._was_driving = guard.mode in POLICY_DRIVES
        return PolicyTick(
            now,
            guard_seq,
            supervisor_seq,
            state.tick,
            active,
            faults | dispatcher.faults,
            guard.wanted,
            dispatcher.applied,
            *output,
            dispatcher.driver,
            dispatcher.risk,
            self._outside.sequence,
            dispatcher.hold,
            *(self._follower.step(guard, dt) if self._follower else NO_ROUTE),
        )

    def _command(self, guard: GuardTick, supervisor: SupervisorTick | None, faults: int) -> Array:
        envelope = self._envelopes[guard.chosen]
        caught = self.dispatcher.driver == CATCHER  # the supervisor then rests
        if not self._supervised or faults or caught or guard.response >= Response.BYPASS:
            return envelope.tell(guard.wanted)
        if supervisor is None:
            return STILL
        if self._only_corrects:  # so a new command need not wait for its next update
            corrected = guard.wanted + (supervisor.command - supervisor.wanted)
            # Pre-flight hunts for falls among the commands that the operator may give.
            return envelope.cap(envelope.apply(guard.wanted, corrected, guard.wanted))
        return envelope.apply(guard.wanted, supervisor.command, supervisor.wanted)

    def _infer(self, senses: Senses, guard: GuardTick, dt: float) -> PolicyOutput:
        # In shadow the robot does not follow the targets, and a sound policy that remembered its
        # actions would strain against it. Only a first output means anything there.
        goes_on = self._was_driving or self.dispatcher.driver == CATCHER
        if not (goes_on and guard.mode in POLICY_DRIVES):
            self.dispatcher.restart(guard.chosen, guard.mode in ON_ITS_FEET)
        if guard.mode in POLICY_DRIVES:
            ending = guard.slowing or guard.mode == Mode.BALANCING
            # A walk's end waits for a hold if it is to last, or can widen the stance.
            waits = not guard.stop_reason and (guard.stopped or self._has_catcher)
            hurried = guard.slowing and not waits
            may_hold = not (self._hangs or hurried)
            return self.dispatcher.walk(senses, guard.chosen, dt, ending, may_hold)
        return self.dispatcher.shadow(senses, dt) if guard.mode in ON_ITS_FEET else self._inactive

    def _fitted(self, output: PolicyOutput) -> PolicyOutput:
        """For the channel. A catcher's observation is left out if no policy's is as long."""
        blank = self._inactive.observation
        if (spare := len(blank) - len(output.observation)) == 0:
            return output
        padded = np.concatenate([output.observation, blank[:spare]]) if spare > 0 else blank
        return output._replace(observation=padded)
