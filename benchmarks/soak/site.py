"""The gateway under test and its servers."""

import random
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import tomlkit

from benchmarks.bench import ONE_TOOL, Bench
from benchmarks.client import HttpClient
from benchmarks.processes import MB, await_listening, free_port, is_server, running, server_command
from benchmarks.results import TOOL
from benchmarks.soak.ledger import WORKER, Ledger
from benchmarks.soak.server import MAY_HANG
from benchmarks.soak.workload import EDGE, READING, RESULT_BYTES
from mcp_media_gateway.config import profiles

LOCAL, REMOTE, HUNG = "stdio", "http", "hung"
WORKERS = 2
UNRULY, BYSTANDER, *VISITORS = (f"the-token-of-caller-{number:02}" for number in range(52))
PLAIN, LIFTING, SCALING, LISTENING = "plain", "lifting", "scaling", "listening"
SCALED_EDGE = 2000

_TOOLS = {
    TOOL: {
        "images": {"max_edge": EDGE},
        "audio": {"transcode": True, "formats": ["audio/mpeg"]},
        "limits": {"result_bytes": RESULT_BYTES},
    },
    READING: profiles.settings("generic"),
    "read_stored": {"content": {"documents": True, "lift": True}, "limits": {"added_bytes": 36_000}},
    LIFTING: {"content": {"lift": True}},
    SCALING: {"images": {"max_edge": SCALED_EDGE}},
    LISTENING: {"audio": {"transcode": True, "formats": ["audio/ogg"]}},
}
_KEEP_ALIVE_SECONDS = 15


class Usage(NamedTuple):
    megabytes: float
    descriptors: float
    servers: float
    workers: float


class Site:
    def __init__(self, bench: Bench, stack: ExitStack, result_bytes: int = 10 * MB) -> None:
        self.port, self._remote_port = free_port(), free_port()
        self.log = bench.log("gateway")
        self._bench = bench
        self._killable: set[psutil.Process] = set()
        self._server = server_command("benchmarks.soak.server", bench.folder, ONE_TOOL)
        self._remote = stack.enter_context(ExitStack())
        self._restart_remote()
        argv = [str(bench.gateway), "serve", "--config", str(self._write_config(result_bytes))]
        self.gateway = stack.enter_context(running(argv, bench.folder, self.log))
        await_listening(self.gateway, self.port)

    def _write_config(self, result_bytes: int) -> Path:
        """The defaults, but for what a tool needs to reach the work that it is there for."""
        settings = {
            "limits": {"result_bytes": result_bytes},
            "links": {"tool": True},
            "store": {"url": str(self._bench.folder / "store")},
            # No cache, so that every conversion meets a worker.
            "capacity": {"workers": WORKERS, "cache_bytes": 0},
            "http": {"port": self.port},
            "auth": {"tokens": [UNRULY, BYSTANDER, *VISITORS]},
            "servers": {
                LOCAL: {"command": self._server[0], "args": self._server[1:], "tools": _TOOLS},
                REMOTE: {"url": f"http://127.0.0.1:{self._remote_port}/mcp", "tools": _TOOLS},
                HUNG: {"command": self._server[0], "args": self._server[1:], "env": {MAY_HANG: "1"}},
            },
        }
        (path := self._bench.folder / "config.toml").write_text(tomlkit.dumps(settings))
        return path

    def _restart_remote(self) -> None:
        self._remote.close()
        remote = running([*self._server, str(self._remote_port)], self._bench.folder, self._bench.log(REMOTE))
        await_listening(self._remote.enter_context(remote), self._remote_port)

    def _children(self) -> dict[str, list[psutil.Process]]:
        children: dict[str, list[psutil.Process]] = {LOCAL: [], WORKER: []}
        for child in psutil.Process(self.gateway.pid).children():
            try:
                children[LOCAL if is_server(child) else WORKER].append(child)
            except psutil.ZombieProcess:  # one that is never reaped has to count
                children[LOCAL].append(child)
            except psutil.NoSuchProcess:
                continue
        return children

    def spare_new_servers(self) -> None:
        """Those that start from now on may be the unruly caller's, whose long acts would never end."""
        self._killable = set(self._children()[LOCAL])

    def kill(self, victim: str, chance: random.Random, ledger: Ledger) -> None:
        if victim == REMOTE:
            ledger.killing(victim)
            self._restart_remote()
        elif candidates := [
            each for each in self._children()[victim] if victim == WORKER or each in self._killable
        ]:
            ledger.killing(victim)
            with suppress(psutil.NoSuchProcess):
                chance.choice(candidates).kill()

    def usage(self) -> Usage:
        gateway, children = psutil.Process(self.gateway.pid), self._children()
        return Usage(gateway.memory_info().rss / MB, gateway.num_fds(), *map(len, children.values()))

    def usage_at_rest(self) -> Usage:
        """Once idle connections have expired and freed memory has been returned."""
        time.sleep(_KEEP_ALIVE_SECONDS)
        # The pool of connections to the server drops those that have expired only when it is next used.
        with closing(HttpClient(self.port, f"/{REMOTE}/mcp", self._bench.timeout, token=BYSTANDER)) as client:
            client.greet()
        time.sleep(3)
        return self.usage()
