"""Read mail: its headers and body as text, and its attachments as members.

mime      eml, and each message of an mbox
outlook   msg
letter    a message as both of them give it
"""

import re
from collections.abc import Iterator

from .. import charsets, members
from ..documents import notation
from ..labels import MBOX, MSG
from ..markup import MBOX_SEPARATOR
from ..members import Entry, UniqueNames
from ..sniffing import sniff
from ..types import CodecError, Document, Heading, Member, Unpacked
from . import mime, outlook
from .letter import Letter

SOURCE = "source"
"""No attachment gets this name, which a caller may use for the mail as it is."""


def read(data: bytes) -> Document:
    """One part, or for an mbox a part and a line of the outline for each message."""
    names = UniqueNames(SOURCE)
    if sniff(data) != MBOX:
        (letter,) = _letters(data)
        own = _members(letter, names)
        return Document((_text(letter, own),), members=own, remarks=tuple(dict.fromkeys(letter.remarks)))
    parts, outline = [], []
    attached: list[Member] = []
    for number, letter in enumerate(_letters(data), 1):
        own = _members(letter, names)
        asides = [f"[{remark}]" for remark in dict.fromkeys(letter.remarks)]
        parts.append(notation.part(f"Message {number}", [*asides, _text(letter, own)]))
        outline.append(Heading(_title(letter), number))
        attached += own
    return Document(tuple(parts), "message", outline=tuple(outline), members=tuple(attached))


def unpack(data: bytes, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    """The attachments of those names, which share `max_bytes` in the order asked."""
    given = UniqueNames(SOURCE)
    entries = (entry for letter in _letters(data) for entry in _entries(letter, given))
    return members.take(members.in_order(entries, names), names, max_bytes)


def _letters(data: bytes) -> Iterator[Letter]:
    kind = sniff(data)
    if kind in (MSG, "application/x-ole-storage"):  # a cut can take away what tells the format
        yield outlook.parse(data)
        return
    if b"\0" in data[:4]:  # UTF-16, as PowerShell saves what a program prints
        data = charsets.decode(data).text.encode()
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if b"\n" not in data:  # as old Macs end their lines
        data = data.replace(b"\r", b"\n")
    if kind != MBOX:
        yield mime.parse(data)
        return
    for message in re.split(b"(?m)^" + MBOX_SEPARATOR.encode(), data)[1:]:
        try:
            yield mime.parse(re.sub(rb"(?m)^>(>*From )", rb"\1", message))
        except CodecError as error:
            yield Letter(remarks=[f"It cannot be read: {error}."])


def _entries(letter: Letter, names: UniqueNames) -> Iterator[Entry]:
    for attachment in letter.attachments:
        member = Member(names.add(attachment.name), len(attachment.data), attachment.fault)
        yield Entry(member, attachment.read, attachment.label)


def _members(letter: Letter, names: UniqueNames) -> tuple[Member, ...]:
    return tuple(entry.member for entry in _entries(letter, names))


def _text(letter: Letter, attached: tuple[Member, ...]) -> str:
    lines = [f"{name}: {value}" for name, value in letter.shown_headers().items()]
    lines += [notation.aside("Attachment", members.line(member)) for member in attached]
    return notation.paragraphs("\n".join(lines), letter.body)


def _title(letter: Letter) -> str:
    headers = letter.shown_headers()
    origin = ", ".join(headers[name] for name in ("From", "Date") if name in headers)
    subject = headers.get("Subject", "[no subject]")
    return members.sanitize(f"{subject} ({origin})" if origin else subject)
