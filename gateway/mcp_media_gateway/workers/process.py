"""One worker, as the gateway sees it."""

import json
import os
import subprocess
import sys

import anyio

from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.system.child import Child
from mcp_media_gateway.system.spawning import spawn
from mcp_media_gateway.workers import JOB_HEADER, REPLY_HEADER, Setup
from mcp_media_gateway.workers.answers import Malformed
from mcp_media_gateway.workers.watchdog import Watchdog

# Workers open untrusted bytes, so they inherit only what Python and the decoders need.
_INHERITED = (
    *("PATH", "HOME", "SYSTEMROOT", "TEMP", "TMP", "LANG", "LC_", "PYTHON", "LD_", "DYLD_"),
    *("VIPS_", "FONTCONFIG_", "XDG_", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "WINDIR"),
)


class Worker:
    def __init__(self, setup: Setup, cpus: int) -> None:
        """Raises OSError."""
        self.setup = setup
        self.modules = set(setup.modules)
        """What it has loaded, which for speech includes a model."""
        self.idle_since = anyio.current_time()
        self.why_unconfined: str | None = None
        """Why it is not confined, or empty if it is. Known after its first job."""
        self._received = bytearray()
        self._cpu_seconds = 0.0
        argv = (sys.executable, "-P", "-m", "mcp_media_gateway.workers.worker", json.dumps(setup))
        # A decoder's complaints may quote its input.
        spawned = spawn(argv, _environment(cpus), None, subprocess.DEVNULL, in_our_session=True)
        self.child, self._pid = Child(spawned), spawned.process.pid

    async def ask(self, job: bytes, data: Payload, seconds: float) -> bytes:
        """Run a job. Raises a CodecError if it runs out of time, OSError if the worker ends, or Malformed."""
        with Watchdog(self._pid, self._cpu_seconds, seconds).watching():
            await self.child.stdin.write((JOB_HEADER.pack(len(job), len(data.text)), job, data.text))
            if self.why_unconfined is None:
                self.why_unconfined = (await self._reply()).decode(errors="replace")
            answer = await self._reply()
        if self._received:  # it would be taken for the answer to the next job
            raise Malformed
        return answer

    async def _reply(self) -> bytes:
        size, self._cpu_seconds = REPLY_HEADER.unpack(await self._read(REPLY_HEADER.size))
        if 0 < self.setup.max_bytes < size:
            raise Malformed
        return await self._read(size)

    async def _read(self, size: int) -> bytes:
        while len(self._received) < size:
            if not (chunk := await self.child.stdout.read()):
                raise BrokenPipeError
            self._received += chunk
        received, self._received = self._received, self._received[size:]
        return bytes(memoryview(received)[:size])


def _environment(cpus: int) -> dict[str, str]:
    # Left alone, each library starts a thread, with its buffers, for every CPU of the machine.
    env = {"VIPS_CONCURRENCY": str(cpus), "OPENBLAS_NUM_THREADS": "1"}
    env |= {name: text for name, text in os.environ.items() if name.upper().startswith(_INHERITED)}
    if "PYTHONPATH" in env:
        env["PYTHONPATH"] = os.pathsep.join(sys.path)  # in the order that we search it
    return env
