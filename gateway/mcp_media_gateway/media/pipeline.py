"""The steps that a message takes, in order, and the one exit by which every reply leaves."""

import re
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal, Protocol

import anyio
import msgspec

from mcp_media_gateway.call import Call
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media.find import base64_runs
from mcp_media_gateway.media.find.locate import Site
from mcp_media_gateway.protocol.message import Message
from mcp_media_gateway.recent import Recent
from mcp_media_gateway.telemetry.logs import log_bug

if TYPE_CHECKING:
    from mcp_media_gateway.media.draft import Draft

_MAX_PLAIN_BYTES = 1 << 16


class Step(Protocol):
    """A module that is one step. Each says whether a message needs it, so that most messages need no task."""

    __name__: str

    def skips_up_to(self, policy: Policy, has_data: bool) -> float:
        """The size up to which it has no work in a result of text without base64."""

    def applies(self, draft: "Draft") -> bool:
        """Whether it may have work. It must be cheap and never wait, and says yes when in doubt."""

    async def run(self, draft: "Draft") -> None: ...


@cache
def _steps() -> tuple[Step, ...]:
    """Loaded on first need, to keep them out of the start."""
    from mcp_media_gateway.media import budget, cut, fit, quirks
    from mcp_media_gateway.media.find import blobs, inside_text, links, saved
    from mcp_media_gateway.media.structured import copies, hiding

    return (copies, links, saved, blobs, inside_text, hiding, budget, copies, cut, quirks, fit)


def begin(message: Message, call: Call, sites: list[Site], *, is_for_server: bool = False) -> "Draft":
    from mcp_media_gateway.media.draft import Draft
    from mcp_media_gateway.media.find.repair import repair

    draft = Draft(message, call, sites, is_for_server=is_for_server)
    for site in sites:
        site.blocks = [repair(block, draft) for block in site.blocks]
    return draft


def repair_only(message: Message, call: Call, sites: list[Site]) -> None:
    from mcp_media_gateway.media import emit

    emit.commit(begin(message, call, sites, is_for_server=True))


def finish_at_once(draft: "Draft") -> bool:
    """Finish a message that needs no step. Returns whether it is ready to be sent."""
    from mcp_media_gateway.media import emit

    steps = _steps()[-1:] if draft.is_read else _steps()
    for step in steps:
        if step.applies(draft):
            return False
    emit.commit(draft)
    return not 0 < draft.limit < draft.message.size


async def finish(draft: "Draft", *, yields: bool = False) -> "Draft":
    from mcp_media_gateway.media import emit
    from mcp_media_gateway.media.client import Program

    await draft.client.prepare(is_tool_result=draft.result is not None)
    if draft.client.program is Program.APP:
        await _run_steps(draft, _steps()[:1])
        emit.commit(draft)
        return draft
    if not draft.is_read:
        await _run_steps(draft, _steps(), yields=yields)
    return await _finalize(draft)


async def finish_own(draft: "Draft") -> "Draft":
    """Apply the size limit to a reply of the gateway's own, whose file is shown already."""
    await _run_steps(draft, _steps()[-1:])
    return await _finalize(draft)


async def _finalize(draft: "Draft") -> "Draft":
    from mcp_media_gateway.media import emit, overflow

    if emit.excess(draft) > 0:
        # Should this fail, an error is better than a message over the limit.
        await overflow.replace_whole(draft)
    emit.commit(draft)
    return draft


async def _run_steps(draft: "Draft", steps: tuple[Step, ...], *, yields: bool = False) -> None:
    for step in steps:
        try:
            await step.run(draft)
        except Exception as error:  # the message is still better sent than lost
            log_bug(error, step=step.__name__)
        if yields:
            await anyio.lowlevel.checkpoint()


class _Text(msgspec.Struct, forbid_unknown_fields=True):
    type: Literal["text"]
    text: msgspec.Raw


class _Texts(msgspec.Struct, forbid_unknown_fields=True):
    content: Annotated[list[_Text], msgspec.Meta(min_length=1)]
    structuredContent: dict[str, msgspec.Raw] | msgspec.UnsetType = msgspec.UNSET
    _meta: dict[str, msgspec.Raw] | msgspec.UnsetType = msgspec.UNSET
    isError: bool = False
    resultType: str = ""


class _PlainAnswer(msgspec.Struct):
    result: _Texts


_read_plain = msgspec.json.Decoder(_PlainAnswer).decode
_IS_NOT_BLANK = re.compile(rb'"(?: |\\[nrt])*+[^"]').match
_skip_limits = Recent[int, tuple[Policy, float, float]](100)


def is_plain_text(message: Message, call: Call) -> bool:
    """Whether this is a short text that every step would skip.

    That is the commonest answer, so it is recognised in one pass, without a draft.
    """
    source, policy = message.source, call.policy
    if call.method != "tools/call" or source is None or len(source) > _MAX_PLAIN_BYTES or message.is_edited:
        return False
    # An entry holds on to its policy, so that no other policy can get that id.
    if not (limits := _skip_limits.get(id(policy))):
        without_data, with_data = (
            min(step.skips_up_to(policy, each) for step in _steps()) for each in (False, True)
        )
        limits = _skip_limits[id(policy)] = policy, without_data, with_data
    _, without_data, with_data = limits
    if len(source) > without_data:
        return False
    try:
        result = _read_plain(source).result
    except (ValueError, RecursionError):
        return False
    if result.isError or (result.structuredContent is not msgspec.UNSET and len(source) > with_data):
        return False
    for block in result.content:
        if not _IS_NOT_BLANK(block.text):
            return False
    return not (policy.content.lift and len(source) > base64_runs.MIN_LENGTH and base64_runs.has_any(source))
