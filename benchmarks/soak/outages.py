"""Trouble that is no caller's doing: a hung server, a crowd that leaves, a full disk and a silent bucket.

A gateway has one store, so the last two each strike a small gateway of their own, beside the loaded one.
"""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

from benchmarks import results, samples
from benchmarks.bench import ONE_TOOL, Bench
from benchmarks.client import STATELESS, WITH_HANDSHAKE, HttpClient, Json, require
from benchmarks.processes import MB, await_listening, free_port, running, server_command
from benchmarks.soak import bucket
from benchmarks.soak.server import HANG
from benchmarks.soak.site import BYSTANDER, HUNG, LOCAL, UNRULY
from benchmarks.soak.timed import TimedClient
from benchmarks.soak.unruly import ANSWER_SECONDS, Caller, Performance

SIDE_LOG = "side-gateways"

_PROBE_SECONDS = 2
_READ_SECONDS = 5
_RECOVERY_SECONDS = 60
_CROWD = 60
_DISK_MEGABYTES, _FILE_MEGABYTES, _FILES = 20, 3, 12
_MOUNT = f'mount -t tmpfs -o size={_DISK_MEGABYTES}m disk "$0" && exec "$@"'


def _readiness(port: int) -> Json:
    began = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", port, timeout=ANSWER_SECONDS)) as connection:
        connection.request("GET", "/readyz")
        report: Json = json.load(connection.getresponse())
    require(time.perf_counter() - began < _PROBE_SECONDS, "a probe had to wait")
    require(report["status"] != "unready", f"taken out of service: {report}")
    return report


def _await_readiness(port: int, holds: Callable[[Json], bool]) -> None:
    deadline = time.monotonic() + _RECOVERY_SECONDS
    while not holds(report := _readiness(port)):
        require(time.monotonic() < deadline, f"readiness stays at {report}")
        time.sleep(0.25)


def _document(bench: Bench, number: int, megabytes: float) -> tuple[Json, bytes]:
    data = samples.pdf(bench.seed + number, int(megabytes * MB))
    return bench.offer(f"outage-{number}-{megabytes}", results.media(data, "application/pdf")), data


def _linked(client: HttpClient, params: Json, data: bytes) -> str:
    results.read_back(client.ask, uri := results.stored_uri(client.ask("tools/call", params)[1]), data)
    return uri


def _hung_server(bench: Bench, _: ExitStack) -> Performance:
    def perform(caller: Caller) -> None:
        (switch := bench.folder / HANG).touch()
        caller.callback(switch.unlink, missing_ok=True)
        with closing(caller.client(path=f"/{HUNG}/mcp")) as waiting:
            for _ in range(10):
                waiting.send("tools/call", results.call("small"))
            caller.callback((merged := caller.client(WITH_HANDSHAKE, "/mcp")).end_session)
            merged.greet()
            names = [tool["name"] for tool in merged.ask("tools/list", {})[1]["tools"]]
            require(any(name.startswith(LOCAL) for name in names), "a hung server hid another's tools")
            params = results.call("small") | {"name": f"{LOCAL}__{results.TOOL}"}
            results.check(merged.ask("tools/call", params)[1], results.SMALL)
            _await_readiness(caller.port, lambda report: report["servers"][LOCAL] == "ok")
        switch.unlink()
        _await_readiness(caller.port, lambda report: report["servers"][HUNG] == "ok")

    return perform


def _leaving_crowd(bench: Bench, _: ExitStack) -> Performance:
    params, data = _document(bench, 0, _FILE_MEGABYTES)

    def perform(caller: Caller) -> None:
        uri = _linked(caller.session(), params, data)
        crowd = [caller.session() for _ in range(_CROWD)]
        reader = caller.session()
        with ThreadPoolExecutor(_CROWD) as threads:
            list(threads.map(HttpClient.end_session, crowd))
        for _ in range(5):
            seconds = results.read_back(reader.ask, uri, data)
            require(seconds < _READ_SECONDS, "sessions that ended held up a stored read")

    return perform


class _SideGateway:
    def __init__(
        self,
        bench: Bench,
        stack: ExitStack,
        store: str,
        before: Sequence[str] = (),
        env: Mapping[str, str] = {},
    ) -> None:
        self.port = free_port()
        settings = (f"store.url={store}", f"auth.tokens={UNRULY},{BYSTANDER}", f"limits.result_bytes={MB}")
        options = [f"--port={self.port}", *(f"--set={each}" for each in settings)]
        server = server_command("benchmarks.soak.server", bench.folder, ONE_TOOL)
        argv = [*before, str(bench.gateway), "serve", *options, "--", *server]
        await_listening(stack.enter_context(running(argv, bench.folder, bench.log(SIDE_LOG), env)), self.port)

    def client(self, caller: Caller, token: str = UNRULY) -> HttpClient:
        client = TimedClient(self.port, "/mcp", ANSWER_SECONDS, STATELESS, token, caller.note)
        return caller.enter_context(closing(client))


def _full_disk(bench: Bench, stack: ExitStack) -> Performance:
    (disk := bench.folder / "small-disk").mkdir()
    own_disk = ("unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, str(disk))
    gateway = _SideGateway(bench, stack, str(disk), own_disk)
    modest, many = _document(bench, 0, 1), [_document(bench, each, _FILE_MEGABYTES) for each in range(_FILES)]

    def perform(caller: Caller) -> None:
        bystander, greedy = gateway.client(caller, BYSTANDER), gateway.client(caller)
        kept = _linked(bystander, *modest)
        first, *_ = [_linked(greedy, *each) for each in many]
        greedy.send("resources/read", {"uri": first})
        require("error" in greedy.receive().response(), "the disk never filled")
        results.read_back(bystander.ask, kept, modest[1])
        _await_readiness(gateway.port, lambda report: report["status"] == "ready")

    return perform


def _silent_bucket(bench: Bench, stack: ExitStack) -> Performance:
    s3 = stack.enter_context(bucket.Bucket())
    gateway = _SideGateway(bench, stack, f"s3://{bucket.NAME}", env=s3.variables)
    params, data = _document(bench, 0, _FILE_MEGABYTES)

    def perform(caller: Caller) -> None:
        uri = _linked(client := gateway.client(caller), params, data)
        s3.answers.clear()
        try:
            client.send("tools/call", params)
            answer = json.dumps(client.receive().response())
            require("media-gateway://" not in answer, "a link to what was never stored")
            _await_readiness(gateway.port, lambda report: report["store"].startswith("cannot be written"))
            results.check(client.ask("tools/call", results.call("small"))[1], results.SMALL)
        finally:
            s3.answers.set()
        _await_readiness(gateway.port, lambda report: report["status"] == "ready")
        results.read_back(client.ask, uri, data)
        _linked(client, params, data)

    return perform


OUTAGES: dict[str, Callable[[Bench, ExitStack], Performance]] = {
    "a server hangs": _hung_server,
    f"{_CROWD} sessions end at once": _leaving_crowd,
    "the disk fills": _full_disk,
    "the bucket stalls": _silent_bucket,
}
