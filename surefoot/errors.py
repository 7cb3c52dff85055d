"""Errors that reach the user as one message and an exit status."""

import traceback


class SurefootError(Exception):
    """A failure that the user can act on. Its text names the cause and the fix."""

    exit_status = 1


class InputError(SurefootError):
    """A file, option or value was refused before any motor moved."""

    exit_status = 2


class BusyComputerError(SurefootError):
    """This computer was too slow just now, so the same thing may work if it is tried again."""


def with_traceback(error: BaseException, culprit: str) -> SurefootError:
    """`error` in a form that can cross to another process, and be shown."""
    if isinstance(error, SurefootError):
        return error
    trace = "".join(traceback.format_exception(error))[-8000:]  # never fills a pipe
    return SurefootError(f"{culprit} failed:\n{trace}")
