"""A message, whatever format it came in."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import charsets, html
from ..documents import notation
from ..labels import extension
from ..types import CodecError, Damaged

HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
MAX_DEPTH = 50
TOO_DEEP = f"the mail's parts are nested more than {MAX_DEPTH} deep"
# Some senders' plain part only says that there is an HTML part.
_STUB_RATIO = 3


class Attachment(NamedTuple):
    name: str
    data: bytes
    label: str | None = None
    problem: str = ""
    """Why its content cannot be had, such as "cut short or corrupt"."""

    def read(self, room: int) -> bytes:
        if self.problem:
            raise Damaged(f"it is {self.problem}")
        return self.data


@dataclass
class Mail:
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def shown_headers(self) -> dict[str, str]:
        """The headers that have a value, each on one line so that no value can pose as another header."""
        values = {name: notation.one_line(self.headers.get(name, "")) for name in HEADERS}
        return {name: value for name, value in values.items() if value}

    def plain_text(self, data: bytes, label: str | None) -> str:
        text = re.sub(r"\r\n?", "\n", self._text_with_remark(charsets.decode(data, label)))
        return re.sub(r"\A\s*\n", "", text.rstrip("\0").rstrip())

    def html_text(self, data: bytes, label: str | None) -> str:
        try:
            return html.text_of(self._text_with_remark(html.decode(data, label)))
        except CodecError as error:
            self.remarks.append(f"The HTML body is left out: {error}.")
            return ""

    def _text_with_remark(self, decoded: charsets.Decoded) -> str:
        if decoded.is_guess:
            self.remarks.append(charsets.remark(decoded))
        return decoded.text


def best_body(versions: list[str]) -> str:
    """Choose among alternative bodies: the first, which is plainest, unless another has far more words."""
    words = [len(re.findall(r"\w+", re.sub(r"https?://\S+", "", version))) for version in versions]
    most = max(words, default=0)
    return next(
        (text for text, count in zip(versions, words, strict=True) if count * _STUB_RATIO >= most), ""
    )


def default_name(label: str | None, subject: str = "") -> str:
    """A name for an attachment that has none. An attached message is named after its subject."""
    return (notation.one_line(subject)[:100] or "attachment") + extension(label)
