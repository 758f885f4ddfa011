"""SIGHUP under `serve`, and the settings that exist for it."""

import re
import signal
import subprocess
import threading
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx2
import pytest

from mcp_media_gateway.config import load, serving
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.store import Stored
from mcp_media_gateway.transports.client.http.downloads import _disposition
from tests import samples
from tests.harness import (
    GATEWAY,
    PATIENCE,
    STATELESS,
    Run,
    Serve,
    bytes_of,
    configured,
    eventually,
    http_server,
    options,
    reply,
    request,
    scripted,
    sending,
    stored_uris,
)
from tests.servers.threaded import Issuer, Upstream, bearer
from tests.transports.client.test_operations import measured
from tests.web import Web

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")
REPORT = [["report", None]]
TOOLS = [{"name": "t", "inputSchema": {"type": "object"}}]


class Reloading(Serve):
    def __init__(self, folder, servers, text=""):
        self.file = folder / "c.toml"
        super().__init__(folder, target=configured(self.file, servers, text))

    def reload(self, servers, text=""):
        """The lines that it logs."""
        before = len(self.log)
        configured(self.file, servers, text)
        self.process.send_signal(signal.SIGHUP)
        return eventually(lambda: " reload" in (log := self.log[before:]) and log).splitlines()

    @contextmanager
    def client(self, path="/mcp", token=None, revision="2025-11-25"):
        web = Web(self.origin + path, revision)
        web.http.headers.update(bearer(token) if token else {})
        with web:
            yield web


def pid(web, tool):
    return web.post("tools/call", {"name": tool}, REPORT).json()["result"]["pid"]


def test_twenty_reloads_under_load_fail_no_request_and_leave_no_process(tmp_path):
    current, used, done = [0], {}, threading.Event()

    def tokens(number):
        return f'auth.callers.ada = ["t{number}", "t{number + 1}"]\nauth.tokens = ["guest{number}"]'

    def keep_calling(web, tool):
        answers = []
        while not done.wait(0.005):
            used[web] = current[0]
            response = web.post("tools/call", {"name": tool}, small, headers=bearer(f"t{used[web]}"))
            answers.append(response.json().get("result"))
        return answers

    small = [sending(tmp_path, reply({"content": []}))]
    with Upstream() as remote:
        steady, extra = {"a": scripted(tmp_path), "web": remote.url}, {"extra": scripted(tmp_path)}
        with (
            Reloading(tmp_path, steady, tokens(0)) as served,
            served.client("/mcp", "t0") as merged,
            served.client("/a/mcp", "t0") as plain,
            served.client("/mcp", "t0", STATELESS) as stateless,
            served.client("/web/mcp", "t0") as forwarded,
            ThreadPoolExecutor(4) as pool,
        ):
            clients = [(merged, "a__t"), (plain, "t"), (stateless, "a__t"), (forwarded, "t")]
            pids = {pid(*each) for each in clients[:3]}
            loads = [pool.submit(keep_calling, *each) for each in clients]
            try:
                for number in range(1, 21):
                    current[0] = number  # as in any rotation, clients move on before the old token goes
                    eventually(lambda: list(used.values()) == current * 4)
                    served.reload(steady | (extra if number % 2 else {}), tokens(number))
                    with served.client("/extra/mcp", f"guest{number}", STATELESS) as guest:
                        assert guest.post("ping").status_code == (200 if number % 2 else 404)
                        assert guest.post("ping", headers=bearer(f"t{number - 1}")).status_code in (401, 404)
            finally:
                done.set()
            for each in loads:
                assert len(each.result()) >= 20
                assert all(result == {"content": []} for result in each.result())
            eventually(lambda: {child.pid for child in served.children} == pids)


def test_a_new_idle_time_applies_to_open_sessions(tmp_path):
    servers = {"a": scripted(tmp_path)}
    with Reloading(tmp_path, servers) as served, served.client():
        assert served.children
        served.reload(servers, "http.idle_seconds = 0.5")
        eventually(lambda: not served.children)


LINKING = 'content.link_types = ["application/pdf"]\nlinks.tool = true\n'


def link(web, folder, tool="t"):
    script = [sending(folder, reply({"content": [samples.blob(samples.pdf(), "application/pdf")]}))]
    [uri] = stored_uris(web.post("tools/call", {"name": tool}, script).json())
    return uri


