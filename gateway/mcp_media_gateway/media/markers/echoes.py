"""Markers and references in a server's own text, such as a saved draft.

One that leads nowhere is plain text, and may go back as it is. One that is live could mean itself or its
file, so it is refused from then on. The store keeps that fact, for other processes.
"""

import re
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.definitions import fingerprint
from mcp_media_gateway.media.markers import wording
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.system.simd import contains

if TYPE_CHECKING:
    from mcp_media_gateway.store import Stored

_ALWAYS_SEARCHED_BYTES = 200_000
_MAX_IN_A_MESSAGE = 1000
_MAX_REMEMBERED = 50_000

_plain = Recent[int, None](_MAX_REMEMBERED)
_live = Recent[tuple[str | None, str], None](_MAX_REMEMBERED)


def may_hold_any(text: bytes | bytearray, call: Call) -> bool:
    # Under a policy that seldom makes a marker, it does not pay to search megabytes.
    if len(text) > _ALWAYS_SEARCHED_BYTES and not call.policy.content.lift:
        return False
    return contains(text, b"oved out") or contains(text, b"missing here") or contains(text, wording.SCHEME)


def _find(text: bytes | bytearray) -> list[bytes]:
    found = (each[0] for pattern in (wording.LOOKALIKE, wording.ADDRESS) for each in pattern.finditer(text))
    return list(dict.fromkeys(islice(found, _MAX_IN_A_MESSAGE)))


async def learn(text: bytes | bytearray, call: Call) -> None:
    """Record the markers and references that a server sent, before the model sees them."""
    from mcp_media_gateway.store import StoreError

    conversation = call.conversation
    if call.policy.mode != "enforce" or not may_hold_any(text, call):
        return
    for words in await off_loop(len(text), lambda: _find(text)):
        address, stored = wording.ADDRESS.search(words), None
        is_bare = address is not None and address[0] == words and not address["form"]
        if not address or is_bare:
            _plain[_key(words, call)] = None
            continue
        id, store = address["id"].decode(), conversation.services.store
        label = _label(id, address["form"])
        try:
            stored = await store.find(id, conversation.owner, caller=conversation.caller)
        except StoreError:
            _live[conversation.caller, label] = None
        if stored:
            _live[conversation.caller, label] = None
            with suppress(StoreError):
                await store.attach(stored, label, b"sent")
        elif (conversation.caller, label) not in _live:
            _plain[_key(words, call)] = None


def is_plain(words: bytes, call: Call) -> bool:
    return _key(words, call) in _plain


async def was_sent_by_server(stored: "Stored", form: bytes | None, call: Call) -> bool:
    """Whether a server has sent this file's marker or, with a `form`, that reference to it."""
    label, conversation = _label(stored.id, form), call.conversation
    return (conversation.caller, label) in _live or bool(
        await conversation.services.store.attachment(stored, label)
    )


def _label(id: str, form: bytes | None) -> str:
    return f"sent-{id}-{re.sub(rb'[^a-z0-9]', b'', form or b'marker').decode()}"


def _key(words: bytes, call: Call) -> int:
    conversation = call.conversation
    letters = re.sub(rb"\\+(?:u....|[nrt])|\W", b"", bytes(words))
    return hash((fingerprint(conversation.server), conversation.caller, letters))
