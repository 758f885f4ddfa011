"""List and unpack zip and tar archives, and files compressed by gzip, bzip2 or xz."""

import bz2
import copy
import gzip
import io
import lzma
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

from . import members
from .containers import little_endian
from .members import Entry, Names
from .sniffing import sniff
from .types import Compressed, Damaged, Document, Locked, Member, TooLarge, Unpacked, Unsupported

MAX_ENTRIES = 10_000
MAX_INFLATED_BYTES = 1_000_000_000
_LISTING_SECONDS = 5
# Longer, so that whatever a listing has shown can be reached.
_UNPACKING_SECONDS = 20
# zipfile inflates all the LZMA data that it has read, however little was asked of it.
_PIECE = 4096

_Stream = io.BufferedIOBase | IO[bytes]
_DECOMPRESSORS: dict[str | None, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "application/x-tar": lambda file: file,
    "application/gzip": gzip.open,
    "application/x-bzip2": bz2.open,
    "application/x-xz": lzma.open,
}
_BROKEN = (zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, EOFError, OSError, ValueError)
_NEEDS_PASSWORD = "needs a password"


def listing(data: bytes) -> Document:
    """A line with the count and the total size, then a line for each file."""
    archive = _Archive(data, _LISTING_SECONDS)
    listed: list[Member] = []
    count, total, remarks = 0, 0, []
    try:
        for member in archive.members():
            count, total = count + 1, total + member.size
            if count <= MAX_ENTRIES:
                listed.append(member)
    except _Stopped as stop:
        remarks.append(f"The listing stops early, after {stop.limit}: the archive may hold more.")
    if count > MAX_ENTRIES:
        remarks.append(f"Only the first {MAX_ENTRIES:,} are listed.")
    summary = " ".join(
        [f"{count:,} {'file' if count == 1 else 'files'}, {total:,} bytes unpacked.", *remarks]
    )
    text = "\n".join([summary, *map(members.line, listed)])
    return Document((text,), members=tuple(listed), remarks=tuple(remarks))


