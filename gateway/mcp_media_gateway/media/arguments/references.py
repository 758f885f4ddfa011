"""The files that one call names, by stored URI or by path, within its limits."""

import os
import re

import anyio
import pybase64
from msgspec import Raw

from gateway_codecs import charsets, essence, sniff
from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.call import Call
from mcp_media_gateway.media import folders
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.markers import cuts, echoes
from mcp_media_gateway.media.parameters import Parameter
from mcp_media_gateway.media.values import HEAD_BYTES
from mcp_media_gateway.protocol import rawjson, strings, uris
from mcp_media_gateway.protocol.payload import encoded_size
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.store import Stored

MAX_PATH_LENGTH = 4096

_FORMS = ("base64", "base64url", "data-uri", "text")
_MAX_FILES = 100


class Refused(Exception):
    """The call is not sent. The message tells the model what to do."""


def cut_refusal(uri: str | None, call: Call) -> Refused:
    how = tool_name(call) if call.policy.links.tool else "resources/read"
    part = "each page" if call.policy.links.tool else "the rest"
    read = f"use {how} on {uri} to read {part}" if uri else "read the rest in smaller parts"
    return Refused(
        "it holds a text that was cut before you saw it, and sending that would delete the missing part. "
        f"Cut text is never put back. Edit the file in place, with a tool that changes only some lines, "
        f"or {read} and write all of it out."
    )


