"""Turn bytes into text. This is the one place that decides a charset."""

import codecs
import re
from typing import NamedTuple

_HEAD_BYTES = 8192
_SAMPLE_BYTES = 32768
_WESTERN = "cp1252"
# A few accents fit many charsets about equally. The commonest wins unless another is this much likelier.
_WESTERN_ODDS = 2
# A lone byte that is more likely meant than stray: a sign such as €, or an accented letter in a word.
_WESTERN_BYTE = rb"[\x80\x92\x96\x97\xa3\xa9\xb0]|[\xc0-\xfc](?:(?<=[A-Za-z].)|[a-z])| [\xe0\xe8] "

# The UTF-32 marks go first: one of them starts with a UTF-16 mark.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Names that Python does not know.
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso8859-8", "sjis": "cp932"}
# Programs that declare a charset often write its superset, so browsers read it as that.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "shift_jis": "cp932",
    "shift_jis_2004": "cp932",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
}
# Python has other codecs, such as `idna` and `unicode-escape`, that no label may choose.
_CHARSET = r"utf-(?:7|8|16|32)(?:-[lb]e)?|hz|johab|(?:cp\d|iso\d|euc|gb|big5|shift|koi8|mac-|tis).*"
_CONTROL = r"[\x00-\x06\x0e-\x19\x1c-\x1f]"


class Decoded(NamedTuple):
    text: str
    charset: str
    """A name that Python's codecs know, such as utf-8 or cp1252."""
    is_guess: bool
    """Whether the charset was guessed, or some bytes did not fit it and became U+FFFD."""


def decode(data: bytes, label: str | None = None) -> Decoded:
    """The text, without its byte order mark. The mark decides first, then the label, then the bytes."""
    if mark := _byte_order_mark(data):
        return _read(data[len(mark) :], _BYTE_ORDER_MARKS[mark])
    wide, stated = _unmarked_utf16(data[:_HEAD_BYTES]), declared(label)
    if stated in ("utf-16", "utf-32"):  # Python would take the byte order from the machine
        stated += "-be" if wide == "utf-16-be" or data[:1] == b"\0" else "-le"
    if wide and not (stated or "").startswith(("utf-16", "utf-32")):
        return _read(data, wide)._replace(is_guess=True)
    if stated and stated != "utf-8":
        return _read(data, stated)
    utf8 = _read(data, "utf-8")
    if not utf8.is_guess or _is_mostly_utf8(data, utf8.text):
        return utf8
    # Many servers label everything as UTF-8, so that label yields to bytes that are plainly something else.
    return _read(data, _detect(data))._replace(is_guess=True)


def remark(decoded: Decoded) -> str:
    """The sentence that tells a reader that the charset was guessed, or did not fit."""
    if "\ufffd" in decoded.text:
        return f"The text was read as {decoded.charset}; bytes that do not fit it are shown as \ufffd."
    return f"The text's charset was guessed to be {decoded.charset}."


def looks_like_text(head: bytes, label: str | None = None) -> bool:
    """Whether a file that starts so is text, in any charset. It loads no detector."""
    stated = declared(label) or ""
    if stated.startswith(("utf-16", "utf-32")):
        return not re.search(_CONTROL, decode(head[:_HEAD_BYTES], label).text)
    return preview(head[:_HEAD_BYTES]) is not None


def preview(head: bytes) -> str | None:
    """The start of a file, or None if it is binary. The letters of legacy charsets become U+FFFD."""
    mark = _byte_order_mark(head)
    charset = _BYTE_ORDER_MARKS.get(mark) or _unmarked_utf16(head) or "utf-8"
    text = head[len(mark) :].decode(charset, "replace")
    return None if re.search(_CONTROL, text) else text


def declared(label: str | None) -> str | None:
    """The codec for a label's charset. None if it is unknown, or ASCII, which every other one reads too."""
    found = re.search(r"""(?i);\s*charset\s*=\s*["']?(?:x-)?([\w.:-]{1,40})""", label or "", re.ASCII)
    if not found:
        return None
    try:
        name = codecs.lookup(_ALIASES.get(found[1].lower(), found[1])).name
    except LookupError:
        return None
    return _SUPERSETS.get(name, name) if re.fullmatch(_CHARSET, name) else None


def _byte_order_mark(data: bytes) -> bytes:
    return next((mark for mark in _BYTE_ORDER_MARKS if data.startswith(mark)), b"")


def _read(data: bytes, charset: str) -> Decoded:
    try:
        text, is_guess = data.decode(charset), False
    except UnicodeError:
        text, is_guess = data.decode(charset, "replace"), True
    if charset == "utf-7":  # it alone can spell half of a surrogate pair, which cannot be written out again
        text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    return Decoded(text, charset, is_guess)


def _unmarked_utf16(head: bytes) -> str | None:
    """Detect UTF-16 that has no byte order mark, and name its codec.

    Such a text opens with ASCII in every other byte, or its spaces and line ends show the byte order.
    """
    if b"\0" not in head:
        return None
    if re.match(rb"(?:[\t-\r -~]\x00){4}", head):
        return "utf-16-le"
    if re.match(rb"(?:\x00[\t-\r -~]){4}", head):
        return "utf-16-be"
    for charset in ("utf-16-le", "utf-16-be"):
        text = head.decode(charset, "replace").removesuffix("\ufffd")  # a cut may split a character
        gaps = text.count(" ") + text.count("\n")
        if gaps >= max(2, len(text) / 100) and "".join(text.split()).isprintable() and "\ufffd" not in text:
            return charset
    return None


def _is_mostly_utf8(data: bytes, text: str) -> bool:
    """Whether it is UTF-8 with a few bad bytes.

    Legacy charsets form a valid sequence by chance, but far less often than an invalid one.
    """
    invalid = text.count("\ufffd") - data.count("\ufffd".encode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    return valid >= invalid or (invalid == 1 and not re.search(_WESTERN_BYTE, data))


def _detect(data: bytes) -> str:
    import chardet

    found = chardet.detect_all(
        _sample(data),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=_SAMPLE_BYTES,
        compat_names=False,
    )
    odds = {each["encoding"]: each["confidence"] for each in found}
    odds[_WESTERN] = odds.get(_WESTERN, 0) * _WESTERN_ODDS
    likeliest = max(odds, key=odds.__getitem__) or "utf-8"
    return _SUPERSETS.get(likeliest, likeliest)


def _sample(data: bytes) -> bytes:
    """The lines that are not ASCII, wherever in the file they are."""
    if b"\0" in data[:_HEAD_BYTES]:  # UTF-16 has no lines to be found by their bytes
        return data
    sample, end = bytearray(), 0
    for line in re.finditer(rb"[\x80-\xff].{0,%d}" % _SAMPLE_BYTES, data):
        sample += data[max(end, line.start() - 40) : line.end()]
        end = line.end()
        if len(sample) > _SAMPLE_BYTES:
            break
    return bytes(sample)
