"""Checks, faults, the mode machine and limits. Pure logic with no I/O."""
