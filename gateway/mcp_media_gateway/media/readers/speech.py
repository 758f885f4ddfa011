"""A recording, or a video's sound, becomes a timed transcript. Each minute is a page, transcribed once."""

import hashlib
import math
from collections.abc import AsyncIterator

import anyio

from gateway_codecs import CodecError, Unsupported, Utterance
from mcp_media_gateway import PROGRAM, speech_model
from mcp_media_gateway.media import codecs, notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.reader import PAGING, ArgumentSets, Batch, Page, Reader, page_range
from mcp_media_gateway.media.values import Args, Budget, File, View
from mcp_media_gateway.workers import NotReady

_PAGE_SECONDS = 60
_MAX_WAIT_SECONDS = 9


class Speech(Reader):
    failure = "no transcript could be made"

    def accepts(self, file: File, client: Client) -> bool:
        return client.policy.speech.transcribe and file.type.startswith(("audio/", "video/"))

    def argument_sets(self, file: File, client: Client) -> ArgumentSets:
        return (*PAGING, ("seconds",)) if speech_model.is_installed() else ()

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        is_video, started = file.type.startswith("video/"), anyio.current_time()
        try:
            seconds = await _duration(file, client)
        except Unsupported:
            if args.page or not is_video:
                raise
            return None  # a silent film
        extent = "" if is_video and client.takes_pictures else notes.duration(seconds)
        if not (model := await _model(client)):
            return View("duration", extent=extent, sentences=(await _start_model_download(client),))
        if (args.seconds or 0) > seconds:
            if is_video:
                return None
            raise ValueError(f"The recording ends at {seconds:.1f} seconds")
        count = _page_count(seconds)
        first = args.page or min(int(args.seconds or 0) // _PAGE_SECONDS + 1, count)
        texts: list[str] = []
        for number in page_range(first, args.last_page or (None if args.page else count), count):
            begun = anyio.current_time()
            try:
                text = await _page(file, client, model, number, args.seconds or 0)
            except NotReady:
                if not texts:
                    raise
                break
            if texts and sum(len(each.encode()) for each in (*texts, text)) > budget.text:
                break
            texts.append(text)
            now = anyio.current_time()
            if now + (now - begun) > started + _MAX_WAIT_SECONDS:  # another page would take too long
                break
        last, text = first - 1 + len(texts), "".join(texts).rstrip()
        since, until = args.seconds or (first - 1) * _PAGE_SECONDS, min(last * _PAGE_SECONDS, seconds)
        span = f"{notes.clock(since)} to {notes.clock(until)}"
        sentences = [
            f"Below: a machine's transcript from {span}, which may mishear."
            if text
            else f"No speech was heard from {span}."
        ]
        if last < count:
            sentences.append(f"It goes on at page {last + 1} of {count}, a minute each.")
        offers = ("find", "page", "seconds") if last < count else ()
        return View("transcript", (text,) if text else (), extent, tuple(sentences), offers)

    async def pages(self, file: File, client: Client, first: int = 1) -> AsyncIterator[Batch]:
        count = _page_count(await _duration(file, client))
        if not (model := await _model(client)):
            raise CodecError(await _start_model_download(client))
        for number in page_range(first, count, count):
            page = Page(number, await _page(file, client, model, number))
            yield Batch([page], is_last=number == count)


def _page_count(seconds: float) -> int:
    return max(math.ceil(seconds / _PAGE_SECONDS), 1)


async def _duration(file: File, client: Client) -> float:
    async def measure(client: Client) -> float:
        return (await client.run(codecs.audio.probe, file, label=file.mime)).seconds

    return await client.extract(file, "seconds", float, measure)


async def _model(client: Client) -> str | None:
    folder = await anyio.to_thread.run_sync(speech_model.folder, client.policy.speech.model)
    return folder if speech_model.is_installed() else None


async def _start_model_download(client: Client) -> str:
    """Start the download without waiting for it, and return what to say in place of a transcript."""
    name = client.policy.speech.model
    if not speech_model.is_installed():
        return f"For transcripts, the user can install {PROGRAM} with its extra [speech]."
    await anyio.to_thread.run_sync(speech_model.download_in_background, name)
    if cause := speech_model.failure(name):
        return f"There is no transcript, as the speech model could not be downloaded: {cause}."
    return "There is no transcript yet, as the speech model is being downloaded: read it again in a minute."


async def _page(file: File, client: Client, model: str, number: int, since: float = 0) -> str:
    async def transcribe(client: Client) -> list[Utterance]:
        start = (number - 1) * _PAGE_SECONDS
        window = {"start": start, "stop": start + _PAGE_SECONDS}
        return await client.run(codecs.speech.transcribe, file, model=model, label=file.mime, **window)

    label = f"speech-{hashlib.sha256(ascii(model).encode()).hexdigest()[:8]}-{number}"
    utterances = await client.extract(file, label, list[Utterance], transcribe)
    return "".join(
        f"[{notes.clock(each.start)}] {each.text.strip()}\n" for each in utterances if each.end > since
    )
