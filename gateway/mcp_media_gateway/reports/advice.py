"""Each kind of change in plain words, with what the server's author could do to make it needless."""

from typing import NamedTuple


class Words(NamedTuple):
    done: str
    advice: str | None = None
    """None where the server is not at fault."""


_AS_TEXT = "Return its text in a text block too, for the clients that give their model no such file."
_IN_PARTS = "Return less at once: take a page or a range as an argument, or return a link to a resource."

WORDS = {
    "relabel": Words(
        "Relabelled", "Set mimeType to the true type. In the Python SDK, give Image and Audio a format."
    ),
    "base64": Words("Encoded again", "Send standard base64, once, without a data: prefix or line breaks."),
    "shape": Words(
        "Reshaped", "Use the members that MCP names, such as data and mimeType, and send no null."
    ),
    "block": Words(
        "Moved to another type of block",
        "Send images as image, sound as audio, and any other file as an embedded resource.",
    ),
    "url": Words("Made a link", "Put the bytes in data, as base64, or send a resource_link."),
    "revision": Words("Made another type of block", "Send only blocks that the agreed revision has."),
    "copy": Words("The copy was changed too", "Send a file once, in content."),
    "icons": Words("Icons were removed"),
    "broken": Words("Replaced by a note", "Send the whole file, or else report the failure with isError."),
    "suspect": Words("Found suspect", "Send the file only once it is completely written."),
    "convert_image": Words("Converted", "Send a PNG or JPEG of 32 to 2000 px a side, under 750 kB."),
    "tile": Words("Cut into tiles", "Send a long page as several images, or let the caller choose a part."),
    "convert_audio": Words("Converted", "Send MP3 or WAV."),
    "document": Words("Its text or listing was extracted", _AS_TEXT),
    "ocr": Words("Its words were read", _AS_TEXT),
    "stills": Words("Stills were taken", "Return a few frames as images too."),
    "transcript": Words("Transcribed", "Return a transcript in a text block too."),
    "duration": Words("Only its duration was told", "Return a transcript in a text block too."),
    "unreadable": Words("A note was added", "Check that the file is whole and needs no password."),
    "not_ready": Words("A note was added", _IN_PARTS),
    "shield": Words("Empty structuredContent was added", "Return an object, or structuredContent."),
    "offer": Words("Given a URI for use in later calls"),
    "link": Words("Stored and linked"),
    "link_style": Words("Written out as text", "Name the URI in a text block too."),
    "lift": Words(
        "Brought out as a block of its own", "Send images as image blocks and text as text blocks."
    ),
    "inline": Words("Replaced by its content", "Return small content itself, not only a link to it."),
    "attach": Words("A saved file was attached", "Return the file's content, not only its path."),
    "marker": Words("Moved out, behind a marker", "Keep base64 out of text and structuredContent."),
    "cut": Words("Cut, with a marker in its middle", _IN_PARTS),
    "long": Words("Stored for reading in parts", _IN_PARTS),
    "overflow": Words("The whole result was stored and replaced", _IN_PARTS),
    "structured": Words("Rearranged", "Leave structuredContent out of a result that holds media."),
    "empty": Words("Empty content was dropped or filled", "Return at least one block, and no empty text."),
}
