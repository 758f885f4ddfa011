"""Starting programs apart from the user's own settings, weighing them, and ending them."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent
MB = 1_000_000
PATH = f"{os.environ['PATH']}:/usr/sbin"

_START_SECONDS = 30


@contextmanager
def running(
    argv: Sequence[str], home: Path, log: Path, env: Mapping[str, str] = {}
) -> Iterator[subprocess.Popen[bytes]]:
    env = {**_environment(home), **env}
    with (
        log.open("ab") as errors,
        subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, cwd=ROOT, env=env, bufsize=0
        ) as process,
    ):
        try:
            yield process
        finally:
            for member in family(process.pid) if process.poll() is None else []:
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def time_command(argv: Sequence[str], home: Path, timeout: float) -> float:
    began = time.perf_counter()
    subprocess.run(argv, cwd=home, env=_environment(home), capture_output=True, check=True, timeout=timeout)
    return time.perf_counter() - began


def _environment(home: Path) -> dict[str, str]:
    return {"PATH": PATH, "HOME": str(home), "LANG": "C.UTF-8"}


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def server_command(module: str, results: Path, tools: str) -> list[str]:
    return [sys.executable, "-S", "-m", module, str(results), tools]


def is_server(process: psutil.Process) -> bool:
    return process.cmdline()[1:3] == ["-S", "-m"]


def peak_megabytes(pid: int) -> float:
    """The most resident memory that this process alone has had."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status))) * 1024 / MB


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def await_listening(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.002)
    raise ConnectionError("did not start")
