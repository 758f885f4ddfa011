"""The pool of workers, bounded in number, time and memory."""

import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import anyio
from anyio.abc import TaskGroup

from gateway_codecs import CodecError
from mcp_media_gateway.config.settings import Capacity
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.system.cpus import usable_cpus
from mcp_media_gateway.telemetry.logs import log
from mcp_media_gateway.telemetry.timing import timed
from mcp_media_gateway.workers import NotReady, Setup, answers
from mcp_media_gateway.workers.cache import Cache
from mcp_media_gateway.workers.key import JobKey
from mcp_media_gateway.workers.process import Worker
from mcp_media_gateway.workers.scheduler import SPARE_WAIT_SECONDS, JobKind, Scheduler, Turn
from mcp_media_gateway.workers.sharing import SharedRuns

_IDLE_SECONDS = 60
_SPARE_IDLE_SECONDS = 5
_MAX_BY_DEFAULT = 4
_IMAGE_MODULE = "gateway_codecs.images"
_STATUS_AFTER_SIGKILL = -9


class _Killed(CodecError):
    """The worker was killed by an operator or for lack of memory, so the job may succeed next time."""


class _Job(NamedTuple):
    function: str
    answer_type: object
    arguments: dict[str, object]
    data: Payload
    seconds: float
    caller: str | None

    @property
    def module(self) -> str:
        return self.function.rpartition(".")[0]

    @property
    def model(self) -> str | None:
        return str(folder) if (folder := self.arguments.get("model")) else None


