"""Tables answer `sql`, and one that is too long to give is described by its columns and a few rows."""

from gateway_codecs import CodecError, is_text
from gateway_codecs.labels import DOCUMENT_TYPES, TABLE_TYPES, UNKNOWN_TYPE
from mcp_media_gateway.media import codecs
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers import overview, tabular
from mcp_media_gateway.media.readers.reader import ArgumentSets, Reader
from mcp_media_gateway.media.values import Args, Budget, File, View

_MAX_ANSWER_BYTES = 12_000


class Table(Reader):
    is_extra = True

    def accepts(self, file: File, client: Client) -> bool:
        return client.policy.content.documents and is_table(file)

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        """Only binary tables need it for their first view. Any other has a text, which its reader gives."""
        return file.type in TABLE_TYPES - DOCUMENT_TYPES and not is_text(file.mime)

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        return (("sql",),)

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View:
        if args.sql:
            room = min(budget.text, _MAX_ANSWER_BYTES)
            answer = await client.run(
                codecs.tables.query, file, sql=args.sql, label=_label(file), max_bytes=room
            )
            return View("document", (answer,))
        room = min(budget.text, overview.MAX_BYTES)
        text = await client.run(codecs.tables.overview, file, label=_label(file), max_bytes=room)
        return View("document", (text,), sentences=("Below: its tables.",), offers=("sql",))


def is_table(file: File) -> bool:
    if file.type in TABLE_TYPES or file.type.endswith("+json"):
        return True
    return file.type in ("text/plain", UNKNOWN_TYPE) and tabular.looks_like_table(file.beginning)


async def described(file: File, client: Client, room: int) -> str | None:
    """An overview of the table, or None if it turns out to be no table or cannot be read as one now."""
    try:
        return await client.run(codecs.tables.overview, file, label=_label(file), max_bytes=room)
    except CodecError:
        return None


def _label(file: File) -> str:
    return f"{file.type}; charset=utf-8" if file.is_text else file.mime
