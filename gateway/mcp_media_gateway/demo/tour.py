"""Asks the demo server for everything directly and through the gateway, and checks what arrives."""

import os
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple

import anyio
from mcp import Client, StdioServerParameters, types
from pydantic import BaseModel

from gateway_codecs import extension, looks_intact
from mcp_media_gateway import __version__
from mcp_media_gateway.call import STORED_URI
from mcp_media_gateway.config.secrets import Secrets
from mcp_media_gateway.demo import media
from mcp_media_gateway.protocol import uris
from mcp_media_gateway.reports.blocks import Block, describe
from mcp_media_gateway.telemetry.history import TRIAL_CLIENT

SETTINGS = (
    "images.max_edge=2000",
    "audio.transcode=true",
    "audio.formats=['audio/mpeg']",
    "links.inline_bytes=100_000",
    "limits.result_bytes=1_000_000",
    "links.tool=true",
)
PROFILE = "generic"
"""For the files that a model cannot open, from `slogan` on."""

# -P: a folder of this package's name in the working directory must not be taken for it.
_GATEWAY = ("-P", "-m", "mcp_media_gateway")
_SERVER = (*_GATEWAY, "demo", "--server")
_TIMEOUT_SECONDS = 60
_UNITS_SOLD = sum(units for *_, units in media.ORDERS)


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


class Case(NamedTuple):
    name: str
    is_delivered: Callable[[Block, Received], bool]
    fetch: Callable[[Client], Awaitable[Sequence[BaseModel]]] | None = None
    """Without it, the tool of that name is called."""
    quoted: str | None = None
    """A pattern for the words that the model should get, which the row shows."""
    follow_up: Mapping[str, object] | None = None
    """What a model would go on to ask of `read_stored`. The row is then about that answer."""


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


def _shows_the_flyers_logo(_: Block, got: Received) -> bool:
    return [block.pixels for block in got.blocks if block.kind == "image"] == ["480x300"]


def _quoting(name: str, pattern: str, pictures: int = 0, **follow_up: object) -> Case:
    def holds(_: Block, got: Received) -> bool:
        return bool(_quotation(pattern, got)) and sum(each.kind == "image" for each in got.blocks) == pictures

    return Case(name, holds, quoted=pattern, follow_up=follow_up)


def _quotation(pattern: str, got: Received) -> str | None:
    found = re.search(pattern, "\n".join(block.text or "" for block in got.blocks))
    return found and found[0]


_REPAIRED = (
    Case("chime", _relabelled),
    Case("logo", _relabelled),
    Case("guidelines", _relabelled),
    Case("a resource", _relabelled, _banner),
    Case("a prompt", _relabelled, _critique),
    Case("vector_logo", _converted("image/png", 640)),
    Case("screenshot", _converted("image/png", 2000)),
    Case("jingle", _converted("audio/mpeg")),
    Case("palette", _inlined),
    Case("brand_book", _linked),
    Case("thumbnail", _noted),
)
_READ = (
    _quoting("slogan", r"Rise early\."),
    _quoting("assets", r"logo\.svg"),
    _quoting("proof", r"We print on Friday\."),
    _quoting("orders", rf"\b{_UNITS_SOLD}\b", sql="SELECT sum(units) FROM data"),
    Case("flyer", _shows_the_flyers_logo, follow_up={"picture": 1}),
    _quoting("advert", r"\b3 seconds", pictures=6),
    _quoting("voicemail", r"[\d.]+ seconds"),
)
CASES = (*_REPAIRED, *_READ)


async def take(store: str) -> list[Row]:
    # This is no model's name, so none is downloaded or loaded.
    own = (f"store.url={store}", "log.level=error", "speech.model=(none)")
    run = (*_GATEWAY, "run", *(f"--set={each}" for each in (*SETTINGS, *own)))
    server = ("--", sys.executable, *_SERVER)
    with anyio.fail_after(_TIMEOUT_SECONDS):
        async with anyio.create_task_group() as tasks:
            visits = (
                tasks.start_soon(_visit, _SERVER, CASES),
                tasks.start_soon(_visit, (*run, *server), _REPAIRED),
                tasks.start_soon(_visit, (*run, f"--profile={PROFILE}", *server), _READ),
            )
    direct, repaired, read = (visit.return_value for visit in visits)
    rows = map(_row, CASES, direct.received, repaired.received + read.received)
    return [*rows, _icons_row(direct.icons, repaired.icons)]


async def _visit(arguments: Sequence[str], cases: Sequence[Case]) -> Visit:
    # Without the user's own MCP_MEDIA_GATEWAY_* settings.
    environment = Secrets().remove(os.environ)
    command = StdioServerParameters(command=sys.executable, args=list(arguments), env=environment)
    async with Client(
        command, client_info=types.Implementation(name=TRIAL_CLIENT, version=__version__)
    ) as client:
        return Visit([await _receive(client, case) for case in cases], await _icons(client))


async def _receive(client: Client, case: Case) -> Received:
    content = await case.fetch(client) if case.fetch else (await client.call_tool(case.name)).content
    if case.follow_up and (uri := STORED_URI.search(str(content))):
        content = (await client.call_tool("read_stored", {"uri": uri[0], **case.follow_up})).content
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


def _row(case: Case, direct: Received, through: Received) -> Row:
    sent = direct.blocks[0]
    is_same = [block.data for block in through.blocks] == [sent.data] and sent.data is not None
    before, after = (
        (sent.identity, f"{through.blocks[0].identity}, same bytes")
        if is_same
        else (_cell(sent), " + ".join(map(_cell, through.blocks)))
    )
    if case.quoted and (words := _quotation(case.quoted, through)):
        stills = sum(block.kind == "image" for block in through.blocks)
        after = f'{f"{stills} stills" if stills else "text"}: "{words}"'
    elif through.stored is not None:
        after += f",\nread back {'intact' if through.stored == sent.data else 'altered'}"
    for argument, value in (case.follow_up or {}).items():
        after = f"{argument}: {value}\n{after}"
    return Row(case.name, before, after, bool(through.blocks) and case.is_delivered(sent, through))


def _cell(block: Block) -> str:
    if block.kind == "text":
        return "note"
    if block.kind == "resource_link":
        return f"link to {block.label}"
    if block.kind == "image" and not looks_intact(block.data or b""):
        return f"{block.identity}, cut short"
    if (block.label or "").startswith("application/vnd.") and block.label == block.true_type:
        return f"{extension(block.label)}, {block.amount}"  # such a label is longer than its column
    return f"{block.identity}, {block.pixels or block.amount}"


def _icons_row(direct: list[types.Icon], through: list[types.Icon]) -> Row:
    verdict = "untouched" if through == direct else "altered"
    return Row("icons", f"{len(direct)} icons", f"{len(through)} icons, {verdict}", through == direct != [])