def can_read(web, uri, server="a"):
    """By each of the three ways."""
    read = web.post("resources/read", {"uri": uri}).json()
    shown = web.post("tools/call", {"name": "read_stored", "arguments": {"uri": uri}}).json()
    download = web.http.get(httpx2.URL(web.url).join(f"/{server}/stored/{uri[-32:]}"))
    return {"result" in read, not shown.get("result", {"isError": True}).get("isError"), download.is_success}


def test_a_token_that_is_given_a_name_keeps_its_sessions_and_links(tmp_path):
    with http_server(tmp_path, "sdk.py", "json") as remote:
        servers = {"a": scripted(tmp_path, tools=TOOLS), "web": f"{remote.origin}/mcp"}
        with (
            Reloading(tmp_path, servers, LINKING + 'auth.tokens = ["old", "other"]') as served,
            served.client("/mcp", "old") as merged,
            served.client("/a/mcp", "old") as plain,
            served.client("/a/mcp", "old", STATELESS) as stateless,
            served.client("/web/mcp", "old") as forwarded,
            served.client("/a/mcp", "other") as stranger,
        ):
            held = {merged: "a__t", plain: "t", stateless: "t"}
            pids = {web: pid(web, tool) for web, tool in held.items()}
            uris = [link(plain, tmp_path)]
            for tokens, token in (('"old", "new"', "old"), ('"old", "new"', "new"), ('"new"', "new")):
                served.reload(servers, LINKING + f'auth.tokens = ["other"]\nauth.callers.ada = [{tokens}]')
                for web in (*held, forwarded):
                    web.http.headers.update(bearer(token))
                assert {web: pid(web, tool) for web, tool in held.items()} == pids
                assert forwarded.post("ping").json()["result"] == {}
                assert forwarded.post("ping", headers=bearer("other")).status_code == 404
                with served.client("/a/mcp", token) as newer:
                    uris.append(link(newer, tmp_path))
                    for uri in (uris[0], uris[-1]):
                        assert all(can_read(web, uri) == {True} for web in (*held, newer))
                        assert can_read(stranger, uri) == {False}
            assert plain.post("ping", headers=bearer("old")).status_code == 401

            served.reload(servers, LINKING + 'auth.tokens = ["old"]\nauth.callers.ada = ["new"]')
            with served.client("/a/mcp", "old") as unnamed_again:
                assert can_read(unnamed_again, uris[-1]) == {False}


def test_a_token_that_is_given_a_name_keeps_its_links_after_a_restart(tmp_path):
    servers = {"a": scripted(tmp_path)}
    with (
        Reloading(tmp_path, servers, LINKING + 'auth.tokens = ["old"]') as served,
        served.client("/mcp", "old") as web,
    ):
        uri = link(web, tmp_path)
    with (
        Reloading(tmp_path, servers, LINKING + 'auth.callers.ada = ["old", "new"]') as served,
        served.client("/mcp", "new") as web,
    ):
        assert can_read(web, uri) == {True}


def test_once_its_token_has_a_name_an_older_session_stores_under_that_name(tmp_path):
    servers = {"a": scripted(tmp_path)}
    with (
        Reloading(tmp_path, servers, LINKING + 'auth.tokens = ["old"]') as served,
        served.client("/mcp", "old") as web,
    ):
        served.reload(servers, LINKING + 'auth.callers.ada = ["old", "new"]')
        uri = link(web, tmp_path)
    with (
        Reloading(tmp_path, servers, LINKING + 'auth.callers.ada = ["new"]') as served,
        served.client("/mcp", "new") as web,
    ):
        assert can_read(web, uri) == {True}


@pytest.mark.parametrize(("names", "tool"), [("a", "t"), ("ab", "a__t")])
def test_links_outlive_a_reload_to_observe(tmp_path, names, tool):
    servers = {name: scripted(tmp_path, tools=TOOLS) for name in names}
    with Reloading(tmp_path, servers, LINKING) as served, served.client() as web:
        uri = link(web, tmp_path, tool)
        served.reload(servers, LINKING + 'mode = "observe"')
        assert can_read(web, uri) == {True}


