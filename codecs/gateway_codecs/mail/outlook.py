"""Outlook's msg ([MS-OXMSG]): a compound file with a stream for each property."""

import base64
import io
import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.header import Header
from email.utils import encode_rfc2231, format_datetime
from typing import Any

import olefile

from .. import charsets, documents
from ..containers import little_endian
from ..documents import notation
from ..labels import EML, UNKNOWN_TYPE
from ..types import CodecError, Damaged, TooLarge
from . import mime
from .model import MAX_DEPTH, TOO_DEEP, Attachment, Mail, best_body, default_name

_CORRUPT = "the mail is cut short or corrupt"
# Properties, from [MS-OXPROPS]. Where there are several, the first that has a value counts.
_SUBJECT, _BODY, _RTF, _HTML, _CONTENT, _MIME_TYPE = 0x0037, 0x1000, 0x1009, 0x1013, 0x3701, 0x370E
_SENDER_NAME, _SENDER_ADDRESS = (0x0042, 0x0C1A), (0x5D02, 0x0065, 0x5D01, 0x0C1F)
_DISPLAY_NAME, _ADDRESS, _RECIPIENT_TYPE = 0x3001, (0x39FE, 0x3003), 0x0C15
_FILE_NAME, _TIME = (0x3707, 0x3704, _DISPLAY_NAME), (0x0039, 0x0E06)
_CODE_PAGE, _INTERNET_CODE_PAGE = 0x3FFD, 0x3FDE
_RECIPIENT_HEADERS = {1: ("To", 0x0E04), 2: ("Cc", 0x0E03), 3: ("Bcc", 0x0E02)}
_UNICODE, _EIGHT_BIT, _BINARY, _OBJECT = 0x1F, 0x1E, 0x102, 0x0D
# The bytes before the table of fixed-size properties: in the file's message, an attached one, and elsewhere.
_TOP_HEADER, _ATTACHED_HEADER, _OTHER_HEADER = 32, 24, 8
_CHARSETS = {
    20866: "koi8-r",
    21866: "koi8-u",
    50220: "iso-2022-jp",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
    **{28590 + number: f"iso-8859-{number}" for number in range(1, 16)},
}
# What the window of compressed RTF holds at first ([MS-OXRTFCP] 2.1.2.1).
_RTF_WINDOW = (
    rb"{\rtf1\ansi\mac\deff0\deftab720{\fonttbl;}{\f0\fnil \froman \fswiss \fmodern \fscript \fdecor "
    rb"MS Sans SerifSymbolArialTimes New RomanCourier{\colortbl\red0\green0\blue0"
    b"\r\n"
    rb"\par \pard\plain\f0\fs20\b\i\u\tab\tx"
)

_Tree = dict[str, Any]
"""By upper-case name, the bytes of each stream and the tree of each storage."""


class _Properties:
    def __init__(self, tree: _Tree, header: int, inherited_label: str | None = None) -> None:
        self._tree = tree
        table = self._stream("__PROPERTIES_VERSION1.0")
        rows = range(header, len(table) - 15, 16)
        self._values = {little_endian(table, at + 2, 2): table[at + 8 : at + 16] for at in rows}
        self.label = (
            self.charset_label(_CODE_PAGE) or self.charset_label(_INTERNET_CODE_PAGE) or inherited_label
        )

    def number(self, id: int, size: int = 4) -> int:
        return little_endian(self._values.get(id, b""), 0, size)

    def charset_label(self, id: int) -> str | None:
        page = self.number(id)
        return f";charset={_CHARSETS.get(page, f'cp{page}')}" if page else None

    def raw(self, id: int, kind: int) -> Any:
        return self._tree.get(f"__SUBSTG1.0_{id:04X}{kind:04X}")

    def data(self, id: int, kind: int = _BINARY) -> bytes:
        return self._stream(f"__SUBSTG1.0_{id:04X}{kind:04X}")

    def text(self, *ids: int) -> str:
        return next(filter(None, map(self._text, ids)), "")

    def children(self, prefix: str) -> list["_Properties"]:
        trees = (tree for name, tree in sorted(self._tree.items()) if name.startswith(prefix))
        return [_Properties(tree, _OTHER_HEADER, self.label) for tree in trees if isinstance(tree, dict)]

    def _stream(self, name: str) -> bytes:
        stream = self._tree.get(name)
        return stream if isinstance(stream, bytes) else b""

    def _text(self, id: int) -> str:
        wide = self.data(id, _UNICODE).decode("utf-16-le", "replace").rstrip("\0")
        return wide or charsets.decode(self.data(id, _EIGHT_BIT).rstrip(b"\0"), self.label).text


def parse(data: bytes) -> Mail:
    return _mail(_Properties(_tree(data), _TOP_HEADER), depth=0)


def _tree(data: bytes) -> _Tree:
    root: _Tree = {}
    try:
        file, room = olefile.OleFileIO(io.BytesIO(data)), len(data)
        for path in file.listdir():
            size, tree = file.get_size(path), root
            room -= size  # streams that share their sectors could add up to any size
            if room < 0 or len(stream := file.openstream(path).read()) < size:
                raise Damaged(_CORRUPT)
            for name in path[:-1]:
                tree = tree.setdefault(name.upper(), {})
            tree[path[-1].upper()] = stream
    except (OSError, ValueError, IndexError, TypeError, AttributeError, RecursionError, struct.error):
        raise Damaged(_CORRUPT) from None
    return root


