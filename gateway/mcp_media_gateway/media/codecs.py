"""Typed calls of `gateway_codecs` in a worker. This process only names the functions: it loads no decoder."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from gateway_codecs import types
from mcp_media_gateway.call import Call
from mcp_media_gateway.protocol.payload import Payload

P = ParamSpec("P")
T = TypeVar("T")

if TYPE_CHECKING:
    from gateway_codecs import archives, audio, documents, images, speech, video
else:

    class _Names(str):
        def __getattr__(self, function):
            return f"{self}.{function}"

    archives = _Names("gateway_codecs.archives")
    audio = _Names("gateway_codecs.audio")
    documents = _Names("gateway_codecs.documents")
    images = _Names("gateway_codecs.images")
    speech = _Names("gateway_codecs.speech")
    video = _Names("gateway_codecs.video")

__all__ = ["archives", "audio", "documents", "images", "in_worker", "speech", "video"]

# Every function that runs in a worker, and the type that its answer is decoded to.
ANSWER_TYPES: dict[str, object] = {
    "gateway_codecs.archives.listing": types.Document,
    "gateway_codecs.audio.convert": types.Sound,
    "gateway_codecs.audio.probe": types.AudioFacts,
    "gateway_codecs.documents.extract": types.Document,
    "gateway_codecs.documents.show": types.Picture,
    "gateway_codecs.images.fit": types.Picture,
    "gateway_codecs.images.probe": types.ImageHeader,
    "gateway_codecs.images.tiles": list[types.Picture],
    "gateway_codecs.images.verify": types.ImageHeader,
    "gateway_codecs.speech.transcribe": list[types.Utterance],
    "gateway_codecs.video.probe": types.VideoFacts,
    "gateway_codecs.video.still_at": types.Still,
    "gateway_codecs.video.stills": list[types.Still],
    "mcp_media_gateway.media.structured.schemas.refusals": set[tuple[str | int, ...]],
}


async def in_worker(
    call: Call, function: Callable[Concatenate[bytes, P], T], data: Payload, *_: P.args, **named: P.kwargs
) -> T:
    """Further arguments go by name, and one named `model` is a folder that may be read.

    Raises CodecError, which is a `workers.NotReady` if the job may succeed on another try.
    """
    name = function if isinstance(function, str) else f"{function.__module__}.{function.__name__}"
    conversation, seconds = call.conversation, call.policy.limits.transcode_seconds
    result: T = await conversation.services.workers.run(
        name, ANSWER_TYPES[name], data, seconds, caller=conversation.caller, **named
    )
    return result
