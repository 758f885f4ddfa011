"""A block of the server's own that has to be stored: its text, or else all of its JSON."""

from msgspec.structs import replace

from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.values import Block, File
from mcp_media_gateway.protocol import rawjson, strings
from mcp_media_gateway.protocol.rawjson import Json

_MAX_CARRIED_OVER = 1000


def as_file(block: Block) -> Block:
    return replace(block, file=file_of(block, block.text, block.label or "text/plain"))


def file_of(block: Block, text: Json, mime: str) -> File:
    """A file of the block's text, or of all its JSON if there is much more to it than `text`."""
    members, name = block.members, blocks.name_of(block.members)
    if text is None or rawjson.size(blocks.carried_over(members)) > _MAX_CARRIED_OVER:
        data, mime, is_whole = b"".join(rawjson.dump(block.json)), "application/json", True
    else:
        data, is_whole = bytes(strings.unescape(text)), False
    return File(
        mime=mime,
        size=len(data),
        place=block.place,
        data=data,
        name=name,
        block=members,
        is_text=True,
        is_whole_block=is_whole,
    )
