"""Asking the brand kit for everything twice, and judging what came through the gateway."""

import os
import re
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import anyio
from mcp import Client, StdioServerParameters, types
from pydantic import BaseModel

from gateway_codecs import looks_intact
from mcp_media_gateway import __version__
from mcp_media_gateway.config.secrets import Secrets
from mcp_media_gateway.protocol import uris
from mcp_media_gateway.reports.blocks import Block, describe
from mcp_media_gateway.telemetry.history import REHEARSAL

SETTINGS = (
    "images.max_edge=2000",
    "audio.transcode=true",
    "audio.formats=['audio/mpeg']",
    "links.inline_bytes=100_000",
    "limits.result_bytes=1_000_000",
)
# What a client's profile adds.
FOR_MEANING = {
    "slogan": "content.documents=true",
    "assets": "content.documents=true",
    "advert": "content.video_frames=3",
    "voicemail": "speech.transcribe=true",
}

# -P: a folder of this package's name in the working directory must not be taken for it.
_GATEWAY = ("-P", "-m", "mcp_media_gateway")
_SERVER = (*_GATEWAY, "demo", "--server")
_PATIENCE_SECONDS = 60


class Received(NamedTuple):
    blocks: list[Block]
    stored: bytes | None
    """What reading the result's link to the gateway's store gave."""


class Visit(NamedTuple):
    received: list[Received]
    icons: list[types.Icon]


class Row(NamedTuple):
    name: str
    direct: str
    through: str
    is_delivered: bool


class Stop(NamedTuple):
    name: str
    is_delivered: Callable[[Block, Received], bool]
    fetch: Callable[[Client], Awaitable[Sequence[BaseModel]]] | None = None
    """Without it, the tool of that name is called."""
    quoted: str | None = None
    """A pattern for the words that the model should get, which the row shows."""


async def _banner(client: Client) -> Sequence[BaseModel]:
    contents = (await client.read_resource("brand://banner")).contents
    return [types.EmbeddedResource(resource=each) for each in contents]


async def _critique(client: Client) -> Sequence[BaseModel]:
    return [(await client.get_prompt("critique")).messages[0].content]


def _relabelled(sent: Block, got: Received) -> bool:
    return [(block.label, block.data) for block in got.blocks] == [(sent.true_type, sent.data)]


def _converted(mime: str, width: int | None = None) -> Callable[[Block, Received], bool]:
    def holds(_: Block, got: Received) -> bool:
        block, note = got.blocks[0], got.blocks[-1]
        return (block.label, block.true_type, block.width, note.kind) == (mime, mime, width, "text")

    return holds


def _inlined(sent: Block, got: Received) -> bool:
    return [(block.kind, block.uri) for block in got.blocks] == [("resource", sent.uri)]


def _linked(sent: Block, got: Received) -> bool:
    return got.stored == sent.data and not any(block.data for block in got.blocks)


def _noted(_: Block, got: Received) -> bool:
    return [block.kind for block in got.blocks] == ["text"]


def _quoting(name: str, pattern: str, pictures: int = 0) -> Stop:
    def holds(_: Block, got: Received) -> bool:
        return bool(_quotation(pattern, got)) and sum(each.kind == "image" for each in got.blocks) == pictures

    return Stop(name, holds, quoted=pattern)


def _quotation(pattern: str, got: Received) -> str | None:
    found = re.search(pattern, "\n".join(block.text or "" for block in got.blocks))
    return found and found[0]


STOPS = (
    Stop("chime", _relabelled),
    Stop("logo", _relabelled),
    Stop("guidelines", _relabelled),
    Stop("a resource", _relabelled, _banner),
    Stop("a prompt", _relabelled, _critique),
    Stop("vector_logo", _converted("image/png", 640)),
    Stop("screenshot", _converted("image/png", 2000)),
    Stop("jingle", _converted("audio/mpeg")),
    Stop("palette", _inlined),
    Stop("brand_book", _linked),
    Stop("thumbnail", _noted),
    _quoting("slogan", r"Rise early\."),
    _quoting("assets", r"logo\.svg"),
    _quoting("advert", r"lasts [\d.]+ seconds", pictures=3),
    _quoting("voicemail", r"lasts [\d.]+ seconds"),
)


