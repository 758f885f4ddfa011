"""The key that ties an HTTP server's sessions to their callers. Replicas share it through the store."""

import secrets

import anyio

from mcp_media_gateway.services import Services
from mcp_media_gateway.store import StoreError
from mcp_media_gateway.telemetry.logs import log

_RETRY_SECONDS = 2


class SessionKeys:
    """Until the store gives the shared key, a replica uses one of its own, which stays valid there."""

    def __init__(self, services: Services) -> None:
        self.valid = [secrets.token_bytes(32)]
        """The keys that are accepted. The first signs new sessions."""
        self.is_shared = False
        self._services = services
        self._has_tried: anyio.Event | None = None

    async def fetch(self) -> None:
        """Start fetching the shared key, and wait for the first attempt. Retries go on in the background."""
        if self._has_tried is None:
            self._has_tried = anyio.Event()
            self._services.tasks.start_soon(self._keep_trying, self._has_tried)
        await self._has_tried.wait()

    async def _keep_trying(self, has_tried: anyio.Event) -> None:
        while not self.is_shared:
            try:
                self.valid.insert(0, await self._services.store.shared_secret())
                self.is_shared = True
            except StoreError as error:
                if not has_tried.is_set():
                    effect = "until it is back, an HTTP server's new sessions work only at this replica"
                    log("error", "store failed", cause=error, effect=effect)
            has_tried.set()
            await anyio.sleep(_RETRY_SECONDS)
