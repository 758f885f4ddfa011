import anyio
import pytest

from mcp_media_gateway.call import Call, Conversation
from mcp_media_gateway.config import Config, Server
from mcp_media_gateway.config.settings import Connection
from mcp_media_gateway.protocol.leases import Hold, Inflight, Lease, Source
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.services import Services

pytestmark = pytest.mark.anyio


def call_of(inflight, caller=None):
    services = Services(Config(), None, inflight, shows_paths=False)
    return Call(Conversation(services, Server("s", Connection()), caller), None)


async def test_bytes_count_until_the_last_hold_is_released():
    inflight, first = Inflight(0), Hold()
    (lease := first.add(Lease(inflight, Source.SERVER, "ada"))).grow(5)
    with Hold([lease]):
        first.release()
        first.release()
        assert inflight.size == 5
    assert (inflight.size, inflight.leases, inflight.by_caller) == (0, {}, {})


async def test_own_answers_keep_to_the_budget_and_leave_room_for_another_caller():
    inflight, unread = Inflight(1000), []

    async def answer(caller, size):
        call, reply = call_of(inflight, caller), Message.result(1, {})
        await call.hold(size)
        call.pass_lease(reply, Source.GATEWAY)
        unread.append(Hold(reply.leases))
        call.release()

    async with anyio.create_task_group() as tasks:
        for _ in range(150):
            tasks.start_soon(answer, "greedy", 100)
        await anyio.wait_all_tasks_blocked()
        assert inflight.size == 1100
        await answer("modest", 100)
        for _ in range(151):
            assert inflight.size <= 1200
            unread.pop().release()
            await anyio.lowlevel.checkpoint()
            while not unread and inflight.leases:
                await anyio.lowlevel.checkpoint()
    assert inflight.size == 0


async def test_calls_that_each_want_more_do_not_wait_for_each_other_for_ever():
    inflight = Inflight(1000)

    async def answer():
        call = call_of(inflight)
        for _ in range(3):
            await call.hold(400)
            await anyio.lowlevel.checkpoint()
        call.release()

    with anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(answer)
    assert inflight.size == 0
