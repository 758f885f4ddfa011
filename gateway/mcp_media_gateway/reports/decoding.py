"""A whole file through its decoder, whatever the profile: whether it is broken, and all of its text."""

from gateway_codecs import CodecError, Damaged, Unsupported, essence
from gateway_codecs.labels import ARCHIVE_TYPES, DOCUMENT_TYPES, MAIL_TYPES
from mcp_media_gateway.call import Call
from mcp_media_gateway.media import codecs, members, readers
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.values import File
from mcp_media_gateway.protocol.payload import Payload
from mcp_media_gateway.reports.blocks import Block


async def why_broken(block: Block, call: Call) -> str | None:
    mime, payload = essence(block.true_type or block.label or ""), Payload.of(block.data or b"")
    try:
        if mime in DOCUMENT_TYPES:
            await codecs.in_worker(call, codecs.documents.extract, payload)
        elif mime in ARCHIVE_TYPES:
            await codecs.in_worker(call, codecs.archives.listing, payload)
        elif mime in MAIL_TYPES:
            await codecs.in_worker(call, codecs.mail.read, payload)
        elif mime.startswith("image/"):
            await codecs.in_worker(call, codecs.images.verify, payload, max_pixels=call.policy.limits.pixels)
        elif mime.startswith("audio/"):
            await codecs.in_worker(call, codecs.audio.probe, payload, label=block.label)
        elif mime.startswith("video/"):
            await codecs.in_worker(call, codecs.video.probe, payload)
    except CodecError as error:
        # A password, a limit or a missing decoder is no fault of the file's.
        if isinstance(error, Damaged):
            return str(error)
        if isinstance(error, Unsupported) and block.true_type is None:
            return f"its bytes are not {mime}, nor of any type that is recognised"
    return None


async def all_text(block: Block, call: Call) -> str:
    """Every page, as `read_stored` would give them. Raises CodecError."""
    data, client = block.data or b"", Client(call)
    file = File(mime=block.true_type or block.label or "", size=len(data), data=data)
    file = await members.unwrapped(file, client)
    pages = [
        page.text
        for reader in readers.searching(file, client)
        async for batch in reader.pages(file, client)
        for page in batch.pages
    ]
    text = "".join(pages)
    return text if readers.TEXT in readers.searching(file, client) else text.rstrip("\n") + "\n"
