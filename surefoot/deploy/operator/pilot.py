"""Priority among the command sources."""

import math
from typing import NamedTuple

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.automatic import ScriptSource, UnattendedSource
from surefoot.deploy.operator.manual import GamepadSource, KeySource, RemoteSource
from surefoot.deploy.operator.programs import ProgramSource
from surefoot.deploy.operator.source import SILENT, STILL, CommandSource, Demand, Situation
from surefoot.deploy.operator.waypoints import RouteSource
from surefoot.deploy.target import Target
from surefoot.safety.interlocks import may_move
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Request
from surefoot.safety.remote_checks import RemoteChecks
from surefoot.trials import channels

_QUIT = Request.QUIT
_TURNS = {Request.NEXT_POLICY: 1, Request.PREVIOUS_POLICY: -1}


class Intent(NamedTuple):
    request: Request
    wanted: Array  # vx, vy, wz
    centred: bool  # no stick or key is asking for motion
    faults: int  # of the sources, as bits


class Pilot:
    """The run's command sources, as one. The first in `_sources` that asks for a thing has it."""

    def __init__(self, mission: Mission, bus: Bus) -> None:
        envelope, script = mission.envelope(), mission.script
        self.keys = KeySource(bus[channels.OPERATOR], envelope)
        self._sources: list[CommandSource] = [RemoteSource(envelope), self.keys]
        drivers, route = mission.drivers, mission.drivers.route
        heard = mission.target != Target.SPAWNED
        self._gamepad = GamepadSource(bus[channels.GAMEPAD], envelope, heard)
        self._client = ProgramSource(bus[channels.CLIENT], mission)
        self._ros = ProgramSource(bus[channels.ROS], mission)
        self._sources += [self._gamepad] * drivers.gamepad
        self._sources += [self._client] * drivers.listen + [self._ros] * bool(drivers.ros)
        if route:
            self._sources.append(RouteSource(route, envelope, mission.hardware))
        if script:
            self._sources.append(ScriptSource(script, mission.hardware, mission.index_of))
        if mission.unattended:
            self._sources.append(UnattendedSource([self._client.stop, self._ros.stop]))
        self._hardware, self._planned = mission.hardware, mission.planned
        self._duration = min(script.duration if script else math.inf, mission.duration or math.inf)
        self._walked, self._manual = 0.0, False
        self._envelopes = [mission.envelope(index) for index in range(len(mission.policies))]
        self.chosen = 0  # of the mission's policies
        self._last_step: float | None = None
        self.ending = False  # the run is to end once the robot is down

    @property
    def consumed(self) -> tuple[int, int, int]:
        """The messages of gamepad, client and ROS 2 that the last step read."""
        return self._gamepad.sequence, self._client.sequence, self._ros.sequence

    @property
    def programs_drive(self) -> bool:
        return self._client.drives or self._ros.drives

    def step(
        self, now: float, machine: ModeMachine, checks: RemoteChecks, pose: Array, located: bool
    ) -> Intent:
        elapsed = 0.0 if self._last_step is None else now - self._last_step
        self._last_step = now
        remote, loss_shows = checks.remote, checks.sends_when_idle
        situation = Situation(
            now, self._walked, machine, remote, loss_shows, pose, located, self._manual, elapsed
        )
        request, wanted, manual, faults = SILENT.request, None, False, 0
        for source in self._sources:
            if (demand := source.step(situation)) is SILENT:
                continue
            demand = self._choose(demand)
            request, faults = request or demand.request, faults | demand.faults
            self.ending |= demand.request == _QUIT
            if wanted is None and demand.wanted is not None:
                wanted, manual = demand.wanted, source.manual
        self._manual = manual
        if not (machine.cruising and may_move(remote, self._hardware)):
            wanted = None
        elif not self._planned or (wanted is not None and not manual):
            self._walked += elapsed
        if wanted is not None and len(self._envelopes) > 1:
            wanted = self._envelopes[self.chosen].cap(wanted)
        self.ending |= self._walked >= self._duration
        return Intent(
            Request.LIE_DOWN if self.ending else request,
            STILL if wanted is None else wanted,
            not manual,
            faults,
        )

    def _choose(self, demand: Demand) -> Demand:
        """Follows a demand's choice of policy, and returns the rest of it."""
        if demand.policy is not None:
            self.chosen = demand.policy % len(self._envelopes)
        if demand.request not in _TURNS:
            return demand
        self.chosen = (self.chosen + _TURNS[demand.request]) % len(self._envelopes)
        return demand._replace(request=Request.NONE)
