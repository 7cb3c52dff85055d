"""The robot's modes, and what an operator may ask for. Logs store these numbers."""

from enum import IntEnum


class Mode(IntEnum):
    IDLE = 0  # lying, motors not driven
    STANDING_UP = 1
    STANDING = 2
    WALKING = 3
    LYING_DOWN = 4
    DAMPED = 5  # stopped, until re-armed


class Request(IntEnum):
    NONE = 0
    STAND = 1
    WALK = 2
    LIE_DOWN = 3
    REARM = 4
    QUIT = 5  # lie down and end the run
