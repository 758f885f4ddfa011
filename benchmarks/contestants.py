"""Who is measured, each in its best ordinary configuration, with nothing that reports or phones home."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

from benchmarks import install
from benchmarks.bench import ONE_TOOL, Bench
from benchmarks.client import Client, HttpClient, StdioClient, require
from benchmarks.processes import ROOT, await_listening, free_port, running, server_command

DIRECT, GATEWAY, FASTMCP, MCP_PROXY, JMUNCH = "no proxy", "gateway", "FastMCP", "mcp-proxy", "jmunch-mcp"
RELEASE, SUPERGATEWAY, MCP_REMOTE, NGINX = "0.2.0", "supergateway", "mcp-remote", "nginx"
EMBEDDED, JMUNCH_SUMMARIES = "embedded", "jmunch-mcp with summaries"
PEERS = (FASTMCP, MCP_PROXY, JMUNCH, SUPERGATEWAY, MCP_REMOTE)
GENERIC, CLAUDE = ("--profile", "generic"), ("--profile", "claude")
NO_CACHE = ("--set", "capacity.cache_bytes=0")
QUIET_FASTMCP = {
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "FASTMCP_LOG_LEVEL": "WARNING",
}


class Pair(NamedTuple):
    front: str
    upstream: str

    def __str__(self) -> str:
        return f"{self.front} to {self.upstream}"


PAIRS = [Pair(front, upstream) for front in ("stdio", "HTTP") for upstream in ("stdio", "HTTP")]
STDIO, TO_HTTP, HTTP, HTTP_TO_HTTP = PAIRS


class _Setup(NamedTuple):
    bench: Bench
    home: Path
    server: list[str]
    url: str | None
    """Where the server listens. Without one, the contestant runs `server`."""
    port: str | None
    """Where the contestant listens. Without one, it talks stdio."""
    gateway_options: Sequence[str]


class _Command(NamedTuple):
    argv: list[str]
    env: Mapping[str, str] = {}


def _direct(setup: _Setup) -> _Command:
    return _Command([*setup.server, setup.port] if setup.port else setup.server)


def _gateway(setup: _Setup, program: Path | None = None) -> _Command:
    front = ["serve", "--port", setup.port] if setup.port else ["run"]
    options = ["--set", f"store.url={setup.home / 'store'}", *setup.gateway_options]
    upstream = [setup.url] if setup.url else ["--", *setup.server]
    return _Command([str(program or setup.bench.gateway), *front, *options, *upstream])


def _release(setup: _Setup) -> _Command:
    return _gateway(setup, install.peer("release") / install.GATEWAY_PROGRAM)


def _embedded(setup: _Setup) -> _Command:
    """The options are a profile and then settings, each after its flag."""
    profile, *assignments = setup.gateway_options[1::2]
    settings: dict[str, object] = {"store.url": str(setup.home / "store")}
    for key, _, value in (each.partition("=") for each in assignments):
        settings[key] = int(value) if value.isdigit() else value
    program = [
        str(setup.bench.gateway.with_name("python")),
        "-P",
        str(ROOT / "benchmarks/helpers/embedded.py"),
    ]
    return _Command([*program, profile, json.dumps(settings), *setup.server])


def _supergateway(setup: _Setup) -> _Command:
    program = [str(install.node_peer(SUPERGATEWAY) / ".bin" / SUPERGATEWAY), "--logLevel", "none"]
    if setup.url:
        return _Command([*program, "--streamableHttp", setup.url])
    interfaces = [name for name, state in psutil.net_if_stats().items() if state.isup]
    require(interfaces == ["lo"], "it would listen on other interfaces than loopback")
    front = ["--outputTransport", "streamableHttp", "--stateful", "--port", str(setup.port)]
    return _Command([*program, "--stdio", f"exec {shlex.join(setup.server)}", *front])


def _mcp_remote(setup: _Setup) -> _Command:
    program, url = str(install.node_peer(MCP_REMOTE) / ".bin" / MCP_REMOTE), str(setup.url)
    return _Command([program, url, "--allow-http", "--transport", "http-only", "--silent"])


def _nginx(setup: _Setup) -> _Command:
    config = (ROOT / "benchmarks/rivals/nginx.conf").read_text().replace("PORT", str(setup.port))
    (setup.home / "nginx.conf").write_text(config.replace("UPSTREAM", urlsplit(str(setup.url)).netloc))
    return _Command([NGINX, "-p", str(setup.home), "-c", "nginx.conf", "-e", "stderr"])


def _fastmcp(setup: _Setup) -> _Command:
    program = [str(install.peer("fastmcp") / "python"), str(ROOT / "benchmarks/rivals/fastmcp_proxy.py")]
    upstream = [setup.url] if setup.url else setup.server
    return _Command([*program, setup.port or "stdio", *upstream], QUIET_FASTMCP)


def _mcp_proxy(setup: _Setup) -> _Command:
    program = [str(install.peer("mcp-proxy") / "mcp-proxy"), "--log-level", "WARNING"]
    if setup.url:
        return _Command([*program, "--transport", "streamablehttp", setup.url])
    return _Command([*program, "--host", "127.0.0.1", "--port", str(setup.port), "--", *setup.server])


def _jmunch(setup: _Setup, threshold: int = 10**9) -> _Command:
    """Over `threshold` tokens it sends a summary instead of the text."""
    upstream = {"command": setup.server[0], "args": setup.server[1:]}
    config = setup.home / "config.json"
    config.write_text(
        json.dumps({"upstream": upstream, "threshold_tokens": threshold, "log_level": "WARNING"})
    )
    return _Command(
        [str(install.peer("jmunch-mcp") / "jmunch-mcp"), "--config", str(config)],
        {"JMUNCH_METRICS_DB": f"{os.devnull}/none"},  # with no database, it records nothing for its dashboard
    )


_CONTESTANTS: dict[str, tuple[Callable[[_Setup], _Command], Sequence[Pair]]] = {
    DIRECT: (_direct, PAIRS),
    GATEWAY: (_gateway, PAIRS),
    RELEASE: (_release, []),
    EMBEDDED: (_embedded, []),
    FASTMCP: (_fastmcp, PAIRS),
    MCP_PROXY: (_mcp_proxy, [HTTP, TO_HTTP]),
    JMUNCH: (_jmunch, [STDIO]),
    JMUNCH_SUMMARIES: (partial(_jmunch, threshold=2000), []),
    SUPERGATEWAY: (_supergateway, [HTTP, TO_HTTP]),
    MCP_REMOTE: (_mcp_remote, [TO_HTTP]),
    NGINX: (_nginx, [HTTP_TO_HTTP]),
}
"""How each is started, and the transports on which it is compared as a proxy."""


def names_for(bench: Bench, pair: Pair) -> list[str]:
    able = [name for name, (_, pairs) in _CONTESTANTS.items() if pair in pairs]
    return able if bench.has_peers else [DIRECT, GATEWAY]


class Started(NamedTuple):
    client: Client
    pid: int
    seconds: float
    """From starting the program until it had answered the handshake."""


@contextmanager
def start(bench: Bench, name: str, pair: Pair, gateway_options: Sequence[str] = ()) -> Iterator[Started]:
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)))

        def launch(command: _Command) -> subprocess.Popen[bytes]:
            return stack.enter_context(running(command.argv, home, bench.log(name), command.env))

        server, url = server_command("benchmarks.server", bench.folder, ONE_TOOL), None
        if pair.upstream != "stdio" and name != DIRECT:
            server_port = free_port()
            await_listening(launch(_Command([*server, str(server_port)])), server_port)
            url = f"http://127.0.0.1:{server_port}/mcp"
        port = free_port() if pair.front == "HTTP" else None
        setup = _Setup(bench, home, server, url, str(port) if port else None, gateway_options)
        command = _CONTESTANTS[name][0](setup)
        began = time.perf_counter()
        process = launch(command)
        client = greeted(bench, process, port, stack)
        yield Started(client, process.pid, time.perf_counter() - began)


def greeted(bench: Bench, process: subprocess.Popen[bytes], port: int | None, stack: ExitStack) -> Client:
    """A client of the process, over HTTP if it has a port, once it has answered the handshake."""
    client: Client
    if port:
        await_listening(process, port)
        client = stack.enter_context(closing(HttpClient(port, "/mcp", bench.timeout)))
    else:
        assert process.stdin and process.stdout
        client = StdioClient(process.stdin.fileno(), process.stdout.fileno(), bench.timeout)
    client.greet()
    return client
