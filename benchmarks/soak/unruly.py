"""All that one caller, or the server that it calls, can do to hurt the others.

Each act prepares its inputs at a share of their full size, and returns what performs it. The unruly caller
has a right to its own answers too, so they are checked.
"""

import os
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pybase64
from PIL import Image

from benchmarks import results, samples
from benchmarks.bench import Bench
from benchmarks.client import STATELESS, WITH_HANDSHAKE, HttpClient, Json, require, result_of
from benchmarks.processes import MB
from benchmarks.soak.site import LIFTING, LISTENING, LOCAL, PLAIN, SCALED_EDGE, SCALING, UNRULY
from benchmarks.soak.timed import Note, TimedClient
from benchmarks.soak.workload import CRASHED

ZEROS, NAN, BLOCKS = "50 MB of zeros", "9 MB table with NaN", "100,000 tiny blocks"
ZOOMS, READS = "16 zooms on a 61 MB TIFF", "150 range reads to a slow reader"
SIZES = {ZEROS: 50, NAN: 9, BLOCKS: 3.3}
"""In megabytes."""

ANSWER_SECONDS = 120

_STALLED_BODY_SECONDS = 15
_LARGEST_EVENT = 1 << 20
_PYTHON_SDK = {"user-agent": "python-httpx2/2"}
_SCREENSHOTS = 8


class Caller(ExitStack):
    """Ends the sessions that it opened when it is closed."""

    def __init__(
        self, port: int, lingers: float, *, workers_die: bool = False, note: Note = lambda *_: None
    ) -> None:
        super().__init__()
        self.port = port
        self.lingers = lingers
        """For how many seconds it keeps the gateway waiting, where an act does that."""
        self.workers_die = workers_die
        self.note = note

    def client(self, revision: str = STATELESS, path: str = f"/{LOCAL}/mcp") -> HttpClient:
        return TimedClient(self.port, path, ANSWER_SECONDS, revision, UNRULY, self.note)

    def session(self, tools: str = "") -> HttpClient:
        client = self.client(WITH_HANDSHAKE)
        self.callback(client.end_session)
        client.greet(tools)
        if tools:
            client.ask("tools/list", {})
        client.close()
        return client

    def excuses(self, result: Json) -> bool:
        return self.workers_die and CRASHED in results.text_in(result)


Performance = Callable[[Caller], object]


def _offer(bench: Bench, name: str, result: Json | bytes, tool: str = PLAIN) -> Json:
    return bench.offer(name, result) | {"name": tool}


def _stores(params: Json, tools: str = "") -> Performance:
    """A result over the limit, which may have to come back as an error that leads to it."""

    def perform(caller: Caller) -> None:
        (client := caller.session(tools)).send("tools/call", params)
        response = client.receive().response()
        require("media-gateway://" in str(response.get("result")), f"no link: {response.get('error')}")

    return perform


def _with_schema(bench: Bench, name: str, **properties: Json) -> str:
    schema = {"type": "object", "properties": properties}
    bench.offer(name, {"tools": [{"name": PLAIN, "inputSchema": {"type": "object"}, "outputSchema": schema}]})
    return name


def _backtracking_pattern(bench: Bench, share: float) -> Performance:
    tools = _with_schema(bench, "pattern-tools", text={"type": "string", "pattern": r"^(\S+\s?)*\.$"})
    result = results.SMALL | {"structuredContent": {"text": "word " * int(2_200_000 * share) + "end."}}
    return _stores(_offer(bench, "pattern", result), tools)


def _unique_rows(bench: Bench, share: float) -> Performance:
    tools = _with_schema(bench, "unique-tools", rows={"type": "array", "uniqueItems": True})
    picture = results.mislabelled(bench.seed, 20_000)
    rows = [{"id": id, "name": f"row {id}"} for id in range(int(2000 * share))]
    params = _offer(bench, "unique", picture | {"structuredContent": picture | {"rows": rows}})
    due = results.relabelled(picture) | {"structuredContent": {"rows": rows}}
    return lambda caller: results.check(caller.session(tools).ask("tools/call", params)[1], due)


def _passes(params: Json, due: Json) -> Performance:
    return lambda caller: results.check(caller.session().ask("tools/call", params)[1], due)


def _false_pictures(bench: Bench, share: float) -> Performance:
    opening = pybase64.b64encode_as_string(samples.noise_png(bench.seed, 3000))[:64]
    result = results.text(f"{opening}\n" * int(1500 * share))
    return _passes(_offer(bench, "openings", result, LIFTING), result)


