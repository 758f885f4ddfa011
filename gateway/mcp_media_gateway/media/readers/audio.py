"""A recording of another type, rate or size than the client takes is transcoded."""

from gateway_codecs import AudioTarget, CodecError
from mcp_media_gateway.media import codecs, notes
from mcp_media_gateway.media.client import Client
from mcp_media_gateway.media.readers.reader import Reader
from mcp_media_gateway.media.values import Args, Budget, File, View
from mcp_media_gateway.protocol.payload import decoded_size, encoded_size


class Audio(Reader):
    replaces = True

    def accepts(self, file: File, client: Client) -> bool:
        is_sound = file.kind == "audio" or file.type.startswith("audio/")
        return client.policy.audio.transcode and is_sound and file.block is not None

    def is_needed(self, file: File, client: Client, budget: Budget) -> bool:
        audio = client.policy.audio
        return bool(audio.sample_rate or audio.channels or _is_refused(file, client, budget))

    async def read(self, file: File, client: Client, budget: Budget, args: Args) -> View | None:
        audio = client.policy.audio
        max_bytes = decoded_size(budget.bytes)
        target = AudioTarget(audio.formats, audio.sample_rate, audio.channels, audio.bitrate, max_bytes)
        try:
            if not _is_refused(file, client, budget):
                found = await client.run(codecs.audio.probe, file, label=file.mime)
                has_rate = audio.sample_rate in (None, found.sample_rate)
                if has_rate and audio.channels in (None, found.channels):
                    return None
            sound = await client.run(codecs.audio.convert, file, target=target, label=file.mime)
        except CodecError as error:  # it may be raw samples, which the client knows how to play
            client.call.record(
                "convert_audio", file.mime, applied=False, size=encoded_size(file.size), detail=error
            )
            return None
        channels = "mono" if sound.channels == 1 else f"{sound.channels} channels"
        change = (
            f"This audio was converted from {notes.described(file.mime, file.size)} to {sound.mime}, "
            f"{sound.sample_rate} Hz, {channels}, {sound.seconds:.1f} s."
        )
        return View("convert_audio", (sound,), sentences=(change,), replaces=True, detail=change)


def _is_refused(file: File, client: Client, budget: Budget) -> bool:
    formats = client.policy.audio.formats
    return budget.must_shrink or bool(formats and file.type not in formats)
