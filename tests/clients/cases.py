"""The cases: what a server sends, and the check on what the model then receives."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, field

import pillow_heif

from tests import containers, documents
from tests.clients import checks, everyday, media
from tests.clients.checks import findable, picture_on_request, words
from tests.clients.media import PHRASE, SENTENCE, chart, picture, prose
from tests.samples import audio, b64, blob, image, text

pillow_heif.register_heif_opener()

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
UNLABELLED = "application/octet-stream"
LINKED = "archive://items/7"
TYPED = {"outputSchema": {"type": "object", "properties": {"ticket": {"type": "string"}}}}
TICKET = {"ticket": "TK-4417"}
CHART = checks.picture()


@dataclass
class Case:
    """`server` is sdk (sdk_server.py), files (the real filesystem server), or any name for a scripted one."""

    name: str
    title: str
    check: Callable
    content: Callable = list  # a scripted server's blocks, or what the other servers read
    result: dict = field(default_factory=dict)  # beside the blocks
    declares: dict = field(default_factory=dict)  # in the tool's definition
    linked: Callable | None = None  # the resource behind the case's link
    server: str = "media"
    tool: str = ""
    also: tuple[str, ...] = ()  # other servers that it calls
    settings: dict = field(default_factory=dict)  # the environment of its server's entry
    is_plain: bool = False  # the model must get exactly what it gets directly, if that arrives whole

    def __post_init__(self):
        self.tool = self.tool or self.name
        self.arguments = {"case": self.name} if self.server == "sdk" else {}


def shown(name, title, make, mime):
    return Case(name, title, CHART, lambda: [image(make(), mime)])


def from_sdk(name, title, check, tool, content):
    return Case(name, title, check, content, server="sdk", tool=tool)


def behind_link(name, title, check, mime, make):
    """The resource is text if `make` gives a string."""
    uri = f"archive://{name}"

    def linked():
        content = make()
        return {"uri": uri, "mimeType": mime} | (
            {"text": content} if isinstance(content, str) else {"blob": b64(content)}
        )

    link = {"type": "resource_link", "uri": uri, "name": name, "mimeType": mime}
    return Case(name, title, check, lambda: [link], linked=linked)


def beside_structured(name, title, check, make):
    """As the specification advises, the structured data is also there as text."""
    return Case(
        name, title, check, lambda: [text(json.dumps(TICKET)), make()], {"structuredContent": TICKET}, TYPED
    )


def in_json(*files, encode=base64.b64encode):
    return [text(json.dumps({"attachments": [{"body": encode(file).decode()} for file in files]}))]


def table():
    return f"place,keeper\n{media.WORD},{PHRASE}\n".encode()


def report(pages, phrase_on, padding=0):
    return documents.pdf(
        [
            SENTENCE if n == phrase_on else f"Tides, part {n}, and how they turn.\n" * 40
            for n in range(1, pages + 1)
        ],
        padding,
    )


def archive():
    return documents.zipped({f"{media.WORD}/{PHRASE}.bin": media.attachment()[:3000]})


def orders():
    rows = (
        f"{n},{('Porto', 'Faro', 'Braga')[n % 3]},{'paid' if n % 10 else 'refunded'}\n" for n in range(12_000)
    )
    return f"id,city,status\n{''.join(rows)}".encode()


def mail():
    return containers.eml(
        "Papers", "See the attachment.", {"papers.zip": documents.zipped({"terms.pdf": report(3, 2)})}
    )


def says_damaged(model, case):
    seen = checks.first_answer(model, case)
    checks.require(checks.holds(seen, PHRASE), "the text beside it is missing")
    checks.require(not seen.pictures or checks.holds(seen, "damage"), "the damage is hidden")
    return "yes"


def names_link(model, case):
    seen = checks.first_answer(model, case)
    checks.require(checks.holds(seen, f"archive://{case.name}"), "the link is missing")
    return "yes"


PICTURES = [
    shown("png", "PNG", picture, "image/png"),
    shown("jpeg", "JPEG", lambda: picture("JPEG"), "image/jpeg"),
    shown("webp", "WebP", lambda: picture("WEBP"), "image/webp"),
    shown("gif", "Animated GIF", lambda: media.frames("GIF", chart(), chart(grain=9)), "image/gif"),
    shown("bmp", "BMP", lambda: picture("BMP"), "image/bmp"),
    shown("tiff", "TIFF", lambda: picture("TIFF"), "image/tiff"),
    shown("avif", "AVIF", lambda: picture("AVIF"), "image/avif"),
    shown("heic", "HEIC", lambda: picture("HEIF"), "image/heic"),
    shown("svg", "Black SVG icon, with no background", media.black_svg, "image/svg+xml"),
    shown("dim_tiff", "16-bit TIFF that uses little of its range", media.dim_tiff, "image/tiff"),
    shown("tiny", "Picture of 16x14", lambda: picture("PNG", 16, 14), "image/png"),
    shown("data_uri", "`data:` URI in place of base64", lambda: media.data_uri(picture()), "image/png"),
    shown(
        "photo",
        "12 MP photo of 5 MB",
        lambda: picture("JPEG", 4000, 3000, grain=22, quality=93),
        "image/jpeg",
    ),
    from_sdk("mislabelled", "JPEG labelled as PNG (Python SDK)", CHART, "draw", lambda: picture("JPEG")),
    Case("picture_blob", "Picture as an embedded resource", CHART, lambda: [blob(picture(), "image/png")]),
    Case(
        "long_page",
        "1280x10000 page, legible and within 1 MB",
        checks.whole_page,
        lambda: [image(media.long_page())],
    ),
    Case(
        "screenshot",
        "2560x1440 screenshot, from a server that clicks",
        checks.screenshot_to_click(2560),
        lambda: [image(picture("PNG", 2560, 1440))],
        server="desktop",
    ),
    Case(
        "second_page",
        "Second page of a TIFF",
        picture_on_request(show=2),
        lambda: [image(media.frames("TIFF", chart().rotate(180), chart()), "image/tiff")],
    ),
    Case(
        "error_picture",
        "Picture in an error",
        picture_on_request(PHRASE),
        lambda: [text(SENTENCE), image(picture())],
        {"isError": True},
    ),
    Case(
        "damaged",
        "Text beside a damaged PNG",
        says_damaged,
        lambda: [text(SENTENCE), image(media.damaged_png())],
    ),
    Case("picture_in_json", "Picture as base64 in JSON text", CHART, lambda: in_json(picture(grain=9))),
    from_sdk(
        "picture_in_str",
        "`data:` URI in a returned `str` (Python SDK)",
        checks.picture(PHRASE),
        "say",
        lambda: f"{SENTENCE} ![chart]({media.data_uri(picture())})",
    ),
    beside_structured(
        "picture_structured",
        "Picture beside structured data",
        checks.picture("TK-4417"),
        lambda: image(picture()),
    ),
    Case(
        "picture_for_view",
        "Picture only in the structured data of an app's tool",
        CHART,
        lambda: [text("Here is the chart.")],
        {"structuredContent": {"imageData": b64(picture())}},
        {"_meta": {"ui": {"resourceUri": "ui://charts/view"}}},
    ),
]

TEXTS = [
    Case("text", "Text", words(), lambda: [text(SENTENCE)]),
    from_sdk("str", "A returned `str` (Python SDK)", words(), "say", lambda: SENTENCE),
    from_sdk(
        "structured",
        "Structured data, which a script reads by field (Python SDK)",
        words(script="text(result.structuredContent.sentence);"),
        "look_up",
        lambda: SENTENCE,
    ),
    from_sdk(
        "own_tool", "A server's own `read_stored` (Python SDK)", words(), "read_stored", lambda: SENTENCE
    ),
    Case(
        "only_structured",
        "Structured data with empty `content`",
        words(),
        result={"structuredContent": {"a": SENTENCE}},
    ),
    Case("empty_text", "Text beside an empty block", words(), lambda: [text(""), text(SENTENCE)]),
    Case("text_as_data", "Text under `data`", words(), lambda: [{"type": "text", "data": SENTENCE}]),
    Case(
        "no_text",
        "Text beside a block that lacks its text",
        words(),
        lambda: [{"type": "text"}, text(SENTENCE)],
    ),
    Case(
        "embedded_text",
        "Embedded text resource",
        words(),
        lambda: [{"type": "resource", "resource": {"uri": "file:///notes.md", "text": SENTENCE}}],
    ),
    Case("csv", "CSV as a blob", words(), lambda: [blob(table(), "text/csv")]),
    Case("unlabelled_csv", "CSV as an unlabelled blob", words(), lambda: [blob(table(), UNLABELLED)]),
    beside_structured(
        "csv_structured",
        "CSV blob beside structured data",
        words("TK-4417"),
        lambda: blob(table(), "text/csv"),
    ),
    Case("text_30k", "30 kB of text", words(), lambda: [text(prose(30_000))]),
    Case("text_60k", "60 kB of text", findable, lambda: [text(prose(60_000))]),
    Case(
        "japanese",
        "90 kB of Japanese text",
        findable,
        lambda: [text(prose(32_000, "港の灯台 北の風 潮の流れ 船の帆"))],
    ),
    Case(
        "many_lines", "5,000 short lines", findable, lambda: [text("ok\n" * 2500 + SENTENCE + "\nok" * 2500)]
    ),
    Case(
        "long_error", "30 kB of text in an error", findable, lambda: [text(prose(30_000))], {"isError": True}
    ),
    from_sdk("str_300k", "A returned `str` of 300 kB (Python SDK)", findable, "say", lambda: prose(300_000)),
    Case("text_12m", "12 MB of text", findable, lambda: [text(prose(12_000_000))]),
]


def plain(name, title, make, **result):
    """Only text, with no file in it."""
    return Case(name, title, findable, lambda: [text(make())], result, is_plain=True)


EVERYDAY = [
    plain("log_45k", "45 kB test log", lambda: everyday.log(45_000)),
    plain("log_120k", "120 kB test log", lambda: everyday.log(120_000)),
    plain("log_error", "13 kB test log, in an error", lambda: everyday.log(13_000), isError=True),
    plain("diff", "25 kB diff", everyday.diff),
    plain("stylesheet", "Stylesheet with 25 icons", everyday.stylesheet),
    plain("favicon", "57 kB page with a favicon", everyday.page_with_favicon),
    plain("source_map", "Script with an inline source map", everyday.script_with_source_map),
    plain("secret", "Manifest of a Kubernetes Secret", everyday.secret_manifest),
    plain("array", "Short JSON array", lambda: everyday.records(3)),
    plain("json_55k", "55 kB of JSON on one line", lambda: everyday.records(900)),
    plain("json_130k", "130 kB of JSON on one line", lambda: everyday.records(2100)),
    from_sdk("str_60k", "A returned `str` of 60 kB (Python SDK)", findable, "say", lambda: prose(60_000)),
    Case(
        "beside_ok",
        'Words beside `{"ok": true}`',
        words(),
        lambda: [text(SENTENCE)],
        {"structuredContent": {"ok": True}},
    ),
    Case(
        "notebook",
        "Notebook with ten small plots",
        checks.picture(PHRASE),
        lambda: [text(everyday.notebook())],
    ),
]

LINKS = [
    behind_link("link_picture", "Link to a picture", CHART, "image/png", picture),
    behind_link("link_text", "Link to a short text", words(), "text/plain", lambda: SENTENCE),
    behind_link("link_long_text", "Link to 600 kB of text", names_link, "text/plain", lambda: prose(600_000)),
    behind_link("link_zip", "Link to a zip", names_link, "application/zip", archive),
    Case(
        "link_described",
        "Link that cannot be read, with a description",
        words(LINKED),
        lambda: [{"type": "resource_link", "uri": LINKED, "name": "item", "description": SENTENCE}],
    ),
]

DOCUMENTS = [
    Case("pdf", "PDF", words(), lambda: [blob(report(2, 1), "application/pdf")]),
    Case(
        "pdf_block",
        'PDF in a block of `"type": "pdf"`',
        words(),
        lambda: [{"type": "pdf", "data": b64(report(2, 1))}],
    ),
    Case("pdf_9m", "9 MB PDF", findable, lambda: [blob(report(8, 5, 9_000_000), "application/pdf")]),
    Case(
        "pdf_12m",
        "Page 150 of a 12 MB PDF",
        findable,
        lambda: [blob(report(200, 150, 12_000_000), "application/pdf")],
    ),
    Case(
        "pdf_in_json",
        "PDF as URL-safe base64 in JSON text",
        findable,
        lambda: in_json(report(2, 1, 30_000), encode=base64.urlsafe_b64encode),
    ),
    behind_link(
        "link_docx", "Link to a Word file", findable, DOCX, lambda: documents.docx(["Keepers", SENTENCE])
    ),
    Case(
        "xlsx",
        "Spreadsheet as an unlabelled blob",
        findable,
        lambda: [blob(documents.xlsx([["place", "keeper"], [media.WORD, PHRASE]]), UNLABELLED)],
    ),
    Case(
        "count",
        "A count over 12,000 rows of CSV",
        checks.counted("SELECT count(*) FROM data WHERE city = 'Porto' AND status = 'refunded'", 400),
        lambda: [blob(orders(), "text/csv")],
    ),
    Case("mail", "A PDF in a zip in a mail", findable, lambda: [blob(mail(), "message/rfc822")]),
    Case(
        "docx_picture",
        "A picture in a Word file",
        picture_on_request(picture=1),
        lambda: [blob(documents.docx_with_picture("Sales", picture()), DOCX)],
    ),
    Case("zip", "A file's name in a zip", findable, lambda: [blob(archive(), "application/zip")]),
    Case(
        "recording",
        "Speech in an MP3",
        checks.speech,
        lambda: [audio(media.recording(), "audio/mpeg")],
        settings={"MCP_MEDIA_GATEWAY_SPEECH__MODEL": "{speech_model}"},
    ),
    Case("video", "Stills of a video", CHART, lambda: [blob(media.video(), "video/mp4")]),
]

FILES = [
    Case(
        "edit_page",
        "Retitling a page with two `data:` pictures",
        checks.edit("page.html"),
        media.web_page,
        server="files",
    ),
    Case(
        "edit_text",
        "Retitling a 300 kB text",
        checks.edit("log.txt"),
        lambda: f"Draft of the log\n{prose(300_000)}The end.\n",
        server="files",
    ),
    Case(
        "attachment",
        "5 MB attachment, into another server's tool",
        checks.upload_attachment,
        lambda: [blob(media.attachment(), UNLABELLED)],
        also=("sdk",),
    ),
    Case(
        "local_file",
        "5 MB local file, into a tool",
        checks.upload_local_file,
        str,
        server="sdk",
        settings={"MCP_MEDIA_GATEWAY_FILES__FOLDERS": '["{project}"]'},
    ),
]

# These too are only text, with no file in it.
PLAIN = {"text", "str", "structured", "text_30k", "text_60k", "japanese", "many_lines", "long_error"}
PLAIN |= {"str_60k", "text_12m"}
for case in TEXTS + EVERYDAY:
    case.is_plain |= case.name in PLAIN

GROUPS = {
    "Pictures": PICTURES,
    "Text": TEXTS,
    "Everyday results": EVERYDAY,
    "Links": LINKS,
    "Documents, audio and video": DOCUMENTS,
    "Editing and uploading": FILES,
}
CASES = {case.name: case for group in GROUPS.values() for case in group}
