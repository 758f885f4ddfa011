"""A reader gives the model the meaning of one kind of file. A new kind is a reader and a row here.

reader   what a reader is
paged    a reader whose file becomes text: whole or as an `overview`, by the pages of a `book`, or by `search`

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

_ANY = Budget(0, 0, 0)


def accepting(file: File, client: Client) -> list[Reader]:
    """A file that no other reader takes may still be text."""
    able = [reader for reader in READERS if reader.accepts(file, client)]
    if all(reader.is_extra for reader in able) and TEXT.accepts(file, client):
        able.insert(0, TEXT)
    return able


def needed(file: File, client: Client, budget: Budget = _ANY) -> list[Reader]:
    """Those that the first view calls for. Nothing replaces a block that is left out anyway."""
    able = (
        each for each in accepting(file, client) if not (each.replaces and budget.left_out and file.block)
    )
    return [reader for reader in able if reader.is_needed(file, client, budget)]


def arguments(file: File, client: Client) -> list[str]:
    """Those of `read_stored` that work for this file in this client."""
    forms = (form for reader in accepting(file, client) for form in reader.forms(file, client))
    return list(dict.fromkeys(name for form in forms for name in form))


def searching(file: File, client: Client) -> list[Reader]:
    return [
        each for each in accepting(file, client) if any("find" in form for form in each.forms(file, client))
    ]


def taking(given: set[str], file: File, client: Client) -> list[Reader]:
    """The readers that take these arguments together. Raises ValueError, with a message for the model."""
    able = accepting(file, client)
    if found := [each for each in able if any(given <= set(form) for form in each.forms(file, client))]:
        return found
    working = arguments(file, client)
    if not (wrong := sorted(given - set(working))):
        raise ValueError(f"{notes.listed(sorted(given), 'and')} do not work together. Give one of them")
    instead = f"Use {notes.listed(working, 'or')}" if working else "There is no way to read it here"
    verb = "does" if len(wrong) == 1 else "do"
    kind = notes.short_type(file.mime)
    raise ValueError(f"{notes.listed(wrong, 'and')} {verb} not work for this file ({kind}). {instead}")
