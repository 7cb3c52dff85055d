"""What a run drives."""

from enum import Enum


class Target(Enum):
    REAL = "real"  # a Go2, on a named interface
    ATTACHED = "attached"  # a simulator that someone else started, on loopback
    SPAWNED = "spawned"  # a virtual Go2 that the run starts itself
