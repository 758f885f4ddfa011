"""What all conversations of one gateway process share."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from mcp_media_gateway import PROGRAM
from mcp_media_gateway.config import Config
from mcp_media_gateway.protocol.leases import Inflight
from mcp_media_gateway.system.memory import keep_freed_pages
from mcp_media_gateway.system.tasks import interrupt_threads_sooner
from mcp_media_gateway.telemetry import history

if TYPE_CHECKING:
    from mcp_media_gateway.store import Store
    from mcp_media_gateway.telemetry.metrics import Metrics
    from mcp_media_gateway.telemetry.traces import Traces
    from mcp_media_gateway.workers.pool import Workers


@dataclass
class Services:
    """The store and the workers are loaded on first need: most conversations never use them."""

    config: Config
    tasks: TaskGroup
    inflight: Inflight
    shows_paths: bool
    """Whether the client is on this machine, so that a stored file's path is of use to it."""
    failing: set[str] = field(default_factory=set)
    """Servers that have failed since the last readiness check."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """Maps each name of a caller who has several to all of them. A token that is given a name has two."""
    public_url: str | None = None
    metrics: "Metrics | None" = None
    traces: "Traces | None" = None
    _is_store_task_running = False

    @cached_property
    def store(self) -> "Store":
        from mcp_media_gateway.store import open_store

        return open_store(self.config.store)

    def names_of(self, caller: str | None) -> Sequence[str | None]:
        return self.aliases.get(caller or "") or (caller,)

    def configure(self, config: Config) -> None:
        self.config = config
        if config.needs_store and not self._is_store_task_running:
            self._is_store_task_running = True
            self.tasks.start_soon(self._tend_store)

    async def _tend_store(self) -> None:
        await anyio.sleep(1)  # keeps the import out of the start
        await self.store.sweep_forever()

    @cached_property
    def workers(self) -> "Workers":
        import platformdirs

        from mcp_media_gateway.store.layout import FOLDER
        from mcp_media_gateway.workers.pool import Workers

        config, capacity = self.config, self.config.capacity
        private = (
            config.path,
            os.path.join(config.store.url or platformdirs.user_cache_dir(PROGRAM, appauthor=False), FOLDER),
            platformdirs.user_state_dir(PROGRAM, appauthor=False),
        )
        paths = [os.path.abspath(path) for path in private if path]
        return Workers(capacity, self.tasks, private=paths, is_confined=capacity.confine_workers)


@asynccontextmanager
async def open_services(
    config: Config, *, shows_paths: bool, owns_process: bool = True
) -> AsyncIterator[Services]:
    """Only a gateway that `owns_process` tunes the allocator and the interpreter."""
    if owns_process:
        keep_freed_pages()
        interrupt_threads_sooner()
    traces = None
    if config.log.traces:
        from mcp_media_gateway.telemetry.traces import Traces

        traces = Traces()
    try:
        async with anyio.create_task_group() as tasks:
            inflight = Inflight(config.capacity.inflight_bytes)
            services = Services(config, tasks, inflight, shows_paths, traces=traces)
            services.configure(config)
            yield services
            tasks.cancel_scope.cancel()
    finally:
        history.flush()
        if traces:
            traces.close()
