"""A recording, or a video's sound, becomes a timed transcript. Each minute is a page, transcribed once."""

import hashlib
import math
from collections.abc import AsyncIterator, Set

import anyio

from gateway_codecs import CodecError, Unsupported, Utterance, essence
from mcp_media_gateway import PROGRAM, speech_model
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.media import blocks, codecs, notes
from mcp_media_gateway.media.convert import paging
from mcp_media_gateway.media.convert.job import Converter, Facts, Job, Outcome, Part
from mcp_media_gateway.media.listings import tool_name
from mcp_media_gateway.media.slot import Media

_PAGE_SECONDS = 60
_PATIENCE_SECONDS = 9


def _is_heard(mime: str, policy: Policy) -> bool:
    return policy.speech.transcribe and essence(mime).startswith(("audio/", "video/"))


def _reads(mime: str, policy: Policy) -> tuple[Set[str], ...]:
    return (*paging.FORMS, {"seconds"}) if _is_heard(mime, policy) and speech_model.is_installed() else ()


def _is_needed(media: Media, _facts: Facts, policy: Policy) -> bool:
    return _is_heard(media.mime, policy)


async def _run(job: Job) -> Outcome | None:
    call, part, started = job.call, job.part or Part(), anyio.current_time()
    is_video = essence(job.mime).startswith("video/")

    async def measure() -> float:
        return (await codecs.in_worker(call, codecs.audio.probe, await job.payload(), label=job.mime)).seconds

    try:
        seconds = await job.extracted("seconds", float, measure)
    except CodecError as error:
        if isinstance(error, Unsupported) and not (part.find or part.page):  # a silent film, or raw samples
            return None
        raise
    note = f"{'Its sound' if is_video else 'This recording'} lasts {notes.duration(seconds)}."
    name = call.policy.speech.model
    model = await anyio.to_thread.run_sync(speech_model.folder, name)
    if not (model and speech_model.is_installed()):
        return Outcome("duration", [], f"{note} {await anyio.to_thread.run_sync(_without_a_model, name)}")
    if (part.seconds or 0) > seconds:
        if is_video:
            return None
        raise ValueError(f"the recording ends at {seconds:.1f} seconds")
    count = max(math.ceil(seconds / _PAGE_SECONDS), 1)
    first = part.page or min(int(part.seconds or 0) // _PAGE_SECONDS + 1, count)
    numbers = paging.wanted(first, part.last_page or (None if part.page and not part.find else count), count)
    search = paging.Search(part.find, job.budget.text) if part.find else None
    texts: list[str] = []
    room, last = job.budget.text, first - 1
    async for page in _pages(job, model, numbers, started, part.seconds or 0):
        room -= len(page.encode())
        if search:
            search.feed([(last + 1, page)])
        elif room < 0 and texts:
            break
        else:
            texts.append(page)
        last += 1
        if search and search.stopped_at:
            break
    since, until = part.seconds or (first - 1) * _PAGE_SECONDS, min(last * _PAGE_SECONDS, seconds)
    span = f"{notes.clock(since)} to {notes.clock(until)}"
    if search:
        text, note = search.text, f"{note} From {span}: {search.summary(count)}"
    elif text := "".join(texts).rstrip():
        note = f"The above is a machine's transcript from {span}, and may mishear. {note}"
    else:
        note += f" No speech was heard from {span}."
    onward = ""
    if last < count and call.policy.links.tool and not (search and search.stopped_at):
        how = "the same find" if search else "last_page, or find"
        onward = (
            f"To go on, call {tool_name(call)} with page {last + 1} of {count} (a minute each) and {how}."
        )
    return Outcome("transcript", blocks.if_any(text), note, onward)


def _without_a_model(name: str) -> str:
    """Starts its download, for which no call waits, and gives what to say in place of a transcript."""
    if not speech_model.is_installed():
        return f"For transcripts, the user can install {PROGRAM} with its extra [speech]."
    speech_model.download_in_background(name)
    if cause := speech_model.failure(name):
        return f"There is no transcript, as the speech model could not be downloaded: {cause}."
    return "There is no transcript yet, as the speech model is being downloaded: read it again in a minute."


async def _pages(job: Job, model: str, numbers: range, started: float, since: float) -> AsyncIterator[str]:
    """Until another page would keep the model waiting too long."""
    call = job.call
    for number in numbers:
        begun, start = anyio.current_time(), (number - 1) * _PAGE_SECONDS

        async def transcribe(start: int = start) -> list[Utterance]:
            window = {"start": start, "stop": start + _PAGE_SECONDS}
            return await codecs.in_worker(
                call, codecs.speech.transcribe, await job.payload(), model=model, label=job.mime, **window
            )

        label = f"speech-{hashlib.sha256(ascii(model).encode()).hexdigest()[:8]}-{number}"
        said = await job.extracted(label, list[Utterance], transcribe)
        yield "".join(
            f"[{notes.clock(each.start)}] {each.text.strip()}\n" for each in said if each.end > since
        )
        now = anyio.current_time()
        if now + (now - begun) > started + _PATIENCE_SECONDS:
            return


SPEECH = Converter(_is_needed, _run, _reads, failure="no transcript could be made")
