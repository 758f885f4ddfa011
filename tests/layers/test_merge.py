"""Several servers as one, and hidden tools."""

import json
import random
import re
import sys

import anyio
import pytest
from mcp import Client, MCPError, types

from mcp_media_gateway.layers.merge import addresses, names
from tests import samples
from tests.harness import (
    GATEWAY,
    REVISIONS,
    SERVERS,
    STATELESS,
    Run,
    Serve,
    bytes_of,
    configured,
    eventually,
    hastened,
    http_server,
    initialize,
    is_alive,
    reply,
    request,
    scripted,
    sending,
    stored_uris,
)
from tests.servers.threaded import Upstream, bearer
from tests.web import Web

REPORT = [["report", None]]
DEAD = [sys.executable, "-S", "-c", "raise SystemExit(3)"]
PATIENT = hastened("layers.merge.member", WAIT_SECONDS=60)  # on a busy machine a server starts late
MODES = pytest.mark.parametrize("mode", ["legacy", STATELESS])


def tools(*listed):
    return [{"name": name, "inputSchema": {"type": "object"}} for name in listed]


def names_in(answer):
    return [tool["name"] for tool in answer["result"]["tools"]]


def merged(folder, *settings, text="", revision="2025-11-25", program=PATIENT, **servers):
    target = configured(folder / "c.toml", servers, text)
    return Run(folder, *settings, revision=revision, target=target, program=program)


def received(run, server):
    lines = run.ask("tools/call", {"name": f"{server}__report"}, REPORT)["result"]["received"]
    return [json.loads(bytes_of({"data": line})) for line in lines]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("merge")
    servers = {name: [sys.executable, str(SERVERS / "library.py"), name] for name in "ab"}
    with http_server(folder, "sdk.py", "streamable-http") as remote:
        target = configured(folder / "c.toml", servers | {"web": f"{remote.origin}/mcp", "dead": DEAD})
        with Serve(folder, target=target, program=PATIENT) as served:
            yield served


@MODES
@pytest.mark.anyio
async def test_everything_goes_to_its_own_server(gateway, mode):
    async def elicited(_context, _params):
        return types.ElicitResult(action="accept", content={"name": "Ada"})

    async def sampled(_context, params):
        return types.CreateMessageResult(role="assistant", model="m", content=params.messages[0].content)

    async def progressed(_done, _total, message):
        progress.append(message)

    async def said(tool, **arguments):
        return (await sdk.call_tool(tool, arguments, progress_callback=progressed)).content[0]

    async def read(uri):
        [contents] = (await sdk.read_resource(uri)).contents
        assert contents.uri == uri
        return contents.text

    progress = []
    async with Client(
        gateway.url, mode=mode, elicitation_callback=elicited, sampling_callback=sampled
    ) as sdk:
        listed = {tool.name: tool for tool in (await sdk.list_tools()).tools}
        assert listed["web__echo"].icons[0].src == "data:image/png;base64,/9j/4AAQ"
        assert (await said("web__greet")).text == "Hello, Ada"
        assert (await said("web__sample", data=samples.b64(samples.JPEG))).text == "image/jpeg"
        assert (await said("web__route", region="north")).text == "north"
        assert ((await said("web__count", label="x")).text, progress) == ("x", ["x"] * 3)

        resources = [each.uri for each in (await sdk.list_resources()).resources]
        assert {"doc://a", "doc://b"} < set(resources)
        assert [await read(uri) for uri in resources] == [*"aaabbb"]
        templates = [each.uri_template for each in (await sdk.list_resource_templates()).resource_templates]
        assert [each.name for each in (await sdk.list_prompts()).prompts] == ["a__ask", "b__ask"]
        for name, template in zip("ab", templates, strict=True):
            assert (await said(f"{name}__say")).text == name
            assert await read(template.format(name="x")) == f"{name} x"
            assert await read(link := (await said(f"{name}__link", uri="note://y")).uri) == f"{name} y"
            assert (await said(f"{name}__say", text=link)).text == f"{name} note://y"
            view = listed[f"{name}__say"].meta["ui"]["resourceUri"]
            assert (view[:5], await read(view), (await said(f"only_{name}")).text) == ("ui://", name, name)
            prompt = await sdk.get_prompt(f"{name}__ask", {"topic": "t"})
            assert prompt.messages[0].content.text == f"{name} on t"
            for ref in (
                types.PromptReference(type="ref/prompt", name=f"{name}__ask"),
                types.ResourceTemplateReference(type="ref/resource", uri=template),
            ):
                assert (await sdk.complete(ref, {"name": "name", "value": ""})).completion.values == [name]
        with pytest.raises(MCPError, match="use merged://a/doc://shared or merged://b/doc://shared"):
            await read("doc://shared")
        with pytest.raises(MCPError, match="Unknown tool: say"):
            await said("say")
        with anyio.fail_after(20), pytest.raises(MCPError, match=r'Server "dead" .*status 3'):
            await said("dead__tool")