async def take(store: str) -> list[Row]:
    by_tool = (f"tools.{tool}.{setting}" for tool, setting in FOR_MEANING.items())
    # This is no model's name, so none is downloaded or loaded.
    own = (f"store.url={store}", "log.level=error", "speech.model=(none)")
    settings = [f"--set={each}" for each in (*SETTINGS, *by_tool, *own)]
    commands = (_SERVER, (*_GATEWAY, "run", *settings, "--", sys.executable, *_SERVER))
    visits: dict[Sequence[str], Visit] = {}

    async def visit(command: Sequence[str]) -> None:
        visits[command] = await _visit(command)

    with anyio.fail_after(_PATIENCE_SECONDS):
        async with anyio.create_task_group() as tasks:
            for command in commands:
                tasks.start_soon(visit, command)
    direct, through = (visits[command] for command in commands)
    return [*map(_row, STOPS, direct.received, through.received), _icons_row(direct.icons, through.icons)]


async def _visit(arguments: Sequence[str]) -> Visit:
    # Without the user's own MCP_MEDIA_GATEWAY_* settings.
    environment = Secrets().remove(os.environ)
    command = StdioServerParameters(command=sys.executable, args=list(arguments), env=environment)
    async with Client(
        command, client_info=types.Implementation(name=REHEARSAL, version=__version__)
    ) as client:
        return Visit([await _receive(client, stop) for stop in STOPS], await _icons(client))


async def _receive(client: Client, stop: Stop) -> Received:
    content = await stop.fetch(client) if stop.fetch else (await client.call_tool(stop.name)).content
    stored = None
    for block in content:
        if isinstance(block, types.ResourceLink) and uris.is_stored(block.uri):
            contents = (await client.read_resource(block.uri)).contents[0]
            stored = _described(types.EmbeddedResource(resource=contents)).data
    return Received([_described(block) for block in content], stored)


def _described(block: BaseModel) -> Block:
    return describe(block.model_dump(mode="json", by_alias=True, exclude_none=True))


async def _icons(client: Client) -> list[types.Icon]:
    holders: list[types.Implementation | types.Tool | types.Resource | types.Prompt | None] = [
        client.server_info,
        *(await client.list_tools()).tools,
        *(await client.list_resources()).resources,
        *(await client.list_prompts()).prompts,
    ]
    return [icon for holder in holders if holder for icon in holder.icons or ()]


def _row(stop: Stop, direct: Received, through: Received) -> Row:
    sent = direct.blocks[0]
    is_same = [block.data for block in through.blocks] == [sent.data] and sent.data is not None
    before, after = (
        (sent.identity, f"{through.blocks[0].identity}, same bytes")
        if is_same
        else (_cell(sent), " + ".join(map(_cell, through.blocks)))
    )
    if stop.quoted and (words := _quotation(stop.quoted, through)):
        stills = sum(block.kind == "image" for block in through.blocks)
        after = f'{f"{stills} stills" if stills else "text"}: "{words}"'
    elif through.stored is not None:
        after += f",\nread back {'intact' if through.stored == sent.data else 'altered'}"
    return Row(stop.name, before, after, bool(through.blocks) and stop.is_delivered(sent, through))


def _cell(block: Block) -> str:
    if block.kind == "text":
        return "note"
    if block.kind == "resource_link":
        return f"link to {block.label}"
    if block.kind == "image" and not looks_intact(block.data or b""):
        return f"{block.identity}, cut short"
    return f"{block.identity}, {block.pixels or block.amount}"


def _icons_row(direct: list[types.Icon], through: list[types.Icon]) -> Row:
    verdict = "untouched" if through == direct else "altered"
    return Row("icons", f"{len(direct)} icons", f"{len(through)} icons, {verdict}", through == direct != [])
