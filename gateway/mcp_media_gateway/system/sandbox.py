"""Confining a process on Linux: Landlock for what it may read, and `seccomp` for everything else."""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Iterable

from mcp_media_gateway.system import seccomp

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_READ_FILE, _READ_FOLDER = 1 << 2, 1 << 3
# Those of Landlock's first version, in Linux 5.13. The filter refuses what later versions add.
_ALL_RIGHTS = (1 << 13) - 1
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2


def confine(readable: Iterable[str]) -> str | None:
    """Let this thread, and those that it starts, do no more than compute and read below these paths.

    Returns why that cannot be done, or None once it is.
    """
    if sys.platform != "linux":
        return "only Linux can confine them"
    machine = os.uname().machine
    if machine not in seccomp.ARCHITECTURES or sys.maxsize < 1 << 32:
        return "only 64-bit x86 and Arm are supported"
    try:
        _restrict_files(readable)
    except OSError as error:
        return f"Landlock is not available ({error.strerror}); it needs Linux 5.13 or newer"
    try:
        _restrict_calls(seccomp.program(machine))
    except OSError as error:
        return f"seccomp is not available ({error.strerror})"
    return None


def why_unavailable() -> str | None:
    """Why a process cannot be confined here, found by confining a thread that then ends."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(confine, ()).result()


if sys.platform == "linux":

    def _restrict_files(readable: Iterable[str]) -> None:
        handled = struct.pack("Q", _ALL_RIGHTS)
        ruleset = _libc("syscall", _CREATE_RULESET, handled, len(handled), 0)
        try:
            for path in readable:
                _allow_reading(ruleset, path)
            _libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _libc("syscall", _RESTRICT_SELF, ruleset, 0)
        finally:
            os.close(ruleset)

    def _allow_reading(ruleset: int, path: str) -> None:
        try:
            fd = os.open(path, os.O_PATH)
        except OSError:  # absent, or out of this user's reach anyway
            return
        rights = _READ_FILE | _READ_FOLDER if stat.S_ISDIR(os.fstat(fd).st_mode) else _READ_FILE
        _libc("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, fd), 0)
        # A rule is tied to an inode, and /proc makes a new one for a name that nobody holds open.
        if not path.startswith("/proc/"):
            os.close(fd)

    def _restrict_calls(program: bytes) -> None:
        buffer = ctypes.create_string_buffer(program)
        header = struct.pack("HP", len(program) // seccomp.INSTRUCTION.size, ctypes.addressof(buffer))
        _libc("prctl", _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0)

    def _libc(function: str, *arguments: int | bytes) -> int:
        words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
        result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result
