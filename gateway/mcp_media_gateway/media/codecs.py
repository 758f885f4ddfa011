"""Typed calls of `gateway_codecs` in a worker. This process only names the functions: it loads no decoder."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from gateway_codecs import types
from mcp_media_gateway.call import Call
from mcp_media_gateway.protocol.payload import Payload

P = ParamSpec("P")
T = TypeVar("T")

if TYPE_CHECKING:
    from gateway_codecs import (
        animation,
        archives,
        audio,
        documents,
        html,
        images,
        mail,
        ocr,
        speech,
        tables,
        video,
    )
else:

    class _Names(str):
        def __getattr__(self, function):
            return f"{self}.{function}"

    animation = _Names("gateway_codecs.animation")
    archives = _Names("gateway_codecs.archives")
    audio = _Names("gateway_codecs.audio")
    documents = _Names("gateway_codecs.documents")
    html = _Names("gateway_codecs.html")
    images = _Names("gateway_codecs.images")
    mail = _Names("gateway_codecs.mail")
    ocr = _Names("gateway_codecs.ocr")
    speech = _Names("gateway_codecs.speech")
    tables = _Names("gateway_codecs.tables")
    video = _Names("gateway_codecs.video")

__all__ = [
    "animation",
    "archives",
    "audio",
    "documents",
    "html",
    "images",
    "in_worker",
    "mail",
    "ocr",
    "speech",
    "tables",
    "video",
]

# Every codec that runs in a worker, and the type that its answer is decoded to.
ANSWER_TYPES: dict[str, object] = {
    "gateway_codecs.animation.scenes": types.Frames,
    "gateway_codecs.archives.decompress": bytes,
    "gateway_codecs.archives.listing": types.Document,
    "gateway_codecs.archives.peek": types.Compressed | None,
    "gateway_codecs.archives.unpack": tuple[types.Unpacked, ...],
    "gateway_codecs.audio.convert": types.Sound,
    "gateway_codecs.audio.probe": types.AudioFacts,
    "gateway_codecs.documents.extract": types.Document,
    "gateway_codecs.documents.picture": types.Picture,
    "gateway_codecs.documents.show": types.Picture,
    "gateway_codecs.documents.unpack": tuple[types.Unpacked, ...],
    "gateway_codecs.html.read": types.Document,
    "gateway_codecs.images.fit": types.Picture,
    "gateway_codecs.images.probe": types.ImageHeader,
    "gateway_codecs.images.tiles": list[types.Picture],
    "gateway_codecs.images.verify": types.ImageHeader,
    "gateway_codecs.mail.read": types.Document,
    "gateway_codecs.mail.unpack": tuple[types.Unpacked, ...],
    "gateway_codecs.ocr.read": types.Document,
    "gateway_codecs.ocr.read_page": types.Document,
    "gateway_codecs.ocr.read_picture": types.Document,
    "gateway_codecs.speech.transcribe": list[types.Utterance],
    "gateway_codecs.tables.overview": str,
    "gateway_codecs.tables.query": str,
    "gateway_codecs.video.probe": types.VideoFacts,
    "gateway_codecs.video.scenes": types.Scenes,
    "gateway_codecs.video.still_at": types.Still,
}


async def in_worker(
    call: Call, function: Callable[Concatenate[bytes, P], T], data: Payload, *_: P.args, **named: P.kwargs
) -> T:
    """Call a codec on `data` in a worker.

    Further arguments go by name, and one named `model` is a folder that may be read. Raises CodecError,
    which is a `workers.NotReady` if the job may succeed on another try.
    """
    name: str
    if isinstance(function, str):
        name, answer_type = function, ANSWER_TYPES[function]
    else:  # one of the gateway's own, whose annotation can be read
        name, answer_type = f"{function.__module__}.{function.__name__}", function.__annotations__["return"]
    conversation, seconds = call.conversation, call.policy.limits.transcode_seconds
    result: T = await conversation.services.workers.run(
        name, answer_type, data, seconds, caller=conversation.caller, **named
    )
    return result