def _mail(message: _Properties, depth: int) -> Mail:
    if depth > MAX_DEPTH:
        raise TooLarge(TOO_DEEP)
    mail = Mail(_headers(message))
    mail.body = _body(message, mail)
    for properties in message.children("__ATTACH_"):
        attachment = _attachment(properties, depth)
        if attachment.label == "multipart/signed":  # the whole of a signed mail is in its one attachment
            with suppress(CodecError):
                signed = mime.parse(attachment.data)
                mail.body = signed.body or mail.body
                mail.attachments += signed.attachments
                continue
        if attachment.name.lower().endswith(".p7m"):
            mail.remarks.append(mime.SEALED_REMARK)
        mail.attachments.append(attachment)
    return mail


def _headers(message: _Properties) -> dict[str, str]:
    headers = {
        "From": _mailbox(message.text(*_SENDER_NAME), [message.text(id) for id in _SENDER_ADDRESS]),
        "Subject": message.text(_SUBJECT),
    }
    recipients = message.children("__RECIP_")
    for kind, (name, summary) in _RECIPIENT_HEADERS.items():
        own = (each for each in recipients if each.number(_RECIPIENT_TYPE) & 3 == kind)
        boxes = (_mailbox(each.text(_DISPLAY_NAME), [each.text(id) for id in _ADDRESS]) for each in own)
        headers[name] = ", ".join(dict.fromkeys(boxes)) or message.text(summary)
    if ticks := next(filter(None, (message.number(id, 8) for id in _TIME)), 0):
        with suppress(OverflowError):
            headers["Date"] = format_datetime(
                datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=ticks // 10**7)
            )
    return headers


def _mailbox(name: str, addresses: list[str]) -> str:
    """Write a name and address. Exchange's own directory addresses are skipped, as they say nothing."""
    address = next((each for each in addresses if "@" in each), "")
    if name and address and name.strip("'") != address:
        return f'"{name}" <{address}>' if "," in name else f"{name} <{address}>"
    return address or name


def _body(message: _Properties, mail: Mail) -> str:
    if wide := message.data(_BODY, _UNICODE):
        plain = mail.plain_text(wide, ";charset=utf-16-le")
    else:
        plain = mail.plain_text(message.data(_BODY, _EIGHT_BIT).rstrip(b"\0"), message.label)
    if page := message.data(_HTML):
        rich = mail.html_text(page.rstrip(b"\0"), message.charset_label(_INTERNET_CODE_PAGE))
    else:
        rich = mail.html_text(message.text(_HTML).encode(), None)
    body = best_body([plain, rich])
    if not body and (rtf := message.data(_RTF)):
        try:
            return documents.extract(_inflated_rtf(rtf)).parts[0]
        except CodecError as error:
            mail.remarks.append(f"The body is left out: {error}.")
    return body


def _inflated_rtf(data: bytes) -> bytes:
    """Decompress an RTF body.

    Each bit of a control byte announces a literal, or a place and a length in a window of 4,096 bytes.
    """
    if data[8:12] != b"LZFu":
        return data[16:]
    text, at = bytearray(4096) + _RTF_WINDOW, 16
    while at < len(data):
        control, at = data[at], at + 1
        for bit in range(8):
            if not control >> bit & 1:
                text += data[at : at + 1]
                at += 1
                continue
            place, length = divmod(int.from_bytes(data[at : at + 2]), 16)
            distance, at = (len(text) - place) % 4096, at + 2
            if not distance:  # the mark of the end
                return bytes(text[4096 + len(_RTF_WINDOW) :])
            for _ in range(length + 2):
                text.append(text[-distance])
    raise Damaged(_CORRUPT)


def _attachment(properties: _Properties, depth: int) -> Attachment:
    name, label = properties.text(*_FILE_NAME), properties.text(_MIME_TYPE) or None
    inner = properties.raw(_CONTENT, _OBJECT)
    if isinstance(inner, dict) and "__PROPERTIES_VERSION1.0" in inner:
        mail = _mail(_Properties(inner, _ATTACHED_HEADER, properties.label), depth + 1)
        return Attachment(default_name(EML, mail.headers["Subject"]), _as_eml(mail, depth), EML)
    problem = ""
    if properties.raw(_CONTENT, _BINARY) is None:
        problem = "an embedded object that cannot be read" if inner else "a link to a file outside the mail"
    return Attachment(name or default_name(label), properties.data(_CONTENT), label, problem)


def _as_eml(mail: Mail, depth: int) -> bytes:
    """Write an attached message as an eml file, since a msg does not hold it as a file of its own."""
    boundary = f"=_part_{depth}_"
    lines = [f"{name}: {Header(value, 'utf-8').encode()}" for name, value in mail.shown_headers().items()]
    lines += ["MIME-Version: 1.0", f'Content-Type: multipart/mixed; boundary="{boundary}"', ""]
    asides = [
        *mail.remarks,
        *(f"{each.name} is {each.problem}." for each in mail.attachments if each.problem),
    ]
    body = notation.paragraphs(mail.body, *(f"[{aside}]" for aside in asides))
    for part in (Attachment("", body.encode(), "text/plain; charset=utf-8"), *mail.attachments):
        if part.problem:
            continue
        lines += [f"--{boundary}", f"Content-Type: {notation.one_line(part.label or UNKNOWN_TYPE)}"]
        if part.name:
            lines.append(f"Content-Disposition: attachment; filename*={encode_rfc2231(part.name, 'utf-8')}")
        if part.label == EML:  # as base64, it would grow by a third at each level
            lines += ["", part.data.decode(errors="surrogateescape")]
        else:
            lines += ["Content-Transfer-Encoding: base64", "", base64.encodebytes(part.data).decode()]
    return "\n".join([*lines, f"--{boundary}--", ""]).encode(errors="surrogateescape")
