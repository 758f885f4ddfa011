"""Telling whether a text that comes back is one that was cut, without its missing part.

A cut is known by short samples of its letters. Quoting, indentation, line numbers and escapes do not
change those, and an edit changes only a few.
"""

import json
import re
import string

from msgspec import Struct

from mcp_media_gateway.system import simd

MIN_LETTERS = 200

_SAMPLES = 12
_SAMPLE_LENGTHS = (16, 48)
_EDGE_LETTERS = 600
MAX_COMPARED = 60_000
_PUNCTUATION = (string.punctuation + string.whitespace).encode()
_LINE_NUMBERS = re.compile(rb'(?:\\n|")(?: *+\d++(?:\\++t|:|\||\\++u2192))++')
_ESCAPED_SIGN = re.compile(rb"\\(?:[nrtbf]|u00[0-7].)")


class Samples(Struct):
    head: list[bytes]
    before: list[bytes]
    """From the end of the head."""
    missing: list[bytes]
    after: list[bytes]
    """From the start of the tail."""
    tail: list[bytes]
    ends: tuple[bytes, bytes]
    """The first letters of the head, and the last of the tail."""
    lengths: tuple[int, int]
    """Between which the letters of the two sides fall, without the missing part."""

    def match_without_middle(self, letters: bytes) -> bool:
        """Whether these letters are the cut text without its missing part.

        They are if the two sides meet, or if most of one side reaches the cut.
        """

        def share(samples: list[bytes]) -> float:
            return sum(each in letters for each in samples) / (len(samples) or 1)

        if not (self.missing and (self.before or self.after)):  # a text that repeats itself has no samples
            start, stop = letters.find(self.ends[0]), letters.rfind(self.ends[1])
            return min(start, stop) >= 0 and self.lengths[0] < stop - start < self.lengths[1]
        before, after = share(self.before), share(self.after)
        if not (before or after) or share(self.missing) > 1 / 4:
            return False
        holds_head, holds_tail = share(self.head) >= 1 / 3, share(self.tail) >= 1 / 3
        if min(before, after) >= 1 / 2:
            return True
        return (before >= 1 / 6 and holds_head) or (after >= 1 / 6 and holds_tail)


def sample(text: bytes, start: int, stop: int) -> Samples:
    """Take samples of a text that is cut from `start` to `stop`.

    Each occurs only once in what is compared, so that quoting other lines does not match it.
    """
    pieces = (text[:start], text[start : min(stop, start + MAX_COMPARED)], text[stop:])
    head, missing, tail = map(letters_of, pieces)
    whole = head + missing + tail

    def spread(part: bytes) -> list[bytes]:
        found = []
        for at in range(0, len(part), len(part) // _SAMPLES + 1):
            tries = (part[at : at + length] for length in _SAMPLE_LENGTHS if at + length <= len(part))
            found += [each for each in tries if simd.count(whole, each) == 1][:1]
        return found

    edges = head[-_EDGE_LETTERS:], tail[:_EDGE_LETTERS]
    shown, length = len(head) + len(tail), _SAMPLE_LENGTHS[-1]
    return Samples(
        spread(head),
        spread(edges[0]),
        spread(missing),
        spread(edges[1]),
        spread(tail),
        ends=(head[:length], tail[-length:]),
        lengths=(max(shown * 3 // 4, MIN_LETTERS), shown + min(len(missing), shown) // 2 - length),
    )


def letters_of(text: bytes | bytearray) -> bytes:
    escaped = _LINE_NUMBERS.sub(b"", json.dumps(text.decode(errors="ignore")).encode().lower())
    return _ESCAPED_SIGN.sub(b"", escaped).translate(None, _PUNCTUATION)
