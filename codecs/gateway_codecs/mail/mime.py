"""Internet mail (RFC 5322 and MIME)."""

import re
from email import errors
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32

from .. import charsets
from ..documents import notation
from ..labels import EML
from ..types import TooLarge, Unsupported
from .model import HEADERS, MAX_DEPTH, TOO_DEEP, Attachment, Mail, best_body, default_name

SEALED_REMARK = "The content is encrypted or sealed with a signature, and is not read."
_MAX_HEADER = 65536
_MAX_PARAMETERS = 4096
_ENCODED_WORD = r"=\?[\w*.:-]{1,60}\?[bqBQ]\?[ ->@-~]*\?="
_OPAQUE = "opaque-"
_REPORTS = ("message/delivery-status", "message/disposition-notification", "text/rfc822-headers")
_SEALED = ("application/pkcs7-mime", "application/x-pkcs7-mime", "application/pgp-encrypted")


class _Policy(Compat32):
    """Headers as plain text. The newer policy is several times slower, and raises on malformed ones."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        limit = _MAX_PARAMETERS if name.lower().startswith("content-") else _MAX_HEADER
        line = re.sub(r"[\r\n]", "", value if len(value) <= limit else f"{value[:limit]} [...]").strip()
        return line if line.isascii() else charsets.decode(line.encode("ascii", "surrogateescape")).text


class _Part(Message):
    def get_content_type(self) -> str:
        """Hide an attached message's type from the parser, so that its bytes stay as they are."""
        mime = super().get_content_type()
        return _OPAQUE + mime if mime.startswith("message/") else mime


def parse(data: bytes) -> Mail:
    try:
        message = _parse_message(data)
    except RecursionError:
        raise TooLarge(TOO_DEEP) from None
    if not message.keys():
        raise Unsupported("the file does not start with the headers of a mail")
    mail = Mail({name: _header(message, name) for name in HEADERS})
    mail.body = _body(message, mail, depth=0, is_cut=False)
    return mail


def _parse_message(data: bytes, only_headers: bool = False) -> Message:
    """Repair the headers, and parse the message.

    The parser would end the headers at a space before a colon, or a folded line that lacks its indent.
    """
    end = re.search(rb"\n\r?\n|\Z", data)
    assert end  # It may be the end of the data.
    head = re.sub(rb"(?m)^([\w-]+)[ \t]+:", rb"\1:", data[: end.start()])
    head = re.sub(rb"\n(?![ \t]|[!-9;-~]+:)(?=.*\n[\w-]+:)", b"\n ", head)
    return BytesParser(_Part, policy=_Policy()).parsebytes(
        head if only_headers else head + data[end.start() :]
    )


def _header(message: Message, name: str) -> str:
    return _decoded_words(", ".join(dict.fromkeys(message.get_all(name, []))))


def _decoded_words(value: str) -> str:
    """Decode RFC 2047's encoded words.

    Neighbouring words are decoded together, since senders split a character between them.
    """

    def decoded(run: re.Match[str]) -> str:
        try:
            pieces = decode_header(run[0])
        except errors.HeaderParseError:
            return run[0]
        return "".join(charsets.decode(data, f";charset={charset}").text for data, charset in pieces)

    return re.sub(rf"{_ENCODED_WORD}(?:[ \t]*{_ENCODED_WORD})*", decoded, value, flags=re.ASCII)


def _parameter(part: Message, name: str, header: str = "content-type") -> str:
    value = part.get_param(name, "", header)
    if isinstance(value, tuple):  # RFC 2231, with a character for each byte
        return charsets.decode(value[2].encode("latin-1", "replace"), f";charset={value[0]}").text
    return _decoded_words(value)


def _body(part: Message, mail: Mail, depth: int, is_cut: bool) -> str:
    """The text that a part adds to the body. Whatever else is in it is added to the attachments."""
    if depth > MAX_DEPTH:
        raise TooLarge(TOO_DEEP)
    if not part.is_multipart():
        return _leaf(part, mail, is_cut)
    is_cut = _has_defect(part, errors.CloseBoundaryNotFoundDefect)
    if is_cut:
        mail.remarks.append("The mail lacks its end, so its last part may be cut short.")
    children = [child for child in part.get_payload() if isinstance(child, Message)]
    texts = [_body(child, mail, depth + 1, is_cut and child is children[-1]) for child in children]
    return best_body(texts) if part.get_content_subtype() == "alternative" else notation.paragraphs(*texts)


def _leaf(part: Message, mail: Mail, is_cut: bool) -> str:
    mime, charset = part.get_content_type().removeprefix(_OPAQUE), _parameter(part, "charset")
    mime = re.split(r"[\s,]", mime)[0]  # some senders forget the semicolon
    label = f"{mime}; charset={charset}" if charset else mime
    name = _parameter(part, "filename", "content-disposition") or _parameter(part, "name")
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes)  # It is no multipart.
    is_damaged = _has_defect(part, errors.InvalidBase64LengthDefect)
    if not name and not is_damaged and part.get_content_disposition() != "attachment":
        if mime == "text/html":
            return mail.html_text(data, label)
        # A multipart is a leaf when its boundary is nowhere to be found.
        if mime == "text/plain" or mime in _REPORTS or mime.startswith("multipart/"):
            return _unwrapped(mail.plain_text(data, label), part)
    if mime in _SEALED:
        mail.remarks.append(SEALED_REMARK)
    subject = _header(_parse_message(data, only_headers=True), "Subject") if mime == EML else ""
    is_cut = is_cut and _has_defect(part, errors.InvalidBase64PaddingDefect)
    problem = "cut short or corrupt" if is_damaged or is_cut else ""
    mail.attachments.append(Attachment(name.strip() or default_name(mime, subject), data, label, problem))
    return ""


def _unwrapped(text: str, part: Message) -> str:
    """Join the lines of flowed text.

    RFC 3676: a line that ends in a space goes on in the next. Quoted lines are left as they are.
    """
    if _parameter(part, "format").lower() != "flowed":
        return text
    joint = "" if _parameter(part, "delsp").lower() == "yes" else " "
    return re.sub(r"(?m)^(?!>|-- $) ?(.*) \n(?![>\n])", rf"\1{joint}", text)


def _has_defect(part: Message, defect: type[errors.MessageDefect]) -> bool:
    return any(isinstance(each, defect) for each in part.defects)
