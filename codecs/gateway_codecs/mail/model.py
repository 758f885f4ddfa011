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
# What the text of an HTML part has beside the sender's words.
_OWN_MARKS = r"(?m)\[(?:Picture|Title|merged)\b[^][]*\]|<br>|^[ >]*\d+\. |mailto:"
_LINK = r"https?(://[\w.-]*\w)[^\s)]*"
_LINK_TO_ITS_TEXT = r"\[([\w./-]+)\]\(https?://\1/?\)"
# East Asian text has no spaces and wraps anywhere, so each of its characters counts as a word.
_WORD = r"[\u3040-\ud7ff]|[^\W_\u3040-\ud7ff]+"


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
    """Choose among alternative bodies: the first, which is plainest, unless another has far more words.

    Senders do not keep them alike, so the lines of the others follow if they have a word that it lacks.
    """
    if not versions:
        return ""
    counts = [len(_words(version)) for version in versions]
    enough = max(*counts, 1) / _STUB_RATIO
    body = next((text for text, count in zip(versions, counts, strict=True) if count >= enough), None)
    if body is None:  # pictures or signs at most
        return max(versions, key=len)
    # A link's text may be its host.
    known = {*_words(body), *_words(" ".join(re.findall(_LINK, body)))}
    others = (line for version in versions if version is not body for line in version.split("\n"))
    added = "\n".join(line for line in others if not known.issuperset(_words(line)))
    return notation.paragraphs(body, notation.aside("Only in another version of the body", added))


def _words(text: str) -> list[str]:
    """All links to one host count as one word, since each version has its own tracking codes."""
    text = re.sub(_LINK_TO_ITS_TEXT, r"\1", re.sub(_OWN_MARKS, " ", text).casefold())
    return re.findall(_WORD, re.sub(_LINK, " ", text)) + re.findall(_LINK, text)


def default_name(label: str | None, subject: str = "") -> str:
    """A name for an attachment that has none. An attached message is named after its subject."""
    return (notation.one_line(subject)[:100] or "attachment") + extension(label)
