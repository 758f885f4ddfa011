"""Base64 that is checked, measured and read without ever being decoded whole."""

from typing import Self

import pybase64

from mcp_media_gateway.system.pipes import Buffer

_CHUNK_BYTES = 1 << 16  # small enough to stay in the processor's cache


class Payload:
    """Valid, padded base64. Its length and slices are those of the decoded bytes."""

    __slots__ = ("_size", "text")

    def __init__(self, text: Buffer) -> None:
        self.text = memoryview(text)
        self._size = len(text) // 4 * 3 - bytes(text[-2:]).count(b"=")

    @classmethod
    def check(cls, text: Buffer) -> Self | None:
        """Return the payload, or None if `text` is not plain padded base64."""
        view = memoryview(text)
        if len(view) % 4:
            return None
        try:
            decoded = sum(
                len(pybase64.b64decode(view[start : start + _CHUNK_BYTES], validate=True))
                for start in range(0, len(view), _CHUNK_BYTES)
            )
        except ValueError:
            return None
        payload = cls(view)
        return payload if decoded == len(payload) else None  # else a piece ended in padding

    @classmethod
    def of(cls, data: Buffer) -> Self:
        return cls(pybase64.b64encode(data))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice, /) -> bytes:
        start, stop, _ = span.indices(self._size)
        if start >= stop:
            return b""
        data = pybase64.b64decode(self.text[start // 3 * 4 : (stop + 2) // 3 * 4], validate=True)
        return data[start % 3 : start % 3 + stop - start]


def encoded_size(size: int) -> int:
    return (size + 2) // 3 * 4


def decoded_size(size: int) -> int:
    """The most bytes whose base64 fits in `size`."""
    return size // 4 * 3