def test_a_session_and_its_links_outlive_a_token_and_follow_new_policies(tmp_path):
    servers = {name: scripted(tmp_path, tools=TOOLS) for name in "ab"}
    document = samples.blob(samples.pdf(), "application/pdf")
    document["resource"]["uri"] = "file:///reports/Q3%20r%C3%A9sum%C3%A9.pdf"
    linking = 'content.link_types = ["application/pdf"]\n'
    with (
        Reloading(tmp_path, servers, linking + 'auth.callers.ada = ["old"]') as served,
        served.client("/mcp", "old") as web,
        served.client("/a/mcp", "old") as plain,
    ):
        before = pid(web, "a__t")
        script = [sending(tmp_path, reply({"content": [document]}))]
        [uri] = stored_uris(web.post("tools/call", {"name": "b__t"}, script).json())
        served.reload(servers, 'hidden = true\nauth.callers.ada = ["new"]')
        for each, tool in ((web, "a__t"), (plain, "t")):
            assert each.post("ping").status_code == 401
            each.http.headers.update(bearer("new"))
            with each.listen() as events:
                assert next(events)["method"] == "notifications/tools/list_changed"
            assert "Unknown tool" in each.post("tools/call", {"name": tool}).text
        assert "result" in web.post("resources/read", {"uri": uri}).json()
        download = web.http.get(f"{served.origin}/b/stored/{uri[-32:]}")
        assert download.headers["content-disposition"] == (
            "attachment; filename=\"Q3 resume.pdf\"; filename*=UTF-8''Q3%20r%C3%A9sum%C3%A9.pdf"
        )
        served.reload(servers, 'auth.callers.ada = ["new"]')
        assert pid(web, "a__t") == before
        served.reload(servers, 'auth.callers.bob = ["other"]')
        eventually(lambda: not served.children)


@pytest.mark.parametrize("revoked", ["old", "guest"], ids=["the caller stays", "the caller goes"])
def test_a_revoked_token_loses_its_streams_and_no_other_does(tmp_path, revoked):
    def streams(token):
        """Of each kind: held, merged and forwarded; a GET, a subscription and HTTP+SSE."""
        opened, wanted = {}, {"notifications": {"toolsListChanged": True}}
        for base in ("/held", "", "/web"):
            web = stack.enter_context(served.client(f"{base}/mcp", token))
            opened[base, "get"] = web, stack.enter_context(web.listen())
            web = stack.enter_context(served.client(f"{base}/mcp", token, STATELESS))
            opened[base, "listen"] = (
                web,
                (events := stack.enter_context(web.stream("subscriptions/listen", wanted))),
            )
            assert next(events)["method"] == "notifications/subscriptions/acknowledged"
        sse = httpx2.stream("GET", f"{served.origin}/held/sse", headers=bearer(token), timeout=PATIENCE)
        opened["/held", "sse"] = None, (events := iter(httpx2.EventSource(stack.enter_context(sse))))
        next(events)
        return opened

    def tokens(*dropped):
        ada, guests = (sorted({*each} - {*dropped}) for each in (("old", "new"), ("guest", "other")))
        return f"auth.callers.ada = {ada}\nauth.tokens = {guests}\n"

    meta = {"io.modelcontextprotocol/subscriptionId": "$ID"}
    taken = {
        "jsonrpc": "2.0",
        "method": "notifications/subscriptions/acknowledged",
        "params": {"_meta": meta},
    }
    held = scripted(tmp_path, methods={"subscriptions/listen": [sending(tmp_path, taken)]})
    with http_server(tmp_path, "sdk.py", "streamable-http") as remote, ExitStack() as stack:
        servers = {"held": held, "web": f"{remote.origin}/mcp"}
        served = stack.enter_context(Reloading(tmp_path, servers, tokens()))
        lost, kept = streams(revoked), streams("new")
        served.reload(servers, tokens(revoked))
        for (_, kind), (_, events) in lost.items():
            assert ["result" in each for each in events] == ([True] if kind == "listen" else [])
        kept["/web", "listen"][0].post("tools/call", {"name": "announce"})
        served.reload(servers, tokens(revoked) + "hidden = true")
        for key in (("/web", "listen"), ("", "listen"), ("", "get"), ("/held", "get")):
            assert next(kept[key][1])["method"] == "notifications/tools/list_changed"
        if revoked == "old":
            (web := lost["/held", "get"][0]).http.headers.update(bearer("new"))
            with web.listen() as events:
                assert next(events)["method"] == "notifications/tools/list_changed"


@pytest.mark.parametrize(("path", "tool"), [("/mcp", "b__t"), ("/b/mcp", "t")])
def test_a_call_in_flight_outlives_its_server(tmp_path, path, tool):
    servers = {name: scripted(tmp_path) for name in "ab"}
    script = [["stderr", "working"], ["sleep", 1], *REPORT]
    with Reloading(tmp_path, servers) as served, served.client(path) as web, ThreadPoolExecutor() as pool:
        answer = pool.submit(web.post, "tools/call", {"name": tool}, script)
        eventually(lambda: "working" in served.log)
        served.reload({"a": servers["a"]})
        gone = answer.result().json()["result"]["pid"]
        eventually(lambda: gone not in [child.pid for child in served.children])
        assert re.search("Unknown tool|Not Found", web.post("tools/call", {"name": tool}, REPORT).text)


