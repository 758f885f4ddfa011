"""Decoders run in confined worker processes, so that a crash, a hang or an exploit costs one block.

    pool      gives jobs to workers, and retires idle ones
    scheduler whose job runs next
    key       whether two jobs are equal
    sharing   one run for equal jobs
    cache     the answers and failures of recent jobs
    watchdog  when a job has had its time
    process   one worker, as the gateway sees it
    worker    the program that each one runs
    readable  what that program may read
    bytecode  compiling the decoders, since a confined worker cannot save bytecode
    answers   how an outcome comes back

Knows nothing of messages. Only `worker` and `bytecode` load the converting half of `gateway_codecs`.
"""

import struct
from typing import NamedTuple

from gateway_codecs import CodecError

# A job is these two lengths, a pickle, then base64.
JOB_HEADER = struct.Struct("<QQ")
# A reply is its length, the processor time that the worker has used, then that many bytes.
# A worker's first reply says why it is not confined, or is empty.
REPLY_HEADER = struct.Struct("<Qd")
# A starved job may take this many times its limit on the clock.
MAX_STRETCH = 5


class NotReady(CodecError):
    """The job found no free worker, or too little of the processor. It has not failed."""


class Setup(NamedTuple):
    """The settings that a worker is started with."""

    max_bytes: int
    is_confined: bool
    private: tuple[str, ...]
    """Paths that it must not read, even if they lie among those that it needs."""
    models: tuple[str, ...] = ()
    """Further folders that it may read."""
    modules: tuple[str, ...] = ()
    """Modules to import before the first job."""
