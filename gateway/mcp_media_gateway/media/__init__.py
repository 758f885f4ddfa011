"""What happens to the media in a message. `pipeline` holds the order.

    find/        where the files are: in blocks, behind links, on disk and inside text; lossless repairs
    budget       what each file may take of the reply
    show         one file becomes a view, through its `readers/`; `members` opens the files inside it,
                 and `searching` looks through them all
    cut, fit     the server's text, and then the whole message, are brought within their limits
    emit         views become blocks and `notes`, with every quirk of a client or revision
    structured/  `structuredContent`: its copies, its schema, and what it hides

The steps pass frozen `values` to each other in one `draft`. The `client` describes who reads the reply,
and gives access to the workers (`codecs`) and the store (`store_access`).

    listings     what the gateway adds to what a server says of itself
    stored/      `read_stored` and `resources/read` of stored content
    arguments/   `markers/` and references in a call become their content

Nothing here imports a transport or a layer.
"""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

import anyio

from mcp_media_gateway.call import Call
from mcp_media_gateway.media import arguments, listings, pipeline, stored
from mcp_media_gateway.media.find import locate
from mcp_media_gateway.media.markers import echoes
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.telemetry.logs import log_bug

if TYPE_CHECKING:
    from mcp_media_gateway.media.draft import Draft

Interception = Callable[[], Awaitable[Message | None]]
RemainingWork = Callable[[], Awaitable["Draft | None"]]

_MAKES_PICTURES = re.compile(r"screenshot|image|photo|picture|media|chart|render", re.IGNORECASE)


def towards_client(message: Message, call: Call) -> RemainingWork | None:
    """Edit a message for the client in place.

    Work that would take time is returned, to be awaited before the message is sent.
    """
    if message.source and echoes.may_hold_any(message.source, call) and call.policy.may_store:
        return partial(_learn_first, message.source, _examine(message, call), call)
    return _examine(message, call)


async def _learn_first(source: bytes | bytearray, rest: RemainingWork | None, call: Call) -> "Draft | None":
    await echoes.learn(source, call)
    return await rest() if rest else None


def _examine(message: Message, call: Call) -> RemainingWork | None:
    try:
        if pipeline.is_plain_text(message, call):
            return None
        message = _target(message, call)
        if listings.is_long(message, call):
            return partial(anyio.to_thread.run_sync, listings.amend, message, call)
        if locate.has_many_blocks(message, call.method):
            return partial(_finish_many_blocks, message, call)
        listings.amend(message, call)
        sites = locate.towards_client(message, call.method)
        if sites or locate.may_answer_with_media(call.method):  # even an odd answer has to fit
            draft = pipeline.begin(message, call, sites)
            return None if pipeline.finish_at_once(draft) else partial(pipeline.finish, draft)
    except Exception as error:
        log_bug(error)
    return None


async def _finish_many_blocks(message: Message, call: Call) -> "Draft":
    """Process a message with very many blocks, partly in a thread, so that it holds up no others."""

    def begin() -> "Draft":
        return pipeline.begin(message, call, locate.towards_client(message, call.method))

    return await pipeline.finish(await anyio.to_thread.run_sync(begin), yields=True)


def towards_server(message: Message, call: Call) -> None:
    """Make lossless repairs to a message for the server."""
    if message.method is not None and "inputResponses" not in call.params:
        return
    try:
        message = _target(message, call)
        pipeline.repair_only(message, call, locate.towards_server(message))
    except Exception as error:
        log_bug(error)


def intercept(request: Message, call: Call) -> Interception | None:
    """Return the work to do before a request is sent, if there is any.

    That work returns an answer, or None to send the request on as edited.
    """
    # A worker takes a while to start, which it can do while the server takes its screenshot.
    if call.tool and call.policy.images.verify and _MAKES_PICTURES.search(call.tool[:200]):
        call.conversation.services.workers.warm()
    return stored.for_request(request, call) or arguments.for_request(request, call)


def _target(message: Message, call: Call) -> Message:
    """The message to edit. In `observe` mode it is a copy, which is then thrown away."""
    return message.as_it_came() if call.policy.mode == "observe" else message
