"""Text a page at a time, and the passages in it that hold some words."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media.convert.job import least_of, whole_budget
from mcp_media_gateway.media.listings import READ_STORED

FORMS = ({"page", "last_page"}, {"find", "page"})

_MOST_BYTES = 52_000
_NOTES_BYTES = 2000
_MOST_BYTES_PER_BYTE = 6  # a control character, escaped in JSON
_CONTEXT = 200
_MOST_WORDS = 20


def room(policy: Policy) -> int:
    """For all the text that the gateway writes into one result."""
    limits = policy.limits
    by_size = whole_budget(limits.result_bytes) // _MOST_BYTES_PER_BYTE
    return least_of(limits.added_bytes or _MOST_BYTES, limits.text_bytes, by_size)


def page_bytes(call: Call) -> int:
    """The same for every tool, so that a page's number always means the same."""
    most = room(call.conversation.server.policy_for(READ_STORED))
    return max(most - _NOTES_BYTES, most // 2, 4)


def split(text: str, size: int, most_lines: int = 0) -> Iterator[str]:
    """Pieces of up to `size` bytes that part between lines, or else between words, where they can."""
    start = 0
    while True:
        piece = text[start : start + size].encode(errors="replace")[:size].decode(errors="ignore")
        if 0 < most_lines < piece.count("\n"):
            piece = piece[: len(piece) - len(piece.split("\n", most_lines)[-1])]
        if start + len(piece) >= len(text):
            yield piece
            return
        half = len(piece) // 2
        piece = piece[: piece.rfind("\n", half) + 1 or piece.rfind(" ", half) + 1 or len(piece)]
        start += len(piece)
        yield piece


class Search:
    """Fed the pages in order, it gathers passages until their room is full."""

    def __init__(self, query: str, room: int) -> None:
        self._words = query.casefold().split()[:_MOST_WORDS]
        longest = max(query.split(), key=len)
        self._anchor = re.compile(
            "|".join(map(re.escape, {longest, longest.casefold(), longest.upper()})), re.I
        )
        self._room = room
        self._passages: list[str] = []
        self.stopped_at: int | None = None

    def feed(self, pages: Iterable[tuple[int, str]]) -> None:
        """Each page with the beginning of the next, if words may straddle the two."""
        for number, page in pages:
            for passage in self._passages_in(page):
                if (entry := f"[page {number}] {passage}") in self._passages[-3:]:
                    continue
                self._room -= len(entry.encode(errors="replace")) + 2
                if self._room < 0 and self._passages:
                    self.stopped_at = number
                    return
                self._passages.append(entry)

    def _passages_in(self, page: str) -> Iterator[str]:
        if not self._holds_all(page):
            return
        end, has_any = 0, False
        while found := self._anchor.search(page, end):
            passage = page[max(found.start() - _CONTEXT, 0) : found.end() + _CONTEXT]
            end = found.end()
            if self._holds_all(passage):
                end, has_any = end + _CONTEXT // 2, True
                yield passage.strip()
        if not has_any:  # the words are far apart
            starts = sorted(_place_of(word, page) for word in self._words)
            yield " ... ".join(page[max(at - _CONTEXT // 4, 0) : at + _CONTEXT // 2].strip() for at in starts)

    def _holds_all(self, text: str) -> bool:
        folded = text.casefold()
        return all(word in folded for word in self._words)

    @property
    def text(self) -> str:
        return "\n\n".join(self._passages)

    def summary(self, pages: int) -> str:
        if self.stopped_at:
            onward = f", or give find with page {self.stopped_at + 1}" if self.stopped_at < pages else ""
            return f"There are more passages, from page {self.stopped_at} of {pages}: read that page{onward}."
        if not self._passages:
            return "No passage holds all of these words."
        return f"Passages found: {len(self._passages)}, each with the number that page takes (of {pages})."


def _place_of(word: str, page: str) -> int:
    """Folding makes some letters longer, such as ß, so a place in the folded page is not one in the page."""
    folded = page.casefold().find(word)
    return bisect_left(range(len(page)), folded, key=lambda at: len(page[:at].casefold()))


def wanted(page: int | None, last_page: int | None, count: int) -> range:
    """Raises ValueError, with a message for the model."""
    first = page or 1
    if first > count:
        raise ValueError(f"there is no page {first}: the last is {count}")
    if last_page and last_page < first:
        raise ValueError("last_page comes before page")
    return range(first, min(last_page or page or count, count) + 1)