def test_it_is_stateless_when_every_server_is(gateway):
    with Web(gateway.url, STATELESS) as web:
        found = web.post("server/discover").json()["result"]
        assert (found["supportedVersions"], "Ask b." in found["instructions"]) == ([STATELESS], True)
        mismatched = web.post("tools/call", {"name": "web__route", "arguments": {"region": "north"}})
        assert (mismatched.status_code, mismatched.json()["error"]["code"]) == (400, -32020)
        wanted = {"toolsListChanged": True, "resourceSubscriptions": ["merged://b/doc://shared"]}
        with web.stream("subscriptions/listen", {"notifications": wanted}, id="mine") as events:
            assert next(events)["params"]["notifications"] == wanted
            for server in "ab":
                web.post("tools/call", {"name": f"{server}__touch", "arguments": {"uri": "doc://shared"}})
            updated = next(events)["params"]
            assert updated["uri"] == "merged://b/doc://shared"
            assert updated["_meta"]["io.modelcontextprotocol/subscriptionId"] == "mine"
            web.post("tools/call", {"name": "web__announce"})
            assert next(events)["method"] == "notifications/tools/list_changed"


def test_one_older_server_sends_the_client_to_the_handshake(tmp_path):
    new = [sys.executable, str(SERVERS / "library.py"), "new"]
    with merged(tmp_path, revision=STATELESS, new=new, old=scripted(tmp_path, tools=tools("t"))) as run:
        assert 'Server "old"' in run.ask("server/discover")["error"]["message"]
        run.revision = None
        hello = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "t", "version": "1"},
        }
        assert run.ask("initialize", hello)["result"]["protocolVersion"] == "2025-06-18"
        assert "old__t" in names_in(run.ask("tools/list"))
        id = run.start("tools/call", {"name": "new__say"})
        assert eventually(lambda: (each := run.receive()).get("id") == id and each)["result"]["content"]


