"""The pool of workers, bounded in number, time and memory."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio
from anyio.abc import TaskGroup

from gateway_codecs import CodecError
from mcp_media_gateway.config.settings import Capacity
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.system.child import Child
from mcp_media_gateway.system.cpus import usable_cpus
from mcp_media_gateway.system.spawning import spawn
from mcp_media_gateway.workers import LENGTHS
from mcp_media_gateway.workers.cache import Cache
from mcp_media_gateway.workers.turns import PATIENCE_SECONDS, Kind, Turn, Turns

_IDLE_SECONDS = 60
_SPARE_IDLE_SECONDS = 5
_MOST_BY_DEFAULT = 4
_PICTURES = "gateway_codecs.images"
# Workers open untrusted bytes, so they inherit only what Python and the decoders need.
_INHERITED = (
    *("PATH", "HOME", "SYSTEMROOT", "TEMP", "TMP", "LANG", "LC_", "PYTHON", "LD_", "DYLD_"),
    *("VIPS_", "FONTCONFIG_", "XDG_", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "WINDIR"),
)


@dataclass(eq=False)
class _Worker:
    child: Child
    modules: set[str]
    """What it has loaded, which for speech includes a model."""
    idle_since: float


class Workers:
    def __init__(self, capacity: Capacity, tasks: TaskGroup) -> None:
        self.alive = self.jobs = self.losses = 0
        self._capacity = capacity
        self._tasks = tasks
        self._cpus = usable_cpus()
        self._count = capacity.workers or min(self._cpus, _MOST_BY_DEFAULT)
        self._turns = Turns(self._count)
        self._is_keeping_time = False
        self._idle: list[_Worker] = []
        self._cache = Cache(capacity.cache_bytes)
        tasks.start_soon(self._retire_idle)

    async def run(
        self,
        function: str,
        data: Payload,
        seconds: float,
        /,
        *,
        caller: str | None = None,
        **arguments: object,
    ) -> Any:
        """Call `function(data, **arguments)`, whose dotted name is within `gateway_codecs` unless it starts
        with `mcp_media_gateway`. It may wait for `seconds`, and then run as long. Failures are CodecErrors.
        """
        if not function.startswith("mcp_media_gateway."):
            function = f"gateway_codecs.{function}"
        key = await self._cache.key((caller, function, arguments), data.text)
        if (answer := self._cache.get(key)) is None:
            job = pickle.dumps((function, arguments, seconds))
            answer = await self._in_turn(Kind.of(caller, function, len(data)), job, data, seconds)
        result = pickle.loads(answer)
        if isinstance(result, CodecError):
            raise type(result)(*result.args)  # raising `result` would tie it, and the data, into a cycle
        self._cache.remember(key, answer)
        return result

    def warm(self) -> None:
        """Unless there is a worker, start one that loads the picture decoder ahead of need."""
        if not self.alive:
            with suppress(CodecError):  # the first job will say so
                self._idle.append(self._start(_PICTURES))

    async def _in_turn(self, kind: Kind, job: bytes, data: Payload, seconds: float) -> bytes:
        if 0 < self._capacity.queue <= self._turns.waiting(kind.caller):
            raise CodecError("too many conversions are waiting (capacity.queue)")
        is_long = False
        while True:  # a second time if it loses the spare place
            self.jobs += 1
            self._turns.join(turn := Turn(kind, anyio.current_time(), is_long))
            try:
                if not turn.granted.is_set():
                    await self._wait(turn, seconds)
                with turn.scope:
                    return await self._work(kind.function.rpartition(".")[0], job, data, seconds)
            finally:
                self.jobs -= 1
                self._turns.leave(turn, anyio.current_time())
            is_long = True

    async def _wait(self, turn: Turn, seconds: float) -> None:
        if not self._is_keeping_time:
            self._is_keeping_time = True
            self._tasks.start_soon(self._keep_time)
        with anyio.move_on_after(seconds or None):
            await turn.granted.wait()
        if not turn.granted.is_set():
            raise CodecError(f"no worker was free within limits.transcode_seconds ({seconds:g})")

    async def _keep_time(self) -> None:
        while self._turns.is_anyone_waiting:
            await anyio.sleep(PATIENCE_SECONDS / 2)
            self._turns.advance(anyio.current_time())
        self._is_keeping_time = False

    async def _work(self, module: str, job: bytes, data: Payload, seconds: float) -> bytes:
        worker = await self._take(module)
        try:
            with anyio.fail_after(seconds or None):
                await worker.child.stdin.write((LENGTHS.pack(len(job), len(data.text)), job, data.text))
                answer = await _read_answer(worker.child)
        except BaseException as error:  # also a cancellation, which so stops the work
            await self._kill(worker)
            if not isinstance(error, OSError):
                raise
            self.losses += 1
            timed_out = isinstance(error, TimeoutError)
            raise CodecError(
                f"it took longer than limits.transcode_seconds ({seconds:g})"
                if timed_out
                else "the decoder crashed"
            ) from None
        worker.modules.add(module)
        worker.idle_since = anyio.current_time()
        self._idle.append(worker)
        return answer

    async def _take(self, module: str) -> _Worker:
        while self._idle:
            worker = max(self._idle, key=lambda each: (module in each.modules, each.idle_since))
            self._idle.remove(worker)
            if worker.child.status is None:
                return worker
            await self._kill(worker)
        return self._start()

    def _start(self, *modules: str) -> _Worker:
        program = "mcp_media_gateway.workers.worker"
        argv = (sys.executable, "-P", "-m", program, str(self._capacity.worker_bytes), *modules)
        # Left alone, each library starts a thread, with its buffers, for every CPU of the machine.
        env = {"VIPS_CONCURRENCY": str(self._cpus), "OPENBLAS_NUM_THREADS": "1"}
        env |= {name: text for name, text in os.environ.items() if name.upper().startswith(_INHERITED)}
        if "PYTHONPATH" in env:
            env["PYTHONPATH"] = os.pathsep.join(sys.path)  # in the order that we search it
        try:
            # A decoder's complaints may quote its input.
            child = Child(spawn(argv, env, None, subprocess.DEVNULL, in_our_session=True))
        except OSError as error:
            raise CodecError(f"no worker could be started ({error.strerror})") from None
        self.alive += 1
        return _Worker(child, set(modules), anyio.current_time())

    async def _kill(self, worker: _Worker) -> None:
        self.alive -= 1
        await worker.child.kill()

    async def _retire_idle(self) -> None:
        try:
            while True:
                await anyio.sleep(_SPARE_IDLE_SECONDS)
                while self._idle and self._is_surplus(self._idle[0]):
                    await self._kill(self._idle.pop(0))
        finally:
            while self._idle:
                await self._kill(self._idle.pop())

    def _is_surplus(self, worker: _Worker) -> bool:
        allowed = _SPARE_IDLE_SECONDS if self.alive > self._count else _IDLE_SECONDS
        return anyio.current_time() - worker.idle_since > allowed


async def _read_answer(worker: Child) -> bytes:
    received = bytearray()
    while len(received) < LENGTHS.size or len(received) < LENGTHS.size + LENGTHS.unpack_from(received)[0]:
        if not (chunk := await worker.stdout.read()):
            raise BrokenPipeError
        received += chunk
    return bytes(memoryview(received)[LENGTHS.size :])
