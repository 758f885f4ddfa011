"""List what a zip or tar archive holds, without unpacking it."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .containers import little_endian
from .sniffing import sniff
from .types import Damaged, Document, Unsupported

MAX_ENTRIES = 10_000
MAX_INFLATED_BYTES = 1_000_000_000
_MAX_SECONDS = 5
_MAX_NAME = 500
_PIECE = 1 << 20

_DECOMPRESSORS: dict[str | None, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "application/x-tar": lambda file: file,
    "application/gzip": gzip.open,
    "application/x-bzip2": bz2.open,
    "application/x-xz": lzma.open,
}
_BROKEN = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, ValueError)
# Control characters, line separators, marks that reorder text, and bytes that were not UTF-8.
_NOT_INERT = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class _Entry(NamedTuple):
    name: str
    size: int
    remark: str = ""


class _Stopped(Exception):
    """Going on would cost too much."""


def listing(data: bytes) -> Document:
    """A line with the count and the total size, then a line for each file."""
    entries: list[_Entry] = []
    count, total, ending = 0, 0, ""
    try:
        for entry in _entries(data):
            count, total = count + 1, total + entry.size
            if count <= MAX_ENTRIES:
                entries.append(entry)
    except _Stopped as reason:
        ending = f" The listing stops early, {reason}: the archive may hold more."
    except _BROKEN:
        raise Damaged("the archive is cut short or corrupt") from None
    if count > MAX_ENTRIES:
        ending += f" Only the first {MAX_ENTRIES:,} are listed."
    summary = f"{count:,} file{'s' * (count != 1)}, {total:,} bytes unpacked.{ending}"
    return Document(("\n".join([summary, *map(_line, entries)]),))


def _line(entry: _Entry) -> str:
    name = entry.name if len(entry.name) <= _MAX_NAME else f"{entry.name[:_MAX_NAME]}…"
    line = f"{name} ({entry.size:,} bytes{entry.remark})"
    return _NOT_INERT.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def _entries(data: bytes) -> Iterator[_Entry]:
    if decompressor := _DECOMPRESSORS.get(sniff(data)):
        return _stream_entries(data, _Rationed(decompressor(io.BytesIO(data))))
    if data.startswith(b"PK"):  # second, since a tar starts with a file's name, such as PKG-INFO
        return _zip_entries(data)
    raise Unsupported("only zip, tar, gzip, bzip2 and xz archives can be listed")


def _zip_entries(data: bytes) -> Iterator[_Entry]:
    for member in zipfile.ZipFile(io.BytesIO(data)).infolist():
        if not member.filename.endswith("/"):
            yield _Entry(_zip_name(member), member.file_size, ", needs a password" * (member.flag_bits & 1))


def _zip_name(member: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without setting the flag that says so."""
    try:
        return member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    except UnicodeError:
        return member.filename


class _Rationed(io.RawIOBase):
    """A stream that may be read only so far and for so long."""

    def __init__(self, source: io.BufferedIOBase) -> None:
        self._source = source
        self._deadline = time.monotonic() + _MAX_SECONDS
        self.count = 0

    def read(self, size: int = -1) -> bytes:
        if self.count >= MAX_INFLATED_BYTES:
            raise _Stopped(f"after {MAX_INFLATED_BYTES:,} unpacked bytes")
        if time.monotonic() > self._deadline:
            raise _Stopped(f"after {_MAX_SECONDS} seconds")
        piece = self._source.read(size)
        self.count += len(piece)
        return piece

    def is_tar(self) -> bool:
        head = self._source.read(tarfile.BLOCKSIZE)
        self._source.seek(0)
        return sniff(head) == "application/x-tar"


def _stream_entries(data: bytes, stream: _Rationed) -> Iterator[_Entry]:
    if stream.is_tar():
        with tarfile.open(fileobj=stream, mode="r|", encoding="utf-8") as archive:
            for member in archive:
                if not member.isdir():
                    link = f", a link to {member.linkname[:_MAX_NAME]}" if member.linkname else ""
                    yield _Entry(member.name, member.size, link)
            # tarfile takes a cut at or in a header for the end, which is really marked by blocks of zeros.
            if stream.count < archive.offset + tarfile.BLOCKSIZE:
                raise EOFError
        return
    try:
        while stream.read(_PIECE):
            pass
    except _Stopped:
        yield _Entry(_stored_name(data), stream.count, " or more")
        raise
    yield _Entry(_stored_name(data), stream.count)


def _stored_name(data: bytes) -> str:
    """Only gzip keeps one (RFC 1952), after its optional extra field."""
    if not data.startswith(b"\x1f\x8b") or not data[3] & 8:
        return "[no name]"
    start = 12 + little_endian(data, 10, 2) if data[3] & 4 else 10
    return data[start : data.index(0, start)].decode(errors="surrogateescape")
