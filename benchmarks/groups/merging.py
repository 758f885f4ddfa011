"""Ten servers behind one endpoint: what a call costs over a plain one, and how long a list takes."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from benchmarks import contestants, install, results
from benchmarks.bench import ONE_TOOL, Bench
from benchmarks.client import Client, require
from benchmarks.contestants import FASTMCP, GATEWAY, HTTP, QUIET_FASTMCP, STDIO, Pair
from benchmarks.groups.latency import SMALL_CALL
from benchmarks.processes import ROOT, free_port, running, server_command
from benchmarks.race import race
from benchmarks.tables import Table

TITLE = "Ten servers merged"
_SERVERS = 10
_SLOWEST_SECONDS = 0.1
_SEPARATORS = {GATEWAY: "__", FASTMCP: "_"}


def measure(bench: Bench) -> Iterator[Table]:
    caption = f"Milliseconds. The servers take from 10 to {_SLOWEST_SECONDS * 1000:.0f} to list their tools."
    table, names = Table(TITLE, caption), [GATEWAY, FASTMCP] if bench.has_peers else [GATEWAY]
    for pair in (STDIO, HTTP):
        with ExitStack() as stack:
            calls, lists = {}, {}
            for name in names:
                plain = stack.enter_context(contestants.start(bench, name, pair)).client
                merged = stack.enter_context(_merged(bench, name, pair))
                params = SMALL_CALL.params | {"name": f"s1{_SEPARATORS[name]}{SMALL_CALL.params['name']}"}
                calls[f"{name} plain"] = partial(_call, plain, SMALL_CALL.params)
                calls[f"{name} merged"] = partial(_call, merged, params)
                lists[name] = partial(_list, merged)
            table.rows[f"{pair}, list of all"] = race(bench, lists)
            figures = race(bench, calls)
        for kind in ("plain", "merged"):
            table.rows[f"{pair}, {kind} call"] = {name: figures[f"{name} {kind}"] for name in names}
    yield table


def _call(client: Client, params: dict[str, object]) -> float:
    seconds, result = client.ask("tools/call", params)
    results.check(result, results.SMALL)
    return seconds * 1000


def _list(client: Client) -> float:
    seconds, result = client.ask("tools/list", {})
    require(len({tool["name"] for tool in result["tools"]}) == _SERVERS, "not every server's tool is listed")
    return seconds * 1000


@contextmanager
def _merged(bench: Bench, name: str, pair: Pair) -> Iterator[Client]:
    command, *args = server_command("benchmarks.slow_lister", bench.folder, ONE_TOOL)
    servers = {
        f"s{number}": {"command": command, "args": [*args, str(_SLOWEST_SECONDS * number / _SERVERS)]}
        | {"cwd": str(ROOT)}
        for number in range(1, _SERVERS + 1)
    }
    port = free_port() if pair == HTTP else None
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=bench.folder)))
        (file := home / "servers.json").write_text(json.dumps({"mcpServers": servers}))
        argv: list[object]
        if name == GATEWAY:
            front = ["serve", "--port", port] if port else ["run"]
            argv = [bench.gateway, *front, "--config", file, "--set", f"store.url={home / 'store'}"]
        else:
            program = ROOT / "benchmarks/rivals/fastmcp_merge.py"
            argv = [install.peer("fastmcp") / "python", program, port or "stdio", file]
        process = stack.enter_context(running(list(map(str, argv)), home, bench.log(name), QUIET_FASTMCP))
        yield contestants.greeted(bench, process, port, stack)
