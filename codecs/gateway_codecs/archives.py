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
from .members import Entry, UniqueNames
from .sniffing import sniff
from .types import Compressed, Damaged, Document, Locked, Member, TooLarge, Unpacked, Unsupported

MAX_ENTRIES = 10_000
MAX_INFLATED_BYTES = 1_000_000_000
_LISTING_SECONDS = 5
# Longer, so that whatever a listing has shown can be reached.
_UNPACKING_SECONDS = 20
# zipfile inflates all the LZMA data that it has read, however little was asked of it.
_CHUNK_BYTES = 4096

_Stream = io.BufferedIOBase | IO[bytes]
_DECOMPRESSORS: dict[str | None, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "application/x-tar": lambda file: file,
    "application/gzip": gzip.open,
    "application/x-bzip2": bz2.open,
    "application/x-xz": lzma.open,
}
_READ_ERRORS = (
    zipfile.BadZipFile,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
)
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
    except _OverBudget as stop:
        remarks.append(f"The listing stops early, after {stop.limit}: the archive may hold more.")
    if count > MAX_ENTRIES:
        remarks.append(f"Only the first {MAX_ENTRIES:,} are listed.")
    summary = " ".join(
        [f"{count:,} {'file' if count == 1 else 'files'}, {total:,} bytes unpacked.", *remarks]
    )
    text = "\n".join([summary, *map(members.line, listed)])
    return Document((text,), members=tuple(listed), remarks=tuple(remarks))


