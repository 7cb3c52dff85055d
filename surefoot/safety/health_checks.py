"""Checks on what changes slowly: heat, load, motor links and the battery."""

import math
from functools import partial

import numpy as np

from surefoot.arrays import Array
from surefoot.go2.joints import MAX_TORQUE
from surefoot.go2.state import RobotState, ticks_between
from surefoot.safety.binding import Bind
from surefoot.safety.config import SafetyConfig
from surefoot.safety.faults import BOARD_FLAGS, Evidence, Fault
from surefoot.safety.timing import Debounce

INTERVAL = 0.021  # s between checks; not a policy period, so that all gait phases are sampled
# s, the time constant of the mean square torque. A jam at full torque trips after 3.3 s, while a
# loaded policy may strain at 80% for a few seconds and walk on.
TORQUE_WINDOW = 4.0
SUSTAINED_TORQUE = 0.75  # RMS, as a share of the limit. A loaded trot is near 0.5.
LOSS_WINDOW = 1.0  # s, the time constant of the lost-packet count
MAX_LOST = 50  # packets within that window: a tenth of a motor's commands
BATTERY_ALARM = 11  # bms_state.status
BOARD_GRACE = 0.1  # s for which one of the board's links may be flagged as lost

_BOARD_ERRORS = sum(BOARD_FLAGS)


class HealthChecks:
    """The judge of the robot's own reports. Error flags may be brief, so each state's count."""

    def __init__(self, config: SafetyConfig, hardware: bool, bind: Bind = partial) -> None:
        self._config, self._hardware = config, hardware
        self._board_failing = Debounce(BOARD_GRACE)
        self.evidence: dict[Fault, Evidence] = {}
        self._waited = INTERVAL
        self._faults = 0
        self._tau = np.zeros(12)
        self._worst_load = bind(worst_load, self._tau, np.zeros(12))
        self._lost: tuple[int, ...] | None = None
        self._recently_lost = [0.0] * 12

    def step(self, state: RobotState, dt: float) -> int:
        """The faults, as bits, in a valid state."""
        self._waited += dt
        if self._waited >= INTERVAL:
            self._faults = (
                self._heat(max(state.motor_temperatures))
                | self._torque(state)
                | self._links(state.packets_lost)
                | self._battery(*state.battery)
            )
            self._waited = 0.0
        return self._faults | self._flags(state, dt)

    def _flags(self, state: RobotState, dt: float) -> int:
        faults, motors, board = 0, state.motor_errors, state.board_flags & _BOARD_ERRORS
        if any(motors):
            faults = 1 << Fault.MOTOR_ERROR
            self.evidence[Fault.MOTOR_ERROR] = Evidence(motors.index(max(motors)), max(motors))
        if self._board_failing.exceeded(board > 0, dt):
            faults |= 1 << Fault.BOARD_ERROR
            self.evidence[Fault.BOARD_ERROR] = Evidence(value=board)
        return faults

    def _heat(self, hottest: int) -> int:
        return (
            (hottest >= self._config.motor_warm) << Fault.MOTOR_WARM
            | (hottest >= self._config.motor_hot) << Fault.MOTOR_HOT
            | (hottest >= self._config.motor_overheated) << Fault.MOTOR_OVERHEATED
        )

    def _torque(self, state: RobotState) -> int:
        self._tau[...] = state.tau
        strained: bool = self._worst_load(self._waited) > SUSTAINED_TORQUE**2
        return strained << Fault.TORQUE_SUSTAINED

    def _links(self, lost: tuple[int, ...]) -> int:
        before, self._lost = self._lost or lost, lost
        if lost == before and not any(self._recently_lost):
            return 0
        kept = math.exp(-self._waited / LOSS_WINDOW)
        # A wrap counts, and a counter that was reset does not.
        self._recently_lost = [
            kept * count + max(ticks_between(before[motor], lost[motor]), 0)
            for motor, count in enumerate(self._recently_lost)
        ]
        return (max(self._recently_lost) > MAX_LOST) << Fault.PACKETS_LOST

    def _battery(self, charge: int, status: int) -> int:
        if charge == 0 and status == 0:  # as from a simulator with no battery model
            return self._hardware << Fault.BATTERY_UNKNOWN
        empty = charge <= self._config.battery_empty or status == BATTERY_ALARM
        return (
            empty << Fault.BATTERY_EMPTY | (charge <= self._config.battery_low) << Fault.BATTERY_LOW
        )


def worst_load(tau: Array, load: Array, dt: float) -> float:
    """The largest `load`: each joint's running mean square torque, as a share of its limit."""
    for joint in range(12):
        load[joint] += ((tau[joint] / MAX_TORQUE[joint]) ** 2 - load[joint]) * dt / TORQUE_WINDOW
    return float(max(load))
