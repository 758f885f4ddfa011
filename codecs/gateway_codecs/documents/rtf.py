"""Rich Text Format. What anydoc would drop or garble is first turned into what it keeps."""

import re
import struct
import zlib
from contextlib import suppress
from typing import NamedTuple

from .. import metafiles
from ..types import Damaged, Document
from . import CORRUPT, flow, gallery, notation
from .gallery import Gallery, Reader

_ASIDES = {
    **dict.fromkeys((b"header", b"headerl", b"headerr", b"headerf"), f"{flow.UNNUMBERED}Header: "),
    **dict.fromkeys((b"footer", b"footerl", b"footerr", b"footerf"), f"{flow.UNNUMBERED}Footer: "),
    b"annotation": "Comment: ",
}
# Groups whose text is not the document's, and groups within those whose text is.
_NO_TEXT, _TEXT = (b"listtext", b"pntext", b"stylesheet", b"object"), (b"shptxt", b"result", b"footnote")
_SETTINGS = (b"plain", b"super", b"sub", b"nosupersub", b"deleted", b"revised", b"revauth", b"revauthdel")
_OTHERS = (b"pict", b"shp", b"shprslt", b"revtbl", b"itap", b"nestcell", b"nesttableprops", b"nonesttables")
_STRUCTURE = re.compile(rb"\{|\}|\\(?:bin(?P<size>\d{1,10}) ?|[\\{}])")
# Only the control words that matter here. What lies between them is copied.
_TOKEN = re.compile(
    rb"\{|\}|\\(?:bin(?P<size>\d{1,10}) ?|[\\{}]|(?P<word>%s)(?![a-zA-Z])(?P<value>-?\d{1,9})? ?|\*)"
    % b"|".join((*_ASIDES, *_NO_TEXT, *_TEXT, *_SETTINGS, *_OTHERS))
)
_CHARACTER = rb"[^\\{}]|\\'..|\\[^a-zA-Z*\r\n]|\\(?:u-?\d+|(?:[lr](?:dbl)?quote|e[mn]dash|bullet)(?![a-z])) ?"
_WORD = rb"\\[a-zA-Z]+(?:-?\d+)? ?"
_RUN = re.compile(rb"(?s)((?:%s)++)|%s|\\." % (_CHARACTER, _WORD))
_REWRITTEN = re.compile(rb"\s*\\(?:annotation|nesttableprops)(?![a-z])")
_DESCRIPTION = re.compile(rb"\\sn\s+wzDescription\s*\}\s*\{\\sv\s((?:\\.|[^\\{}])*)")


class _State(NamedTuple):
    """The formatting in force within a group."""

    is_text: bool = True
    is_raised: bool = False
    is_deleted: bool = False
    is_inserted: bool = False
    author: int = -1
    deleter: int = -1
    shape: int = -1
    """Where the floating shape around it begins."""


@Reader
def read(data: bytes, pictures: Gallery) -> Document:
    return Document((flow.text(_Patcher(_with_utf8_escaped(data), pictures).patched(), "rtf"),))


