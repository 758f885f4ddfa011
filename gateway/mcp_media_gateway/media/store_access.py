"""The store, as one call may use it. In `observe` mode nothing is written."""

import os
from contextlib import nullcontext, suppress

import anyio

from gateway_codecs import Sliceable
from mcp_media_gateway.call import Call
from mcp_media_gateway.media.definitions import fingerprint
from mcp_media_gateway.protocol import strings
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.store import Stored, StoreError


async def put(
    call: Call, data: Sliceable, mime: str, *, is_text: bool, beside: int = 0, name: str | None = None
) -> Stored | None:
    """Store data for this call. Returns None if the store cannot be written."""
    conversation = call.conversation
    if call.policy.mode == "observe":
        return Stored(os.urandom(16).hex(), "", mime, len(data), is_text, None)
    with suppress(StoreError):
        return await conversation.services.store.put(
            data,
            mime,
            is_text=is_text,
            owner=conversation.owner,
            beside=beside,
            caller=conversation.caller,
            name=name,
            source=fingerprint(conversation.server),
            server=conversation.server.name,
            tool=call.tool,
        )
    return None


async def attach(call: Call, stored: Stored, label: str, data: Sliceable) -> bool:
    """Store an extract beside a file. Returns whether that worked."""
    with suppress(StoreError):
        if call.policy.mode == "enforce":
            await call.conversation.services.store.attach(stored, label, data)
        return True
    return False


async def attachment(call: Call, stored: Stored, label: str) -> bytes | None:
    with suppress(StoreError):
        if call.policy.mode == "enforce":
            return await call.conversation.services.store.attachment(stored, label)
    return None


async def works(call: Call) -> bool:
    with suppress(StoreError):
        if call.policy.mode == "enforce":
            await call.conversation.services.store.check()
        return True
    return False


class ReplyStore:
    """Stores the files of one reply. Equal content is stored once, and none of it evicts the rest."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self._by_identity: dict[int, _Write] = {}
        self._by_content: strings.Index[_Write] = strings.Index()
        self._bytes = 0
        self._writing = anyio.Lock(fast_acquire=True)
        self._is_on_disk = not (call.conversation.services.config.store.url or "").startswith("s3://")

    async def put(
        self,
        data: Sliceable,
        mime: str,
        *,
        is_text: bool,
        name: str | None = None,
        is_for_marker: bool = False,
    ) -> Stored | None:
        """Store data, or return None if the store cannot be written.

        A marker is identified by its ID, so no two markers share one.
        """
        write = self._by_content.get(data) if isinstance(data, Payload) else self._by_identity.get(id(data))
        if write and not (is_for_marker and write.has_marker):
            write.has_marker |= is_for_marker
            await write.done.wait()
            if not write.was_interrupted:
                return write.stored
        write = _Write(data, is_for_marker)
        if isinstance(data, Payload):
            self._by_content.add(data, write)
        else:
            self._by_identity[id(data)] = write
        try:
            # On a disk that is filling up, writes side by side would take the room from each other.
            async with self._writing if self._is_on_disk else nullcontext():
                beside, self._bytes = self._bytes, self._bytes + len(data)
                write.stored = await put(self.call, data, mime, is_text=is_text, beside=beside, name=name)
                if not write.stored:
                    self._bytes -= len(data)
            write.was_interrupted = False
        finally:
            write.done.set()
        return write.stored


class _Write:
    def __init__(self, data: Sliceable, has_marker: bool) -> None:
        self.data = data  # held, so that no other object gets its id()
        self.has_marker = has_marker
        self.stored: Stored | None = None
        self.done = anyio.Event()
        self.was_interrupted = True
