"""What happens to the media in a message. `_steps` is the order.

    locate       where media sits: one `slot` for each block, in a `review` of the message
    repair       lossless, and never waits; after it `triage` lets most messages go
    lift         files brought out of links, folders, blobs and text
    convert      the table of converters, and their runner
    structured   `structuredContent`: its copies, its schema, and what it hides
    conform      each block made valid for its place, revision and client
    fit          the text, then the whole message, brought within their limits

    listings     what the gateway adds to what a server says of itself
    stored       `read_stored` and `resources/read` of stored content
    arguments    markers and references in a call become their content

`base64_runs`, `charsets`, `definitions`, `parameters` and `folders` find things out, and `tailor` sets the
policy of one result. `blocks`, `notes`, `markers` and `marking` build what the steps write; `codecs` and
`keeping` reach the workers and the store, and `off_loop` a thread.
Nothing here imports a transport or a layer.
"""

from collections.abc import Awaitable, Callable
from functools import cache, partial

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import arguments, listings, locate, stored, triage
from mcp_media_gateway.media.conform import conform
from mcp_media_gateway.media.markers import echoes
from mcp_media_gateway.media.repair import repair
from mcp_media_gateway.media.review import Review
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.telemetry.logs import log_bug

Step = Callable[[Review], Awaitable[None]]
Interception = Callable[[], Awaitable[Message | None]]
Unfinished = Callable[[], Awaitable[Review | None]]


@cache
def _steps() -> tuple[Step, ...]:
    """Loaded on first need: most conversations never come here."""
    from mcp_media_gateway.media import fit, lift, structured
    from mcp_media_gateway.media.conform import conform_to_client
    from mcp_media_gateway.media.convert.runner import convert_all

    return (
        structured.follow_repairs,
        lift.inline_links,
        lift.attach_saved_files,
        lift.lift_blobs,
        lift.lift_from_text,
        convert_all,
        structured.follow_conversions,
        conform_to_client,
        structured.restate,
        fit.cut_text,
        fit.shrink,
        structured.embed_text,
    )


def towards_client(message: Message, call: Call) -> Unfinished | None:
    """Edit the message in place. Whatever would take time is returned, to be done before sending."""
    if message.source and echoes.may_hold_any(message.source, call) and call.policy.may_store:
        return partial(_learn_first, message.source, _examine(message, call), call)
    return _examine(message, call)


async def _learn_first(source: bytes | bytearray, rest: Unfinished | None, call: Call) -> Review | None:
    await echoes.learn(source, call)
    return await rest() if rest else None


def _examine(message: Message, call: Call) -> Unfinished | None:
    try:
        if triage.is_plain_text(message, call):
            return None
        message = _target(message, call)
        if listings.is_long(message, call):
            return partial(anyio.to_thread.run_sync, listings.amend, message, call)
        if locate.is_crowded(message, call.method):
            return partial(_finish_crowd, message, call)
        listings.amend(message, call)
        sites = locate.towards_client(message, call.method)
        if not (sites or locate.may_answer_with_media(call.method)):  # even an odd answer has to fit
            return None
        review = _repaired(Review(message, call, sites))
        if triage.has_work(review):
            return partial(_finish, review)
        conform(review)
        review.commit()
        if 0 < review.limit < message.size:
            return partial(_finish, review)
    except Exception as error:
        log_bug(error)
    return None


async def _finish_crowd(message: Message, call: Call) -> None:
    """So many blocks that even to look at them would hold up other messages."""

    def repaired() -> Review:
        return _repaired(Review(message, call, locate.towards_client(message, call.method)))

    await _finish(await anyio.to_thread.run_sync(repaired), gives_way=True)


async def _finish(review: Review, *, gives_way: bool = False) -> Review:
    from mcp_media_gateway.media import fit, structured, tailor

    await tailor.to_call(review)
    for step in (structured.follow_repairs,) if review.is_lossless else _steps():
        try:
            await step(review)
        except Exception as error:  # the message is still better sent than lost
            log_bug(error, step=step.__name__)
        if gives_way:
            await anyio.lowlevel.checkpoint()
    conform(review)
    if not review.is_lossless and review.excess() > 0:
        await fit.replace_whole(review)  # should this fail, an error is better than a message over the limit
    review.commit()
    return review


def towards_server(message: Message, call: Call) -> None:
    """Lossless repairs only."""
    if message.method is not None and "inputResponses" not in call.params:
        return
    try:
        message = _target(message, call)
        review = _repaired(Review(message, call, locate.towards_server(message), is_lossless=True))
        conform(review)
        review.commit()
    except Exception as error:
        log_bug(error)


def intercept(request: Message, call: Call) -> Interception | None:
    """Work to do before a request leaves. It gives the answer, or None to send the request on, as edited."""
    triage.prepare(call)
    return stored.for_request(request, call) or arguments.for_request(request, call)


def _repaired(review: Review) -> Review:
    for slot in review.slots:
        repair(slot, review)
    return review


def _target(message: Message, call: Call) -> Message:
    """To observe is to do it all to a copy that is then thrown away."""
    return message.as_it_came() if call.policy.mode == "observe" else message
