"""The compound file that holds the streams of a doc, an xls or a ppt ([MS-CFB])."""

import io
import struct
from collections.abc import Mapping

import olefile

from ..types import Damaged
from . import CORRUPT

_SECTOR, _MIN_STREAM = 512, 4096
_NUMBERS, _LISTED_IN_HEADER = _SECTOR // 4, 109
_LIST, _TABLE, _END, _FREE = range(2**32 - 4, 2**32)


def streams(data: bytes) -> dict[str, bytes]:
    """The top-level streams, by their names in lower case, since the case of a name does not count."""
    try:
        ole = olefile.OleFileIO(io.BytesIO(data))
        found = {path[0]: ole.openstream(path).read() for path in ole.listdir() if len(path) == 1}
        is_whole = found and all(len(content) >= ole.get_size(name) for name, content in found.items())
    except (OSError, ValueError, IndexError, OverflowError, struct.error):
        raise Damaged(CORRUPT) from None
    if not is_whole:
        raise Damaged(CORRUPT)
    return {name.lower(): content for name, content in found.items()}


def build(contents: Mapping[str, bytes]) -> bytes:
    """Write a compound file of those streams, for a library to read. olefile cannot make a stream longer.

    A short stream is padded with zeros, which spares the file a second table for such streams.
    """
    table: list[int] = []
    sectors: list[bytes] = []

    def append(content: bytes) -> int:
        start, count = len(table), -(-len(content) // _SECTOR)
        table.extend([*range(start + 1, start + count), _END])
        sectors.append(content.ljust(count * _SECTOR, b"\0"))
        return start

    entries = [_entry("Root Entry", 5, _FREE, 1, _END, 0)]
    for number, name in enumerate(sorted(contents, key=lambda name: (len(name), name.upper())), 1):
        content, sibling = contents[name].ljust(_MIN_STREAM, b"\0"), number + 1
        sibling = sibling if number < len(contents) else _FREE
        entries.append(_entry(name, 2, sibling, _FREE, append(content), len(content)))
    directory = append(b"".join(entries))
    # The table also numbers its own sectors, and those that list them where the header has no room.
    first, count = len(table), len(table) // (_NUMBERS - 2) + 2
    rest = range(first + _LISTED_IN_HEADER, first + count)
    lists = [rest[at : at + _NUMBERS - 1] for at in range(0, len(rest), _NUMBERS - 1)]
    places = [*range(first + count, first + count + len(lists)), _END]
    sectors.append(_numbers([*table, *[_TABLE] * count, *[_LIST] * len(lists)], count * _NUMBERS))
    sectors += (_numbers([*each], _NUMBERS - 1) + _numbers([places[n]], 1) for n, each in enumerate(lists, 1))
    header = struct.pack(
        "<8s16x5H10x8I",
        *(olefile.MAGIC, 0x3E, 3, 0xFFFE, 9, 6),
        *(count, directory, 0, _MIN_STREAM, _END, 0, places[0], len(lists)),
    )
    listed = _numbers([*range(first, first + min(count, _LISTED_IN_HEADER))], _LISTED_IN_HEADER)
    return b"".join([header, listed, *sectors])


def _entry(name: str, kind: int, sibling: int, child: int, start: int, size: int) -> bytes:
    encoded = name.encode("utf-16-le")
    return struct.pack(
        "<64sHBB3I36xIQ", encoded, len(encoded) + 2, kind, 1, _FREE, sibling, child, start, size
    )


def _numbers(numbers: list[int], room: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers).ljust(4 * room, b"\xff")
