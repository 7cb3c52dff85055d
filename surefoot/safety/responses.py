"""The one table of what the guard does about each fault in each mode."""

import math
from typing import NamedTuple

from surefoot.safety.faults import Fault, Response
from surefoot.safety.modes import Mode

WARN, BYPASS, STAND = Response.WARN, Response.BYPASS, Response.STAND
LIE, DAMP = Response.LIE_DOWN, Response.DAMP


class Rule(NamedTuple):
    """The responses to one fault, by mode."""

    idle: Response
    standing_up: Response
    standing: Response
    walking: Response
    lying_down: Response
    escalate_after: float = math.inf  # s that a stop's fault may last before the next response

    def in_mode(self, mode: Mode) -> Response:
        if mode == Mode.DAMPED:  # nothing more can be done
            return WARN
        # A mode with no column of its own is taken for the most dangerous one.
        response: Response = getattr(self, mode.name.lower(), self.walking)
        return response


# Damping needs no sensor and no controller. Lying down lands more softly and tips the robot
# less often, so it is used wherever both can still be trusted and there is time.
# An idle robot is already safe: there a fault only bars standing up.
RULES = {
    Fault.REMOTE_ESTOP: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.OPERATOR_STOP: Rule(DAMP, DAMP, DAMP, DAMP, DAMP),
    Fault.GUARD_LOST: Rule(DAMP, DAMP, DAMP, DAMP, DAMP),
    Fault.SOFTWARE_ERROR: Rule(DAMP, DAMP, DAMP, DAMP, DAMP),
    Fault.INVALID_STATE: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.TILT: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.STATE_STALE: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.TICK_BACKWARD: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.CONTROLLER_LOST: Rule(WARN, LIE, LIE, DAMP, LIE),
    Fault.INVALID_TARGET: Rule(WARN, WARN, WARN, DAMP, WARN),
    Fault.TARGET_STALE: Rule(WARN, WARN, WARN, DAMP, WARN),
    Fault.SECOND_WRITER: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.JOINT_POSITION: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.JOINT_SPEED: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.MOTOR_ERROR: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.MOTOR_OVERHEATED: Rule(WARN, LIE, LIE, LIE, LIE, escalate_after=3.0),
    Fault.BATTERY_EMPTY: Rule(WARN, LIE, LIE, LIE, LIE),
    Fault.TORQUE_SUSTAINED: Rule(WARN, LIE, LIE, LIE, LIE, escalate_after=3.0),
    Fault.PACKETS_LOST: Rule(WARN, LIE, LIE, LIE, LIE),
    Fault.HANG_UP: Rule(LIE, LIE, LIE, LIE, LIE),
    Fault.REMOTE_LOST: Rule(WARN, STAND, STAND, STAND, WARN, escalate_after=5.0),
    Fault.POLICY_WILD: Rule(WARN, WARN, WARN, STAND, WARN),
    Fault.MOTOR_HOT: Rule(WARN, STAND, STAND, STAND, WARN, escalate_after=5.0),
    Fault.ESTIMATE_MISSING: Rule(WARN, WARN, WARN, STAND, WARN, escalate_after=3.0),
    Fault.OUTSIDE_STALE: Rule(WARN, WARN, WARN, STAND, WARN, escalate_after=3.0),
    Fault.SCAN_MISMATCH: Rule(WARN, WARN, WARN, STAND, WARN, escalate_after=3.0),
    Fault.SOLVER_FAILED: Rule(WARN, WARN, WARN, BYPASS, WARN),
    Fault.SUPERVISOR_LATE: Rule(WARN, WARN, WARN, BYPASS, WARN),
    Fault.ESTIMATOR_UNHEALTHY: Rule(WARN, WARN, WARN, BYPASS, WARN),
    Fault.MOTOR_WARM: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.BATTERY_LOW: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.LOG_FAILING: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.IMU_FROZEN: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.IMU_INCONSISTENT: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.JOINT_FROZEN: Rule(WARN, DAMP, DAMP, DAMP, DAMP),
    Fault.COLLAPSED: Rule(WARN, WARN, DAMP, DAMP, WARN),
    Fault.LIFTED: Rule(WARN, WARN, WARN, DAMP, WARN),
    Fault.TARGET_OSCILLATING: Rule(WARN, WARN, WARN, DAMP, WARN),
    Fault.TIPPING: Rule(WARN, DAMP, WARN, WARN, WARN),
    Fault.BOARD_ERROR: Rule(WARN, LIE, LIE, LIE, LIE),
    Fault.BATTERY_UNKNOWN: Rule(WARN, LIE, LIE, LIE, LIE),
    Fault.INVALID_COMMAND: Rule(WARN, WARN, WARN, STAND, WARN),
    Fault.PROGRAM_INVALID: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.PROGRAM_FLOOD: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.DRIVER_LOST: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.ROUTE_BLOCKED: Rule(WARN, WARN, WARN, STAND, WARN),
    Fault.CAUGHT: Rule(WARN, WARN, WARN, WARN, WARN),
    Fault.POLICY_FAILED: Rule(WARN, WARN, WARN, STAND, WARN),
    Fault.REPEATED_CATCHES: Rule(WARN, WARN, WARN, STAND, WARN),
}


def response_to(fault: Fault, mode: Mode, lasted: float = 0.0) -> Response:
    """The response to a fault that has been active for `lasted` seconds."""
    rule = RULES[fault]
    response = rule.in_mode(mode)
    if response >= STAND and lasted > rule.escalate_after:
        return Response(response + 1)
    return response
