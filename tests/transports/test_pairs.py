"""One set of behaviours over all six pairs of transports, with real SDK clients and servers."""

import sys
from contextlib import ExitStack
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from tests.harness import GATEWAY, PATIENCE, SERVERS, STATELESS, Serve, http_server, options
from tests.samples import JPEG, MP3, b64, noisy

pytestmark = pytest.mark.anyio

UPSTREAMS = {"stdio": None, "http": ("streamable-http", "/mcp"), "sse": ("sse", "/sse")}


@pytest.fixture(scope="module", params=UPSTREAMS)
def upstream(request, tmp_path_factory):
    """The gateway's target, and `serve` in front of it."""
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        target = ["--", sys.executable, str(SERVERS / "sdk.py"), "stdio"]
        if remote := UPSTREAMS[request.param]:
            target = [stack.enter_context(http_server(folder, "sdk.py", remote[0])).origin + remote[1]]
        yield (
            request.param,
            target,
            stack.enter_context(Serve(folder, "limits.result_bytes=5000000", target=target)),
        )


async def until(condition):
    with anyio.fail_after(PATIENCE):
        while not condition():
            await anyio.sleep(0.02)


def client_of(server, mode, seen):
    async def sample(_context, params):
        seen.append(params.messages[0].content.mime_type)
        picture = types.ImageContent(type="image", data=b64(JPEG), mime_type="image/png")
        return types.CreateMessageResult(role="assistant", model="m", content=picture)

    async def elicit(_context, _params):
        return types.ElicitResult(action="accept", content={"name": "you"})

    async def notified(message):
        seen.append(getattr(message, "method", None))

    return Client(
        server, mode=mode, sampling_callback=sample, elicitation_callback=elicit, message_handler=notified
    )


def connected(front, upstream, mode, folder, seen):
    _, target, served = upstream
    arguments = [*GATEWAY[1:], "run", *options(folder, "limits.result_bytes=5000000"), *target]
    server = served.url if front == "http" else StdioServerParameters(command=GATEWAY[0], args=arguments)
    return client_of(server, mode, seen)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("front", ["stdio", "http"])
async def test_behaviours(front, upstream, mode, tmp_path):
    seen = []
    async with connected(front, upstream, mode, tmp_path, seen) as client:
        if upstream[0] != "sse":  # over which a stateless probe may not be understood
            assert (client.protocol_version == STATELESS) == (mode == "auto")
        for behaviour in (
            icons,
            repair,
            large_results,
            progress,
            sampling,
            elicitation,
            cancellation,
            mirrored,
            changes,
        ):
            await behaviour(client, tmp_path, seen)


async def icons(client, _folder, _seen):
    [echo] = [tool for tool in (await client.list_tools()).tools if tool.name == "echo"]
    for [icon] in (echo.icons, client.server_info.icons):
        assert (icon.src, icon.mime_type) == ("data:image/png;base64,/9j/4AAQ", "image/png")


async def repair(client, folder, _seen):
    (folder / "chime").write_bytes(MP3)
    [block] = (await client.call_tool("audio", {"path": str(folder / "chime")})).content
    assert (block.mime_type, block.data) == ("audio/mpeg", b64(MP3))


async def large_results(client, folder, _seen):
    """The first is past the SDK's cap on one event, the second past the gateway's limit."""
    (folder / "shot").write_bytes(shot := noisy("PNG", 900, 900))
    [block] = (await client.call_tool("image", {"path": str(folder / "shot")})).content
    assert len(block.data) > 2**20
    assert block.data == b64(shot)
    (folder / "long").write_bytes(long := MP3 * 500)
    link, _ = (await client.call_tool("audio", {"path": str(folder / "long")})).content
    assert (await client.read_resource(link.uri)).contents[0].blob == b64(long)


async def progress(client, folder, _seen):
    """The tool does not finish before the client has seen its progress."""
    steps = []

    async def note(step, _total, _message):
        steps.append(step)
        if step == 3:
            (folder / "release").touch()

    await client.call_tool("count", {"release": str(folder / "release")}, progress_callback=note)
    assert steps == [1, 2, 3]


async def sampling(client, _folder, seen):
    result = await client.call_tool("sample", {"data": b64(JPEG)})
    assert ("image/jpeg" in seen, result.content[0].text) == (True, "image/jpeg")


async def elicitation(client, _folder, _seen):
    assert (await client.call_tool("greet", {})).content[0].text == "Hello, you"


async def cancellation(client, folder, _seen):
    marker = Path(folder / "marker")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(client.call_tool, "wait", {"marker": str(marker)})
        await until(marker.exists)
        tasks.cancel_scope.cancel()
    await until(lambda: marker.read_text() == "cancelled")


async def mirrored(client, _folder, _seen):
    assert (await client.call_tool("route", {"region": " Zürich"})).content[0].text == " Zürich"


async def changes(client, _folder, seen):
    if client.protocol_version != STATELESS:
        await client.call_tool("announce", {})
        return await until(lambda: "notifications/tools/list_changed" in seen)
    async with client.listen(tools_list_changed=True) as subscription:
        await client.call_tool("announce", {})
        with anyio.fail_after(PATIENCE):
            assert "Tools" in type(await anext(aiter(subscription))).__name__
    return None
