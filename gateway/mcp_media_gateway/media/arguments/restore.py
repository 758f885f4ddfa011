"""Handles a marker in a call. Only a file's marker is restored, and only where it came from."""

import re

from mcp_media_gateway.call import Call
from mcp_media_gateway.media.arguments.references import References, Refused, cut_refusal, encoded
from mcp_media_gateway.media.definitions import fingerprint
from mcp_media_gateway.media.markers import cuts, echoes, files, wording
from mcp_media_gateway.media.parameters import Parameter
from mcp_media_gateway.protocol import uris
from mcp_media_gateway.store import Stored


async def base64_for(
    found: re.Match[bytes], key: str | int, parameter: Parameter, references: References, call: Call
) -> bytes:
    """What the marker, or its lookalike, stands for. Raises Refused."""
    address = wording.ADDRESS.search(found[0])
    stored = address and await references.find(address["id"].decode())
    if stored and await cuts.is_cut(call, stored):
        raise cut_refusal(stored.uri, call)
    if re.search(rb"(?i)missing|more text", found[0]):
        raise cut_refusal(stored.uri if stored else None, call)
    if not address:
        raise Refused(
            "it holds what looks like a [moved out: ...] marker, but not a whole one, so the file that it "
            "stands for would be lost. Copy the marker unchanged, or put the file's URI in its place: "
            f"{uris.SCHEME}ID?as=base64 . If these words are only text, reword them."
        )
    if not (stored and (record := await files.look_up(call, stored))):
        raise Refused(
            f"the marker for {uris.SCHEME}{address['id'].decode()} has expired or is unknown, and writing it "
            "would lose what it stands for. Read the text again, and use the new marker."
        )
    before, after = _around(found)
    is_whole = not (before + after).strip()
    place = files.surroundings_of_member(key) if is_whole else files.surroundings_of(before, after)
    if stored.source != fingerprint(call.conversation.server):
        problem = "came from another server, and is restored only there"
    elif await echoes.was_sent_by_server(stored, None, call):
        problem = "is also in a text that a server sent, so it may mean the file or only itself"
    elif found[0].replace(b"\\", b"") != record.marker.encode():
        problem = "has been changed"
    elif place != record.place and not (is_whole and parameter.asks_for_base64):
        problem = "does not stand where it came from"
    else:
        await references.count("restore", stored.mime, stored.size)
        is_in_place = place == record.place and not (is_whole and parameter.takes_only_base64)
        is_url_safe = (is_whole and parameter.is_url_safe) or (is_in_place and record.is_url_safe)
        # At another depth of JSON its escapes would be wrong, while plain base64 is right at any.
        is_same_depth = files.quoting_before(before) == record.quoting
        has_right_escapes = is_same_depth or not re.search(rb"[\\\n]", record.base64)
        if record.base64 and is_in_place and has_right_escapes and is_url_safe == record.is_url_safe:
            return record.base64
        return await encoded(await references.read(stored), is_url_safe=is_url_safe)
    raise _refusal(stored, record, place, problem, call)


async def refuse_stripped_marker(found: re.Match[bytes], references: References, call: Call) -> None:
    """Refuse a marker that was cut down to its URI, since sending that would lose the file."""
    stored = await references.find(found["id"].decode())
    if stored and (record := await files.look_up(call, stored)):
        place = files.surroundings_of(*_around(found))
        if place.is_data_uri or (place.before and place.before == record.place.before):
            raise _refusal(stored, record, place, "has been cut down to its URI", call)


def _around(found: re.Match[bytes]) -> tuple[bytes, bytes]:
    text, start, end = found.string, found.start(), found.end()
    return text[max(start - files.CONTEXT_BYTES, 0) : start], text[end : end + files.CONTEXT_BYTES]


def _refusal(
    stored: Stored, record: files.MarkerRecord, place: files.Surroundings, problem: str, call: Call
) -> Refused:
    if not call.policy.files.references:
        return Refused(
            f"the marker for {stored.uri} {problem}. Read the text again, or leave the marker out."
        )
    form = "base64url" if record.is_url_safe else "base64"
    if record.place.is_data_uri and not place.is_data_uri and place.before == record.place.before:
        form = "data-uri"
    return Refused(
        f"the marker for {stored.uri} {problem}. To send the file, put {stored.uri}?as={form} in the "
        "marker's place. Otherwise leave the marker out."
    )