def test_an_unknown_revision_is_refused_with_those_that_are_known(gateway):
    meta = {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    meta["io.modelcontextprotocol/clientCapabilities"] = {}
    with Web(gateway.url, STATELESS) as web:
        for method in ("tools/list", "server/discover", "subscriptions/listen"):
            headers = {"mcp-protocol-version": "2099-01-01", "mcp-method": method}
            answer = web.http.post(gateway.url, json=request(1, method, {"_meta": meta}), headers=headers)
            error = answer.json()["error"]
            assert (answer.status_code, error["code"]) == (400, -32022)
            assert error["data"] == {"supported": list(REVISIONS[::-1]), "requested": "2099-01-01"}


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_stateless_list_names_the_server_that_needs_a_handshake(tmp_path, transport):
    refusal = sending(tmp_path, {"jsonrpc": "2.0", "id": "$ID", "error": {"code": -32602, "message": "No"}})
    with Upstream() as remote:
        remote.status = 400
        old = remote.url if transport == "http" else scripted(tmp_path, methods={"tools/list": [refusal]})
        with merged(tmp_path, revision=STATELESS, well=scripted(tmp_path), old=old) as run:
            for error in (run.ask("tools/list")["error"] for _ in range(2)):
                assert (error["code"], 'Server "old"' in error["message"]) == (-32022, True)
                assert error["data"] == {"supported": list(REVISIONS[-2::-1]), "requested": STATELESS}


def test_an_older_server_that_comes_up_later_costs_a_stateless_client_no_other(tmp_path):
    described = {"server/discover": [sending(tmp_path, reply({"supportedVersions": [STATELESS]}))]}
    with Upstream() as old:
        old.status, new = 503, scripted(tmp_path, tools=tools("t"), methods=described)
        with merged(tmp_path, revision=STATELESS, new=new, old=old.url) as run:
            assert "result" in run.ask("server/discover")
            old.status = 400
            assert [names_in(run.ask("tools/list")) for _ in range(3)] == [["new__t"]] * 3
            assert any("left out" in line and "old" in line for line in run.log.splitlines())


@pytest.mark.parametrize("revision", ["2025-11-25", STATELESS])
@pytest.mark.parametrize("shows_views", [True, False])
def test_a_client_finds_a_views_tools_in_the_list_by_their_plain_names(tmp_path, revision, shows_views):
    def tool(name, **ui):
        return tools(name)[0] | {"_meta": {"ui": ui, "kept": 1}}

    servers = {
        "a": [tool("chart", resourceUri="ui://a"), tool("poll", visibility=["app"]), *tools("both", "c__t")],
        "b": [tool("map", resourceUri="ui://b", visibility=["model"]), *tools("both")],
        "c": tools("t", "poll"),
    }
    servers = {name: scripted(tmp_path, tools=each) for name, each in servers.items()}
    capabilities = {"extensions": {"io.modelcontextprotocol/ui": {}} if shows_views else {}}
    with merged(tmp_path, "links.tool=true", revision=None, **servers) as run:
        meta = {}
        if revision == STATELESS:
            meta["io.modelcontextprotocol/protocolVersion"] = revision
            meta["io.modelcontextprotocol/clientCapabilities"] = capabilities
        else:
            run.ask("initialize", initialize() | {"capabilities": capabilities})
        listed = run.ask("tools/list", {"_meta": meta})["result"]["tools"]
        aliases = listed[[each["name"] for each in listed].index("read_stored") + 1 :]
        expected = [tool(name, visibility=["app"]) for name in ("chart", "poll")]
        assert aliases == (expected if shows_views else [])
        polled, own = (
            run.ask("tools/call", {"name": name, "_meta": meta}, REPORT) for name in ("poll", "a__poll")
        )
        assert polled["result"]["pid"] == own["result"]["pid"]


def test_a_request_reaches_its_owner_or_nobody(tmp_path):
    setup = {"capabilities": {"tools": {}, "resources": {}}, "tools": tools("t")}
    with merged(tmp_path, a=scripted(tmp_path, **setup), b=scripted(tmp_path, **setup)) as run:
        for method, params in [
            ("tools/call", {"name": "t", "arguments": {"key": "secret"}}),
            ("tools/call", {"name": "c__secret"}),
            ("tools/call", {"name": ["secret"]}),
            ("prompts/get", {"name": "secret"}),
            ("resources/read", {"uri": "doc://secret"}),
            ("resources/read", {"uri": "merged://c/secret"}),
            ("resources/read", {"uri": "media-gateway://secret"}),
            ("resources/subscribe", {"uri": "doc://secret"}),
            ("completion/complete", {"ref": "secret"}),
            ("tasks/get", {"taskId": "secret"}),
            ("tools/list", {"cursor": "secret"}),
            ("secret/method", {}),
        ]:
            assert run.ask(method, params)["error"]["code"] in (-32602, -32601, -32002)
        assert "secret" not in repr(received(run, "a") + received(run, "b"))


def test_equal_ids_of_two_servers_do_not_mix(tmp_path):
    def notice(method, **params):
        return {"jsonrpc": "2.0", "method": method, "params": params}

    question = {"jsonrpc": "2.0", "id": 0, "method": "roots/list"}
    task = reply({"task": {"taskId": "1", "status": "working"}})
    with merged(tmp_path, a=scripted(tmp_path), b=scripted(tmp_path)) as run:
        open_at_a = run.start("tools/call", {"name": "a__t", "_meta": {"progressToken": "of a"}}, [])
        forged = (notice("notifications/progress", progressToken="of a"), reply({}) | {"id": open_at_a})
        for server in "ab":
            run.start("tools/call", {"name": f"{server}__t"}, [sending(tmp_path, question, task)])
            asked, created = run.receive(), run.receive()
            run.send({"jsonrpc": "2.0", "id": asked["id"], "result": {"roots": server}})
            run.ask("tasks/get", created["result"]["task"], [sending(tmp_path, reply({}))])
        run.ask("tools/call", {"name": "b__t"}, [sending(tmp_path, *forged, reply({"content": []}))])
        run.send(notice("notifications/cancelled", requestId=open_at_a))
        for server, cancellations in (("a", 1), ("b", 0)):
            got = received(run, server)
            assert [(each["id"], each["result"]) for each in got if "result" in each] == [
                (0, {"roots": server})
            ]
            assert [each["params"]["taskId"] for each in got if each.get("method") == "tasks/get"] == ["1"]
            assert repr(got).count("notifications/cancelled") == cancellations

        run.ask("resources/subscribe", {"uri": "merged://b/doc://x"})
        update = notice("notifications/resources/updated", uri="doc://x")
        run.start("tools/call", {"name": "b__t"}, [sending(tmp_path, update)])
        assert run.receive()["params"] == {"uri": "merged://b/doc://x"}


@pytest.mark.parametrize("until_then", ["sys.exit(3)", "time.sleep(0.02)"], ids=["dead", "slow"])
def test_a_missing_server_costs_its_own_tools_until_it_comes(tmp_path, until_then):
    program = f"import os, runpy, sys, time\nwhile not os.path.exists(sys.argv[1]): {until_then}\n"
    program += "del sys.argv[:-2]\nrunpy.run_path(sys.argv[0])"
    late = [sys.executable, "-S", "-c", program, str(tmp_path / "go")]
    servers = {
        "late": late + scripted(tmp_path, tools=tools("t")),
        "well": scripted(tmp_path, tools=tools("t")),
    }
    hasty = hastened("layers.merge.member", WAIT_SECONDS=1, START_SECONDS=1)
    with (
        Serve(tmp_path, target=configured(tmp_path / "c.toml", servers), program=hasty) as served,
        Web(served.url) as web,
    ):
        eventually(lambda: names_in(web.post("tools/list").json()) == ["well__t"])
        with web.listen() as events:
            (tmp_path / "go").touch()
            assert next(events)["method"] == "notifications/tools/list_changed"
            eventually(lambda: names_in(web.post("tools/list").json()) == ["late__t", "well__t"])


def test_a_slow_list_comes_later_and_is_not_waited_for_again(tmp_path):
    slow = {"tools/list": [["sleep", 1], sending(tmp_path, reply({"tools": tools("t")}))]}
    servers = {"slow": scripted(tmp_path, methods=slow), "b": scripted(tmp_path)}
    hasty = hastened("layers.merge.member", WAIT_SECONDS=0.3, START_SECONDS=0.3)
    with (
        Serve(tmp_path, target=configured(tmp_path / "c.toml", servers), program=hasty) as served,
        Web(served.url, STATELESS) as web,
        web.stream("subscriptions/listen", {"notifications": {"toolsListChanged": True}}) as events,
    ):
        assert names_in(web.post("tools/list").json()) == []
        assert [next(events)["method"].split("/")[1] for _ in range(2)] == ["subscriptions", "tools"]
        assert names_in(web.post("tools/list").json()) == ["slow__t"]


def test_a_server_that_reads_nothing_holds_up_no_other(tmp_path):
    deaf = [sys.executable, "-S", "-c", "import time; time.sleep(60)"]
    with merged(tmp_path, revision=STATELESS, program=GATEWAY, deaf=deaf, well=scripted(tmp_path)) as run:
        run.start("tools/call", {"name": "deaf__t", "arguments": {"text": "x" * 3_000_000}})
        assert received(run, "well")
        children = run.children
    eventually(lambda: not any(is_alive(child.pid) for child in children))


def test_long_and_odd_names_are_shortened_alike_in_every_process(tmp_path):
    own = ["x" * 100 + "1", "x" * 100 + "2", "b__c", "c", "c.d", "c_d", "é/ d"]
    servers = {
        name: scripted(tmp_path, tools=tools(*own)) for name in ("a", "a__b", "my files/ü", "s" * 60, "a.b")
    }
    with merged(tmp_path, **servers) as run:
        listed = names_in(run.ask("tools/list"))
    assert len(set(listed)) == 35
    assert all(re.fullmatch(r"[\w-]{1,48}", name, re.ASCII) for name in listed)
    with merged(tmp_path, **servers) as run:
        reports = [run.ask("tools/call", {"name": name}, REPORT)["result"] for name in listed]
    called = [json.loads(bytes_of({"data": each["received"][-1]}))["params"]["name"] for each in reports]
    assert (called, len({each["pid"] for each in reports})) == (own * 5, 5)


def test_no_two_names_are_shown_alike():
    chance = random.Random(0)
    words = {"".join(chance.choices("a_ -.", k=chance.choice([1, 2, 3, 4, 30]))) for _ in range(150)}
    assert len({names.shown(names.key_of(one), other) for one in words for other in words}) == len(words) ** 2


def test_a_shown_uri_leads_back_to_its_server_whatever_comes_later():
    chance = random.Random(0)
    for _ in range(300):
        book, shown = addresses.Addresses(), []
        for _ in range(8):
            key, uri = chance.choice("ab"), chance.choice(["x://", "ui://", "merged://a/"]) + "p/q/r"
            uri = uri[: chance.randint(0, len(uri))] + chance.choice(["", "{v}"])
            shown.append((key, uri, book.show(key, uri, is_template=True)))
        for key, *spellings in shown:
            own, seen = (each.replace("{v}", "z") for each in spellings)
            assert (addresses.split(seen) or (*book.owners(seen), seen)) == (key, own)


@pytest.mark.parametrize("token", [None, "a-token"])
def test_one_read_stored_for_all_and_each_servers_own_policy(tmp_path, token):
    words = "hay\n" * 10_000 + "a needle\n" + "hay\n" * 10_000
    long = [sending(tmp_path, reply({"content": [samples.text(words)]}))]
    upload = {"name": "up", "inputSchema": {"properties": {"data": {"contentEncoding": "base64"}}}}
    servers = {"a": scripted(tmp_path, tools=[upload, *tools("read_stored")]), "b": scripted(tmp_path)}
    settings = ("links.tool=unique", "files.references=true", "servers.b.limits.text_bytes=2000")
    auth = [f"auth.callers.ada={token}", "auth.tokens=another"] if token else []
    with Serve(tmp_path, *settings, *auth, target=configured(tmp_path / "c.toml", servers)) as served:
        (web := Web(served.url)).http.headers.update(bearer(token) if token else {})

        def call(name, script=None, **arguments):
            return web.post("tools/call", {"name": name, "arguments": arguments}, script).json()["result"]

        with web:
            assert names_in(web.post("tools/list").json()) == ["a__up", "a__read_stored", "read_stored"]
            assert call("a__t", long)["content"] == [samples.text(words)]
            [uri] = stored_uris(cut := call("b__t", long))
            assert set(re.findall(r"\w*read_stored", json.dumps(cut))) == {"read_stored"}
            assert "a needle" in repr(call("read_stored", uri=uri, find="needle"))
            assert call("read_stored", uri="media-gateway://" + "0" * 32)["isError"]
            stored = bytes_of(web.post("resources/read", {"uri": uri}).json()["result"]["contents"][0])
            assert b"a needle" in stored
            file = samples.blob(samples.pdf(20_000), "application/pdf")
            [offered] = stored_uris(call("b__t", [sending(tmp_path, reply({"content": [file]}))]))
            sent = json.loads(bytes_of({"data": call("a__up", REPORT, data=offered)["received"][-1]}))
            assert bytes_of(sent["params"]["arguments"]) == bytes_of(file)

            for record in (tmp_path / "store").rglob("*.record"):  # as the first release wrote them
                kept = {
                    k: v for k, v in json.loads(record.read_text()).items() if k not in ("source", "caller")
                }
                record.write_text(json.dumps(kept))
            assert "a needle" in repr(call("read_stored", uri=uri, find="needle"))
        if token:
            with Web(served.url, STATELESS) as other:
                refused = other.post("resources/read", {"uri": uri}, headers=bearer("another"))
            assert "No such stored content" in refused.text


def test_a_forward_auth_server_is_never_merged(tmp_path):
    with Upstream() as guarded, Upstream() as plain:
        plain.result = guarded.result = {"tools": tools("t")}
        servers = {"guarded": {"url": guarded.url, "forward_auth": True}, "plain": plain.url}
        with (
            Serve(tmp_path, target=configured(tmp_path / "c.toml", servers)) as served,
            Web(served.url, STATELESS) as web,
        ):
            web.http.headers.update(bearer("for-guarded"))
            assert names_in(web.post("tools/list").json()) == ["plain__t"]
            assert "Unknown tool" in web.post("tools/call", {"name": "guarded__t"}).text
    assert (guarded.received, "for-guarded" in repr(plain.received)) == ([], False)


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_a_hidden_tool_is_gone_at_every_endpoint(tmp_path, mode):
    with Upstream() as remote:
        remote.result = {"tools": tools("keep", "drop")}
        servers = {"a": scripted(tmp_path, **remote.result), "b": remote.url}
        settings = (
            "servers.a.tools.dr*.hidden=true",
            "servers.b.hidden=true",
            "servers.b.tools.keep.hidden=false",
        )
        target = configured(tmp_path / "c.toml", servers)
        with Serve(tmp_path, f"mode={mode}", *settings, target=target) as served:
            for path, prefixes in (("/mcp", ["a__", "b__"]), ("/a/mcp", [""]), ("/b/mcp", [""])):
                with Web(served.origin + path, STATELESS) as web:
                    assert names_in(web.post("tools/list").json()) == [f"{each}keep" for each in prefixes]
                    for prefix in prefixes:
                        assert (
                            "Unknown tool" in web.post("tools/call", {"name": f"{prefix}drop"}, REPORT).text
                        )
                        assert "result" in web.post("tools/call", {"name": f"{prefix}keep"}, REPORT).json()
        assert "drop" not in repr(remote.received)
    with Run(tmp_path, *settings, revision="2025-03-26", target=[*target, "a"]) as run:
        run.send([{"jsonrpc": "2.0", "id": 9, "method": "tools/call", "params": {"name": "drop"}}])
        assert run.receive()["error"]["code"] == -32602
        assert b"drop" not in b"".join(run.report()["received"])


@pytest.mark.parametrize("key", ["Params", "param\u017f", "METHOD"])
def test_a_hidden_tool_is_refused_in_any_letter_case(tmp_path, key):
    with Run(tmp_path, "tools.drop.hidden=true") as run:
        call = {"method": "tools/call", "params": {"name": "keep"}, key: {"name": "drop"}}
        if key == "METHOD":
            call = {"method": "ping", key: "tools/call", "params": {"name": "drop"}}
        run.send({"jsonrpc": "2.0", "id": 9, **call})
        assert run.receive()["error"]["message"] == "Unknown tool: drop"
        assert b"drop" not in b"".join(run.report()["received"])


def test_a_client_need_not_wait_for_the_handshake(tmp_path):
    servers = {name: scripted(tmp_path, tools=tools("t")) for name in "ab"}
    with merged(tmp_path, revision=None, **servers) as run:
        messages = [
            request(1, "initialize", initialize()),
            {"jsonrpc": "2.0", "method": "notifications/initialized"},
            request(2, "tools/list"),
            request(3, "tools/call", {"name": "b__t"}, script=REPORT),
        ]
        run.send("\n".join(map(json.dumps, messages)).encode())
        first, *others = (run.receive() for _ in range(3))
        listed, called = sorted(others, key=lambda each: each["id"])
        assert (first["id"], names_in(listed), "pid" in called["result"]) == (1, ["a__t", "b__t"], True)


def test_a_call_does_not_overtake_a_notification(tmp_path):
    with merged(tmp_path, a=scripted(tmp_path), b=scripted(tmp_path)) as run:
        received(run, "a")
        notice = {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"}
        call = request(9, "tools/call", {"name": "a__t"}, script=REPORT)
        run.send(f"{json.dumps(notice)}\n{json.dumps(call)}".encode())
        assert json.loads(bytes_of({"data": run.receive()["result"]["received"][-2]})) == notice


def test_an_empty_cursor_is_followed_and_repeats_nothing(tmp_path):
    program = """import json, sys
pages = json.loads(sys.argv[1])
for request in map(json.loads, sys.stdin):
    print(json.dumps({"id": request["id"], **pages["cursor" in request["params"]]}), flush=True)"""
    first = {"result": {"tools": tools("t"), "nextCursor": ""}}
    seconds = {"more": {"result": {"tools": tools("u")}}, "again": first, "odd": {"error": {"code": -32603}}}
    servers = {
        name: [sys.executable, "-S", "-c", program, json.dumps([first, second])]
        for name, second in seconds.items()
    }
    with merged(tmp_path, revision=STATELESS, **servers) as run:
        assert names_in(run.ask("tools/list")) == ["more__t", "more__u", "again__t", "odd__t"]


def test_a_list_without_an_end_is_cut_and_logged(tmp_path):
    program = """import json, sys
for page, request in enumerate(map(json.loads, sys.stdin)):
    result = {"tools": [{"name": f"t{page}"}], "nextCursor": str(page), "padding": "." * 9_000_000}
    print(json.dumps({"id": request["id"], "result": result if request["method"] == "tools/list" else {}}))"""
    servers = {"endless": [sys.executable, "-Su", "-c", program], "dead": DEAD}
    with merged(tmp_path, revision=STATELESS, **servers) as run:
        eventually(lambda: len(names_in(run.ask("tools/list"))) == 4)
        assert "list cut" in run.log


def test_read_stored_reads_for_a_server_without_it_and_never_reaches_a_namesake(tmp_path):
    theirs = {"read_stored": [sending(tmp_path, reply({"content": [samples.text("the server's own")]}))]}
    servers = {"a": scripted(tmp_path, tools=tools("read_stored"), scripts=theirs), "b": scripted(tmp_path)}
    settings = ("servers.a.links.tool=true", "servers.b.limits.text_bytes=2000", "auth.tokens=ada,bob")
    long = [sending(tmp_path, reply({"content": [samples.text("hay\n" * 10_000 + "a needle")]}))]
    with (
        Serve(tmp_path, *settings, target=configured(tmp_path / "c.toml", servers)) as served,
        Web(served.url, STATELESS) as web,
    ):
        [uri] = stored_uris(web.post("tools/call", {"name": "b__t"}, long, headers=bearer("ada")).json())
        search = {"name": "read_stored", "arguments": {"uri": uri, "find": "needle"}}
        assert "a needle" in web.post("tools/call", search, headers=bearer("ada")).text
        assert "No such stored content" in web.post("tools/call", search, headers=bearer("bob")).text
        assert (
            "server's own" in web.post("tools/call", {"name": "a__read_stored"}, headers=bearer("ada")).text
        )


@pytest.mark.parametrize("token", [None, "a-token"])
def test_a_marker_is_read_anywhere_and_restored_only_at_its_own_server(tmp_path, token):
    page = f"before data:image/png;base64,{samples.b64(samples.PNG + bytes(20_000))} after"
    script = [sending(tmp_path, reply({"content": [samples.text(page)]}))]
    target = configured(tmp_path / "c.toml", {name: scripted(tmp_path) for name in "ab"})
    auth = [f"auth.tokens={token}"] if token else []
    with Serve(tmp_path, "profile=claude-desktop", "speech.model=none", *auth, target=target) as served:
        (web := Web(served.url)).http.headers.update(bearer(token) if token else {})

        def call(name, script=None, **arguments):
            return web.post("tools/call", {"name": name, "arguments": arguments}, script).json()["result"]

        with web:
            marked = call("b__t", script)["content"][0]["text"]
            [uri] = re.findall(r"use read_stored on (\S+)", marked)
            assert "image" in [block["type"] for block in call("read_stored", uri=uri)["content"]]
            sent = json.loads(bytes_of({"data": call("b__t", REPORT, text=marked)["received"][-1]}))
            assert sent["params"]["arguments"] == {"text": page}
            assert "came from another server" in repr(call("a__t", REPORT, text=marked))


@pytest.mark.parametrize("size", [1000, 100_000])
def test_a_session_keeps_only_the_gist_of_a_large_handshake(tmp_path, size):
    hello = initialize() | {"capabilities": {"experimental": {"x": {"text": "x" * size}}}}
    gist = initialize() | {"clientInfo": {"name": "test", "version": "unknown"}}
    with merged(tmp_path, revision=None, a=scripted(tmp_path), b=scripted(tmp_path)) as run:
        run.ask("initialize", hello)
        assert received(run, "a")[0]["params"] == (hello if size == 1000 else gist)
    with Run(tmp_path, revision=None) as run:
        run.ask("initialize", hello)
        first = json.loads(run.report()["received"][0])
        run.ask("ping", script=[["exit", 1]])
        replayed = json.loads(run.report()["received"][0])
        assert (first["params"], replayed["params"]) == (hello, hello if size == 1000 else gist)


def test_subscribed_resources_are_bounded_and_given_back(tmp_path):
    def subscribe(uri, script=None):
        return (
            run.ask("resources/subscribe", {"uri": f"merged://{uri}"}, script).get("error", {}).get("message")
        )

    refusal = sending(tmp_path, {"jsonrpc": "2.0", "id": "$ID", "error": {"code": -32002, "message": "No"}})
    with merged(tmp_path, a=scripted(tmp_path), b=scripted(tmp_path)) as run:
        assert "8,192 characters" in subscribe("a/doc://" + "x" * 9000)
        assert subscribe("a/doc://refused", [refusal]) == "No"
        assert {subscribe(f"{'ab'[number % 2]}/doc://{number}") for number in range(1000)} == {None}
        assert "1,000 resources at most" in subscribe("b/doc://more")
        assert (subscribe("a/doc://0"), "doc://more" in repr(received(run, "b"))) == (None, False)
        run.ask("resources/unsubscribe", {"uri": "merged://a/doc://0"})
        assert subscribe("b/doc://more") is None


def test_stateless_subscriptions_are_bounded_and_given_back(tmp_path):
    def listen(**wanted):
        id = run.start("subscriptions/listen", {"notifications": wanted})
        return id, run.receive().get("error", {}).get("message")

    with merged(tmp_path, revision=STATELESS, a=scripted(tmp_path), b=scripted(tmp_path)) as run:
        many = [f"merged://a/doc://{number}" for number in range(1000)]
        assert "1,000 resources at most" in listen(resourceSubscriptions=many, taskIds=["a__1"])[1]
        held = dict(listen() for _ in range(1000))
        assert set(held.values()) == {None}
        assert "1,000 subscriptions at most" in listen()[1]
        run.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": min(held)}})
        eventually(lambda: listen()[1] is None)


def test_a_flood_of_notices_follows_the_acknowledgement_in_order(tmp_path):
    meta = {"io.modelcontextprotocol/subscriptionId": "$ID"}
    changed = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    flood = sending(tmp_path, *(changed | {"params": {"n": n, "_meta": meta}} for n in range(600)))
    servers = {"a": scripted(tmp_path, methods={"subscriptions/listen": [flood]}), "b": scripted(tmp_path)}
    target = configured(tmp_path / "c.toml", servers)
    hasty = hastened("layers.merge.member", WAIT_SECONDS=1, START_SECONDS=1)
    with (
        Serve(tmp_path, target=target, program=hasty) as served,
        Web(served.url, STATELESS) as web,
        web.stream("subscriptions/listen", {"notifications": {"toolsListChanged": True}}) as events,
    ):
        assert next(events)["method"] == "notifications/subscriptions/acknowledged"
        assert [next(events)["params"]["n"] for _ in range(600)] == list(range(600))


def test_a_task_that_the_client_runs_is_known_only_to_the_server_that_asked(tmp_path):
    def asks(server, method, **params):
        question = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        run.start("tools/call", {"name": f"{server}__t"}, [sending(tmp_path, question)])

    def answer(result):
        run.send({"jsonrpc": "2.0", "id": (question := run.receive())["id"], "result": result})
        return question["params"]

    def got(server, id):
        return next((each for each in received(run, server) if each.get("id") == id), None)

    tasks = {server: {"taskId": f"{server}__of-{server}", "status": "working"} for server in "ab"}
    with merged(tmp_path, a=scripted(tmp_path), b=scripted(tmp_path)) as run:
        asked = {}
        for server, task in tasks.items():
            asks(server, "elicitation/create", task={}, _meta={"progressToken": f"for-{server}"})
            asked[server] = answer({"task": task})
            assert got(server, "elicitation/create")["result"] == {"task": task}
        for method in ("tasks/get", "tasks/result", "tasks/cancel"):
            asks("b", method, taskId="a__of-a")
            assert eventually(lambda method=method: got("b", method))["error"]["code"] == -32602
            asks("a", method, taskId="a__of-a")
            assert answer(tasks["a"]) == {"taskId": "a__of-a"}
            assert got("a", method)["result"] == tasks["a"]
        asks("b", "tasks/list")
        answer({"tasks": list(tasks.values())})
        assert got("b", "tasks/list")["result"] == {"tasks": [tasks["b"]]}
        run.send({"jsonrpc": "2.0", "method": "notifications/tasks/status", "params": tasks["a"]})
        run.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": asked["a"]["_meta"]})
        assert [each["params"] for each in received(run, "a")[-3:-1]] == [
            tasks["a"],
            {"progressToken": "for-a"},
        ]
        assert not re.search("(of|for)-a", repr(received(run, "b")))
