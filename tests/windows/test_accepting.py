"""Windows reports a connection that was reset in the queue as a failure of the listening socket."""

import socket
import struct
import sys
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.harness import PATIENCE, Serve

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows; see `make test-windows`")


def test_clients_that_reset_at_once_do_not_stop_the_listening(tmp_path):
    with Serve(tmp_path) as gateway:
        for _ in range(200):
            with socket.create_connection(("127.0.0.1", urlsplit(gateway.origin).port)) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("HH", 1, 0))
        assert httpx2.get(f"{gateway.origin}/healthz", timeout=PATIENCE).status_code == 200
        assert "Traceback" not in gateway.log
