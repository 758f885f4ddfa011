"""A child process whose descendants are ended with it."""

import asyncio
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio

from mcp_media_gateway.system.pipes import open_reader, open_writer
from mcp_media_gateway.system.spawning import Spawned

if TYPE_CHECKING:
    import psutil

# Together under the two seconds that the SDK clients allow before they escalate.
_SECONDS_AFTER_EOF = 1.0
_SECONDS_AFTER_TERM = 0.7


class Child:
    def __init__(self, spawned: Spawned) -> None:
        self._process, self._mark, self._kill_job = spawned.process, spawned.mark, spawned.kill_job
        self.stdin = open_writer(spawned.stdin)
        self.stdout = open_reader(spawned.stdout)
        self._exited = anyio.Event()
        threading.Thread(target=self._reap, args=(asyncio.get_running_loop(),), daemon=True).start()

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._exited.set)

    @property
    def status(self) -> int | None:
        return self._process.returncode

    async def wait(self) -> None:
        await self._exited.wait()
        self.stdout.expect_end()

    async def stop(self) -> None:
        """Close its input, then ask it to end, then kill what is left of its tree."""
        from mcp_media_gateway.system import descendants

        with anyio.CancelScope(shield=True):
            pid = self._process.pid if self.status is None else None
            # Listed first: a descendant without the mark is untraceable once orphaned.
            tree = [] if self._kill_job else await descendants.tree_of(pid, self._mark)
            self.stdin.close()
            with anyio.move_on_after(_SECONDS_AFTER_EOF):
                await self._exited.wait()
            self._signal(tree, kill=False)
            with anyio.move_on_after(_SECONDS_AFTER_TERM):
                while any(map(descendants.is_alive, tree)):
                    await anyio.sleep(0.02)
            self._signal(tree, kill=True)
        await self.kill()

    async def kill(self) -> None:
        with anyio.CancelScope(shield=True):
            with suppress(ProcessLookupError):
                (self._kill_job or self._process.kill)()
            self.stdin.close()
            self.stdout.close()
            await self._exited.wait()

    def _signal(self, tree: "list[psutil.Process]", *, kill: bool) -> None:
        from mcp_media_gateway.system import descendants

        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL if kill else signal.SIGTERM)
        for process in tree:
            with suppress(*descendants.FAILURES):
                process.kill() if kill else process.terminate()
