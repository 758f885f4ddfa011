"""Writes a stream as an HTTP response: as JSON if it is a single answer, or else as events."""

import time

import anyio

from mcp_media_gateway.protocol.framing import LARGE_BYTES
from mcp_media_gateway.transports.client.http.request import JSON, HttpRequest
from mcp_media_gateway.transports.client.http.streams import Stream

_UNBUFFERED = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}
_KEEP_ALIVE_SECONDS = 15
# Under the minute after which load balancers cut a silent response.
_SILENCE_SECONDS = 50


async def respond(stream: Stream, request: HttpRequest) -> None:
    """Write the stream as this request's response. Cancelled if another request takes the stream over."""
    stream.attach(request)
    try:
        until = time.monotonic() + (_SILENCE_SECONDS if stream.expects_events else _KEEP_ALIVE_SECONDS)
        while not (stream.queued or stream.is_ended or stream.is_streaming):
            # The headers of a handshake cannot go ahead, as the server has yet to name the session.
            if not await stream.change.wait(
                None if stream.opens_session else max(until - time.monotonic(), 0)
            ):
                break
        if request.is_answered:  # by whoever delivered the answer
            return
        if (plain_response := stream.plain_response) and not stream.is_streaming:
            if plain_response.status:
                await request.answer(
                    plain_response.status,
                    {**stream.headers, **plain_response.headers},
                    (plain_response.body,),
                )
        elif stream.is_single_answer:
            answer = stream.take()
            await request.answer(stream.status(answer), {**JSON, **stream.headers}, answer.parts)
        elif stream.queued or stream.is_streaming or stream.needs_events:
            await _write_events(stream, request)
        else:
            await _write_late_answer(stream, request)
    finally:
        stream.detach(request)


async def _write_late_answer(stream: Stream, request: HttpRequest) -> None:
    """Write white space until the answer comes, then the answer as JSON.

    The white space keeps the connection alive, and JSON avoids a client's limit on the size of events.
    """
    stream.answers_only = True
    await request.start(200, {**JSON, **_UNBUFFERED, **stream.headers})
    while not stream.is_ended:
        await _keep_alive(stream, request, b" ")
    await request.write(stream.take().parts if stream.queued else (), is_last=True)


async def _write_events(stream: Stream, request: HttpRequest) -> None:
    stream.is_streaming = True
    await request.start(200, {"content-type": "text/event-stream", **_UNBUFFERED, **stream.headers})
    while stream.queued or not stream.is_ended:
        if primer := stream.primer:
            stream.primer = None
            await request.write((primer,))
        elif stream.queued:
            await _write_event(stream, request)
        else:
            await _keep_alive(stream, request, b":\n\n")
    await request.write((), is_last=True)


async def _write_event(stream: Stream, request: HttpRequest) -> None:
    stream.sent.append(message := stream.take())
    id = b"id: %b\n" % message.event_id if message.event_id else b""
    await request.write((id + b"event: message\ndata: ", *message.line(allow_cr=False), b"\n\n"))
    if message.size >= LARGE_BYTES:  # kept only for as long as writing it can be seen to fail
        await anyio.lowlevel.checkpoint()
        stream.sent.clear()
    stream.release(message)


async def _keep_alive(stream: Stream, request: HttpRequest, filler: bytes) -> None:
    if not await stream.change.wait(_KEEP_ALIVE_SECONDS):
        await request.write((filler,))
