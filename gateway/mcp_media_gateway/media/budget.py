"""The room in one reply: what the server's own text takes, and what each file may take of the rest."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, emit, geometry, passthrough, readers, show, whole_block
from mcp_media_gateway.media.client import Client, least_of
from mcp_media_gateway.media.definitions import clicks_by_coordinates
from mcp_media_gateway.media.draft import Draft, for_each
from mcp_media_gateway.media.values import Block, Budget, File, Origin
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

NOTE_BYTES = 600
MAX_PICTURES = 20
"""The most pictures that the gateway adds to one result."""

_NO_LIMIT = 1 << 40
_MIN_TEXT = 400
_MANY_PICTURES, _MIN_PICTURE_SHARE = 4, 100_000
_MAX_CONCURRENT = 4
_MAX_ESCAPE_BYTES = 6


def skips_up_to(_policy: Policy, _has_data: bool) -> float:
    return math.inf


def applies(draft: Draft) -> bool:
    policy = draft.call.policy
    if policy.content.link_types and any(_is_linked_text(block, policy) for block in draft.blocks):
        return True
    return any(show.needs_showing(file, draft.client) for file in draft.files)


async def run(draft: Draft) -> None:
    """Show each file within its share."""
    client, policy = draft.client, draft.call.policy
    linked = (block for block in draft.editable_blocks if _is_linked_text(block, policy))
    draft.replace({block: [whole_block.as_file(block)] for block in linked})
    if policy.images.keep_geometry == "auto" and any(map(_may_be_scaled(client), draft.files)):
        client.uses_coordinates = clicks_by_coordinates(await draft.call.tools())
    shares = _shares(draft)
    await show_each(shares, draft)
    # Short files leave room, which may let a longer one arrive whole after all.
    spare = text_room(draft) - sum(emit.text_size(shown, draft) for shown in draft.shown.values())
    if len(shares) > 1:
        for file, shown in list(draft.shown.items()):
            whole, taken = shown.whole_bytes, emit.text_size(shown, draft)
            if 0 < whole <= spare + taken - NOTE_BYTES:
                await show_each({file: replace(shares[file], text=whole)}, draft)
                spare -= emit.text_size(draft.shown[file], draft) - taken


async def show_each(shares: dict[File, Budget], draft: Draft) -> None:
    async def show_one(file: File) -> None:
        draft.shown[file] = await show.show(file, draft.client, shares[file], draft.args or show.FIRST_VIEW)

    # More than the workers can take would only use up their time to wait.
    workers = draft.call.conversation.services.config.capacity.workers or 0
    await for_each(shares, show_one, max(workers, _MAX_CONCURRENT))


def _may_be_scaled(client: Client) -> Callable[[File], bool]:
    return lambda file: file.kind == "image" and (not file.header or geometry.is_too_large(file, client))


def _shares(draft: Draft) -> dict[File, Budget]:
    """Divide the reply's bytes, text and pictures among the files that need showing."""
    client, limit, files = draft.client, draft.limit, draft.files
    added = [file for file in files if file.kind == "image" and file.origin is not Origin.BLOCK]
    is_crowded_out = _would_spoil_long_text(draft)
    due = [file for file in files if show.needs_showing(file, client) or (is_crowded_out and file in added)]
    adding = [file for file in due if any(not each.replaces for each in readers.needed(file, client))]
    spare = 0 if is_crowded_out else max(MAX_PICTURES - len(added), 0)
    shares = dict.fromkeys(due, Budget(max_block_bytes(limit), 0, 0))
    # Divide the bytes among many pictures now, so that `fit` need not convert them again.
    converted = [file for file in due if readers.IMAGE.must_change(file, client, shares[file])]
    if len(converted) >= _MANY_PICTURES and limit // len(converted) >= _MIN_PICTURE_SHARE:
        total = sum(file.size for file in converted) or 1
        for file in converted:
            shares[file] = Budget(
                max_block_bytes(max(limit // len(converted), limit * file.size // total)), 0, 0
            )
    for file in (file for file in added if file in shares):
        tiles = 1 + spare // (len(added) + len(adding))
        shares[file] = replace(
            shares[file], pictures=tiles, left_out=passthrough.BESIDE_LONG_TEXT if is_crowded_out else None
        )
    room = text_room(draft) - NOTE_BYTES * (len(due) - len(adding)) // 2 if adding else 0
    for number, file in enumerate(adding):
        size, text = max_block_bytes(limit // len(adding)), max(room // len(adding) - NOTE_BYTES, _MIN_TEXT)
        pictures = len(range(number, spare, len(adding) + len(added)))
        shares[file] = replace(
            shares[file], bytes=_bytes_left_by_text(size, text), text=text, pictures=pictures
        )
    return shares


def for_whole_reply(client: Client, file: File) -> Budget:
    """The budget of a file that has a reply to itself."""
    limits = client.policy.limits
    size, text = (
        max_block_bytes(limits.result_bytes),
        max(_room_for_additions(client.policy) - NOTE_BYTES, _MIN_TEXT),
    )
    return Budget(
        size if file.type.startswith("image/") else _bytes_left_by_text(size, text), text, MAX_PICTURES
    )


def max_block_bytes(limit: int) -> int:
    """The bytes that one block may take of a reply that holds nothing else."""
    return limit and max(limit - 4 * NOTE_BYTES, limit // 2, 4)


def _bytes_left_by_text(size: int, text: int) -> int:
    return size and max(size - 2 * min(text, 50_000), size // 2)


def _room_for_additions(policy: Policy) -> int:
    limits = policy.limits
    return (
        least_of(limits.added_bytes, limits.text_bytes, max_block_bytes(limits.result_bytes) // 2)
        or _NO_LIMIT
    )


def text_room(draft: Draft) -> int:
    """The bytes of text that the gateway may add without pushing the result over a client's limit."""
    limits, room = draft.call.policy.limits, _room_for_additions(draft.call.policy)
    if not (limit := least_of(limits.text_bytes, limits.whole_text_bytes)):
        return room
    if (own := own_text_size(draft)) <= limit:
        return max(min(room, limit - own), 1)
    return room // 4 if 0 < limits.text_bytes < own else room  # or else the client saves it all to a file


def text_size(block: Block, policy: Policy) -> int:
    """The bytes of text that the model gets from a block.

    A client may show an embedded text or a link as JSON, escapes and all.
    """
    if block.file or block.json is None:
        return 0
    if block.text is not None and block.type == "resource" and policy.content.plain_text:
        return text_length(block.text, policy) + len(blocks.heading(block.uri).encode(errors="replace")) + 3
    if block.text is None or block.type == "resource":
        return rawjson.size(block.json) if block.type in ("resource", "resource_link") else 0
    return text_length(block.text, policy) + 2


def text_length(text: Json, policy: Policy) -> int:
    """A text's size in bytes. Escapes are not subtracted if it is past every limit anyway."""
    limits, escaped_size = policy.limits, len(rawjson.escaped(text))
    highest = max(limits.text_bytes, limits.whole_text_bytes, limits.mixed_text_bytes)
    return escaped_size if escaped_size > _MAX_ESCAPE_BYTES * highest else strings.unescaped_size(text)


def own_text_size(draft: Draft) -> int:
    is_data_shown = draft.data is not None and draft.call.policy.content.structured != "hides_nothing"
    return max(
        sum(text_size(block, draft.call.policy) for block in draft.editable_blocks),
        rawjson.size(draft.data) if is_data_shown else 0,
    )


def is_saved_by_client(draft: Draft, saving: int = 0) -> bool:
    """Whether the client would write this result to a file, even if its text were `saving` bytes shorter."""
    limit = draft.call.policy.limits.whole_text_bytes
    if not (limit and draft.result) or draft.files or draft.client.is_error:
        return False
    return draft.message.size > limit and own_text_size(draft) - saving > limit


def _would_spoil_long_text(draft: Draft) -> bool:
    """Whether adding a picture would keep the client from saving a long text to a file."""
    limits = draft.call.policy.limits
    if not (limits.mixed_text_bytes and draft.result) or draft.message.size < limits.whole_text_bytes:
        return False
    has_own = any(file.kind == "image" and file.origin is Origin.BLOCK for file in draft.files)
    return not has_own and 0 < limits.whole_text_bytes < own_text_size(draft)


def _is_linked_text(block: Block, policy: Policy) -> bool:
    return (
        block.type == "resource"
        and block.text is not None
        and policy.content.links_type(block.label or "", as_text=True)
    )
