"""Cutting byte streams into frames: whole bodies, lines and server-sent events."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple, Self, TypeVar

import anyio

from mcp_media_gateway.protocol.leases import Hold, Inflight, Lease, Source
from mcp_media_gateway.protocol.message import EDGE_BYTES, Frame, LeasedFrame, Oversized
from mcp_media_gateway.system.pipes import Buffer, Reader

T = TypeVar("T")

LARGE_BYTES = 1 << 17
_FRAMES_PER_TURN = 256
_CLIENT_WAIT_SECONDS = 30


class Intake(NamedTuple):
    """The size limit of one frame, and whom its memory counts against."""

    limit: int
    inflight: Inflight
    source: Source = Source.SERVER
    caller: str | None = None


class FrameBuffer:
    """Gathers chunks into frames. Of a frame past the limit, only the two ends are kept.

    A large frame holds a lease until it has been handed over, or until the `with` block ends.
    """

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._data = LeasedFrame()
        self._ends: Oversized | None = None
        self._growing, self._taken = Hold(), Hold()
        self._has_timed_out = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._growing.release()
        self._taken.release()

    def __bool__(self) -> bool:
        return bool(self._data or self._ends)

    @property
    def is_oversized(self) -> bool:
        return self._ends is not None

    @property
    def head(self) -> bytes:
        return bytes(self._data[:EDGE_BYTES])

    def add(self, chunk: Buffer) -> None:
        limit, inflight, source, caller = self._intake
        if self._ends is None and 0 < limit < len(self._data) + len(chunk):
            self._ends = Oversized(self.head, bytes(self._data[-EDGE_BYTES:]), limit)
            self._data = LeasedFrame()
            self._growing.release()
        if self._ends:
            head, tail, _ = self._ends
            self._ends = Oversized(
                (head + chunk[:EDGE_BYTES])[:EDGE_BYTES], (tail + chunk[-EDGE_BYTES:])[-EDGE_BYTES:], limit
            )
            return
        data = self._data
        data += chunk
        if len(data) >= LARGE_BYTES:
            [lease] = data.leases = data.leases or (self._growing.add(Lease(inflight, source, caller)),)
            lease.grow(len(data) - lease.size)

    async def wait_for_room(self) -> bool:
        """Wait while too much is in memory. Return False if the time ran out.

        Only a client's frame has a time limit, as the answer that would make room may be queued behind it.
        """
        if self._data.leases and not self._has_timed_out:
            seconds = _CLIENT_WAIT_SECONDS if self._intake.source is Source.CLIENT else None
            self._has_timed_out = not await self._data.leases[0].wait_for_room(seconds=seconds)
        return not self._has_timed_out

    def take(self) -> Frame:
        for lease in self._data.leases:
            self._taken.add(lease).complete()
            self._growing.release()
        frame = self._ends or self._data
        self._data, self._ends, self._has_timed_out = LeasedFrame(), None, False
        return frame

    async def hand_over(self, frames: Iterable[T], receive: Callable[[T], Awaitable[None]]) -> None:
        for count, frame in enumerate(frames, 1):
            await receive(frame)
            self._taken.release()
            if count % _FRAMES_PER_TURN == 0:  # one chunk may hold thousands
                await anyio.lowlevel.checkpoint()


class LineParser:
    def __init__(self, intake: Intake) -> None:
        self._short = min(intake.limit or LARGE_BYTES, LARGE_BYTES)
        self.partial = FrameBuffer(intake)
        self.idle_at: int | None = None
        """The bytes read so far, while it waits for input. None while it is busy."""

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:
            if end - start <= self._short and (start or not self.partial):
                yield chunk[start:end]
            else:
                self.partial.add(memoryview(chunk)[start:end])
                yield self.partial.take()
            start = end + 1
        if start < len(chunk):
            self.partial.add(memoryview(chunk)[start:])

    async def pump(self, reader: Reader, receive: Callable[[Frame], Awaitable[None]]) -> None:
        """Hand over each line until the input ends. Nothing is read while `receive` waits."""
        with self.partial as partial:
            self.idle_at = size = 0
            while chunk := await reader.read():
                self.idle_at, size = None, size + len(chunk)
                if len(chunk) <= self._short and chunk.find(b"\n") == len(chunk) - 1 and not partial:
                    await receive(chunk[:-1])  # as most are: one short line
                else:
                    await partial.hand_over(self.feed(chunk), receive)
                del chunk  # or a large one stays in memory until the next arrives
                if partial:
                    await partial.wait_for_room()
                self.idle_at = size
            if partial:
                await receive(partial.take())


class StreamEvent(NamedTuple):
    name: bytes
    data: Frame
    id: bytes | None


class EventParser:
    """A text/event-stream parser, as in the HTML standard, that gathers `data` without copying it twice."""

    def __init__(self, intake: Intake) -> None:
        self.partial = FrameBuffer(intake)
        self.last_id: bytes | None = None
        self.retry_seconds: float | None = None
        self._line = b""  # the line so far, until it proves to be data
        self._in_data = self._has_data = self._after_cr = False
        self._name = b""
        self._id: bytes | None = None

    def feed(self, chunk: bytes) -> Iterator[StreamEvent]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        view = memoryview(chunk)
        start = 0
        while (end := chunk.find(b"\n", start)) >= 0:
            self._extend_line(view[start:end])
            if event := self._end_line():
                yield event
            start = end + 1
        self._extend_line(view[start:])

    def _extend_line(self, text: memoryview) -> None:
        if not self._in_data:
            taken = EDGE_BYTES - len(self._line)
            self._line = (self._line + text[:taken]).removeprefix(b"\xef\xbb\xbf")
            if not (self._line.startswith(b"data:") and len(self._line) > len(b"data:")):
                return
            self._start_data(self._line[len(b"data:") :].removeprefix(b" "))
            text = text[taken:]
        self.partial.add(text)

    def _start_data(self, text: bytes) -> None:
        self.partial.add(b"\n" + text if self._has_data else text)
        self._in_data = self._has_data = True

    def _end_line(self) -> StreamEvent | None:
        line, self._line = self._line, b""
        field, _, text = line.partition(b":")
        text = text.removeprefix(b" ")
        if not line:
            return self._dispatch()
        if field == b"data" and not self._in_data:
            self._start_data(b"")
        elif field == b"event":
            self._name = text
        elif field == b"id" and b"\0" not in text:
            self._id = text
        elif field == b"retry" and text.isdigit():
            self.retry_seconds = int(text[:9]) / 1000
        self._in_data = False
        return None

    def _dispatch(self) -> StreamEvent | None:
        event = StreamEvent(self._name or b"message", self.partial.take(), self._id)
        if self._id is not None:
            self.last_id = self._id
        self._name, self._id, self._has_data = b"", None, False
        return event if event.data or event.id else None
