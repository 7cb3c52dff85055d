"""Where a client finds a run: a Unix socket that only one user can use."""

import os
import socket
import struct

VARIABLE = "SUREFOOT_SOCKET"
PROTOCOL = 2  # rises when a client and a run would misunderstand each other


def socket_path() -> str:
    return os.environ.get(VARIABLE) or f"/dev/shm/surefoot-{os.getuid()}.sock"


def peer_is_this_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _pid, uid, _gid = struct.unpack("iII", credentials)
    return bool(uid == os.geteuid())
