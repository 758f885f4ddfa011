"""Read mail: its headers and body as text, and its attachments as members.

mime      eml, and each message of an mbox
outlook   msg
model     `Mail`, which both of them return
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
from .model import Mail

SOURCE = "source"
"""No attachment gets this name, which a caller may use for the mail as it is."""


def read(data: bytes) -> Document:
    """One part, or for an mbox a part and a line of the outline for each message."""
    names = UniqueNames(SOURCE)
    if sniff(data) != MBOX:
        (mail,) = _mails(data)
        own = _members(mail, names)
        return Document((_text(mail, own),), members=own, remarks=tuple(dict.fromkeys(mail.remarks)))
    parts, outline = [], []
    attached: list[Member] = []
    for number, mail in enumerate(_mails(data), 1):
        own = _members(mail, names)
        asides = [f"[{remark}]" for remark in dict.fromkeys(mail.remarks)]
        parts.append(notation.part(f"Message {number}", [*asides, _text(mail, own)]))
        outline.append(Heading(_title(mail), number))
        attached += own
    return Document(tuple(parts), "message", outline=tuple(outline), members=tuple(attached))


def unpack(data: bytes, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    """The attachments of those names, which share `max_bytes` in the order asked."""
    given = UniqueNames(SOURCE)
    entries = (entry for mail in _mails(data) for entry in _entries(mail, given))
    return members.take(members.in_order(entries, names), names, max_bytes)


def _mails(data: bytes) -> Iterator[Mail]:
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
            yield Mail(remarks=[f"It cannot be read: {error}."])


def _entries(mail: Mail, names: UniqueNames) -> Iterator[Entry]:
    for attachment in mail.attachments:
        member = Member(names.add(attachment.name), len(attachment.data), attachment.problem)
        yield Entry(member, attachment.read, attachment.label)


def _members(mail: Mail, names: UniqueNames) -> tuple[Member, ...]:
    return tuple(entry.member for entry in _entries(mail, names))


def _text(mail: Mail, attached: tuple[Member, ...]) -> str:
    lines = [f"{name}: {value}" for name, value in mail.shown_headers().items()]
    lines += [notation.aside("Attachment", members.line(member)) for member in attached]
    return notation.paragraphs("\n".join(lines), mail.body)


def _title(mail: Mail) -> str:
    headers = mail.shown_headers()
    origin = ", ".join(headers[name] for name in ("From", "Date") if name in headers)
    subject = headers.get("Subject", "[no subject]")
    return members.sanitize(f"{subject} ({origin})" if origin else subject)
