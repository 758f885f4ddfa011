"""Runs a file through the pipeline, as if a server had sent it with the label that its extension implies."""

import os
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import msgspec

from gateway_codecs import CodecError, essence, extension, sniff
from gateway_codecs.labels import UNKNOWN_TYPE
from mcp_media_gateway.call import Call, Conversation
from mcp_media_gateway.config import Server
from mcp_media_gateway.config.settings import Connection
from mcp_media_gateway.errors import UpstreamError
from mcp_media_gateway.media import blocks
from mcp_media_gateway.media.values import Kind
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.payload import Payload, decoded_size
from mcp_media_gateway.protocol.rawjson import Object
from mcp_media_gateway.reports import decoding
from mcp_media_gateway.reports.blocks import Block
from mcp_media_gateway.reports.trial import Change, try_out
from mcp_media_gateway.services import Services

_TEXT_KINDS = {"transcript", "document", "ocr", "lift"}
_KINDS: dict[str, Kind] = {"image": "image", "audio": "audio"}


@dataclass(slots=True)
class FileReport:
    file: str
    extension_claims: str | None = None
    before: Block | None = None
    after: list[Block] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    broken: str | None = None
    error: str | None = None
    words: str | None = field(default=None, repr=False)
    """All the text that the gateway extracts, of which a result holds only the beginning."""


async def examine(name: str, services: Services, *, wants_words: bool) -> FileReport:
    path = Path(name)
    claim = essence(path.suffix)
    report = FileReport(name, claim if "/" in claim else None)
    try:
        data = _read(path, services.config.policy.limits.incoming_bytes)
    except OSError as error:
        report.error = f"cannot be read: {error.strerror}"
        return report
    found = sniff(data)
    label = report.extension_claims or found or UNKNOWN_TYPE
    kind = _KINDS.get(label.partition("/")[0]) or _KINDS.get((found or "").partition("/")[0], "resource")
    like = {"uri": f"file:///{path.name}"} if kind == "resource" else {}
    reply = Message.result(1, {"content": [blocks.binary(kind, label, Payload.of(data), like)]})
    del data
    server = Server("file", Connection(), [msgspec.to_builtins(services.config.policy)])
    conversation = Conversation(services, server)
    trial = await try_out(reply, Message.request(1, "tools/call", {}), conversation, _no_server)
    report.before, report.changes = trial.pairs[0].before, trial.changes
    report.after = [block for pair in trial.pairs for block in pair.after]
    if report.before:
        await _decode(report, report.before, Call(conversation, _no_server), wants_words)
    return report


async def _decode(report: FileReport, file: Block, call: Call, wants_words: bool) -> None:
    kinds = {change.kind: change for change in report.changes}
    report.broken = await decoding.why_broken(file, call)
    if "broken" in kinds:
        report.broken = kinds["broken"].details["cause"]
    if wants_words and call.policy.mode == "enforce" and kinds.keys() & _TEXT_KINDS:
        if "ocr" not in kinds and (file.true_type or "").startswith("image/"):
            return
        try:
            report.words = await decoding.all_text(file, call)
        except CodecError as error:
            report.error = f"cannot be read to its end: {error}"


def _read(path: Path, limit: int) -> bytes:
    max_bytes = decoded_size(limit)
    with path.open("rb") as file:
        if not limit:
            return file.read()
        # Measured twice, as a pipe or a device has no size to go by.
        if (
            os.fstat(file.fileno()).st_size <= max_bytes
            and len(data := file.read(max_bytes + 1)) <= max_bytes
        ):
            return data
    raise OSError(0, f"as base64 it is over limits.incoming_bytes ({limit:,}), which the gateway refuses")


async def _no_server(method: str, params: Object) -> Message:
    raise UpstreamError("is only a file")


def write(report: FileReport, folder: Path) -> None:
    """Write what the client would get, without notes and links, and all extracted text. Replaces no file."""
    contents = [content for block in report.after if (content := _content(block, report))]
    stem = Path(report.file).stem
    try:
        for number, (data, suffix) in enumerate(contents, 1):
            name = f"{stem}-{number}" if len(contents) > 1 else stem
            report.written.append(str(_create(folder, name, suffix, data)))
        if report.words and report.words.strip():
            mime = (report.before and (report.before.true_type or report.before.label)) or ""
            is_plain = all(change.kind not in ("document", "transcript", "ocr") for change in report.changes)
            suffix = _suffix(mime, report) if is_plain else ".txt"
            report.written.append(str(_create(folder, stem, suffix, rawjson.utf8(report.words))))
    except OSError as error:
        report.error = f"cannot be written to {folder}: {error.strerror}"


def _content(block: Block, report: FileReport) -> tuple[bytes, str] | None:
    return None if block.data is None else (block.data, _suffix(block.label, report))


def _suffix(mime: str | None, report: FileReport) -> str:
    # An extension that is right, or that nothing contradicts, stays.
    stays = essence(mime or "") == report.extension_claims or (
        report.extension_claims is None and extension(mime) in (".bin", ".txt")
    )
    return Path(report.file).suffix if stays else extension(mime)


def _create(folder: Path, stem: str, suffix: str, data: bytes) -> Path:
    for attempt in count(1):
        path = folder / f"{stem}{f'.{attempt}' if attempt > 1 else ''}{suffix}"
        if not os.path.lexists(path):
            break
    with path.open("xb") as file:
        file.write(data)
    return path
