"""Edits to the text of a file that leave every other byte alone.

`remove` undoes `prepend`, and `drop` undoes `add`, byte for byte. `remove` must tell an `args` that `prepend`
created from one that was empty, so a created one is written with a space after its bracket.
"""

import json
import re
from collections.abc import Collection, Iterable, Sequence

from mcp_media_gateway.client_files.document import Document, Key, Member, Span

Edit = tuple[Span, str]

_REST_OF_LINE = re.compile(r"[^\r\n]*")
_COMMA = re.compile(r"\s*,\s*")


def apply(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for span, replacement in sorted(edits):
        pieces += [text[position : span.start], replacement]
        position = span.end
    return "".join(pieces) + text[position:]


def quoted(*words: str) -> str:
    """As strings in a list, which JSON and TOML write alike."""
    return ", ".join(json.dumps(word, ensure_ascii=False) for word in words)


def prepend(words: Sequence[str], document: Document, entry: Key) -> list[Edit]:
    """The first word becomes the command. The rest, then the old command as it was written, lead the args."""
    text, members = document.text, document.members(entry)
    command = members["command"].value
    if text[command.start] == "[":
        return [prepend_items(document, command, quoted(*words))]
    added = ", ".join([*map(quoted, words[1:]), text[slice(*command)]])
    if "args" in members:
        return [(command, quoted(words[0])), prepend_items(document, members["args"].value, added)]
    return [(command, quoted(words[0])), add(document, entry, {"args": f"[ {added} ]"}, after="command")]


def remove(count: int, document: Document, entry: Key) -> list[Edit]:
    """Takes off the first `count` words. The next becomes the command; comments among them stay."""
    text, members = document.text, document.members(entry)
    one_array = text[members["command"].value.start] == "["
    args = members["command" if one_array else "args"]
    items = document.items(args.value)
    command = [] if one_array else [(members["command"].value, text[slice(*items[count - 1])])]
    ends = [item.start for item in items[1:]] + [args.value.end - 1]
    gaps = [Span(item.end, end) for item, end in zip(items[:count], ends, strict=False)]
    comments = "".join(_without_comma(document, gap) for gap in gaps if _has_comment(document, gap))
    if len(items) > count:
        return [*command, (Span(items[0].start, items[count].start), comments.lstrip(" "))]

    opening = text[args.value.start + 1 : items[0].start]
    if opening == " " and not comments and (whole := _with_separator(document, args)):
        return [*command, (whole, "")]
    if not _has_comment(document, gaps[-1]) and (comments or not opening.isspace()):
        comments += _without_comma(document, gaps[-1])
    start = args.value.start + 1 if opening.isspace() else items[0].start
    return [*command, (Span(start, gaps[-1].end), comments)]


def add(document: Document, table: Key, members: dict[str, str], after: str | None = None) -> Edit:
    """New members behind one of a table's, or behind its last: quoted, spaced and indented like it."""
    siblings = document.members(table)
    if after is None and not siblings:
        return _fill(document, table, members)
    after = after or max(siblings, key=siblings.__getitem__)
    sibling, name = siblings[after], document.names((*table, after))[-1]
    quote = _quote(document, name)
    path, equals = (
        document.uncommented[a:b]
        for a, b in ((sibling.key.start, name.start), (name.end, sibling.value.start))
    )
    written = [f"{path}{quote}{new}{quote}{equals}{value}" for new, value in members.items()]
    line_break = _line_break(document.text, sibling.key.start)
    if sibling.in_braces:
        return _insertion(sibling.value.end, "".join(f",{line_break or ' '}{member}" for member in written))
    return _lines(document.text, sibling.value.end, written, line_break)


def drop(document: Document, table: Key, names: Collection[str]) -> list[Edit]:
    spans, follows_kept = [], False
    for name, member in sorted(document.members(table).items(), key=lambda item: item[1]):
        whole = Span(member.key.start, member.value.end)
        if name not in names:
            follows_kept = True
        elif not member.in_braces:
            spans.append(_with_separator(document, member) or whole)
        elif not follows_kept:
            following = _COMMA.match(document.uncommented, whole.end)
            spans.append(Span(whole.start, following.end()) if following else whole)
        elif separated := _with_separator(document, member):
            spans.append(separated)
        else:
            comma = document.uncommented.rindex(",", 0, whole.start)
            spans += [Span(comma, comma + 1), whole]
    return [(span, "") for span in spans]


def rename(document: Document, key: Key, name: str) -> list[Edit]:
    return [(span, _quote(document, span) + name + _quote(document, span)) for span in document.names(key)]


def _quote(document: Document, name: Span) -> str:
    return first if (first := document.text[name.start]) in "\"'" else ""


def _insertion(position: int, insertion: str) -> Edit:
    return Span(position, position), insertion


def prepend_items(document: Document, array: Span, added: str) -> Edit:
    """New items at the front of an array."""
    if items := document.items(array):
        return _insertion(items[0].start, f"{added},{_line_break(document.text, items[0].start) or ' '}")
    return _insertion(array.start + 1, added)


def _fill(document: Document, table: Key, members: dict[str, str]) -> Edit:
    """The first members of an empty table, which is a pair of braces or a TOML header."""
    if braces := document.members(table[:-1]).get(table[-1]):
        return _insertion(braces.value.start + 1, document.format_members(members))
    written = [document.format_members({name: value}) for name, value in members.items()]
    return _lines(document.text, document.names(table)[-1].end, written)


def _lines(text: str, position: int, lines: list[str], line_break: str = "") -> Edit:
    """New lines below the one that holds this position."""
    rest = _REST_OF_LINE.match(text, position)
    assert rest
    line_break = line_break or ("\r\n" if "\r\n" in text else "\n")
    return _insertion(rest.end(), "".join(line_break + line for line in lines))


def _with_separator(document: Document, member: Member) -> Span | None:
    """A member with the comma or line break before it, if nothing else stands between them."""
    before = document.uncommented[: member.key.start]
    if not member.in_braces:
        line_break = _line_break(document.text, member.key.start)
        return Span(member.key.start - len(line_break), member.value.end) if line_break else None
    comma = len(before.rstrip()) - 1
    if before[comma] != "," or _has_comment(document, Span(comma, member.value.start)):
        return None
    return Span(comma, member.value.end)


def _line_break(text: str, position: int) -> str:
    """The line break and indent before a position, if it is the first thing on its line."""
    newline = text.rfind("\n", 0, position)
    if newline < 0 or text[newline:position].strip():
        return ""
    start = newline - 1 if text[newline - 1 : newline] == "\r" else newline
    return text[start:position]


def _has_comment(document: Document, span: Span) -> bool:
    return document.text[slice(*span)] != document.uncommented[slice(*span)]


def _without_comma(document: Document, gap: Span) -> str:
    comma = document.uncommented.find(",", *gap)
    text = document.text
    return text[slice(*gap)] if comma < 0 else text[gap.start : comma] + text[comma + 1 : gap.end]
