"""A stdio server, run as a child process."""

import anyio

from mcp_media_gateway.peers import Closed, Report
from mcp_media_gateway.protocol.framing import Intake, LineParser
from mcp_media_gateway.protocol.message import Frame, Message, Unreadable
from mcp_media_gateway.protocol.stray_output import answer_within
from mcp_media_gateway.system.child import Child
from mcp_media_gateway.system.spawning import Spawned
from mcp_media_gateway.system.tasks import Tasks

_LAST_OUTPUT_SECONDS = 0.2


class ProcessUpstream:
    def __init__(self, spawned: Spawned, intake: Intake, report: Report, tasks: Tasks) -> None:
        self._child = Child(spawned)
        self._lines = LineParser(intake)
        self._report = report
        self._stdin_closed = anyio.Event()
        self._task = tasks.start(self._run())

    async def send(self, message: Message) -> None:
        try:
            await self._child.stdin.write([*message.line(), b"\n"])
        except OSError:  # the reader reports the loss, with the exit status
            self._stdin_closed.set()

    async def _run(self) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._end_output_after_stdin_closes)
                tasks.start_soon(self._child.wait)
                await self._lines.pump(self._child.stdout, self._receive)
                with anyio.move_on_after(_LAST_OUTPUT_SECONDS):
                    await self._child.wait()
                tasks.cancel_scope.cancel()
            await self._report(Closed(_exit_cause(self._child.status)))
        finally:
            await self._child.stop()

    async def _end_output_after_stdin_closes(self) -> None:
        """Stop reading once the server has closed its input and gone quiet.

        All that it wrote is delivered first, however slow the client is.
        """
        await self._stdin_closed.wait()
        before = None
        while before is None or before != self._lines.idle_at:
            before = self._lines.idle_at
            await anyio.sleep(_LAST_OUTPUT_SECONDS)
        self._child.stdout.expect_end()

    async def _receive(self, frame: Frame) -> None:
        if isinstance(found := await Message.read(frame), Unreadable):
            found.answer_within = await answer_within(frame)
        await self._report(found)

    async def aclose(self) -> None:
        self._task.cancel()


def _exit_cause(status: int | None) -> str:
    if status is None:
        return "closed its standard input or output"
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
