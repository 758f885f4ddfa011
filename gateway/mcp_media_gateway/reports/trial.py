"""One result through the pipeline, with each block before and after."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from tempfile import TemporaryDirectory

from mcp_media_gateway import media
from mcp_media_gateway.call import Ask, Call, Conversation
from mcp_media_gateway.config import Config
from mcp_media_gateway.config.settings import Log, Store
from mcp_media_gateway.media.draft import Draft
from mcp_media_gateway.protocol import rawjson
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.protocol.rawjson import Json
from mcp_media_gateway.reports.advice import WORDS, Words
from mcp_media_gateway.reports.blocks import Block, describe, excerpt, measure
from mcp_media_gateway.services import Services, open_services
from mcp_media_gateway.telemetry import changes, logs


@dataclass(slots=True)
class Change:
    """As the gateway would log it, and in plain words."""

    kind: str
    type: str | None
    applied: bool
    details: dict[str, str]
    block: int | None
    """The index of its pair. None for a change to the whole result."""
    summary: str
    advice: str | None


@dataclass(slots=True)
class Pair:
    before: Block | None
    """None where the gateway adds something."""
    after: list[Block]

    @property
    def is_unchanged(self) -> bool:
        return self.after == [self.before]


@dataclass(slots=True)
class Trial:
    pairs: list[Pair]
    changes: list[Change]
    bytes_before: int
    bytes_after: int
    delivered: Message = field(repr=False)

    def remarks(self, block: int | None) -> list[tuple[str, str]]:
        """For people: what happened to one block or to the whole, and what would make that needless."""
        own = [change for change in self.changes if change.block == block]
        said = [("change", change.summary) for change in own]
        return list(dict.fromkeys(said + [("to fix", change.advice) for change in own if change.advice]))


@asynccontextmanager
async def scratch_services(config: Config) -> AsyncIterator[Services]:
    """Open services with a temporary store, no history, and a log only of the gateway's own failures."""
    with TemporaryDirectory(prefix="mcp-media-gateway-") as folder:
        config = replace(
            config, store=Store(folder, max_bytes=config.store.max_bytes), log=Log(level="error")
        )
        logs.configure(config.log)
        async with open_services(config, shows_paths=False) as services:
            yield services


class _RecordedCall(Call):
    def __init__(self, conversation: Conversation, ask: Ask, request: Message) -> None:
        super().__init__(conversation, ask, request)
        self.changes: list[Change] = []

    def record(
        self,
        kind: str,
        mime: str | None = None,
        *,
        applied: bool = True,
        at: object = None,
        original: object = None,
        **details: object,
    ) -> None:
        facts = {name: str(fact) for name, fact in changes.fields(kind, details).items()}
        done, advice = WORDS.get(kind, Words(kind))
        if applied:
            summary = f"{done}, because {facts.get('cause')}."
        else:
            summary = f"Passed as it is, although {facts.get('cause')}."
            summary += f" The gateway could not change that: {facts['detail']}" if "detail" in facts else ""
        applied = applied and self.policy.mode == "enforce"
        if self.policy.mode == "observe":
            summary += " (Not applied: mode is observe.)"
        self.changes.append(
            Change(kind, mime, applied, facts, at if isinstance(at, int) else None, excerpt(summary), advice)
        )


async def try_out(reply: Message, request: Message, conversation: Conversation, ask: Ask) -> Trial:
    """Run a copy of `reply` through the pipeline, and pair each block with what it became."""
    message = Message(_copy(reply.body), reply.source)
    call = _RecordedCall(conversation, ask, request)
    # Where no work is left, each block has stayed one block. Otherwise the draft can tell.
    finish = media.towards_client(message, call)
    draft = await finish() if finish else None
    delivered = Message.parse(b"".join(message.parts))
    before, after = _blocks(reply, call.method), _blocks(delivered, call.method)
    for block in (*before, *after):
        await measure(block, call)
    if draft and call.policy.mode == "enforce":
        pairs = list(_pairs(before, draft, after))
    else:
        pairs = [Pair(sent, [got] if got else []) for sent, got in zip_longest(before, after)]
    return Trial(pairs, call.changes, reply.size, message.size, delivered)


def _copy(node: Json) -> Json:
    """Copy the opened objects and arrays. Payloads are shared, as they cannot be edited."""
    if type(node) is dict:
        return {key: _copy(member) for key, member in node.items()}
    return [_copy(item) for item in node] if type(node) is list else node


def _blocks(message: Message, method: str | None) -> list[Block]:
    result = rawjson.open_object(_copy(message.body), "result")
    key = {"resources/read": "contents", "prompts/get": "messages"}.get(method or "", "content")
    items = rawjson.open_objects(result, key)
    if key == "messages":
        items = [rawjson.open_object(item, "content") if type(item) is dict else item for item in items]
    return [describe({"type": "resource", "resource": item} if key == "contents" else item) for item in items]


def _pairs(before: list[Block], draft: Draft, after: list[Block]) -> Iterator[Pair]:
    made: dict[int | None, list[Block]] = defaultdict(list)
    site = draft.sites[-1] if draft.sites else None  # a result replaced as a whole has none
    groups = zip_longest(site.blocks, site.made) if site else ()
    numbers = [block.number if block else None for block, group in groups for _ in group]
    for number, block in zip_longest(numbers[: len(after)], after):
        made[number].append(block)
    yield from (Pair(block, made[number]) for number, block in enumerate(before))
    yield from (Pair(None, [block]) for block in made[None])
