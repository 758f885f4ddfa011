"""A worker: reads jobs on stdin, calls the function that each names, and writes the outcome on stdout."""

import faulthandler
import importlib
import io
import json
import os
import pickle
import sys
import time
from typing import BinaryIO

import pybase64

from gateway_codecs import CodecError, TooLarge
from mcp_media_gateway.system.memory import cap_memory, keep_freed_pages
from mcp_media_gateway.system.sandbox import confine
from mcp_media_gateway.workers import (
    JOB_HEADER,
    MAX_STRETCH,
    REPLY_HEADER,
    Setup,
    answers,
    bytecode,
    readable,
)

_NICENESS = 10
_CHUNK_BYTES = 1 << 18
_ORPHAN_GRACE_SECONDS = 5


def main() -> None:
    setup = Setup(*json.loads(sys.argv[1]))
    cap_memory(setup.max_bytes)
    keep_freed_pages()
    if sys.platform != "win32":
        os.nice(_NICENESS)  # relaying comes first
    jobs, results = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a decoder prints must not land among the results
    # Before any decoder is loaded, since a thread that has already started would stay free.
    why_unconfined = _confine(setup) if setup.is_confined else "confinement is switched off"
    _reply(results, (why_unconfined or "").encode())
    for module in setup.modules:
        importlib.import_module(module)
    while header := jobs.read(JOB_HEADER.size):
        job_size, data_size = JOB_HEADER.unpack(header)
        name, arguments, seconds = pickle.loads(jobs.read(job_size))
        data = _read_decoded(jobs, data_size)
        if seconds:  # the pool kills a hung worker, unless the gateway itself was killed
            faulthandler.dump_traceback_later(MAX_STRETCH * (seconds + _ORPHAN_GRACE_SECONDS), exit=True)
        result = _run(name, data, arguments)
        faulthandler.cancel_dump_traceback_later()
        _reply(results, result)
        del data, arguments, result  # an idle worker holds none of its last job


def _confine(setup: Setup) -> str | None:
    os.environ["VIPS_DISC_THRESHOLD"] = "1000g"  # or libvips unpacks a large picture into a temporary file
    bytecode.compile_in_background()
    readable.keep_importable(setup.private)
    return confine(readable.paths(setup.models, setup.private))


def _reply(results: BinaryIO, reply: bytes) -> None:
    results.writelines((REPLY_HEADER.pack(len(reply), time.process_time()), reply))
    results.flush()


def _read_decoded(jobs: BinaryIO, size: int) -> bytes:
    """Read and decode base64 in chunks, while the gateway is still writing the rest."""
    data = io.BytesIO()
    for start in range(0, size, _CHUNK_BYTES):
        data.write(pybase64.b64decode(jobs.read(min(_CHUNK_BYTES, size - start)), validate=True))
    return data.getvalue()


def _run(name: str, data: bytes, arguments: dict[str, object]) -> bytes:
    module, _, function = name.rpartition(".")
    try:
        return answers.encode(getattr(importlib.import_module(module), function)(data, **arguments))
    except CodecError as error:
        return answers.encode(error)
    except MemoryError:
        return answers.encode(TooLarge("it needs more memory than capacity.worker_bytes"))
    except Exception as error:
        return answers.encode(CodecError(f"the decoder failed ({type(error).__name__})"))


if __name__ == "__main__":
    main()
