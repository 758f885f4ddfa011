import asyncio
import logging
import re
import sys
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from mcp_media_gateway import Gateway
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.telemetry import logs
from tests import documents, samples
from tests.embedded import server as files
from tests.harness import PATIENCE, STATELESS, free_port, http_server, stored_uris

pytestmark = pytest.mark.anyio

STDIO = StdioServerParameters(command=sys.executable, args=["-P", files.__file__])


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with http_server(tmp_path_factory.mktemp("server"), files.__file__) as server:
        yield f"{server.origin}/mcp"


@pytest.fixture
def gateway(tmp_path):
    return Gateway(profile="generic", settings={"store.url": tmp_path / "store", "images.max_edge": 100})


@asynccontextmanager
async def leaving_nothing():
    def running():
        return asyncio.all_tasks(), set(psutil.Process().children(recursive=True))

    before = running()
    yield
    assert running() == before


def text_of(result):
    return "\n".join(block.text for block in result.content if block.type == "text")


async def answer_ada(*_):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", STATELESS)])
@pytest.mark.parametrize("kind", ["memory", "stdio", "url", "transport"])
async def test_every_kind_of_server_in_both_generations(gateway, url, tmp_path, kind, mode, revision):
    server = {"memory": files.server, "stdio": STDIO, "url": url}.get(kind)
    server = server or streamable_http_client(url, max_sse_event_size=None)
    (report := tmp_path / "report.pdf").write_bytes(documents.pdf(["Sales rose.", "Costs fell."], 3_000_000))
    (photo := tmp_path / "photo.jpg").write_bytes(samples.flat("JPEG", 400, 200))

    async with (
        leaving_nothing(),
        gateway,
        Client(gateway.wrap(server), mode=mode, elicitation_callback=answer_ada) as client,
    ):
        assert client.protocol_version == revision
        [reader] = [tool.name for tool in (await client.list_tools()).tools if "read_stored" in tool.name]

        shown = text_of(await client.call_tool("read", {"path": str(report)}))
        assert "Sales rose." in shown
        page = text_of(await client.call_tool(reader, {"uri": stored_uris(shown)[0], "page": 2}))
        assert "Costs fell." in page and "Sales rose." not in page

        blocks = (await client.call_tool("read", {"path": str(photo)})).content
        assert [samples.opened(dict(each)).size for each in blocks if each.type == "image"] == [(100, 50)]
        assert text_of(await client.call_tool("route", {"region": "Zürich"})) == "Zürich"
        assert text_of(await client.call_tool("greet")) == "Hello, Ada"


@pytest.mark.parametrize("server", [files.server, STDIO], ids=["memory", "stdio"])
async def test_leaving_the_block_ends_a_connection_that_another_task_holds(gateway, server):
    has_begun = anyio.Event()

    async def note_progress(*_):
        has_begun.set()

    async def hold():
        async with Client(gateway.wrap(server)) as client:
            with pytest.raises(MCPError):
                await client.call_tool("wait", progress_callback=note_progress)

    async with leaving_nothing():
        async with gateway:
            holder = asyncio.create_task(hold())
            await has_begun.wait()
        await asyncio.wait_for(holder, PATIENCE)


@pytest.mark.parametrize("server", [files.server, STDIO], ids=["memory", "stdio"])
async def test_a_cancelled_block_leaves_nothing(gateway, server, tmp_path):
    (report := tmp_path / "report.pdf").write_bytes(documents.pdf(["Sales rose."]))
    files.events.clear()
    async with leaving_nothing():
        with anyio.CancelScope() as scope:
            async with gateway, Client(gateway.wrap(server)) as client:
                await client.call_tool("read", {"path": str(report)})
                scope.cancel()
                await client.call_tool("wait")
    assert scope.cancelled_caught
    assert files.events == (["ended"] if server is files.server else [])


async def test_an_exception_leaves_the_block_as_it_is(gateway):
    with pytest.raises(KeyError):
        async with gateway:
            raise KeyError


async def test_a_server_inherits_no_more_than_under_the_sdk(gateway, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "s3cret")
    server = STDIO.model_copy(update={"env": {"GIVEN": "${HOME}"}})
    async with gateway, Client(gateway.wrap(server)) as client:
        for name, value in ("MODEL_API_KEY", "unset"), ("GIVEN", "${HOME}"):
            assert text_of(await client.call_tool("variable", {"name": name})) == value


