"""TCP keep-alive, which tells a silent peer from a lost one, and keeps a NAT from dropping the connection."""

import socket
import sys
from contextlib import suppress

# The system's own wait is two hours. Load balancers forget an idle connection after a few minutes.
_TCP_OPTIONS = {
    "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE": 30,
    "TCP_KEEPINTVL": 10,
    "TCP_KEEPCNT": 6,
}


def keep_alive(connection: socket.socket) -> None:
    # A closed connection is its reader's to report, and Python has no names for these on an old Windows.
    with suppress(OSError, AttributeError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_OPTIONS.items():
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
