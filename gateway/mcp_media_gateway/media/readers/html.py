"""A web page that is too long to give as it is becomes its text, tables and links."""

from gateway_codecs import Document
from gateway_codecs.labels import HTML_TYPES
from mcp_media_gateway.media import codecs
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers import paged_text
from mcp_media_gateway.media.readers.paged import Paged
from mcp_media_gateway.media.values import File


class Html(Paged):
    label = "html-1"

    def accepts(self, file: File, client: Client) -> bool:
        policy = client.policy
        if file.type not in HTML_TYPES or not (policy.content.documents and policy.limits.added_bytes):
            return False
        return file.size > paged_text.page_bytes(client) and not (file.source or "").startswith("ui://")

    async def extract(self, file: File, client: Client) -> Document:
        label = "text/html; charset=utf-8" if file.is_text else file.mime
        return await client.run(codecs.html.read, file, label=label)

    def omissions(self, file: File) -> str:
        return "markup and scripts"
