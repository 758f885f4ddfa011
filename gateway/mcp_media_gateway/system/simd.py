"""Scanning bytes with vector instructions, some twenty times quicker than Python's own methods."""

import operator
from collections.abc import Callable

contains: Callable[[bytes | bytearray, bytes], bool]
count: Callable[[bytes, bytes], int]
translate: Callable[[bytes | bytearray | memoryview, bytes], bytes]

try:
    import stringzilla

    contains, count, translate = stringzilla.contains, stringzilla.count, stringzilla.translate
except ImportError:  # it has no wheel for the newest Python
    contains, count, translate = (
        operator.contains,
        bytes.count,
        lambda data, table: bytes(data).translate(table),
    )
