"""Decoding a PNG that compresses badly, such as a photo, on two cores.

libpng inflates and unfilters in turn, each about half of the time. Here another thread inflates
ahead, and libpng is given the same image as a PNG that is not compressed.
"""

import io
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyvips
from isal import isal_zlib

_PIECE_BYTES = 1 << 20
_STORED_BLOCK = 0xFFFF
_inflating_thread = ThreadPoolExecutor(1)


class DensePng:
    """Loads such a PNG.

    It must outlive the images that it loads: libvips calls back into it, and holds no reference.
    """

    def __init__(self, png: bytes) -> None:
        self._png = png
        self._sources: list[pyvips.SourceCustom] = []

    def load(self, _scale: float) -> pyvips.Image:
        self._sources.append(source := _inflating_source(self._png))
        return pyvips.Operation.call(
            "pngload_source", source, access="sequential", string_options="fail_on=error"
        )


def _inflating_source(png: bytes) -> pyvips.SourceCustom:
    pieces = _uncompressed(memoryview(png))
    upcoming = _inflating_thread.submit(next, pieces, b"")
    current = io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal upcoming, current
        if data := current.read(size):
            return data
        current = io.BytesIO(upcoming.result())
        upcoming = _inflating_thread.submit(next, pieces, b"")
        return current.read(size)

    source = pyvips.SourceCustom()
    source.on_read(read)
    return source


def _uncompressed(png: memoryview) -> Iterator[bytes]:
    """Yield the same PNG without compression, in pieces. Damage ends it early, which libpng then reports."""
    with suppress(isal_zlib.error, struct.error):  # type: ignore[arg-type]
        start, compressed = _image_data(png)
        yield bytes(png[:start]) + _chunk(b"IDAT", [b"\x78\x01"])
        inflater, checksum = isal_zlib.decompressobj(), 1
        for part in compressed:
            while rows := inflater.decompress(part, _PIECE_BYTES):
                checksum = isal_zlib.adler32(rows, checksum)
                yield _chunk(b"IDAT", _stored_blocks(memoryview(rows)))
                part = memoryview(inflater.unconsumed_tail)
        if inflater.eof:
            yield _chunk(b"IDAT", [b"\x01\0\0\xff\xff", struct.pack(">I", checksum)]) + _chunk(b"IEND", [])


def _image_data(png: memoryview) -> tuple[int, Iterator[memoryview]]:
    """Where the first IDAT chunk starts, and the content of all of them."""

    def chunks(at: int) -> Iterator[tuple[int, bytes, memoryview]]:
        while True:
            length, kind = struct.unpack_from(">I4s", png, at)
            yield at, kind, png[at + 8 : at + 8 + length]
            at += length + 12

    def gathered() -> Iterator[memoryview]:
        batch = bytearray()
        for _, kind, content in chunks(start):
            if kind != b"IDAT":
                break
            for offset in range(0, len(content), _PIECE_BYTES // 2):
                batch += content[offset : offset + _PIECE_BYTES // 2]
                if len(batch) >= _PIECE_BYTES // 4:
                    yield memoryview(batch)
                    batch = bytearray()
        yield memoryview(batch)

    start = next(at for at, kind, _ in chunks(len(b"\x89PNG\r\n\x1a\n")) if kind == b"IDAT")
    return start, gathered()


def _stored_blocks(rows: memoryview) -> list[bytes | memoryview]:
    blocks = (rows[at : at + _STORED_BLOCK] for at in range(0, len(rows), _STORED_BLOCK))
    return [
        part for block in blocks for part in (struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF), block)
    ]


def _chunk(kind: bytes, parts: list[bytes | memoryview]) -> bytes:
    checksum = isal_zlib.crc32(kind)
    for part in parts:
        checksum = isal_zlib.crc32(part, checksum)
    return b"".join([struct.pack(">I", sum(map(len, parts))), kind, *parts, struct.pack(">I", checksum)])