def unpack(data: bytes, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    """The members of those names. They share `max_bytes` in the order asked, or in a tar as they lie."""
    archive = _Archive(data, _UNPACKING_SECONDS)
    entries = archive.entries()
    return members.take(members.in_order(entries, names) if archive.is_zip else entries, names, max_bytes)


def peek(data: bytes, head_bytes: int) -> Compressed | None:
    """The one file that a gzip, bzip2 or xz file holds. None if that is a tar."""
    archive = _Archive(data, _UNPACKING_SECONDS)
    if not archive.is_lone:
        return None
    [member] = archive.members()
    [entry] = _Archive(data, _UNPACKING_SECONDS).entries()
    return Compressed(member.name, member.size, entry.read(head_bytes)[:head_bytes])


def decompress(data: bytes, max_bytes: int) -> bytes:
    """That one file's bytes. 0 is no limit but the library's own."""
    [entry] = _Archive(data, _UNPACKING_SECONDS).entries()
    content = entry.read(max_bytes or MAX_INFLATED_BYTES)
    if 0 < max_bytes < len(content):
        raise TooLarge(f"unpacked, it is over the limit of {max_bytes:,} bytes")
    return content


class _Stopped(TooLarge):
    """Going on would cost too much."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"unpacking stops after {limit}")
        self.limit = limit


class _Ration:
    """How far, and for how long, one call may inflate."""

    def __init__(self, seconds: int) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self.count = 0

    def read(self, source: _Stream, size: int) -> bytes:
        if self.count >= MAX_INFLATED_BYTES:
            raise _Stopped(f"{MAX_INFLATED_BYTES:,} unpacked bytes")
        if time.monotonic() > self._deadline:
            raise _Stopped(f"{self._seconds} seconds")
        piece = source.read(size)
        self.count += len(piece)
        return piece

    def read_past(self, source: _Stream, room: int) -> bytes:
        """All of it, or just enough to show that it does not fit."""
        content = io.BytesIO()
        with _naming_damage("it"):
            while content.tell() <= room and (piece := self.read(source, _PIECE)):
                content.write(piece)
        return content.getvalue()


class _Rationed(io.RawIOBase):
    def __init__(self, source: _Stream, ration: _Ration) -> None:
        self._source, self._ration = source, ration

    def read(self, size: int = -1) -> bytes:
        return self._ration.read(self._source, size)


@contextmanager
def _naming_damage(subject: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError:
        raise Unsupported(f"{subject} is compressed by a method that cannot be read") from None
    except (*_BROKEN, OverflowError):
        raise Damaged(f"{subject} is cut short or corrupt") from None


class _Archive:
    """One pass over an archive. An entry of a tar can be read only until the next is asked for."""

    def __init__(self, data: bytes, seconds: int) -> None:
        self._data, self._ration, self._names = data, _Ration(seconds), Names()
        decompressor = _DECOMPRESSORS.get(sniff(data))
        # The type counts first, since a tar starts with a file's name, such as PKG-INFO.
        self.is_zip, self.is_lone = decompressor is None, False
        if decompressor:
            self._stream = decompressor(io.BytesIO(data))
            with _naming_damage("the archive"):
                self.is_lone = sniff(self._stream.read(tarfile.BLOCKSIZE)) != "application/x-tar"
                self._stream.seek(0)
        elif not data.startswith(b"PK"):
            raise Unsupported("only zip, tar, gzip, bzip2 and xz archives can be opened")

    def members(self) -> Iterator[Member]:
        for entry in self.entries():
            if self.is_lone:
                yield from self._measured(entry.member)
            else:
                yield entry.member

    def entries(self) -> Iterator[Entry]:
        with _naming_damage("the archive"):
            if self.is_zip:
                yield from self._zip_entries()
            elif self.is_lone:
                member = Member(members.inert(_stored_name(self._data)), 0)
                yield Entry(member, partial(self._ration.read_past, self._stream))
            else:
                yield from self._tar_entries()

    def _measured(self, member: Member) -> Iterator[Member]:
        """Only inflating a lone file tells its size."""
        try:
            with _naming_damage("the archive"):
                while self._ration.read(self._stream, 1 << 20):
                    pass
        except _Stopped:
            yield member._replace(size=self._ration.count, remark="or more")
            raise
        yield member._replace(size=self._ration.count)

    def _zip_entries(self) -> Iterator[Entry]:
        archive = zipfile.ZipFile(io.BytesIO(self._data))
        for info in archive.infolist():
            if not info.filename.endswith("/"):
                member = Member(self._names.add(_zip_name(info)), info.file_size, _zip_remark(info))
                yield Entry(member, partial(self._read_zipped, archive, info))

    def _read_zipped(self, archive: zipfile.ZipFile, info: zipfile.ZipInfo, room: int) -> bytes:
        if (remark := _zip_remark(info)) == _NEEDS_PASSWORD:
            raise Locked(f"it {remark}")
        if remark:
            raise Unsupported(f"it is {remark}")
        with _naming_damage("it"):
            return self._ration.read_past(_open_zipped(archive, info), room)

    def _tar_entries(self) -> Iterator[Entry]:
        with tarfile.open(
            fileobj=_Rationed(self._stream, self._ration), mode="r|", encoding="utf-8"
        ) as archive:
            for info in archive:
                if not info.isdir():
                    member = Member(self._names.add(info.name), info.size, _tar_remark(info))
                    yield Entry(member, partial(_read_tarred, archive, info))
            # tarfile takes a cut at or in a header for the end, which is really marked by blocks of zeros.
            if self._ration.count < archive.offset + tarfile.BLOCKSIZE:
                raise EOFError


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without setting the flag that says so."""
    try:
        return info.filename if info.flag_bits & 0x800 else info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _zip_remark(info: zipfile.ZipInfo) -> str:
    if info.flag_bits & 1:
        return _NEEDS_PASSWORD
    return "a link" if stat.S_ISLNK(info.external_attr >> 16) else ""


def _open_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> _Stream:
    if info.compress_type != zipfile.ZIP_BZIP2:
        return archive.open(info)
    # zipfile would inflate one piece of bzip2 to gigabytes, so it only hands over the stored bytes.
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, info.compress_size
    del stored.CRC  # bzip2 has a checksum of its own
    return bz2.open(archive.open(stored))


def _tar_remark(info: tarfile.TarInfo) -> str:
    if info.issym() or info.islnk():
        return f"a link to {members.inert(info.linkname)}"
    return "a device or a pipe" if info.isdev() else ""


def _read_tarred(archive: tarfile.TarFile, info: tarfile.TarInfo, room: int) -> bytes:
    if (remark := _tar_remark(info)) or not (file := archive.extractfile(info)):
        raise Unsupported(f"it is {remark}")
    with _naming_damage("it"):
        return file.read(min(info.size, room + 1))


def _stored_name(data: bytes) -> str:
    """Only gzip keeps one (RFC 1952), after its optional extra field."""
    if not data.startswith(b"\x1f\x8b") or not data[3] & 8:
        return ""
    start = 12 + little_endian(data, 10, 2) if data[3] & 4 else 10
    return data[start : data.index(0, start)].decode(errors="surrogateescape")
