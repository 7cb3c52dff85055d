"""Nameless memory that processes share by its file descriptor."""

import ctypes
import os

# conda's Pythons are built against a C library too old for `os.memfd_create`, and so lack it.
_LIBC = ctypes.CDLL(None, use_errno=True)
_MFD_CLOEXEC = 1  # from sys/mman.h


def memory_file(label: str) -> int:
    """An empty file, which vanishes with its last descriptor. /proc shows it by `label`."""
    fd: int = _LIBC.memfd_create(label.encode(), _MFD_CLOEXEC)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd
