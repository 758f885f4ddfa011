"""How the media steps wait for the store, with a store that answers when the test lets it."""

import anyio
import pytest

from mcp_media_gateway.call import Call, Conversation
from mcp_media_gateway.config import Config, Server
from mcp_media_gateway.config.settings import Connection
from mcp_media_gateway.media.store_access import ReplyStore
from mcp_media_gateway.media.stored import reads
from mcp_media_gateway.protocol.leases import Inflight
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.services import Services
from mcp_media_gateway.store import Stored

pytestmark = pytest.mark.anyio


class SlowStore:
    def __init__(self, path=None):
        self.stored = Stored("a" * 32, "key", "image/png", 3, False, path)
        self.answers, self.reading = anyio.Event(), 0

    async def put(self, *_, **__):
        await self.answers.wait()
        return self.stored

    async def find(self, *_, **__):
        return self.stored

    async def read(self, *_):
        self.reading += 1
        await self.answers.wait()
        return b"abc"


def call_to(store):
    services = Services(Config(), None, Inflight(0), shows_paths=False)
    services.store = store
    return Call(Conversation(services, Server("s", Connection())), None)


@pytest.mark.parametrize(("path", "at_once"), [("/store/key", 2), (None, 5)], ids=["folder", "bucket"])
async def test_a_callers_reads_take_turns_only_at_a_folder(path, at_once):
    store = SlowStore(path)
    async with anyio.create_task_group() as tasks:
        for id in range(5):
            tasks.start_soon(reads.read, call_to(store), store.stored.uri, id)
        await anyio.wait_all_tasks_blocked()
        under_way = store.reading
        store.answers.set()
    assert (under_way, store.reading) == (at_once, 5)


async def test_an_original_is_stored_after_all_when_its_first_write_was_cancelled():
    """As when a converter fails while its picture is being stored, and the picture is then linked."""
    reply_store, picture = ReplyStore(call_to(store := SlowStore())), Payload.of(b"abc")
    with anyio.move_on_after(0):
        await reply_store.put(picture, "image/png", is_text=False)
    store.answers.set()
    assert await reply_store.put(picture, "image/png", is_text=False) == store.stored
