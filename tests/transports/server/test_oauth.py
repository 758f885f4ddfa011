"""Servers that do their own OAuth: the client signs in through the gateway, or the gateway signs in."""

import json
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth

from tests import samples
from tests.harness import (
    GATEWAY,
    PATIENCE,
    STATELESS,
    Run,
    Serve,
    eventually,
    free_port,
    http_server,
    options,
)
from tests.servers.threaded import CLIENT_ID, CLIENT_SECRET, Issuer, bearer
from tests.web import Web

WHOAMI = {"name": "whoami", "arguments": {}}
BROWSER = """#!{python}
import json, os, sys, urllib.request
print("noise from the browser", flush=True)
with open({visits!r}, "a") as visits:
    print(json.dumps({{"stdin": sys.stdin.read(), "env": list(os.environ)}}), file=visits)
urllib.request.urlopen(sys.argv[1]).read()
"""


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


@contextmanager
def protected(folder, issuer, transport="streamable-http", public_origin=None):
    port = free_port()
    arguments = (transport, public_origin or f"http://127.0.0.1:{port}", f"{issuer.origin}/keys")
    with http_server(folder, "protected.py", *arguments, port=port) as server:
        server.url = f"{server.origin}/{'sse' if transport == 'sse' else 'mcp'}"
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory, issuer):
    with protected(tmp_path_factory.mktemp("server"), issuer) as server:
        yield server


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory, issuer):
    folder, port = tmp_path_factory.mktemp("sidecar"), free_port()
    settings = ("forward_auth=true", "http.allowed_hosts=media.test", "http.allowed_origins=https://app.test")
    with (
        protected(folder, issuer, public_origin=f"http://127.0.0.1:{port}") as server,
        Serve(folder, *settings, target=[server.url], port=port) as gateway,
    ):
        yield gateway


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_an_sdk_client_signs_in_through_the_gateway(sidecar, tmp_path, mode):
    visited = []

    async def browse(url):
        async with httpx2.AsyncClient(follow_redirects=True) as browser:
            visited.extend(str(each.url) for each in (await browser.get(url)).history)

    (photo := tmp_path / "photo").write_bytes(samples.JPEG)
    async with Client(sidecar.url, mode=mode, auth=BrowserAuth("test", open_url=browse)) as client:
        assert (client.protocol_version == STATELESS) == (mode == "auto")
        assert (await client.call_tool("whoami")).content[0].text == "ada"
        assert (await client.call_tool("image", {"path": str(photo)})).content[0].mime_type == "image/jpeg"
    assert all(url.startswith(f"{sidecar.origin}/authorize") for url in visited[1:])


def test_the_servers_refusals_reach_the_client(sidecar, issuer):
    with Web(sidecar.url, STATELESS) as web:
        anonymous = web.post("tools/call", WHOAMI)
        unentitled = web.post("tools/call", WHOAMI, headers=bearer(issuer.token("bob")))
    assert (anonymous.status_code, unentitled.status_code) == (401, 403)
    assert (
        f"{sidecar.origin}/.well-known/oauth-protected-resource/mcp" in anonymous.headers["www-authenticate"]
    )
    assert "insufficient_scope" in unentitled.headers["www-authenticate"]


def test_host_is_rewritten_and_origin_is_checked_then_dropped(sidecar, issuer):
    """The SDK server itself would answer this Host with 421 and this Origin with 403."""
    public = bearer(issuer.token("bob", scope="media")) | {"host": "media.test", "origin": "https://app.test"}
    with Web(sidecar.url, STATELESS) as web:
        assert web.post("tools/call", WHOAMI, headers=public).json()["result"]["content"][0]["text"] == "bob"
        assert (
            web.post("tools/call", WHOAMI, headers=public | {"origin": "https://else.test"}).status_code
            == 403
        )


def test_only_oauth_paths_are_relayed(sidecar):
    assert httpx2.get(f"{sidecar.origin}/.well-known/oauth-authorization-server").json()["token_endpoint"]
    assert httpx2.post(f"{sidecar.origin}/.well-known/oauth-x/%2e%2e/%2e%2e/mcp").status_code == 404
    assert httpx2.post(f"{sidecar.origin}/token", content=bytes(100_000)).status_code == 413


def test_a_client_may_leave_in_the_middle_of_a_relayed_request(sidecar):
    with socket.create_connection(("127.0.0.1", httpx2.URL(sidecar.origin).port)) as leaving:
        leaving.sendall(b"POST /token HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf")
    assert httpx2.get(f"{sidecar.origin}/healthz").status_code == 200
    assert "internal error" not in sidecar.log


