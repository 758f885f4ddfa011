"""The system calls that a confined process may make, as a seccomp filter.

Landlock governs the contents of files. This list leaves out the rest: sockets, other processes, new programs,
and the names, modes and times of files. Any other call fails as if the kernel lacked it, which libraries
are written to expect.
"""

import errno
import os
import struct
from typing import NamedTuple

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
INSTRUCTION = struct.Struct("HBBI")

_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16

_CLONE_THREAD = 0x10000
_O_TRUNC = 0x200
_PR_SET_NAME, _PR_GET_NAME = 15, 16
# Duplicating, flags, locks and seals. Not F_SETOWN or F_SETLEASE, which lead to signals.
_FCNTL_COMMANDS = (0, 1, 2, 3, 4, 5, 6, 1030, 1033, 1034)
# FIONREAD, FIONBIO, FIONCLEX and FIOCLEX
_IOCTL_REQUESTS = (0x541B, 0x5421, 0x5450, 0x5451)


class _Call(NamedTuple):
    x86_64: int
    aarch64: int | None


class _Only(NamedTuple):
    """Allows a call if the masked bits of one argument have this value."""

    call: _Call
    argument: int
    value: int
    mask: int = 0xFFFFFFFF


_ALLOWED = {
    # Descriptors that it already has
    "read": _Call(0, 63),
    "write": _Call(1, 64),
    "readv": _Call(19, 65),
    "writev": _Call(20, 66),
    "pread64": _Call(17, 67),
    "pwrite64": _Call(18, 68),
    "lseek": _Call(8, 62),
    "close": _Call(3, 57),
    "dup": _Call(32, 23),
    "dup2": _Call(33, None),
    "dup3": _Call(292, 24),
    "pipe2": _Call(293, 59),
    "poll": _Call(7, None),
    "ppoll": _Call(271, 73),
    "pselect6": _Call(270, 72),
    "eventfd2": _Call(290, 19),
    "fadvise64": _Call(221, 223),
    "ftruncate": _Call(77, 46),
    "memfd_create": _Call(319, 279),
    # Finding files
    "stat": _Call(4, None),
    "lstat": _Call(6, None),
    "fstat": _Call(5, 80),
    "newfstatat": _Call(262, 79),
    "statx": _Call(332, 291),
    "statfs": _Call(137, 43),
    "fstatfs": _Call(138, 44),
    "access": _Call(21, None),
    "faccessat": _Call(269, 48),
    "faccessat2": _Call(439, 439),
    "readlink": _Call(89, None),
    "readlinkat": _Call(267, 78),
    "getdents64": _Call(217, 61),
    "getcwd": _Call(79, 17),
    # Memory
    "brk": _Call(12, 214),
    "mmap": _Call(9, 222),
    "munmap": _Call(11, 215),
    "mremap": _Call(25, 216),
    "mprotect": _Call(10, 226),
    "madvise": _Call(28, 233),
    "mbind": _Call(237, 235),
    "get_mempolicy": _Call(239, 236),
    "membarrier": _Call(324, 283),
    # Its own threads and signal handlers
    "futex": _Call(202, 98),
    "set_robust_list": _Call(273, 99),
    "rseq": _Call(334, 293),
    "arch_prctl": _Call(158, None),
    "sched_yield": _Call(24, 124),
    "rt_sigaction": _Call(13, 134),
    "rt_sigprocmask": _Call(14, 135),
    "rt_sigreturn": _Call(15, 139),
    "sigaltstack": _Call(131, 132),
    "restart_syscall": _Call(219, 128),
    "exit": _Call(60, 93),
    "exit_group": _Call(231, 94),
    # Time, and facts about itself and the machine
    "clock_gettime": _Call(228, 113),
    "clock_getres": _Call(229, 114),
    "clock_nanosleep": _Call(230, 115),
    "nanosleep": _Call(35, 101),
    "gettimeofday": _Call(96, 169),
    "times": _Call(100, 153),
    "getrusage": _Call(98, 165),
    "getrandom": _Call(318, 278),
    "getpid": _Call(39, 172),
    "getppid": _Call(110, 173),
    "gettid": _Call(186, 178),
    "getuid": _Call(102, 174),
    "geteuid": _Call(107, 175),
    "getgid": _Call(104, 176),
    "getegid": _Call(108, 177),
    "getcpu": _Call(309, 168),
    "sched_getaffinity": _Call(204, 123),
    "sched_getparam": _Call(143, 121),
    "sched_getscheduler": _Call(145, 120),
    "sched_get_priority_max": _Call(146, 125),
    "sched_get_priority_min": _Call(147, 126),
    "sysinfo": _Call(99, 179),
    "uname": _Call(63, 160),
}


def _allowed_in_part() -> dict[str, list[_Only]]:
    return {
        # Before Linux 6.2, Landlock lets a file that is opened for reading be truncated.
        "open": [_Only(_Call(2, None), 1, 0, _O_TRUNC)],
        "openat": [_Only(_Call(257, 56), 2, 0, _O_TRUNC)],
        "clone": [_Only(_Call(56, 220), 0, _CLONE_THREAD, _CLONE_THREAD)],
        "tgkill": [_Only(_Call(234, 131), 0, os.getpid())],  # how `abort` ends it
        "prlimit64": [_Only(_Call(302, 261), 0, 0)],
        "sched_setaffinity": [_Only(_Call(203, 122), 0, 0)],
        "prctl": [_Only(_Call(157, 167), 0, option) for option in (_PR_SET_NAME, _PR_GET_NAME)],
        "fcntl": [_Only(_Call(72, 25), 1, command) for command in _FCNTL_COMMANDS],
        "ioctl": [_Only(_Call(16, 29), 1, request) for request in _IOCTL_REQUESTS],
    }


def program(machine: str) -> bytes:
    """The filter for this process in classic BPF, where a jump counts the instructions that it skips."""
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_JUMP_IF_EQUAL, 1, 0, ARCHITECTURES[machine]),
        (_RETURN, 0, 0, _REFUSE),
        (_LOAD, 0, 0, _NUMBER_AT),
    ]
    for call in _ALLOWED.values():
        if (number := getattr(call, machine)) is not None:
            steps += [(_JUMP_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _ALLOW)]
    for rules in _allowed_in_part().values():
        for rule in rules:
            if (number := getattr(rule.call, machine)) is not None:
                steps += [
                    (_LOAD, 0, 0, _NUMBER_AT),
                    (_JUMP_IF_EQUAL, 0, 4, number),
                    (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * rule.argument),
                    (_AND, 0, 0, rule.mask),
                    (_JUMP_IF_EQUAL, 0, 1, rule.value),
                    (_RETURN, 0, 0, _ALLOW),
                ]
    steps.append((_RETURN, 0, 0, _REFUSE))
    return b"".join(INSTRUCTION.pack(*step) for step in steps)
