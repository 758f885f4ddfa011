"""`wrap --remote` against real servers, and the entries that it writes, started as a client would."""

import json
import os
import re
import socket
import sys

import pytest

from tests.cli.client_files import cursor, entries, install, words
from tests.harness import STATELESS, Run, free_port, http_server
from tests.servers.threaded import Issuer, Upstream
from tests.transports.server.test_oauth import BROWSER, WHOAMI, protected


@pytest.fixture(scope="module")
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def server(tmp_path_factory, issuer):
    with protected(tmp_path_factory.mktemp("server"), issuer) as server:
        yield server


def caller(folder, entry, **variables):
    """Whom the server sees when a client starts this entry."""
    line = words(entry)
    with Run(
        folder, target=line[line.index("run") + 1 :], env=os.environ | entry["env"] | variables
    ) as gateway:
        return gateway.ask("tools/call", WHOAMI)["result"]["content"][0]["text"]


def test_a_token_reaches_the_server_and_not_the_command_line(cli, tmp_path, issuer, server):
    token = issuer.token("bob", scope="media")
    path = cursor(a={"url": f"{server.url}?key=s3cret", "headers": {"Authorization": f"Bearer {token}"}})
    before = path.read_bytes()
    assert "wrapped    a (remote server" in cli("wrap cursor --remote")
    entry = entries("cursor", path)["a"]
    assert not any(secret in str(words(entry)) for secret in (token, "s3cret", "oauth"))
    assert caller(tmp_path, entry) == "bob"
    path.write_text(path.read_text().replace(token, "renewed"))
    cli("unwrap cursor")
    assert path.read_bytes() == before.replace(token.encode(), b"renewed")


def test_codex_hands_over_its_tokens_variable(cli, tmp_path, issuer, server):
    path = install("codex", f'[mcp_servers.a]\nurl = "{server.url}"\nbearer_token_env_var = "TOKEN"\n')
    cli("wrap codex --remote")
    entry = entries("codex", path)["a"]
    assert "TOKEN" in entry["env_vars"]
    assert caller(tmp_path, entry, TOKEN=issuer.token("eve", scope="media")) == "eve"


def test_under_codex_a_remote_server_is_still_reached_through_the_proxy(cli, tmp_path, monkeypatch):
    def state():
        return json.loads(cli("status --json"))["clients"][0]["servers"][0]["state"]

    monkeypatch.setattr("mcp_media_gateway.client_files.admission.admit", lambda *_: [])
    path = install("codex", text := f'[mcp_servers.a]\nurl = "http://127.0.0.1:{free_port()}/mcp"\n')
    cli("wrap codex --remote")
    wrapped = path.read_text()
    path.write_text(re.sub(r"env_vars = .*\n", "", wrapped))  # as 0.2.0 wrote it
    assert state() == "outdated"
    assert "  updated  " in cli("wrap codex")
    assert (path.read_text(), state()) == (wrapped, "wrapped")

    entry = entries("codex", path)["a"]
    with Upstream() as proxy:
        users = {name: text for name, text in os.environ.items() if not name.lower().endswith("_proxy")}
        users["HTTP_PROXY"] = proxy.origin
        passed = ["HOME", "USERPROFILE", "SYSTEMROOT", *entry["env_vars"]]
        env = {name: users[name] for name in passed if name in users} | entry["env"]
        target = words(entry)[words(entry).index("run") + 1 :]
        with Run(tmp_path, revision=STATELESS, target=target, env=env) as gateway:
            assert "result" in gateway.ask("ping")
    cli("unwrap codex")
    assert path.read_text() == text


def test_a_server_without_keys(cli, tmp_path):
    with http_server(tmp_path, "sdk.py", "sse") as server:
        path = cursor(a={"type": "sse", "url": f"{server.origin}/sse"})
        assert "  wrapped  " in cli("wrap cursor --remote")
    line = words(entries("cursor", path)["a"])
    assert "transport=sse" in line and "oauth.grant=browser" not in line


def test_servers_that_would_stop_working_are_skipped(cli, server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cursor(
            anonymous={"url": server.url},
            wrong={"url": server.url, "headers": {"Authorization": "Bearer s3cret"}},
            down={"url": f"http://127.0.0.1:{closed.getsockname()[1]}/s3cret"},
            off={"url": server.url, "disabled": True},
            helped={"url": server.url, "headersHelper": "token.sh"},
            unknown={"url": "${BASE}/mcp"},
        )
        lines = cli("wrap cursor --remote").splitlines()
    reasons = [
        "needs a sign-in",
        "401",
        "reach",
        "disabled",
        "headersHelper",
        "placeholder",
        "Nothing to change",
    ]
    assert all(reason in line for reason, line in zip(reasons, lines[1:], strict=True)), lines


@pytest.mark.skipif(sys.platform != "linux", reason="its browser is a script, and its state folder is XDG's")
def test_wrap_signs_in_so_that_the_client_need_not_wait(cli, tmp_path, server, monkeypatch):
    browser, visits = tmp_path / "browser", tmp_path / "visits"
    browser.write_text(BROWSER.format(python=sys.executable, visits=str(visits)))
    browser.chmod(0o700)
    # With no PATH there is no real browser to fall back on.
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    path = install("claude-code", json.dumps({"mcpServers": {"a": {"type": "http", "url": server.url}}}))
    assert "Dry run" in cli("wrap claude-code --remote --dry-run") and not visits.exists()
    assert "  wrapped  " in cli("wrap claude-code --remote")
    assert len(visits.read_text().splitlines()) == 1
    assert caller(tmp_path, entries("claude-code", path)["a"]) == "ada"
    assert len(visits.read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--url-from NOT_SET", "no variable NOT_SET is set"),
        ("--token-from s3cret -- a", "no variable of that name"),
        ("--header-from X-Key -- a", "NAME=VARIABLE"),
        ("--url-from HOME", "holds no URL"),
        ("--url-from HOME -- a", "give no other"),
        ("--name .. -- a", "cannot name a server"),
    ],
)
def test_a_mistake_in_an_entrys_options(cli, options, message):
    assert message in cli(f"run {options}", status=2)