class Workers:
    def __init__(
        self, capacity: Capacity, tasks: TaskGroup, *, private: Sequence[str] = (), is_confined: bool = True
    ) -> None:
        """`private` paths stay closed to a confined worker even if they lie amid code, fonts or a model."""
        self.alive = self.jobs = self.losses = 0
        self._capacity = capacity
        self._tasks = tasks
        self._cpus = usable_cpus()
        self._count = capacity.workers or min(self._cpus, _MAX_BY_DEFAULT)
        self._scheduler = Scheduler(self._count)
        self._is_advancing = False
        self._idle: list[Worker] = []
        self._setup = Setup(capacity.worker_bytes, is_confined, tuple(private))
        self._has_logged_unconfined = False
        self._cache = Cache(capacity.cache_bytes)
        self._shared = SharedRuns(tasks)
        tasks.start_soon(self._retire_idle)

    async def run(
        self,
        function: str,
        answer_type: object,
        data: Payload,
        seconds: float,
        /,
        *,
        caller: str | None = None,
        **arguments: object,
    ) -> Any:
        """Call `function(data, **arguments)`, and decode what it returns as `answer_type`.

        An argument named `model` is a folder that the worker may read. The job may wait for `seconds`, and
        then use as much processor time. Failures are CodecErrors, and those that the job itself caused are
        remembered. One caller's equal jobs share a run, and with it the value that is returned.
        """
        key = await self._cache.key((caller, function, arguments, seconds), data.text)
        if (answer := self._cache.answer(key)) is not None:
            return answers.decode(answer, answer_type)
        job = _Job(function, answer_type, arguments, data, seconds, caller)
        outcome = await self._cache.failure(key) or await self._shared.outcome(
            key, lambda: self._run_and_remember(key, job)
        )
        if isinstance(outcome, CodecError):
            raise _copy(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def warm(self) -> None:
        """Unless there is a worker, start one that loads the picture decoder ahead of need."""
        if not self.alive:
            with suppress(CodecError):  # the first job will say so
                self._idle.append(self._start(_IMAGE_MODULE))

    async def _run_and_remember(self, key: JobKey, job: _Job) -> object:
        try:
            answer, outcome = await self._run_in_turn(job)
        except CodecError as error:
            answer, outcome = b"", _copy(error)
        if not isinstance(outcome, CodecError):
            self._cache.remember_answer(key, answer)
        elif not isinstance(outcome, NotReady | _Killed):
            await self._cache.remember_failure(key, outcome)
        return outcome

    async def _run_in_turn(self, job: _Job) -> tuple[bytes, object]:
        kind = JobKind.of(job.caller, job.function, len(job.data))
        if 0 < self._capacity.queue <= self._scheduler.waiting(kind.caller):
            raise NotReady("too many conversions are waiting (capacity.queue)")
        is_long = False
        while True:  # a second time if it loses the spare place
            self.jobs += 1
            self._scheduler.join(turn := Turn(kind, anyio.current_time(), is_long))
            try:
                if not turn.granted.is_set():
                    await self._wait(turn, job.seconds)
                with turn.scope:
                    return await self._work(job)
            finally:
                self.jobs -= 1
                self._scheduler.leave(turn, anyio.current_time())
            is_long = True

    @timed("queue")
    async def _wait(self, turn: Turn, seconds: float) -> None:
        if not self._is_advancing:
            self._is_advancing = True
            self._tasks.start_soon(self._advance_while_waiting)
        with anyio.move_on_after(seconds or None):
            await turn.granted.wait()
        if not turn.granted.is_set():
            raise NotReady(f"no worker was free within limits.transcode_seconds ({seconds:g})")

    async def _advance_while_waiting(self) -> None:
        while self._scheduler.is_anyone_waiting:
            await anyio.sleep(SPARE_WAIT_SECONDS / 2)
            self._scheduler.advance(anyio.current_time())
        self._is_advancing = False

    @timed("converting")
    async def _work(self, job: _Job) -> tuple[bytes, object]:
        """Run the job in a worker. Return its answer both encoded and decoded."""
        request = pickle.dumps((job.function, job.arguments, job.seconds))
        worker = await self._take(job)
        try:
            answer = await worker.ask(request, job.data, job.seconds)
            outcome = answers.decode(answer, job.answer_type)
        except BaseException as error:  # also a cancellation: killing the worker stops the work
            await self._kill(worker)
            if isinstance(error, Exception):
                self.losses += 1
            if isinstance(error, OSError):
                kind = _Killed if worker.child.status == _STATUS_AFTER_SIGKILL else CodecError
                raise kind("the decoder crashed") from None
            if isinstance(error, answers.Malformed):
                raise CodecError("the decoder's answer is malformed") from None
            raise
        if worker.why_unconfined and not self._has_logged_unconfined:
            self._has_logged_unconfined = True
            is_unexpected = self._setup.is_confined and sys.platform == "linux"
            log(
                "warning" if is_unexpected else "info",
                "workers are not confined",
                cause=worker.why_unconfined,
            )
        worker.modules.add(job.module)
        worker.idle_since = anyio.current_time()
        self._idle.append(worker)
        return answer, outcome

    async def _take(self, job: _Job) -> Worker:
        """Take an idle worker or start one.

        A model's first use needs a new one, as rights cannot be added.
        """
        if job.model and job.model not in self._setup.models:
            self._setup = self._setup._replace(models=(*self._setup.models, job.model))
        while suitable := [each for each in self._idle if job.model in (None, *each.setup.models)]:
            worker = max(suitable, key=lambda each: (job.module in each.modules, each.idle_since))
            self._idle.remove(worker)
            if worker.child.status is None:
                return worker
            await self._kill(worker)
        if self._idle and self.alive >= self._count:
            await self._kill(self._idle.pop(0))
        return self._start()

    def _start(self, *modules: str) -> Worker:
        try:
            worker = Worker(self._setup._replace(modules=modules), self._cpus)
        except OSError as error:
            raise NotReady(f"no worker could be started ({error.strerror})") from None
        self.alive += 1
        return worker

    async def _kill(self, worker: Worker) -> None:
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

    def _is_surplus(self, worker: Worker) -> bool:
        allowed = _SPARE_IDLE_SECONDS if self.alive > self._count else _IDLE_SECONDS
        return anyio.current_time() - worker.idle_since > allowed


def _copy(error: CodecError) -> CodecError:
    """Copy an error without its traceback, which would keep the job's data in memory."""
    return type(error)(*error.args)
