"""A mail, or a mailbox, gives its headers and its body. Its attachments are its members."""

from collections.abc import Callable

from gateway_codecs import Document, Unpacked
from gateway_codecs.labels import MAIL_TYPES, MSG
from mcp_media_gateway.media import codecs
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.paged import Paged
from mcp_media_gateway.media.values import File


class Mail(Paged):
    label = "mail-1"
    is_text_enough = True

    def accepts(self, file: File, client: Client) -> bool:
        return client.policy.content.documents and file.type in MAIL_TYPES

    async def extract(self, file: File, client: Client) -> Document:
        return await client.run(codecs.mail.read, file)

    def unpacker(self, file: File) -> Callable[..., tuple[Unpacked, ...]]:
        return codecs.mail.unpack

    def omissions(self, file: File) -> str | None:
        return None if file.type == MSG else "other headers and markup"