class _Patcher:
    def __init__(self, data: bytes, pictures: Gallery) -> None:
        self._data, self._gallery = data, pictures
        self._at = self._copied = 0
        self._pieces: list[bytes] = []
        self._state, self._outer = _State(), list[_State]()
        self._authors: dict[int, str] = {}
        self._last_picture = -1

    def patched(self) -> bytes:
        while found := _TOKEN.search(self._data, self._at):
            self._at, state = found.end(), self._state
            if found[0] in (b"\\\\", b"\\{", b"\\}"):  # which are text
                continue
            self._copy(
                found.start(), state.is_text and (state.is_raised or state.is_deleted or state.is_inserted)
            )
            written = found[0]
            if written == b"{":
                self._outer.append(state)
            elif written == b"}":
                self._state = self._outer.pop() if self._outer else state
            elif found["word"]:
                written = self._word(found)
            elif found["size"]:
                self._at += int(found["size"])
                written = self._data[found.start() : self._at]
            elif not _REWRITTEN.match(self._data, self._at):  # a group that a reader may pass over
                self._state = state._replace(is_text=False)
            else:
                written = b""
            self._pieces.append(written)
            self._copied = self._at
        if len(self._outer) == 1 and self._data.rstrip(b" \r\n\0").endswith(b"}"):  # a writer miscounted
            self._gallery.remark("The file lacks its last closing brace, so its end may be missing.")
        elif self._outer:
            raise Damaged(CORRUPT)
        return b"".join([*self._pieces, self._data[self._copied :]])

    def _copy(self, end: int, is_marked: bool) -> None:
        between = self._data[self._copied : end]
        self._pieces.append(_RUN.sub(self._marked, between) if is_marked else between)

    def _marked(self, run: re.Match[bytes]) -> bytes:
        state, text = self._state, run[0]
        if not (run[1] or b"").strip(b"\r\n"):
            return text
        if state.is_raised and (raised := notation.superscript(plain := _decoded(text))) != plain:
            text = _escaped(raised)
        if not state.is_deleted and not state.is_inserted:
            return text
        kind, author = ("Deleted", state.deleter) if state.is_deleted else ("Inserted", state.author)
        before, after = notation.change_delimiters(
            kind, self._authors.get(author, self._authors.get(state.author))
        )
        return _escaped(before) + text + _escaped(after)

    def _word(self, found: re.Match[bytes]) -> bytes:
        """Takes note of a control word, and returns what to write in its place."""
        word, value = found["word"], int(found["value"] or 1)
        if word in _SETTINGS:
            self._state = _changed(self._state, word, value)
            return b"{}" if word in (b"deleted", b"revised") else found[0]
        if word in (*_NO_TEXT, *_TEXT, *_ASIDES):
            self._state = self._state._replace(is_text=word not in _NO_TEXT)
        if word in _ASIDES:
            return b"\\footnote " + _escaped(_ASIDES[word])
        match word:
            case b"pict":
                return self._picture(found.start())
            case b"shp":
                self._state = self._state._replace(shape=found.start())
            case b"shprslt" if self._last_picture > self._state.shape >= 0:  # the same, for older programs
                self._rest_of_group()
                return b""
            case b"revtbl":
                names = re.findall(rb"\{([^{}]*);\s*\}", self._rest_of_group())
                self._authors = dict(enumerate(map(_decoded, names)))
                return b""
            # anydoc reorders a table within a table, so its rows become lines of the outer cell.
            case b"itap" if value > 1:
                return b"\\intbl\\itap1 "
            case b"nestcell":
                return b"{} | "
            case b"nesttableprops" | b"nonesttables":
                self._rest_of_group()
                return b"\\par " if word == b"nesttableprops" else b""
        return found[0]

    def _rest_of_group(self) -> bytes:
        """Skip to the group's closing brace, and return what was skipped."""
        start, depth = self._at, 0
        while found := _STRUCTURE.search(self._data, self._at):
            depth += {b"{": 1, b"}": -1}.get(found[0], 0)
            if depth < 0:
                self._at = found.start()
                return self._data[start : self._at]
            self._at = found.end() + int(found["size"] or 0)
        raise Damaged(CORRUPT)

    def _picture(self, start: int) -> bytes:
        group, shape = self._rest_of_group(), self._state.shape
        described = _DESCRIPTION.search(group)
        if shape > self._last_picture and not described:
            described = _DESCRIPTION.search(self._data, self._at, self._at + gallery.HEAD_BYTES)
        self._last_picture = start
        placeholder = _escaped(
            self._gallery.placeholder(_picture_file(group), _decoded(described[1]) if described else "")
        )
        # A floating picture lies among its shape's settings, which anydoc passes over.
        return b"\\shptxt " + placeholder if shape >= 0 else placeholder


def _changed(state: _State, word: bytes, value: int) -> _State:
    match word:
        case b"plain":
            return _State(is_text=state.is_text, shape=state.shape)
        case b"deleted":
            return state._replace(is_deleted=bool(value))
        case b"revised":
            return state._replace(is_inserted=bool(value))
        case b"revauth":
            return state._replace(author=value)
        case b"revauthdel":
            return state._replace(deleter=value)
    return state._replace(is_raised=word == b"super" and bool(value))


def _picture_file(group: bytes) -> gallery.PictureFile:
    """The picture in a group, whose settings come first and then its bytes, raw or in hexadecimal."""
    content = b""
    if binary := re.search(rb"\\bin(\d{1,10}) ?", group):
        content = group[binary.end() : binary.end() + int(binary[1])]
    else:
        last_word = re.compile(_WORD).match(group, max(0, group.rfind(b"\\")))
        digits = group[max(group.rfind(b"}") + 1, last_word.end() if last_word else 0) :].translate(
            None, b" \t\r\n"
        )
        with suppress(ValueError):
            content = bytes.fromhex(digits[: len(digits) // 2 * 2].decode())
    if not content:
        return gallery.unavailable(zlib.crc32(group), gallery.MISSING)
    return gallery.in_memory(metafiles.bmp(content) if b"\\dibitmap" in group else content)


def _with_utf8_escaped(data: bytes) -> bytes:
    """Escape raw UTF-8, which programs that fill in a template write though RTF does not allow it."""
    if data.isascii() or b"\\bin" in data:
        return data
    try:
        return re.sub(
            rb"[\x80-\xff]+", lambda run: _escaped(run[0].decode()), data.removeprefix(b"\xef\xbb\xbf")
        )
    except UnicodeDecodeError:
        return data


def _decoded(text: bytes) -> str:
    """Decode a short run of text, such as a name. A numbered character has a fallback after it."""

    def character(found: re.Match[str]) -> str:
        if found[1]:
            return chr(int(found[1]) & 0xFFFF)
        return bytes.fromhex(found[2]).decode("cp1252", "replace") if found[2] else found[3] or ""

    escape = r"\\u(-?\d{1,5}) ?(?:\\'..|[^\\{}])?|\\'([0-9a-fA-F]{2})|\\([\\{}])|\\uc\d ?|[\r\n{}]"
    units = re.sub(escape, character, text.decode("cp1252", "replace")).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "replace")


def _escaped(text: str) -> bytes:
    units = struct.iter_unpack("<h", text.encode("utf-16-le"))
    return b"{\\uc1" + b"".join(b"\\u%d?" % unit for (unit,) in units) + b"}"
