"""The brand kit's files. Encoders are imported on first use, so that the server starts quickly."""

import io
import math
import struct
import wave
import zipfile
from collections.abc import Mapping
from email.message import EmailMessage
from functools import cache

from gateway_codecs import AudioTarget, ImageLimits

PALETTE = {"night": "#16324f", "sun": "#ffb627", "sea": "#2ec4b6"}
ORDERS = [(number, ("cap", "mug", "poster")[number % 3], number % 7 + 1) for number in range(1, 6001)]
_OFFICE = "http://schemas.openxmlformats.org"
_SAMPLE_RATE = 22_050
_NOTE_SECONDS = 0.4


def drawing(width: int, height: int) -> bytes:
    """The logo, a sunrise, as SVG."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 160 100">'
        f'<rect width="160" height="100" fill="{PALETTE["night"]}"/>'
        f'<circle cx="80" cy="58" r="30" fill="{PALETTE["sun"]}"/>'
        f'<path d="M0 68q20-12 40 0t40 0 40 0 40 0v32H0z" fill="{PALETTE["sea"]}"/></svg>'
    ).encode()


@cache
def picture(mime: str, width: int, height: int) -> bytes:
    from gateway_codecs import images

    return images.fit(drawing(width, height), ImageLimits(formats=(mime,))).data


@cache
def melody(mime: str, *hertz: int) -> bytes:
    from gateway_codecs import audio

    moments = [index / _SAMPLE_RATE for index in range(int(_NOTE_SECONDS * _SAMPLE_RATE))]
    samples = [
        int(12_000 * math.exp(-12 * moment) * math.sin(math.tau * pitch * moment))
        for pitch in hertz
        for moment in moments
    ]
    with wave.open(file := io.BytesIO(), "wb") as output:
        output.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        output.writeframes(struct.pack(f"={len(samples)}h", *samples))
    return audio.convert(file.getvalue(), AudioTarget(formats=(mime,))).data


@cache
def film() -> bytes:
    """Three seconds of MP4 that fade in from black."""
    import av

    with av.open(file := io.BytesIO(), "w", format="mp4") as output:
        stream = output.add_stream("mpeg4", rate=5)
        stream.width, stream.height = 160, 96
        for level in range(0, 255, 17):
            frame = av.VideoFrame(stream.width, stream.height, "gray")
            frame.planes[0].update(bytes([level]) * frame.planes[0].buffer_size)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return file.getvalue()


def archive() -> bytes:
    return _zipped({"logo.svg": drawing(640, 400)})


def mail() -> bytes:
    """A message whose text and attachment are both base64."""
    message = EmailMessage()
    message["From"], message["To"] = "print@example.com", "brand@example.com"
    message["Subject"] = "Your proof"
    message.set_content("We print on Friday.", cte="base64")
    message.add_attachment(document("Rise early."), "application", "pdf", filename="proof.pdf")
    return message.as_bytes()


def orders() -> bytes:
    rows = [("number", "item", "units"), *ORDERS]
    return "".join(f"{number},{item},{units}\n" for number, item, units in rows).encode()


def flyer() -> bytes:
    """A Word document with one line of text and the logo."""
    relation, drawings = f"{_OFFICE}/officeDocument/2006/relationships", f"{_OFFICE}/drawingml/2006"

    def relations(kind: str, target: str) -> str:
        return (
            f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">'
            f'<Relationship Id="r1" Type="{relation}/{kind}" Target="{target}"/></Relationships>'
        )

    parts: dict[str, str | bytes] = {
        "[Content_Types].xml": (
            f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
            '<Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            '<Default Extension="png" ContentType="image/png"/><Override PartName="/word/document.xml" '
            'ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/>'
            "</Types>"
        ),
        "_rels/.rels": relations("officeDocument", "word/document.xml"),
        "word/_rels/document.xml.rels": relations("image", "media/logo.png"),
        "word/document.xml": (
            f'<w:document xmlns:w="{_OFFICE}/wordprocessingml/2006/main" xmlns:r="{relation}" '
            f'xmlns:a="{drawings}/main" xmlns:pic="{drawings}/picture" '
            f'xmlns:wp="{drawings}/wordprocessingDrawing"><w:body>'
            "<w:p><w:r><w:t>Our new logo:</w:t></w:r></w:p><w:p><w:r><w:drawing><wp:inline>"
            '<wp:docPr id="1" name="Logo" descr="A sunrise"/>'
            f'<a:graphic><a:graphicData uri="{drawings}/picture">'
            '<pic:pic><pic:blipFill><a:blip r:embed="r1"/></pic:blipFill></pic:pic>'
            "</a:graphicData></a:graphic></wp:inline></w:drawing></w:r></w:p></w:body></w:document>"
        ),
        "word/media/logo.png": picture("image/png", 480, 300),
    }
    return _zipped(parts)


def _zipped(members: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as output:
        for name, content in members.items():
            output.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def document(title: str, padding: int = 0) -> bytes:
    """A PDF of one page, made longer by `padding` bytes of white space."""
    page = b"BT /F 24 Tf 40 100 Td (%b) Tj ET%b" % (title.encode(), b" " * padding)
    objects = (
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        b"<</Length %d>>\nstream\n%b\nendstream" % (len(page), page),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    )
    body, index = b"%PDF-1.4\n", b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    count = len(objects) + 1
    trailer = b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (count, len(body))
    return b"%bxref\n0 %d\n%b%b" % (body, count, index, trailer)
