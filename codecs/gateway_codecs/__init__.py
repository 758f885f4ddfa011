"""The media library: bytes in, facts or bytes out. It knows no MCP, no async and no network.

What is exported here reads a few small slices of its input and loads no decoder:

    sniffing      what type some bytes are, from `signatures`, `containers`, `mpeg_audio` and `markup`
    labels        what a MIME label means
    charsets      bytes as text; it loads a detector only when it has to guess
    reconciling   which label some bytes should carry
    headers       an image's size, and whether all of it is there

The modules that convert media load decoders, so they are imported by name where needed:

    images        fitting, tiling and checking pictures; `tiling` is their geometry, and loads no decoder
    metafiles     EMF and WMF as what `images` can open; they and Word use `symbol_fonts`
    ocr           the words in a picture; it loads its decoders only when it is called
    documents     the text of PDFs, office files and books
    tables        overviews of CSV, sheets, databases and JSON, and SQL on them
    archives      what a zip or a tar holds
    mail          eml, mbox and msg; `members` names and takes out the files inside these and archives
    html          the text of a web page
    audio         transcoding; `soundtrack` reads the samples, and `pcm` those that have no header
    video         stills; `scenes` picks the most different, as it does the frames of an `animation`
    speech        transcripts, by `whisper`
    demuxing      how audio, video and speech open a file with FFmpeg
"""

from .headers import image_header, looks_intact
from .labels import essence, extension, is_text
from .reconciling import reconcile
from .sniffing import has_strong_signature, sniff
from .types import (
    AudioFacts,
    AudioTarget,
    CodecError,
    Compressed,
    Damaged,
    Document,
    Frame,
    Frames,
    Heading,
    ImageHeader,
    ImageLimits,
    Locked,
    Member,
    Picture,
    PicturePlace,
    Region,
    Scenes,
    Sliceable,
    Sound,
    Still,
    TooLarge,
    Unpacked,
    Unsupported,
    Utterance,
    VideoFacts,
)

__all__ = [
    "AudioFacts",
    "AudioTarget",
    "CodecError",
    "Compressed",
    "Damaged",
    "Document",
    "Frame",
    "Frames",
    "Heading",
    "ImageHeader",
    "ImageLimits",
    "Locked",
    "Member",
    "Picture",
    "PicturePlace",
    "Region",
    "Scenes",
    "Sliceable",
    "Sound",
    "Still",
    "TooLarge",
    "Unpacked",
    "Unsupported",
    "Utterance",
    "VideoFacts",
    "essence",
    "extension",
    "has_strong_signature",
    "image_header",
    "is_text",
    "looks_intact",
    "reconcile",
    "sniff",
]
