"""Priority among the command sources, and the clocks of the walk."""

import math
from typing import NamedTuple

from surefoot.arrays import Array
from surefoot.deploy.ipc.bus import Bus
from surefoot.deploy.mission import Mission
from surefoot.deploy.operator.automatic import (
    ProgramSource,
    RouteSource,
    ScriptSource,
    UnattendedSource,
)
from surefoot.deploy.operator.manual import GamepadSource, KeySource, RemoteSource
from surefoot.deploy.operator.source import SILENT, CommandSource, Demand, Situation
from surefoot.deploy.target import Target
from surefoot.safety.envelope import STILL, Ramp
from surefoot.safety.faults import Fault
from surefoot.safety.interlocks import may_move
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Request
from surefoot.safety.obstacles import ObstacleChecks
from surefoot.safety.programs import ProgramHolds
from surefoot.safety.remote_checks import RemoteChecks
from surefoot.trials import channels
from surefoot.trials.records import PolicyTick

_QUIT, _WALK = Request.QUIT, Request.WALK
_TURNS = {Request.NEXT_POLICY: 1, Request.PREVIOUS_POLICY: -1}
_CAUGHT = 1 << Fault.CAUGHT


class Intent(NamedTuple):
    request: Request
    wanted: Array  # vx, vy, wz
    centred: bool  # no stick or key is asking for motion
    faults: int  # of the sources, as bits


class Pilot:
    """The run's command sources, as one. The first in `_sources` that asks for a thing has it.

    `followed` is the clock of scripts and of a client's moves. It runs only while they have
    control, so that neither a pause nor a catch takes anything from a move.
    """

    def __init__(self, mission: Mission, bus: Bus, obstacles: ObstacleChecks) -> None:
        envelope, script, drivers = mission.envelope(), mission.script, mission.drivers
        self.holds, self._obstacles = ProgramHolds(mission.hardware), obstacles
        self.keys = KeySource(bus[channels.OPERATOR], envelope)
        heard = mission.target != Target.SPAWNED
        self._gamepad = GamepadSource(bus[channels.GAMEPAD], envelope, heard)
        self._client = ProgramSource(channels.CLIENT, bus, mission, self.holds)
        self._ros = ProgramSource(channels.ROS, bus, mission, self.holds)
        self._sources: list[CommandSource] = [RemoteSource(envelope), self.keys]
        self._sources += [self._gamepad] * drivers.gamepad
        self._sources += [self._client] * drivers.listen + [self._ros] * bool(drivers.ros)
        if drivers.route:
            self._sources.append(RouteSource(envelope, mission.hardware))
        if script:
            self._sources.append(ScriptSource(script, mission.hardware, mission.index_of))
        if mission.unattended:
            self._sources.append(UnattendedSource(mission, self.holds))
        self._hardware, self._planned = mission.hardware, mission.planned
        self._duration = min(script.duration if script else math.inf, mission.duration or math.inf)
        self._envelopes = [mission.envelope(index) for index in range(len(mission.policies))]
        self._ramp = Ramp(mission.config.safety)
        self._walked, self._owed, self._manual = 0.0, 0.0, False
        self._last_step: float | None = None
        self.following, self.followed = False, 0.0
        self.chosen = 0  # of the mission's policies
        self.ending = False  # the run is to end once the robot is down

    @property
    def consumed(self) -> tuple[int, int, int]:
        """The messages of gamepad, client and ROS 2 that the last step read."""
        return self._gamepad.sequence, self._client.sequence, self._ros.sequence

    @property
    def programs_drive(self) -> bool:
        return self._client.drives or self._ros.drives

    def step(
        self,
        now: float,
        machine: ModeMachine,
        faults: int,
        checks: RemoteChecks,
        controller: PolicyTick | None,
        located: bool,
    ) -> Intent:
        elapsed = 0.0 if self._last_step is None else now - self._last_step
        self._last_step = now
        seen = now, elapsed, machine, faults, checks.remote, checks.sends_when_idle, controller
        situation = Situation(*seen, located, self._manual, self.following, self.followed)
        request, wanted, found = self._hear(situation)
        if machine.cruising and may_move(checks.remote, self._hardware):
            wanted = self._follow(wanted, faults & _CAUGHT != 0, elapsed)
        else:
            wanted, self.following = None, False
        if wanted is not None and len(self._envelopes) > 1:
            wanted = self._envelopes[self.chosen].cap(wanted)
        self.ending |= (self.followed if self._planned else self._walked) >= self._duration
        return Intent(
            Request.LIE_DOWN if self.ending else request,
            STILL if wanted is None else wanted,
            not self._manual,
            found,
        )

    def _hear(self, situation: Situation) -> tuple[Request, Array | None, int]:
        request, wanted, faults = SILENT.request, None, 0
        self._manual = started = self.holds.resumed = False
        for source in self._sources:
            if (demand := source.step(situation)) is SILENT:
                continue
            if demand.request or demand.policy is not None:
                demand = self._choose(demand)
                request = request or demand.request
                self.ending |= demand.request == _QUIT
                started |= demand.request == _WALK and source.manual
            faults |= demand.faults
            if wanted is None and demand.wanted is not None:
                wanted, self._manual = demand.wanted, source.manual
        stop = self.holds.step(situation.machine, started)
        if self.holds.resumed:
            self._obstacles.forget()
        return request or stop, wanted, faults

    def _follow(self, wanted: Array | None, caught: bool, elapsed: float) -> Array | None:
        """What is left of `wanted` in a walk. Advances the clocks."""
        held = self.holds.paused or self.holds.stopped
        held |= self._planned and self._obstacles.blocked
        steered = wanted is not None if self._planned else self.programs_drive
        self.following = steered and not (self._manual or held or caught)
        self._walked += elapsed * (not held)
        if caught and wanted is not None:
            # The command will ramp up again, with no ramp down to make up for that.
            self._owed = self._ramp.seconds_for(wanted) / 2
        elif self.following:
            paid = min(self._owed, elapsed)
            self._owed, self.followed = self._owed - paid, self.followed + elapsed - paid
        if wanted is None or (held and not self._manual):
            return None
        return self._obstacles.permitted(wanted)

    def _choose(self, demand: Demand) -> Demand:
        """Follows a demand's choice of policy, and returns the rest of it."""
        if demand.policy is not None:
            self.chosen = demand.policy % len(self._envelopes)
        if demand.request not in _TURNS:
            return demand
        self.chosen = (self.chosen + _TURNS[demand.request]) % len(self._envelopes)
        return demand._replace(request=Request.NONE)
