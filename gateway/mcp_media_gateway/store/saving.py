"""Copying a stored file out under its own name, which came from a server and cannot be trusted."""

import itertools
import os
import re
from pathlib import Path
from typing import BinaryIO

from gateway_codecs import extension
from mcp_media_gateway.store.objects import Store, Stored

_CHUNK_BYTES = 8 << 20
_MAX_STEM_BYTES, _MAX_SUFFIX_BYTES = 200, 40
_FORBIDDEN = '<>:"|?*'
_WINDOWS_DEVICE = re.compile(
    r"(con|prn|aux|nul|com[\d¹²³]|lpt[\d¹²³]|conin\$|conout\$) *(\.|$)", re.IGNORECASE
)


async def save(store: Store, stored: Stored, folder: Path) -> Path:
    """Write a new file in `folder`, and return its path. On OSError or StoreError it leaves none."""
    folder.mkdir(parents=True, exist_ok=True)
    path, file = _create(folder, safe_name(stored.name or "") or stored.id + extension(stored.mime))
    try:
        with file:
            for offset in range(0, stored.size, _CHUNK_BYTES):
                file.write(await store.read(stored, offset, _CHUNK_BYTES))
    except BaseException:
        path.unlink()
        raise
    return path


def safe_name(name: str) -> str:
    """The last part of a name, made valid on every platform. It is never hidden or like an option.

    Empty if nothing is left of it.
    """
    last = re.split(r"[/\\]", name)[-1]
    last = "".join(letter if letter.isprintable() and letter not in _FORBIDDEN else "_" for letter in last)
    stem, suffix = os.path.splitext(last.lstrip(". -"))
    name = (_cut(stem, _MAX_STEM_BYTES) + _cut(suffix, _MAX_SUFFIX_BYTES)).rstrip(". ")
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _create(folder: Path, name: str) -> tuple[Path, BinaryIO]:
    """Create a new file. If the name is taken, also by a folder or a link, it gets a number."""
    stem, suffix = os.path.splitext(name)
    numbered = (f"{stem} ({number}){suffix}" for number in itertools.count(2))
    paths = (folder / each for each in itertools.chain([name], numbered))
    path = next(path for path in paths if not os.path.lexists(path))
    return path, path.open("xb")
