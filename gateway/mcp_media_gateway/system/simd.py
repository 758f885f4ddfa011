"""Scanning bytes with vector instructions, some twenty times quicker than Python's own methods."""

import operator
from collections.abc import Callable

contains: Callable[[bytes | bytearray, bytes], bool]
translate: Callable[[bytes | bytearray | memoryview, bytes], bytes]

try:
    import stringzilla

    contains, translate = stringzilla.contains, stringzilla.translate
except ImportError:  # it has no wheel for the newest Python
    contains, translate = operator.contains, lambda data, table: bytes(data).translate(table)