def unpack(data: bytes, names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    """Unpack the named members. They share `max_bytes` in the order asked, or for a tar in its own order."""
    archive = _Archive(data, _UNPACKING_SECONDS)
    entries = archive.entries()
    return members.take(members.in_order(entries, names) if archive.is_zip else entries, names, max_bytes)


def peek(data: bytes, head_bytes: int) -> Compressed | None:
    """The name, size and first bytes of the one file in a gzip, bzip2 or xz file. None if that is a tar."""
    archive = _Archive(data, _UNPACKING_SECONDS)
    if not archive.is_single_file:
        return None
    [member] = archive.members()
    [entry] = _Archive(data, _UNPACKING_SECONDS).entries()
    return Compressed(member.name, member.size, entry.read(head_bytes)[:head_bytes])


def decompress(data: bytes, max_bytes: int) -> bytes:
    """Decompress a gzip, bzip2 or xz file. With a `max_bytes` of 0, only `MAX_INFLATED_BYTES` applies."""
    [entry] = _Archive(data, _UNPACKING_SECONDS).entries()
    content = entry.read(max_bytes or MAX_INFLATED_BYTES)
    if 0 < max_bytes < len(content):
        raise TooLarge(f"unpacked, it is over the limit of {max_bytes:,} bytes")
    return content


class _OverBudget(TooLarge):
    """The call has used up its bytes or its time."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"unpacking stops after {limit}")
        self.limit = limit


class _Budget:
    """How many bytes one call may inflate, and for how long."""

    def __init__(self, seconds: int) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self.count = 0

    def read(self, source: _Stream, size: int) -> bytes:
        if self.count >= MAX_INFLATED_BYTES:
            raise _OverBudget(f"{MAX_INFLATED_BYTES:,} unpacked bytes")
        if time.monotonic() > self._deadline:
            raise _OverBudget(f"{self._seconds} seconds")
        piece = source.read(size)
        self.count += len(piece)
        return piece

    def read_up_to(self, source: _Stream, room: int) -> bytes:
        """Read the whole stream, or stop just past `room` bytes, which shows that it does not fit."""
        content = io.BytesIO()
        with _codec_errors("it"):
            while content.tell() <= room and (piece := self.read(source, _CHUNK_BYTES)):
                content.write(piece)
        return content.getvalue()


class _BudgetedStream(io.RawIOBase):
    def __init__(self, source: _Stream, budget: _Budget) -> None:
        self._source, self._budget = source, budget

    def read(self, size: int = -1) -> bytes:
        return self._budget.read(self._source, size)


@contextmanager
def _codec_errors(subject: str) -> Iterator[None]:
    """Turn the errors of zipfile, tarfile and the decompressors into a `CodecError` about `subject`."""
    try:
        yield
    except NotImplementedError:
        raise Unsupported(f"{subject} is compressed by a method that cannot be read") from None
    except (*_READ_ERRORS, OverflowError):
        raise Damaged(f"{subject} is cut short or corrupt") from None


class _Archive:
    """One pass over an archive. An entry of a tar can be read only until the next is asked for."""

    def __init__(self, data: bytes, seconds: int) -> None:
        self._data, self._budget, self._names = data, _Budget(seconds), UniqueNames()
        decompressor = _DECOMPRESSORS.get(sniff(data))
        # The type counts first, since a tar starts with a file's name, such as PKG-INFO.
        self.is_zip, self.is_single_file = decompressor is None, False
        if decompressor:
            self._stream = decompressor(io.BytesIO(data))
            with _codec_errors("the archive"):
                self.is_single_file = sniff(self._stream.read(tarfile.BLOCKSIZE)) != "application/x-tar"
                self._stream.seek(0)
        elif not data.startswith(b"PK"):
            raise Unsupported("only zip, tar, gzip, bzip2 and xz archives can be opened")

    def members(self) -> Iterator[Member]:
        for entry in self.entries():
            if self.is_single_file:
                yield from self._with_size(entry.member)
            else:
                yield entry.member

    def entries(self) -> Iterator[Entry]:
        with _codec_errors("the archive"):
            if self.is_zip:
                yield from self._zip_entries()
            elif self.is_single_file:
                member = Member(members.sanitize(_stored_name(self._data)), 0)
                yield Entry(member, partial(self._budget.read_up_to, self._stream))
            else:
                yield from self._tar_entries()

    def _with_size(self, member: Member) -> Iterator[Member]:
        """Yield the member with its size, which a compressed file tells only by being inflated."""
        try:
            with _codec_errors("the archive"):
                while self._budget.read(self._stream, 1 << 20):
                    pass
        except _OverBudget:
            yield member._replace(size=self._budget.count, remark="or more")
            raise
        yield member._replace(size=self._budget.count)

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
        with _codec_errors("it"):
            return self._budget.read_up_to(_open_zipped(archive, info), room)

    def _tar_entries(self) -> Iterator[Entry]:
        with tarfile.open(
            fileobj=_BudgetedStream(self._stream, self._budget), mode="r|", encoding="utf-8"
        ) as archive:
            for info in archive:
                if not info.isdir():
                    member = Member(self._names.add(info.name), info.size, _tar_remark(info))
                    yield Entry(member, partial(_read_tarred, archive, info))
            # tarfile takes a cut at or in a header for the end, which is really marked by blocks of zeros.
            if self._budget.count < archive.offset + tarfile.BLOCKSIZE:
                raise EOFError


def _zip_name(info: zipfile.ZipInfo) -> str:
    """The member's name, as UTF-8 where it can be.

    macOS and Info-ZIP write UTF-8 without setting the flag that says so.
    """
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
        return f"a link to {members.sanitize(info.linkname)}"
    return "a device or a pipe" if info.isdev() else ""


def _read_tarred(archive: tarfile.TarFile, info: tarfile.TarInfo, room: int) -> bytes:
    if (remark := _tar_remark(info)) or not (file := archive.extractfile(info)):
        raise Unsupported(f"it is {remark}")
    with _codec_errors("it"):
        return file.read(min(info.size, room + 1))


def _stored_name(data: bytes) -> str:
    """The original file name, which only gzip keeps (RFC 1952), after its optional extra field."""
    if not data.startswith(b"\x1f\x8b") or not data[3] & 8:
        return ""
    start = 12 + little_endian(data, 10, 2) if data[3] & 4 else 10
    return data[start : data.index(0, start)].decode(errors="surrogateescape")