def test_a_second_server_makes_the_endpoint_merged_and_earlier_clients_carry_on(tmp_path):
    servers = {name: scripted(tmp_path, tools=TOOLS) for name in "ab"}
    with (
        Reloading(tmp_path, {"a": servers["a"]}) as served,
        served.client() as early,
        served.client(revision=STATELESS) as stateless,
    ):
        before = pid(early, "t")
        served.reload(servers)
        assert pid(early, "t") == before
        assert pid(stateless, "t") == pid(stateless, "a__t") != pid(stateless, "b__t")


def test_an_earlier_client_without_a_session_carries_on(tmp_path):
    with Upstream() as remote, Reloading(tmp_path, {"a": remote.url}) as served, served.client() as early:
        assert "mcp-session-id" not in early.http.headers
        served.reload({"a": remote.url, "b": scripted(tmp_path)})
        assert "result" in early.post("tools/call", {"name": "t"}).json()


def test_an_ended_merged_session_reaches_no_server(tmp_path):
    with Upstream() as remote, Reloading(tmp_path, {"a": remote.url}) as served:
        served.reload({"a": remote.url, "b": scripted(tmp_path)})
        with served.client() as merged:
            assert merged.http.delete(merged.url).status_code == 200
            assert merged.post("tools/call", {"name": "b__secret"}).status_code == 404
        assert "secret" not in repr(remote.received)


def test_an_earlier_client_on_sse_carries_on(tmp_path):
    servers = {name: scripted(tmp_path) for name in "ab"}
    with (
        Reloading(tmp_path, {"a": servers["a"]}) as served,
        httpx2.stream("GET", f"{served.origin}/sse", timeout=PATIENCE) as stream,
    ):
        events = iter(httpx2.EventSource(stream))
        url = served.origin + next(events).data
        served.reload(servers)
        assert (
            httpx2.post(url, json=request(1, "tools/call", {"name": "t"}, script=REPORT)).status_code == 202
        )
        assert '"pid"' in next(events).data


def test_a_merged_session_keeps_its_subscriptions_when_their_server_changes(tmp_path):
    def received():
        lines = web.post("tools/call", {"name": "b__t"}, REPORT).json()["result"]["received"]
        return b"".join(bytes_of({"data": line}) for line in lines)

    servers = {name: scripted(tmp_path) for name in "ab"}
    with Reloading(tmp_path, servers) as served, served.client() as web:
        assert "result" in web.post("resources/subscribe", {"uri": "merged://b/doc://x"}).json()
        served.reload(servers | {"b": scripted(tmp_path)})
        eventually(lambda: b'"doc://x"' in received(), 10)


FOLDERS = 'files.folders = ["."]\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("auth.tokens = [", "c.toml"),
        ('auth.tokens = ["new"]\nimages.max_egde = 1', "did you mean images.max_edge"),
        ("[auth.callers]", "would let anyone in"),
        ('auth.callers = {a = ["new"], b = ["new"]}', "another caller has too"),
        (FOLDERS + 'auth.callers = {a = ["new"], b = ["other"]}', "files.folders is for one caller"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(tmp_path, text, cause):
    servers = {"a": scripted(tmp_path)}
    with Reloading(tmp_path, servers, 'auth.tokens = ["old"]') as served, served.client(token="old") as web:
        [line] = served.reload(servers, text)
        assert ("reload refused" in line, cause in line) == (True, True)
        assert [web.post("ping", headers=bearer(each)).status_code for each in ("old", "new")] == [200, 401]


def test_reloads_are_counted(tmp_path):
    servers = {"a": scripted(tmp_path)}
    with Reloading(tmp_path, servers) as served:
        for text in ("", "no_such_setting = 1", "not TOML"):
            served.reload(servers, text)
        assert [measured(served, "reloads_total", outcome=each) for each in ("applied", "refused")] == [1, 2]


def test_a_setting_that_needs_a_restart_is_named_and_the_rest_applies(tmp_path):
    servers = {"a": scripted(tmp_path)}
    with Reloading(tmp_path, servers) as served, served.client(revision=STATELESS) as web:
        text = 'capacity.workers = 3\nhttp.host = "::1"\nhttp.allowed_origins = ["https://app.test"]'
        served.reload(servers, text)
        assert 'restart needed settings="capacity.workers http.host"' in served.log
        assert (
            "access-control-allow-origin" in web.post("ping", headers={"origin": "https://app.test"}).headers
        )


def test_run_stops_on_a_hang_up(tmp_path, request):
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests themselves may run under nohup
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, inherited))
    with Run(tmp_path) as run:
        run.process.send_signal(signal.SIGHUP)
        assert run.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    "settings",
    [
        ["auth.tokens=a,b"],
        ["auth.tokens=a", "auth.callers.b=b"],
        ["auth.issuer=i", "auth.audience=a", "auth.jwks_url=http://127.0.0.1:1"],
        ["forward_auth=true"],
        ["http.public_url=https://media.test"],
    ],
)
def test_folders_are_refused_where_there_can_be_several_callers(tmp_path, settings):
    with Upstream() as remote:
        granted = options(tmp_path, f"tools.t.files.folders={tmp_path}", *settings)
        command = [*GATEWAY, "serve", "--port", "0", *granted, remote.url]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, "files.folders is for one caller" in ended.stderr) == (2, True)


