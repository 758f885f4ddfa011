"""An archive gives the list of its members."""

from collections.abc import Callable

from gateway_codecs import Document, Unpacked
from gateway_codecs.labels import ARCHIVE_TYPES
from mcp_media_gateway.media import codecs
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.paged import Paged
from mcp_media_gateway.media.values import File


class Archive(Paged):
    label = "archive-1"
    content = "their list"

    def accepts(self, file: File, client: Client) -> bool:
        return client.policy.content.documents and file.type in ARCHIVE_TYPES

    async def extract(self, file: File, client: Client) -> Document:
        listing = await client.run(codecs.archives.listing, file)
        return listing._replace(remarks=())  # its first line says the same

    def unpacker(self, file: File) -> Callable[..., tuple[Unpacked, ...]]:
        return codecs.archives.unpack