def _structured(items: bytes) -> bytes:
    return b'{"content":[{"type":"text","text":"rows"}],"structuredContent":{"rows":[%b0]}}' % items


def _zeros(bench: Bench, share: float) -> Performance:
    return _stores(_offer(bench, "zeros", _structured(b"0," * int(SIZES[ZEROS] * MB * share / 2))))


def _not_a_number(bench: Bench, share: float) -> Performance:
    row = b'{"a":1.5,"b":NaN},'
    params = _offer(bench, "nan", _structured(row * (count := int(SIZES[NAN] * MB * share / len(row)))))

    def perform(caller: Caller) -> None:
        (client := caller.session()).send("tools/call", params)
        body = b"".join(client.receive().parts)
        require(body.count(b'"a":1.5') == count, f"rows were lost: {body[:150]!r}")

    return perform


def _tiny_blocks(bench: Bench, share: float) -> Performance:
    result = {"content": [{"type": "text", "text": f"{number:07}"} for number in range(int(100_000 * share))]}
    return _passes(_offer(bench, "blocks", result), result)


def _after_progress(bench: Bench, share: float) -> Performance:
    result = results.long_text(bench.seed, int(2 * MB * share))
    params = _offer(bench, "after-progress", result) | {"_meta": {"progressToken": 1}}

    def perform(caller: Caller) -> None:
        (client := caller.session()).headers.update(_PYTHON_SDK)
        client.send("tools/call", params)
        reply = client.receive()
        longest = max(map(len, b"".join(reply.parts).splitlines()))
        require(not reply.is_events or longest <= _LARGEST_EVENT, "an event that the client would refuse")
        if (arrived := result_of(reply.response()))["content"] != result["content"]:
            results.stored_uri(arrived)

    return perform


def after_silence(bench: Bench) -> Performance:
    """It takes most of a minute and costs nothing, so it runs beside the others."""
    result = results.long_text(bench.seed, 2 * MB)
    params = _offer(bench, "after-silence", result)
    params["arguments"]["delay"] = 52

    def perform(caller: Caller) -> None:
        (client := caller.session()).headers.update(_PYTHON_SDK)
        client.send("tools/call", params)
        require(not (reply := client.receive()).is_events, "an event that the client would refuse")
        results.check(result_of(reply.response()), result)

    return perform


def _sessions(count: int, megabytes: int, *, closes: bool) -> Callable[[Bench, float], Performance]:
    def prepare(bench: Bench, share: float) -> Performance:
        tools = f"tools-{megabytes}" if megabytes else ""
        if tools:
            bench.offer(tools, results.tool_list(bench.seed, megabytes * 1630))
        picture = results.mislabelled(bench.seed, int(4 * MB * share))
        then = _passes(_offer(bench, "after-sessions", picture), results.relabelled(picture))

        def perform(caller: Caller) -> None:
            for _ in range(round(count * share)):
                client = caller.session(tools)
                if closes:
                    client.end_session()
            then(caller)

        return perform

    return prepare


def _stalled_uploads(_: Bench, share: float) -> Performance:
    def upload(caller: Caller) -> None:
        size, piece = int(185 * share), b"A" * MB
        with socket.create_connection(("127.0.0.1", caller.port), timeout=1) as connection:
            with suppress(TimeoutError):  # the gateway has no room for the rest
                connection.sendall(caller.client(WITH_HANDSHAKE).head("POST", (size + 1) * MB))
                connection.sendall(b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"')
                for _ in range(size):
                    connection.sendall(piece)
            if caller.lingers < _STALLED_BODY_SECONDS:
                time.sleep(caller.lingers)
                return
            connection.settimeout(ANSWER_SECONDS)
            require(connection.recv(12)[-3:] in (b"408", b"503"), "a stalled body was not refused")

    return lambda caller: _at_once(3, lambda _: upload(caller))


def _at_once(count: int, work: Callable[[int], object]) -> None:
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(work, range(count)))


def _zooms(bench: Bench, share: float) -> Performance:
    edge = int(4510 * share**0.5)
    tiff = samples.encoded(
        samples.photo(bench.seed, 902, 902).resize((edge, edge), Image.Resampling.NEAREST), "TIFF"
    )
    params = _offer(bench, "tiff", results.media(tiff, "image/tiff"), SCALING)

    def perform(caller: Caller) -> None:
        uri = results.stored_uri(caller.session().ask("tools/call", params)[1])

        def zoom(number: int) -> None:
            region = {"x": 50 * number, "y": 0, "width": 400, "height": 300}
            with closing(caller.client()) as client:
                client.send(
                    "tools/call", {"name": "read_stored", "arguments": {"uri": uri, "region": region}}
                )
                result = client.receive().response().get("result", {"content": []})
            require(results.files_in(result) or caller.excuses(result), f"no zoom: {results.text_in(result)}")

        _at_once(16, zoom)

    return perform


