"""A file that is text, in any charset."""

from msgspec.structs import replace

from gateway_codecs import Document, charsets, is_text, sniff
from gateway_codecs.labels import MAIL_TYPES
from mcp_media_gateway.media.client import Client, Program
from mcp_media_gateway.media.off_loop import off_loop
from mcp_media_gateway.media.readers import inline_files
from mcp_media_gateway.media.readers.paged import Paged
from mcp_media_gateway.media.values import Args, Budget, File, Origin, Place, View


class Text(Paged):
    label = "text-1"
    kind = "lift"
    is_plain = True

    def accepts(self, file: File, client: Client) -> bool:
        """Whether the file is text. The bytes decide, since any text may be labelled an octet stream."""
        if file.is_text:
            return True
        if file.kind != "resource" or file.type.startswith(("image/", "audio/", "video/", "font/")):
            return False
        if not (client.policy.content.lift or file.block is None):
            return False
        if not charsets.looks_like_text(head := file.beginning, file.mime):
            return False
        found = None if is_text(file.mime) else sniff(head)
        return not found or is_text(found) or found in MAIL_TYPES

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        if file.block is None:
            return True
        is_linked = client.policy.content.links_type(file.mime, as_text=True)
        is_widget = (file.source or "").startswith("ui://")
        is_unwanted = is_linked or is_widget or file.is_whole_block or file.place is not Place.RESULT
        return client.policy.content.lift and not is_unwanted

    async def extract(self, file: File, client: Client) -> Document:
        data, label = await client.load(file), "text/plain; charset=utf-8" if file.is_text else file.mime
        decoded = await off_loop(file.size, lambda: charsets.decode(data[:], label))
        return Document((decoded.text,), remarks=(charsets.remark(decoded),) if decoded.is_guess else ())

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        if not args.given and await inline_files.may_hold_any(file, client):
            document = await self.extract(file, client)
            if view := await inline_files.view(document.parts[0], file, client, budget):
                return replace(view, sentences=(*view.sentences, *document.remarks))
        view = await super().read(file, client, budget, args)
        if not view or args.given or view.whole_bytes:
            return view
        if file.is_text and file.block and not client.policy.content.captions:
            return None  # it is an embedded text already
        # A whole text needs no introduction, and replaces its blob.
        is_read_by_view = client.program is Program.VIEW and file.origin is Origin.BLOCK
        sentences = view.sentences[1:] if view.items else view.sentences
        replaces = file.block is not None and not is_read_by_view
        return replace(view, extent="", sentences=sentences, replaces=replaces)