class References:
    def __init__(self, call: Call) -> None:
        self.log: list[tuple[str, str, int]] = []
        self._call = call
        self._bytes = {"restore": 0, "substitute": 0}
        self._files = 0

    async def whole(self, node: Json, parameter: Parameter) -> Json:
        """The file's content if the whole string is one reference, or else None."""
        files = self._call.policy.files
        if len(rawjson.escaped(node)) > MAX_PATH_LENGTH or not (text := (rawjson.string(node) or "").strip()):
            return None
        named = re.fullmatch(r"(.+)\?as=([\w-]+)", text)
        name, form = named.groups() if named else (text, None)
        if not (form or parameter.asks_for_base64):
            return None
        if form and echoes.is_plain(rawjson.utf8(text), self._call):
            return None
        may_be_file = files.folders and (form or not parameter.mentions_path)
        is_alone = not re.search(r"\s|\?as=", name)  # or it is the first of several
        if uris.is_stored(name) and files.references and is_alone:
            try:
                data, mime = await self._stored(uris.parse(name).id, form)
            except ValueError as error:
                raise Refused(f"{error}.") from None
        elif may_be_file and (file := await self._file(name, form, parameter)):
            data, mime = file
        else:
            return None
        content = await _in_form(data, mime, form or ("base64url" if parameter.is_url_safe else "base64"))
        return await anyio.to_thread.run_sync(strings.escape, content) if form == "text" else _quoted(content)

    async def inside_text(self, id: str, form: str) -> bytes:
        if form == "text":
            raise Refused(
                "?as=text works only as a whole parameter, since inside a longer text it could run or write "
                "what you have not seen. Give it alone, or use ?as=base64."
            )
        return await _in_form(*await self._stored(id, form), form)

    async def find(self, id: str) -> Stored | None:
        conversation = self._call.conversation
        return await conversation.services.store.find(id, conversation.owner, caller=conversation.caller)

    async def read(self, stored: Stored) -> bytes:
        return await self._call.conversation.services.store.read(stored, 0, stored.size)

    async def _stored(self, id: str, form: str | None) -> tuple[bytes, str]:
        call = self._call
        if (stored := await self.find(id)) is None:
            raise Refused(
                f"{uris.SCHEME}{id} has expired, is unknown or is another caller's. Fetch it again."
            )
        # A cut text is a whole reply, which may hold other files, line numbers or markers.
        if await cuts.is_cut(call, stored):
            raise cut_refusal(stored.uri, call)
        if form and await echoes.was_sent_by_server(stored, form.encode(), call):
            raise Refused(
                f"{stored.uri}?as={form} is also in a text that a server sent, so it may mean the file or "
                "only itself. Fetch the file again for a new URI, or leave these words out."
            )
        await self.count("substitute", stored.mime, stored.size)
        return await self.read(stored), stored.mime

    async def _file(self, name: str, form: str | None, parameter: Parameter) -> tuple[bytes, str] | None:
        """Read a file and its type. Returns None if `name` is no path: base64 too may start with a slash."""
        call = self._call
        if form not in (None, *_FORMS) or re.search(r"[\n*<>{}]|^//", name):
            return None
        paths = await anyio.to_thread.run_sync(folders.candidates, name, call)
        existing = await anyio.to_thread.run_sync(list, filter(os.path.lexists, paths))
        is_rooted = name[:5].lower() == "file:" or name.startswith(("~/", "./", "../")) or os.path.isabs(name)
        looks_like_file_name = parameter.takes_only_base64 and re.fullmatch(r"[^:]+\.\w{1,5}", name)
        is_plain = re.fullmatch(r"[\w+/=\s-]*", name.replace(os.sep, "/"))
        may_be_base64 = is_plain and not (form or (is_rooted and paths))
        may_be_route = form == "text" and not (paths or parameter.asks_for_base64) and name[0] == "/"
        if may_be_base64 or may_be_route or not (is_rooted or existing or looks_like_file_name):
            return None
        max_bytes = call.policy.files.max_bytes
        try:
            if not paths:
                raise ValueError("it is outside files.folders")
            room = max_bytes - self._bytes["substitute"] if max_bytes else float("inf")
            data = await anyio.to_thread.run_sync(folders.read, (existing or paths)[0], call, room)
        except (OSError, ValueError) as error:
            allowed = " or ".join(call.policy.files.folders)
            raise Refused(
                f"{name} cannot be used: {getattr(error, 'strerror', error)}. Give a file in {allowed}."
            ) from None
        claimed = essence(os.path.splitext(name)[1])
        mime = sniff(data) or (claimed if "/" in claimed else UNKNOWN_TYPE)
        await self.count("substitute", mime, len(data))
        return data, mime

    async def count(self, kind: str, mime: str, size: int) -> None:
        policy = self._call.policy
        setting, max_bytes = "limits.incoming_bytes", policy.limits.incoming_bytes
        if kind == "substitute":
            setting, max_bytes = "files.max_bytes", policy.files.max_bytes
            self._files += 1
        self._bytes[kind] += size
        if 0 < max_bytes < self._bytes[kind]:
            raise Refused(
                f"its files are over {setting} ({max_bytes:,}) together. Send fewer or smaller ones."
            )
        if self._files > _MAX_FILES:
            raise Refused(f"it holds more than {_MAX_FILES} references. Send fewer at a time.")
        self.log.append((kind, mime, size))
        await self._call.hold(size + encoded_size(size))


def _quoted(content: bytes) -> Json:
    """A JSON string of what needs no escapes."""
    return Raw(b'"%b"' % content)


async def encoded(data: bytes, *, is_url_safe: bool) -> bytes:
    encode = pybase64.urlsafe_b64encode if is_url_safe else pybase64.b64encode
    return await anyio.to_thread.run_sync(encode, data)


async def _in_form(data: bytes, mime: str, form: str) -> bytes:
    if form not in _FORMS:
        raise Refused(f"?as= takes {', '.join(_FORMS)}, not {form}.")
    if form == "text":
        is_text = charsets.looks_like_text(data[:HEAD_BYTES], mime)
        decoded = await anyio.to_thread.run_sync(charsets.decode, data, mime) if is_text else None
        if not decoded or decoded.is_guess:
            raise Refused(f"that file is {essence(mime)[:100]}, not text in a known charset. Use ?as=base64.")
        return data if decoded.charset == "utf-8" else decoded.text.encode()
    # The type is a server's word, and lands in text that the model has not seen.
    prefix = f"data:{re.sub(r'[^a-z0-9.+/-]', '', essence(mime))};base64," if form == "data-uri" else ""
    return prefix.encode() + await encoded(data, is_url_safe=form == "base64url")
