"""Errors that reach the user as one message and an exit status."""


class SurefootError(Exception):
    """A failure that the user can act on. Its text names the cause and the fix."""

    exit_status = 1


class InputError(SurefootError):
    """A file, option or value was refused before any motor moved."""

    exit_status = 2
