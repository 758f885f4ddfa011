"""`find`: the hits of an exact phrase or, without any, the passages that share most of its words."""

import json
import math
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from mcp_media_gateway.media import notes
from mcp_media_gateway.media.readers import passages
from mcp_media_gateway.media.readers.reader import Batch
from mcp_media_gateway.media.values import View

_MAX_BYTES = 4000
_MAX_WORDS = 20
_MAX_KEPT = 80
_MAX_PARTIAL_EACH = 3
_MAX_SKIPPED_NAMED = 8
_ESCAPES = re.compile(r"\\\\|\\/|(?:\\u(?!00[01]|0022|005[cC])[0-9a-fA-F]{4})+")
_OPEN_ESCAPE = re.compile(r"(?<!\\)\\u[0-9a-f]{0,3}\Z")  # 2019 is no year in \u2019
_ROW_NUMBER = re.compile(r"\d+(?: \(hidden\))?: \| ")
_SIGN_ESCAPES = {
    "/": {"\\/"},
    "'": {"\\u0027", "\\u2019"},
    "i": {"\\u0130"},
    "σ": {"\\u03c2"},  # noqa: RUF001
    **{sign: {f"\\u{ord(sign):04x}"} for sign in "<>&=+"},
}
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{3,}")


class _Hit(NamedTuple):
    order: int
    member: str
    page: int
    header: str
    text: str
    is_prose: bool


class _Hits:
    def __init__(self) -> None:
        self.count = 0
        self.kept: dict[tuple[str, str], _Hit] = {}


class Search:
    """Fed pages in order, it counts every hit and keeps the first of each quality."""

    def __init__(self, query: str, room: int) -> None:
        query = unicodedata.normalize("NFC", query[:1000])
        folded = _fold(query[1:-1] if re.fullmatch(r'"[^"]+"', query.strip()) else query)
        self._phrase = [_pattern(each) for each in folded.split() or [folded]]
        words = [part for word in re.findall(r"\w+(?:[.,'-]\w+)*", folded) for part in _parts(word)]
        self._words = {
            word: re.compile(_word_pattern(word)) for word in list(dict.fromkeys(words))[:_MAX_WORDS]
        }
        self._room = min(room, _MAX_BYTES)
        self._exact = {True: _Hits(), False: _Hits()}  # by whether the phrase stands as whole words
        self._partial: dict[frozenset[str], _Hits] = {}
        self._frequency: Counter[str] = Counter()
        self._order = 0
        self._skipped: dict[str, str] = {}
        self._remarks: dict[str, None] = {}
        self._remarks_if_no_hits: dict[str, None] = {}
        self._reached = ""

    def skip(self, member: str, cause: str) -> None:
        self._skipped[member] = f"{member} ({cause})"

    def feed(self, batch: Batch, member: str = "") -> None:
        texts = [each.text for each in batch.pages]
        text, ends = "".join(texts), list(accumulate(map(len, texts)))
        folded = _fold(text)

        def note(hits: _Hits, at: int, start: int, stop: int) -> None:
            hits.count += 1
            self._order += 1
            if len(hits.kept) < _MAX_KEPT:
                page, shown = batch.pages[bisect_right(ends, at)], _shown(text, start, stop, batch)
                hits.kept.setdefault(
                    (member, shown),
                    _Hit(self._order, member, page.number, page.header, shown, not batch.is_rows),
                )

        space = r"(?:[ \t\xa0]|\\[nt])+" if batch.is_rows else r"\s+"
        phrase = re.compile(space.join(self._phrase))
        for found, start, stop in _passages(phrase, text, folded, batch):
            is_whole = not (
                folded[found.start() - 1 : found.start()].isalnum()
                or folded[found.end() : found.end() + 1].isalnum()
            )
            note(self._exact[is_whole], found.start(), start, stop)
        if len(self._words) > 1 and not self._exact_count:
            self._frequency.update({word: len(each.findall(folded)) for word, each in self._words.items()})
            any_word = re.compile("|".join(each.pattern for each in self._words.values()))
            for found, start, stop in _passages(any_word, text, folded, batch):
                held = frozenset(
                    word for word, each in self._words.items() if each.search(folded, start, stop)
                )
                note(self._partial.setdefault(held, _Hits()), found.start(), start, stop)
        self._remarks |= dict.fromkeys(f"{member}: {each}" if member else each for each in batch.remarks)
        if not member:
            self._remarks_if_no_hits |= dict.fromkeys(batch.remarks_if_no_hits)
        self._reached = f"page {batch.pages[-1].number}{f' of {member}' if member else ''}"

    @property
    def _exact_count(self) -> int:
        return sum(each.count for each in self._exact.values())

    @property
    def has_exact_hits(self) -> bool:
        return self._exact_count > 0

    def view(self, *, is_finished: bool) -> View:
        count, best, summary = self._best()
        shown: list[_Hit] = []
        room = self._room
        for hit in best:
            if (room := room - len(hit.text.encode(errors="replace")) - 15) < 0 and shown:
                break
            shown.append(hit)
        sentences = [summary]
        if shown and (room < 0 or len(shown) == _MAX_KEPT) and count > len(shown):
            where = "a member" if any(hit.member for hit in shown) else "a page to start from"
            sentences.append(f"Below: {len(shown)} of them. For others, add words, or give {where}.")
        elif 0 < len(shown) < count:
            sentences.append("Equal ones are shown once.")
        if self._skipped:
            named = list(self._skipped.values())[:_MAX_SKIPPED_NAMED]
            more = len(self._skipped) - _MAX_SKIPPED_NAMED
            sentences.append(f"Not searched: {', '.join(named)}{f', and {more} more' if more > 0 else ''}.")
        if not is_finished:
            reached = f"after {self._reached}" if self._reached else "before the first page"
            sentences.append(f"Time ran out {reached}: the same call goes on from there.")
        if not self._exact_count:
            sentences += self._remarks_if_no_hits
        ordered = sorted(shown) if self._exact_count else shown
        return View(
            "document", ("\n".join(_lines(ordered)),) if shown else (), sentences=(*sentences, *self._remarks)
        )

    def _best(self) -> tuple[int, list[_Hit], str]:
        if count := self._exact_count:
            hits = [hit for each in self._exact.values() for hit in each.kept.values()]
            return count, hits, f"{notes.counted(count, 'hit')}."
        if complete := self._partial.get(frozenset(self._words)):
            summary = f"No exact phrase, but {notes.counted(complete.count, 'hit')} with all the words."
            return complete.count, list(complete.kept.values()), summary
        if not self._partial:
            return 0, [], "No hits."
        total = sum(self._frequency.values()) + 1

        def weight(words: frozenset[str]) -> float:
            """A rare word tells more than a common one."""
            return sum(math.log(1 + total / (self._frequency[word] or 1)) for word in words)

        ranked = sorted(self._partial, key=weight, reverse=True)
        hits = [
            hit for words in ranked for hit in list(self._partial[words].kept.values())[:_MAX_PARTIAL_EACH]
        ]
        return 0, hits, "No hit holds all the words. Below: those that share most of them."


