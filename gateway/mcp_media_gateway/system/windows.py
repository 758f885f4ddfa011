"""What Windows does in its own way: processes in jobs, pipes and sockets. Imported only there."""

import asyncio
import ctypes
import msvcrt
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio

from mcp_media_gateway.system import batch

assert sys.platform == "win32"

import win32con  # noqa: E402
import win32job  # noqa: E402

_PIPE_LOCAL_INFORMATION, _STATE_FIELD, _CLOSING = 24, 8, 4


def start(
    argv: Sequence[str], env: Mapping[str, str], **options: Any
) -> tuple["subprocess.Popen[bytes]", Callable[[], None]]:
    """Returns the process, and what kills its job, which holds all that it starts.

    The job also ends when that is dropped, or when the gateway is killed.
    """
    command: str | Sequence[str] = argv
    if batch.is_batch_file(argv[0]):
        words, variables = batch.command_line(argv[0], Path(argv[0]).read_text("latin-1"), argv[1:])
        shell = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "cmd.exe")
        command, env = f'"{shell}" {words}', {**env, **variables}

    job = win32job.CreateJobObject(None, "")
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    # A server may still ask for a process of its own to outlive it.
    limits["BasicLimitInformation"]["LimitFlags"] = (
        win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
    )
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)

    # Suspended, so that it starts nothing outside the job. In a group of its own, it misses our Ctrl+C.
    flags = win32con.CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
    process = subprocess.Popen(command, env=env, creationflags=flags, **options)
    handle = int(process._handle)  # type: ignore[attr-defined]
    try:
        win32job.AssignProcessToJobObject(job, handle)
    except win32job.error as error:
        process.kill()
        raise ctypes.WinError(error.winerror) from None
    ctypes.windll.ntdll.NtResumeProcess(ctypes.c_void_p(handle))
    return process, lambda: win32job.TerminateJobObject(job, 1)


def has_hung_up(fd: int) -> bool:
    """Whether a pipe's writer is gone, however much is unread. Waits for any read of it that is under way."""
    status, fields = (ctypes.c_void_p * 2)(), (ctypes.c_ulong * 10)()
    pipe = ctypes.c_void_p(msvcrt.get_osfhandle(fd))
    ctypes.windll.ntdll.NtQueryInformationFile(
        pipe, status, fields, ctypes.sizeof(fields), _PIPE_LOCAL_INFORMATION
    )
    return bool(fields[_STATE_FIELD] == _CLOSING)


class Acceptor:
    """Accepts connections in place of asyncio, which closes a listener if a client resets in its queue."""

    def __init__(self, listener: socket.socket, new_protocol: Callable[[], asyncio.Protocol]) -> None:
        self._listener, self._new_protocol = listener, new_protocol
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._accept())

    async def stop(self) -> None:
        """Finish the connection in hand, and leave the others in the queue."""
        self._scope.cancel()
        await self._task

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        self._listener.setblocking(False)
        with self._scope:
            while True:
                try:
                    connection = self._listener.accept()[0]
                    with anyio.CancelScope(shield=True):
                        await loop.connect_accepted_socket(self._new_protocol, connection)
                    await anyio.lowlevel.checkpoint_if_cancelled()
                except OSError:  # the queue is empty, or this one connection has failed
                    await anyio.wait_readable(self._listener)
