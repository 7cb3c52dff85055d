"""Turns the remote, the keyboard and a script into requests and a wanted velocity."""

import math
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Array
from surefoot.deploy.mission import Mission
from surefoot.go2.remote import L2, R1, SELECT, START, A, Remote
from surefoot.safety.machine import ModeMachine
from surefoot.safety.modes import Mode, Request
from surefoot.trials.records import OperatorInput

DEAD_ZONE = 0.1  # of a stick's travel
KEY_LIFETIME = 0.5  # s for which a keyboard command holds
SCRIPT_BUTTON = R1  # on hardware, a script advances only while this is held
FIRST_STAND_DELAY = 0.5  # s lying still, in which the estimator takes the feet's zero
BRAKING_TIME = 0.5  # s to ramp the command down: a step to zero can trip a policy on rough ground
PATIENCE = 5.0  # s that an unattended run waits for the robot to be ready

STILL = np.zeros(3)
STILL.flags.writeable = False


class Intent(NamedTuple):
    request: Request
    wanted: Array  # vx, vy, wz
    centred: bool  # no stick or key is asking for motion


class Pilot:
    """`ending` says that the run should end once the robot is down."""

    def __init__(self, mission: Mission) -> None:
        self._mission = mission
        self._envelope = mission.envelope()
        scripted = mission.script.duration if mission.script else math.inf
        self._duration = min(scripted, mission.duration or math.inf)
        self._walked, self._cruising = 0.0, STILL
        self._last_step: float | None = None
        self._held_keys = 0xFFFF  # a button that is down from the start is not a press
        self._request_count = 0
        self.ending = False

    def step(
        self,
        now: float,
        machine: ModeMachine,
        remote: Remote | None,
        keyboard: OperatorInput | None,
    ) -> Intent:
        elapsed = 0.0 if self._last_step is None else now - self._last_step
        self._last_step = now
        manual = self._sticks(remote)
        if manual is STILL and keyboard is not None and now - keyboard.time < KEY_LIFETIME:
            manual = self._envelope.cap(keyboard.wanted) if keyboard.wanted.any() else STILL
        wanted = STILL
        if machine.mode == Mode.WALKING and not machine.slowing:
            wanted = self._wanted(manual, remote, elapsed)
        buttons, keys = self._button_request(remote, machine.mode), self._key_request(keyboard)
        request = buttons or keys
        if self._mission.unattended and not request:
            request = self._automatic_request(machine)
        self.ending |= keys == Request.QUIT or self._walked >= self._duration
        return Intent(Request.LIE_DOWN if self.ending else request, wanted, manual is STILL)

    def allowed(self, wanted: Array, machine: ModeMachine) -> Array:
        """What is left of `wanted` once the machine has answered this tick's faults and request."""
        if machine.slowing:
            return self._cruising * max(1 - machine.slowed_for / BRAKING_TIME, 0.0)
        self._cruising = wanted if machine.mode == Mode.WALKING else STILL
        return self._cruising

    def _wanted(self, manual: Array, remote: Remote | None, elapsed: float) -> Array:
        script, hardware = self._mission.script, self._mission.hardware
        if hardware and remote is None:  # no remote means no e-stop
            return STILL
        if script is None:
            self._walked += elapsed
            return manual
        if manual is not STILL or (hardware and remote and not remote.holds(SCRIPT_BUTTON)):
            return manual
        wanted = script.command_at(self._walked)
        self._walked += elapsed
        return wanted

    def _sticks(self, remote: Remote | None) -> Array:
        if remote is None:
            return STILL
        sticks = remote.left_y, -remote.left_x, -remote.right_x
        if max(map(abs, sticks)) <= DEAD_ZONE:
            return STILL
        travel = np.maximum(np.abs(sticks) - DEAD_ZONE, 0.0) / (1 - DEAD_ZONE)
        full = np.where(np.array(sticks) > 0, self._envelope.high, self._envelope.low)
        return self._envelope.cap(travel * full)

    def _button_request(self, remote: Remote | None, mode: Mode) -> Request:
        keys = remote.keys if remote else 0xFFFF
        pressed, self._held_keys = keys & ~self._held_keys, keys
        if remote is None or not pressed:
            return Request.NONE
        if pressed & A and remote.holds(L2):
            return Request.STAND if mode in (Mode.IDLE, Mode.WALKING) else Request.LIE_DOWN
        if pressed & SELECT and remote.holds(L2):
            return Request.REARM
        return Request.WALK if pressed & START and not remote.holds(L2) else Request.NONE

    def _key_request(self, keyboard: OperatorInput | None) -> Request:
        if keyboard is None or keyboard.request_count == self._request_count:
            return Request.NONE
        self._request_count = keyboard.request_count
        return Request(keyboard.request)

    def _automatic_request(self, machine: ModeMachine) -> Request:
        waiting = machine.mode in (Mode.IDLE, Mode.STANDING)
        # A stop, or a person who has ended the walk, is never overruled.
        interrupted = machine.slowing or machine.mode == Mode.LYING_DOWN
        if machine.stop_reason or interrupted or (waiting and machine.time_in_mode > PATIENCE):
            self.ending = True
        if machine.mode == Mode.IDLE and machine.time_in_mode >= FIRST_STAND_DELAY:
            return Request.STAND
        return Request.WALK if machine.mode == Mode.STANDING else Request.NONE