def _slow_reads(bench: Bench, share: float) -> Performance:
    document = samples.pdf(bench.seed, 9 * MB)
    params = _offer(bench, "read-slowly", results.media(document, "application/pdf"))

    def perform(caller: Caller) -> None:
        uri = results.stored_uri(caller.session().ask("tools/call", params)[1])

        def read(offset: int) -> None:
            with closing(caller.client()) as client:
                client.send("resources/read", {"uri": f"{uri}?offset={offset}&length={7 * MB}"})
                time.sleep(min(caller.lingers, 5))
                blob = result_of(client.receive().response())["contents"][0]["blob"]
            require(pybase64.b64decode(blob) == document[offset : offset + 7 * MB], "other bytes")

        _at_once(int(150 * share), read)

    return perform


def _screenshots(bench: Bench, share: float) -> Performance:
    picture = results.media(samples.encoded(samples.screenshot(bench.seed, 2560, 1440), "PNG"), "image/png")
    params = _offer(bench, "screenshots", {"content": picture["content"] * _SCREENSHOTS}, SCALING)

    def call(caller: Caller) -> None:
        with closing(caller.client()) as client:
            result = client.ask("tools/call", params)[1]
        files = results.files_in(result)
        require(len(files) == _SCREENSHOTS or caller.excuses(result), f"lost: {results.text_in(result)}")
        for file in set(files):
            require(results.longest_edge(file) <= SCALED_EDGE or caller.excuses(result), "not scaled")

    return lambda caller: _at_once(round(12 * share), lambda _: call(caller))


def _same_download(bench: Bench, share: float) -> Performance:
    document = results.media(samples.pdf(bench.seed, int(120 * MB * share)), "application/pdf")
    params = _offer(bench, "download", document)

    def perform(caller: Caller) -> None:
        client = caller.session()
        uris = {results.stored_uri(client.ask("tools/call", params)[1]) for _ in range(17)}
        require(len(uris) == 17, "two deliveries share an ID")

    return perform


def _long_recording(bench: Bench, share: float) -> Performance:
    """One for each worker, and no patience for the answers."""
    sound = results.media(os.urandom(int(4000 * 4 * 3600 * share)), "audio/PCMU;rate=4000")
    params = _offer(bench, "hours", sound, LISTENING)

    def perform(caller: Caller) -> None:
        with closing(caller.client()) as client:
            for _ in range(2):
                client.send("tools/call", params)
            time.sleep(caller.lingers)

    return perform


def _paged_tools(bench: Bench, share: float) -> Performance:
    page, last = results.tool_list(bench.seed, 100), int(50 * share) - 1
    for number in range(last + 1):
        tools = [tool | {"name": f"{tool['name']}_{number}"} for tool in page["tools"]]
        bench.offer(
            f"page-{number}",
            {"tools": tools} | ({"nextCursor": f"page-{number + 1}"} if number < last else {}),
        )

    def perform(caller: Caller) -> None:
        client = caller.session("page-0")
        for number in range(1, last + 1):
            require(client.ask("tools/list", {"cursor": f"page-{number}"})[1]["tools"], "an empty page")

    return perform


RECORDING = "4 hours of audio for each worker"
ACTS: dict[str, Callable[[Bench, float], Performance]] = {
    "11 MB under a pattern that backtracks": _backtracking_pattern,
    "`uniqueItems` on 2,000 rows": _unique_rows,
    "1,500 beginnings of a PNG in text": _false_pictures,
    ZEROS: _zeros,
    NAN: _not_a_number,
    BLOCKS: _tiny_blocks,
    "2 MB after progress, to the Python SDK": _after_progress,
    "54 idle sessions with 10 MB of tools": _sessions(54, 10, closes=False),
    "239 closed sessions with 2 MB of tools": _sessions(239, 2, closes=True),
    "3 uploads that stop at 185 MB": _stalled_uploads,
    ZOOMS: _zooms,
    READS: _slow_reads,
    "12 calls with 8 screenshots each": _screenshots,
    "the same 120 MB, 17 times": _same_download,
    "100 sessions left open": _sessions(100, 0, closes=False),
    RECORDING: _long_recording,
    "tools in 50 pages": _paged_tools,
}
