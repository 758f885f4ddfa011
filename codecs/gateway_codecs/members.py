"""Name the files inside an archive or a mail, and take some out within one bound. No name becomes a path."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from .types import CodecError, Member, Unpacked

NO_NAME = "[no name]"
_MAX_NAME = 500
# Control characters, line separators, marks that reorder text, and bytes that were not UTF-8.
_UNSAFE_CHARACTERS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Entry(NamedTuple):
    member: Member
    read: Callable[[int], bytes]
    """Reads the content, and may stop once it is past the given number of bytes. Raises a `CodecError`."""
    label: str | None = None


class UniqueNames:
    """Gives each member a name of its own: the second a.txt becomes "a (2).txt"."""

    def __init__(self, *reserved: str) -> None:
        self._counts = dict.fromkeys(reserved, 1)

    def add(self, stored: str) -> str:
        name = first = sanitize(stored) or NO_NAME
        while name in self._counts:
            self._counts[first] += 1
            stem, extension = posixpath.splitext(first)
            name = f"{stem} ({self._counts[first]}){extension}"
        self._counts[name] = 1
        return name


def sanitize(text: str) -> str:
    """Shorten a name and escape its control characters, so that it stays on its line of a listing."""
    short = text if len(text) <= _MAX_NAME else f"{text[:_MAX_NAME]}…"
    return _UNSAFE_CHARACTERS.sub(lambda found: found[0].encode("unicode_escape").decode(), short)


def line(member: Member) -> str:
    facts = filter(None, [f"{member.size:,} bytes", member.remark])
    return f"{member.name or NO_NAME} ({', '.join(facts)})"


def in_order(entries: Iterable[Entry], names: tuple[str, ...]) -> Iterator[Entry]:
    """The named entries in the order of `names`, for `take`. They must be readable in any order."""
    wanted = dict.fromkeys(names)
    found = {entry.member.name: entry for entry in entries if entry.member.name in wanted}
    yield from (found[name] for name in wanted if name in found)


def take(entries: Iterable[Entry], names: tuple[str, ...], max_bytes: int) -> tuple[Unpacked, ...]:
    """Read the named entries, and return them in the order of `names`.

    They use up `max_bytes` in the order of `entries`.
    """
    wanted, room, why_missing = set(names), max_bytes, "there is no member of that name"
    found: dict[str, Unpacked] = {}
    try:
        for entry in entries:
            if (name := entry.member.name) in wanted:
                found[name] = _read_entry(entry, room, max_bytes)
                room -= len(found[name].data)
            if len(found) == len(wanted):
                break
    except CodecError as error:
        why_missing = str(error)
    return tuple(found.get(name) or Unpacked(name, error=why_missing) for name in names)


def _read_entry(entry: Entry, room: int, max_bytes: int) -> Unpacked:
    name, size, _ = entry.member
    try:
        if size <= room and len(data := entry.read(room)) <= room:
            return Unpacked(name, data, entry.label)
    except CodecError as error:
        return Unpacked(name, error=str(error))
    limit = f"{max_bytes:,} bytes" if room == max_bytes else f"{room:,} bytes left of the {max_bytes:,}"
    return Unpacked(name, error=f"it is larger than the {limit} that may be unpacked at once")
