"""Which server a resource URI belongs to.

A URI is also written in text, opened by clients and handed to tools, so it stays as it is while it can
mean only one server. Otherwise it is *qualified*: `merged://SERVER/` goes in front.
"""

import re
from collections import defaultdict
from urllib.parse import unquote

from mcp_media_gateway.protocol import uris
from mcp_media_gateway.recent import Recent

# A client renders a view only under `ui://`.
_QUALIFIED = re.compile(r"(?:merged://|ui://merged/)([\w.-]+)/(.*)", re.DOTALL)
_MAX_KEPT = 50_000
_MAX_KEPT_LENGTH = 500


def qualified(key: str, uri: str) -> str:
    return f"{'ui://merged/' if uri.startswith('ui://') else 'merged://'}{key}/{uri}"


def split(uri: str) -> tuple[str, str] | None:
    """The server and its own URI, if this one is qualified."""
    return (match[1], match[2]) if (match := _QUALIFIED.fullmatch(uri)) else None


class _Claims:
    """URIs, and the beginnings of templates, each of which stands for all URIs that start so."""

    def __init__(self) -> None:
        self._uris = Recent[str, None](_MAX_KEPT)
        self._stems = Recent[str, None](_MAX_KEPT)

    def add(self, text: str, is_stem: bool) -> None:
        (self._stems if is_stem else self._uris)[text] = None

    def covers(self, text: str, is_stem: bool = False) -> bool:
        return (not is_stem and text in self._uris) or text.startswith(tuple(self._stems))

    def overlaps(self, text: str, is_stem: bool) -> bool:
        return self.covers(text) or (
            is_stem and any(each.startswith(text) for each in (*self._uris, *self._stems))
        )


def _claimed(uri: str, is_template: bool) -> tuple[str, bool]:
    stem, brace, _ = uri.partition("{") if is_template else (uri, "", "")
    text = unquote(stem[:_MAX_KEPT_LENGTH]).lower()  # clients that parse a URI may send it back normalised
    return (text, True) if brace else (text.rstrip("/") + "/", False)


class Addresses:
    def __init__(self) -> None:
        self._offered: defaultdict[str, _Claims] = defaultdict(_Claims)
        self._given: defaultdict[str, _Claims] = defaultdict(_Claims)
        """What the client has been shown unqualified, which keeps its owner whatever comes later."""

    def offer(self, key: str, uri: str, *, is_template: bool = False) -> None:
        self._offered[key].add(*_claimed(uri, is_template))

    def show(self, key: str, uri: str, *, is_template: bool = False) -> str:
        """Return the URI as the client should see it: qualified, if it could mean another server."""
        if uris.is_stored(uri) or uri.startswith("data:"):
            return uri
        text, is_stem = _claimed(uri, is_template)
        self._offered[key].add(text, is_stem)
        if not self._given[key].covers(text, is_stem):
            rivals = (claims for other, claims in self._offered.items() if other != key)
            if (is_stem and ":" not in text) or any(each.overlaps(text, is_stem) for each in rivals):
                return qualified(key, uri)
            self._given[key].add(text, is_stem)
        return qualified(key, uri) if split(uri) else uri  # the server may be a gateway too

    def owners(self, uri: str) -> list[str]:
        text, _ = _claimed(uri, False)
        given, offered = (
            [key for key, claims in each.items() if claims.covers(text)]
            for each in (self._given, self._offered)
        )
        return sorted(given or offered)