def test_folders_are_refused_on_a_public_address_without_auth(tmp_path):
    config = load(Namespace(set=["auth.none=true", f"files.folders={tmp_path}"], command=["server"]))
    serving.check(config, is_local=True)
    with pytest.raises(UsageError, match="anyone can reach this address"):
        serving.check(config, is_local=False)


def test_folders_are_granted_to_one_caller_with_two_tokens(tmp_path):
    with Serve(tmp_path, f"files.folders={tmp_path}", "auth.callers.ada=old,new") as served:
        assert httpx2.get(f"{served.origin}/healthz").status_code == 200


def test_scopes_are_advertised_and_demanded(tmp_path):
    settings = ("auth.scopes=read,write", "auth.tokens=static")
    with (
        Issuer() as issuer,
        Serve(tmp_path, *issuer.settings, *settings) as served,
        Web(served.url, STATELESS) as web,
    ):
        metadata = web.http.get(f"{served.origin}/.well-known/oauth-protected-resource/mcp").json()
        assert metadata["scopes_supported"] == ["read", "write"]
        assert 'scope="read write"' in web.post("ping").headers["www-authenticate"]
        for claims in ({}, {"scope": "read"}, {"scope": "read writer"}, {"scope": {"read": 1, "write": 1}}):
            refused = web.post("ping", headers=bearer(issuer.token("ada", **claims)))
            assert refused.status_code == 403
            assert 'error="insufficient_scope", scope="read write"' in refused.headers["www-authenticate"]
        enough = ({"scope": "write other read"}, {"scp": ["read", "write"]}, {"scp": "read write"})
        for token in ("static", *(issuer.token("ada", **claims) for claims in enough)):
            assert web.post("ping", headers=bearer(token)).status_code == 200


@pytest.mark.parametrize(
    ("name", "mime", "saved"),
    [
        ("photo.JPEG", "image/jpeg", "photo.JPEG"),
        ("photo.png", "image/jpeg", "photo.png.jpg"),
        ("script.py", "text/plain", "script.py"),
        ("../..\\.profile", "text/plain", "profile"),
        ('a"\r\nb; c.pdf', "application/pdf", "a_b_ c.pdf"),
        ("a\u202efdp.exe", "application/octet-stream", "afdp.exe.bin"),
        ("NUL.pdf", "application/pdf", "_NUL.pdf"),
        ("x" * 250 + ".pdf", "application/pdf", "x" * 200 + ".pdf"),
        ("..", "application/pdf", "id.pdf"),
        (None, "application/pdf", "id.pdf"),
    ],
)
def test_a_download_keeps_its_name_safely(name, mime, saved):
    disposition = _disposition(Stored("id", "key", mime, 0, False, None, name))
    assert disposition.partition("; filename*")[0] == f'attachment; filename="{saved}"'


def test_a_reload_that_changes_the_only_server_keeps_the_replica_ready(tmp_path):
    def status():
        return httpx2.get(f"{served.origin}/readyz").status_code

    with Reloading(tmp_path, {"a": scripted(tmp_path)}, "") as served:
        eventually(lambda: status() == 200)
        served.reload({"a": [*scripted(tmp_path, tools=TOOLS), "changed"]}, "")
        assert status() == 200
