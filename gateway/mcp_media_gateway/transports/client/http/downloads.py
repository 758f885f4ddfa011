"""Stored content over plain HTTP. Always an attachment, so that HTML or SVG never runs on this origin."""

import mimetypes
import os
import re
import unicodedata
from urllib.parse import quote

from gateway_codecs import essence, extension
from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.protocol.message import Code
from mcp_media_gateway.store import Store, Stored, StoreError
from mcp_media_gateway.transports.client.http.request import HttpRequest, Rejection

_CHUNK_BYTES = 1 << 20
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
_PLAIN_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_MAX_STEM_BYTES = 200
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_EXECUTABLE = re.compile(
    r"\.(exe|com|scr|pif|msi|bat|cmd|ps1|vbs|hta|lnk|url|scf|reg|jar|desktop|command)", re.I
)
_HEADERS = {
    "x-content-type-options": "nosniff",
    "content-security-policy": "sandbox; default-src 'none'",
    "referrer-policy": "no-referrer",
    "cache-control": "private, no-store",
    "accept-ranges": "bytes",
}


async def download(request: HttpRequest, store: Store, id: str, owner: str | None) -> None:
    try:
        stored = await store.find(id, owner)
    except StoreError as error:
        raise Rejection(503, f"The gateway's store cannot be read: {error}", Code.INTERNAL_ERROR) from None
    if stored is None:
        raise Rejection(404, "No such stored content", Code.RESOURCE_NOT_FOUND)
    span = _span(request.headers.get("range", ""), stored.size)
    start, stop = span or (0, stored.size)
    mime = essence(stored.mime)
    headers = _HEADERS | {
        "content-type": mime if _PLAIN_TYPE.fullmatch(mime) else UNKNOWN_TYPE,
        "content-disposition": _disposition(stored),
        "content-length": str(stop - start),
    }
    if span:
        headers["content-range"] = f"bytes {start}-{stop - 1}/{stored.size}"
    await request.start(206 if span else 200, headers)
    for offset in range(start, stop, _CHUNK_BYTES) if request.method == "GET" else ():
        await request.write((await store.read(stored, offset, min(_CHUNK_BYTES, stop - offset)),))
    await request.write((), is_last=True)


def _disposition(stored: Stored) -> str:
    """Return the Content-Disposition header (RFC 6266).

    A server chose the name, so folders, invisible characters and misleading suffixes are removed.
    """
    last = re.split(r"[/\\]", stored.name or "")[-1]
    name = re.sub(r'[<>:"|?*]', "_", "".join(filter(str.isprintable, last))).strip(". ")
    stem, suffix = os.path.splitext(name)
    expected, implied_type = extension(stored.mime), mimetypes.guess_type(f"x{suffix}")[0]
    # For plain text and unknown bytes, the name's suffix is more precise than the type.
    fits = expected in (".bin", ".txt", suffix.lower()) or essence(implied_type or "") == essence(stored.mime)
    stem, suffix = (
        (stem, suffix[:20]) if name and fits and not _EXECUTABLE.fullmatch(suffix) else (name, expected)
    )
    name = (stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore") or stored.id) + suffix
    name = "_" + name if _DEVICE.match(name) else name
    letters = unicodedata.normalize("NFD", name).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^\w .()+,=@-]", "_", letters)
    exact = f"; filename*=UTF-8''{quote(name, '')}" if plain != name else ""
    return f'attachment; filename="{plain}"{exact}'


def _span(header: str, size: int) -> tuple[int, int] | None:
    """Return the start and stop of a Range header, or None for the whole content.

    RFC 9110 lets a server ignore a range that it does not support, such as one with several parts.
    """
    match = _RANGE.fullmatch(header)
    if not match or not (match[1] or match[2]):
        return None
    first, last = match.groups()
    start = int(first) if first else max(size - int(last), 0)
    stop = min(int(last) + 1, size) if first and last else size
    if start >= stop:
        raise Rejection(
            416, "The range lies outside the content", headers={"content-range": f"bytes */{size}"}
        )
    return start, stop