async def test_a_server_that_fails_costs_only_its_own_client(gateway):
    nowhere = f"http://127.0.0.1:{free_port()}/mcp?key=s3cret"
    failures = {
        "is not on PATH": StdioServerParameters(command="no-such-program"),
        '"127.0.0.1"': nowhere,
        r'"server-1" failed in its transport \(ConnectError\)': streamable_http_client(nowhere),
    }
    async with leaving_nothing(), gateway, Client(gateway.wrap(files.server)) as client:
        for cause, server in failures.items():
            with pytest.RaisesGroup(pytest.RaisesExc(MCPError, match=cause), flatten_subgroups=True):
                async with Client(gateway.wrap(server), mode="legacy"):
                    pass
        assert text_of(await client.call_tool("route", {"region": "north"})) == "north"


async def test_a_message_that_cannot_pass_is_answered(gateway, tmp_path):
    (large := tmp_path / "large.pdf").write_bytes(samples.pdf(20_000))
    transport = gateway.wrap(files.server, settings={"limits.incoming_bytes": 10_000})
    async with gateway, Client(transport) as client:
        for tool, arguments, cause in (
            ("read", {"path": str(large)}, "incoming_bytes"),
            ("variable", {"name": "n" * 20_000}, "incoming_bytes"),
            ("variable", {"name": "\ud800"}, "cannot be written as JSON"),
        ):
            with pytest.raises(MCPError, match=cause):
                await client.call_tool(tool, arguments)


async def test_an_answer_that_the_sdk_cannot_read_becomes_an_error(gateway):
    code = """input(); print('{"jsonrpc": "2.0", "id": 1, "error": "no"}', flush=True); input()"""
    server = StdioServerParameters(command=sys.executable, args=["-c", code])
    async with gateway, gateway.wrap(server, name="odd") as (read, write):
        await write.send(SessionMessage(types.JSONRPCRequest(jsonrpc="2.0", id=1, method="ping")))
        answer = (await read.receive()).message
    assert (answer.id, answer.error.message) == (1, 'Server "odd" sent a message that the SDK cannot read')


async def test_changes_are_logged_through_logging(gateway, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logs, "_settings", None)  # another test may have run a command in this process
    caplog.set_level(logging.INFO, "mcp_media_gateway")
    (report := tmp_path / "report.pdf").write_bytes(documents.pdf(["Sales rose."]))
    async with gateway, Client(gateway.wrap(files.server)) as client:
        await client.call_tool("read", {"path": str(report)})
    [record] = [each for each in caplog.records if getattr(each, "fields", {}).get("kind") == "document"]
    assert (record.name, record.levelname, record.event) == ("mcp_media_gateway", "INFO", "changed")
    assert record.getMessage().startswith("changed server=files tool=read ")


async def test_settings_win_in_the_order_of_the_command_line(tmp_path, monkeypatch):
    (config := tmp_path / "config.toml").write_text("hidden = true")
    monkeypatch.setenv("MCP_MEDIA_GATEWAY_TOOLS__WAIT__HIDDEN", "false")
    monkeypatch.setenv("MCP_MEDIA_GATEWAY_TOOLS__ROUTE__HIDDEN", "false")
    settings = {"tools": {"r*": {"hidden": True}}, "store.url": tmp_path}
    async with Gateway(config=config, settings=settings) as gateway:
        for own, expected in ({}, set()), ({"tools.read.hidden": False}, {"read"}):
            async with Client(gateway.wrap(files.server, settings=own)) as client:
                names = {tool.name for tool in (await client.list_tools()).tools}
            assert names - {"read_stored"} == {"wait", *expected}


@pytest.mark.parametrize(
    ("shared", "server", "own", "problem"),
    [
        ({"images.max_egde": 1}, STDIO, {}, "did you mean images.max_edge?"),
        ({"images.max_edge": "big"}, STDIO, {}, "images.max_edge: expected a whole number"),
        ({"profile": "generik"}, STDIO, {}, "generic"),
        ({"headers.Authorization": "s3cret"}, STDIO, {}, "headers: give what is for one server to wrap()"),
        ({"files.folders": ("a",)}, STDIO, {}, "files.folders: give what is for one server to wrap()"),
        ({}, STDIO, {"store.url": "a"}, "store is not for one server"),
        ({}, files.server, {"headers.A": "s3cret"}, "only with a URL"),
        ({}, "server.py", {}, "url: "),
    ],
)
def test_a_wrong_setting_is_refused_at_once(shared, server, own, problem):
    with pytest.raises(UsageError, match=re.escape(problem)) as refusal:
        Gateway(settings=shared).wrap(server, settings=own)
    assert "s3cret" not in str(refusal.value)


async def test_misuse_is_named(gateway):
    with pytest.raises(TypeError, match="not a list"):
        gateway.wrap(["python", "server.py"])
    with pytest.raises(RuntimeError, match="inside the block"):
        async with gateway.wrap(STDIO):
            pass
