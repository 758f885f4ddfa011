"""What tests have a real worker do."""

import ctypes
import io
import json
import os
import pickle
import socket
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gateway_codecs import Document, Locked
from mcp_media_gateway.workers import answers


def _limit(pid):
    import resource

    resource.prlimit(pid, resource.RLIMIT_CORE, resource.getrlimit(resource.RLIMIT_CORE))


def _send(family, kind, address):
    with socket.socket(family, kind) as peer:
        peer.connect(address)
        peer.send(b"x")


_DEEDS = {
    "read": lambda path: Path(path).read_bytes(),
    "list": os.listdir,
    "create": lambda path: Path(path).touch(),
    "write": lambda path: os.close(os.open(path, os.O_WRONLY)),
    "truncate": lambda path: os.close(os.open(path, os.O_RDONLY | os.O_TRUNC)),
    "chmod": lambda path: os.chmod(path, 0o600),
    "touch": os.utime,
    "remove": os.remove,
    "tcp": lambda port: _send(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", port)),
    "udp": lambda port: _send(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", port)),
    "unix": lambda path: _send(socket.AF_UNIX, socket.SOCK_STREAM, path),
    "signal": lambda pid: os.kill(pid, 0),
    "limit": _limit,
    "start": lambda _: subprocess.run([sys.executable, "-c", ""], check=True),
    "import": __import__,
}


def attempt(data, model=None):
    """Which of these deeds succeed, in a new thread."""

    def succeeds(deed):
        try:
            _DEEDS[deed[0]](deed[1])
        except (OSError, ImportError):
            return False
        return True

    with ThreadPoolExecutor(1) as thread:
        return list(thread.map(succeeds, json.loads(data)))


def listing(data):
    return Document((f"succeeded: {json.dumps(attempt(zipfile.ZipFile(io.BytesIO(data)).read('deeds')))}",))


def in_memory(data):
    import sqlite3

    os.write(
        file := ctypes.CDLL(None).memfd_create(b"input", 0), data
    )  # conda's Python has no os.memfd_create
    text = Path(f"/proc/self/fd/{file}").read_text()
    return sqlite3.connect(":memory:").execute("select upper(?)", [text]).fetchone()[0]


def echo(_, value):
    return value


def pickled(_, path):
    """Answers with a pickle that makes a folder when it is loaded."""

    class Folder:
        def __reduce__(self):
            return os.mkdir, (path,)

    answers.encode = lambda _: pickle.dumps(Folder())


def stamp(data, seconds=0.0, end="answer"):
    """Takes that much of the processor, and ends in a way that differs at each run."""
    until = time.process_time() + seconds
    while time.process_time() < until:
        pass
    if end == "crash":
        os._exit(1)
    if end == "error":
        raise Locked(os.urandom(8).hex())
    return os.urandom(8).hex()


def trickle(_, seconds):
    """Gets a tenth of the processor for so long, as beside a busy process."""
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        stamp(b"", 0.005)
        time.sleep(0.045)
    return "done"
