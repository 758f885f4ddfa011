"""Rich Text Format. What anydoc would drop is first turned into what it keeps."""

import re
import struct

from ..types import Damaged, Document
from . import CORRUPT, flow, notation

_UNNUMBERED = rb"\\uc1\\u%d?" % (ord(flow.UNNUMBERED) - 65536)
_MENDS = (
    (rb"\\deleted(?<!\\\\deleted)(?![a-z])", rb"\\strike"),
    (rb"\{\\header[lrf]?(?![a-z]) ?", rb"{\\footnote {%sHeader: }" % _UNNUMBERED),
    (rb"\{\\footer[lrf]?(?![a-z]) ?", rb"{\\footnote {%sFooter: }" % _UNNUMBERED),
    (rb"\{\\\*\\annotation(?![a-z]) ?", rb"{\\footnote {Comment: }"),
)
_SUPERSCRIPT = rb"(\\super(?![a-z])(?:\s*\\[a-z]+-?\d*)*+\s*)([0-9+-]+)(?=\})"


def read(data: bytes) -> Document:
    if not _is_whole(data):
        raise Damaged(CORRUPT)
    data = _with_utf8_escaped(data)
    for pattern, replacement in _MENDS:
        data = re.sub(pattern, replacement, data)
    return Document((flow.text(re.sub(_SUPERSCRIPT, _raised, data), "rtf"),))


def _is_whole(data: bytes) -> bool:
    """Whether every group is closed. Escaped braces do not count, nor do those in binary data."""
    depth, position = 0, 0
    for found in re.finditer(rb"\\bin(\d{1,10}) ?|\\[\\{}]|[{}]", data):
        if found.start() >= position:
            position = found.end() + int(found[1] or 0)
            depth += (found[0] == b"{") - (found[0] == b"}")
    return depth <= 0


def _with_utf8_escaped(data: bytes) -> bytes:
    """Programs that fill in a template write UTF-8, which the format does not provide for."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data
    return data if "\\bin" in text else re.sub(r"[^\0-\x7f]+", lambda run: _escaped(run[0]), text).encode()


def _raised(found: re.Match[bytes]) -> bytes:
    return found[1] + _escaped(notation.raised(found[2].decode())).encode()


def _escaped(text: str) -> str:
    units = struct.iter_unpack("<h", text.encode("utf-16-le"))
    return "{\\uc1" + "".join(f"\\u{unit}?" for (unit,) in units) + "}"