def credentials(issuer_url, secret=CLIENT_SECRET):
    settings = {"grant": "client_credentials", "issuer": issuer_url, "client_id": CLIENT_ID}
    return [
        f"oauth.{key}={value}"
        for key, value in (settings | {"client_secret": secret, "scopes": "media"}).items()
    ]


def grants(issuer):
    return sum(each.path == "/token" for each in issuer.received)


def test_serve_signs_in_once_with_client_credentials(tmp_path, issuer, server):
    before = grants(issuer)
    with (
        Serve(tmp_path, *credentials(issuer.origin), target=[server.url]) as gateway,
        Web(gateway.url, STATELESS) as web,
    ):
        for headers in ({}, bearer(issuer.token("bob", scope="media"))):
            assert (
                web.post("tools/call", WHOAMI, headers=headers).json()["result"]["content"][0]["text"]
                == CLIENT_ID
            )
        eventually(lambda: httpx2.get(f"{gateway.origin}/readyz").status_code == 200)
    assert grants(issuer) == before + 1


def test_the_token_follows_a_redirect_within_the_server(tmp_path, issuer, server):
    with Run(tmp_path, *credentials(issuer.origin), target=[f"{server.url}/"]) as gateway:
        assert gateway.ask("tools/call", WHOAMI)["result"]["content"][0]["text"] == CLIENT_ID


def test_the_token_goes_to_an_sse_servers_endpoint(tmp_path, issuer):
    with (
        protected(tmp_path, issuer, "sse") as server,
        Run(tmp_path, *credentials(issuer.origin), target=[server.url]) as gateway,
    ):
        assert gateway.ask("tools/call", WHOAMI)["result"]["content"][0]["text"] == CLIENT_ID


def test_a_wrong_secret_is_an_error_that_does_not_quote_it(tmp_path, issuer, server):
    settings = credentials(issuer.origin, "a-wrong-secret")
    with Run(tmp_path, *settings, target=[server.url], revision=STATELESS) as gateway:
        message = gateway.ask("tools/list")["error"]["message"]
    assert "could not be signed in to" in message
    assert "a-wrong-secret" not in message + gateway.log


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms do not take their state folder from XDG")
def test_run_signs_in_with_a_browser_once(tmp_path, server):
    browser, visits, state = tmp_path / "browser", tmp_path / "visits", tmp_path / "state"
    browser.write_text(BROWSER.format(python=sys.executable, visits=str(visits)))
    browser.chmod(0o700)
    # With no PATH or DISPLAY there is no real browser to fall back on.
    env = {"BROWSER": str(browser), "XDG_STATE_HOME": str(state), "HOME": str(tmp_path), "PATH": ""}
    env["MCP_MEDIA_GATEWAY_OAUTH__GRANT"] = "browser"
    for revision in ("2025-11-25", STATELESS):
        # Run reads every line of stdout as JSON, so it would fail on the browser's noise.
        with Run(tmp_path, target=[server.url], env=env, revision=revision) as gateway:
            assert gateway.ask("tools/call", WHOAMI)["result"]["content"][0]["text"] == "ada"
    [visit] = map(json.loads, eventually(visits.read_text).splitlines())
    assert visit["stdin"] == ""
    assert "MCP_MEDIA_GATEWAY_OAUTH__GRANT" not in visit["env"]
    [tokens] = (state / "mcp-media-gateway").iterdir()
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("settings", "authority", "reason"),
    [
        (["oauth.grant=browser"], "127.0.0.1:{}", "only with run"),
        (["forward_auth=true", "transport=sse"], "127.0.0.1:{}", "Streamable HTTP"),
        (["forward_auth=true", "auth.tokens=a-static-token"], "127.0.0.1:{}", "auth.tokens"),
        (
            ["forward_auth=true", "--header=authorization: Bearer mine"],
            "127.0.0.1:{}",
            "Authorization header",
        ),
        (["forward_auth=true"], "me:password@127.0.0.1:{}", "password in the URL"),
        (credentials("http://127.0.0.1:0"), "127.0.0.1:0", "URL"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(tmp_path, server, settings, authority, reason):
    url = f"http://{authority.format(server.port)}/mcp"
    command = [*GATEWAY, "serve", "--port", "0", *options(tmp_path, *settings), url]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert reason in ended.stderr
