"""What must hold for any input to the project's own parsers. Each takes bytes, as a fuzzer gives."""

import base64
import binascii
import json
import random
import re
from contextlib import suppress

from msgspec import Raw

from gateway_codecs import image_header, looks_intact, reconcile, sniff
from mcp_media_gateway.client_files import wrapping
from mcp_media_gateway.client_files.known_clients import CLIENTS
from mcp_media_gateway.errors import UsageError
from mcp_media_gateway.media.find.repair import encoding
from mcp_media_gateway.protocol import rawjson, strings, uris
from mcp_media_gateway.protocol.framing import EventParser, Intake, LineParser
from mcp_media_gateway.protocol.leases import Inflight
from mcp_media_gateway.protocol.message import Message, Oversized, Unreadable
from mcp_media_gateway.protocol.payload import Payload

# More digits than Python converts; half a surrogate pair that a byte which is not UTF-8 seems to complete.
_BEYOND_THE_REFERENCE = re.compile(rb"\d{4000}|\\u[dD][89abAB]..[\x80-\xff]")


def _chunks(data):
    chance, start = random.Random(data), 0
    while start < len(data):
        yield data[start : (start := start + chance.choice((1, 2, 7, 100, 3000)))]


def lines(data):
    framer = LineParser(Intake(50, Inflight(0)))
    frames = [frame for chunk in _chunks(data) for frame in framer.feed(chunk)]
    for frame, line in zip(frames, data.split(b"\n")[:-1], strict=True):
        assert frame == (line if len(line) <= 50 else Oversized(line[:1024], line[-1024:], 50))


def events(data):
    """Against the algorithm of the HTML standard, applied to the whole stream at once."""
    expected, gathered, name = [], [], b""
    for line in re.split(rb"\r\n|\r|\n", data.removeprefix(b"\xef\xbb\xbf"))[:-1]:
        field, _, value = line.partition(b":")
        if not line:
            expected.append((name or b"message", b"\n".join(gathered)))
            gathered, name = [], b""
        elif field == b"data":
            gathered.append(value.removeprefix(b" "))
        elif field == b"event":
            name = line[:1024].partition(b":")[2].removeprefix(b" ")
    parser = EventParser(Intake(0, Inflight(0)))
    found = [(event.name, event.data) for chunk in _chunks(data) for event in parser.feed(chunk)]
    assert [each for each in found if each[1]] == [each for each in expected if each[1]]


def _loaded(data):
    text = bytes(data).decode(errors="surrogateescape").removeprefix("\ufeff")
    return json.loads(text, parse_float=str, parse_int=int, parse_constant=str)


def _open_all(node):
    if (members := rawjson.members(node)) is not None:
        return {key: _open_all(member) for key, member in members.items()}
    return node if (items := rawjson.items(node)) is None else list(map(_open_all, items))


def envelope(data):
    """Against the standard library: the same values, however far the tree is opened."""
    try:
        message = Message.parse(data)
    except Unreadable:
        return
    assert b"".join(message.parts) == data.removeprefix(b"\xef\xbb\xbf")
    if message.batch or data.count(b"[") + data.count(b"{") > 150 or _BEYOND_THE_REFERENCE.search(data):
        return
    expected = _loaded(data)
    assert _loaded(b"".join(rawjson.dump(_open_all(message.body)))) == expected
    keys = [key for key, _ in json.loads(data.decode("utf-8-sig", "replace"), object_pairs_hook=list)]
    if keys.count("id") <= 1:
        message.readdress("other")
        assert _loaded(b"".join(message.line())) == expected | {"id": "other"}


def base64_text(data):
    try:
        expected = base64.b64decode(data, validate=True)
        expected = expected if len(base64.b64encode(expected)) == len(data) else None
    except binascii.Error:
        expected = None
    payload = Payload.check(data)
    assert (None if payload is None else payload[:]) == expected
    if decoded := encoding.read(data.decode("latin-1")):
        assert Payload.check(decoded.payload.text) is not None
        assert decoded.was_plain == (expected is not None)
    view, start = Payload.of(data), len(data) // 3
    assert (len(view), view[start : start + 5], view[-4:]) == (len(data), data[start : start + 5], data[-4:])


def long_string(data):
    """Unescaping in pieces gives what unescaping at once does, wherever the pieces are cut."""
    with suppress(ValueError):
        expected = json.loads(b'"%b"' % data).encode()
        filler = b"x" * (2**16 - len(data) // 2)
        assert strings.unescape(Raw(b'"%b%b"' % (filler, data))) == filler + expected


def media(data):
    view = Payload.of(data)
    assert (sniff(view), image_header(view), looks_intact(view)) == (
        sniff(data),
        image_header(data),
        looks_intact(data),
    )
    label = reconcile("image/png", data)
    assert reconcile(label, data) == label


def store_uri(data):
    with suppress(ValueError):
        address = uris.parse(uris.SCHEME + data.decode("latin-1"))
        assert re.fullmatch("[0-9a-f]{32}", address.id)
        assert (address.offset or 0) >= 0 <= (address.length or 0)


def client_file(data):
    """A file is refused with a message, or else wrapping it can be undone."""
    text = data.decode(errors="replace")
    wrap = wrapping.Wrap(["/bin/mcp-media-gateway"])
    for client in (CLIENTS["cursor"], CLIENTS["codex"]):
        try:
            wrapped, _ = wrapping.rewrite(client, "file", text, wrap)
        except UsageError:
            continue
        assert wrapping.rewrite(client, "file", wrapped, wrap)[0] == wrapped
        unwrapped, _ = wrapping.rewrite(client, "file", wrapped, wrapping.unwrap)
        assert repr(client.parse("file", unwrapped).value) == repr(client.parse("file", text).value)
