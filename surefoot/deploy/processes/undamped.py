"""The record of robots that may still hold a command of ours.

A Go2 may go on obeying its last command. So a run notes its robot before the first, and the note
stays until somebody has seen that robot damped. It outlives the run, a logout and a power cut.
"""

import socket
from pathlib import Path

import platformdirs

from surefoot.deploy.link.network import Network
from surefoot.errors import InputError


def note_of(network: Network) -> Path:
    return _folder() / network.key


def note(network: Network) -> None:
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        note_of(network).touch()
    except OSError as error:
        raise InputError(
            f"cannot write in {_folder()} ({error.strerror}), where `surefoot stop` looks for the "
            "robots of dead runs. Make it writable, or set XDG_STATE_HOME for both commands."
        ) from None


def forget(network: Network) -> None:
    if note_of(network).exists():  # unlinking nothing fails too, on a read-only disk
        note_of(network).unlink(missing_ok=True)


def noted() -> set[Network]:
    names = (path.name for path in _folder().glob("*@*"))
    return {Network.of_key(name) for name in names if name.partition("@")[0].isdecimal()}


def _folder() -> Path:
    # A domain or an interface name means something only within one network namespace, and
    # computers may share a home.
    place = f"{socket.gethostname()}-{Path('/proc/self/ns/net').stat().st_ino}"
    return platformdirs.user_state_path("surefoot") / "undamped" / place