def _passages(
    pattern: re.Pattern[str], text: str, folded: str, batch: Batch
) -> Iterator[tuple[re.Match[str], int, int]]:
    """Each match with the start and end of its passage. No two overlap, so nothing is shown twice."""
    end = at = 0
    while found := pattern.search(folded, at):
        if _is_notation(folded, found.start(), batch):
            at = found.start() + 1
            continue
        start, stop = passages.around(text, found.start(), found.end(), batch)
        yield found, max(start, end), stop
        end = at = max(stop, found.end(), end + 1)


def _is_notation(folded: str, at: int, batch: Batch) -> bool:
    """Whether this place is inside a JSON escape or the number that we gave a sheet's row."""
    if batch.is_json:
        return _OPEN_ESCAPE.search(folded, max(at - 5, 0), at) is not None
    return batch.is_rows and _ROW_NUMBER.match(folded, at) is not None


def _shown(text: str, start: int, stop: int, batch: Batch) -> str:
    shown = text[start:stop].strip()
    if batch.is_json:
        shown = _ESCAPES.sub(_unescaped, shown)
    if batch.is_json and shown.startswith(("{", '"')) and shown.endswith("}"):
        return re.sub(r"\s*\n\s*", " ", shown)
    before = "..." if text[start - 1 : start] not in ("", "\n") and not text.startswith("\n", start) else ""
    return before + shown + ("..." if text[stop : stop + 1] not in ("", "\n") else "")


def _lines(hits: list[_Hit]) -> Iterator[str]:
    """The hits as lines, each under its member and page. A table's header comes once."""
    place, header = None, ""
    for hit in hits:
        if (hit.member, hit.page) != place:
            place = hit.member, hit.page
            yield (
                f"[member {json.dumps(hit.member, ensure_ascii=False)}, page {hit.page}]"
                if hit.member
                else f"[page {hit.page}]"
            )
        elif hit.is_prose:  # or two passages would read as one sentence
            yield "[...]"
        if hit.header and hit.header != header:
            yield (header := hit.header)
        if not (hit.header and hit.text in hit.header.split("\n")):
            yield hit.text


def _fold(text: str) -> str:
    """The text in lower case, with every letter at the same index."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("’", "'")  # noqa: RUF001


def _pattern(word: str) -> str:
    return "".join(map(_letter_pattern, re.findall("ss|.", word, re.DOTALL)))


def _letter_pattern(letter: str) -> str:
    """A pattern for a letter and its JSON escapes, since JSON may stand inside any text."""
    forms = {"ss", "ß"} if letter in ("ss", "ß") else {letter}
    cases = (each for form in forms for each in (form, form.upper()) if not each.isascii())
    forms |= {json.dumps(each)[1:-1] for each in cases} | _SIGN_ESCAPES.get(letter, set())
    forms.add(unicodedata.normalize("NFD", letter))
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})" if len(forms) > 1 else re.escape(letter)


def _word_pattern(word: str) -> str:
    """A pattern for a word. A short one must stand alone, and a longer one may have an ending."""
    return rf"\b{_pattern(word)}\b" if len(word) < 4 and word.isascii() else _pattern(word)


def _parts(word: str) -> list[str]:
    """The parts of a word to match: pairs of letters in a script without spaces, or else the whole."""
    return [word[at : at + 2] for at in range(len(word) - 1)] if _UNSPACED.search(word) else [word]


def _unescaped(found: re.Match[str]) -> str:
    """The letter for a JSON escape, which is easier to read and means the same."""
    return (
        found[0] if found[0] == "\\\\" else str(json.loads(f'"{found[0]}"')).encode(errors="replace").decode()
    )
