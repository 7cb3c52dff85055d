"""The robot's modes, and what an operator may ask for. Logs store these numbers."""

from enum import IntEnum


class Mode(IntEnum):
    IDLE = 0  # lying, motors not driven
    STANDING_UP = 1
    STANDING = 2
    WALKING = 3
    LYING_DOWN = 4
    DAMPED = 5  # stopped, until re-armed
    BALANCING = 6  # standing under the policy at zero command, where a fixed pose would tip

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


# For code that runs at every tick: in Python 3.11 `Mode.IDLE` costs as much as three calls.
IDLE, STANDING_UP, STANDING, WALKING, LYING_DOWN, DAMPED, BALANCING = Mode

DOWN = frozenset({IDLE, DAMPED})
POLICY_DRIVES = frozenset({WALKING, BALANCING})
ON_ITS_FEET = POLICY_DRIVES | {STANDING}


class Request(IntEnum):
    NONE = 0
    STAND = 1
    WALK = 2
    LIE_DOWN = 3
    REARM = 4
    QUIT = 5  # lie down and end the run
    NEXT_POLICY = 6  # these two are the pilot's, and change no mode
    PREVIOUS_POLICY = 7


class Refusal(IntEnum):
    """Why the last request was not followed."""

    NONE = 0
    ESTOP_UNPROVEN = 1
    NOT_UPRIGHT = 2
    NOT_CENTRED = 3
    STOP_LATCHED = 4
    CAUSE_REMAINS = 5
    NOT_STANDING = 6
    STILL_MOVING = 7

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Refusal.NONE: "nothing was refused",
    Refusal.ESTOP_UNPROVEN: "the e-stop is not proven. Press L2+B once",
    Refusal.NOT_UPRIGHT: "the trunk leans too far to start from. Set the robot on leveller ground",
    Refusal.NOT_CENTRED: "a stick or key is asking for motion. Let go of it",
    Refusal.STOP_LATCHED: "a stop is latched. Re-arm with L2+Select",
    Refusal.CAUSE_REMAINS: "a fault that would stop a walk is still present",
    Refusal.NOT_STANDING: "the robot is not standing. Stand it with L2+A",
    Refusal.STILL_MOVING: "the last move is not finished. Wait, and ask again",
}
