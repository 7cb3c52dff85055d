"""The controller's supervisor cycle: measured motion in, corrected command out."""

from collections.abc import Callable

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.safety.envelope import STILL
from surefoot.safety.modes import Mode
from surefoot.supervisor.config import TerrainInput
from surefoot.supervisor.factory import make_supervisor
from surefoot.supervisor.interface import Supervisor, SupervisorInput
from surefoot.trials import channels
from surefoot.trials.records import CATCHER, SupervisorTick

PHASE = 0.014  # s after a policy tick: clear of it, and fresh for the next one

_NO_TWIST = np.zeros(6)
_INACTIVE = SupervisorTick(
    0.0, -1, -1, False, STILL, STILL, _NO_TWIST, _NO_TWIST, _NO_TWIST, _NO_TWIST, 0.0, 0
)


def _supervisor_of(mission: Mission, index: int) -> Supervisor:
    config = mission.config
    if config.controller.only_corrects:
        envelope = mission.envelope(index)
        low, high = envelope.low, envelope.high
    else:
        envelope = mission.envelope()
        low, high = envelope.trained_low, envelope.trained_high
    measured = mission.maps[index] if index < len(mission.maps) else None
    return make_supervisor(config.controller, config.supervisor, low, high, measured, config.safety)


class SupervisorLoop:
    """The loop that runs the supervisor while the robot walks, afresh for each walk."""

    def __init__(
        self, mission: Mission, bus: Bus, height_map: Callable[[], Array] | None = None
    ) -> None:
        """`height_map` gives the terrain descriptor, for a config that asks for it."""
        config = mission.config
        self._supervisors = [_supervisor_of(mission, n) for n in range(len(mission.policies))]
        self._supervisor = self._supervisors[0]
        self.period = self._supervisor.period
        source = config.supervisor.terrain_input
        self._footholds = None
        if source == TerrainInput.FOOTHOLDS:
            from surefoot.supervisor.terrain import Footholds  # late: it loads numba

            self._footholds = Footholds()
        self._height_map = height_map if source == TerrainInput.HEIGHT_MAP else None
        self._only_corrects = config.controller.only_corrects
        self._bus = bus
        self._walking, self._driver = False, 0

    def step(self, now: float) -> SupervisorTick | None:
        guard_seq, guard = self._bus[channels.GUARD].latest()
        policy_seq, policy = self._bus[channels.POLICY].latest()
        state = guard and self._bus[channels.LOWSTATE].at(guard.state_seq)
        if guard is None or policy is None or not state:
            return None
        was_walking, self._walking = self._walking, guard.mode == Mode.WALKING
        # What was learned of one policy says nothing of the next, and the catcher is not steered.
        self._walking &= policy.driver != CATCHER
        was_walking, self._driver = was_walking and policy.driver == self._driver, policy.driver
        if not self._walking:
            return _INACTIVE._replace(time=now, guard_seq=guard_seq, policy_seq=policy_seq)
        if not was_walking:
            self._supervisor = self._supervisors[policy.driver]
            self._supervisor.reset()
            if self._footholds:
                self._footholds.reset()
        twist = np.concatenate([guard.velocity, state.gyro])
        # A supervisor that ramps must not hear of easing off before the envelope has acted on it.
        wanted = guard.wanted if self._only_corrects else policy.wanted
        sample = SupervisorInput(
            wanted=wanted,
            applied=policy.applied,
            twist=twist,
            quaternion=state.quaternion,
            height=guard.height,
            contacts=guard.contacts,
            q=state.q,
            health=guard.estimate_health,
            heading=guard.pose.item(2),
        )
        if self._footholds:
            sample = sample._replace(terrain=self._footholds.step(sample))
        elif self._height_map:
            sample = sample._replace(terrain=self._height_map())
        output = self._supervisor.step(sample, now)
        consumed = guard_seq, policy_seq
        return SupervisorTick(
            now, *consumed, True, wanted, measured=twist, terrain=sample.terrain, **output._asdict()
        )
