"""A JSON-RPC message that leaves as the bytes it came in, unless it is edited."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple, Self

import anyio

from mcp_media_gateway.protocol import rawjson, revisions
from mcp_media_gateway.protocol.leases import Lease
from mcp_media_gateway.protocol.rawjson import Json, Object
from mcp_media_gateway.system.pipes import Buffer

Id = int | float | str
EDGE_BYTES = 1024
_LF, _CR = b"\n\r"  # numbers are found quicker than bytes
_MAX_BATCH_LENGTH = 1000
_MAX_INLINE_PARSE_BYTES = 8 << 20


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    RESOURCE_NOT_FOUND = -32002
    HEADER_MISMATCH = -32020
    MISSING_CAPABILITY = -32021
    UNSUPPORTED_VERSION = -32022
    # The gateway's own lie outside the range that JSON-RPC reserves.
    UPSTREAM_FAILED = -31000
    TOO_LARGE = -31001
    OVERLOADED = -31002


class Oversized(NamedTuple):
    """What is kept of a message past the limit: its two ends, where the id is."""

    head: bytes
    tail: bytes
    limit: int


class LeasedFrame(bytearray):
    leases: tuple[Lease, ...] = ()


Frame = bytes | bytearray | Oversized

_SCALAR = rb'(?:"(?:[^"\\]|\\.)*+"|[-+.\w]++)'
_MEMBER = rb'\s*+"\w++"\s*+:\s*+' + _SCALAR + rb"\s*+"
_ID = rb'"id"\s*+:\s*+(' + _SCALAR + rb")\s*+"
_LEADING_ID = re.compile(rb"\s*+\{(?:%b,)*?\s*+%b[,}]" % (_MEMBER, _ID))
_TRAILING_ID = re.compile(rb",\s*+%b(?:,%b)*+\}\s*+\Z" % (_ID, _MEMBER))
_ROLE = re.compile(rb'\s*+\[?\s*+\{(?:%b,)*?\s*+"(method|params|result|error)"' % _MEMBER)
# What JavaScript makes of `result: undefined`.
_BARE_ENVELOPE = re.compile(rb'\s*+\{(?=.*"jsonrpc")%b,%b\}\s*+' % (_MEMBER, _MEMBER))


class Unreadable(Exception):
    """A frame that is no usable message. Its id and role are guessed from its two ends."""

    def __init__(self, code: Code, reason: str, head: Buffer, tail: Buffer) -> None:
        super().__init__(reason)
        self.code = code
        self.head = bytes(head)
        role = _ROLE.match(self.head)
        self.is_request = role is not None and role[1] in (b"method", b"params")
        self.is_response = not self.is_request and bool(role or _BARE_ENVELOPE.fullmatch(self.head))
        self.is_batch = role is not None and self.head.lstrip().startswith(b"[")
        self.id: Id | None = None
        self.answer_within: Message | None = None
        if (role or self.is_response) and (
            found := _LEADING_ID.match(self.head) or _TRAILING_ID.search(bytes(tail))
        ):
            try:
                self.id = as_id(rawjson.parse(found[1]))
            except ValueError:
                self.id = None

    def refusal(self) -> "Message":
        """Return the error for the peer that is waiting: a request's sender, or an answer's recipient."""
        return Message.error(self.id, self.code, f"The {'answer' if self.is_response else 'message'} {self}")


def as_id(node: Json) -> Id | None:
    try:
        is_plain = type(node) in (int, str) or rawjson.opener(node) in (b"[", b"{")
        found = node if is_plain else rawjson.value(node)
    except ValueError:  # more digits than Python converts
        return None
    return found if type(found) in (int, str, float) else None


class Message:
    """One request, notification or response, or a batch of them."""

    __slots__ = (
        "_parts",
        "batch",
        "body",
        "event_id",
        "headers",
        "id",
        "leases",
        "method",
        "mirrored",
        "source",
    )

    def __init__(self, body: Object, source: bytes | bytearray | None = None) -> None:
        self.body = body
        self.source = source
        id, method = body.get("id"), body.get("method")
        self.id: Id | None = id if id is None or type(id) is int else as_id(id)
        self.method: str | None = method if method is None or type(method) is str else rawjson.string(method)
        self.batch: list[Message] | None = None
        self.event_id: bytes | None = None
        self.leases: tuple[Lease, ...] = ()
        self.headers: Mapping[str, str] | None = None
        """The headers of the client's HTTP request, if it came in one."""
        self.mirrored: dict[str, str] | None = None
        """The headers that the gateway has built for it."""
        self._parts: list[Buffer] | None = None if source is None else [source]

    @classmethod
    async def read(cls, frame: Frame) -> "Message | Unreadable":
        """Parse a frame. A long one is parsed in a thread, so that the event loop keeps running."""
        try:
            if len(frame) > _MAX_INLINE_PARSE_BYTES:
                message = await anyio.to_thread.run_sync(cls.parse, frame)
            else:
                message = cls.parse(frame)
        except Unreadable as unreadable:
            return unreadable.with_traceback(None)
        if isinstance(frame, LeasedFrame):
            for each in (message, *(message.batch or ())):
                each.leases = frame.leases
        return message

    @classmethod
    def parse(cls, frame: Frame) -> "Message":
        if isinstance(frame, Oversized):
            reason = f"is larger than limits.incoming_bytes ({frame.limit:,})"
            raise Unreadable(Code.TOO_LARGE, reason, frame.head, frame.tail)
        if frame.startswith(codecs.BOM_UTF8):
            frame = frame[len(codecs.BOM_UTF8) :]
        try:
            tree = rawjson.parse(frame)
            if _is_message(body := tree if type(tree) is dict else rawjson.members(tree) or {}):
                return cls(body, frame)
            items = rawjson.items(tree) or ()
            if len(items) > _MAX_BATCH_LENGTH:
                reason = f"is a batch of more than {_MAX_BATCH_LENGTH:,} members"
                raise Unreadable(Code.INVALID_REQUEST, reason, frame[:EDGE_BYTES], frame[-EDGE_BYTES:])
            bodies = [rawjson.members(item) or {} for item in items]
            if any(map(_is_message, bodies)):
                return cls.of_batch(
                    [cls.parse(b"".join(rawjson.dump(b))) for b in bodies if _is_message(b)], frame
                )
            code, reason = Code.INVALID_REQUEST, "is not a JSON-RPC message"
        except RecursionError:
            code, reason = Code.PARSE_ERROR, "is nested too deeply"
        except ValueError:
            code, reason = Code.PARSE_ERROR, "is not valid JSON"
        raise Unreadable(code, reason, frame[:EDGE_BYTES], frame[-EDGE_BYTES:])

    @classmethod
    def of_batch(cls, batch: "list[Message]", source: bytes | bytearray | None = None) -> Self:
        message = cls({}, source)
        message.batch = batch
        return message

    @classmethod
    def request(cls, id: Id | None, method: str, params: Object) -> Self:
        """Build a request, or a notification if `id` is None."""
        return cls(
            {"jsonrpc": "2.0", **({} if id is None else {"id": id}), "method": method, "params": params}
        )

    @classmethod
    def result(cls, id: Id | None, result: Object) -> Self:
        return cls({"jsonrpc": "2.0", "id": id, "result": result})

    @classmethod
    def error(cls, id: Id | None, code: Code, text: str, data: Json = None) -> Self:
        error = {"code": int(code), "message": text, **({} if data is None else {"data": data})}
        return cls({"jsonrpc": "2.0", "id": id, "error": error})

    @classmethod
    def failure(cls, id: Id | None, server: str, cause: str, code: Code = Code.UPSTREAM_FAILED) -> Self:
        return cls.error(id, code, f'Server "{server}" {cause}')

    @classmethod
    def cancellation(cls, id: Id | None, reason: str) -> Self:
        return cls.request(None, "notifications/cancelled", {"requestId": id, "reason": reason})

    @property
    def each(self) -> "Sequence[Message]":
        return self.batch or (self,)

    @property
    def request_ids(self) -> set[Id]:
        if self.batch:
            return {id for each in self.batch for id in each.request_ids}
        return set() if self.method is None or self.id is None else {self.id}

    @property
    def answer_ids(self) -> set[Id]:
        if self.batch:
            return {id for each in self.batch for id in each.answer_ids}
        return {self.id} if self.method is None and self.id is not None else set()

    @property
    def request_id(self) -> Id | None:
        return None if self.method is None else self.id

    @property
    def params(self) -> Object:
        return rawjson.open_object(self.body, "params")

    @property
    def meta(self) -> Object:
        return rawjson.open_object(self.params, "_meta")

    @property
    def stateless_revision(self) -> str | None:
        """The revision that a request names for itself, as those without a handshake do."""
        return rawjson.string(self.meta.get(revisions.META_VERSION))

    @property
    def cancelled_id(self) -> Id | None:
        return as_id(self.params.get("requestId")) if self.method == "notifications/cancelled" else None

    @property
    def error_code(self) -> Json:
        return rawjson.value(rawjson.open_object(self.body, "error").get("code"))

    @property
    def is_edited(self) -> bool:
        return self.source is None or self._parts is None or self._parts[0] is not self.source

    def edited(self) -> None:
        """Call after changing `body`; until then the message leaves as it came."""
        self._parts = None

    def keep(self, wanted: "Callable[[Message], bool]") -> bool:
        """Keep only the wanted members of a batch, with their edits.

        Return whether anything is left to send.
        """
        if not self.batch:
            return wanted(self)
        members = list(filter(wanted, self.batch))
        if len(members) < len(self.batch) or any(each.is_edited for each in members):
            self.batch = members
            self.edited()
        return bool(members)

    def become(self, other: "Message") -> None:
        self.body, self.source, self._parts = other.body, other.source, other._parts

    def readdress(self, id: Id | None) -> None:
        """Change the id. If it can be found in the source, no other byte changes."""
        source = None if self.is_edited else self.source
        self.body["id"] = self.id = id
        self.edited()
        if source and (
            found := _LEADING_ID.match(source) or _TRAILING_ID.search(source, len(source) - EDGE_BYTES)
        ):
            view = memoryview(source)
            self._parts = [view[: found.start(1)], *rawjson.dump(id), view[found.end(1) :]]

    @property
    def parts(self) -> list[Buffer]:
        if self._parts is None:
            self._parts = rawjson.dump([each.body for each in self.batch] if self.batch else self.body)
        return self._parts

    @property
    def size(self) -> int:
        parts = self._parts or self.parts
        return len(parts[0]) if len(parts) == 1 else sum(map(len, parts))

    def line(self, *, allow_cr: bool = True) -> list[Buffer]:
        """The parts without line breaks, which in JSON are only ever white space."""
        source = self.source
        if source is not None and (_LF in source or (not allow_cr and _CR in source)):
            return [bytes(part).translate(None, b"\r\n") for part in self.parts]
        return self.parts

    def as_it_came(self) -> "Message":
        """A copy without the edits."""
        return Message.parse(self.source or b"".join(self.parts))

    def on_one_line(self) -> "Message":
        parts = self.line(allow_cr=False)
        if parts is self.parts:
            return self
        message = Message.parse(b"".join(parts))
        message.leases, message.headers = self.leases, self.headers
        return message


def _is_message(body: Object) -> bool:
    """Servers also print JSON logs, whose keys may well be "method" or "error"."""
    if "method" in body:
        return "jsonrpc" in body and (type(body["method"]) is str or rawjson.is_string(body["method"]))
    return ("result" in body or "error" in body) and ("jsonrpc" in body or "id" in body)
