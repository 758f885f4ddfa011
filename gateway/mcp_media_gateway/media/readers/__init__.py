"""A reader gives the model the meaning of one kind of file. A new kind is a reader and a row here.

reader   the base class of all readers
paged    the base class of readers whose file becomes a `paged_text`, given whole, as an `overview`,
         by pages or by `search`

`passages` serves `search`, `inline_files` serves `text`, and `tabular` serves `table`.
Each of the other files is one reader.
"""

from mcp_media_gateway.media import notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.archive import Archive
from mcp_media_gateway.media.readers.audio import Audio
from mcp_media_gateway.media.readers.document import Documents
from mcp_media_gateway.media.readers.html import Html
from mcp_media_gateway.media.readers.image import Image
from mcp_media_gateway.media.readers.mail import Mail
from mcp_media_gateway.media.readers.ocr import Ocr
from mcp_media_gateway.media.readers.reader import Reader
from mcp_media_gateway.media.readers.speech import Speech
from mcp_media_gateway.media.readers.table import Table
from mcp_media_gateway.media.readers.text import Text
from mcp_media_gateway.media.readers.video import Video
from mcp_media_gateway.media.values import Budget, File

IMAGE, ARCHIVE, TEXT = Image(), Archive(), Text()
READERS: list[Reader] = [
    IMAGE,
    Ocr(),
    Audio(),
    Video(),
    Speech(),
    Documents(),
    ARCHIVE,
    Mail(),
    Html(),
    Table(),
]

_NO_BUDGET = Budget(0, 0, 0)


def accepting(file: File, client: Client) -> list[Reader]:
    """The readers that accept a file. One that no other reader takes may still be text."""
    capable = [reader for reader in READERS if reader.accepts(file, client)]
    if all(reader.is_extra for reader in capable) and TEXT.accepts(file, client):
        capable.insert(0, TEXT)
    return capable


def needed(file: File, client: Client, budget: Budget = _NO_BUDGET) -> list[Reader]:
    """The readers that the first view needs. None replaces a block that is left out anyway."""
    capable = (
        each for each in accepting(file, client) if not (each.replaces and budget.left_out and file.block)
    )
    return [reader for reader in capable if reader.is_needed(file, client, budget)]


def arguments(file: File, client: Client) -> list[str]:
    """The arguments of `read_stored` that work for this file in this client."""
    argument_sets = (
        names for reader in accepting(file, client) for names in reader.argument_sets(file, client)
    )
    return list(dict.fromkeys(name for names in argument_sets for name in names))


def searching(file: File, client: Client) -> list[Reader]:
    return [
        each
        for each in accepting(file, client)
        if any("find" in names for names in each.argument_sets(file, client))
    ]


def for_arguments(given: set[str], file: File, client: Client) -> list[Reader]:
    """The readers that take these arguments together. Raises ValueError, with a message for the model."""
    capable = accepting(file, client)
    if found := [
        each for each in capable if any(given <= set(names) for names in each.argument_sets(file, client))
    ]:
        return found
    working = arguments(file, client)
    if not (wrong := sorted(given - set(working))):
        raise ValueError(f"{notes.listed(sorted(given), 'and')} do not work together. Give one of them")
    instead = f"Use {notes.listed(working, 'or')}" if working else "There is no way to read it here"
    verb = "does" if len(wrong) == 1 else "do"
    kind = notes.short_type(file.mime)
    raise ValueError(f"{notes.listed(wrong, 'and')} {verb} not work for this file ({kind}). {instead}")
